// Moments collected from any number of searches, and downloading them or the span in the player.

import { api, reporting } from "./api.js";
import { currentSpan, isGone, isSameSpan, openResult, videoOf } from "./derived.js";
import { byId, clock, counted, element, facts, fillList, quiet, singleClick, smallButton, spanText } from "./dom.js";
import { openAndPlay } from "./draft.js";
import { state, update, watch } from "./store.js";

export const isCollected = (span) => state.collection.some((other) => isSameSpan(other, span));

const exported = ({ video, start, end, text, score, track, words }) => ({ video, start, end, query: text, score, track, words });
const playerMoment = () => ({ ...openResult(), ...currentSpan() });

// A result that has been corrected since it was collected takes its earlier place.
export function collect({ video, start, end, text, score, track, words, from }) {
  const moment = { video, start, end, text, score, track, words, from };
  if (isCollected(moment)) return;
  const isEarlier = (other) => from && other.from === from && other.video === video && other.start < end && start < other.end;
  const { collection } = state;
  update({ collection: collection.some(isEarlier) ? collection.map((other) => (isEarlier(other) ? moment : other)) : [...collection, moment] });
}

const download = reporting(async (moments, format, options = {}) => {
  update({ exporting: true });
  try {
    const { id, name, notes } = await api("POST", "exports", { moments: moments.map(exported), format, ...options });
    element("a", { href: `api/exports/${id}`, download: name }).click();
    if (notes.length) update({ notice: { text: notes.join("\n") } });
  } finally {
    update({ exporting: false });
  }
});

function collectedRow({ index, name, ...moment }) {
  const { video, start, end, text, from } = moment;
  const moveUp = () => update({ collection: state.collection.toSpliced(index - 1, 2, state.collection[index], state.collection[index - 1]) });
  return element(
    "li",
    {},
    element(
      "button",
      { className: "plain", disabled: !name, onclick: () => openAndPlay({ video, start, end, text, from }) },
      facts(text && element("span", { title: text }, text), quiet(`${spanText(moment)} · ${name ?? "its video has changed or gone"}`)),
    ),
    smallButton("↑", moveUp, { disabled: !index, ariaLabel: "Move up", title: "Move up" }),
    smallButton("Remove", () => update({ collection: state.collection.toSpliced(index, 1) })),
  );
}

watch(
  (now) => [now.collection, now.library],
  (collection, library) => {
    const seconds = collection.reduce((sum, { start, end }) => sum + end - start, 0);
    byId("collection-card").hidden = !collection.length || !library;
    byId("collection-count").textContent = `${counted(collection.length, "moment")}, ${clock(seconds)}`;
    fillList(byId("collection"), collection.map((moment, index) => ({ ...moment, index, name: videoOf(moment.video)?.name })), collectedRow);
  },
);

watch(
  (now) => [now.exporting, now.collection, now.draft, now.media, now.library],
  (exporting) => {
    const span = currentSpan();
    const isUsable = span && !isGone(span.video);
    const isListed = span && isCollected(span);
    Object.assign(byId("export"), { disabled: exporting, textContent: exporting ? "Writing…" : "Export" });
    Object.assign(byId("download"), { disabled: exporting || !isUsable, textContent: exporting ? "Writing…" : "Download" });
    Object.assign(byId("collect"), { disabled: !isUsable || isListed, textContent: isListed ? "Collected" : "Collect" });
  },
);

byId("collect").onclick = () => collect(playerMoment());
byId("download").onclick = singleClick(() => download([playerMoment()], "clips"));
byId("clear-collection").onclick = () => confirm("Empty the list of collected moments?") && update({ collection: [] });
byId("export-format").onchange = ({ target }) => (byId("export-copy").disabled = !["clips", "joined"].includes(target.value));
byId("export-form").onsubmit = (event) => {
  event.preventDefault();
  const { checked, disabled } = byId("export-copy");
  download(state.collection, byId("export-format").value, { pad: Number(byId("export-pad").value), copy: checked && !disabled });
};
