// External validation on labelled rows, alone or beside another version.

import { ask, send } from "../api.js";
import { downloadButton, form, h, name as named, select, table, warningList } from "../dom.js";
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

const RATES = { sensitivity: "Sensitivity", specificity: "Specificity", ppv: "PPV", npv: "NPV" };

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
      evaluationTable(found, model.classOfInterest),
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
  return model.underRule(
    form(
      () => picker.use(evaluate),
      h("p.note", purpose),
      picker.element,
      h("button.primary", "Test"),
    ),
  );
}

function evaluationTable(found, classOfInterest) {
  const { comparison } = found;
  const row = (label, figures, key, format, change) => [
    label,
    format(figures[key]),
    span(figures.intervals[key], format),
    ...(comparison
      ? [change && `${format(change.difference)} (${span(change.interval, format)})`]
      : []),
  ];
  const rows = MEASURES.filter(([key]) => key in found).map(([key, label, format]) =>
    row(label, found, key, format, comparison?.[key]),
  );
  const rates = found.per_class[classOfInterest];
  for (const [key, label] of Object.entries(rates ? RATES : {}))
    rows.push(row([label, " for ", named(classOfInterest)], rates, key, percent));

  const headings = [`On ${counted(found.rows, "row")}`, "#Value", "#95% interval"];
  if (comparison) headings.push("#Minus the other version");
  return [
    table("External validation", headings, rows),
    h(
      "p.note",
      rates && [
        "Figures are with ",
        named(classOfInterest),
        ` at a prevalence of ${percent(found.prevalence[classOfInterest])}. `,
      ],
      comparison && `The two decide ${percent(comparison.agreement)} of rows alike. `,
      "A lower log loss is better.",
    ),
  ];
}
