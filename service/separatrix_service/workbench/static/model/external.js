// External validation on labelled rows, alone or beside another version.

import { ask, send } from "../api.js";
import { downloadButton, form, h, select, table, warningList } from "../dom.js";
import { counted, fixed, percent, span } from "../formats.js";
import { option, textOption } from "../options.js";
import { filePicker, labelledFileOptions } from "../reading.js";

const MEASURES = [
  ["accuracy", "Accuracy", percent],
  ["auc", "AUC", fixed],
  ["log_loss", "Log loss", fixed],
  ["calibration_slope", "Calibration slope (ideally 1)", fixed],
  ["calibration_intercept", "Calibration intercept (ideally 0)", fixed],
];

export function externalSection(model) {
  const { name, version, target } = model.card;
  const path = `${model.path}/evaluate`;
  const against = select([["", "No other version"]], "", { id: "against" });
  const picker = filePicker(
    "A table whose classes are known",
    [textOption("target", "Its class column", target), option("against", "Compare with", against)],
    labelledFileOptions(),
  );

  model.addEventListener("versions", ({ detail: { versions } }) => {
    const others = versions.filter((other) => other.version !== version && !other.error);
    const choices = others.map(
      (other) => new Option(`Version ${other.version}`, `${name}@${other.version}`),
    );
    against.replaceChildren(against.firstChild, ...choices);
  });

  async function evaluate(file, given) {
    const call = { file, options: { ...given, ...model.trial }, shown: true };
    const found = await ask("POST", path, call);
    const report = () => send("POST", path, { ...call, headers: { Accept: "text/html" } });
    return [
      evaluationTable(found),
      warningList(found.warnings),
      downloadButton(
        "Download the validation report",
        report,
        `${name}-${version}-validation.html`,
      ),
    ];
  }

  const purpose =
    "Rows from another time or place show whether the model holds there, and are the fair way to compare two versions.";
  return model.expiring(
    form(
      () => picker.use(evaluate),
      h("p.note", purpose),
      picker.element,
      h("button.primary", "Test"),
    ),
  );
}

function evaluationTable(found) {
  const { comparison } = found;
  const rows = MEASURES.filter(([key]) => key in found).map(([key, label, format]) => {
    const change = comparison?.[key];
    const difference = change
      ? `${format(change.difference)} (${span(change.interval, format)})`
      : "";
    return [
      label,
      format(found[key]),
      span(found.intervals[key], format),
      ...(comparison ? [difference] : []),
    ];
  });
  const headings = [`On ${counted(found.rows, "row")}`, "#Value", "#95% interval"];
  return [
    table(
      "External validation",
      comparison ? [...headings, "#Minus the other version"] : headings,
      rows,
    ),
    comparison &&
      h(
        "p.note",
        `The two decide ${percent(comparison.agreement)} of rows alike. A lower log loss is better.`,
      ),
  ];
}
