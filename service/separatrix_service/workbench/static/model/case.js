// The form that scores one case.

import { ask } from "../api.js";
import { field, form, h, select } from "../dom.js";
import { count, number } from "../formats.js";
import { answerView, zoneView } from "./answer.js";

const MOST_FIELDS = 60;

export function caseSection(model) {
  const features = model.card.selected ?? model.card.features;
  const entry = features.length > MOST_FIELDS ? pasted(features) : typed(features, model);

  function predict(...outputs) {
    const options = model.hasPosteriors ? { ...model.trial, outputs } : {};
    return ask("POST", `${model.path}/predict`, { ...entry.request(options), shown: true });
  }

  async function score() {
    const answer = await predict("class", "posterior", "contributions").catch((error) => {
      if (error.code !== "output_unavailable") throw error;
      return predict("class", "posterior");
    });
    model.announce("scored");
    entry.blame?.(answer.warnings?.find(({ code }) => code === "out_of_range"));
    return model.hasPosteriors ? answerView(answer, features) : zoneView(answer);
  }

  return model.underRule(form(score, entry.element, h("button.primary", "Score this case")));
}

function typed(features, model) {
  const { levels = {} } = model.card;
  const control = (feature) =>
    Object.hasOwn(levels, feature)
      ? select([["", "Unknown"], ...levels[feature]])
      : h("input", { type: "number", step: "any" });
  const inputs = features.map((feature) => ({ feature, control: control(feature) }));
  const valueOf = (control) =>
    control.value === "" ? null : (control.valueAsNumber ?? control.value);
  const note = h("p.note", "Leave a value empty if it is unknown.");

  // The ranges show the units that the model expects.
  async function showRanges() {
    const { ranges } = await ask("GET", `${model.path}/ranges`);
    const known = inputs.filter(({ feature }) => Object.hasOwn(ranges, feature));
    for (const { feature, control } of known)
      control.placeholder = ranges[feature].map(number).join(" to ");
    if (known.length) note.append(" An empty box shows the range that training saw.");
  }

  if (model.mayManage && model.hasPosteriors) showRanges().catch(() => {}); // It works without.
  return {
    element: [
      h(
        "div.fields.narrow",
        inputs.map(({ feature, control }) => field(h("bdi", feature), control)),
      ),
      note,
    ],
    blame(warning) {
      for (const { feature, control } of inputs)
        control.ariaInvalid = warning?.message.includes(`'${feature}'`) ? "true" : null;
    },
    request(options) {
      const values = inputs.map(({ feature, control }) => [feature, valueOf(control)]);
      return { json: { rows: [Object.fromEntries(values)], ...options } };
    },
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
