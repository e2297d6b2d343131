// The search, its results, and the choice of videos and model.

import { watchJob } from "./job.js";
import { addLabel, edit, refreshLabels } from "./labels.js";
import { api, byId, counted, element, reporting, show, showError, spanText } from "./shared.js";

// No run can have this name.
const ZERO_SHOT = ":zero-shot";
let newestSearch = 0;

function modelChoice() {
  const { value } = byId("model");
  return value === ZERO_SHOT ? { zero_shot: true } : value ? { run: value } : {};
}

function fillSelect(id, choices) {
  const { value } = byId(id);
  byId(id).replaceChildren(...choices.map(([key, text]) => new Option(text, key, false, key === value)));
}

async function refreshRuns() {
  const runs = await api("GET", "runs");
  fillSelect("model", [["", "Best model"], [ZERO_SHOT, "Zero-shot"], ...runs.map(({ name }) => [name, name])]);
  byId("runs-card").hidden = !runs.length;
  byId("runs").replaceChildren(...runs.map(runRow));
}

function runRow({ name, training_pairs: pairs, validation, baselines }) {
  const cell = (scores, className = "") => element("td", { className }, scores ? scores.mIoU.toFixed(1) : "–");
  const isBest = validation && Object.values(baselines).every((other) => validation.mIoU > other.mIoU);
  const figures = validation
    ? [cell(validation, isBest ? "better" : ""), cell(baselines.zero_shot), cell(baselines.whole_video)]
    : [element("td", { colSpan: 3, className: "quiet" }, "too few videos to validate")];
  return element("tr", {}, element("td", {}, name), element("td", {}, String(pairs)), ...figures);
}

async function refreshVideos() {
  const { model, videos } = await api("GET", `videos?${new URLSearchParams(modelChoice())}`);
  const unready = videos.filter((video) => !video.ready).length;
  fillSelect("scope", [["", `All videos (${videos.length})`], ...videos.map(({ id, name }) => [id, name])]);
  byId("unready").hidden = !unready;
  byId("unready").firstElementChild.textContent =
    `${unready} of ${counted(videos.length, "video")} can't be searched with ${model} until their features are extracted.`;
  if (byId("moments").children.length) return;
  const invitation = "Describe what you are looking for. Or choose one video above, and label it yourself.";
  show("found-empty", videos.length ? invitation : "There are no videos yet. Start with: pipeline serve --videos FOLDER");
}

const refreshAll = () => Promise.all([refreshRuns().then(refreshVideos), refreshLabels()]);

async function search() {
  const number = ++newestSearch;
  const request = { query: byId("query").value, video: byId("scope").value || null, ...modelChoice() };
  setBusy(true);
  try {
    const result = await api("POST", "search", request);
    if (number === newestSearch) drawResult(result);
  } catch (error) {
    if (number !== newestSearch) return;
    drawResult({ moments: [] });
    throw error;
  } finally {
    if (number === newestSearch) setBusy(false);
  }
}

function setBusy(busy) {
  byId("found").ariaBusy = String(busy);
  if (busy) show("found-by", "Searching…");
}

function drawResult({ query, model, found, note, moments, covered, passed_over: passedOver = [] }) {
  show("found-by", model && `in ${counted(covered, "video")}, by ${model}`);
  const runs = passedOver.slice(0, 1).map(({ run, reason }) => `The run ${run} ${reason}.`);
  show("found-note", [found === false && "Nothing fits well. These are the nearest moments.", note, ...runs].filter(Boolean).join(" "));
  show("found-empty", moments.length ? null : "No moments to show.");
  byId("moments").replaceChildren(...moments.map((moment) => momentRow(moment, query)));
}

function momentRow(moment, query) {
  const bar = element("span");
  bar.style.width = `${100 * moment.score}%`;
  const picture = `api/videos/${moment.video}/thumbnail?time=${((moment.start + moment.end) / 2).toFixed(1)}`;
  const open = element(
    "button",
    { className: "moment" },
    element("img", { src: picture, alt: "" }),
    element(
      "span",
      { className: "facts" },
      element("strong", {}, spanText(moment)),
      element("span", { className: "quiet path", title: moment.name }, element("bdi", {}, moment.name)),
      element("span", { className: "score quiet" }, element("span", { className: "meter" }, bar), moment.score.toFixed(2)),
    ),
  );
  const accept = element("button", { className: "small", title: "Save this moment as a label" }, "Accept");
  const row = element("li", {}, open, accept);
  open.onclick = () => {
    for (const other of byId("moments").children) other.ariaCurrent = String(other === row);
    edit(moment, query);
  };
  accept.onclick = reporting(async () => {
    await addLabel(moment, query);
    Object.assign(accept, { textContent: "Saved", disabled: true });
  });
  return row;
}

async function changeModel() {
  await refreshVideos();
  if (byId("query").value.trim()) await search();
}

byId("search").onsubmit = reporting(search);
byId("model").onchange = reporting(changeModel);
byId("scope").onchange = reporting(async () => {
  const { value: video, text: name } = byId("scope").selectedOptions[0];
  if (video) edit({ video, name, start: 0, end: Infinity }, byId("query").value, { play: false });
  if (byId("query").value.trim()) await search();
});
byId("job-use").onclick = reporting(() => {
  byId("model").value = byId("job-use").value;
  byId("query").focus();
  return changeModel();
});
for (const kind of ["extract", "train"]) {
  byId(kind).onclick = reporting(() => watchJob(refreshAll, { kind, ...modelChoice() }));
}
byId("alert").lastElementChild.onclick = () => showError(null);

reporting(() => Promise.all([refreshAll(), watchJob(refreshAll)]))();
