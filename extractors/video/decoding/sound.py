"""A file's sound as samples on the picture's clock."""

from collections.abc import Iterator
from contextlib import suppress

import av
import numpy as np

from extractors.video.decoding.media import Media, open_media, origin_seconds
from extractors.video.decoding.opening import open_container, sounds_in
from extractors.video.decoding.source import Source
from extractors.video.decoding.timestamps import Clock, packet_span
from extractors.video.messages import SPEECH_SAMPLE_RATE, MediaFile

# Timestamps wander by less than this without meaning a gap, and mending that would click.
_JITTER_SECONDS = 0.04
# Audio decoders need a run-up.
_RUN_UP_SECONDS = 1.0
_REPLY_SECONDS = 10


def read_sound(file: MediaFile, end_seconds: float) -> Iterator[np.ndarray]:
    held: list[np.ndarray] = []
    sent = position = 0
    for block in read_samples(open_media(file), 0.0, SPEECH_SAMPLE_RATE):
        held.append(block)
        position += block.shape[1]
        if position >= end_seconds * SPEECH_SAMPLE_RATE:
            break
        if position - sent >= _REPLY_SECONDS * SPEECH_SAMPLE_RATE:
            yield _mono(held)
            held, sent = [], position
    if held:
        yield _mono(held)


def _mono(blocks: list[np.ndarray]) -> np.ndarray:
    """A miswired cable inverts one channel, and then the usual sum of the two is silence."""
    left, right = np.concatenate(blocks, axis=1) * np.float32(np.sqrt(0.5))
    return left - right if np.std(left - right) > 2 * np.std(left + right) else left + right


def read_samples(media: Media, start_seconds: float, rate: int) -> Iterator[np.ndarray]:
    """The mean of the sound's tracks, as (2, n) blocks that follow each other from `start_seconds` on."""
    with open_container(media.path) as container:
        tracks = [_track(media, stream.index, start_seconds, rate) for stream in sounds_in(container)]
    held = [np.empty((2, 0), np.float32)] * len(tracks)
    while True:
        held = [block if block.size else next(track, block) for block, track in zip(held, tracks, strict=True)]
        if not (length := min((block.shape[1] for block in held if block.size), default=0)):
            return
        yield np.sum([block[:, :length] for block in held if block.size], axis=0) / len(tracks)
        held = [block[:, length:] for block in held]


def _track(media: Media, index: int, start_seconds: float, rate: int) -> Iterator[np.ndarray]:
    """With silence in the gaps."""
    position = 0
    for seconds, block in _blocks(media, index, start_seconds, rate):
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


def sound_packets(media: Media, index: int, start_seconds: float) -> Iterator[tuple[av.Packet, float]]:
    """One stream from a little before `start_seconds`. Each packet comes with the origin of our clock."""
    with open_container(media.path) as container:
        origin = origin_seconds(media, container)
        # In FLV, a seek past the last key frame runs to the end of the file.
        if (
            isinstance(media, Source)
            and media.seekable
            and media.container != "flv"
            and start_seconds > _RUN_UP_SECONDS
        ):
            with suppress(av.FFmpegError):  # Reading from the start gives the same sound.
                container.seek(round((origin + start_seconds - _RUN_UP_SECONDS) * av.time_base))
        for packet in Clock(container, container.streams[index]).packets():
            if packet_span(packet, origin)[1] >= start_seconds - _RUN_UP_SECONDS:
                yield packet, origin


def _blocks(media: Media, index: int, start_seconds: float, rate: int) -> Iterator[tuple[float, np.ndarray]]:
    """The samples in blocks, each with its time from `start_seconds`."""
    # Broadcasts switch between stereo and surround, and a resampler takes only one kind of input.
    resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}
    for packet, origin in sound_packets(media, index, start_seconds):
        stream = packet.stream
        assert isinstance(stream, av.AudioStream)
        with suppress(av.InvalidDataError):  # A damaged packet becomes silence.
            for frame in stream.decode(packet):
                kind = (frame.format.name, frame.layout.name, frame.sample_rate)
                if kind not in resamplers:
                    resamplers[kind] = av.AudioResampler("fltp", "stereo", rate)
                for block in resamplers[kind].resample(frame):
                    seconds = packet_span(packet, 0.0)[0] if block.time is None else block.time
                    yield seconds - (origin + start_seconds), block.to_ndarray()
