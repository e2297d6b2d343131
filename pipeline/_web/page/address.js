// The search and the open moment live in the address, so that reload, Back and a shared link work.

import { FILTERS, spanKey } from "./derived.js";
import { opening } from "./draft.js";
import { state, update, watch } from "./store.js";

function addressOf({ view, folder, request, draft }) {
  const { query, image, like, check, scope, model, by, all } = request;
  const fields = { view: view === "library" && view, folder, q: query, image, in: scope, model, by: by.join(), all: all && 1 };
  Object.assign(fields, { like: like && `${like.video}@${spanKey(like)}`, check: check && 1 });
  for (const name of FILTERS) fields[`filter-${name}`] = request.filters[name];
  if (draft) {
    const { text, changed, ...others } = draft;
    Object.assign(fields, others, { text: text !== query && text, changed: changed && 1 });
  }
  const text = String(new URLSearchParams(Object.entries(fields).filter(([, value]) => value)));
  return text ? `#${text}` : location.pathname;
}

function stateOf(fields) {
  const text = (name) => fields.get(name) ?? "";
  const id = (name) => (/^[0-9a-f]{32}$/.test(text(name)) ? text(name) : "");
  const seconds = (name) => (Number.isFinite(Number(text(name))) ? Math.max(0, Number(text(name))) : 0);
  const by = text("by").split(",").filter((track) => ["picture", "speech", "text"].includes(track));
  const [, video, start, end] = /^([0-9a-f]{32})@(\d+\.\d+)-(\d+\.\d+)$/.exec(text("like")) ?? [];
  const like = video ? { video, start: Number(start), end: Number(end) } : null;
  const request = { query: text("q"), image: id("image"), like, check: fields.has("check"), scope: id("in"), model: text("model"), by, all: fields.has("all") };
  request.filters = Object.fromEntries(FILTERS.map((name) => [name, text(`filter-${name}`)]).filter(([, value]) => value));
  const span = { start: seconds("start"), end: seconds("end") > seconds("start") ? seconds("end") : null };
  const origin = Object.fromEntries(["from", "code", "label", "collected", "editing", "changed"].map((name) => [name, fields.get(name)]));
  return {
    view: text("view") === "library" ? "library" : "search",
    folder: text("folder"),
    request,
    draft: id("video") ? { video: id("video"), ...span, text: fields.get("text") ?? request.query, ...origin } : null,
  };
}

// Back undoes a change of these. A corrected end or text only rewrites the address.
const placeOf = ({ view, request, draft }) => JSON.stringify([view, request, draft?.video, draft?.from, draft?.editing]);
let place = null;

export function readAddress() {
  const read = stateOf(new URLSearchParams(location.hash.slice(1)));
  place = placeOf(read);
  update({ ...read, ...opening(read.draft) });
}

watch(
  (now) => [addressOf(now), now.dragging],
  (address, dragging) => {
    if (dragging) return;
    const isNewPlace = place !== placeOf(state);
    place = placeOf(state);
    try {
      history[isNewPlace ? "pushState" : "replaceState"](null, "", address);
    } catch {
      // Safari refuses more than a hundred in ten seconds, as from a held key. The next change catches up.
    }
  },
);
addEventListener("popstate", readAddress);
