// What this tab has done, in order, to undo and redo. A step is {kind, what} and one of:
// `player`, the request and the span to go back to; `change`, the server's name for a change to a label;
// `collection`, the list as the step left it and as it found it.

import { api, reporting } from "./api.js";
import { byId, show, singleClick } from "./dom.js";
import { state, update, watch } from "./store.js";
import { reloadLabels } from "./sync.js";

const MOST_STEPS = 100;
let queue = Promise.resolve();

// One after the other, so that each change to the labels sees what the one before it did.
export const inTurn = (change) => (queue = queue.then(reporting(change)));

export const remembering = (step) => ({ done: [...state.done.slice(1 - MOST_STEPS), step], undone: [], notice: null });

export const playerNow = () => ({ request: state.request, draft: state.draft });

// The step that leads back, and the changes to the state.
async function turned(step, isUndo) {
  if (step.player) return [{ ...step, player: playerNow() }, { ...step.player, zoom: null, asking: false, saveError: null }];
  if (step.change) {
    await api(isUndo ? "DELETE" : "PUT", `labelling/changes/${step.change}`).finally(reloadLabels);
    return [step, {}];
  }
  const [expected, wanted] = step.collection;
  if (JSON.stringify(expected) !== JSON.stringify(state.collection)) {
    throw Object.assign(new Error("The list has been changed in another tab since."), { status: 409 });
  }
  return [{ ...step, collection: [wanted, expected] }, { collection: wanted }];
}

const turn = (from, to, verb, offer) => () =>
  inTurn(async () => {
    const step = state[from].at(-1);
    if (!step) return update({ notice: { text: `There is nothing to be ${verb.toLowerCase()} in this tab.` } });
    const without = () => ({ [from]: state[from].filter((each) => each !== step) });
    try {
      const [back, changes] = await turned(step, from === "done");
      update({ ...changes, ...without(), [to]: [...state[to], back], notice: { text: `${verb}: ${step.what}.`, offer } });
    } catch (error) {
      // A step that can never be taken must not block those before it.
      if ([404, 409].includes(error.status)) update(without());
      throw new Error(`Not ${verb.toLowerCase()}: ${step.what}. ${error.message}`);
    }
  });

export const undo = turn("done", "undone", "Undone", "Redo");
export const redo = turn("undone", "done", "Redone", "Undo");

watch(
  (now) => [now.done.at(-1), now.undone.at(-1), now.notice],
  (done, undone, notice) => {
    for (const [name, step] of Object.entries({ Undo: done, Redo: undone })) {
      show(name.toLowerCase(), step && `${name} ${step.kind}`);
      byId(name.toLowerCase()).title = step?.what ?? "";
    }
    show("offer", notice?.offer);
  },
);

byId("undo").onclick = singleClick(undo);
byId("redo").onclick = singleClick(redo);
byId("offer").onclick = singleClick(() => (state.notice.offer === "Redo" ? redo() : undo()));
