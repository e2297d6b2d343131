// Shortcuts. Someone who types a query without clicking its box presses the same keys, so a run of them is taken back,
// and S waits a moment, until it is clear that no word follows.

import { currentSpan } from "./derived.js";
import { byId } from "./dom.js";
import { cancelEditing } from "./label-form.js";
import { markEnd, playSpan, togglePlaying, video } from "./player.js";
import { save, undo } from "./saving.js";
import { state, update } from "./store.js";

const PAUSE_MILLISECONDS = 600;
const SHORTCUTS = {
  i: () => markEnd("start"),
  o: () => markEnd("end"),
  p: playSpan,
  s: () => run.toSave.push(currentSpan()),
};

// The shortcut letters since the last pause: {letters, draft (as it was before), toSave, timer}.
let run = null;
// Space presses a button only for those who came to it with Tab.
let usesTab = false;

function endRun() {
  const spans = run?.toSave ?? [];
  clearTimeout(run?.timer);
  run = null;
  for (const span of spans) save(span);
}

function startTyping() {
  if (run) {
    run.toSave = [];
    video.pause();
    update({ draft: run.draft });
  }
  byId("query").value = run?.letters ?? "";
  byId("query").focus();
  endRun();
}

function press(key) {
  run ??= { letters: "", draft: state.draft, toSave: [] };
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
  if (target.matches("input:not([type=checkbox])") || event.altKey) return endRun();
  if (event.ctrlKey || event.metaKey) {
    endRun();
    if (key.toLowerCase() === "z" && !event.shiftKey && state.view === "search") undo();
    return;
  }
  const hasPlayer = state.view === "search" && currentSpan();
  const isShortcut = hasPlayer && Object.hasOwn(SHORTCUTS, key.toLowerCase());
  // "is", "so" and "I" are words.
  const endsAWord = key === " " && ["I", "is", "Is", "so", "So"].includes(run?.letters);
  if (isShortcut) {
    event.preventDefault();
    if (!event.repeat) press(key);
  } else if (endsAWord || /^\S$/u.test(key)) {
    startTyping();
  } else {
    endRun();
    const isOwnKey = target === video || (usesTab && target.matches("button:not(.moment), summary, select, input"));
    if (key !== " " || !hasPlayer || isOwnKey) return;
    event.preventDefault();
    togglePlaying();
  }
}

document.addEventListener("keydown", onKey, true);
document.addEventListener(
  "pointerdown",
  () => {
    usesTab = false;
    endRun();
  },
  true,
);
addEventListener("pagehide", endRun);
