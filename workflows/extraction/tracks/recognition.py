"""Recognising a track's words in many videos, with the same workers as the picture's features."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from extractors.devices import usable_threads
from extractors.errors import ExtractorError, VideoError
from extractors.video import DecoderProcess
from grounding.timecodes import format_duration
from workflows.extraction.job import Job, OnProgress, Outcomes
from workflows.extraction.meter import Meter
from workflows.extraction.rounds import run_job
from workflows.extraction.tracks.recipe import TrackRecipe
from workflows.extraction.tracks.registry import track_set
from workflows.extraction.tracks.store import TrackRecord, TrackSet
from workflows.workspace.context import Context
from workflows.workspace.errors import is_read_only
from workflows.workspace.progress import Progress, counted
from workflows.workspace.videos import VideoFile


@dataclass(frozen=True)
class TrackJob(Job):
    store: TrackSet
    recipe: TrackRecipe
    # By id, what each video's file holds.
    held: Mapping[str, TrackRecord]

    def made_from(self, video: VideoFile) -> str:
        return self.held[video.id].made_from

    def is_done(self, video: VideoFile) -> bool:
        return self.store.find(video.id, self.made_from(video)) is not None

    def ensure_model(self) -> None:
        self.recipe.ensure_model()

    def prepare_store(self) -> None:
        self.store.create(str(self.recipe))

    def process(
        self, videos: Iterator[VideoFile], threads: int | None, on_progress: OnProgress, warn: Callable[[str], None]
    ) -> Outcomes:
        reader = self.recipe.reader(threads or usable_threads())
        with DecoderProcess(self.store.workspace.frame_rates()) as decoder:
            for video in videos:
                duration = self.held[video.id].duration_seconds
                try:
                    lines = reader.read(decoder, Path(video.path).absolute(), duration, partial(on_progress, video))
                except VideoError as error:
                    yield video, error.reason
                else:
                    self.store.write(video.id, video.path, self.made_from(video), duration, [lines])
                    yield video, None


def recognise_missing(
    context: Context, recipe: TrackRecipe, videos: Sequence[VideoFile], held: Mapping[str, TrackRecord]
) -> dict[str, str]:
    """Returns the errors by id. Identical copies are done once. A missing model is tried again by the next call."""
    tracks = track_set(context.workspace, recipe.id)
    missing = {v.id: v for v in videos if v.is_on_disk and not tracks.find(v.id, held[v.id].made_from)}
    compute = replace(context.compute, device="cpu")
    job = TrackJob(tracks, list(missing.values()), compute, recipe, {id_: held[id_] for id_ in missing})
    if compute.may_extract and (pending := job.pending()):
        try:
            _run(replace(job, videos=pending), context.progress)
        except ExtractorError as error:
            context.progress.warn(f"{recipe.title} is not recognised. {error.reason}", error.remedy)
            cause = f"{recipe.title} is not recognised, since {recipe.model} could not be loaded."
            return {video.id: cause for video in pending if not job.is_done(video)} | job.errors()
        except OSError as error:
            if len(pending) == 1 or not is_read_only(error):
                raise
            context.progress.warn(
                f"The workspace {context.workspace.root} is read-only, so nothing more is recognised."
            )
    return job.errors()


def _run(job: TrackJob, progress: Progress) -> None:
    durations = {video.id: job.held[video.id].duration_seconds for video in job.videos}
    seconds, videos = sum(durations.values()), counted(len(job.videos), "video")
    progress.say(f"{job.recipe.activity} {videos} ({format_duration(seconds)}) with {job.recipe}.")

    def warn() -> None:
        progress.warn(f"The workspace {job.store.workspace.root} is read-only, so these words won't be kept.")

    with progress.task("Recognising", seconds, "s of video") as advance:
        # A whole library takes too long to recognise for one command's use.
        run_job(job, Meter(durations, progress, advance), progress, warn if len(job.videos) == 1 else None)
