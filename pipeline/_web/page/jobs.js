// Offering, starting and following jobs. The card shows what the server last said, in every tab.

import { api, reporting } from "./api.js";
import { codingChoice, isJobRunning, modelChoice, videoCounts } from "./derived.js";
import { byId, counted, numeral, show, singleClick } from "./dom.js";
import { countsText } from "./library.js";
import { drawProgress } from "./notices.js";
import { ask } from "./search.js";
import { state, update, watch } from "./store.js";
import { poll } from "./sync.js";

const NAMES = { extract: "Extraction", train: "Training", speech: "Transcription", text: "Reading on-screen text", code: "Coding" };
const ENDINGS = { done: "finished", failed: "failed", stopped: "stopped", interrupted: "was interrupted" };
const KEPT = "What it had finished is kept, and starting it again goes on from there.";

const shownJob = () => state.server?.job ?? state.interrupted;

const start = reporting(async (kind) => {
  await api("POST", "job", { kind, ...modelChoice(), ...(kind === "code" && codingChoice()) }).finally(poll);
});

function outcome(job) {
  if (job.state === "running") return job.log.at(-1);
  if (job.state === "interrupted") return `The server was restarted. ${KEPT}`;
  return job.state === "stopped" ? KEPT : (job.error ?? job.outcome);
}

watch(
  (now) => [JSON.stringify(shownJob()), now.offline, now.dismissedJob, now.runs],
  () => {
    const job = shownJob();
    const running = isJobRunning();
    // Without an answer from the server, nobody knows how a job stands.
    byId("job").hidden = !job || job.id === state.dismissedJob || (job.state === "running" && !running);
    if (!job) return;
    byId("job").dataset.state = job.state;
    const title = running ? (job.task ?? `${NAMES[job.kind]} is ${job.log.length ? "running" : "starting"}`) : `${NAMES[job.kind]} ${ENDINGS[job.state]}`;
    drawProgress("job", running ? { ...job, task: title } : { task: title });
    show("job-outcome", outcome(job));
    byId("job-log").textContent = job.log.join("\n");
    byId("job-log").parentElement.hidden = !job.log.length;
    byId("job-progress").hidden = byId("job-stop").hidden = !running;
    byId("job-use").hidden = running || !state.runs?.some(({ name }) => name === job.run);
    Object.assign(byId("job-download"), { hidden: job.state !== "done" || !job.export, href: `api/exports/${job.export}` });
    byId("job-dismiss").hidden = running;
  },
);

watch(
  (now) => [now.library, now.training, isJobRunning(), now.request],
  (library, training, running, { by, image }) => {
    const { all, unextracted: waiting, partial, failed } = videoCounts();
    const { unsearched_sound: silent, unread_text: unread, model } = library ?? {};
    byId("unready").hidden = !waiting || running;
    const lack = partial ? "can be searched only in part, or not at all," : "can't be searched";
    byId("unready").firstElementChild.textContent =
      `${numeral(waiting)} of ${counted(all, "video")} ${lack} with ${model} until their features are extracted.`;
    byId("unheard").hidden = !silent || Boolean(image) || (by.length > 0 && !by.includes("speech"));
    byId("unheard").firstElementChild.textContent = silent ? `${counted(silent, "video")} ${silent === 1 ? "has" : "have"} sound that can't be searched yet.` : "";
    byId("read-text").hidden = !unread;
    byId("retry").hidden = !library?.videos.some((video) => video.state === "failed");
    show("unreadable", failed && `${countsText()}: see why`);
    for (const id of ["extract", "retry", "transcribe", "read-text"]) byId(id).disabled = running;
    byId("train").disabled = running || !training?.possible;
    show("training-needs", training?.note);
  },
);

for (const [id, kind] of Object.entries({ extract: "extract", retry: "extract", transcribe: "speech", "read-text": "text", code: "code" })) {
  byId(id).onclick = singleClick(() => start(kind));
}
byId("train").onclick = singleClick(() => (state.training.validated || confirm(`${state.training.note}\n\nTrain anyway?`)) && start("train"));
byId("unreadable").onclick = () => update({ view: "library", folder: "", stateFilter: "failed" });
byId("job-stop").onclick = reporting(() => api("DELETE", "job").finally(poll));
byId("job-dismiss").onclick = singleClick(() => update({ dismissedJob: shownJob().id }));
byId("job-use").onclick = () => {
  ask({ model: shownJob().run });
  byId("query").focus();
};
