"""Where the picture changes from second to second, with the frames in which it does."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from extractors.video.decoding.index import read_index
from extractors.video.decoding.pyav_reader import read_at
from extractors.video.decoding.source import Source
from extractors.video.messages import CELL_PIXELS, MediaFile, ScreenChange

# Small print in a small video is read better enlarged, and beyond full HD the work grows faster than the gain.
_LONG_SIDE_PIXELS = (960, 1920)
# Of 255, in the mean of 2x2 pixels: above a codec's noise, and below what one changed digit of small print makes.
_LEAST_CHANGE = 28


def read_changes(file: MediaFile) -> Iterator[ScreenChange]:
    source = Source(file)
    index = read_index(source)
    starts = np.arange(0, index.duration_seconds)
    middles = (starts + np.minimum(starts + 1, index.duration_seconds)) / 2
    shown = np.array([source.info.height, source.info.width])
    height, width = np.maximum(1, np.round(shown * np.clip(shown.max(), *_LONG_SIDE_PIXELS) / shown.max())).astype(int)
    rows, columns, side = -(-height // CELL_PIXELS), -(-width // CELL_PIXELS), CELL_PIXELS // 2

    # Each cell as it was when it last changed, so that a slow fade adds up to a change.
    reference = np.full((rows, side, columns, side), -255, np.int16)
    before = np.zeros(0)
    for start, picture in zip(starts.tolist(), read_at(source, index, middles), strict=True):
        # In slides most frames equal the one before to the bit, which is much quicker to see.
        if np.array_equal(picture.pixels, before):
            yield ScreenChange(start, np.zeros((rows, columns), bool), None)
            continue
        before = picture.pixels
        pixels = np.ascontiguousarray(source.display.show(picture.pixels, (int(height), int(width)), "bicubic"))
        grey = Image.fromarray(pixels).convert("L").reduce(2).crop((0, 0, columns * side, rows * side))
        now = np.asarray(grey, np.int16).reshape(reference.shape)
        cells = np.abs(now - reference).max(axis=1).max(axis=2) > _LEAST_CHANGE
        np.copyto(reference, now, where=cells[:, None, :, None])
        yield ScreenChange(start, cells, pixels if cells.any() else None)
