// The moments that a search found.

import { collect } from "./collection.js";
import { correctedLabel, exactCollected, isGone, isSameSpan, openResult, standing, videoCounts, videoOf } from "./derived.js";
import { byId, counted, element, facts, fillList, numeral, path, show, singleClick, smallButton, spanText, thumbnail } from "./dom.js";
import { openResultAndPlay } from "./draft.js";
import { searchLike } from "./search.js";
import { state, watch } from "./store.js";
import { accept, canReject, isAccepted, reject } from "./verdicts.js";

const TRACK_NAMES = { speech: "Said", text: "On screen", name: "File name" };

function withQueryMarked(words) {
  const plain = (word) => word.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
  const asked = new Set(state.result.query.split(/\s+/).map(plain).filter((word) => !/^([a-z]{0,2}|the|and)$/.test(word)));
  return words.split(/(\s+)/).map((word) => (asked.has(plain(word)) ? element("mark", {}, word) : word));
}

function momentRow({ index, name, video, start, end, score, fits, track, words, peak, code, labelled }) {
  const moment = () => state.result.moments[index];
  const bar = element("span");
  bar.style.width = `${100 * score}%`;
  const open = element(
    "button",
    { className: "moment", onclick: singleClick(() => openResultAndPlay(moment())) },
    thumbnail(video, peak ?? (start + end) / 2),
    facts(
      element("strong"),
      code && element("span", { title: code }, code),
      path(name),
      words && element("span", { className: "words", title: words }, element("span", { className: "tag" }, TRACK_NAMES[track]), ...withQueryMarked(words)),
      labelled
        ? element("span", {}, element("span", { className: "tag ready" }, "Your label"))
        : element("span", { className: "score quiet" }, element("span", { className: "meter" }, bar), score.toFixed(2), fits === false && element("span", { className: "tag" }, "Doesn't fit")),
    ),
  );
  const acceptIt = (span = standing(moment())) => (span.text ? accept(span) : openToDescribe(moment()));
  const actions = element(
    "span",
    { className: "actions" },
    smallButton("", acceptIt, { className: "small accept", title: "This is right: keep it as a label" }),
    smallButton("Reject", () => reject(standing(moment()), moment()), { className: "small reject", title: "This is wrong: don't show it again, and learn from that" }),
    element("button", { className: "small collect", onclick: singleClick(() => collect(standing(moment()), moment())) }),
    smallButton("More like this", () => searchLike(standing(moment())), { className: "small more-like" }),
  );
  return element("li", { className: fits === false ? "unfit" : "" }, open, actions);
}

// A picture or a moment has no words to make a label of.
function openToDescribe(moment) {
  openResultAndPlay(moment);
  byId("label-query").focus();
}

function notes({ found, note, moments, all, total, warnings, passed_over: passedOver, share_seen: shareSeen }) {
  const { unextracted, partial } = videoCounts();
  const waiting = state.request.scope ? 0 : unextracted - (shareSeen < 1 ? partial : 0);
  return [
    found === false && moments.length && "Nothing fits well. These are the nearest moments.",
    waiting && `${counted(waiting, "video")} not yet extracted ${waiting === 1 ? "was" : "were"} left out.`,
    all && moments.length < total && `These are the first ${numeral(moments.length)} of ${numeral(total)}.`,
    note,
    ...warnings,
    ...passedOver.slice(0, 1).map(({ run, reason }) => `The run ${run} ${reason}.`),
  ];
}

function emptyText({ result, searching, searchError, library }) {
  if (searching || searchError || !library) return null;
  if (result) return result.moments.length ? null : state.request.check ? "Nothing is left to check." : "Nothing was found.";
  if (!library.videos.length) return library.unreachable.length ? "No video can be reached." : "There are no videos yet.";
  return "Describe what you are looking for, or drop a picture here. Or choose one video above, and label it yourself.";
}

watch(
  (now) => [now.result, now.searching, now.searchError, now.library],
  (result, searching, searchError, library) => {
    const isEmpty = library?.videos.length === 0;
    byId("found-title").textContent = state.request.check ? "To check" : "Moments";
    byId("more-moments").hidden = !result?.hasMore;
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
  (now) => [now.result, now.library, now.draft, now.labelling, now.collection, now.saving],
  (result) => {
    for (const [index, row] of [...byId("moments").children].entries()) {
      const moment = result.moments[index];
      const span = standing(moment);
      const [isSaved, gone] = [isAccepted(span, moment), isGone(moment.video)];
      row.ariaCurrent = String(moment === openResult());
      row.querySelector(".moment").disabled = gone;
      row.querySelector("strong").textContent = gone ? "Its video has changed or gone" : spanText(span);
      row.querySelector("strong").title = isSameSpan(span, moment) ? "" : `Found as ${spanText(moment)}`;
      const textContent = isSaved ? "Saved" : correctedLabel(span) ? "Update" : "Accept";
      Object.assign(row.querySelector(".accept"), { textContent, disabled: isSaved || gone });
      row.querySelector(".reject").disabled = gone || !canReject(span, moment);
      row.querySelector(".more-like").disabled = gone;
      const isListed = Boolean(exactCollected(span));
      Object.assign(row.querySelector(".collect"), { textContent: isListed ? "Collected" : "Collect", disabled: isListed || gone });
    }
  },
);
