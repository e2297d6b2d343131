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
  return (media?.video === draft.video && media.duration) || openResult()?.duration || videoOf(draft.video)?.duration || null;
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

// The label that {id, key} was taken from, as it is now.
export function followed(reference) {
  if (!reference) return undefined;
  return allLabels().find((label) => label.id === reference.id) ?? allLabels().find((label) => label.key === reference.key);
}

export const labelOfResult = (moment) =>
  followed(state.resultLabels[resultKey(moment.video, spanKey(moment))]) ?? exactLabel({ ...moment, text: state.result.query });

// The label that saving the span replaces, if any. Outside of an edit, that is only the one that it corrects: a span
// that has been taken elsewhere is another moment.
export function replacedLabel(span) {
  if (span.editing) return followed(span.editing);
  const moment = span.from && state.result?.moments.find((each) => each.video === span.video && spanKey(each) === span.from);
  const corrects = (label) => {
    const overlap = Math.min(label.end, span.end) - Math.max(label.start, span.start);
    const isNear = overlap >= Math.min(label.end - label.start, span.end - span.start) / 2;
    return (isNear && hasText(label, span)) || (moment && isSameSpan(label, span));
  };
  return [followed(span.saved), moment && labelOfResult(moment)].find((label) => label && corrects(label));
}
