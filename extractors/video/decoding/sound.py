"""A file's sound as samples on the picture's clock."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial

import av
import numpy as np
from av.container import InputContainer

from extractors.video.decoding.opening import main_sound, open_container
from extractors.video.decoding.source import Source
from extractors.video.decoding.streams import origin_seconds, picture_of
from extractors.video.decoding.timestamps import Clock
from extractors.video.track_messages import SPEECH_SAMPLE_RATE, ReadSound

# Timestamps wander by less than this without meaning a gap, and mending that would click.
_JITTER_SECONDS = 0.04
# Audio decoders need a run-up.
_RUN_UP_SECONDS = 1.0
# A recording's sound and picture start no further apart than this.
_START_APART_SECONDS = 10.0
_REPLY_SECONDS = 10


def read_sound(request: ReadSound, threads: int, heartbeat: Callable[[], None]) -> Iterator[np.ndarray]:
    source = picture_of(request, threads, heartbeat)
    held: list[np.ndarray] = []
    sent = position = 0
    with open_container(request.path) as container:
        blocks = read_blocks(container, source, heartbeat, 0.0, "mono", SPEECH_SAMPLE_RATE)
        for block in gapless(blocks, SPEECH_SAMPLE_RATE):
            held.append(block[0])
            position += block.shape[1]
            if position >= request.end_seconds * SPEECH_SAMPLE_RATE:
                break
            if position - sent >= _REPLY_SECONDS * SPEECH_SAMPLE_RATE:
                yield np.concatenate(held)
                held, sent = [], position
    if held:
        yield np.concatenate(held)


def gapless(blocks: Iterable[tuple[int, np.ndarray]], rate: int) -> Iterator[np.ndarray]:
    """(channels, n) blocks that follow each other from sample 0, made of blocks with their first sample."""
    position = 0
    for first, block in blocks:
        if position and abs(first - position) <= _JITTER_SECONDS * rate:
            first = position
        while position < first:
            gap = np.zeros((len(block), min(rate, first - position)), np.float32)
            position += gap.shape[1]
            yield gap
        if (block := block[:, position - first :]).size:
            position += block.shape[1]
            yield block


def read_blocks(
    container: InputContainer,
    source: Source | None,
    heartbeat: Callable[[], None],
    start_seconds: float,
    layout: str,
    rate: int,
) -> Iterator[tuple[int, np.ndarray]]:
    """The default sound in blocks, each with its first sample, counted from `start_seconds`."""
    zero_seconds = origin_seconds(source, container) + start_seconds
    if (stream := main_sound(container)) is None:
        return
    tick_seconds = float(stream.time_base or 0)
    if source and source.seekable and start_seconds > _RUN_UP_SECONDS:
        with suppress(av.FFmpegError):  # Reading from the start gives the same sound.
            container.seek(round((zero_seconds - _RUN_UP_SECONDS) * av.time_base))
    clock = Clock(container, stream, is_join=partial(_picture_joins_at, source))
    # Broadcasts switch between stereo and surround, and a resampler takes only one kind of input.
    resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}
    for packet in clock.packets():
        heartbeat()
        if ((packet.pts or 0) + (packet.duration or 0)) * tick_seconds < zero_seconds - _RUN_UP_SECONDS:
            continue
        with suppress(av.InvalidDataError):  # A damaged packet becomes silence.
            for frame in stream.decode(packet):
                kind = (frame.format.name, frame.layout.name, frame.sample_rate)
                if kind not in resamplers:
                    resamplers[kind] = av.AudioResampler("fltp", layout, rate)
                for block in resamplers[kind].resample(frame):
                    seconds = (packet.pts or 0) * tick_seconds if block.time is None else block.time
                    yield round((seconds - zero_seconds) * rate), block.to_ndarray()


def _picture_joins_at(source: Source | None, seconds: float) -> bool:
    return source is None or any(abs(seconds - join) < _START_APART_SECONDS for join in source.joins_seconds)
