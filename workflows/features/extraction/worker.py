"""The work of extraction, the same in this process, in a joblib worker and on a Ray node.

Every worker gets the whole list and claims the next free video, so the shared folder is the only queue.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from extractors.backbones import load_backbone
from extractors.errors import ExtractorError
from extractors.recipe import Recipe
from extractors.storage.hdf5 import Spool
from extractors.stream import Failed, Finished, Rows, extract_rows
from workflows.features.store import FeatureFile, FeatureKind, FeatureSet, key_of
from workflows.library.scan import VideoFile
from workflows.workspace.claims import Claims
from workflows.workspace.context import Compute
from workflows.workspace.folder import WorkspaceFolder
from workflows.workspace.progress import SILENT, Progress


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
    underway: dict[Path, tuple[Spool, list[np.ndarray]]] = {}
    written, frame_rates = 0, features.workspace.frame_rates()
    with (
        Claims(features.workspace.claims) as claims,
        closing(extract_rows(_claimed(job, features, claims), backbone, compute.decoder, frame_rates)) as events,
    ):
        for event in events:
            video = video_at[event.path]
            if event.path not in underway:
                underway[event.path] = Spool(features.folder), []
            rows, spans = underway[event.path]
            if isinstance(event, Rows) and np.isfinite(event.rows).all():
                rows.append(event.rows)
                spans.append(event.spans_seconds)
                claims.report(job.claim_name(video), float(event.spans_seconds[-1, 1]))
                if on_rows:
                    on_rows(video, float(event.spans_seconds[-1, 1]))
                continue
            if isinstance(event, Rows):
                raise ExtractorError(
                    f"{job.recipe.backbone} gave rows that are not numbers on {video.path}. Are its weights whole?"
                )
            with closing(underway.pop(event.path)[0]):
                if isinstance(event, Finished):
                    key = job.key(video)
                    rows_id = f"{key}@{frame_rates[video.path]}" if video.path in frame_rates else key
                    stored = FeatureFile(
                        key, video.path, rows_id, rows.shape[0], event.duration_seconds, [*event.warnings]
                    )
                    how = {**backbone.computed_with, "decoder": event.decoder}
                    features.write(stored, rows, np.concatenate(spans), how)
                    written += 1
                else:
                    _record_failure(job, features, video, event)
            claims.release(job.claim_name(video))
    return written, backbone.warnings


def _claimed(job: Job, features: FeatureSet, claims: Claims) -> Iterator[Path]:
    for video in job.videos:
        if features.path(job.key(video)).exists() or not claims.take(job.claim_name(video)):
            continue
        features.workspace.manifest.refresh()
        if job.is_settled(features, video):
            claims.release(job.claim_name(video))
        else:
            yield Path(video.path)


def _record_failure(job: Job, features: FeatureSet, video: VideoFile, failed: Failed) -> None:
    item = features.item(job.key(video))
    features.workspace.manifest.record("extract", item, "failed", job.compute.decoder, failed.error, video=video.path)
