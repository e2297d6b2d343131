// The video element. Where it stands is its own; which video it shows is the state's.

import { currentSpan, isGone, videoOf } from "./derived.js";
import { byId, show } from "./dom.js";
import { setEnd } from "./draft.js";
import { state, update, watch } from "./store.js";

export const video = byId("video");

let stopsAtEnd = false;
// Where the page last sent the video. Any other seek is the user's, and frees it from the span.
let sentTo = null;
let playsWhenLoaded = false;

export function seek(seconds) {
  stopsAtEnd = false;
  video.currentTime = seconds;
  sentTo = video.currentTime;
}

// A browser may refuse to start by itself; its own controls still work.
export const play = () => video.play().catch(() => {});

export const togglePlaying = () => (video.paused ? play() : video.pause());

export function playSpan(from = null) {
  playsWhenLoaded = !video.readyState;
  if (playsWhenLoaded) return;
  seek(from ?? state.draft.start);
  stopsAtEnd = true;
  play();
}

export const markEnd = (which, alone) => setEnd(which, video.currentTime, alone);

function load(id) {
  stopsAtEnd = playsWhenLoaded = false;
  if (id) video.src = `api/videos/${id}/file`;
  else video.removeAttribute("src");
  video.load();
  update({ media: null });
}

watch((now) => [now.draft && !isGone(now.draft.video) ? now.draft.video : null], load);
watch((now) => [now.offline], (offline) => offline || !state.media?.error || load(state.draft.video));
watch(
  (now) => [now.draft?.from, now.draft?.editing, now.searchNumber, now.view],
  (from, editing) => {
    video.pause();
    if ((from || editing) && video.readyState) seek(state.draft.start);
  },
);
watch(
  (now) => [now.playNumber],
  (number) => {
    if (number && state.media?.error) load(state.draft.video);
    if (number) playSpan(state.playFrom);
  },
);
watch(
  (now) => [now.draft?.video, now.media, now.library],
  (id, media) => {
    const isLoaded = Boolean(id && media?.duration);
    video.hidden = !isLoaded;
    byId("tools").hidden = !id;
    byId("video-name").textContent = videoOf(id)?.name ?? "";
    const waiting = isGone(id) ? "This video has changed or gone." : (media?.error ?? "Loading. A video that browsers can't play is converted first.");
    show("screen-note", !isLoaded && (id ? waiting : "Choose a moment to play it here."));
  },
);

// Each frame, since `timeupdate` comes only four times a second and would overshoot the end.
function follow() {
  const span = currentSpan();
  if (stopsAtEnd && !video.seeking && span && video.currentTime >= span.end) {
    video.pause();
    seek(Math.max(span.start, span.end - 0.02));
  }
  video.dispatchEvent(new Event("frame"));
}

video.onplay = function eachFrame() {
  follow();
  if (!video.paused) requestAnimationFrame(eachFrame);
};
video.ontimeupdate = follow;
video.onseeking = () => {
  if (Math.abs(video.currentTime - sentTo) > 0.05) stopsAtEnd = false;
};
video.onloadedmetadata = () => {
  update({ media: { video: state.draft.video, duration: Number.isFinite(video.duration) ? video.duration : videoOf(state.draft.video)?.duration } });
  if (playsWhenLoaded) playSpan(state.playFrom);
  else seek(state.draft.start);
};
video.onerror = async () => {
  const { src } = video;
  const response = await fetch(src, { headers: { Range: "bytes=0-0" } }).catch(() => null);
  const cause = response?.ok === false ? (await response.json().catch(() => ({}))).detail : null;
  if (video.src === src) update({ media: { error: cause ?? "This video can't be played here." } });
};

byId("play").onclick = () => playSpan();
for (const which of ["start", "end"]) byId(`mark-${which}`).onclick = () => markEnd(which);
