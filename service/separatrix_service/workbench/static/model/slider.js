import { fill, h } from "../dom.js";

const LEAST = 0.0001; // A rule at either end would ignore the case.
let made = 0;

/** A range over `stops`, and a box for any exact value. */
export function slider(label, unit, stops, initial, changed) {
  const id = `slider-${++made}`;
  const nearest = (value) => {
    const gaps = stops.map((stop) => Math.abs(stop - value));
    return gaps.indexOf(Math.min(...gaps));
  };
  const box = h("input", {
    type: "number",
    step: "any",
    min: LEAST,
    max: unit === "%" && 100 - LEAST,
    required: true,
    value: +initial.toPrecision(3),
    "aria-labelledby": id,
    oninput: typed,
  });
  const range = h("input", {
    type: "range",
    max: stops.length - 1,
    value: nearest(initial),
    "aria-labelledby": id,
    "aria-valuetext": `${box.value} ${unit}`,
    oninput: dragged,
  });

  function apply() {
    range.ariaValueText = `${box.value} ${unit}`;
    box.ariaInvalid = box.validity.valid ? null : "true";
    fill(complaint, box.validationMessage);
    if (box.validity.valid) changed(box.valueAsNumber);
  }

  function typed() {
    if (box.validity.valid) range.value = nearest(box.valueAsNumber);
    apply();
  }

  function dragged() {
    box.value = stops[range.value];
    apply();
  }

  const complaint = h("small.bad", { role: "alert" });
  return {
    apply,
    element: h(
      "div.slider",
      h("span", { id }, label),
      range,
      h("span.amount", box, unit),
      complaint,
    ),
  };
}
