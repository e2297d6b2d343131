// Messages that stay in sight: errors, a lost server, and what a search, an upload or an export is waiting for.

import { byId, show } from "./dom.js";
import { update, watch } from "./store.js";

const EXPORTING = { task: "Exporting" };

const timeLeft = (seconds) => (seconds < 90 ? `${Math.ceil(seconds)} s` : `${Math.round(seconds / 60)} min`);

export function drawProgress(prefix, { task, share_done: share, seconds_left: left }) {
  byId(`${prefix}-title`).textContent = task;
  byId(`${prefix}-detail`).textContent = share ? `${Math.floor(100 * share)}%${left ? `, ${timeLeft(left)} left` : ""}` : "";
  if (share) byId(`${prefix}-progress`).value = share;
  else byId(`${prefix}-progress`).removeAttribute("value");
}

watch(
  (now) => [now.notice],
  (notice) => {
    byId("alert").hidden = !notice;
    byId("alert").classList.toggle("error", Boolean(notice?.isError));
    byId("alert").firstElementChild.textContent = notice?.text ?? "";
  },
);

watch((now) => [now.offline], (cause) => show("offline", cause && `${cause} The page keeps trying.`));

watch(
  (now) => [now.upload ?? (now.exporting ? (now.server?.exporting ?? EXPORTING) : now.searching && !now.offline ? now.server?.activity : null)],
  (activity) => {
    byId("activity").hidden = !activity;
    if (activity) drawProgress("activity", activity);
  },
);

byId("alert").lastElementChild.onclick = () => update({ notice: null });
