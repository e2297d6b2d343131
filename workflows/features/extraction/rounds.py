"""Let workers go through a list of videos until each is done or has failed, whoever ends up doing the work."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

from extractors.errors import ExtractorError
from workflows.features.extraction.local_workers import local_workers, worker_devices
from workflows.features.extraction.meter import Meter
from workflows.features.extraction.ray_workers import ray_cluster, ray_workers
from workflows.features.extraction.task import Task
from workflows.library.scan import VideoFile
from workflows.workspace.claims import live_claims
from workflows.workspace.errors import PipelineError
from workflows.workspace.folder import WorkspaceFolder
from workflows.workspace.progress import Progress, counted

_POLL_SECONDS = 0.5
_MOST_ROUNDS_WITHOUT_GAIN = 3


@dataclass(frozen=True)
class Rounds:
    task: Task
    workspace: WorkspaceFolder
    # Whether a video is done or has failed; and whether it is done.
    is_settled: Callable[[VideoFile], bool]
    is_written: Callable[[VideoFile], bool]
    meter: Meter
    progress: Progress

    def run(self) -> int:
        """Returns how many videos were written."""
        job = self.task.job
        # Long videos first, so that no worker is left alone with one at the end.
        pending = sorted(job.videos, key=lambda video: (-self.meter.durations_seconds[video.id], video.path))
        extracted = rounds_without_gain = 0
        with ray_cluster(job.compute.ray_address) if job.compute.ray_address else nullcontext():
            while pending:
                written, lost = self._round(replace(self.task, job=replace(job, videos=pending)))
                extracted += written
                left = self._await_others(pending)
                rounds_without_gain = rounds_without_gain + 1 if len(left) == len(pending) else 0
                if rounds_without_gain == _MOST_ROUNDS_WITHOUT_GAIN:
                    cause = lost or f"nothing could be recorded in {job.root}; is its disk full or read-only?"
                    raise PipelineError(f"Extraction gets no further, with {counted(len(left), 'video')} left: {cause}")
                if lost:
                    self.progress.warn(f"A worker was lost ({lost}). Its videos go to the others.")
                pending = left
        return extracted

    def _round(self, task: Task) -> tuple[int, str | None]:
        """Let workers go through the list once. Returns how many videos they wrote, and why a worker was lost."""
        job = task.job
        devices = [] if job.compute.ray_address else worker_devices(task)
        if len(devices) == 1:
            return task.work(job, None, self.meter.reach, self.progress)[0], None
        with ray_workers(task) if job.compute.ray_address else local_workers(task, devices) as workers:
            unsettled = job.videos
            while wait(workers, _POLL_SECONDS).not_done:
                unsettled = self._observe(unsettled)
                for worker in workers:
                    _loss(worker)
            if lost := next(filter(None, map(_loss, workers)), None):
                # A lost worker can't say what it wrote, but the files can.
                return sum(map(self.is_written, job.videos)), lost
            for warning in dict.fromkeys(warning for worker in workers for warning in worker.result()[1]):
                self.progress.warn(warning)
            return sum(worker.result()[0] for worker in workers), None

    def _await_others(self, videos: Sequence[VideoFile]) -> list[VideoFile]:
        """Wait while other commands hold all that is left. Returns the videos that are still to do."""
        left, has_said = self._observe(videos), False
        while left and set(map(self.task.job.claim_name, left)) <= live_claims(self.workspace.claims).keys():
            if not has_said:
                self.progress.say(f"Waiting for another process, which is extracting {counted(len(left), 'video')}.")
                has_said = True
            time.sleep(_POLL_SECONDS)
            left = self._observe(left)
        return self._observe(left)

    def _observe(self, videos: Sequence[VideoFile]) -> list[VideoFile]:
        """Move the meter to where the workspace says that the work stands. Returns the videos that are not settled."""
        self.workspace.manifest.refresh()
        underway, unsettled = live_claims(self.workspace.claims), []
        for video in videos:
            if self.is_settled(video):
                self.meter.reach(video)
            else:
                self.meter.reach(video, underway.get(self.task.job.claim_name(video), 0.0))
                unsettled.append(video)
        return unsettled


def _loss(worker: Future[Any]) -> str | None:
    """Why a worker died. An error that would stop any other worker as well is raised."""
    if not worker.done() or (error := worker.exception()) is None:
        return None
    cause = getattr(error, "cause", error)  # Ray wraps what a task raised.
    if isinstance(cause, ExtractorError | OSError):
        raise cause
    return f"{type(cause).__name__}: {str(cause).strip().partition(chr(10))[0]}"
