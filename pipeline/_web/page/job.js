// Starting extraction or training, and showing how it goes.

import { api, byId, reporting } from "./shared.js";

const POLL_MILLISECONDS = 600;
const NAMES = { extract: "Extraction", train: "Training" };
const ENDINGS = { running: "is starting", done: "finished", failed: "failed", stopped: "stopped" };

// Follows the job that is running, if one is, and calls `whenEnded` after it.
export async function watchJob(whenEnded, start = null) {
  let job = await (start ? api("POST", "job", start) : api("GET", "job"));
  if (job?.state !== "running") return;
  while (job?.state === "running") {
    draw(job);
    await new Promise((resume) => setTimeout(resume, POLL_MILLISECONDS));
    job = await api("GET", "job");
  }
  await whenEnded();
  if (job) draw(job);
}

function draw(job) {
  const running = job.state === "running";
  const card = byId("job");
  const isNew = card.hidden;
  card.hidden = false;
  card.dataset.state = job.state;
  byId("job-title").textContent = running && job.task ? job.task : `${NAMES[job.kind]} ${ENDINGS[job.state]}`;
  byId("job-detail").textContent = running && job.seconds_left ? `${percent(job)}%, ${timeLeft(job)} left` : "";
  byId("job-outcome").textContent = running ? (job.log.at(-1) ?? "") : (job.error ?? job.outcome ?? "");
  byId("job-log").textContent = job.log.join("\n");
  byId("job-progress").hidden = byId("job-stop").hidden = !running;
  if (job.share_done) byId("job-progress").value = job.share_done;
  else byId("job-progress").removeAttribute("value");
  Object.assign(byId("job-use"), { hidden: !job.run || running, value: job.run ?? "" });
  byId("job-dismiss").hidden = running;
  byId("extract").disabled = byId("train").disabled = running;
  if (isNew) card.scrollIntoView({ block: "nearest" });
}

const percent = (job) => Math.floor(100 * job.share_done);
const timeLeft = ({ seconds_left: left }) => (left < 90 ? `${Math.ceil(left)} s` : `${Math.round(left / 60)} min`);

byId("job-stop").onclick = reporting(() => api("DELETE", "job"));
byId("job-dismiss").onclick = () => (byId("job").hidden = true);
