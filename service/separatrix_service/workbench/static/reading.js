// Choosing a file, and saying how it is to be read where the server cannot tell.

import { field, h, select } from "./dom.js";

export const FILE_TYPES =
  ".csv,.tsv,.tab,.txt,.data,.dat,.gz,.xlsx,.xlsm,.xls,.ods,.sav,.zsav,.dta,.sas7bdat,.parquet,.pq,.arrow,.arrows,.feather,.json";

const text = (placeholder) => h("input", { placeholder, autocapitalize: "off" });
const choice = (usual, ...others) => select([["", usual], ...others]);

/** Each option's label, its control, and how the control's text becomes its value. */
export const fileOptions = () => ({
  na_values: [
    "Codes for missing values",
    text("Separate several with ;"),
    (codes) => codes.split(";").map((code) => code.trim()),
  ],
  sheet: ["Sheet", text("The first that fits")],
  header: [
    "First row",
    choice("Detect", ["true", "Names the columns"], ["false", "Is data"]),
    JSON.parse,
  ],
  orientation: ["Each case is", choice("A row", ["columns", "A column"])],
  encoding: [
    "Encoding",
    choice(
      "UTF-8",
      ["cp1252", "Western European (cp1252)"],
      ["cp1250", "Central European (cp1250)"],
      ["cp1251", "Cyrillic (cp1251)"],
      ["utf-16", "UTF-16"],
      ["shift_jis", "Shift JIS"],
      ["gb18030", "GB 18030"],
    ),
  ],
  delimiter: [
    "Between cells",
    choice("Detect", [",", "Comma"], [";", "Semicolon"], ["tab", "Tab"], ["|", "Bar"]),
  ],
  decimal: ["Decimal mark", choice("Detect", [".", "Point"], [",", "Comma"])],
});

export const labelOptions = () => ({
  label_case: [
    "Labels that are nearly alike",
    choice("Ask", ["merge", "Merge them"], ["keep", "Keep them apart"]),
  ],
});

/** A folded group of options. An error that names one of them unfolds it there. */
export function optionGroup(title, options) {
  const entries = Object.entries(options);
  const fields = entries.map(([key, [label, control]]) =>
    field(label, Object.assign(control, { name: key }), h("code", key)),
  );
  const element = h("details", h("summary", title), h("div.fields", fields));
  return {
    element,
    values: () =>
      Object.fromEntries(
        entries
          .filter(([, [, control]]) => control.value.trim())
          .map(([key, [, control, parse = String]]) => [key, parse(control.value.trim())]),
      ),
    /** Marks the options that an error names, and says whether there are any. */
    blame(error) {
      const words = error?.message.replace(/'[^']*'/g, "").split(/\W+/) ?? [];
      for (const [key, [, control]] of entries)
        control.ariaInvalid = words.includes(key) ? "true" : null;
      const isBlamed = entries.some(([key]) => words.includes(key));
      element.open ||= isBlamed;
      return isBlamed;
    },
  };
}

/** A file input with its options. `use(work)` gives both to `work`, and points at what an error names. */
export function filePicker(label, options) {
  const input = h("input", { type: "file", accept: FILE_TYPES, required: true });
  const group = optionGroup("How to read the file", options);
  return {
    element: [field(label, input), group.element],
    async use(work) {
      group.blame();
      return work(input.files[0], group.values()).catch((error) => {
        group.blame(error);
        throw error;
      });
    },
  };
}

export const stem = (file) => file.name.replace(/(\.\w{1,8})?(\.gz)?$/, "");
