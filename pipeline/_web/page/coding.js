// Coding: which codes are meant, and the open video's ethogram, with a lane for each.

import { api } from "./api.js";
import { codingChoice, duration, exactLabel, isJobRunning, labelsKey, spanKey, videoOf } from "./derived.js";
import { byId, element, fillList, show, singleClick, spanText } from "./dom.js";
import { openAndPlay, openLabel } from "./draft.js";
import { ask } from "./search.js";
import { state, update, watch } from "./store.js";
import { percent, view } from "./timeline.js";

let newest = 0;

watch(
  (now) => [now.draft?.video, JSON.stringify(codingChoice()), JSON.stringify(now.runs?.map(({ finished_at: at }) => at)), labelsKey(({ video }) => video === now.draft?.video), videoOf(now.draft?.video)?.state, now.offline],
  async (video) => {
    const [number, choice] = [++newest, codingChoice()];
    if (!choice || !videoOf(video)) return update({ ethogram: null });
    const answer = await api("POST", `videos/${video}/events`, choice).catch(({ message }) => ({ error: message, codes: [], events: [] }));
    if (number === newest) update({ ethogram: { video, ...answer } });
  },
);

function openEvent(event) {
  const span = { video: event.video, start: event.start, end: event.end, text: event.code };
  if (event.status === "predicted") openAndPlay({ ...span, from: spanKey(event), code: event.code });
  else if (exactLabel(span)) openLabel(exactLabel(span));
  else openAndPlay(span);
}

function lane({ code, events }) {
  const marks = events.map(({ left, right, ...event }) => {
    const title = `${code}, ${spanText(event)}, ${event.status}`;
    const mark = element("button", { className: `event ${event.status}`, title, ariaLabel: title, onclick: singleClick(() => openEvent(event)) });
    Object.assign(mark.style, { left: `${left}%`, width: `${right - left}%` });
    return mark;
  });
  return element("li", {}, ...marks, element("span", { className: "code", title: code }, code));
}

watch(
  (now) => [now.ethogram, now.draft?.video, now.zoom, duration()],
  (ethogram, video) => {
    const { codes = [], events = [], error } = ethogram && ethogram.video === video ? ethogram : {};
    const inView = events.filter(({ start, end }) => end >= view().start && start <= view().end);
    const placed = inView.map((event) => ({ ...event, left: percent(event.start), right: percent(event.end) }));
    byId("ethogram").hidden = !codes.length;
    show("ethogram-error", error && `No ethogram: ${error}`);
    fillList(byId("lanes"), codes.map((code) => ({ code, events: placed.filter((event) => event.code === code) })), lane);
  },
);

watch(
  (now) => [now.runs, now.codes, now.request, isJobRunning(), now.library],
  (runs, codes, { check }, running, library) => {
    const learnt = runs?.find((run) => run.codes.length && (run.name === state.request.model || !codingChoice()?.run))?.codes;
    byId("coding-card").hidden = !library?.videos.length;
    byId("codes").placeholder = learnt ? learnt.join("; ") : "Codes or sentences, such as: a dog jumps; a dog lies down";
    byId("codes").value = document.activeElement === byId("codes") ? byId("codes").value : codes.join("; ");
    byId("code").disabled = running;
    byId("to-check").ariaPressed = String(check);
    byId("to-check").hidden = !codingChoice() && !check;
  },
);

byId("codes").onchange = ({ target }) => update({ codes: target.value.split(";").map((code) => code.trim()).filter(Boolean) });
byId("to-check").onclick = singleClick(() => ask({ check: !state.request.check }));
