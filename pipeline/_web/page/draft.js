// Opening a span in the player, and moving its ends.

import { currentSpan, duration, exactCollected, exactLabel, isSameSpan, standing, unsavedSpan } from "./derived.js";
import { byId, described } from "./dom.js";
import { playerNow, remembering } from "./history.js";
import { state, update } from "./store.js";

const SHORTEST_SECONDS = 0.1;
// A picture is played from this long before the frame that is most like it.
const LEAD_SECONDS = 1;
const BLANK = { start: 0, end: null, from: null, code: null, label: null, collected: null, editing: null, changed: false };

// The changes that put a span in the player, or with null empty it. An unsaved one that this replaces can be had back.
export function opening(span) {
  const changes = { draft: span && { ...BLANK, ...span }, zoom: null, asking: false, saveError: null };
  const left = unsavedSpan();
  if (!left || state.saving || (span && isSameSpan(left, span) && left.text === span.text)) return changes;
  const step = { kind: "leaving", what: `leaving ${described(left)}`, player: playerNow() };
  return { ...changes, ...remembering(step), notice: { text: `You left ${described(left)} without saving it.`, offer: "Undo" } };
}

export function openAndPlay(span, playFrom = null) {
  update({ view: "search", ...opening(span), playNumber: state.playNumber + 1, playFrom });
  if (span.end - span.start < duration() / 30) update({ zoom: zoomAround(span) });
  // Where it doesn't fit whole, its top matters most.
  byId("editor").scrollIntoView({ block: byId("editor").offsetHeight > byId("page").clientHeight ? "start" : "nearest" });
}

export function openResultAndPlay(moment) {
  const span = standing(moment);
  const isInside = moment.peak !== null && span.start <= moment.peak && moment.peak < span.end;
  openAndPlay(span, isInside ? Math.max(span.start, moment.peak - LEAD_SECONDS) : null);
}

export const openLabel = ({ id, video, start, end, query }, editing = null) => openAndPlay({ video, start, end, text: query, label: id, editing });

// One drag, one run of nudges or one spell of typing is undone at once.
let openStep = null;
export const endStep = () => (openStep = null);
for (const type of ["pointerdown", "focusin"]) document.addEventListener(type, endStep, true);

export function changeDraft(changes) {
  const { draft } = state;
  const before = currentSpan();
  const kind = "text" in changes ? "typing" : "marking";
  const goesOn = openStep?.kind === kind && openStep === state.done.at(-1);
  if (!goesOn) openStep = { kind, what: kind === "typing" ? "typing the span's words" : "moving the span's ends", player: playerNow() };
  const own = before && { label: draft.label ?? exactLabel(before)?.id, collected: draft.collected ?? exactCollected(before)?.id };
  update({ ...(!goesOn && remembering(openStep)), draft: { ...draft, ...own, ...changes, changed: true }, asking: false, saveError: null });
  followEnds();
}

addEventListener("beforeunload", (event) => unsavedSpan() && event.preventDefault());

export function zoomAround({ start, end }) {
  const margin = Math.max(end - start, 3);
  return { start: Math.max(0, start - margin), end: Math.min(duration(), end + margin) };
}

// Not during a drag, when the view would run away from under the pointer.
export function followEnds() {
  const { zoom, dragging } = state;
  const span = currentSpan();
  if (zoom && span && !dragging && (span.start < zoom.start || span.end > zoom.end)) update({ zoom: zoomAround(span) });
}

// An end that is taken past the other one pushes it along. With `alone`, an end that was never set stays so.
export function setEnd(which, seconds, alone = false) {
  const span = currentSpan();
  if (!span || !duration()) return;
  const round = (time) => Math.round(time * 100) / 100;
  if (which === "start") {
    const start = Math.max(0, round(Math.min(seconds, duration() - SHORTEST_SECONDS)));
    changeDraft({ start, end: alone && !state.draft.end ? null : Math.max(span.end, round(start + SHORTEST_SECONDS)) });
  } else {
    const end = Math.min(duration(), Math.max(round(seconds), SHORTEST_SECONDS));
    changeDraft({ start: Math.min(span.start, round(end - SHORTEST_SECONDS)), end });
  }
}
