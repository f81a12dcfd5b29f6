// A version's page.

import { address, ask, modelPath } from "../api.js";
import { fill, findingList, h, name, prose, warningList } from "../dom.js";
import { method, time } from "../formats.js";
import { batchSection } from "./batch.js";
import { caseSection } from "./case.js";
import { decisionSection } from "./decision.js";
import { externalSection } from "./external.js";
import { mistakesSection } from "./mistakes.js";
import { Model } from "./model.js";
import { monitorSection } from "./monitor.js";
import { versionsSection } from "./versions.js";

export async function modelPage(ref, mayManage) {
  const model = new Model(await ask("GET", modelPath(ref)), mayManage);
  const { card, hasPosteriors } = model;
  const hasStudy = mayManage && hasPosteriors;
  const hasHeldOutRows = mayManage && Boolean(card.validation);
  const sections = [
    ["findings", "Findings", hasStudy && findingsSection],
    ["decision", "Prevalence and decision", hasHeldOutRows && decisionSection],
    ["case", "Score one case", caseSection],
    ["batch", "Score a file", batchSection],
    ["mistakes", "Cases it got wrong", hasHeldOutRows && mistakesSection],
    ["external", "Test on new rows", hasStudy && externalSection],
    ["versions", "Versions", versionsSection],
    ["monitor", "Monitor", hasPosteriors && monitorSection],
  ]
    .filter(([, , build]) => build)
    .map(([id, title, build]) => h("section", { id }, h("h2", title), build(model)));

  return [
    h(
      "header.model",
      h(
        "div",
        h("p.kind", method(card.method)),
        h("h1", card.name, " ", h("small", `version ${card.version}`)),
        h(
          "p.note",
          card.data?.name && ["From ", name(card.data.name), " · "],
          card.target && ["Target ", name(card.target), " · "],
          `Created ${time(card.created)} `,
          serviceBadge(model),
        ),
      ),
      mayManage && reportLink(model),
    ),
    navigation(ref, sections),
    sections,
  ];
}

/** Links that stay at the top, and mark the section that is being read. */
function navigation(ref, sections) {
  const links = sections.map(({ id, firstChild: heading }) =>
    h("a", { href: `#/models/${ref}/${id}` }, heading.textContent),
  );
  const nav = h("nav", { "aria-label": "Sections" }, links);
  function mark() {
    const passed = (section) => section.getBoundingClientRect().top < innerHeight / 4;
    const current = links[Math.max(0, sections.findLastIndex(passed))];
    if (current.ariaCurrent) return;
    for (const link of links) link.ariaCurrent = link === current ? "true" : null;
    nav.scrollLeft = current.offsetLeft - nav.clientWidth / 3;
  }
  window.onscroll = mark; // The next page replaces it.
  links[0].ariaCurrent = "true";
  return nav;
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
