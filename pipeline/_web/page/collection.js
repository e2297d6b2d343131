// Moments collected from any number of searches, and downloading them or the span in the player.

import { api, reporting } from "./api.js";
import { collectedOf, currentSpan, exactCollected, isGone, newId, openResult, resultKey, videoOf } from "./derived.js";
import { byId, clock, counted, described, element, facts, fillList, quiet, singleClick, smallButton, spanText } from "./dom.js";
import { openAndPlay } from "./draft.js";
import { remembering } from "./history.js";
import { state, update, watch } from "./store.js";
import { poll } from "./sync.js";

const list = byId("collection");

const exported = ({ video, name, start, end, text, score, track, words }) => ({ video, name: videoOf(video)?.name ?? name, start, end, query: text, score, track, words });

// What a search said of the span in the player, also when that was an earlier search.
const playerOrigin = () => openResult() ?? collectedOf(state.draft.collected) ?? {};

function changeList(kind, what, collection) {
  update({ ...remembering({ kind, what, collection: [collection, state.collection] }), collection });
}

export function collect({ video, start, end, text, from }, { score, track, words }) {
  const moment = { id: newId(), video, name: videoOf(video)?.name, start, end, text, score, track, words, result: from && resultKey(video, from) };
  if (exactCollected(moment)) return;
  changeList("collecting", `collecting ${described(moment)}`, [...state.collection, moment]);
  if (state.draft?.video === video && state.draft.from === from) update({ draft: { ...state.draft, collected: moment.id } });
}

function correct({ collected, start, end, text }) {
  const corrected = state.collection.map((moment) => (moment.id === collected ? { ...moment, start, end, text } : moment));
  changeList("change", `changing the collected ${described(collectedOf(collected))}`, corrected);
}

const without = (id) => state.collection.filter((moment) => moment.id !== id);

function move(id, place) {
  const moment = collectedOf(id);
  if (moment && state.collection[place] !== moment) changeList("move", `moving ${described(moment)}`, without(id).toSpliced(place, 0, moment));
}

const download = reporting(async (moments, format, options = {}) => {
  update({ exporting: true });
  poll();
  try {
    const { id, name, notes } = await api("POST", "exports", { moments: moments.map(exported), format, ...options });
    element("a", { href: `api/exports/${id}`, download: name }).click();
    if (notes.length) update({ notice: { text: notes.join("\n") } });
  } finally {
    update({ exporting: false });
  }
});

// Dragged with any pointer, since a touch screen has no drag and drop. With keys: the arrows, Home and End.
function grip(id) {
  const handle = element("button", { className: "small grip", ariaLabel: "Move", title: "Drag to move, or press ↑, ↓, Home or End" }, "↕");
  let target = null;
  handle.onpointerdown = ({ pointerId }) => handle.setPointerCapture(pointerId);
  handle.onpointermove = ({ pointerId, clientY }) => {
    if (!handle.hasPointerCapture(pointerId)) return;
    target?.classList.remove("drop");
    target = [...list.children].findLast((row) => row.getBoundingClientRect().top < clientY) ?? list.firstElementChild;
    target.classList.add("drop");
    target.scrollIntoView({ block: "nearest" });
  };
  handle.onlostpointercapture = () => {
    target?.classList.remove("drop");
    if (target?.isConnected) move(id, [...list.children].indexOf(target));
    target = null;
  };
  handle.onkeydown = (event) => {
    const [place, last] = [state.collection.indexOf(collectedOf(id)), state.collection.length - 1];
    const wanted = { ArrowUp: place - 1, ArrowDown: place + 1, Home: 0, End: last }[event.key];
    if (wanted === undefined) return;
    event.preventDefault();
    move(id, Math.max(0, Math.min(last, wanted)));
    handle.focus();
  };
  return handle;
}

function collectedRow({ isMissing, ...moment }) {
  const { id, video, name, start, end, text } = moment;
  return element(
    "li",
    {},
    grip(id),
    element(
      "button",
      { className: "plain", disabled: isMissing, onclick: singleClick(() => openAndPlay({ video, start, end, text, collected: id })) },
      facts(text && element("span", { title: text }, text), quiet(`${spanText(moment)} · ${isMissing ? "missing: " : ""}${name ?? "its video"}`)),
    ),
    smallButton("Remove", () => changeList("removal", `removing ${described(moment)}`, without(id))),
  );
}

watch(
  (now) => [now.collection, now.library],
  (collection, library) => {
    const seconds = collection.reduce((sum, { start, end }) => sum + end - start, 0);
    byId("collection-card").hidden = !collection.length || !library;
    byId("collection-count").textContent = `${counted(collection.length, "moment")}, ${clock(seconds)}`;
    fillList(list, collection.map((moment) => ({ ...moment, name: videoOf(moment.video)?.name ?? moment.name, isMissing: isGone(moment.video) })), collectedRow);
  },
);

watch(
  (now) => [now.exporting, now.collection, now.draft, now.media, now.library],
  (exporting) => {
    const span = currentSpan();
    const isUsable = span && !isGone(span.video);
    const isListed = Boolean(span && exactCollected(span));
    byId("update-collected").hidden = !isUsable || isListed || !collectedOf(span.collected);
    Object.assign(byId("export"), { disabled: exporting, textContent: exporting ? "Writing…" : "Export" });
    Object.assign(byId("download"), { disabled: exporting || !isUsable, textContent: exporting ? "Writing…" : "Download" });
    Object.assign(byId("collect"), { disabled: !isUsable || isListed, textContent: isListed ? "Collected" : "Collect" });
  },
);

byId("collect").onclick = singleClick(() => collect(currentSpan(), playerOrigin()));
byId("update-collected").onclick = singleClick(() => correct(currentSpan()));
byId("download").onclick = singleClick(() => download([{ ...playerOrigin(), ...currentSpan() }], "clips"));
byId("clear-collection").onclick = () => confirm("Empty the list of collected moments?") && changeList("clearing", "clearing the collected moments", []);
byId("export-format").onchange = ({ target }) => (byId("export-copy").disabled = !["clips", "joined"].includes(target.value));
byId("export-form").onsubmit = (event) => {
  event.preventDefault();
  const { checked, disabled } = byId("export-copy");
  download(state.collection, byId("export-format").value, { pad: Number(byId("export-pad").value), copy: checked && !disabled });
};
