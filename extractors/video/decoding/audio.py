"""Copying a video's sound into a clip, on the picture's clock."""

import itertools
from collections.abc import Generator
from fractions import Fraction

import av
import numpy as np
from av.container import OutputContainer

from extractors.video.decoding.media import Media
from extractors.video.decoding.sound import read_samples

_RATE = 48_000


class SoundTrack:
    """The sound of one source after another, in stereo, with silence wherever a source has none."""

    def __init__(self, output: OutputContainer, codec: str) -> None:
        self._output = output
        stream = output.add_stream(codec, rate=_RATE, layout="stereo")
        assert isinstance(stream, av.AudioStream)
        stream.bit_rate = 160_000
        self._stream = stream
        self._blocks = _endless(None, 0.0)
        self._unwritten = np.zeros((2, 0), np.float32)
        self._written = 0

    def play(self, source: Media, start_seconds: float) -> None:
        """What is written from now on comes from this source, from this time on."""
        self._blocks.close()
        self._blocks, self._unwritten = _endless(source, start_seconds), self._unwritten[:, :0]

    def write_until(self, clip_seconds: float) -> None:
        while (missing := round(clip_seconds * _RATE) - self._written) > 0:
            if not self._unwritten.size:
                self._unwritten = next(self._blocks)
            block, self._unwritten = self._unwritten[:, :missing], self._unwritten[:, missing:]
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(block), format="fltp", layout="stereo")
            frame.sample_rate, frame.time_base, frame.pts = _RATE, Fraction(1, _RATE), self._written
            self._output.mux(self._stream.encode(frame))
            self._written += block.shape[1]

    def finish(self) -> None:
        self._output.mux(self._stream.encode(None))
        self._blocks.close()


def _endless(source: Media | None, start_seconds: float) -> Generator[np.ndarray, None, None]:
    if source:
        yield from read_samples(source, start_seconds, _RATE)
    yield from itertools.repeat(np.zeros((2, _RATE), np.float32))
