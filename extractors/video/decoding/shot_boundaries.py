"""Finds the exact time of a shot boundary that is known to within about a second."""

import itertools
from contextlib import closing

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from extractors.video.decoding.display import has_alpha
from extractors.video.decoding.seeking import play_from
from extractors.video.decoding.source import Source

_THUMBNAIL_SIDE = 16
# The mean difference of two thumbnails, from 0 to 255, and how far it must stand out from the next largest.
_LEAST_CHANGE = 8.0
_LEAST_LEAD = 1.5


def find_shot_boundary(source: Source, start_seconds: float, end_seconds: float) -> float | None:
    """When the first frame after the cut is shown. None for motion, a fade, a flash or several cuts."""
    shrink, times, thumbnails = VideoReformatter().reformat, [], []
    with closing(play_from(source, start_seconds)) as frames:
        for time, frame in itertools.takewhile(lambda timed: timed[0] <= end_seconds + source.rounding_seconds, frames):
            if has_alpha(frame):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(source.display.rgb(frame)), format="rgb24")
            small = shrink(frame, _THUMBNAIL_SIDE, _THUMBNAIL_SIDE, "rgb24", interpolation="AREA", threads=1)
            times.append(time)
            thumbnails.append(small.to_ndarray().astype(np.float32))
    changes = [float(np.abs(after - before).mean()) for before, after in itertools.pairwise(thumbnails)]
    largest, second, *_ = sorted([*changes, 0.0, 0.0], reverse=True)
    return times[changes.index(largest) + 1] if largest >= max(_LEAST_CHANGE, _LEAST_LEAD * second) else None
