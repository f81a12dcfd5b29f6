// Score one case, and show what drove the answer.

import { ask } from "../api.js";
import { field, form, h, name, select, warningList } from "../dom.js";
import { count, fixed, probability } from "../formats.js";

const MOST_FIELDS = 60;
const CLASSES = 6;
const DRIVERS = 8;

export function caseSection(model) {
  const { card } = model;
  const features = card.selected ?? card.features;
  const entry =
    features.length > MOST_FIELDS ? pasted(features) : typed(features, card.levels ?? {});
  const predict = (outputs) =>
    ask("POST", `${model.path}/predict`, {
      ...entry.request({ ...model.trial, ...outputs }),
      shown: true,
    });

  async function score() {
    if (!model.hasPosteriors) return zoneView(await predict());
    // Some models have no contributions. Any other refusal recurs in the second call.
    const answer = await predict({ outputs: ["class", "posterior", "contributions"] }).catch(() =>
      predict({ outputs: ["class", "posterior"] }),
    );
    entry.blame?.(answer.warnings.find(({ code }) => code === "out_of_range"));
    return answerView(answer, features);
  }

  const element = form(score, entry.element, h("button.primary", "Score this case"));
  model.addEventListener("settled", () => element.querySelector(".outcome").replaceChildren());
  return element;
}

function typed(features, levels) {
  const controls = features.map((feature) =>
    Object.hasOwn(levels, feature)
      ? select(["", ...levels[feature]])
      : h("input", { type: "number", step: "any" }),
  );
  const value = (control) =>
    control.value === "" ? null : (control.valueAsNumber ?? control.value);
  return {
    element: [
      h(
        "div.fields.narrow",
        features.map((feature, j) => field(h("bdi", feature), controls[j])),
      ),
      h("p.note", "Leave a value empty if it is unknown."),
    ],
    blame(warning) {
      for (const [j, control] of controls.entries())
        control.ariaInvalid = warning?.message.includes(`'${features[j]}'`) ? "true" : null;
    },
    request: (options) => ({
      json: {
        rows: [Object.fromEntries(features.map((feature, j) => [feature, value(controls[j])]))],
        ...options,
      },
    }),
  };
}

function pasted(features) {
  const area = h("textarea", { rows: 3, wrap: "off", required: true });
  const hint = `The model needs ${count(features.length)} values. Copy the header and one row from your spreadsheet.`;
  return {
    element: field("Paste the case", area, hint),
    request: (options) => ({ file: new File([area.value], "case.csv"), options }),
  };
}

const zoneView = (answer) =>
  h(
    "p.verdict",
    "Zone ",
    name(answer.class[0] ?? "unknown"),
    `, with a score of ${fixed(answer.canonical.LD1[0])}`,
  );

function answerView(answer, features) {
  const ranked = Object.entries(answer.posterior)
    .map(([label, [p]]) => [label, p])
    .sort((a, b) => b[1] - a[1]);
  const [decided] = answer.class;
  if (decided == null)
    return [h("p.verdict", "The model gives this case no class."), warningList(answer.warnings)];
  const [rival] = ranked.find(([label]) => label !== decided);
  return [
    h("p.verdict", "The model says ", h("b", name(decided))),
    decided !== ranked[0][0] &&
      h(
        "p.note",
        name(rival),
        " is likelier, but the threshold or the costs favour this decision.",
      ),
    answer.class.length > 1 &&
      h("p.note", `This is the first of ${count(answer.class.length)} rows.`),
    h(
      "div.halves",
      h(
        "div",
        h("h3", "Probabilities"),
        h(
          "dl.bars",
          ranked
            .slice(0, CLASSES)
            .map(([label, p]) => bar(name(label), 0, p, probability(p), label === decided)),
        ),
      ),
      answer.contributions && drivers(answer.contributions, decided, rival, new Set(features)),
    ),
    warningList(answer.warnings),
  ];
}

function drivers(contributions, decided, rival, features) {
  const pulls = Object.entries(contributions[decided])
    .filter(([feature]) => features.has(feature))
    .map(([feature, [own]]) => [feature, own - contributions[rival][feature][0]])
    .sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]))
    .slice(0, DRIVERS);
  const scale = 2 * Math.abs(pulls[0][1]) || 1;
  return h(
    "div",
    h("h3", "What drove it"),
    h(
      "dl.bars.signed",
      pulls.map(([feature, pull]) =>
        bar(
          h("bdi", feature),
          0.5 + Math.min(pull, 0) / scale,
          Math.abs(pull) / scale,
          fixed(pull, 2),
          pull > 0,
        ),
      ),
    ),
    h(
      "p.note",
      "Bars to the right favour ",
      name(decided),
      ", and those to the left ",
      name(rival),
      ". They are in log odds, and the prevalence adds to them.",
    ),
  );
}

const bar = (label, start, length, text, isFor) => [
  h("dt", label),
  h(
    isFor ? "dd.for" : "dd",
    h("span.track", { style: { "--start": start, "--length": length } }),
    text,
  ),
];
