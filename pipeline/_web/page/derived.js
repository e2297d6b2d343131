// What follows from the state. "Saved" is worked out here from the labels on disk, so it can't say what isn't so.

import { state } from "./store.js";

// No run can have this name.
export const ZERO_SHOT = ":zero-shot";

export const modelChoice = ({ model } = state.request) => (model === ZERO_SHOT ? { zero_shot: true } : model ? { run: model } : {});

export const isJobRunning = () => state.server?.job?.state === "running" && !state.offline;

const indexes = new WeakMap();

export function videoOf(id) {
  const { library } = state;
  if (library && !indexes.has(library)) indexes.set(library, new Map(library.videos.map((video) => [video.id, video])));
  return indexes.get(library)?.get(id);
}

export const newId = () => Math.random().toString(36).slice(2);

export const isGone = (id) => Boolean(state.library) && !videoOf(id);

export function videoCounts() {
  const counts = { ready: 0, waiting: 0, failed: state.library?.unreadable.length ?? 0 };
  for (const video of state.library?.videos ?? []) counts[video.state] += 1;
  const unextracted = state.library?.videos.filter((video) => video.state === "waiting" && !video.reason).length ?? 0;
  const partial = state.library?.videos.filter((video) => video.partial).length ?? 0;
  return { ...counts, unextracted, partial, all: counts.ready + counts.waiting + counts.failed };
}

export const spanKey = ({ start, end }) => `${start.toFixed(3)}-${end.toFixed(3)}`;

export const resultKey = (video, from) => `${video} ${from} ${state.request.image || state.request.query}`;

export const isOpen = (moment) => state.draft?.video === moment.video && state.draft.from === spanKey(moment);

export const openResult = () => state.result?.moments.find(isOpen);

export function duration() {
  const { draft, media } = state;
  if (!draft) return null;
  // A damaged file may state more than it holds.
  const { warning, duration: known } = videoOf(draft.video) ?? {};
  return (warning && known) || (media?.video === draft.video && media.duration) || openResult()?.duration || known || null;
}

// The draft with an end, once the video's length is known.
export function currentSpan() {
  const { draft } = state;
  const end = draft?.end ?? duration();
  return draft && end ? { ...draft, end } : null;
}

const allLabels = () => state.labelling?.labels ?? [];
const cleaned = (text) => text.normalize("NFC").trim().split(/\s+/).join(" ");
const hasText = (label, span) => label.query === cleaned(span.text);

export const isSameSpan = (a, b) => a.video === b.video && Math.abs(a.start - b.start) < 0.002 && Math.abs(a.end - b.end) < 0.002;

export const exactLabel = (span) => allLabels().find((label) => isSameSpan(label, span) && hasText(label, span));

export const exactCollected = (span) => state.collection.find((other) => isSameSpan(other, span) && cleaned(other.text) === cleaned(span.text));

export const labelOf = (id) => allLabels().find((label) => label.id === id);

export const collectedOf = (id) => state.collection.find((moment) => moment.id === id);

export const labelOfResult = (moment) =>
  labelOf(state.resultLabels[resultKey(moment.video, spanKey(moment))]) ?? exactLabel({ ...moment, text: state.result.query });

// The span's own label, if the span may be meant as its correction. One that has been taken elsewhere is another moment.
export function correctedLabel(span) {
  const label = labelOf(span.label);
  if (!label || exactLabel(span)) return undefined;
  const overlap = Math.min(label.end, span.end) - Math.max(label.start, span.start);
  return overlap >= Math.min(label.end - label.start, span.end - span.start) / 2 ? label : undefined;
}

// The span in the player, if the user has changed it and it is kept nowhere.
export function unsavedSpan() {
  const span = currentSpan();
  return span?.changed && !exactLabel(span) && !exactCollected(span) ? span : null;
}
