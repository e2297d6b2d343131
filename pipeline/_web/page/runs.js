// The table of trained runs.

import { api, reporting } from "./api.js";
import { byId, counted, element, fillList, numeral, smallButton } from "./dom.js";
import { watch } from "./store.js";
import { reloadLibrary } from "./sync.js";

const remove = reporting(async (name) => {
  if (!confirm(`Delete the run ${name}? This can't be undone. Your labels stay.`)) return;
  await api("DELETE", `runs/${encodeURIComponent(name)}`).finally(reloadLibrary);
});

function runRow(run) {
  const { name, validation, baselines, in_use: inUse } = run;
  const line = (text, className = "quiet") => element("div", { className }, text);
  const cell = (title, text, className = "") => {
    const node = element("td", { className }, text);
    node.dataset.title = title;
    return node;
  };
  const figure = (scores) => scores?.[run.metric]?.toFixed(1) ?? "–";
  const date = new Date(1000 * run.finished_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return element(
    "tr",
    {},
    element("td", {}, line(name, "name"), line(date), line(`${inUse ? "In use" : "Not in use"}: it ${run.reason}.`, inUse ? "quiet better" : "quiet")),
    cell("Labels", numeral(run.training_pairs)),
    cell("Held out", run.validation_pairs ? counted(run.validation_pairs, "label") : "none"),
    cell("Metric", run.metric),
    cell("This run", figure(validation), run.shortcoming ? "" : "better"),
    cell("Zero-shot", figure(baselines.zero_shot)),
    cell("Best fixed span", figure(baselines.fixed_span)),
    cell("Whole video", figure(baselines.whole_video)),
    element("td", {}, smallButton("Delete", () => remove(name))),
  );
}

watch(
  (now) => [now.runs],
  (runs) => {
    byId("runs-card").hidden = !runs?.length;
    fillList(byId("runs"), runs ?? [], runRow);
  },
);
