"""Bring a list of videos' features up to date."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from extractors.backbones import ensure_weights, has_text_tower
from extractors.errors import Option, Remedy
from extractors.recipe import Recipe
from grounding.timecodes import format_duration
from workflows.features.extraction.frame_rates import show_warnings
from workflows.features.extraction.meter import Meter, estimate_durations
from workflows.features.extraction.rounds import Rounds
from workflows.features.extraction.task import Task
from workflows.features.extraction.worker import Job, work
from workflows.features.store import FeatureKind, FeatureSet, usable
from workflows.features.tracks import with_picture
from workflows.library.scan import Failure, VideoFile
from workflows.workspace.context import Context
from workflows.workspace.progress import Progress, counted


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
    ensure_backbone(job)
    features.create()
    for video in job.videos:
        features.remove_if_damaged(job.key(video))
    durations = estimate_durations(job.videos, features.workspace.frame_rates())
    total_seconds = sum(durations.values())
    manner = ", the fast way" if job.compute.fast else ""
    progress.say(
        f"Extracting {counted(len(job.videos), 'video')} ({format_duration(total_seconds)}) with {job.recipe}{manner}."
    )

    def advise() -> None:
        if not has_text_tower(job.recipe.backbone):
            progress.say(
                f"{job.recipe.backbone} features answer only after training on labels.",
                Remedy("Those of {} answer at once.", Option("backbone", "siglip2")),
            )

    with progress.task("Extracting", total_seconds, "s of video") as advance:
        return Rounds(
            Task(job, work, ensure_backbone, uses_gpus=job.recipe.backbone != "pixels"),
            features.workspace,
            is_settled=lambda video: job.is_settled(features, video),
            is_written=lambda video: features.path(job.key(video)).exists(),
            meter=Meter(durations, progress, advance, on_long_job=advise),
            progress=progress,
        ).run()


def ensure_backbone(job: Job) -> None:
    ensure_weights(job.recipe, job.compute.weights)
