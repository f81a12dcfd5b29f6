// From a chosen file to a model: check its columns, then train it as a job.

import { Problem, ask, modelPath, send } from "../api.js";
import { button, field, fill, form, h } from "../dom.js";
import { capitalised, method } from "../formats.js";
import { OptionGroup, folded, menuOption } from "../options.js";
import { stem } from "../reading.js";
import { Preview } from "./preview.js";

const POLL_MILLISECONDS = 200;
const METHODS = ["lda", "qda", "rda", "kernel", "pls"].map((key) => [
  key,
  capitalised(method(key)),
]);

const modelOptions = () => [
  menuOption("method", "Method", "Choose by validation", ...METHODS),
  menuOption(
    "select",
    "Features to keep",
    "All",
    ["stepwise", "By stepwise selection"],
    ["sparse", "A short signature"],
  ),
  menuOption(
    "spectra",
    "For spectra",
    "No preprocessing",
    ["snv", "Standard normal variate"],
    ["derivative1", "First derivative"],
    ["derivative2", "Second derivative"],
  ),
  menuOption("covariance", "Covariances", "Classical", ["robust", "Robust to outliers"]),
  menuOption(
    "weight_kind",
    "Weights are",
    "Detect",
    ["frequency", "Counts of rows"],
    ["relative", "Relative"],
  ),
  menuOption("keep_rows", "The model may hold training rows", "Yes", [false, "No"]),
  menuOption(
    "activate",
    "Put it in service",
    "Unless it is clearly worse",
    [true, "In any case"],
    [false, "Not yet"],
  ),
];

export function trainingSteps(file, target) {
  const preview = new Preview(file, target);
  const choices = modelOptions();
  const settings = new OptionGroup(choices);
  const modelName = h("input", { value: nameFor(file), required: true, autocapitalize: "off" });
  const progress = h("div");

  async function train() {
    if (!preview.checkTarget()) return null;
    modelName.ariaInvalid = null;
    const path = modelPath(modelName.value.trim());
    const options = { ...preview.options(), ...settings.values() };
    try {
      const card = await settings.blaming(() => follow(progress, path, file, options));
      if (!card) return h("p", "Cancelled. Nothing was stored.");
      if (progress.isConnected) location.hash = `#/models/${card.name}@${card.version}`;
    } catch (error) {
      if (error.code === "invalid_name") modelName.ariaInvalid = "true";
      throw error;
    } finally {
      fill(progress);
    }
  }

  const naming = field("Name of the model", modelName, "A name that is in use gets a new version.");
  return [
    h("section", h("h2", { tabindex: -1 }, "Check the columns"), preview.element),
    h(
      "section",
      h("h2", "Train"),
      form(
        train,
        h("div.fields", naming),
        folded("More options", choices),
        h("button.primary", "Train"),
        progress,
      ),
    ),
  ];
}

/** The file's name, in the characters that a model's name may have. */
const nameFor = (file) =>
  stem(file)
    .normalize("NFD")
    .replace(/\p{Mark}/gu, "")
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[^a-z\d]+|-+$/gi, "")
    .slice(0, 100) || "model";

/** Trains as a job and draws its progress. Gives the card, or nothing if it was cancelled. */
async function follow(place, path, file, options) {
  const bar = h("progress", { "aria-label": "Training" });
  const stage = h("span", { role: "status" }, "Sending the file");
  fill(place, h("p.progress", bar, stage));
  const headers = { Prefer: "respond-async" };
  let job = await ask("POST", path, { file, options, headers, shown: true });
  const jobPath = `v1/jobs/${job.id}`;
  // Too late to cancel means that it has ended, which the next poll shows.
  stage.after(button("Cancel", () => send("DELETE", jobPath).catch(() => {})));
  while (job.status === "queued" || job.status === "running") {
    if (job.progress) bar.value = job.progress;
    stage.textContent = capitalised(job.stage ?? job.status);
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    job = await ask("GET", jobPath);
  }
  if (job.status === "failed") throw new Problem(job.error);
  return job.result;
}
