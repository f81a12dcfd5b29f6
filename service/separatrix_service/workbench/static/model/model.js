// A version, and the one rule that every section of its page works under.

import { modelPath } from "../api.js";
import { h, latest, show } from "../dom.js";

/**
 * Its events are "settled", when the user lets go of a rule; "scored"; and "versions", whose
 * detail lists them.
 */
export class Model extends EventTarget {
  /** Decision options that replace the stored ones while they are being tried. */
  trial = {};
  /** The class whose rates are shown, once the sliders have chosen one. */
  classOfInterest;

  constructor(card, mayManage) {
    super();
    this.card = card;
    this.mayManage = mayManage;
    this.path = modelPath(`${card.name}@${card.version}`);
    this.hasPosteriors = card.method !== "published";
  }

  announce(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }

  /** An element that shows what `load` gives: now, and whenever a rule has settled. */
  following(load) {
    const place = h("div");
    const update = latest(async () => {
      let restore;
      await show(place, () => load().finally(() => (restore = markFocusedControl())));
      restore();
    });
    this.addEventListener("settled", update);
    update();
    return place;
  }

  /** A form that says when it is under a trial. Its outcome goes with the rule that gave it. */
  underRule(form) {
    const notice = h("p.rule", { hidden: true }, "This uses the rule that you are trying above.");
    this.addEventListener("settled", () => {
      notice.hidden = !Object.keys(this.trial).length;
      form.querySelector(".outcome").replaceChildren();
    });
    return [notice, form];
  }
}

/** Sentences above a slider change in length, which must not move it from under the hand. */
function markFocusedControl() {
  const control = document.activeElement;
  const { top } = control.getBoundingClientRect();
  const isInSight = control !== document.body && top > 0 && top < innerHeight;
  return () => isInSight && scrollBy(0, control.getBoundingClientRect().top - top);
}
