"""Copying a video's sound into a clip, on the picture's clock."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import partial

import av
import numpy as np
from av.container import OutputContainer
from av.stream import Disposition

from extractors.video.decoding.opening import open_container
from extractors.video.decoding.source import Source
from extractors.video.decoding.timestamps import Clock

_RATE = 48_000
# Timestamps wander by less than this without meaning a gap, and mending that would click.
_JITTER_SAMPLES = _RATE // 25
# Audio decoders need a run-up.
_RUN_UP_SECONDS = 1.0
# A recording's sound and picture start no further apart than this.
_START_APART_SECONDS = 10.0


class SoundTrack:
    """The source's sound from `start_seconds` on, in stereo, with silence wherever the source has none."""

    def __init__(self, source: Source, output: OutputContainer, codec: str, start_seconds: float) -> None:
        self._output = output
        stream = output.add_stream(codec, rate=_RATE, layout="stereo")
        assert isinstance(stream, av.AudioStream)
        stream.bit_rate = 160_000
        self._stream = stream
        self._blocks = _gapless(_read_blocks(source, start_seconds))
        self._unwritten = np.zeros((2, 0), np.float32)
        self._written = 0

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


def _gapless(blocks: Iterator[tuple[int, np.ndarray]]) -> Generator[np.ndarray, None, None]:
    """(2, n) blocks that follow each other without end from sample 0, made of blocks with their first sample."""
    silence = np.zeros((2, _RATE), np.float32)
    position = 0
    for first, block in blocks:
        if position and abs(first - position) <= _JITTER_SAMPLES:
            first = position
        while position < first:
            gap = silence[:, : first - position]
            position += gap.shape[1]
            yield gap
        if (block := block[:, position - first :]).size:
            position += block.shape[1]
            yield block
    while True:
        yield silence


def _picture_joins_at(source: Source, seconds: float) -> bool:
    return any(abs(seconds - join) < _START_APART_SECONDS for join in source.joins_seconds)


def _read_blocks(source: Source, start_seconds: float) -> Iterator[tuple[int, np.ndarray]]:
    zero_seconds = source.origin_seconds + start_seconds
    with open_container(source.path) as container:
        streams = [stream for stream in container.streams.audio if stream.codec_context is not None]
        if not streams:
            return
        stream = max(streams, key=lambda stream: bool(stream.disposition & Disposition.default))
        tick_seconds = float(stream.time_base or 0)
        if source.seekable and start_seconds > _RUN_UP_SECONDS:
            with suppress(av.FFmpegError):  # Reading from the start gives the same sound.
                container.seek(round((zero_seconds - _RUN_UP_SECONDS) * av.time_base))
        clock = Clock(container, stream, is_join=partial(_picture_joins_at, source))
        # Broadcasts switch between stereo and surround, and a resampler takes only one kind of input.
        resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}
        for packet in clock.packets():
            source.heartbeat()
            if ((packet.pts or 0) + (packet.duration or 0)) * tick_seconds < zero_seconds - _RUN_UP_SECONDS:
                continue
            with suppress(av.InvalidDataError):  # A damaged packet becomes silence.
                for frame in stream.decode(packet):
                    kind = (frame.format.name, frame.layout.name, frame.sample_rate)
                    if kind not in resamplers:
                        resamplers[kind] = av.AudioResampler("fltp", "stereo", _RATE)
                    for block in resamplers[kind].resample(frame):
                        seconds = (packet.pts or 0) * tick_seconds if block.time is None else block.time
                        yield round((seconds - zero_seconds) * _RATE), block.to_ndarray()
