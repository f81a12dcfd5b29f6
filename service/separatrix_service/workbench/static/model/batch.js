// Score a file, and save the answers as CSV.

import { send } from "../api.js";
import { download, field, form, h, select, warningList } from "../dom.js";
import { fileOptions, filePicker, stem } from "../reading.js";

export function batchSection(model) {
  const picker = filePicker("A table with the model's columns", fileOptions());
  const id = h("input", { placeholder: model.card.options.id ?? "None", autocapitalize: "off" });
  const badRows = select([
    ["refuse", "Stop and tell me"],
    ["abstain", "Give it no class, and go on"],
  ]);

  const score = () =>
    picker.use(async (file, reading) => {
      const options = { ...reading, ...model.trial };
      if (id.value) options.id = id.value;
      if (badRows.value !== "refuse") options.bad_rows = badRows.value;
      const response = await send("POST", `${model.path}/predict`, {
        file,
        options,
        headers: { Accept: "text/csv" },
        shown: true,
      });
      model.dispatchEvent(new Event("scored"));
      return [
        h(
          "p",
          "Saved as ",
          download(await response.blob(), `${stem(file)}-scored.csv`),
          ", with one line for each row.",
        ),
        warningList(JSON.parse(response.headers.get("Separatrix-Warnings") ?? "[]")),
      ];
    });

  const [file, reading] = picker.element;
  return form(
    score,
    h(
      "div.fields",
      file,
      field("A column to copy, such as an id", id),
      field("If a row cannot be read", badRows),
    ),
    reading,
    h("button.primary", "Score and download"),
  );
}
