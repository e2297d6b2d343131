"""Finds shot boundaries in thumbnails: all of a video's while it is decoded, or one that is roughly known."""

import itertools
from array import array
from collections.abc import Iterator
from contextlib import closing

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from extractors.video.decoding.display import has_alpha
from extractors.video.decoding.index import FrameIndex
from extractors.video.decoding.seeking import play_from
from extractors.video.decoding.source import Source
from extractors.video.messages import MediaFile

# A change is the mean difference of two thumbnails, from 0 to 255. A cut's is at least this.
_LEAST_CHANGE = 8.0

# Anything briefer is a flash.
_SHORTEST_SHOT_SECONDS = 0.3
# A cut changes the picture this many times more than the motion within these seconds of it.
_LEAD_OVER_MOTION = 2.0
_MOTION_SECONDS = 0.4
# A thumbnail has this many cells a side, and each cell is the mean of this many pixels a side.
_CELLS = 8
_HIGHEST_FRAME_RATE = 240

_SEARCH_SIDE = 16
_SEARCH_LEAD = 1.5


class ShotDetector:
    """Is shown every frame in order, and keeps three numbers for each."""

    def __init__(self, source: Source, index: FrameIndex) -> None:
        self._source, self._reformatter = source, VideoReformatter()
        rate = min(_HIGHEST_FRAME_RATE, 1 / np.median(np.diff(index.times_seconds, append=index.duration_seconds)))
        self._shortest_shot = max(2, round(_SHORTEST_SHOT_SECONDS * rate))
        self._motion_frames = max(3, round(_MOTION_SECONDS * rate))
        # The latest thumbnails, oldest first.
        self._recent = np.empty((0, 3 * _CELLS**2), np.float32)
        self._times = array("d")
        # From the frame before; and the least between any two nearby frames on either side, which a flash leaves small.
        self._changes, self._lasting_changes = array("f"), array("f")

    def see(self, time_seconds: float, frame: av.VideoFrame) -> None:
        pixels = _shrink(self._source, self._reformatter, frame, _CELLS**2, "POINT")
        strips = pixels.reshape(_CELLS, _CELLS, -1).sum(axis=1)
        thumbnail = strips.reshape(_CELLS**2, _CELLS, 3).sum(axis=1).reshape(1, -1) / _CELLS**2
        changes = np.abs(self._recent - thumbnail).mean(axis=1)
        self._recent = np.concatenate([self._recent, thumbnail])[-self._shortest_shot :]
        self._times.append(time_seconds)
        self._changes.append(changes[-1] if len(changes) else 0.0)
        self._lasting_changes.append(self._changes[-1])
        if len(changes):
            lasting = np.asarray(self._lasting_changes)[-len(changes) :]
            np.minimum(lasting, np.minimum.accumulate(changes), out=lasting)

    def boundaries_seconds(self) -> np.ndarray:
        """When the first frame of each shot but the first is shown."""
        changes, lasting = np.asarray(self._changes), np.asarray(self._lasting_changes)
        reach, cuts = self._motion_frames, [0]
        for at in np.flatnonzero(lasting[: len(lasting) - self._shortest_shot + 1] >= _LEAST_CHANGE).tolist():
            # The second largest, since the largest may be another cut, and a mean is too low where frames repeat.
            motion = sorted([0.0, *changes[max(0, at - reach) : at], *changes[at + 1 : at + 1 + reach]])[-2]
            if lasting[at] >= _LEAD_OVER_MOTION * motion and at - cuts[-1] >= self._shortest_shot:
                cuts.append(at)
        return np.asarray(self._times)[cuts[1:]]


def find_shot_boundary(file: MediaFile, start_seconds: float, end_seconds: float) -> Iterator[float | None]:
    """When the first frame after the cut is shown. None for motion, a fade, a flash or several cuts."""
    source, reformatter, times, thumbnails = Source(file), VideoReformatter(), [], []
    with closing(play_from(source, start_seconds)) as frames:
        for time, frame in itertools.takewhile(lambda timed: timed[0] <= end_seconds + source.rounding_seconds, frames):
            times.append(time)
            thumbnails.append(_shrink(source, reformatter, frame, _SEARCH_SIDE, "AREA"))
    changes = [float(np.abs(after - before).mean()) for before, after in itertools.pairwise(thumbnails)]
    largest, second, *_ = sorted([*changes, 0.0, 0.0], reverse=True)
    yield times[changes.index(largest) + 1] if largest >= max(_LEAST_CHANGE, _SEARCH_LEAD * second) else None


def _shrink(source: Source, reformatter: VideoReformatter, frame: av.VideoFrame, side: int, method: str) -> np.ndarray:
    if has_alpha(frame):
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(source.display.rgb(frame)), format="rgb24")
    small = reformatter.reformat(frame, side, side, "rgb24", interpolation=method, threads=1)
    return small.to_ndarray().astype(np.float32)
