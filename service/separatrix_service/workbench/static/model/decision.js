// The sliders. Each move asks the server what the held-out rows would give under that rule.

import { ask } from "../api.js";
import { button, field, fill, form, h, latest, name, select, show } from "../dom.js";
import { outcomeView } from "./outcomes.js";
import { slider } from "./slider.js";

// Stops are closest where a small change matters most.
const PERCENTS = [
  0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 35,
  40, 45, 50, 55, 60, 65, 70, 75, 80, 85, 90, 95, 98, 99, 99.9,
];
const RATIOS = [
  0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 1.5, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 200, 500, 1000,
];

const SETTLE_MILLISECONDS = 150;

const fromPercent = (percent) => +(percent / 100).toPrecision(12);

export function decisionSection(model) {
  const { classes, options: stored } = model.card;
  const isBinary = classes.length === 2;
  const [controls, view] = [h("div.controls"), h("div.outcomes")];
  let outcomes;
  let settling;

  const update = latest(() =>
    show(view, async () => {
      const isFirst = !outcomes;
      outcomes = await ask("GET", `${model.path}/outcomes`, {
        options: model.trial,
        shown: !isFirst,
      });
      model.classOfInterest ??= outcomes.class_of_interest;
      if (!controls.children.length) drawControls();
      return outcomeView(outcomes, model.classOfInterest);
    }),
  );

  function attempt(options) {
    if (options.threshold) delete model.trial.costs;
    if (options.costs) delete model.trial.threshold;
    Object.assign(model.trial, options);
    keeping.hidden = false;
    update();
  }

  // Each press of an arrow key is a change, and the other sections would hold up the next.
  function settle() {
    clearTimeout(settling);
    settling = setTimeout(() => model.announce("settled"), SETTLE_MILLISECONDS);
  }

  function drawControls() {
    const focus = model.classOfInterest;
    const others = classes.filter((other) => other !== focus);
    const { prevalence } = outcomes;
    const { threshold, costs } = outcomes.decision;
    const [[named, posterior] = [focus, 0.5]] = Object.entries(threshold ?? {});
    const [other] = others;
    const cost = (truth, decided) => costs?.[truth]?.[decided] ?? 1;

    const byShare = slider(
      ["Prevalence of ", name(focus)],
      "%",
      PERCENTS,
      100 * prevalence[focus],
      (percent) => attempt({ priors: { [focus]: fromPercent(percent) } }),
    );
    const byThreshold = slider(
      ["Say ", name(focus), " from a probability of"],
      "%",
      PERCENTS,
      100 * (named === focus ? posterior : 1 - posterior),
      (percent) => attempt({ threshold: { [focus]: fromPercent(percent) } }),
    );
    const byCost = slider(
      ["Missing one ", name(focus), " is as bad as"],
      "false alarms",
      RATIOS,
      cost(focus, other) / cost(other, focus),
      (ratio) =>
        attempt({ costs: { [focus]: Object.fromEntries(others.map((each) => [each, ratio])) } }),
    );

    const rules = { threshold: byThreshold, costs: byCost };
    const rule = h("div", rules[isBinary && !costs ? "threshold" : "costs"].element);
    const kinds = select(
      [
        ["threshold", "A threshold"],
        ["costs", "The cost of mistakes"],
      ],
      costs ? "costs" : "threshold",
      {
        onchange() {
          fill(rule, rules[kinds.value].element);
          rules[kinds.value].apply();
        },
      },
    );
    const classMenu = select(classes, focus, {
      onchange() {
        model.classOfInterest = classMenu.value;
        drawControls();
        controls.querySelector("select").focus();
        update();
      },
    });
    fill(
      controls,
      h("div", field("Class of interest", classMenu), byShare.element),
      h("div", isBinary && field("Decide by", kinds), rule),
    );
  }

  async function store() {
    // Priors that name one class lean on the stored ones for the rest, so store them all.
    const json = { ...model.trial };
    if (json.priors && stored.priors && !isBinary)
      json.priors = (await ask("GET", `${model.path}/outcomes`, { options: json })).priors;
    const card = await ask("POST", `${model.path}/defaults`, { json, shown: true });
    location.hash = `#/models/${card.name}@${card.version}`;
  }

  async function reset() {
    model.trial = {};
    keeping.hidden = true;
    fill(controls);
    settle();
    await update();
    controls.querySelector("select")?.focus();
  }

  const keeping = h(
    "div",
    { hidden: true },
    form(
      store,
      h(
        "p.actions",
        h("button.primary", "Store as the default"),
        button("Go back to the stored rule", reset),
        h(
          "span.note",
          "This page now uses your choice. Storing it puts a new version in service for every caller.",
        ),
      ),
    ),
  );
  controls.addEventListener("change", settle);
  update();
  return [controls, view, keeping];
}
