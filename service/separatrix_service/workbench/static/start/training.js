// From a chosen file to a model: check its columns, then train it as a job.

import { Problem, ask, modelPath, send } from "../api.js";
import { button, field, fill, form, h, latest, problem, select, warningList } from "../dom.js";
import { counted, method } from "../formats.js";
import { fileOptions, labelOptions, optionGroup, stem } from "../reading.js";
import { Columns } from "./columns.js";

const POLL_MILLISECONDS = 250;
const IN_THE_TABLE = /_columns$|^inferred_groups$/;
const RENAMING = ["sheet", "header", "orientation", "encoding", "delimiter"];

const modelOptions = () => ({
  method: [
    "Method",
    select([
      ["", "Choose by validation"],
      ...["lda", "qda", "rda", "kernel", "pls"].map((key) => [key, method(key)]),
    ]),
  ],
  select: [
    "Features to keep",
    select([
      ["", "All"],
      ["stepwise", "By stepwise selection"],
      ["sparse", "A short signature"],
    ]),
  ],
  spectra: [
    "For spectra",
    select([
      ["", "No preprocessing"],
      ["snv", "Standard normal variate"],
      ["derivative1", "First derivative"],
      ["derivative2", "Second derivative"],
    ]),
  ],
  weight_kind: [
    "Weights are",
    select([
      ["", "Detect"],
      ["frequency", "Counts of rows"],
      ["relative", "Relative"],
    ]),
  ],
  keep_rows: [
    "The model may hold training rows",
    select([
      ["", "Yes"],
      ["false", "No"],
    ]),
    JSON.parse,
  ],
  activate: [
    "Put it in service",
    select([
      ["", "Unless it is clearly worse"],
      ["true", "In any case"],
      ["false", "Not yet"],
    ]),
    JSON.parse,
  ],
});

const mayBeClasses = ({ distinct }) => distinct >= 2 && distinct <= 20;

export function trainingSteps(file, target) {
  const reading = optionGroup("How to read the file", { ...fileOptions(), ...labelOptions() });
  const settings = optionGroup("More options", modelOptions());
  const [summary, refusal, warnings] = [h("p.note", "Reading the file…"), h("div"), h("div")];
  const targets = h("select", {
    required: true,
    onchange: () => columns.choose(targets.value, "target"),
  });
  const options = () => ({ ...reading.values(), ...columns.options() });

  const preview = latest(async () => {
    columns.element.ariaBusy = "true";
    try {
      const found = await ask("POST", "v1/tables/preview", {
        file,
        options: options(),
        shown: true,
      });
      fill(
        summary,
        `${counted(found.rows, "row")} and ${counted(found.columns.length, "column")}. Change any column that is read wrongly.`,
      );
      fill(warnings, warningList(found.warnings.filter(({ code }) => !IN_THE_TABLE.test(code))));
      fill(refusal);
      reading.blame(found.columns.find((column) => column.error)?.error);
      columns.show(found.columns);
    } catch (error) {
      fill(summary);
      fill(refusal, problem(error));
      reading.blame(error);
      // Without a target, the server lists every column, and marks those that it cannot use.
      const { target: _, ...rest } = options();
      const listed = await ask("POST", "v1/tables/preview", { file, options: rest }).catch(
        () => null,
      );
      columns.show(listed?.columns);
    }
    columns.element.ariaBusy = null;
    const names = columns.previewed
      .toSorted((a, b) => mayBeClasses(b) - mayBeClasses(a))
      .map((column) => column.name);
    fill(targets, [...select([["", "Choose a column"], ...names]).options]);
    targets.value = columns.target ?? "";
  });

  const columns = new Columns(preview);
  reading.element.addEventListener("change", ({ target: control }) => {
    if (RENAMING.includes(control.name)) columns.forget();
    preview();
  });
  if (target) columns.choose(target, "target");
  else preview();

  const suggested = stem(file)
    .normalize("NFD")
    .replace(/\p{M}/gu, "")
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[^a-z\d]+|-+$/gi, "");
  const modelName = h("input", {
    value: suggested.slice(0, 100) || "model",
    required: true,
    autocapitalize: "off",
  });
  const progress = h("div");

  async function train() {
    settings.blame();
    modelName.ariaInvalid = null;
    try {
      const card = await follow(progress, modelPath(modelName.value.trim()), file, {
        ...options(),
        ...settings.values(),
      });
      if (!card) return h("p", "Cancelled. Nothing was stored.");
      if (progress.isConnected) location.hash = `#/models/${card.name}@${card.version}`;
    } catch (error) {
      if (error.code === "invalid_name") modelName.ariaInvalid = "true";
      settings.blame(error);
      reading.blame(error);
      throw error;
    } finally {
      fill(progress);
    }
  }

  return [
    h(
      "section",
      h("h2", { tabindex: -1 }, "Check the columns"),
      h("div.fields", field("The class to predict is in", targets)),
      summary,
      refusal,
      reading.element,
      columns.element,
      warnings,
    ),
    h(
      "section",
      h("h2", "Train"),
      form(
        () => (columns.target ? train() : void targets.reportValidity()),
        h(
          "div.fields",
          field("Name of the model", modelName, "A name that is in use gets a new version."),
        ),
        settings.element,
        h("button.primary", "Train"),
        progress,
      ),
    ),
  ];
}

/** Trains as a job and draws its progress. Gives the card, or nothing if it was cancelled. */
async function follow(place, path, file, options) {
  const [bar, stage] = [
    h("progress", { "aria-label": "Training" }),
    h("span", { role: "status" }, "Sending the file"),
  ];
  fill(place, h("p.progress", bar, stage));
  let job = await ask("POST", path, {
    file,
    options,
    headers: { Prefer: "respond-async" },
    shown: true,
  });
  const jobPath = `v1/jobs/${job.id}`;
  // Too late to cancel means that it has ended, which the next poll shows.
  stage.after(button("Cancel", () => send("DELETE", jobPath).catch(() => {})));
  while (job.status === "queued" || job.status === "running") {
    if (job.progress) bar.value = job.progress;
    stage.textContent = job.stage ?? job.status;
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    job = await ask("GET", jobPath);
  }
  if (job.status === "failed") throw new Problem(job.error);
  return job.result;
}
