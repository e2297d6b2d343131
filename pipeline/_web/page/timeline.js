// The curve under the video, the span whose ends can be dragged or nudged, and the video's labels.

import { currentSpan, duration, openResult } from "./derived.js";
import { byId, clock, described, element, fillList, singleClick, spanText } from "./dom.js";
import { followEnds, openLabel, setEnd, zoomAround } from "./draft.js";
import { seek, video } from "./player.js";
import { state, update, watch } from "./store.js";

const timeline = byId("timeline");

export const view = () => state.zoom ?? { start: 0, end: duration() ?? 1 };
const share = (seconds) => (seconds - view().start) / (view().end - view().start);
export const percent = (seconds) => 100 * Math.min(1, Math.max(0, share(seconds)));

function drawPlayhead() {
  byId("playhead").style.left = `${percent(video.currentTime)}%`;
}

// A label has no curve of its own, but another hit in its video may.
const openCurve = (open = openResult()) => open && (open.curve ?? state.result.moments.find(({ video: id, curve }) => id === open.video && curve)?.curve);

watch(
  (now) => [openCurve(), now.zoom, duration()],
  (curve, zoom) => {
    const { times, values, name } = curve ?? { times: [], values: [], name: "" };
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const points = times.map((time, i) => [1000 * share(time), 92 - (80 * (values[i] - low)) / (high - low || 1)]);
    byId("curve").setAttribute("d", points.length ? `M${points[0][0]},102 L${points.join(" L")} L${points.at(-1)[0]},102` : "");
    byId("curve-name").textContent = name;
    byId("zoom").ariaPressed = String(Boolean(zoom));
    byId("view-start").textContent = clock(view().start);
    byId("view-end").textContent = duration() ? clock(view().end) : "";
    drawPlayhead();
  },
);

watch(
  (now) => [now.draft, now.zoom, duration()],
  () => {
    const span = currentSpan();
    byId("times").textContent = span ? spanText(span) : "";
    if (!span) return;
    const [left, right] = [percent(span.start), percent(span.end)];
    Object.assign(byId("span").style, { left: `${left}%`, width: `${right - left}%` });
    for (const which of ["start", "end"]) {
      const handle = byId(`${which}-handle`);
      handle.style.left = `${percent(span[which])}%`;
      Object.assign(handle, { ariaValueMax: duration(), ariaValueNow: span[which], ariaValueText: clock(span[which]) });
    }
  },
);
video.addEventListener("frame", drawPlayhead);

function labelMark({ left, right, lane, isOpen, ...label }) {
  const properties = { className: "label-mark", title: described(label), ariaCurrent: String(isOpen), onclick: singleClick(() => openLabel(label)) };
  const mark = element("button", properties, label.query);
  Object.assign(mark.style, { gridRow: lane + 1, marginLeft: `${left}%`, width: `${right - left}%` });
  return mark;
}

watch(
  (now) => [now.labelling, now.draft?.video, now.draft?.label, now.zoom, duration()],
  (labelling, id, open) => {
    const inView = (labelling?.labels ?? []).filter((label) => label.video === id && label.correct !== false && label.end > view().start && label.start < view().end);
    // Labels that overlap go into lanes of their own.
    const laneEnds = [];
    const marks = inView.sort((a, b) => a.start - b.start).map((label) => {
      const free = laneEnds.findIndex((end) => end <= label.start);
      const lane = free < 0 ? laneEnds.length : free;
      laneEnds[lane] = label.end;
      return { ...label, left: percent(label.start), right: percent(label.end), lane, isOpen: label.id === open };
    });
    fillList(byId("label-marks"), marks, labelMark);
  },
);

function showEnd(which, seconds) {
  setEnd(which, seconds);
  video.pause();
  seek(currentSpan()[which]);
}

function secondsAt({ clientX }) {
  const { left, width } = timeline.getBoundingClientRect();
  return view().start + ((clientX - left) / width) * (view().end - view().start);
}

timeline.onmousedown = (event) => event.target.classList.contains("handle") || seek(secondsAt(event));
for (const which of ["start", "end"]) {
  const handle = byId(`${which}-handle`);
  // From the pointer to the end, so that a handle stays where it was grabbed.
  let offsetSeconds = 0;
  handle.onpointerdown = (event) => {
    if (!currentSpan()) return;
    offsetSeconds = currentSpan()[which] - secondsAt(event);
    handle.setPointerCapture(event.pointerId);
    update({ dragging: true });
  };
  handle.onpointermove = (event) => {
    if (handle.hasPointerCapture(event.pointerId)) showEnd(which, secondsAt(event) + offsetSeconds);
  };
  handle.onlostpointercapture = () => {
    update({ dragging: false });
    followEnds();
  };
  handle.onkeydown = (event) => {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction || event.altKey || !currentSpan()) return;
    event.preventDefault();
    showEnd(which, currentSpan()[which] + direction * (event.shiftKey ? 1 : 0.1));
  };
}
byId("zoom").onclick = () => update({ zoom: state.zoom || !currentSpan() ? null : zoomAround(currentSpan()) });
