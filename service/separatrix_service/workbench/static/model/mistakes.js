// The held-out cases that the model got wrong, the most confident first.

import { ask, send } from "../api.js";
import { downloadButton, h, name, table, warningList } from "../dom.js";
import { count, counted, probability } from "../formats.js";

const SHOWN = 10;

export const mistakesSection = (model) =>
  model.following(async () => {
    const path = `${model.path}/cases`;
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
    const headers = { Accept: "text/csv" };
    const everyCase = () => send("GET", path, { options: model.trial, headers, shown: true });
    return [
      h(
        "p",
        `It got ${counted(found.total, "held-out row")} wrong${found.sampled ? ", in the sample that it kept" : ""}.`,
        found.total > SHOWN && ` These are the ${count(SHOWN)} that it got most wrong.`,
        found.total > 0 &&
          " A confident mistake is often a slip in the data, so look these up in your file.",
      ),
      found.total > 0 &&
        table(
          "Mistakes",
          ["Row", "True class", "Decided", "#Probability of that", "#Of the true class"],
          rows,
        ),
      warningList(found.warnings),
      downloadButton(
        "Download all held-out cases",
        everyCase,
        `${model.card.name}-${model.card.version}-cases.csv`,
      ),
    ];
  });
