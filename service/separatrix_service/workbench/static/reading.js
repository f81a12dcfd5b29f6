// Choosing a file, and saying how it is to be read where the server cannot tell.

import { field, h } from "./dom.js";
import { OptionGroup, folded, menuOption, textOption } from "./options.js";

export const FILE_TYPES = [
  ".csv,.tsv,.tab,.txt,.data,.dat,.gz,.json",
  ".xlsx,.xlsm,.xls,.ods",
  ".sav,.zsav,.dta,.sas7bdat",
  ".parquet,.pq,.arrow,.arrows,.feather",
].join();

export const fileOptions = () => [
  textOption("na_values", "Codes for missing values", "Such as -999; 999", (codes) =>
    codes.split(";").map((code) => code.trim()),
  ),
  menuOption(
    "na_values",
    "The text NA is",
    "Missing, unless in doubt",
    [["NA"], "Missing"],
    [[], "A value"],
  ),
  textOption("sheet", "Sheet", "The first that fits"),
  menuOption("header", "First row", "Detect", [true, "Names the columns"], [false, "Is data"]),
  menuOption("orientation", "Each case is", "A row", ["columns", "A column"]),
  menuOption(
    "encoding",
    "Encoding",
    "UTF-8",
    ["cp1252", "Western European (cp1252)"],
    ["cp1250", "Central European (cp1250)"],
    ["cp1251", "Cyrillic (cp1251)"],
    ["utf-16", "UTF-16"],
    ["shift_jis", "Shift JIS"],
    ["gb18030", "GB 18030"],
  ),
  menuOption(
    "delimiter",
    "Between cells",
    "Detect",
    [",", "Comma"],
    [";", "Semicolon"],
    ["tab", "Tab"],
    ["|", "Bar"],
  ),
  menuOption("decimal", "Decimal mark", "Detect", [".", "Point"], [",", "Comma"]),
];

export const labelledFileOptions = () => [
  ...fileOptions(),
  menuOption(
    "label_case",
    "Labels that are nearly alike",
    "Ask",
    ["merge", "Merge them"],
    ["keep", "Keep them apart"],
  ),
];

/** A file input and the options `beside` it, above those for `reading` it. */
export function filePicker(label, beside, reading) {
  const input = h("input", { type: "file", accept: FILE_TYPES, required: true });
  const group = new OptionGroup([...beside, ...reading]);
  return {
    element: [
      h(
        "div.fields",
        field(label, input),
        beside.map((option) => option.element),
      ),
      folded("How to read the file", reading),
    ],
    /** Gives the file and the options to `work`, and points at any that an error names. */
    use: (work) => group.blaming(() => work(input.files[0], group.values())),
  };
}

export const stem = (file) => file.name.replace(/(\.\w{1,8})?(\.gz)?$/, "");
