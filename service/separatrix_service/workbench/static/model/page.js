// A version's page. Every section works under one rule: the stored one, or the one being tried.

import { address, ask, modelPath } from "../api.js";
import { fill, findingList, h, latest, name, prose, show, warningList } from "../dom.js";
import { method, time } from "../formats.js";
import { batchSection } from "./batch.js";
import { caseSection } from "./case.js";
import { decisionSection } from "./decision.js";
import { externalSection } from "./external.js";
import { mistakesSection } from "./mistakes.js";
import { monitorSection } from "./monitor.js";
import { versionsSection } from "./versions.js";

class Model extends EventTarget {
  /** Decision options that replace the stored ones while they are being tried. */
  trial = {};

  constructor(card) {
    super();
    this.card = card;
    this.ref = `${card.name}@${card.version}`;
    this.path = modelPath(this.ref);
    this.hasPosteriors = card.method !== "published";
  }

  /** An element that shows what `load` gives: now, and whenever a trial has settled. */
  following(load) {
    const place = h("div");
    const update = latest(async () => {
      let control;
      let top;
      await show(place, () =>
        load().finally(() => {
          control = document.activeElement;
          top = control.getBoundingClientRect().top;
        }),
      );
      // Sentences above a slider change in length, which must not move it from under the hand.
      if (control !== document.body && top > 0 && top < innerHeight)
        scrollBy(0, control.getBoundingClientRect().top - top);
    });
    this.addEventListener("settled", update);
    update();
    return place;
  }
}

export async function modelPage(ref) {
  const model = new Model(await ask("GET", modelPath(ref)));
  const { card, hasPosteriors } = model;
  const isValidated = Boolean(card.validation);
  const sections = [
    ["findings", "Findings", hasPosteriors && findingsSection],
    ["decision", "Prevalence and decision", isValidated && decisionSection],
    ["case", "Score one case", caseSection],
    ["batch", "Score a file", batchSection],
    ["mistakes", "Cases it got wrong", isValidated && mistakesSection],
    ["external", "Test on new rows", hasPosteriors && externalSection],
    ["versions", "Versions", versionsSection],
    ["monitor", "Monitor", hasPosteriors && monitorSection],
  ].filter(([, , build]) => build);

  return [
    h(
      "header.model",
      h(
        "div",
        h("p.kind", method(card.method)),
        h("h1", card.name, " ", h("small", `version ${card.version}`)),
        h(
          "p.note",
          card.target && ["Target ", name(card.target), " · "],
          `Created ${time(card.created)} `,
          serviceBadge(model),
        ),
      ),
      reportLink(model),
    ),
    h(
      "nav",
      { "aria-label": "Sections" },
      sections.map(([id, title]) => h("a", { href: `#/models/${ref}/${id}` }, title)),
    ),
    sections.map(([id, title, build]) => h("section", { id }, h("h2", title), build(model))),
  ];
}

function serviceBadge(model) {
  const badge = h("span");
  model.addEventListener("versions", ({ detail: { served } }) =>
    fill(
      badge,
      served === model.card.version
        ? h("b.badge", "In service")
        : h("b.badge.idle", "Not in service"),
    ),
  );
  return badge;
}

function reportLink(model) {
  const link = h(
    "a.button",
    { href: `${model.path}/report`, target: "_blank" },
    "Open the full report",
  );
  model.addEventListener(
    "settled",
    () => (link.href = address(`${model.path}/report`, model.trial)),
  );
  return link;
}

const findingsSection = (model) =>
  model.following(async () => {
    const found = await ask("GET", `${model.path}/findings`, { options: model.trial });
    return [
      h("p.rule", prose(found.rule)),
      findingList(found.findings),
      warningList(found.warnings, found.caveats),
    ];
  });
