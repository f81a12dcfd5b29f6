// Are the priors still true, and do new rows still look like those of training?

import { ask } from "../api.js";
import { button, h, name, show, table, warningList } from "../dom.js";
import { count, counted, fixed, percent, span, time } from "../formats.js";

const SHOWN = 10;

export function monitorSection(model) {
  const place = h("div");
  const refresh = (shown) =>
    show(place, async () => monitorView(await ask("GET", `${model.path}/monitor`, { shown })));
  model.addEventListener("scored", () => refresh(false));
  refresh(false);
  const again = button("Refresh", () => refresh(true));
  return [place, h("p.actions", again)];
}

function monitorView({ rows, since, priors, prevalence, interval, undecided, features, warnings }) {
  if (!rows)
    return h(
      "p",
      "This version has scored no rows lately. Once it does, this sets their prevalence beside the priors, and shows any feature that has shifted.",
    );
  const classes = Object.entries(priors)
    .slice(0, SHOWN)
    .map(([label, prior]) => [
      name(label),
      percent(prior),
      percent(prevalence?.[label]),
      span(interval?.[label]),
    ]);
  const shifts = Object.entries(features)
    .sort(([, a], [, b]) => b.drifted - a.drifted || Math.abs(b.shift) - Math.abs(a.shift))
    .map(([feature, { shift, drifted, missing, out_of_range: beyond }]) => [
      h("bdi", feature),
      drifted ? h("b.bad", `Drifted: ${fixed(shift, 2)}`) : fixed(shift, 2),
      percent(missing),
      percent(beyond),
    ]);
  const ofAll = (total, noun) => total > SHOWN && ` Shown: ${SHOWN} of ${count(total)} ${noun}.`;
  return [
    h(
      "p",
      `It has scored ${counted(rows, "row")} since ${time(since)}`,
      undecided > 0 && `, and gave ${percent(undecided)} no class`,
      ".",
    ),
    warningList(warnings),
    h(
      "div.halves",
      h(
        "div",
        h("h3", "Prevalence"),
        table("Prevalence", ["Class", "#Prior", "#Estimated", "#95% interval"], classes),
        h(
          "p.note",
          prevalence
            ? "Estimated from those rows, which need no labels."
            : "There are too few rows for an estimate.",
          ofAll(Object.keys(priors).length, "classes"),
        ),
      ),
      h(
        "div",
        h("h3", "Features"),
        table(
          "Features",
          ["Feature", "#Shift", "#Missing", "#Out of range"],
          shifts.slice(0, SHOWN),
        ),
        h(
          "p.note",
          "Shifts are in within-class standard deviations, after allowing for the mix of classes.",
          ofAll(shifts.length, "features"),
        ),
      ),
    ),
  ];
}
