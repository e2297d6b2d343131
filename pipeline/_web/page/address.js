// The search and the open moment live in the address, so that reload, Back and a shared link work.

import { state, update, watch } from "./store.js";

function addressOf({ view, folder, request, draft }) {
  const { query, image, scope, model, by, all } = request;
  const fields = { view: view === "library" && view, folder, q: query, image, in: scope, model, by: by.join(), all: all && 1 };
  if (draft) {
    const { video, start, end, text, from, editing, saved } = draft;
    const reference = (label) => label && `${label.id}.${label.key}`;
    Object.assign(fields, { video, start, end, from, text: text !== query && text, edit: reference(editing), saved: reference(saved) });
  }
  const text = String(new URLSearchParams(Object.entries(fields).filter(([, value]) => value)));
  return text ? `#${text}` : location.pathname;
}

function stateOf(fields) {
  const text = (name) => fields.get(name) ?? "";
  const id = (name) => (/^[0-9a-f]{32}$/.test(text(name)) ? text(name) : "");
  const seconds = (name) => (Number.isFinite(Number(text(name))) ? Math.max(0, Number(text(name))) : 0);
  const reference = (name) => (fields.has(name) ? { id: text(name).split(".")[0], key: text(name).split(".")[1] } : null);
  const by = text("by").split(",").filter((track) => ["picture", "speech", "text"].includes(track));
  const request = { query: text("q"), image: id("image"), scope: id("in"), model: text("model"), by, all: fields.has("all") };
  const span = { start: seconds("start"), end: seconds("end") > seconds("start") ? seconds("end") : null };
  const origin = { from: fields.get("from"), editing: reference("edit"), saved: reference("saved") };
  return {
    view: text("view") === "library" ? "library" : "search",
    folder: text("folder"),
    request,
    draft: id("video") ? { video: id("video"), ...span, text: fields.get("text") ?? request.query, ...origin } : null,
  };
}

// Back undoes a change of these. A corrected end or text only rewrites the address.
const placeOf = ({ view, request, draft }) => JSON.stringify([view, request, draft?.video, draft?.from, draft?.editing?.key]);
let place = null;

export function readAddress() {
  const read = stateOf(new URLSearchParams(location.hash.slice(1)));
  place = placeOf(read);
  update({ ...read, zoom: null, saveError: null });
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
