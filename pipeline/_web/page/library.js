// The library view: every video with its state, and the switch between the two views.

import { api, reporting } from "./api.js";
import { foldersOf, videoCounts } from "./derived.js";
import { byId, clock, counted, element, facts, fillList, fillSelect, numeral, path, quiet, show, singleClick, smallButton, thumbnail } from "./dom.js";
import { ask } from "./search.js";
import { state, update, watch } from "./store.js";
import { reloadLibrary } from "./sync.js";

const MORE_VIDEOS = 120;
const STATE_NAMES = { ready: "Ready", waiting: "Waiting", failed: "Can't be read" };

export function countsText() {
  const counts = videoCounts();
  const parts = Object.keys(STATE_NAMES).filter((name) => counts[name]);
  return parts.map((name) => `${numeral(counts[name])} ${STATE_NAMES[name].toLowerCase()}`).join(", ");
}

const remove = reporting(async (file, video) => {
  const labels = state.labelling?.labels.filter((label) => label.video === video).length;
  const kept = labels ? ` Its ${counted(labels, "label")} will stay, without a video.` : "";
  if (confirm(`Delete the upload ${file} for good?${kept}`)) await api("DELETE", `uploads/${encodeURIComponent(file)}`).finally(reloadLibrary);
});

// The video comes first, and then its subtitles.
const uploadRow = (video) => (file, place) =>
  element("div", { className: "row upload" }, quiet(file), smallButton("Remove", () => remove(file, !place && video), { ariaLabel: `Remove ${file}` }));

function videoCard({ id, name, state: condition, reason, warning, duration, recorded, partial, uploaded = [], copyOf }) {
  const isBad = condition === "failed";
  const tag = element("span", { className: `tag ${warning ? "warning" : condition}` }, warning ? "Warning" : partial ? "Partial" : STATE_NAMES[condition]);
  return element(
    "li",
    {},
    element(
      "button",
      { className: "plain", disabled: !id, onclick: singleClick(() => ask({ scope: id })) },
      thumbnail(!isBad && id, (duration ?? 0) / 3),
      facts(path(name), element("span", {}, tag, [duration && clock(duration), recorded?.slice(0, 10)].filter(Boolean).join(" · "))),
    ),
    ...[copyOf && `A copy of ${copyOf}`, reason, warning].map((text) => text && element("p", { className: `reason ${condition}` }, text)),
    ...uploaded.map(uploadRow(id)),
  );
}

const withCopies = (video) => [video, ...video.copies.map((name) => ({ ...video, name, copyOf: video.name, uploaded: [] }))];

watch(
  (now) => [now.library],
  (library) => {
    const lines = library?.unreachable.map(({ path: place, videos }) => `${place} is missing or empty, so ${counted(videos, "video")} can't be shown.`);
    show("unreachable", lines?.length && [...lines, "Plug its drive in, or take it out with “pipeline library --forget”."].join(" "));
  },
);

watch(
  (now) => [now.view, now.library, now.folder, now.videoFilter, now.stateFilter, now.videosShown],
  (view, library, folder, words, condition, most) => {
    for (const name of ["search", "library"]) {
      byId(`${name}-view`).hidden = view !== name;
      byId(`show-${name}`).ariaPressed = String(view === name);
    }
    if (view !== "library" || !library) return;
    const unreadable = library.unreadable.map(({ video, error }) => ({ name: video, state: "failed", reason: error }));
    const files = library.videos.flatMap(withCopies);
    const folders = [...new Set([...files.flatMap(({ name }) => foldersOf(name)), folder])].filter(Boolean).sort();
    const matching = [...unreadable, ...files].filter(
      (video) =>
        (!folder || foldersOf(video.name).includes(folder)) &&
        (!condition || video.state === condition) &&
        video.name.toLowerCase().includes(words.trim().toLowerCase()),
    );
    fillSelect("folder", [["", "All folders"], ...folders.map((name) => [name, name])], folder);
    byId("state-filter").value = condition;
    byId("library-count").textContent = countsText();
    byId("library-filters").hidden = !videoCounts().all;
    const none = library.unreachable.length ? "No video can be reached." : "There are no videos yet. Drop some here, or choose “Add videos”.";
    show("library-empty", !matching.length && (videoCounts().all ? "No video fits these filters." : none));
    fillList(byId("videos"), matching.slice(0, most), videoCard);
    show("more-videos", matching.length > most && `Show more (${numeral(matching.length - most)} left)`);
  },
);

for (const view of ["search", "library"]) byId(`show-${view}`).onclick = () => update({ view });
byId("folder").onchange = ({ target }) => update({ folder: target.value });
byId("state-filter").onchange = ({ target }) => update({ stateFilter: target.value });
byId("video-filter").oninput = ({ target }) => update({ videoFilter: target.value });
byId("more-videos").onclick = () => update({ videosShown: state.videosShown + MORE_VIDEOS });
