"""Let workers go through a list of videos until each is done or has failed, whoever ends up doing the work."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from extractors.errors import ExtractorError
from workflows.extraction.job import Job, work
from workflows.extraction.local_workers import local_workers, worker_devices
from workflows.extraction.meter import Meter
from workflows.extraction.ray_workers import ray_cluster, ray_workers
from workflows.workspace.claims import live_claims
from workflows.workspace.errors import PipelineError
from workflows.workspace.progress import Progress, counted
from workflows.workspace.videos import VideoFile

_POLL_SECONDS = 0.5
_MOST_ROUNDS_WITHOUT_GAIN = 3


def run_job(job: Job, meter: Meter, progress: Progress, on_read_only: Callable[[], object] | None = None) -> int:
    """Returns how many videos were written. With `on_read_only`, a read-only workspace keeps them temporarily."""

    def run() -> int:
        job.prepare_store()
        # Only this process knows the temporary folder.
        compute = replace(job.compute, jobs=1, ray_address=None) if job.store.is_temporary else job.compute
        with ray_cluster(compute.ray_address) if compute.ray_address else nullcontext():
            return _rounds(replace(job, compute=compute), meter, progress)

    return job.store.or_temporarily(run, on_read_only) if on_read_only else run()


def _rounds(job: Job, meter: Meter, progress: Progress) -> int:
    # Long videos first, so that no worker is left alone with one at the end.
    pending = sorted(job.videos, key=lambda video: (-meter.durations_seconds[video.id], video.path))
    extracted = rounds_without_gain = 0
    while pending:
        job = replace(job, videos=pending)
        written, lost = _round(job, meter, progress)
        extracted += written
        pending = _await_others(job, meter, progress)
        rounds_without_gain = rounds_without_gain + 1 if len(pending) == len(job.videos) else 0
        if rounds_without_gain == _MOST_ROUNDS_WITHOUT_GAIN:
            cause = lost or f"nothing could be recorded in {job.store.workspace.root}; is its disk full or read-only?"
            raise PipelineError(f"Extraction gets no further, with {counted(len(pending), 'video')} left: {cause}")
        if lost:
            progress.warn(f"A worker was lost ({lost}). Its videos go to the others.")
    return extracted


def _round(job: Job, meter: Meter, progress: Progress) -> tuple[int, str | None]:
    """Let workers go through the list once. Returns how many videos they wrote, and why a worker was lost."""
    devices = [] if job.compute.ray_address else worker_devices(job)
    if len(devices) == 1:
        return work(job, None, meter.reach, progress)[0], None
    with ray_workers(job) if job.compute.ray_address else local_workers(job, devices) as workers:
        unsettled = job.videos
        while wait(workers, _POLL_SECONDS).not_done:
            unsettled = _observe(job, unsettled, meter)
            for worker in workers:
                _loss(worker)
        if lost := next(filter(None, map(_loss, workers)), None):
            # A lost worker can't say what it wrote, but the files can.
            return sum(map(job.is_written, job.videos)), lost
        for warning in dict.fromkeys(warning for worker in workers for warning in worker.result()[1]):
            progress.warn(warning)
        return sum(worker.result()[0] for worker in workers), None


def _await_others(job: Job, meter: Meter, progress: Progress) -> list[VideoFile]:
    """Wait while other commands hold all that is left. Returns the videos that are still to do."""
    left, has_said = _observe(job, job.videos, meter), False
    while left and set(map(job.claim_name, left)) <= live_claims(job.store.claims).keys():
        if not has_said:
            progress.say(f"Waiting for another process, which is extracting {counted(len(left), 'video')}.")
            has_said = True
        time.sleep(_POLL_SECONDS)
        left = _observe(job, left, meter)
    return _observe(job, left, meter)


def _observe(job: Job, videos: Sequence[VideoFile], meter: Meter) -> list[VideoFile]:
    """Update the meter from the manifest and the claims. Returns the videos that are not settled."""
    job.store.workspace.manifest.refresh()
    underway, unsettled = live_claims(job.store.claims), []
    for video in videos:
        if job.is_settled(video):
            meter.reach(video)
        else:
            meter.reach(video, underway.get(job.claim_name(video), 0.0))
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
