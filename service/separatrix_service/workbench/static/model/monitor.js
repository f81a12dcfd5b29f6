// Are the priors still true, and do new rows still look like those of training?

import { ask } from "../api.js";
import { button, h, name, show, table, warningList } from "../dom.js";
import { count, counted, fixed, percent, span, time } from "../formats.js";

const SHOWN = 12;

export function monitorSection(model) {
  const place = h("div");
  const refresh = (shown) =>
    show(place, async () => monitorView(await ask("GET", `${model.path}/monitor`, { shown })));
  model.addEventListener("scored", () => refresh(false));
  refresh(false);
  const again = button("Refresh", () => refresh(true));
  return [place, h("p.actions", again)];
}

function monitorView(found) {
  const { rows, since, undecided, prevalence, features, warnings } = found;
  const hasEstimates = prevalence || Object.values(features).some(({ shift }) => shift != null);
  return [
    h(
      "p",
      rows
        ? `It has scored ${counted(rows, "row")} since ${time(since)}`
        : "This version has scored no rows lately",
      undecided > 0 && `, and gave ${percent(undecided)} no class`,
      ".",
    ),
    warningList(warnings),
    hasEstimates
      ? h("div.halves", prevalenceView(found), shiftView(features))
      : h(
          "p.note",
          "With enough rows, this sets their prevalence beside the priors, and shows any feature that has shifted.",
        ),
  ];
}

function prevalenceView({ priors, prevalence, interval }) {
  const rows = Object.entries(priors).map(([label, prior]) => [
    name(label),
    percent(prior),
    percent(prevalence?.[label]),
    span(interval?.[label]),
  ]);
  const note = prevalence
    ? "Estimated from those rows, which need no labels."
    : "These rows allow no estimate.";
  return titledTable("Prevalence", ["Class", "#Prior", "#Estimated", "#95% interval"], rows, note);
}

function shiftView(features) {
  const rows = Object.entries(features)
    .sort(([, a], [, b]) => b.drifted - a.drifted || Math.abs(b.shift) - Math.abs(a.shift))
    .map(([feature, { shift, drifted, missing, out_of_range: beyond }]) => [
      h("bdi", feature),
      drifted ? h("b.bad", `Drifted: ${fixed(shift, 2)}`) : fixed(shift, 2),
      percent(missing),
      percent(beyond),
    ]);
  const note =
    "Shifts are in within-class standard deviations, after allowing for the mix of classes.";
  return titledTable("Features", ["Feature", "#Shift", "#Missing", "#Out of range"], rows, note);
}

function titledTable(title, headings, rows, note) {
  const cut = rows.length > SHOWN && ` Shown: ${SHOWN} of ${count(rows.length)}.`;
  return h(
    "div",
    h("h3", title),
    table(title, headings, rows.slice(0, SHOWN)),
    h("p.note", note, cut),
  );
}
