// The held-out cases that the model got wrong, the most confident first.

import { ask, send } from "../api.js";
import { button, download, h, name, show, table, warningList } from "../dom.js";
import { count, counted, probability } from "../formats.js";

const SHOWN = 12;

export const mistakesSection = (model) =>
  model.following(async () => {
    const path = `${model.path}/cases`;
    const saved = h("span");
    const found = await ask("GET", path, {
      options: { ...model.trial, mistakes: true, limit: SHOWN },
    });
    const rows = found.truth.map((truth, i) => {
      const decided = found.class[i];
      return [
        found.row[i] ?? "unknown",
        name(truth),
        decided == null ? "No class" : name(decided),
        decided != null && probability(found.posterior[decided][i]),
        probability(found.posterior[truth][i]),
      ];
    });
    const save = () =>
      show(saved, async () => {
        const answer = await send("GET", path, {
          options: model.trial,
          headers: { Accept: "text/csv" },
          shown: true,
        });
        return download(await answer.blob(), `${model.card.name}-${model.card.version}-cases.csv`);
      });
    return [
      h(
        "p",
        `It got ${counted(found.total, "held-out row")} wrong${found.sampled ? ", in the sample that it kept" : ""}.`,
        found.total > SHOWN && ` These are the ${count(SHOWN)} that it was surest of.`,
        found.total > 0 &&
          " A confident mistake is often a slip in the data, so look these up in your file.",
      ),
      found.total > 0 &&
        table(
          "Mistakes",
          ["Row", "True class", "Decided", "#Its probability", "#That of the true class"],
          rows,
        ),
      warningList(found.warnings),
      h("p.actions", button("Download all held-out cases", save), saved),
    ];
  });
