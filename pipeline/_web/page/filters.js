// The filters of a search in all videos.

import { FILTERS, foldersOf } from "./derived.js";
import { byId, element } from "./dom.js";
import { ask } from "./search.js";
import { state, watch } from "./store.js";

watch(
  (now) => [JSON.stringify(now.request.filters), now.request.scope],
  (_, scope) => {
    const count = Object.keys(state.request.filters).length;
    for (const name of FILTERS) byId(`filter-${name}`).value = state.request.filters[name] ?? "";
    byId("filters").hidden = Boolean(scope);
    byId("filters").open ||= count > 0;
    byId("filters").firstElementChild.textContent = count ? `Filters (${count})` : "Filters";
  },
);

// With its slash, a name means this folder alone, and no deeper one of that name.
watch(
  (now) => [now.library],
  (library) => {
    const folders = new Set(library?.videos.flatMap(({ name, copies }) => [name, ...copies].flatMap(foldersOf)));
    byId("folders").replaceChildren(...[...folders].sort().map((name) => element("option", { value: `/${name}` })));
  },
);

byId("filters").onchange = () => {
  const typed = FILTERS.map((name) => [name, byId(`filter-${name}`).value.trim()]);
  ask({ filters: Object.fromEntries(typed.filter(([, value]) => value)) });
};
