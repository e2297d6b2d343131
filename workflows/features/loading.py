"""A video with its features, whether they were extracted or imported. Loading them does nothing else."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from extractors.errors import DamagedFileError
from grounding.samples import Timeline
from workflows.features.store import FeatureFile, FeatureSet
from workflows.workspace.errors import PipelineError
from workflows.workspace.videos import VideoFile

_MOST_CACHED_BYTES = 2 * 2**30
# Feature files end within a window or two of their video.
_SLACK_ROWS = 2.0


class DamagedFeaturesError(PipelineError):
    video: VideoFile


@dataclass(frozen=True)
class VideoFeatures:
    # For imported rows, the library's file of that name if it has one.
    video: VideoFile
    feature_set: FeatureSet
    stored: FeatureFile
    # 0 for imported rows whose duration nothing has told.
    duration_seconds: float

    @property
    def identity(self) -> tuple[str, float]:
        return self.stored.fingerprint, self.duration_seconds

    @property
    def shots_fingerprint(self) -> str:
        """Differs whenever `every_shot` would add other rows to the same uniform ones. "" without shot data."""
        return self.stored.shots

    def lasting(self, labelled_seconds: float | None) -> "VideoFeatures":
        """Imported rows over the duration that labels give, unless that contradicts their stride."""
        own = self.stored.duration_seconds or 0.0
        fits = labelled_seconds and (
            not own or abs(own - labelled_seconds) <= _SLACK_ROWS * own / self.stored.row_count
        )
        return replace(self, duration_seconds=labelled_seconds if fits and labelled_seconds else own)

    def shot_boundaries(self) -> np.ndarray | None:
        """When each shot but the first begins. None if extraction did not look for them, or the file is gone."""
        if self.stored.shots:
            with suppress(DamagedFileError, FileNotFoundError):
                return self.feature_set.shot_boundaries(self.stored.key)
        return None

    def load(self, every_shot: bool = False) -> Timeline:
        """The uniform rows. `every_shot` adds a row for each shot that they missed, and ends rows' spans at cuts."""
        try:
            timeline = self.feature_set.load(self.stored.key, every_shot)
        except (DamagedFileError, FileNotFoundError) as cause:
            error = DamagedFeaturesError(f"The features of {self.video.path} are damaged or gone.")
            error.video = self.video
            raise error from cause
        if self.stored.duration_seconds is None:
            return Timeline.evenly(timeline.rows, self.duration_seconds)
        if timeline.duration_seconds == self.duration_seconds:
            return timeline
        count = int(np.searchsorted(timeline.spans_seconds[:, 0], self.duration_seconds))
        spans = timeline.spans_seconds[:count].copy()
        spans[-1, 1] = self.duration_seconds
        return replace(
            timeline, rows=timeline.rows[:count], spans_seconds=spans, duration_seconds=self.duration_seconds
        )


class TimelineCache:
    """Keeps the most recently used timelines, up to a limit in bytes."""

    def __init__(self) -> None:
        self._kept: OrderedDict[Hashable, Timeline] = OrderedDict()
        self._bytes = 0

    def get(self, key: Hashable, load: Callable[[], Timeline]) -> Timeline:
        if key not in self._kept:
            self._kept[key] = load()
            self._bytes += self._kept[key].rows.nbytes
        self._kept.move_to_end(key)
        while self._bytes > _MOST_CACHED_BYTES and len(self._kept) > 1:
            self._bytes -= self._kept.popitem(last=False)[1].rows.nbytes
        return self._kept[key]
