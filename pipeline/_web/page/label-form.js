// The form under the player, with one button that adds a label and one that corrects it.

import { correctedLabel, currentSpan, dropsPredictions, exactLabel, isGone, isVerdict, labelOf } from "./derived.js";
import { byId, described, show, singleClick } from "./dom.js";
import { changeDraft, opening } from "./draft.js";
import { save, saveOrAsk } from "./saving.js";
import { state, update, watch } from "./store.js";

function editingText(label, revision) {
  if (!label) return "The label that you are editing has been deleted meanwhile. Saving adds yours as a new one.";
  if (label.revision === revision) return `Editing the label ${described(label)}`;
  return `This label has meanwhile become ${described(label)}. Updating replaces that with yours.`;
}

watch(
  (now) => [now.draft, now.media, now.labelling, now.result, now.library, now.saving, now.saveError, now.asking, now.ethogram, now.wholeVideo],
  (draft) => {
    const span = currentSpan();
    const label = labelOf(draft?.label);
    const isEditing = Boolean(draft?.editing && state.labelling);
    byId("editing").hidden = !isEditing;
    if (isEditing) byId("editing").firstElementChild.textContent = editingText(label, draft.editing);
    if (byId("label-query").value !== (draft?.text ?? "")) byId("label-query").value = draft?.text ?? "";
    const isSaved = span && !isEditing && exactLabel(span);
    const updates = Boolean(isEditing && label);
    show("update", span && label && !isSaved && (isEditing || label.correct !== false) && (updates ? "Update label" : `Update “${label.query}”`));
    byId("update").title = label ? `Replace ${described(label)}` : "";
    for (const [id, isPrimary] of Object.entries({ update: updates, save: !updates })) {
      byId(id).classList.toggle("primary", isPrimary);
      byId(id).disabled = !span || isGone(span.video);
    }
    byId("saved").textContent = state.saving ? "Saving…" : isSaved ? "Saved." : span && !isEditing && exactLabel(span, false) ? "Rejected." : "";
    byId("whole-video").checked = state.wholeVideo === draft?.video;
    byId("whole-video").parentElement.hidden = !span || isVerdict(span) || !dropsPredictions(span);
    show("save-question", state.asking && label && `Add this as another label, or update ${described(label)}?`);
    show("save-error", state.saveError);
  },
);

// With the same words, Enter once more takes it for a correction. With others it adds, which loses nothing.
watch(
  (now) => [now.asking],
  (asking) => asking && byId(correctedLabel(currentSpan())?.query === state.draft.text ? "update" : "save").focus(),
);

export function cancelEditing() {
  if (state.asking) update({ asking: false });
  else if (state.draft?.editing) update(opening({ video: state.draft.video, text: "" }));
}

byId("label-query").oninput = ({ target }) => changeDraft({ text: target.value });
byId("label").onsubmit = (event) => {
  event.preventDefault();
  if (currentSpan()) saveOrAsk(currentSpan());
};
byId("save").onclick = singleClick(() => save(currentSpan()));
byId("update").onclick = singleClick(() => save(currentSpan(), labelOf(state.draft.label)));
byId("whole-video").onchange = ({ target }) => update({ wholeVideo: target.checked ? state.draft.video : null });
byId("cancel").onclick = cancelEditing;
