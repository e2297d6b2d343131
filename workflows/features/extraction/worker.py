"""The work of extraction, the same in this process, in a joblib worker and on a Ray node.

Every worker gets the whole list and claims the next free video, so the shared folder is the only queue.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from extractors.backbones import load_backbone
from extractors.backbones.reuse import Reusing
from extractors.errors import ExtractorError
from extractors.recipe import Recipe
from extractors.storage.hdf5 import Spool
from extractors.stream import Failed, Finished, Rows, extract_rows
from workflows.features.partial import PartialStore
from workflows.features.store import FeatureFile, FeatureKind, FeatureSet, Shots, key_of
from workflows.library.scan import VideoFile
from workflows.workspace.claims import Claims
from workflows.workspace.context import Compute
from workflows.workspace.folder import WorkspaceFolder
from workflows.workspace.progress import SILENT, Progress

# Someone who asks for rarer rows than this wants few of them, and would get one for nearly every shot.
_LONGEST_STRIDE_FOR_SHOTS = 2.0
# It goes into the search index's key, so it changes with the detector.
_SHOTS_VERSION = "1"


@dataclass(frozen=True)
class Job:
    root: Path
    recipe: Recipe
    videos: Sequence[VideoFile]
    compute: Compute
    # Failures that are to be tried again, with the time of their record.
    forgiven: dict[str, float] = field(default_factory=dict)

    def key(self, video: VideoFile) -> str:
        return key_of(video.id, self.compute.fast)

    def claim_name(self, video: VideoFile) -> str:
        return f"{self.recipe.id}.{self.key(video)}"

    def error(self, features: FeatureSet, video: VideoFile) -> str | None:
        """Why the video failed, unless it deserves another try."""
        entry = features.workspace.manifest.get("extract", features.item(self.key(video)))
        if entry is None or entry.fingerprint != self.compute.decoder or self.forgiven.get(video.id) == entry.time:
            return None
        return entry.error

    def is_settled(self, features: FeatureSet, video: VideoFile) -> bool:
        return self.error(features, video) is not None or features.find(video.id, self.compute.fast) is not None


def work(
    job: Job,
    threads: int | None = None,
    on_rows: Callable[[VideoFile, float], None] | None = None,
    progress: Progress = SILENT,
) -> tuple[int, list[str]]:
    """Extract whichever of the job's videos nobody else has taken.

    Returns how many were written, and the backbone's warnings, since a worker in another process can't show them.
    """
    features = FeatureSet(WorkspaceFolder(job.root), FeatureKind.of(job.recipe))
    compute = job.compute
    backbone = load_backbone(
        job.recipe, weights=compute.weights, device=compute.device, fast=compute.fast, threads=threads
    )
    for warning in backbone.warnings:
        progress.warn(warning)
    video_at = {Path(video.path): video for video in job.videos}
    underway: dict[Path, tuple[Spool, list[np.ndarray], list[Rows]]] = {}
    written, frame_rates = 0, features.workspace.frame_rates()
    extract = partial(
        extract_rows,
        decoder=compute.decoder,
        frame_rates=frame_rates,
        every_shot=_needs_shots(features.kind, job.recipe),
    )
    partials, known, known_of = PartialStore(features), dict[bytes, np.ndarray](), dict[Path, list[bytes]]()

    def with_kept_rows(videos: Iterator[VideoFile]) -> Iterator[Path]:
        for video in videos:
            if kept := partials.load(video.id):
                known.update(own := kept.by_digest())
                known_of[Path(video.path)] = list(own)
            yield Path(video.path)

    with (
        Claims(features.workspace.claims) as claims,
        closing(extract(with_kept_rows(_claimed(job, features, claims)), Reusing(backbone, known))) as events,
    ):
        for event in events:
            video = video_at[event.path]
            if event.path not in underway:
                underway[event.path] = Spool(features.folder), [], []
            rows, spans, shot_rows = underway[event.path]
            if isinstance(event, Rows):
                check_finite(event.rows, job.recipe, video)
            if isinstance(event, Rows) and event.of_shots:
                shot_rows.append(event)
                continue
            if isinstance(event, Rows):
                rows.append(event.rows)
                spans.append(event.spans_seconds)
                claims.report(job.claim_name(video), float(event.spans_seconds[-1, 1]))
                if on_rows:
                    on_rows(video, float(event.spans_seconds[-1, 1]))
                continue
            with closing(underway.pop(event.path)[0]):
                if isinstance(event, Finished):
                    key = job.key(video)
                    rows_id = f"{key}@{frame_rates[video.path]}" if video.path in frame_rates else key
                    shots = _shots(event, shot_rows, rows.shape[1])
                    stored = FeatureFile(
                        key,
                        video.path,
                        rows_id,
                        rows.shape[0],
                        event.duration_seconds,
                        [*event.warnings],
                        _SHOTS_VERSION if shots else "",
                    )
                    how = {**backbone.computed_with, "decoder": event.decoder}
                    features.write(stored, rows, np.concatenate(spans), how, shots)
                    partials.remove(video.id)
                    written += 1
                else:
                    _record_failure(job, features, video, event)
            for digest in known_of.pop(event.path, ()):
                known.pop(digest, None)
            claims.release(job.claim_name(video))
    return written, backbone.warnings


def check_finite(rows: np.ndarray, recipe: Recipe, video: VideoFile) -> None:
    if not np.isfinite(rows).all():
        raise ExtractorError(
            f"{recipe.backbone} gave rows that are not numbers on {video.path}. Are its weights whole?"
        )


def _needs_shots(kind: FeatureKind, recipe: Recipe) -> bool:
    """Only zero-shot and guided models read them, and those need a text tower."""
    sampling = recipe.sampling
    return (
        kind.has_text_tower and sampling.frames_per_window == 1 and sampling.stride_seconds <= _LONGEST_STRIDE_FOR_SHOTS
    )


def _shots(end: Finished, shot_rows: Sequence[Rows], dimension: int) -> Shots | None:
    if end.shot_boundaries_seconds is None:
        return None
    rows = np.array([row for part in shot_rows for row in part.rows], np.float32).reshape(-1, dimension)
    times = np.array([span.mean() for part in shot_rows for span in part.spans_seconds])
    return Shots(np.array(end.shot_boundaries_seconds), rows, times)


def _claimed(job: Job, features: FeatureSet, claims: Claims) -> Iterator[VideoFile]:
    for video in job.videos:
        if features.path(job.key(video)).exists() or not claims.take(job.claim_name(video)):
            continue
        features.workspace.manifest.refresh()
        if job.is_settled(features, video):
            claims.release(job.claim_name(video))
        else:
            yield video


def _record_failure(job: Job, features: FeatureSet, video: VideoFile, failed: Failed) -> None:
    item = features.item(job.key(video))
    features.workspace.manifest.record("extract", item, "failed", job.compute.decoder, failed.error, video=video.path)
