// The open video's words. A click plays from a line, and with Shift the span is stretched to take it in.

import { currentSpan } from "./derived.js";
import { byId, clock, element, fillList, quiet } from "./dom.js";
import { changeDraft } from "./draft.js";
import { play, seek, video } from "./player.js";
import { state, watch } from "./store.js";

const list = byId("transcript");
const cues = () => (state.draft && state.transcript?.video === state.draft.video ? state.transcript.cues : null);

function cueRow({ start, end, text }) {
  const onclick = ({ shiftKey }) => {
    const span = currentSpan();
    if (shiftKey && span) return changeDraft(state.draft.end ? { start: Math.min(start, span.start), end: Math.max(end, span.end) } : { start, end });
    seek(start);
    play();
  };
  return element("li", {}, element("button", { onclick }, quiet(clock(start)), element("span", { dir: "auto" }, text)));
}

watch(
  () => [cues()],
  (all) => {
    byId("transcript-card").hidden = !all?.length;
    fillList(list, all ?? [], cueRow);
  },
);

watch(
  (now) => [cues(), now.draft?.start, now.draft?.end],
  (all, start, end) => all?.forEach((cue, index) => list.children[index].classList.toggle("inside", cue.end > start && cue.start < end)),
);

let current = null;
video.addEventListener("frame", () => {
  const row = list.children[cues()?.findLastIndex((cue) => cue.start <= video.currentTime + 0.01)] ?? null;
  if (row === current) return;
  if (current) current.ariaCurrent = null;
  current = row;
  if (!row) return;
  row.ariaCurrent = "true";
  // Only the list scrolls, and not from under the pointer.
  if (!list.matches(":hover")) list.scrollTop = row.offsetTop - list.clientHeight / 3;
});
