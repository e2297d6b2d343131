"""Which span each row covers, and which frames make it. Pure arithmetic, the same for every decoder."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from extractors.errors import VideoError
from extractors.video.formats import MAX_SAMPLED_FRAMES

if TYPE_CHECKING:
    from extractors.recipe import Sampling

# Containers round times, so the same video can last a millisecond longer in one of them. That must not add a row.
_SLIVER_SECONDS = 0.002


def row_spans(duration_seconds: float, sampling: Sampling) -> np.ndarray:
    """(rows, 2) spans of one stride each that tile the video. The last ends with it."""
    rows = max(1.0, (duration_seconds - _SLIVER_SECONDS) / sampling.stride_seconds)
    if rows * sampling.frames_per_window > MAX_SAMPLED_FRAMES:
        raise VideoError(
            f"a row every {sampling.stride_seconds:g} s would sample more than the limit of "
            f"{MAX_SAMPLED_FRAMES:,} frames. Use a longer stride."
        )
    edges = np.append(np.arange(math.ceil(rows)) * sampling.stride_seconds, duration_seconds)
    return np.stack([edges[:-1], edges[1:]], axis=1)


def window_times(spans_seconds: np.ndarray, sampling: Sampling) -> np.ndarray:
    """(rows, frames per window) times, centred on each span. Some may lie outside the video."""
    steps = np.arange(sampling.frames_per_window) - (sampling.frames_per_window - 1) / 2
    return spans_seconds.mean(axis=1, keepdims=True) + steps / sampling.frames_per_second


def shown_at(frame_times_seconds: np.ndarray, times_seconds: np.ndarray, rounding_seconds: float) -> np.ndarray:
    """The number of the frame on screen at each time. A frame is shown from its own time, and the ends are held."""
    return np.maximum(np.searchsorted(frame_times_seconds, times_seconds + rounding_seconds, side="right") - 1, 0)
