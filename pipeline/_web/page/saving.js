// Adding, correcting and deleting labels. Which of these is meant is always the user's word.

import { api } from "./api.js";
import { correctedLabel, dropsPredictions, exactLabel, isSameSpan, isVerdict, labelOf, newId } from "./derived.js";
import { described } from "./dom.js";
import { inTurn, remembering } from "./history.js";
import { state, update } from "./store.js";
import { reloadLabels } from "./sync.js";

const isInPlayer = (span) => state.draft?.video === span.video && state.draft.from === span.from;

// The step takes its place in the history at once, and loses it if `send` changes nothing.
function change(kind, what, send) {
  const step = { kind, what, change: newId() };
  update(remembering(step));
  inTurn(async () => {
    let isChanged = false;
    try {
      isChanged = await send(step.change);
    } finally {
      if (!isChanged) update({ done: state.done.filter((each) => each !== step) });
    }
  });
}

async function write(span, old, correct, name) {
  if (!span.text.trim()) throw new Error("Say what happens in this span first.");
  const body = { video: span.video, start: span.start, end: span.end, query: span.text, correct };
  const same = exactLabel(span, correct !== false);
  if (same && old && same.id !== old.id) throw new Error("Another label says just that. Delete this one instead.");
  // A change of mind replaces the earlier word.
  old ??= exactLabel(span, correct === false);
  const revision = old && (labelOf(old.id) ?? old).revision;
  const label = same ?? (await (old ? api("PUT", `labels/${old.id}?revision=${revision}&change=${name}`, body) : api("POST", `labels?change=${name}`, body)));
  if (correct === false && !span.editing) update({ notice: { text: `Rejected ${described(span)}.`, offer: "Undo" } });
  else if (isInPlayer(span)) {
    const { draft } = state;
    const isUntouched = isSameSpan({ ...draft, end: draft.end ?? span.end }, span) && draft.text === span.text;
    const asSaved = isUntouched && { start: label.start, end: label.end, text: label.query };
    update({ draft: { ...draft, ...asSaved, label: label.id, editing: null } });
  }
  return !same;
}

// In a video that a model has coded, one more label must not wipe out its events, unless the user says so.
const usualVerdict = (span) => isVerdict(span) || (dropsPredictions(span) && state.wholeVideo !== span.video) || null;

// As a new label, or in place of `old`, whose verdict it then keeps.
export function save(span, old, correct = old ? old.correct : usualVerdict(span)) {
  const [kind, what] =
    correct === false && old?.correct !== false ? ["reject", `rejecting ${described(span)}`]
    : old ? ["change", `changing the label ${described(old)}`]
    : ["save", `adding the label ${described(span)}`];
  update({ asking: false });
  change(kind, what, async (name) => {
    update({ saving: true, saveError: null });
    try {
      return await write(span, old, correct, name);
    } catch (error) {
      if (!isInPlayer(span)) throw error;
      update({ saveError: `Not saved: ${error.message}` });
    } finally {
      await reloadLabels();
      update({ saving: false });
    }
  });
}

// For a key, which doesn't say whether a changed label is corrected or gets a sibling.
export function saveOrAsk(marked) {
  // The span may have got its label from a save that was under way when the key was pressed.
  if (state.saving) return inTurn(() => void saveOrAsk(marked));
  const span = isInPlayer(marked) ? { ...marked, label: marked.label ?? state.draft.label } : marked;
  if (span.editing) save(span, labelOf(span.label));
  else if (correctedLabel(span)) update({ asking: true });
  else save(span);
}

export function deleteLabel(label) {
  change("delete", `deleting the label ${described(label)}`, async (name) => {
    await api("DELETE", `labels/${label.id}?revision=${label.revision}&change=${name}`).finally(reloadLabels);
    update({ notice: { text: `Deleted the label ${described(label)}.`, offer: "Undo" } });
    return true;
  });
}
