// The video, the curve under it, and the span whose ends can be dragged or marked.

import { byId, clock, show, spanText } from "./shared.js";

const SHORTEST_SECONDS = 0.1;
const video = byId("video");
const timeline = byId("timeline");

// {video, name, start, end, duration?, curve?}
let span = null;
// The stretch of the video that the timeline shows.
let view = { start: 0, end: 1 };
let stopsAtEnd = false;

export const currentSpan = () => span;

export function openSpan(moment, { play = true } = {}) {
  const isNewVideo = span?.video !== moment.video || video.error;
  span = { ...moment };
  byId("video-name").textContent = span.name;
  byId("curve-name").textContent = span.curve?.name ?? "";
  byId("tools").hidden = false;
  byId("editor").scrollIntoView({ block: "nearest" });
  const begin = () => {
    show("screen-note", null);
    video.hidden = false;
    span.duration ??= video.duration;
    span.end = Math.min(span.end, span.duration);
    setZoom(span.end - span.start < span.duration / 30);
    if (play) playSpan();
  };
  video.onloadedmetadata = begin;
  if (isNewVideo) {
    video.hidden = true;
    show("screen-note", "Loading. A video that browsers can't play is converted first.");
    video.src = `api/videos/${span.video}/file`;
  } else if (video.readyState) {
    begin();
  }
  if (span.duration) setZoom(false);
}

function playSpan() {
  video.currentTime = span.start;
  stopsAtEnd = true;
  // A browser may refuse to start by itself; its own controls still work.
  video.play().catch(() => {});
}

function setZoom(zoomed) {
  const margin = Math.max(span.end - span.start, 3);
  view = { start: 0, end: span.duration };
  if (zoomed) view = { start: Math.max(0, span.start - margin), end: Math.min(span.duration, span.end + margin) };
  byId("zoom").ariaPressed = String(zoomed);
  byId("view-start").textContent = clock(view.start);
  byId("view-end").textContent = clock(view.end);
  drawCurve();
  drawSpan();
}

const share = (seconds) => (seconds - view.start) / (view.end - view.start);
const percent = (seconds) => 100 * Math.min(1, Math.max(0, share(seconds)));

function drawCurve() {
  const { times, values } = span.curve ?? { times: [], values: [] };
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const points = times.map((time, i) => [1000 * share(time), 92 - (80 * (values[i] - low)) / (high - low || 1)]);
  const path = points.length ? `M${points[0][0]},102 L${points.join(" L")} L${points.at(-1)[0]},102` : "";
  byId("curve").setAttribute("d", path);
}

function drawSpan() {
  const [left, right] = [percent(span.start), percent(span.end)];
  Object.assign(byId("span").style, { left: `${left}%`, width: `${right - left}%` });
  for (const end of ["start", "end"]) {
    const handle = byId(`${end}-handle`);
    handle.style.left = `${percent(span[end])}%`;
    Object.assign(handle, { ariaValueMax: span.duration, ariaValueNow: span[end], ariaValueText: clock(span[end]) });
  }
  byId("times").textContent = spanText(span);
  byId("playhead").style.left = `${percent(video.currentTime)}%`;
}

// An end that is taken past the other one pushes it along.
function setEnd(end, seconds) {
  if (!span?.duration) return;
  const rounded = Math.round(seconds * 100) / 100;
  if (end === "start") {
    span.start = Math.max(0, Math.min(rounded, span.duration - SHORTEST_SECONDS));
    span.end = Math.max(span.end, span.start + SHORTEST_SECONDS);
  } else {
    span.end = Math.min(span.duration, Math.max(rounded, SHORTEST_SECONDS));
    span.start = Math.min(span.start, span.end - SHORTEST_SECONDS);
  }
  byId("saved").textContent = "";
  drawSpan();
}

function showEnd(end, seconds) {
  setEnd(end, seconds);
  stopsAtEnd = false;
  video.pause();
  video.currentTime = span[end];
}

function secondsAt({ clientX }) {
  const { left, width } = timeline.getBoundingClientRect();
  return view.start + ((clientX - left) / width) * (view.end - view.start);
}

// Each frame, since `timeupdate` comes only four times a second and would overshoot the end.
function follow() {
  if (stopsAtEnd && video.currentTime >= span.end) {
    stopsAtEnd = false;
    video.pause();
    video.currentTime = Math.max(span.start, span.end - 0.02);
  }
  if (span?.duration) drawSpan();
}

video.onplay = function eachFrame() {
  follow();
  if (!video.paused) requestAnimationFrame(eachFrame);
};
video.ontimeupdate = follow;
video.onerror = async () => {
  video.hidden = true;
  const response = await fetch(video.src, { headers: { Range: "bytes=0-0" } }).catch(() => null);
  const cause = response?.ok === false ? (await response.json().catch(() => ({}))).detail : null;
  show("screen-note", cause ?? "This video can't be played here.");
};

timeline.onpointerdown = (event) => {
  if (event.target.classList.contains("handle")) return event.target.setPointerCapture(event.pointerId);
  stopsAtEnd = false;
  video.currentTime = secondsAt(event);
};
for (const end of ["start", "end"]) {
  const handle = byId(`${end}-handle`);
  handle.onpointermove = (event) => {
    if (handle.hasPointerCapture(event.pointerId)) showEnd(end, secondsAt(event));
  };
  handle.onkeydown = (event) => {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction) return;
    event.preventDefault();
    showEnd(end, span[end] + direction * (event.shiftKey ? 1 : 0.1));
  };
  byId(`mark-${end}`).onclick = () => setEnd(end, video.currentTime);
}
byId("play").onclick = playSpan;
byId("zoom").onclick = () => setZoom(byId("zoom").ariaPressed !== "true");

document.addEventListener("keydown", (event) => {
  if (!span || event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const button = { i: "mark-start", o: "mark-end", p: "play", s: "save" }[event.key.toLowerCase()];
  if (button) byId(button).click();
});
