"""A whole video's rows in one piece, for assertions."""

import importlib.util
from dataclasses import dataclass

import numpy as np
import pytest

from extractors.recipe import Resize, Sampling
from extractors.video import Decoded
from tests.support.videos import read_clock

HAS_DECORD = importlib.util.find_spec("decord") is not None
needs_decord = pytest.mark.skipif(not HAS_DECORD, reason="decord has no build for this platform")

EACH_SECOND = Sampling(stride_seconds=1)
SMALL = Resize(size=(32, 48))


@dataclass
class Rows:
    # (rows, frames per window, height, width, 3)
    pixels: np.ndarray
    spans: np.ndarray
    frame_times: np.ndarray
    end: Decoded

    @property
    def clock(self):
        """The time that each frame spells."""
        return np.array([[read_clock(frame) for frame in window] for window in self.pixels])


def join(replies):
    *chunks, end = replies
    assert isinstance(end, Decoded)
    return Rows(
        np.concatenate([chunk.frames[chunk.indexes] for chunk in chunks]),
        np.concatenate([chunk.spans_seconds for chunk in chunks]),
        np.concatenate([chunk.frame_times_seconds[chunk.indexes] for chunk in chunks]),
        end,
    )


def decode(process, path, sampling=EACH_SECOND, resize=SMALL, decoder="auto"):
    return join(process.decode(path, sampling, resize, decoder))
