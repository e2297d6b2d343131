// The parts of the state that outlast a reload and are shared between tabs.

import { state, update, watch } from "./store.js";

const NAMES = ["collection", "resultLabels", "dismissedJob"];
let isRead = false;

export function readKept() {
  let kept = {};
  try {
    kept = Object.fromEntries(NAMES.map((name) => [name, JSON.parse(localStorage.getItem(name)) ?? state[name]]));
  } catch {
    // Storage may be switched off. The page then keeps these for as long as it is open.
  }
  isRead = true;
  update(kept);
}

for (const name of NAMES) {
  watch(
    (now) => [now[name]],
    (value) => {
      try {
        if (isRead) localStorage.setItem(name, JSON.stringify(value));
      } catch {
        // As above.
      }
    },
  );
}
addEventListener("storage", readKept);
