// What follows from the state. "Saved" is worked out here from the labels on disk, so it can't say what isn't so.

import { state } from "./store.js";

// No run can have this name.
export const ZERO_SHOT = ":zero-shot";

export const FILTERS = ["folder", "exclude", "name", "since", "until"];
export const foldersOf = (name) => [...name.matchAll(/.(?=[/\\])/g)].map(({ index }) => name.slice(0, index + 1));

export const modelChoice = ({ model } = state.request) => (model === ZERO_SHOT ? { zero_shot: true } : model ? { run: model } : {});

// What the routes of coding take, or null where there is nothing to code.
export function codingChoice() {
  const choice = modelChoice();
  const hasCodes = state.runs?.some(({ name, codes }) => codes.length && (choice.run ?? name) === name);
  return state.codes.length || hasCodes ? { ...choice, codes: state.codes } : null;
}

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

// A hit that has been accepted comes back as its label, perhaps with other ends.
export function openResult() {
  const { draft, result } = state;
  if (!draft?.from || !result) return undefined;
  const isHit = (moment) => moment.video === draft.video && spanKey(moment) === draft.from && (moment.code ?? null) === draft.code;
  return result.moments.find((moment) => draft.label && moment.label_id === draft.label) ?? result.moments.find(isHit);
}

export const textOf = (moment) => moment.code ?? state.result.query;

// The hit that a span began as.
export function hitOf({ video, from, code }) {
  const [start, end] = from.split("-").map(Number);
  return { video, start, end, text: code ?? state.request.query };
}

// A result as it stands: as corrected in the player, or else as it was saved, or else as it was found.
export function standing(moment) {
  if (moment === openResult() && currentSpan()) return currentSpan();
  const label = labelOf(moment.label_id) ?? exactLabel({ ...moment, text: textOf(moment) });
  const [{ start, end }, from] = [label ?? moment, spanKey(moment)];
  const collected = state.collection.find(({ result }) => result === resultKey(moment.video, from));
  return { video: moment.video, start, end, text: label?.query ?? textOf(moment), from, code: moment.code ?? null, label: label?.id, collected: collected?.id };
}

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

export const exactLabel = (span, isRight = true) =>
  allLabels().find((label) => isSameSpan(label, span) && hasText(label, span) && (label.correct !== false) === isRight);

// Equal for two texts that the server takes for the same query.
export const queryKey = (text) => cleaned(text).toUpperCase().toLowerCase().replace(/\.+$/, "");

// Changes when one of these labels does.
export const labelsKey = (isMeant) => state.labelling && allLabels().filter(isMeant).map(({ id, revision }) => id + revision).join();

// Whether this span, as a plain label, would put an end to a run's predicted events in its video.
export function dropsPredictions({ video, text }) {
  const isLearnt = state.runs?.some(({ codes }) => codes.some((code) => queryKey(code) === queryKey(text)));
  return Boolean(isLearnt) && state.ethogram?.video === video && state.ethogram.events.some(({ status }) => status === "predicted");
}

// A plain label of a code says that its whole video is coded. What began as a hit or as a verdict never says that.
export function isVerdict(span) {
  const isJudged = (labelOf(span.label)?.correct ?? null) !== null;
  return Boolean(span.from || collectedOf(span.collected)?.result) || isJudged;
}

export const exactCollected = (span) => state.collection.find((other) => isSameSpan(other, span) && cleaned(other.text) === cleaned(span.text));

export const labelOf = (id) => allLabels().find((label) => label.id === id);

export const collectedOf = (id) => state.collection.find((moment) => moment.id === id);

// The span's own label, if the span may be meant as its correction. One that has been taken elsewhere is another moment.
export function correctedLabel(span) {
  const label = labelOf(span.label);
  if (!label || label.correct === false || exactLabel(span)) return undefined;
  const overlap = Math.min(label.end, span.end) - Math.max(label.start, span.start);
  return overlap >= Math.min(label.end - label.start, span.end - span.start) / 2 ? label : undefined;
}

// The span in the player, if the user has changed it and it is kept nowhere.
export function unsavedSpan() {
  const span = currentSpan();
  return span?.changed && !exactLabel(span) && !exactLabel(span, false) && !exactCollected(span) ? span : null;
}
