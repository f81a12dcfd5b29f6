// Score a file, and save the answers as CSV.

import { send } from "../api.js";
import { download, form, h, table, warningList } from "../dom.js";
import { probability } from "../formats.js";
import { menuOption, textOption } from "../options.js";
import { fileOptions, filePicker, stem } from "../reading.js";

const ROWS = 5;
const COLUMNS = 8;
const GLIMPSED_BYTES = 2 ** 20;

export function batchSection(model) {
  const stored = model.card.options;
  const picker = filePicker(
    "A table with the model's columns",
    [
      textOption("id", "A column to copy, such as an id", stored.id ?? "None"),
      menuOption("bad_rows", "If a row cannot be read", "Stop and tell me", [
        "abstain",
        "Give it no class, and go on",
      ]),
    ],
    [
      menuOption(
        "out_of_range",
        "If a value is far out of range",
        "As the model has it",
        ["abstain", "Give the row no class"],
        ["score", "Score it anyway"],
      ),
      ...fileOptions(),
    ],
  );

  async function score(file, given) {
    const options = { ...given, ...model.trial };
    if (model.hasPosteriors && !stored.outputs) options.outputs = ["class", "posterior"];
    const headers = { Accept: "text/csv" };
    const answer = await send("POST", `${model.path}/predict`, {
      file,
      options,
      headers,
      shown: true,
    });
    const saved = await answer.blob();
    model.announce("scored");
    return [
      h(
        "p",
        "Saved as ",
        download(saved, `${stem(file)}-scored.csv`),
        ", with a line for each row, in order. It begins:",
      ),
      glimpse(await saved.slice(0, GLIMPSED_BYTES).text()),
      warningList(JSON.parse(answer.headers.get("Separatrix-Warnings") ?? "[]")),
    ];
  }

  return model.underRule(
    form(() => picker.use(score), picker.element, h("button.primary", "Score and download")),
  );
}

function glimpse(csv) {
  const [names, ...rows] = cells(csv)
    .take(1 + ROWS)
    .map((row) => row.slice(0, COLUMNS));
  const isPosterior = names.map((text) => text.startsWith("posterior."));
  const shown = (cell, j) => (isPosterior[j] && cell ? probability(+cell) : h("bdi", cell));
  const headings = names.map((text, j) => (isPosterior[j] ? `#${text}` : text));
  return table(
    "The first answers",
    headings,
    rows.map((row) => row.map(shown)),
  );
}

/** The rows of the server's own CSV. */
function* cells(csv) {
  let row = [];
  for (const [, quoted, bare, end] of csv.matchAll(/(?:"((?:[^"]|"")*)"|([^,\r\n]*))(,|\r?\n)/gy)) {
    row.push(quoted?.replaceAll('""', '"') ?? bare);
    if (end === ",") continue;
    yield row;
    row = [];
  }
}
