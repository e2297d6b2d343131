"""The picture's track: running a backbone over whole videos, and storing the rows."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from extractors.backbones import ensure_weights, has_text_encoder, load_backbone
from extractors.backbones.reuse import Reusing
from extractors.errors import ExtractorError, Option, Remedy
from extractors.recipe import Recipe
from extractors.storage.hdf5 import Spool
from extractors.stream import Rows, extract_rows
from extractors.video import Decoded
from extractors.video.formats import ASSUMED_FRAME_RATE_WARNING
from grounding.timecodes import format_duration
from workflows.extraction.job import Job, OnProgress, Outcomes
from workflows.extraction.meter import Meter, estimate_durations
from workflows.extraction.misread import drop_misread
from workflows.extraction.rounds import run_job
from workflows.extraction.tracks import with_picture
from workflows.features.partial import PartialStore
from workflows.features.store import FeatureFile, FeatureKind, FeatureSet, Shots, key_of, usable
from workflows.workspace.artifacts import READING
from workflows.workspace.context import Context
from workflows.workspace.progress import Progress, counted
from workflows.workspace.videos import Failure, VideoFile

# Someone who asks for rarer rows than this wants few of them, and would get one for nearly every shot.
_LONGEST_STRIDE_FOR_SHOTS = 2.0
# It goes into the search index's key, so it changes with the detector.
_SHOTS_VERSION = "1"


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


def extract_videos(context: Context, recipe: Recipe, videos: Sequence[VideoFile], must_keep: bool = True) -> Extraction:
    """Extract what is missing, and identical copies once. Unless `must_keep`, a read-only workspace is no error."""
    workspace, compute = context.workspace, context.compute
    videos = with_picture(context, videos)
    features = FeatureSet(workspace, FeatureKind.of(recipe))
    if must_keep:
        workspace.temporary.pop(features.folder, None)
    drop_misread(context, [features], videos)
    stored = features.stored()
    missing = {video.id: video for video in reversed(videos) if not usable(stored, video.id, compute.fast)}
    weights = compute.weights_for(workspace, recipe)
    job = PictureJob(features, list(missing.values()), replace(compute, weights=weights), recipe)
    pending = job.pending()
    extracted = _run(replace(job, videos=pending), context.progress, must_keep) if pending else 0
    compute.remember_weights(workspace, recipe)

    for video in pending:
        if done := features.find(video.id, compute.fast):
            show_warnings(context, video, done)
    errors = job.errors()
    failed = [Failure(video.path, errors[video.id]) for video in videos if video.id in errors]
    return Extraction(recipe.id, recipe.backbone, extracted, len(videos) - extracted - len(failed), tuple(failed))


def _run(job: "PictureJob", progress: Progress, must_keep: bool) -> int:
    job.ensure_model()
    durations = estimate_durations(job.videos, job.store.workspace.frame_rates())
    total_seconds = sum(durations.values())
    manner = ", the fast way" if job.compute.fast else ""
    progress.say(
        f"Extracting {counted(len(job.videos), 'video')} ({format_duration(total_seconds)}) with {job.recipe}{manner}."
    )

    def advise() -> None:
        if not has_text_encoder(job.recipe.backbone):
            progress.say(
                f"{job.recipe.backbone} features answer only after training on labels.",
                Remedy("Those of {} answer at once.", Option("backbone", "siglip2")),
            )

    def warn() -> None:
        progress.warn(f"The workspace {job.store.workspace.root} is read-only, so these features won't be kept.")

    with progress.task("Extracting", total_seconds, "s of video") as advance:
        return run_job(job, Meter(durations, progress, advance, advise), progress, None if must_keep else warn)


def show_warnings(context: Context, video: VideoFile, stored: FeatureFile) -> None:
    """What the decoder had to say about a video."""
    for warning in stored.warnings:
        remedy = Remedy("State its rate with {}.", Option("frame_rate"))
        context.progress.warn(
            f"{video.path}: {warning.rstrip('.')}.", remedy if ASSUMED_FRAME_RATE_WARNING in warning else None
        )


def check_finite(rows: np.ndarray, recipe: Recipe, video: VideoFile) -> None:
    if not np.isfinite(rows).all():
        raise ExtractorError(
            f"{recipe.backbone} gave rows that are not numbers on {video.path}. Are its weights whole?"
        )


@dataclass
class _Underway:
    """What has been computed of one video. Several are decoded at once."""

    video: VideoFile
    folder: Path
    # Of the pixels whose rows its partial features have already.
    digests: list[bytes]
    spans_seconds: list[np.ndarray] = field(default_factory=list)
    shot_rows: list[Rows] = field(default_factory=list)
    rows_hash: "hashlib._Hash" = field(default_factory=hashlib.sha256)

    @cached_property
    def rows(self) -> Spool:
        return Spool(self.folder)

    def shots(self, end: Decoded) -> Shots | None:
        if end.shot_boundaries_seconds is None:
            return None
        rows = np.array([row for part in self.shot_rows for row in part.rows], np.float32)
        times = np.array([span.mean() for part in self.shot_rows for span in part.spans_seconds])
        return Shots(np.array(end.shot_boundaries_seconds), rows.reshape(-1, self.rows.shape[1]), times)


@dataclass(frozen=True)
class PictureJob(Job):
    store: FeatureSet
    recipe: Recipe

    @property
    def uses_gpus(self) -> bool:
        return self.recipe.backbone != "pixels"

    def key(self, video: VideoFile) -> str:
        return key_of(video.id, self.compute.fast)

    def made_from(self, video: VideoFile) -> str:
        return self.compute.decoder

    def is_done(self, video: VideoFile) -> bool:
        return self.store.find(video.id, self.compute.fast) is not None

    def is_written(self, video: VideoFile) -> bool:
        return self.store.path(self.key(video)).exists()

    def ensure_model(self) -> None:
        ensure_weights(self.recipe, self.compute.weights)

    def prepare_store(self) -> None:
        self.store.create()
        for key in filter(self.store.is_damaged, map(self.key, self.videos)):
            self.store.remove(key)

    def process(
        self, videos: Iterator[VideoFile], threads: int | None, on_progress: OnProgress, warn: Callable[[str], None]
    ) -> Outcomes:
        compute, partials, rates = self.compute, PartialStore(self.store), self.store.workspace.frame_rates()
        backbone = load_backbone(
            self.recipe, weights=compute.weights, device=compute.device, fast=compute.fast, threads=threads
        )
        for warning in backbone.warnings:
            warn(warning)
        underway: dict[Path, _Underway] = {}
        known_rows: dict[bytes, np.ndarray] = {}

        def begin(video: VideoFile) -> Path:
            reusable = kept.by_digest() if (kept := partials.load(video.id)) else {}
            known_rows.update(reusable)
            underway[Path(video.path)] = _Underway(video, self.store.folder, list(reusable))
            return Path(video.path)

        model, shots = Reusing(backbone, known_rows), self._needs_shots()
        events = extract_rows(map(begin, videos), model, decoder=compute.decoder, frame_rates=rates, every_shot=shots)
        with closing(events):
            for event in events:
                own = underway[event.path]
                if isinstance(event, Rows):
                    self._add(own, event, on_progress)
                    continue
                with closing(underway.pop(event.path).rows):
                    if isinstance(event, Decoded):
                        self._write(own, event, backbone.computed_with)
                        partials.remove(own.video.id)
                for digest in own.digests:
                    known_rows.pop(digest, None)
                yield own.video, None if isinstance(event, Decoded) else event.error

    def _add(self, own: _Underway, event: Rows, on_progress: OnProgress) -> None:
        check_finite(event.rows, self.recipe, own.video)
        if event.of_shots:
            own.shot_rows.append(event)
        else:
            own.rows.append(event.rows)
            own.rows_hash.update(event.rows.tobytes())
            own.spans_seconds.append(event.spans_seconds)
            on_progress(own.video, float(event.spans_seconds[-1, 1]))

    def _write(self, own: _Underway, end: Decoded, how: dict[str, str]) -> None:
        key, shots = self.key(own.video), own.shots(end)
        fingerprint, detector = f"{key}:{own.rows_hash.hexdigest()[:16]}", _SHOTS_VERSION if shots else ""
        count, warnings = own.rows.shape[0], list(end.warnings)
        stored = FeatureFile(key, own.video.path, fingerprint, count, end.duration_seconds, warnings, detector)
        how = {**how, **READING, "decoder": end.decoder}
        self.store.write(stored, own.rows, np.concatenate(own.spans_seconds), how, shots)

    def _needs_shots(self) -> bool:
        """Only zero-shot and guided models read them, and those need a text encoder."""
        sampling = self.recipe.sampling
        is_dense = sampling.frames_per_window == 1 and sampling.stride_seconds <= _LONGEST_STRIDE_FOR_SHOTS
        return is_dense and self.store.kind.has_text_encoder
