// The moments that a search found.

import { collect } from "./collection.js";
import { correctedLabel, currentSpan, exactCollected, exactLabel, isGone, isOpen, isSameSpan, labelOfResult, resultKey, spanKey, videoCounts, videoOf } from "./derived.js";
import { byId, counted, element, facts, fillList, path, show, singleClick, smallButton, spanText, thumbnail } from "./dom.js";
import { openAndPlay } from "./draft.js";
import { save } from "./saving.js";
import { state, watch } from "./store.js";

const MOST_MOMENTS = 100;
// A picture is played from this long before the frame that is most like it.
const LEAD_SECONDS = 1;
const TRACK_NAMES = { speech: "Said", text: "On screen" };

// A result as it stands: as corrected in the player, or else as it was saved, or else as it was found.
function standing(moment) {
  if (isOpen(moment) && currentSpan()) return currentSpan();
  const label = labelOfResult(moment);
  const { start, end } = label ?? moment;
  const collected = state.collection.find(({ result }) => result === resultKey(moment.video, spanKey(moment)));
  return { video: moment.video, start, end, text: label?.query ?? state.result.query, from: spanKey(moment), label: label?.id, collected: collected?.id };
}

function play(moment) {
  const span = standing(moment);
  const isInside = moment.peak !== null && span.start <= moment.peak && moment.peak < span.end;
  openAndPlay(span, isInside ? Math.max(span.start, moment.peak - LEAD_SECONDS) : null);
}

function withQueryMarked(words) {
  const plain = (word) => word.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
  const asked = new Set(state.result.query.split(/\s+/).map(plain).filter((word) => !/^([a-z]{0,2}|the|and)$/.test(word)));
  return words.split(/(\s+)/).map((word) => (asked.has(plain(word)) ? element("mark", {}, word) : word));
}

function momentRow({ index, name, video, start, end, score, fits, track, words, peak }) {
  const moment = () => state.result.moments[index];
  const bar = element("span");
  bar.style.width = `${100 * score}%`;
  const open = element(
    "button",
    { className: "moment", onclick: singleClick(() => play(moment())) },
    thumbnail(video, peak ?? (start + end) / 2),
    facts(
      element("strong"),
      path(name),
      words && element("span", { className: "words", title: words }, element("span", { className: "tag" }, TRACK_NAMES[track]), ...withQueryMarked(words)),
      element("span", { className: "score quiet" }, element("span", { className: "meter" }, bar), score.toFixed(2), fits === false && element("span", { className: "tag" }, "Doesn't fit")),
    ),
  );
  const accept = (span = standing(moment())) => (span.text ? save(span, correctedLabel(span)) : openToDescribe(moment()));
  const actions = element(
    "span",
    { className: "actions" },
    smallButton("", accept, { className: "small accept", title: "Save this moment as a label" }),
    element("button", { className: "small collect", onclick: singleClick(() => collect(standing(moment()), moment())) }),
  );
  return element("li", { className: fits === false ? "unfit" : "" }, open, actions);
}

// A picture has no words to make a label of.
function openToDescribe(moment) {
  play(moment);
  byId("label-query").focus();
}

function notes({ found, note, moments, warnings, passed_over: passedOver, share_seen: shareSeen }) {
  const { unextracted, partial } = videoCounts();
  const waiting = state.request.scope ? 0 : unextracted - (shareSeen < 1 ? partial : 0);
  return [
    found === false && moments.length && "Nothing fits well. These are the nearest moments.",
    waiting && `${counted(waiting, "video")} not yet extracted ${waiting === 1 ? "was" : "were"} left out.`,
    moments.length === MOST_MOMENTS && `These are the best ${MOST_MOMENTS}. There may be more.`,
    note,
    ...warnings,
    ...passedOver.slice(0, 1).map(({ run, reason }) => `The run ${run} ${reason}.`),
  ];
}

function emptyText({ result, searching, searchError, library }) {
  if (searching || searchError || !library) return null;
  if (result) return result.moments.length ? null : "Nothing was found.";
  if (!library.videos.length) return library.unreachable.length ? "No video can be reached." : "There are no videos yet.";
  return "Describe what you are looking for, or drop a picture here. Or choose one video above, and label it yourself.";
}

watch(
  (now) => [now.result, now.searching, now.searchError, now.library],
  (result, searching, searchError, library) => {
    const isEmpty = library?.videos.length === 0;
    byId("found").ariaBusy = String(searching);
    show("found-by", searching ? "Searching…" : result && `in ${counted(result.covered, "video")}, by ${result.model}`);
    show("found-note", result && notes(result).filter(Boolean).join(" "));
    show("found-error", !searching && !isEmpty && searchError);
    show("found-empty", emptyText(isEmpty ? { library } : state));
    byId("first-videos").hidden = !isEmpty;
    const rows = (result?.moments ?? []).map(({ curve, ...moment }, index) => ({
      ...moment,
      index,
      query: result.query,
      // Words may come from the subtitles of a copy.
      name: moment.words && videoOf(moment.video)?.copies.includes(moment.name) ? moment.name : (videoOf(moment.video)?.name ?? moment.name),
    }));
    fillList(byId("moments"), rows, momentRow);
  },
);

watch(
  (now) => [now.result, now.library, now.draft, now.labelling, now.resultLabels, now.collection, now.saving],
  (result) => {
    for (const [index, row] of [...byId("moments").children].entries()) {
      const moment = result.moments[index];
      const span = standing(moment);
      const [isSaved, gone] = [Boolean(exactLabel(span)), isGone(moment.video)];
      row.ariaCurrent = String(isOpen(moment));
      row.querySelector(".moment").disabled = gone;
      row.querySelector("strong").textContent = gone ? "Its video has changed or gone" : spanText(span);
      row.querySelector("strong").title = isSameSpan(span, moment) ? "" : `Found as ${spanText(moment)}`;
      const textContent = isSaved ? "Saved" : correctedLabel(span) ? "Update" : "Accept";
      Object.assign(row.querySelector(".accept"), { textContent, disabled: isSaved || gone });
      const isListed = Boolean(exactCollected(span));
      Object.assign(row.querySelector(".collect"), { textContent: isListed ? "Collected" : "Collect", disabled: isListed || gone });
    }
  },
);
