// One case's answer, and what drove it.

import { h, name, warningList } from "../dom.js";
import { count, fixed, percent, probability } from "../formats.js";

const CLASSES = 6;
const DRIVERS = 8;

export function zoneView({ class: [zone], canonical, warnings = [] }) {
  const score = `, with a score of ${fixed(canonical.LD1[0])}`;
  return [h("p.verdict", "Zone ", name(zone ?? "unknown"), score), warningList(warnings)];
}

export function answerView(answer, features) {
  const [decided] = answer.class;
  const ranked = Object.entries(answer.posterior)
    .map(([label, [posterior]]) => ({ label, posterior }))
    .sort((a, b) => b.posterior - a.posterior);
  const rowCount = answer.class.length;
  const ofRows = rowCount > 1 && h("p.note", `This is the first of ${count(rowCount)} rows.`);
  if (decided == null) {
    // Without a warning, it is the stored rule that wants more certainty.
    const isUnsure = !answer.warnings.length;
    return [
      h("p.verdict", "The model gives this case no class."),
      ofRows,
      isUnsure && h("div.halves", probabilities(ranked, answer.priors)),
      warningList(answer.warnings),
    ];
  }
  const rival = ranked.find(({ label }) => label !== decided).label;
  const overruled = [name(rival), " is likelier, but the threshold or costs favour this decision."];
  return [
    h("p.verdict", "The model says ", h("b", name(decided))),
    decided !== ranked[0].label && h("p.note", overruled),
    ofRows,
    h(
      "div.halves",
      probabilities(ranked, answer.priors, decided),
      answer.contributions && drivers(answer.contributions, decided, rival, features),
    ),
    warningList(answer.warnings),
  ];
}

function probabilities(ranked, priors, decided) {
  const bars = ranked
    .slice(0, CLASSES)
    .map(({ label, posterior }) =>
      bar(name(label), 0, posterior, probability(posterior), label === decided),
    );
  const label = decided ?? ranked[0].label;
  return h(
    "div",
    h("h3", "Probabilities"),
    h("dl.bars", bars),
    h(
      "p.note",
      "They assume that ",
      name(label),
      ` has a prevalence of ${percent(priors[label])}.`,
    ),
  );
}

function drivers(contributions, decided, rival, features) {
  const pullOf = (feature) => contributions[decided][feature][0] - contributions[rival][feature][0];
  const strongest = features
    .map((feature) => ({ feature, pull: pullOf(feature) }))
    .filter(({ pull }) => pull)
    .sort((a, b) => Math.abs(b.pull) - Math.abs(a.pull))
    .slice(0, DRIVERS);
  if (!strongest.length) return null;
  const scale = 2 * Math.abs(strongest[0].pull);
  const bars = strongest.map(({ feature, pull }) => {
    const [start, length] = [0.5 + Math.min(pull, 0) / scale, Math.abs(pull) / scale];
    return bar(h("bdi", feature), start, length, fixed(pull, 2), pull > 0);
  });
  const sides = [
    "Bars to the right favour ",
    name(decided),
    ", and those to the left ",
    name(rival),
  ];
  return h(
    "div",
    h("h3", "What drove it"),
    h("dl.bars.signed", bars),
    h("p.note", sides, ". They are in log odds, and the prevalence adds to them."),
  );
}

function bar(label, start, length, text, isFor) {
  const track = h("span.track", { style: { "--start": start, "--length": length } });
  return [h("dt", label), h(isFor ? "dd.for" : "dd", track, text)];
}
