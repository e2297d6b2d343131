// The library view: every video with its state, and the switch between the two views.

import { videoCounts } from "./derived.js";
import { byId, clock, element, facts, fillList, fillSelect, numeral, path, show, thumbnail } from "./dom.js";
import { ask } from "./search.js";
import { state, update, watch } from "./store.js";

const MORE_VIDEOS = 120;
const STATE_NAMES = { ready: "Ready", waiting: "Waiting", failed: "Can't be read" };

const foldersOf = (name) => [...name.matchAll(/.(?=[/\\])/g)].map(({ index }) => name.slice(0, index + 1));

export function countsText() {
  const counts = videoCounts();
  const parts = Object.keys(STATE_NAMES).filter((name) => counts[name]);
  return parts.map((name) => `${numeral(counts[name])} ${STATE_NAMES[name].toLowerCase()}`).join(", ");
}

function videoCard({ id, name, state: condition, reason, duration, partial }) {
  const isBad = condition === "failed";
  return element(
    "li",
    {},
    element(
      "button",
      { className: "plain", disabled: !id, onclick: () => ask({ scope: id }) },
      thumbnail(!isBad && id, (duration ?? 0) / 3),
      facts(path(name), element("span", {}, element("span", { className: `tag ${condition}` }, partial ? "Partial" : STATE_NAMES[condition]), duration && clock(duration))),
    ),
    reason && element("p", { className: `reason ${condition}` }, reason),
  );
}

watch(
  (now) => [now.view, now.library, now.folder, now.videoFilter, now.stateFilter, now.videosShown],
  (view, library, folder, words, condition, most) => {
    for (const name of ["search", "library"]) {
      byId(`${name}-view`).hidden = view !== name;
      byId(`show-${name}`).ariaPressed = String(view === name);
    }
    if (view !== "library" || !library) return;
    const unreadable = library.unreadable.map(({ video, error }) => ({ name: video, state: "failed", reason: error }));
    const folders = [...new Set([...library.videos.flatMap(({ name }) => foldersOf(name)), folder])].filter(Boolean).sort();
    const matching = [...unreadable, ...library.videos].filter(
      (video) =>
        (!folder || foldersOf(video.name).includes(folder)) &&
        (!condition || video.state === condition) &&
        video.name.toLowerCase().includes(words.trim().toLowerCase()),
    );
    fillSelect("folder", [["", "All folders"], ...folders.map((name) => [name, name])], folder);
    byId("state-filter").value = condition;
    byId("library-count").textContent = countsText();
    byId("library-filters").hidden = !videoCounts().all;
    show("library-empty", !matching.length && (videoCounts().all ? "No video fits these filters." : "There are no videos yet. Drop some here, or choose “Add videos”."));
    fillList(byId("videos"), matching.slice(0, most), videoCard);
    show("more-videos", matching.length > most && `Show more (${numeral(matching.length - most)} left)`);
  },
);

for (const view of ["search", "library"]) byId(`show-${view}`).onclick = () => update({ view });
byId("folder").onchange = ({ target }) => update({ folder: target.value });
byId("state-filter").onchange = ({ target }) => update({ stateFilter: target.value });
byId("video-filter").oninput = ({ target }) => update({ videoFilter: target.value });
byId("more-videos").onclick = () => update({ videosShown: state.videosShown + MORE_VIDEOS });
