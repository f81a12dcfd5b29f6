// External validation on labelled rows, alone or beside another version.

import { ask, send } from "../api.js";
import { button, download, field, form, h, select, show, table, warningList } from "../dom.js";
import { counted, fixed, percent, span } from "../formats.js";
import { fileOptions, filePicker, labelOptions } from "../reading.js";

const MEASURES = [
  ["accuracy", "Accuracy", percent],
  ["auc", "AUC", fixed],
  ["log_loss", "Log loss", fixed],
  ["calibration_slope", "Calibration slope (ideally 1)", fixed],
  ["calibration_intercept", "Calibration intercept (ideally 0)", fixed],
];

export function externalSection(model) {
  const picker = filePicker("A table whose classes are known", {
    ...fileOptions(),
    ...labelOptions(),
  });
  const target = h("input", { placeholder: model.card.target, autocapitalize: "off" });
  const against = select([["", "No other version"]], "", { id: "against" });
  model.addEventListener("versions", ({ detail: { versions } }) => {
    const others = versions.filter(
      ({ version, error }) => version !== model.card.version && !error,
    );
    const options = others.map(({ version }) =>
      h("option", { value: `${model.card.name}@${version}` }, `Version ${version}`),
    );
    against.replaceChildren(against.firstChild, ...options);
  });

  const evaluate = () =>
    picker.use(async (file, reading) => {
      const options = { ...reading, ...model.trial };
      const path = `${model.path}/evaluate`;
      const saved = h("span");
      if (target.value) options.target = target.value;
      if (against.value) options.against = against.value;
      const found = await ask("POST", path, { file, options, shown: true });
      const save = () =>
        show(saved, async () => {
          const page = await send("POST", path, {
            file,
            options,
            headers: { Accept: "text/html" },
            shown: true,
          });
          return download(
            await page.blob(),
            `${model.card.name}-${model.card.version}-validation.html`,
          );
        });
      return [
        evaluationTable(found),
        warningList(found.warnings),
        h("p.actions", button("Download the validation report", save), saved),
      ];
    });

  const [file, reading] = picker.element;
  return form(
    evaluate,
    h(
      "p.note",
      "Rows from another time or place show whether the model travels, and are the fair way to compare two versions.",
    ),
    h("div.fields", file, field("Its class column", target), field("Compare with", against)),
    reading,
    h("button.primary", "Test"),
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
