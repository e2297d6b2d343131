// The one owner of the page's state. Handlers only call `update`, and all that is shown is drawn by a `watch`.
// Nothing that can be worked out is stored: see derived.js.

export let state = Object.freeze({
  // In the address (address.js).
  view: "search",
  folder: "",
  request: { query: "", image: "", scope: "", model: "", by: [], all: false },
  // The span in the player: {video, start, end, text}. `end` is null for "to the video's end". `from` names the result
  // that it began as. `label` and `collected` are the ids of what it was opened from or last kept as. `editing` is the
  // label's revision when "Edit" was pressed, and `changed` says that the user has moved an end or typed.
  draft: null,

  // From the server (sync.js and search.js). Null until it has answered.
  server: null,
  offline: false,
  interrupted: null,
  library: null,
  runs: null,
  labelling: null,
  training: null,
  transcript: null,
  result: null,
  searching: false,
  searchError: null,

  // In the browser's storage, and so the same in all tabs (kept.js).
  collection: [],
  resultLabels: {},
  dismissedJob: null,

  // Of this tab alone. The first two outlast a reload (history.js).
  done: [],
  undone: [],
  searchNumber: 0,
  playNumber: 0,
  playFrom: null,
  media: null,
  zoom: null,
  dragging: false,
  saving: false,
  asking: false,
  saveError: null,
  labelFilter: "",
  labelsShown: 50,
  videoFilter: "",
  stateFilter: "",
  videosShown: 60,
  upload: null,
  uploadNotes: [],
  exporting: false,
  notice: null,
});

const watchers = [];
let isDrawing = false;
let isStale = false;

export function update(changes) {
  state = Object.freeze({ ...state, ...changes });
  isStale = true;
  if (isDrawing) return;
  isDrawing = true;
  try {
    while (isStale) {
      isStale = false;
      for (const watcher of watchers) watcher();
    }
  } finally {
    isDrawing = false;
  }
}

// Calls `react` with what `pick` lists, at the next update and whenever one of those changes.
export function watch(pick, react) {
  let last = null;
  watchers.push(() => {
    const picked = pick(state);
    if (last?.every((value, index) => Object.is(value, picked[index]))) return;
    last = picked;
    react(...picked);
  });
}
