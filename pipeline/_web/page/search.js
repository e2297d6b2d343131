// The search form, and the search that follows from what it asks.

import { api, reporting } from "./api.js";
import { ZERO_SHOT, isJobRunning, modelChoice, videoOf } from "./derived.js";
import { byId, fillSelect, numeral, show } from "./dom.js";
import { opening } from "./draft.js";
import { state, update, watch } from "./store.js";

const TRACKS = ["picture", "speech", "text"];
const RENEWAL_MILLISECONDS = 10_000;

// A new question leaves nothing of the last one in the player.
export function ask(changes = {}) {
  const query = byId("query").value.trim();
  const request = { ...state.request, query, ...(query && { image: "" }), ...changes };
  const draft = request.scope ? { video: request.scope, text: request.query } : null;
  update({ view: "search", request, notice: null, ...opening(draft), searchNumber: state.searchNumber + 1 });
}

export const searchByPicture = reporting(async (file) => {
  const { id } = await api("POST", "pictures", file);
  byId("query").value = "";
  ask({ image: id });
});

let newest = 0;
let answeredAt = 0;

async function search() {
  const number = ++newest;
  const { query, image, scope, by, all } = state.request;
  if (!query && !image) return update({ result: null, searching: false, searchError: null });
  update({ searching: true });
  const body = { ...(image ? { image } : { query, by }), video: scope || null, all, ...modelChoice() };
  const outcome = await api("POST", "search", body).then(
    (result) => ({ result, searchError: null }),
    (error) => ({ result: null, searchError: error.message }),
  );
  answeredAt = performance.now();
  if (number === newest) update({ ...outcome, searching: false });
}

let asked = null;
watch(
  (now) => [JSON.stringify(now.request), now.searchNumber],
  (request) => {
    if (request !== asked) update({ result: null, searchError: null });
    asked = request;
    search();
  },
);

// An answer holds for the videos that could be searched. While a job adds to them, it is renewed now and then, but
// never under someone who has opened a moment or is marking one.
let searchable = null;
watch(
  (now) => [now.library, isJobRunning(), now.server],
  (library, isBusy, server) => {
    if (!library) return;
    const isInUse = state.searching || Boolean(state.draft?.end);
    if (isBusy && (isInUse || (state.result && performance.now() < answeredAt + RENEWAL_MILLISECONDS))) return;
    const ids = (kind) => library.videos.filter((video) => video[kind]).map((video) => video.id).sort();
    const now = JSON.stringify([server?.server, library.model, library.videos.length, ids("ready"), ids("partial"), library.unsearched_sound, library.unread_text]);
    const isOutdated = searchable && now !== searchable;
    searchable = now;
    if (isOutdated) search();
  },
);
watch((now) => [now.offline], (offline) => offline || !state.searchError || search());

watch((now) => [now.request.query], (query) => (byId("query").value = query));
watch(
  (now) => [now.library, now.request.scope],
  (library, scope) => {
    const videos = library?.videos ?? [];
    const missing = scope && !videoOf(scope) ? [[scope, library ? "A video that has gone" : "…"]] : [];
    fillSelect("scope", [["", `All videos (${numeral(videos.length)})`], ...missing, ...videos.map(({ id, name }) => [id, name])], scope);
  },
);
watch(
  (now) => [now.runs, now.request.model],
  (runs, model) => fillSelect("model", [["", "Best model"], [ZERO_SHOT, "Zero-shot"], ...(runs ?? []).map(({ name }) => [name, name])], model),
);
watch(
  (now) => [now.request],
  ({ by, all, image }) => {
    for (const track of TRACKS) {
      const checked = image ? track === "picture" : !by.length || by.includes(track);
      // With none left, there would be nothing to search.
      Object.assign(byId(`by-${track}`), { checked, disabled: Boolean(image) || by.join() === track });
    }
    byId("all").checked = all;
    byId("picture").hidden = !image;
    if (image) byId("picture").firstElementChild.src = `api/pictures/${image}`;
  },
);
watch((now) => [now.server?.frames_go_to], (place) => show("frames-go-to", place && `Searches send frames to ${place}.`));

byId("search").onsubmit = (event) => {
  event.preventDefault();
  ask();
};
byId("scope").onchange = ({ target }) => ask({ scope: target.value });
byId("model").onchange = ({ target }) => ask({ model: target.value });
byId("all").onchange = ({ target }) => ask({ all: target.checked });
for (const track of TRACKS) {
  byId(`by-${track}`).onchange = () => {
    const by = TRACKS.filter((each) => byId(`by-${each}`).checked);
    ask({ by: by.length === TRACKS.length ? [] : by });
  };
}
byId("choose-picture").onclick = () => byId("picture-file").click();
byId("picture-file").onchange = ({ target }) => {
  if (target.files.length) searchByPicture(target.files[0]);
  target.value = "";
};
byId("drop-picture").onclick = () => ask({ image: "" });
