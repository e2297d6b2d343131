"""Recognising speech and text on screen, with the same claims and the same workers as the picture's features."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from extractors.errors import VideoError
from extractors.timed_text.on_screen import ScreenReader
from extractors.timed_text.speech import SpeechRecogniser
from extractors.video import DecoderProcess
from grounding.timecodes import format_duration
from workflows.features.extraction.meter import Meter
from workflows.features.extraction.rounds import Rounds
from workflows.features.extraction.task import Task
from workflows.features.tracks.recipes import TrackRecipe
from workflows.features.tracks.store import TrackRecord, TrackSet
from workflows.library.scan import VideoFile
from workflows.workspace.claims import Claims
from workflows.workspace.context import Compute, Context
from workflows.workspace.errors import is_read_only
from workflows.workspace.folder import WorkspaceFolder
from workflows.workspace.progress import SILENT, Progress, counted

_DOING = {"speech": "Listening to", "text": "Reading the text in"}


@dataclass(frozen=True)
class TrackJob:
    root: Path
    recipe: TrackRecipe
    videos: Sequence[VideoFile]
    compute: Compute
    # By id, what each video's file holds.
    held: Mapping[str, TrackRecord]

    def claim_name(self, video: VideoFile) -> str:
        return f"{self.recipe.id}.{video.id}"

    def is_written(self, tracks: TrackSet, video: VideoFile) -> bool:
        return tracks.find(video.id, self.held[video.id].made_from) is not None

    def is_settled(self, tracks: TrackSet, video: VideoFile) -> bool:
        return self.is_written(tracks, video) or tracks.error(video.id, self.held[video.id].made_from) is not None


def recognise(
    context: Context, recipe: TrackRecipe, videos: Sequence[VideoFile], held: Mapping[str, TrackRecord]
) -> None:
    """Write each video's track, or record why it failed. Raises an `ExtractorError` if the model can't be had."""
    workspace, progress = context.workspace, context.progress
    tracks, held = TrackSet(workspace, recipe.id), {video.id: held[video.id] for video in videos}
    job = TrackJob(workspace.root, recipe, videos, replace(context.compute, device="cpu"), held)
    durations = {id_: record.duration_seconds for id_, record in held.items()}
    total_seconds = sum(durations.values())
    progress.say(
        f"{_DOING[recipe.track]} {counted(len(videos), 'video')} ({format_duration(total_seconds)}) with {recipe}."
    )
    with progress.task("Recognising", total_seconds, "s of video") as advance:
        meter = Meter(durations, progress, advance)
        try:
            tracks.create(str(recipe))
            task = Task(job, work, _ensure_model, uses_gpus=False)
            settled, written = partial(job.is_settled, tracks), partial(job.is_written, tracks)
            Rounds(task, workspace, settled, written, meter, progress).run()
        except OSError as error:
            if not is_read_only(error):
                raise
            if len(videos) > 1:
                progress.warn(f"The workspace {workspace.root} is read-only, so nothing more is recognised.")
                return
            progress.warn(f"The workspace {workspace.root} is read-only, so these words won't be kept.")
            with context.decoder() as decoder:
                _recognise_one(job, tracks, recipe.reader(None), decoder, videos[0], partial(meter.reach, videos[0]))


def work(
    job: TrackJob,
    threads: int | None = None,
    on_progress: Callable[[VideoFile, float], None] | None = None,
    progress: Progress = SILENT,
) -> tuple[int, list[str]]:
    """Recognise whichever of the job's videos nobody else has taken. Returns how many were written."""
    workspace = WorkspaceFolder(job.root)
    tracks, written = TrackSet(workspace, job.recipe.id), 0

    def reached(video: VideoFile, seconds: float) -> None:
        claims.report(job.claim_name(video), seconds)
        if on_progress:
            on_progress(video, seconds)

    reader = job.recipe.reader(threads)
    with Claims(workspace.claims) as claims, DecoderProcess(workspace.frame_rates()) as decoder:
        for video in job.videos:
            if not job.is_settled(tracks, video) and claims.take(job.claim_name(video)):
                workspace.manifest.refresh()
                if not job.is_settled(tracks, video):
                    written += _recognise_one(job, tracks, reader, decoder, video, partial(reached, video))
                claims.release(job.claim_name(video))
    return written, []


def _recognise_one(
    job: TrackJob,
    tracks: TrackSet,
    reader: SpeechRecogniser | ScreenReader,
    decoder: DecoderProcess,
    video: VideoFile,
    reached: Callable[[float], None],
) -> bool:
    held = job.held[video.id]
    try:
        lines = reader.read(decoder, Path(video.path).absolute(), held.duration_seconds, reached)
    except VideoError as error:
        tracks.fail(video.id, video.path, held.made_from, error.reason)
        return False
    tracks.write(video.id, video.path, held.made_from, held.duration_seconds, [lines])
    return True


def _ensure_model(job: TrackJob) -> None:
    job.recipe.ensure_model()
