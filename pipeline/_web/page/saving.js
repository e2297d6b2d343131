// Every change to the labels, one after the other, so that each sees what the one before it did.

import { api, reporting } from "./api.js";
import { exactLabel, followed, isSameSpan, replacedLabel, resultKey } from "./derived.js";
import { state, update } from "./store.js";
import { reloadLabels } from "./sync.js";

const MOST_RESULTS_REMEMBERED = 2000;
let queue = Promise.resolve();

const inTurn = (change) => (...given) => (queue = queue.then(reporting(() => change(...given).finally(reloadLabels))));

const isInPlayer = (span) => state.draft?.video === span.video && state.draft.from === span.from;

async function write(span) {
  if (!span.text.trim()) throw new Error("Say what happens in this span first.");
  const body = { video: span.video, start: span.start, end: span.end, query: span.text };
  const old = replacedLabel(isInPlayer(span) ? { ...span, saved: state.draft.saved } : span);
  const key = span.from && resultKey(span.video, span.from);
  const ofResult = followed(state.resultLabels[key]);
  const label = await (old ? api("PUT", `labels/${old.id}`, body) : (exactLabel(span) ?? api("POST", "labels", body)));
  const reference = { id: label.id, key: label.key };
  // A result keeps its first label when the span is taken on to another moment.
  if (key && (!ofResult || ofResult === old)) {
    const others = Object.entries(state.resultLabels).slice(-MOST_RESULTS_REMEMBERED);
    update({ resultLabels: { ...Object.fromEntries(others), [key]: reference } });
  }
  if (!isInPlayer(span)) return;
  const { draft } = state;
  const isUntouched = isSameSpan({ ...draft, end: draft.end ?? span.end }, span) && draft.text === span.text;
  const asSaved = isUntouched && { start: label.start, end: label.end, text: label.query };
  // Saving ends an edit: the next span that is marked is a new label.
  update({ draft: { ...draft, ...asSaved, editing: null, saved: span.editing ? null : reference } });
}

export const save = inTurn(async (span) => {
  update({ saving: true, saveError: null });
  try {
    await write(span);
    await reloadLabels();
  } catch (error) {
    if (!isInPlayer(span)) throw error;
    update({ saveError: `Not saved: ${error.message}` });
  } finally {
    update({ saving: false });
  }
});

export const deleteLabel = inTurn((label) => api("DELETE", `labels/${label.id}`));

export const undo = inTurn(async () => {
  const change = state.labelling?.last_change;
  if (change) await api("DELETE", `labelling/changes/${change.id}`);
});
