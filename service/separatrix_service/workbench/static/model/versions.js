// The versions side by side, with rollback and the history of changes.

import { ask, modelPath, send } from "../api.js";
import { button, h, name as named, show, table } from "../dom.js";
import { capitalised, count, fixed, method, percent, time } from "../formats.js";

const SHOWN = 50;

export function versionsSection(model) {
  const place = h("div");
  const outcome = h("div");
  const history = h("div");
  const { name } = model.card;
  const path = modelPath(name);

  const change = (...call) =>
    show(outcome, async () => {
      await send(...call);
      await refresh();
      place.querySelector(".scroll")?.focus({ preventScroll: true }); // The button has gone.
    });

  function actions({ version, active, error }, served) {
    const isShown = version === model.card.version;
    const activate = () => change("PUT", `${path}/active`, { json: { version }, shown: true });
    const remove = () =>
      confirm(`Delete version ${version} of ${name} for good?`) &&
      change("DELETE", `${path}@${version}`, { shown: true });
    const mayCompare = !isShown && !error && model.hasPosteriors;
    return h(
      "span.actions",
      active && h("b.badge", "In service"),
      model.mayManage && [
        !active && !error && button(version < served ? "Roll back" : "Put in service", activate),
        mayCompare && button("Compare", () => compare(`${name}@${version}`)),
        !isShown && !active && button("Delete", remove),
      ],
    );
  }

  const refresh = () =>
    show(place, async () => {
      const { versions, total } = await newest(path);
      // The version in service may be too old to be listed, or there may be none.
      const active = versions.find((entry) => entry.active);
      const served = (active ?? (await ask("GET", path).catch(() => null)))?.version;
      model.announce("versions", { versions, served });
      const rows = versions.map((entry) => [
        entry.version === model.card.version
          ? h("b", { "aria-current": "page" }, entry.version)
          : h("a", { href: `#/models/${name}@${entry.version}` }, entry.version),
        time(entry.created),
        entry.error ? h("span.bad", entry.error) : capitalised(method(entry.method)),
        storedRule(entry.decision ?? {}),
        percent(entry.validation?.accuracy),
        fixed(entry.validation?.auc),
        fixed(entry.validation?.log_loss),
        actions(entry, served),
      ]);
      return [
        table(
          "Versions",
          [
            "Version",
            "Created",
            "Method",
            "Stored rule",
            "#Accuracy",
            "#AUC",
            "#Log loss",
            "Service",
          ],
          rows,
        ),
        h(
          "p.note",
          "Each version is judged on its own held-out rows, at their class shares and with no threshold or costs.",
          total > SHOWN && ` Shown: the newest ${SHOWN} of ${count(total)}.`,
        ),
      ];
    });

  const removeModel = () =>
    confirm(`Delete ${name} and all its versions for good?`) &&
    show(outcome, async () => {
      await send("DELETE", path, { shown: true });
      location.hash = "#/";
    });

  refresh();
  const ontoggle = ({ target }) => target.open && show(history, () => eventTable(path));
  return [
    place,
    outcome,
    model.mayManage &&
      h(
        "details",
        { ontoggle },
        h("summary", "History and deletion"),
        history,
        h("p.actions", button("Delete this model", removeModel)),
      ),
  ];
}

/** What most often tells one version from the next. */
function storedRule({ priors, threshold, costs }) {
  const parts = [];
  if (priors) {
    const given = Object.entries(typeof priors === "string" ? {} : priors);
    const [rarest] = given.sort(([, a], [, b]) => a - b);
    parts.push(rarest ? [named(rarest[0]), ` at ${percent(rarest[1])}`] : `Priors: ${priors}`);
  }
  for (const posterior of Object.values(threshold ?? {}))
    parts.push(`Threshold ${percent(posterior)}`);
  if (costs) parts.push("Costs");
  return parts.length ? parts.map((part) => h("div", part)) : "None";
}

async function newest(path) {
  const page = (offset) => ask("GET", `${path}/versions`, { options: { offset, limit: SHOWN } });
  const first = await page(0);
  const { versions, total } = first.total > SHOWN ? await page(first.total - SHOWN) : first;
  return { versions: versions.toReversed(), total };
}

function compare(ref) {
  const menu = document.getElementById("against");
  menu.value = ref;
  menu.closest("section").scrollIntoView();
  menu.form.querySelector("input").focus({ preventScroll: true });
}

async function eventTable(path) {
  const { events } = await ask("GET", `${path}/events`, { shown: true });
  const rows = events
    .slice(-SHOWN)
    .reverse()
    .map((event) => [time(event.time), event.action, event.version, event.by]);
  return table("History", ["When", "Action", "#Version", "By"], rows);
}
