// The search form, and the search that follows from what it asks.

import { api, reporting } from "./api.js";
import { ZERO_SHOT, codingChoice, currentSpan, isJobRunning, labelsKey, modelChoice, queryKey, videoOf } from "./derived.js";
import { byId, fillSelect, numeral, show, singleClick, spanText, thumbnail } from "./dom.js";
import { opening } from "./draft.js";
import { state, update, watch } from "./store.js";

const TRACKS = ["picture", "speech", "text"];
const PAGE = 10;
const PAGE_OF_ALL = 100;
const MOST_RANKED = 1000;
const RENEWAL_MILLISECONDS = 10_000;

// A new question leaves nothing of the last one in the player.
export function ask(changes = {}) {
  const query = byId("query").value.trim();
  const request = { ...state.request, query, check: false, ...(query && { image: "" }), ...changes };
  const draft = request.scope && !request.check ? { video: request.scope, text: request.query } : null;
  update({ view: "search", request, notice: null, ...opening(draft), searchNumber: state.searchNumber + 1 });
}

export const searchByPicture = reporting(async (file) => {
  const { id } = await api("POST", "pictures", file);
  byId("query").value = "";
  ask({ image: id, like: null });
});

// In all videos, with any words that are in the box, or with the code that is being checked. The example stays in the player.
export function searchLike({ video, start, end, text }) {
  const query = state.request.check ? text : byId("query").value.trim();
  const request = { ...state.request, query, image: "", like: { video, start, end }, check: false, scope: "" };
  // A verdict on it still belongs to the words that found it.
  const draft = request.query === state.request.query || state.draft?.code ? state.draft : state.draft && { ...state.draft, code: state.request.query };
  update({ request, draft, notice: null });
}

async function eventsToCheck() {
  const { events, ...others } = await api("POST", "to-check", codingChoice() ?? modelChoice());
  return { ...others, query: "", moments: events.map((event) => ({ ...event, peak: null })), warnings: [], passed_over: [] };
}

const ownCount = (result) => result?.moments.filter(({ labelled }) => labelled).length ?? 0;

// The user's own moments come first, and must not crowd out the hits that are left to judge.
async function moments({ query, image, like, scope, by, all: asksAll, filters }) {
  const { since, until, ...places } = scope ? {} : filters;
  const where = { video: scope || null, since, until, ...Object.fromEntries(Object.entries(places).map(([name, value]) => [name, [value]])) };
  // A moment alone is compared by no model.
  const what = image ? { image } : query ? { query, like, by } : { like };
  const [all, model] = query || image ? [asksAll, modelChoice()] : [false, {}];
  const [wanted, most] = all ? [state.pages * PAGE_OF_ALL, Infinity] : [state.pages * PAGE, MOST_RANKED];
  // One more than last time, for a hit that has just been accepted.
  let own = state.result ? ownCount(state.result) + 1 : 0;
  for (;;) {
    const top = Math.min(most, wanted + own);
    const result = await api("POST", "search", { ...what, ...where, all, top, ...model });
    const isFull = result.moments.length === top && top < most;
    if (!isFull || ownCount(result) <= own) {
      const shown = result.moments.slice(0, ownCount(result) + wanted);
      return { ...result, moments: shown, all, hasMore: shown.length < result.total || (isFull && !all) };
    }
    own = ownCount(result) === top ? 4 * top : ownCount(result);
  }
}

// The labels that bear on the answer, as they were when it was asked for.
let labelsAsked = null;
const labelsNow = ({ check, query } = state.request) => labelsKey((label) => check || queryKey(label.query) === queryKey(query));

// What could be searched, as it was when the answer was asked for.
let searchable = null;
function searchableNow({ library, server } = state) {
  if (!library) return null;
  const ids = (kind) => library.videos.filter((video) => video[kind]).map((video) => video.id).sort();
  return JSON.stringify([server?.server, library.model, state.runs?.map(({ finished_at: at }) => at), library.videos.length, ids("ready"), ids("partial"), library.unsearched_sound, library.unread_text]);
}

let newest = 0;
let answeredAt = 0;

async function search() {
  const number = ++newest;
  const { query, image, like, check } = state.request;
  labelsAsked = labelsNow();
  searchable = searchableNow();
  if (!query && !image && !like && !check) return update({ result: null, searching: false, searchError: null });
  update({ searching: true });
  const outcome = await (check ? eventsToCheck() : moments(state.request)).then(
    (result) => ({ result, searchError: null }),
    (error) => ({ result: null, searchError: error.message }),
  );
  answeredAt = performance.now();
  if (number === newest) update({ ...outcome, searching: false });
}

let asked = null;
watch(
  (now) => [JSON.stringify([now.request, now.request.check && now.codes]), now.searchNumber],
  (request) => {
    if (request !== asked) update({ result: null, searchError: null, pages: 1 });
    asked = request;
    search();
  },
);

// A verdict, a correction or an undo, in this tab or anywhere else, changes the answer at once.
watch(
  (now) => [now.labelling],
  () => {
    labelsAsked ??= labelsNow();
    if (labelsAsked !== labelsNow()) search();
  },
);

// An answer holds for the videos that could be searched. While a job adds to them, it is renewed now and then, but
// never under someone who has opened a moment or is marking one.
watch(
  (now) => [now.library, isJobRunning(), now.server],
  (library, isBusy) => {
    if (!library) return;
    const isInUse = state.searching || Boolean(state.draft?.end);
    if (isBusy && (isInUse || (state.result && performance.now() < answeredAt + RENEWAL_MILLISECONDS))) return;
    searchable ??= searchableNow();
    if (searchable !== searchableNow()) search();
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
watch(
  (now) => [JSON.stringify(now.request.like), now.library],
  () => {
    const { like } = state.request;
    byId("like").hidden = !like;
    if (!like) return;
    byId("like").firstElementChild.replaceWith(thumbnail(like.video, (like.start + like.end) / 2));
    byId("like-name").textContent = `Like ${videoOf(like.video)?.name ?? "a video that has gone"}, ${spanText(like)}`;
  },
);
watch((now) => [now.server?.frames_go_to], (place) => show("frames-go-to", place && `Searches send frames to ${place}.`));

byId("search").onsubmit = (event) => {
  event.preventDefault();
  ask();
};
byId("scope").onchange = ({ target }) => ask({ scope: target.value });
byId("model").onchange = ({ target }) => ask({ model: target.value, check: state.request.check });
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
byId("drop-like").onclick = () => ask({ like: null });
byId("more-like").onclick = singleClick(() => currentSpan() && searchLike(currentSpan()));
byId("more-moments").onclick = singleClick(() => {
  update({ pages: state.pages + 1 });
  search();
});
byId("drop-picture").onclick = () => ask({ image: "" });
