// The parts of the state that outlast a reload. All but the codes and the history are shared between tabs.

import { newId } from "./derived.js";
import { state, update, watch } from "./store.js";

const SHARED = ["collection", "dismissedJob"];
const OWN = ["codes", "done", "undone"];
const storageOf = (name) => (OWN.includes(name) ? sessionStorage : localStorage);
let isRead = false;

export function readKept(names = [...SHARED, ...OWN]) {
  let kept = {};
  try {
    kept = Object.fromEntries(names.map((name) => [name, JSON.parse(storageOf(name).getItem(name)) ?? state[name]]));
    // Earlier releases collected moments without ids.
    kept.collection = kept.collection.map((moment) => ({ id: newId(), ...moment }));
  } catch {
    // Storage may be switched off. The page then keeps these for as long as it is open.
  }
  isRead = true;
  update(kept);
}

for (const name of [...SHARED, ...OWN]) {
  watch(
    (now) => [now[name]],
    (value) => {
      try {
        if (isRead) storageOf(name).setItem(name, JSON.stringify(value));
      } catch {
        // As above.
      }
    },
  );
}
addEventListener("storage", () => readKept(SHARED));
