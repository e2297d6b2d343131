// The list of labels, with what can't be read of their file.

import { byId, counted, element, facts, fillList, numeral, quiet, show, singleClick, smallButton, spanText } from "./dom.js";
import { openLabel } from "./draft.js";
import { deleteLabel } from "./saving.js";
import { state, update, watch } from "./store.js";

const MORE_LABELS = 200;
const FEWEST_TO_FILTER = 8;
const MOST_BAD_ROWS_SHOWN = 5;

function labelRow(label) {
  const { video, query, revision } = label;
  const notes = Object.entries(label.extra).map(([title, cell]) => `${title}: ${cell}`).join(" · ");
  const verdict = label.correct !== null && element("span", { className: `tag ${label.correct ? "ready" : "failed"}` }, label.correct ? "Accepted" : "Rejected");
  return element(
    "li",
    { ariaCurrent: String(label.isOpen) },
    element(
      "button",
      { className: "plain", disabled: !video, onclick: singleClick(() => openLabel(label)) },
      facts(element("span", { title: query }, verdict, query), quiet(`${spanText(label)} · ${video ? "" : "missing: "}${label.name}`), notes && quiet(notes)),
    ),
    smallButton("Edit", () => openLabel(label, revision), { disabled: !video }),
    smallButton("Delete", () => deleteLabel(label)),
  );
}

function problems({ error, bad_rows: rows, file }) {
  if (error) return `${error}\nNothing is lost, and no label is saved until the file is mended.`;
  if (!rows.length) return null;
  const lines = rows.slice(0, MOST_BAD_ROWS_SHOWN).map(({ place, cause }) => `${place}: ${cause}`);
  return [`${counted(rows.length, "row")} can't be read, and ${rows.length === 1 ? "stays" : "stay"} in ${file} for you to mend:`, ...lines].join("\n");
}

watch(
  (now) => [now.labelling, now.labelFilter, now.labelsShown, now.draft?.label],
  (labelling, filter, most, open) => {
    if (!labelling) return;
    const { labels } = labelling;
    const videos = new Set(labels.map((label) => label.name)).size;
    const matching = labels.filter(({ query, name }) => `${query} ${name}`.toLowerCase().includes(filter.trim().toLowerCase())).reverse();
    byId("label-count").textContent = labels.length ? `${numeral(labels.length)} in ${counted(videos, "video")}` : "";
    show("labels-problem", problems(labelling));
    show("labels-empty", labels.length ? !matching.length && "No label has these words." : !labelling.error && "Accept, reject or mark a moment and it is kept here.");
    byId("label-filter").hidden = labels.length < FEWEST_TO_FILTER && !filter;
    fillList(byId("labels"), matching.slice(0, most).map((label) => ({ ...label, isOpen: label.id === open })), labelRow);
    show("more-labels", matching.length > most && `Show more (${numeral(matching.length - most)} left)`);
  },
);

byId("label-filter").oninput = ({ target }) => update({ labelFilter: target.value });
byId("more-labels").onclick = () => update({ labelsShown: state.labelsShown + MORE_LABELS });
