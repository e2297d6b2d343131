// The form under the player, which always says what saving would do.

import { currentSpan, exactLabel, followed, isGone, replacedLabel } from "./derived.js";
import { byId, show, spanText } from "./dom.js";
import { changeDraft, opening } from "./draft.js";
import { save } from "./saving.js";
import { state, update, watch } from "./store.js";

function editingText(reference) {
  const label = followed(reference);
  if (!label) return "The label that you are editing has been deleted or changed meanwhile. Saving adds yours as a new one.";
  const described = `“${label.query}”, ${spanText(label)}`;
  return label.id === reference.id ? `Editing the label ${described}` : `This label has meanwhile become ${described}. Saving replaces that with yours.`;
}

watch(
  (now) => [now.draft, now.media, now.labelling, now.resultLabels, now.result, now.library, now.saving, now.saveError],
  (draft) => {
    const span = currentSpan();
    const isEditing = Boolean(draft?.editing && state.labelling);
    byId("editing").hidden = !isEditing;
    if (isEditing) byId("editing").firstElementChild.textContent = editingText(draft.editing);
    if (byId("label-query").value !== (draft?.text ?? "")) byId("label-query").value = draft?.text ?? "";
    const isSaved = span && !isEditing && exactLabel(span);
    byId("save").textContent = span && !isSaved && replacedLabel(span) ? "Update label" : "Save label";
    byId("save").disabled = !span || isGone(span.video);
    byId("saved").textContent = state.saving ? "Saving…" : isSaved ? "Saved." : "";
    show("save-error", state.saveError);
  },
);

export function cancelEditing() {
  if (state.draft?.editing) update(opening({ video: state.draft.video, text: "" }));
}

byId("label-query").oninput = ({ target }) => changeDraft({ text: target.value });
byId("label").onsubmit = (event) => {
  event.preventDefault();
  if (currentSpan()) save(currentSpan());
};
byId("cancel").onclick = cancelEditing;
