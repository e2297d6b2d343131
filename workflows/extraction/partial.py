"""Computing some of the rows of some videos in this process, and keeping them as partial features."""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from extractors.backbones import Backbone, load_backbone
from extractors.chosen_rows import compute_rows
from extractors.errors import VideoError
from grounding.coarse_to_fine import coarse_rows
from grounding.timecodes import format_duration
from workflows.extraction.picture import check_finite
from workflows.features.partial import KeptRows, PartialFeatures, PartialStore
from workflows.features.store import FeatureSet
from workflows.workspace.context import Context
from workflows.workspace.progress import counted
from workflows.workspace.videos import VideoFile

_SAVE_EVERY_SECONDS = 10.0


class PartialExtraction:
    """A video that turns out to need the full pass is dropped silently, since that pass reports the cause."""

    def __init__(self, context: Context, features: FeatureSet, videos: Iterable[VideoFile]) -> None:
        assert features.kind.recipe is not None, "an extracted set has a recipe"
        self._context, self._recipe, self._store = context, features.kind.recipe, PartialStore(features)
        self._videos = {video.id: video for video in videos}
        self._decoder = context.decoder()
        self.kept: dict[str, KeptRows] = {}
        # Called now and then, when a video has more rows.
        self.on_rows: Callable[[PartialFeatures], None] = lambda features: None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._decoder.close()

    @property
    def can_save(self) -> bool:
        return not self._store.is_temporary

    def features(self, video_id: str) -> PartialFeatures:
        return PartialFeatures.of(self._videos[video_id], self._store.features, self.kept[video_id])

    def coarse_pass(self, durations_seconds: Mapping[str, float]) -> None:
        self.kept = {id_: own.kept for id_, own in self._store.searchable(self._videos.values()).items()}
        if not (unseen := [id_ for id_ in self._videos if id_ not in self.kept]):
            return
        progress, seconds = self._context.progress, sum(durations_seconds[id_] for id_ in unseen)
        progress.say(
            f"Coarse pass over {counted(len(unseen), 'video')} ({format_duration(seconds)}) with {self._recipe}."
        )
        with progress.task("Coarse pass", seconds, "s of video") as advance:
            for id_ in unseen:
                if kept := self._store.load(id_) or self._plan(self._videos[id_]):
                    self.kept[id_], share = kept, durations_seconds[id_] / len(kept.sparse)
                    advance(share * (len(kept.sparse) - len(kept.lacking(kept.sparse))))
                    self.ensure(id_, kept.sparse, lambda rows: advance(share * rows))  # noqa: B023

    def ensure(self, video_id: str, numbers: np.ndarray, advance: Callable[[int], None]) -> None:
        """Compute those of the rows that are not kept yet."""
        if video_id not in self.kept or not len(numbers := self.kept[video_id].lacking(numbers)):
            return
        video, saved_at = self._videos[video_id], time.monotonic()
        digests, rows = list[bytes](), list[np.ndarray]()

        def save() -> None:
            nonlocal numbers, saved_at
            done, numbers = np.split(numbers, [len(rows)])
            as_array = np.frombuffer(b"".join(digests), np.uint8).reshape(len(rows), -1)
            self.kept[video_id] = self.kept[video_id].plus(done, as_array, np.stack(rows))
            del digests[:], rows[:]
            self._save(video)
            saved_at = time.monotonic()

        try:
            for new_digests, new_rows in compute_rows(self._decoder, Path(video.path), self._backbone, numbers):
                check_finite(new_rows, self._recipe, video)
                digests += new_digests
                rows += list(new_rows)
                advance(len(new_rows))
                if time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
                    save()
                    self.on_rows(self.features(video_id))
        except VideoError:
            if rows:
                save()
            del self.kept[video_id]
        finally:
            if rows:  # Also after Ctrl-C.
                save()

    def _plan(self, video: VideoFile) -> KeptRows | None:
        with suppress(VideoError):
            rows = self._decoder.list_rows(Path(video.path), self._recipe.sampling)
            return KeptRows.none_yet(rows.spans_seconds, coarse_rows(rows.follows_key_frame), self._recipe.dimension)
        return None

    def _save(self, video: VideoFile) -> None:
        warning = f"The workspace {self._context.workspace.root} is read-only, so these rows won't be kept."
        self._store.or_temporarily(
            lambda: self._store.save(video, self.kept[video.id]), lambda: self._context.progress.warn(warning)
        )

    @cached_property
    def _backbone(self) -> Backbone:
        compute, workspace = self._context.compute, self._context.workspace
        weights = compute.weights_for(workspace, self._recipe)
        backbone = load_backbone(self._recipe, weights=weights, device=compute.device, fast=compute.fast)
        compute.remember_weights(workspace, self._recipe)
        for warning in backbone.warnings:
            self._context.progress.warn(warning)
        return backbone
