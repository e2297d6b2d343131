"""Videos' features as timelines: extracted if they are missing, and again if they turn out damaged."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from extractors.errors import DamagedFileError
from grounding.samples import Timeline
from workflows.features.extraction.stage import extract_videos
from workflows.features.store import FeatureFile, FeatureSet, usable
from workflows.library.scan import Failure, VideoFile
from workflows.workspace.context import Context
from workflows.workspace.errors import PipelineError

_MOST_CACHED_BYTES = 2 * 2**30
# Feature files end within a window or two of their video.
_SLACK_ROWS = 2.0


@dataclass(frozen=True)
class Source:
    """Where a video's rows are."""

    video: VideoFile
    stored: FeatureFile
    duration_seconds: float

    @property
    def identity(self) -> tuple[str, float]:
        return self.stored.fingerprint, self.duration_seconds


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


def extracted_sources(
    context: Context, features: FeatureSet, videos: Sequence[VideoFile]
) -> tuple[dict[str, Source], list[Failure]]:
    """A source for each video, by id. Those without features are extracted first, if their file is still there."""
    fast, stored, failures = context.compute.fast, features.stored(), []
    lacking = [video for video in videos if not usable(stored, video.id, fast) and Path(video.path).exists()]
    if lacking and features.kind.recipe:
        failures = extract_videos(context, features.kind.recipe, lacking).failed
        stored = features.stored()
    found = ((video, usable(stored, video.id, fast)) for video in videos)
    return {video.id: Source(video, own, own.duration_seconds or 0.0) for video, own in found if own}, failures


def imported_source(stored: FeatureFile, labelled_seconds: float | None) -> Source | None:
    """Imported rows over the duration that the labels give, or that their stride does. None if neither is known."""
    own = stored.duration_seconds
    agree = own and labelled_seconds and abs(own - labelled_seconds) <= _SLACK_ROWS * own / stored.row_count
    duration = labelled_seconds if agree or not own else own
    return Source(VideoFile(stored.video, stored.key), stored, duration) if duration else None


def load_timeline(context: Context, features: FeatureSet, source: Source) -> Timeline:
    try:
        timeline = features.load(source.stored.key)
    except (DamagedFileError, FileNotFoundError) as error:
        timeline = _extract_again(context, features, source, error)
    if source.stored.duration_seconds is None:
        return Timeline.evenly(timeline.rows, source.duration_seconds)
    if timeline.duration_seconds == source.duration_seconds:
        return timeline
    count = int(np.searchsorted(timeline.spans_seconds[:, 0], source.duration_seconds))
    spans = timeline.spans_seconds[:count].copy()
    spans[-1, 1] = source.duration_seconds
    return Timeline(timeline.rows[:count], spans, source.duration_seconds)


def _extract_again(context: Context, features: FeatureSet, source: Source, error: Exception) -> Timeline:
    cause = f"The features of {source.video.path} are damaged or gone"
    if features.kind.imported or features.kind.recipe is None:
        raise PipelineError(f"{cause}. Run the same `pipeline import` again: it redoes only this video.") from error
    if not Path(source.video.path).exists():
        raise PipelineError(f"{cause}, and so is the video. Run `pipeline extract` on where it is now.") from error
    context.progress.say(f"{cause}, and are extracted again.")
    same_way = replace(context, compute=replace(context.compute, fast=source.stored.key != source.video.id))
    for failure in extract_videos(same_way, features.kind.recipe, [source.video]).failed:
        raise PipelineError(str(failure)) from error
    return features.load(source.stored.key)
