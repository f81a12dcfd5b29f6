// The first page: choose a table to train on, or open a model.

import { ask, send } from "../api.js";
import { button, fill, h, show, table } from "../dom.js";
import { capitalised, count, method, percent, time } from "../formats.js";
import { FILE_TYPES } from "../reading.js";
import { trainingSteps } from "./training.js";

const PAGE = 50;
const EXAMPLES = [
  {
    file: "study.csv",
    target: "status",
    title: "Screening study",
    about: "200 sick and 200 healthy people, simulated",
  },
  {
    file: "iris.csv",
    target: "species",
    title: "Iris",
    about: "150 flowers of three species (Anderson; Fisher)",
  },
  {
    file: "wine.csv",
    target: "cultivar",
    title: "Wine",
    about: "13 assays of 178 wines (Forina et al.)",
  },
];

export function startPage(mayManage) {
  const steps = h("div.steps");
  const models = h("div");
  const chosen = h("b", "Drop a table here, or choose a file");

  function begin(file, target) {
    fill(chosen, file.name);
    fill(steps, trainingSteps(file, target));
    steps.querySelector("h2").focus({ preventScroll: true });
    chosen.closest("label").scrollIntoView();
  }

  function onchange({ target: input }) {
    const [file] = input.files;
    if (file) begin(file);
    input.value = ""; // So that the same file can be chosen again once it is corrected.
  }

  function ondrop(event) {
    event.preventDefault();
    if (event.dataTransfer.files.length) begin(event.dataTransfer.files[0]);
  }

  const tryExample = ({ file, target }) =>
    show(steps, async () => {
      const content = await (await send("GET", `workbench/examples/${file}`)).blob();
      begin(new File([content], file), target);
      return [...steps.children];
    });

  show(models, () => modelList(models, 0, mayManage));
  if (!mayManage)
    return [h("h1", "Models"), h("p.lead", "Your key may score cases, but not train."), models];
  return [
    h("h1", "Train a classifier"),
    h(
      "p.lead",
      "Give it a table with one row for each case and a column that holds the class. You get a validated model that you can set to your own prevalence.",
    ),
    h(
      "label.drop",
      { ondrop },
      h("input", { type: "file", accept: FILE_TYPES, onchange }),
      chosen,
      h("small", "CSV, Excel, SPSS, Stata, SAS, Parquet or JSON"),
    ),
    h(
      "div.examples",
      { role: "group", "aria-label": "Examples" },
      h("span.note", "Or try an example:"),
      EXAMPLES.map((example) =>
        button([h("b", example.title), h("small", example.about)], () => tryExample(example)),
      ),
    ),
    steps,
    h("section", h("h2", "Models"), models),
  ];
}

async function modelList(place, offset, hasReports) {
  const options = { offset, limit: PAGE };
  const { models, total, next_offset: next } = await ask("GET", "v1/models", { options });
  if (!total) return h("p.note", "There are none yet. Those that you train will be listed here.");
  const rows = models.map((model) => [
    h("a", { href: `#/models/${model.name}` }, model.name),
    model.version,
    model.error ? [h("b.bad", "Damaged. "), model.error] : capitalised(method(model.method)),
    percent(model.validation?.accuracy),
    time(model.created),
    hasReports && !model.error && h("a", { href: `v1/models/${model.name}/report` }, "Report"),
  ]);
  const turn = (label, to) =>
    button(label, () => show(place, () => modelList(place, to, hasReports)));
  return [
    table("Models", ["Name", "#Version", "Method", "#Accuracy", "Created", ""], rows),
    total > PAGE &&
      h(
        "p.actions",
        offset > 0 && turn("Previous", offset - PAGE),
        h(
          "span.note",
          `${count(offset + 1)} to ${count(offset + models.length)} of ${count(total)}`,
        ),
        next != null && turn("Next", next),
      ),
  ];
}
