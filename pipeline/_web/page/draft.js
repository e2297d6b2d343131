// Opening a span in the player, and moving its ends.

import { currentSpan, duration } from "./derived.js";
import { byId } from "./dom.js";
import { state, update } from "./store.js";

const SHORTEST_SECONDS = 0.1;

// The changes that put a span in the player, or with null empty it.
export const opening = (span) => ({
  draft: span && { start: 0, end: null, from: null, editing: null, saved: null, ...span },
  zoom: null,
  saveError: null,
});

export function openAndPlay(span) {
  update({ view: "search", ...opening(span), playNumber: state.playNumber + 1 });
  if (span.end - span.start < duration() / 30) update({ zoom: zoomAround(span) });
  byId("editor").scrollIntoView({ block: "nearest" });
}

export function changeDraft(changes) {
  update({ draft: { ...state.draft, ...changes }, saveError: null });
  followEnds();
}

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

// An end that is taken past the other one pushes it along.
export function setEnd(which, seconds) {
  const span = currentSpan();
  if (!span || !duration()) return;
  const round = (time) => Math.round(time * 100) / 100;
  if (which === "start") {
    const start = Math.max(0, round(Math.min(seconds, duration() - SHORTEST_SECONDS)));
    changeDraft({ start, end: Math.max(span.end, round(start + SHORTEST_SECONDS)) });
  } else {
    const end = Math.min(duration(), Math.max(round(seconds), SHORTEST_SECONDS));
    changeDraft({ start: Math.min(span.start, round(end - SHORTEST_SECONDS)), end });
  }
}
