"""Where the picture changes from second to second, with the frames in which it does."""

from collections.abc import Callable, Iterator

import numpy as np
from PIL import Image

from extractors.video.decoding.index import read_index
from extractors.video.decoding.pyav_reader import read_with_pyav
from extractors.video.decoding.sampling import shown_at
from extractors.video.decoding.source import Source
from extractors.video.track_messages import CELL_PIXELS, ReadChanges, ScreenChange

# Small print in a small video is read better enlarged, and beyond full HD the work grows faster than the gain.
_LONG_SIDE_PIXELS = (960, 1920)
# Of 255, in the mean of 2x2 pixels: above a codec's noise, and below what one changed digit of small print makes.
_LEAST_CHANGE = 28


def read_changes(request: ReadChanges, threads: int, heartbeat: Callable[[], None]) -> Iterator[ScreenChange]:
    source = Source(request.path, threads, heartbeat, request.frame_rate)
    index = read_index(source)
    starts = np.arange(0, index.duration_seconds)
    middles = (starts + np.minimum(starts + 1, index.duration_seconds)) / 2
    wanted, counts = np.unique(shown_at(index.times_seconds, middles, source.rounding_seconds), return_counts=True)
    shown = np.array([source.info.height, source.info.width])
    height, width = np.maximum(1, np.round(shown * np.clip(shown.max(), *_LONG_SIDE_PIXELS) / shown.max())).astype(int)
    rows, columns, side = -(-height // CELL_PIXELS), -(-width // CELL_PIXELS), CELL_PIXELS // 2

    # Each cell as it was when it last changed, so that a slow fade adds up to a change.
    reference = np.full((rows, side, columns, side), -255, np.int16)
    seconds, before = iter(starts.tolist()), np.zeros(0)
    for picture, count in zip(read_with_pyav(source, index, wanted), counts, strict=True):
        # In slides most frames equal the one before to the bit, which is much quicker to see.
        is_new, before = not np.array_equal(picture.pixels, before), picture.pixels
        if is_new:
            pixels = np.ascontiguousarray(source.display.show(picture.pixels, (int(height), int(width)), "bicubic"))
            grey = Image.fromarray(pixels).convert("L").reduce(2).crop((0, 0, columns * side, rows * side))
            now = np.asarray(grey, np.int16).reshape(reference.shape)
            cells = np.abs(now - reference).max(axis=1).max(axis=2) > _LEAST_CHANGE
            np.copyto(reference, now, where=cells[:, None, :, None])
            yield ScreenChange(next(seconds), cells, pixels if cells.any() else None)
        for _ in range(count - is_new):
            yield ScreenChange(next(seconds), np.zeros((rows, columns), bool), None)
