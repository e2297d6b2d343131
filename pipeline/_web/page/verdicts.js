// Right and wrong. A verdict is a label that speaks of its own moment alone, so it never marks a video as coded.

import { correctedLabel, currentSpan, exactLabel, hitOf, isGone, isSameSpan, labelOf, openResult, spanKey, textOf } from "./derived.js";
import { byId, singleClick } from "./dom.js";
import { openResultAndPlay } from "./draft.js";
import { save } from "./saving.js";
import { state, watch } from "./store.js";

// A label in another file than the page's can't be changed here.
const isFromFile = (moment) => Boolean(moment?.labelled && !moment.label_id);

// `span` is as the user has left it, and `moment` as it was listed.
export const isAccepted = (span, moment) => Boolean(exactLabel(span)) || (isFromFile(moment) && isSameSpan(span, moment) && span.text === textOf(moment));

export const canReject = (span, moment) => Boolean(hitOf(span).text) && !isFromFile(moment);

export const accept = (span) => save(span, correctedLabel(span));

// What is wrong is the hit as it was found, whatever has been done to it in the player.
export function reject(span, moment) {
  const own = labelOf(moment?.label_id);
  save(own ? { ...moment, text: own.query } : hitOf(span), own, false);
}

// The hit that was last judged from the player, and its place among those that are left to judge.
let judged = null;
const hits = () => state.result?.moments.filter((moment) => !moment.labelled) ?? [];

export function judge(isRight) {
  const [span, moment] = [currentSpan(), openResult()];
  if (!span?.from || isGone(span.video) || (isRight ? isAccepted(span, moment) : !canReject(span, moment))) return;
  judged = hits().includes(moment) ? { video: span.video, from: span.from, request: state.request, place: hits().indexOf(moment) } : null;
  if (isRight) accept(span);
  else reject(span, moment);
}

// Once the list has been ranked again, the hit that has taken its place plays.
watch(
  (now) => [now.result],
  () => {
    if (!judged || hits().some((hit) => hit.video === judged.video && spanKey(hit) === judged.from && hit === openResult())) return;
    const { video, from, request, place } = judged;
    const next = hits()[place] ?? hits().at(-1);
    judged = null;
    if (next && request === state.request && state.draft?.video === video && state.draft.from === from) openResultAndPlay(next);
  },
);

watch(
  (now) => [now.draft, now.result, now.labelling, now.media, now.library],
  () => {
    const [span, moment] = [currentSpan(), openResult()];
    byId("verdicts").hidden = !span?.from;
    if (!span?.from) return;
    byId("accept").disabled = isGone(span.video) || !span.text || isAccepted(span, moment);
    byId("reject").disabled = isGone(span.video) || !canReject(span, moment) || Boolean(exactLabel(hitOf(span), false));
  },
);

byId("accept").onclick = singleClick(() => judge(true));
byId("reject").onclick = singleClick(() => judge(false));
