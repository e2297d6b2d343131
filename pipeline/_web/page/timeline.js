// The curve under the video, and the span whose ends can be dragged or nudged.

import { currentSpan, duration, openResult } from "./derived.js";
import { byId, clock, spanText } from "./dom.js";
import { followEnds, setEnd, zoomAround } from "./draft.js";
import { seek, video } from "./player.js";
import { state, update, watch } from "./store.js";

const timeline = byId("timeline");

const view = () => state.zoom ?? { start: 0, end: duration() ?? 1 };
const share = (seconds) => (seconds - view().start) / (view().end - view().start);
const percent = (seconds) => 100 * Math.min(1, Math.max(0, share(seconds)));

function drawPlayhead() {
  byId("playhead").style.left = `${percent(video.currentTime)}%`;
}

watch(
  (now) => [openResult()?.curve, now.zoom, duration()],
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

function showEnd(which, seconds) {
  setEnd(which, seconds);
  video.pause();
  seek(currentSpan()[which]);
}

function secondsAt({ clientX }) {
  const { left, width } = timeline.getBoundingClientRect();
  return view().start + ((clientX - left) / width) * (view().end - view().start);
}

timeline.onpointerdown = (event) => event.target.classList.contains("handle") || seek(secondsAt(event));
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
