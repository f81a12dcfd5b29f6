// Draws one class's rates, and what they mean for a thousand people.

import { h, name, prose } from "../dom.js";
import { count, percent, span } from "../formats.js";

const DOTS = 1000;
const ACROSS = 50;

export function outcomeView({ rule, per_class: perClass, counts }, focus) {
  const noun = Object.keys(perClass).length === 2 ? "people" : "cases";
  const rates = perClass[focus];
  const it = () => name(focus);
  const tile = (key, title, ...meaning) => figure(title, rates[key], rates.intervals[key], meaning);
  return [
    h(
      "div.tiles",
      tile("sensitivity", "Sensitivity", "of ", it(), " cases are found"),
      tile("specificity", "Specificity", "of the others are cleared"),
      tile("ppv", "PPV", "of those called ", it(), " are so"),
      tile("npv", "NPV", "of those cleared are not ", it()),
    ),
    Object.hasOwn(counts, focus) && people(counts[focus], it, noun),
    h("p.note", prose(rule), " Rates are from held-out rows, and bars are their 95% intervals."),
  ];
}

function figure(title, value, limits, meaning) {
  const style = {
    "--low": limits[0] ?? 0,
    "--high": limits[1] ?? 0,
    "--value": value ?? 0,
    opacity: +(value != null),
  };
  return h(
    "div.tile",
    h("h3", title),
    h("b", percent(value)),
    h("span", value == null ? "No held-out row was decided so." : meaning),
    h("span.interval", { style }),
    h("small", span(limits)),
  );
}

function people(counts, it, noun) {
  const groups = [
    ["found", [it(), " and found"]],
    ["missed", [it(), " but missed"], counts.most_missed],
    ["false_alarms", "false alarms", counts.most_false_alarms],
    ["undecided", "given no class"],
    ["cleared", "rightly cleared"],
  ].filter(([key]) => key !== "undecided" || counts.undecided);

  let drawn = 0;
  const paths = groups.map(([key]) => {
    // Rounding up keeps a small group in sight; the last and largest gives way.
    const dots = Math.min(DOTS - drawn, Math.ceil((counts[key] * DOTS) / counts.people));
    const places = Array.from(
      { length: dots },
      () => `M${drawn % ACROSS} ${Math.floor(drawn++ / ACROSS)}h.001`,
    );
    return h(`path.${key}`, { d: places.join("") });
  });
  const legend = groups.map(([key, words, most]) =>
    h(
      `li.${key}`,
      h("b", count(counts[key])),
      h("span", words, most > counts[key] && h("small", ` possibly ${count(most)}`)),
    ),
  );
  return h(
    "div.people",
    h("svg", { viewBox: `-.5 -.5 ${ACROSS} ${DOTS / ACROSS}`, "aria-hidden": "true" }, paths),
    h(
      "div",
      h("h3", `Of ${count(counts.people)} ${noun}`),
      h("ul", legend),
      counts.people > DOTS && h("p.note", `Each mark stands for ${count(counts.people / DOTS)}.`),
    ),
  );
}
