// Saving, listing, changing and deleting labels.

import { currentSpan, openSpan } from "./player.js";
import { api, byId, counted, element, reporting, spanText } from "./shared.js";

// The id of the saved label that the player shows, if it shows one.
let editing = null;

const fields = ({ video, start, end }, query) => ({ video, start, end, query });

export function edit(moment, query, { labelId = null, play = true } = {}) {
  editing = labelId;
  byId("label-query").value = query;
  byId("save").textContent = labelId ? "Change label" : "Save label";
  byId("saved").textContent = "";
  openSpan(moment, { play });
}

export async function addLabel(moment, query) {
  await api("POST", "labels", fields(moment, query));
  await refreshLabels();
}

export async function refreshLabels() {
  const labels = await api("GET", "labels");
  const videos = new Set(labels.map((label) => label.name)).size;
  byId("label-count").textContent = labels.length ? `${labels.length} in ${counted(videos, "video")}` : "";
  byId("labels-empty").hidden = labels.length > 0;
  byId("labels").replaceChildren(...labels.reverse().map(labelRow));
}

function labelRow(label) {
  const facts = element(
    "span",
    { className: "facts" },
    element("span", { title: label.query }, label.query),
    element("span", { className: "quiet" }, `${spanText(label)} · ${label.name}`),
  );
  const change = () => edit(label, label.query, { labelId: label.id });
  return element(
    "li",
    {},
    facts,
    element("button", { className: "small", disabled: !label.video, onclick: change }, "Edit"),
    element("button", { className: "small", onclick: reporting(() => remove(label)) }, "Delete"),
  );
}

async function remove(label) {
  await api("DELETE", `labels/${label.id}`);
  if (editing === label.id) {
    editing = null;
    byId("save").textContent = "Save label";
  }
  byId("undo").hidden = !label.video;
  byId("undo").onclick = reporting(async () => {
    await addLabel(label, label.query);
    byId("undo").hidden = true;
  });
  await refreshLabels();
}

byId("label").onsubmit = reporting(async () => {
  const body = fields(currentSpan(), byId("label-query").value);
  const saved = await (editing ? api("PUT", `labels/${editing}`, body) : api("POST", "labels", body));
  if (editing) editing = saved.id;
  byId("saved").textContent = "Saved.";
  await refreshLabels();
});
