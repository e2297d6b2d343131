// Keeps the state in step with the server: one poll that never gives up, and a reload of whatever it says has changed.

import { api } from "./api.js";
import { isJobRunning, modelChoice } from "./derived.js";
import { state, update, watch } from "./store.js";

const BUSY_MILLISECONDS = 500;
const IDLE_MILLISECONDS = 1500;
const REST_PER_LOAD = 10;
const PATIENCE_MILLISECONDS = 10_000;

// Keeps a part of the state loaded for its present `version`. One request at a time, and after a failure the next poll
// tries again. The function that it returns resolves when an answer newer than the call has come.
function loader(version, load) {
  let loaded = null;
  let queue = Promise.resolve();
  let restsUntil = 0;
  const run = async (always) => {
    const wanted = version();
    // Work on the server changes the versions all the time, and reloading a large library must not slow it down.
    const started = performance.now();
    const isResting = (isJobRunning() || state.server?.activity) && started < restsUntil;
    if (!always && (wanted === loaded || isResting)) return;
    try {
      const changes = await load();
      restsUntil = started + REST_PER_LOAD * (performance.now() - started);
      loaded = wanted;
      update(changes);
    } catch (error) {
      loaded = null;
      if (error.status && state.notice?.text !== error.message) update({ notice: { text: error.message, isError: true } });
    }
  };
  const reload = (always = true) => (queue = queue.then(() => run(always)));
  watch((now) => [now.server, version()], (server) => server && reload(false));
  return reload;
}

const libraryVersion = () => `${state.server?.server} ${state.server?.library}`;
const labelsVersion = () => `${state.server?.server} ${state.server?.labels}`;

export const reloadLibrary = loader(
  () => `${libraryVersion()} ${state.request.model}`,
  async () => {
    const runs = await api("GET", "runs");
    const { run } = modelChoice();
    if (run && !runs.some(({ name }) => name === run)) {
      update({ request: { ...state.request, model: "" }, notice: { text: `The run ${run} is gone, so the best model answers.` } });
    }
    return { runs, library: await api("GET", `videos?${new URLSearchParams({ ...modelChoice(), rescan: !state.library })}`) };
  },
);

export const reloadLabels = loader(labelsVersion, async () => ({ labelling: await api("GET", "labelling") }));

loader(
  () => `${labelsVersion()} ${state.labelling?.version}`,
  async () => ({ training: await api("GET", "training") }),
);

loader(
  () => `${libraryVersion()} ${state.draft?.video}`,
  async () => {
    const video = state.draft?.video;
    // The player says why a video can't be opened.
    const cues = video && (await api("GET", `videos/${video}/transcript`).catch((error) => (error.status ? [] : Promise.reject(error))));
    return { transcript: video ? { video, cues } : null };
  },
);

let newestPoll = 0;

export async function poll() {
  const number = ++newestPoll;
  try {
    const server = await api("GET", "state", undefined, AbortSignal.timeout(PATIENCE_MILLISECONDS));
    if (number !== newestPoll) return;
    const { job, server: earlier } = state.server ?? {};
    const wasCutOff = job?.state === "running" && earlier !== server.server;
    const interrupted = wasCutOff ? { ...job, state: "interrupted" } : state.interrupted;
    update({ server, offline: false, interrupted: server.job ? null : interrupted });
  } catch (error) {
    if (number === newestPoll) update({ offline: error.message });
  }
}

export async function keepPolling() {
  for (;;) {
    // What the page fails to draw must not end the polling.
    if (!document.hidden || isJobRunning() || !state.server) await poll().catch(reportError);
    await new Promise((resume) => setTimeout(resume, isJobRunning() || state.searching || state.exporting ? BUSY_MILLISECONDS : IDLE_MILLISECONDS));
  }
}

document.addEventListener("visibilitychange", () => document.hidden || poll());
