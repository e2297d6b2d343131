"""A file's sound as samples on the picture's clock."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import av
import numpy as np

from extractors.video.decoding.media import Media, open_media, origin_seconds
from extractors.video.decoding.opening import main_sound, open_container
from extractors.video.decoding.source import Source
from extractors.video.decoding.timestamps import Clock, packet_span
from extractors.video.messages import SPEECH_SAMPLE_RATE, MediaFile

# Timestamps wander by less than this without meaning a gap, and mending that would click.
_JITTER_SECONDS = 0.04
# Audio decoders need a run-up.
_RUN_UP_SECONDS = 1.0
# A recording's sound and picture start no further apart than this.
_START_APART_SECONDS = 10.0
_REPLY_SECONDS = 10


def read_sound(file: MediaFile, end_seconds: float) -> Iterator[np.ndarray]:
    held: list[np.ndarray] = []
    sent = position = 0
    for block in read_samples(open_media(file), 0.0, "mono", SPEECH_SAMPLE_RATE):
        held.append(block[0])
        position += block.shape[1]
        if position >= end_seconds * SPEECH_SAMPLE_RATE:
            break
        if position - sent >= _REPLY_SECONDS * SPEECH_SAMPLE_RATE:
            yield np.concatenate(held)
            held, sent = [], position
    if held:
        yield np.concatenate(held)


def read_samples(media: Media, start_seconds: float, layout: str, rate: int) -> Iterator[np.ndarray]:
    """(channels, n) blocks that follow each other from `start_seconds` on, with silence in the gaps."""
    position = 0
    for seconds, block in _blocks(media, start_seconds, layout, rate):
        first = round(seconds * rate)
        if position and abs(first - position) <= _JITTER_SECONDS * rate:
            first = position
        while position < first:
            gap = np.zeros((len(block), min(rate, first - position)), np.float32)
            position += gap.shape[1]
            yield gap
        if (block := block[:, position - first :]).size:
            position += block.shape[1]
            yield block


def sound_packets(media: Media, start_seconds: float) -> Iterator[tuple[av.Packet, float]]:
    """The default sound from a little before `start_seconds`. Each packet comes with the origin of our clock."""
    with open_container(media.path) as container:
        if (stream := main_sound(container)) is None:
            return
        origin = origin_seconds(media, container)
        if isinstance(media, Source) and media.seekable and start_seconds > _RUN_UP_SECONDS:
            with suppress(av.FFmpegError):  # Reading from the start gives the same sound.
                container.seek(round((origin + start_seconds - _RUN_UP_SECONDS) * av.time_base))
        for packet in Clock(container, stream, is_join=partial(_picture_joins_at, media)).packets():
            if packet_span(packet, origin)[1] >= start_seconds - _RUN_UP_SECONDS:
                yield packet, origin


def _blocks(media: Media, start_seconds: float, layout: str, rate: int) -> Iterator[tuple[float, np.ndarray]]:
    """The samples in blocks, each with its time from `start_seconds`."""
    # Broadcasts switch between stereo and surround, and a resampler takes only one kind of input.
    resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}
    for packet, origin in sound_packets(media, start_seconds):
        stream = packet.stream
        assert isinstance(stream, av.AudioStream)
        with suppress(av.InvalidDataError):  # A damaged packet becomes silence.
            for frame in stream.decode(packet):
                kind = (frame.format.name, frame.layout.name, frame.sample_rate)
                if kind not in resamplers:
                    resamplers[kind] = av.AudioResampler("fltp", layout, rate)
                for block in resamplers[kind].resample(frame):
                    seconds = packet_span(packet, 0.0)[0] if block.time is None else block.time
                    yield seconds - (origin + start_seconds), block.to_ndarray()


def _picture_joins_at(media: Media, seconds: float) -> bool:
    if not isinstance(media, Source):
        return True
    return any(abs(seconds - join) < _START_APART_SECONDS for join in media.joins_seconds)
