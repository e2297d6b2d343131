"""Bring a list of videos' features up to date, whoever ends up doing the work."""

import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from extractors.backbones import ensure_weights
from extractors.errors import ExtractorError
from extractors.recipe import Recipe
from grounding.timecodes import format_duration
from workflows.features.extraction.frame_rates import show_warnings
from workflows.features.extraction.local_workers import local_workers, worker_devices
from workflows.features.extraction.meter import Meter, estimate_durations
from workflows.features.extraction.ray_workers import ray_cluster, ray_workers
from workflows.features.extraction.worker import Job, work
from workflows.features.store import FeatureKind, FeatureSet, usable
from workflows.features.tracks import with_picture
from workflows.library.scan import Failure, VideoFile
from workflows.workspace.claims import live_claims
from workflows.workspace.context import Context
from workflows.workspace.errors import PipelineError
from workflows.workspace.progress import Progress, counted

_POLL_SECONDS = 0.5
_MOST_ROUNDS_WITHOUT_GAIN = 3


@dataclass(frozen=True)
class Extraction:
    """How many videos were extracted, and how many had their features already."""

    # The feature set's id.
    features: str
    backbone: str
    extracted: int
    cached: int
    failed: tuple[Failure, ...]
    # How many videos have words from each source: "subtitles", and where switched on "recognised" and "on screen".
    tracks: dict[str, int] = field(default_factory=dict, hash=False)


def extract_videos(context: Context, recipe: Recipe, videos: Sequence[VideoFile]) -> Extraction:
    """Extract what is missing. Identical copies are done once, and a failure stands until a retry is asked for."""
    workspace, compute, progress = context.workspace, context.compute, context.progress
    videos = with_picture(context, videos)
    features = FeatureSet(workspace, FeatureKind.of(recipe))
    stored = features.stored()
    missing = {video.id: video for video in reversed(videos) if not usable(stored, video.id, compute.fast)}
    job = Job(workspace.root, recipe, [], replace(compute, weights=compute.weights_for(workspace, recipe)))
    if compute.retry_failed:
        entries = {id_: workspace.manifest.get("extract", features.item(job.key(v))) for id_, v in missing.items()}
        job = replace(job, forgiven={id_: entry.time for id_, entry in entries.items() if entry})
    pending = [video for video in missing.values() if job.error(features, video) is None]
    extracted = _run(replace(job, videos=pending), features, progress) if pending else 0
    compute.remember_weights(workspace, recipe)

    for video in pending:
        if done := features.find(video.id, compute.fast):
            show_warnings(context, video, done)
    errors = {video.id: job.error(features, video) for video in missing.values()}
    failed = [Failure(video.path, error) for video in videos if (error := errors.get(video.id))]
    return Extraction(recipe.id, recipe.backbone, extracted, len(videos) - extracted - len(failed), tuple(failed))


def _run(job: Job, features: FeatureSet, progress: Progress) -> int:
    ensure_weights(job.recipe, job.compute.weights)
    features.create()
    for video in job.videos:
        features.remove_if_damaged(job.key(video))
    durations = estimate_durations(job.videos, features.workspace.frame_rates())
    # Long videos first, so that no worker is left alone with one at the end.
    pending = sorted(job.videos, key=lambda video: (-durations[video.id], video.path))
    total_seconds = sum(durations.values())
    manner = ", the fast way" if job.compute.fast else ""
    progress.say(
        f"Extracting {counted(len(pending), 'video')} ({format_duration(total_seconds)}) with {job.recipe}{manner}."
    )

    extracted = rounds_without_gain = 0
    with (
        ray_cluster(job.compute.ray_address) if job.compute.ray_address else nullcontext(),
        progress.task("Extracting", total_seconds, "s of video") as advance,
    ):
        meter = Meter(job.recipe, durations, progress, advance)
        while pending:
            written, lost = _round(replace(job, videos=pending), features, meter, progress)
            extracted += written
            left = _await_others(replace(job, videos=pending), features, meter, progress)
            rounds_without_gain = rounds_without_gain + 1 if len(left) == len(pending) else 0
            if rounds_without_gain == _MOST_ROUNDS_WITHOUT_GAIN:
                cause = lost or f"nothing could be recorded in {job.root}; is its disk full or read-only?"
                raise PipelineError(f"Extraction gets no further, with {counted(len(left), 'video')} left: {cause}")
            if lost:
                progress.warn(f"A worker was lost ({lost}). Its videos go to the others.")
            pending = left
    return extracted


def _round(job: Job, features: FeatureSet, meter: Meter, progress: Progress) -> tuple[int, str | None]:
    """Let workers go through the list once. Returns how many videos they wrote, and why a worker was lost."""
    devices = [] if job.compute.ray_address else worker_devices(job)
    if len(devices) == 1:
        return work(job, on_rows=meter.reach, progress=progress)[0], None
    with ray_workers(job) if job.compute.ray_address else local_workers(job, devices) as workers:
        unsettled = list(job.videos)
        while wait(workers, _POLL_SECONDS).not_done:
            unsettled = _observe(replace(job, videos=unsettled), features, meter)
            for worker in workers:
                _loss(worker)
        if lost := next(filter(None, map(_loss, workers)), None):
            # A lost worker can't say what it wrote, but the files can.
            return sum(features.path(job.key(video)).exists() for video in job.videos), lost
        for warning in dict.fromkeys(warning for worker in workers for warning in worker.result()[1]):
            progress.warn(warning)
        return sum(worker.result()[0] for worker in workers), None


def _loss(worker: Future[Any]) -> str | None:
    """Why a worker died. An error that would stop any other worker as well is raised."""
    if not worker.done() or (error := worker.exception()) is None:
        return None
    cause = getattr(error, "cause", error)  # Ray wraps what a task raised.
    if isinstance(cause, ExtractorError | OSError):
        raise cause
    return f"{type(cause).__name__}: {str(cause).strip().partition(chr(10))[0]}"


def _await_others(job: Job, features: FeatureSet, meter: Meter, progress: Progress) -> list[VideoFile]:
    """Wait while other commands hold all that is left. Returns the videos that are still to do."""
    left, has_said = _observe(job, features, meter), False
    while left and {job.claim_name(video) for video in left} <= live_claims(features.workspace.claims).keys():
        if not has_said:
            progress.say(f"Waiting for another process, which is extracting {counted(len(left), 'video')}.")
            has_said = True
        time.sleep(_POLL_SECONDS)
        left = _observe(replace(job, videos=left), features, meter)
    return _observe(replace(job, videos=left), features, meter)


def _observe(job: Job, features: FeatureSet, meter: Meter) -> list[VideoFile]:
    """Move the meter to where the workspace says that the work stands. Returns the videos that are not settled."""
    features.workspace.manifest.refresh()
    underway, unsettled = live_claims(features.workspace.claims), []
    for video in job.videos:
        if job.is_settled(features, video):
            meter.reach(video)
        else:
            meter.reach(video, underway.get(job.claim_name(video), 0.0))
            unsettled.append(video)
    return unsettled
