// Shortcuts. Someone who types a query without clicking its box presses the same keys, so a run of them is taken back,
// and S waits a moment, until it is clear that no word follows. Verdicts have keys that no word begins with.

import { currentSpan, exactLabel } from "./derived.js";
import { byId } from "./dom.js";
import { endStep } from "./draft.js";
import { redo, undo } from "./history.js";
import { cancelEditing } from "./label-form.js";
import { markEnd, playSpan, togglePlaying, video } from "./player.js";
import { saveOrAsk } from "./saving.js";
import { state, update } from "./store.js";
import { judge } from "./verdicts.js";

const PAUSE_MILLISECONDS = 600;
// On many keyboards "=" is "+" without Shift.
const VERDICTS = { "+": true, "=": true, "-": false };
const SHORTCUTS = {
  i: () => markEnd("start", true),
  o: () => markEnd("end"),
  p: playSpan,
  s: () => run.toSave.push(currentSpan()),
};

// The shortcut letters since the last pause: {letters, before (the state that they change), toSave, timer}.
let run = null;
// Space presses a button only for those who came to it with Tab.
let usesTab = false;
// Whether the focused list is being worked with keys, which are then its own.
let isInList = false;

function endRun() {
  const spans = run?.toSave ?? [];
  clearTimeout(run?.timer);
  run = null;
  for (const span of spans) saveOrAsk(span);
}

function startTyping() {
  if (run) {
    run.toSave = [];
    video.pause();
    update(run.before);
  }
  byId("query").value = run?.letters ?? "";
  byId("query").focus();
  endRun();
}

function press(key) {
  const { draft, done, undone } = state;
  run ??= { letters: "", before: { draft, done, undone }, toSave: [] };
  endStep();
  run.letters += key;
  clearTimeout(run.timer);
  run.timer = setTimeout(endRun, PAUSE_MILLISECONDS);
  SHORTCUTS[key.toLowerCase()]();
}

function onKey(event) {
  const { key, target } = event;
  usesTab ||= key === "Tab";
  if (key === "Shift") return;
  if (key === "Escape") cancelEditing();
  isInList = target.matches("select");
  if (target.matches("input:not([type=checkbox])") || event.altKey) return endRun();
  if (event.ctrlKey || event.metaKey) {
    endRun();
    const turn = { z: event.shiftKey ? redo : undo, y: event.ctrlKey && redo }[key.toLowerCase()];
    if (!turn || state.view !== "search") return;
    event.preventDefault();
    if (!event.repeat) turn();
    return;
  }
  if (isInList) return endRun();
  const hasPlayer = state.view === "search" && currentSpan();
  if (hasPlayer && state.draft.from && Object.hasOwn(VERDICTS, key)) {
    event.preventDefault();
    endRun();
    return event.repeat || judge(VERDICTS[key]);
  }
  // S saves only what the user has marked or corrected. Otherwise it begins a word, however slowly that is typed.
  const isMarked = hasPlayer && state.draft.end && state.draft.changed && !exactLabel(currentSpan());
  const isShortcut = hasPlayer && Object.hasOwn(SHORTCUTS, key.toLowerCase()) && (key.toLowerCase() !== "s" || isMarked);
  // "is", "so" and "I" are words.
  const endsAWord = key === " " && ["I", "is", "Is", "so", "So"].includes(run?.letters);
  if (isShortcut) {
    event.preventDefault();
    if (!event.repeat) press(key);
  } else if (endsAWord || /^\S$/u.test(key)) {
    startTyping();
  } else {
    endRun();
    const isOwnKey = target === video || (usesTab && target.matches("button:not(.moment), summary, input"));
    if (key !== " " || !hasPlayer || isOwnKey) return;
    event.preventDefault();
    togglePlaying();
  }
}

document.addEventListener("keydown", onKey, true);
document.addEventListener(
  "pointerdown",
  () => {
    usesTab = isInList = false;
    endRun();
  },
  true,
);
// After a choice with the pointer, the next keys are meant for the player.
document.addEventListener("change", ({ target }) => target.matches("select") && !isInList && target.blur());
addEventListener("pagehide", endRun);
