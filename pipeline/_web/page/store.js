// The one owner of the page's state. Handlers only call `update`, and all that is shown is drawn by a `watch`.
// Nothing that can be worked out is stored: see derived.js.

export let state = Object.freeze({
  // In the address (address.js).
  view: "search",
  folder: "",
  // `like` is a moment, {video, start, end}. With `check`, the list is that of the events to check.
  request: { query: "", image: "", like: null, check: false, scope: "", model: "", by: [], all: false, filters: {} },
  // The span in the player: {video, start, end, text}. `end` is null for "to the video's end". `from` names the result
  // or the predicted event that it began as, and `code` is that event's. `label` and `collected` are the ids of what it
  // was opened from or last kept as. `editing` is the label's revision when "Edit" was pressed, and `changed` says that
  // the user has moved an end or typed.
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
  ethogram: null,
  result: null,
  searching: false,
  searchError: null,

  // In the browser's storage, and so the same in all tabs (kept.js).
  collection: [],
  dismissedJob: null,

  // Of this tab alone. The first three outlast a reload (kept.js).
  codes: [],
  done: [],
  undone: [],
  searchNumber: 0,
  pages: 1,
  // The video of which the user has said that they label all of it.
  wholeVideo: null,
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
