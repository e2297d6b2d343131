"""Playing a video from a given time, without decoding what comes long before it."""

import itertools
import math
from collections.abc import Generator, Iterator

import av
import numpy as np
from av.container import InputContainer

from extractors.video.decoding.index import read_index
from extractors.video.decoding.sampling import shown_at
from extractors.video.decoding.source import Source, TimedFrame
from extractors.video.decoding.timestamps import REORDER_FRAMES

# A seek may land after its target, since containers index by decoding time. Each retry aims this much earlier.
_MARGINS_SECONDS = (0.0, 1.0, 10.0, 100.0)


def play_from(source: Source, start_seconds: float) -> Generator[TimedFrame, None, None]:
    """The frame on screen at that time (the last, if it is past the end), then all that follow."""
    due = start_seconds + source.rounding_seconds
    # Shuffled stamps sort themselves out only some frames after the key frame.
    for margin in _MARGINS_SECONDS[source.stamps_shuffled :]:
        if start_seconds <= margin:
            break
        with source.open() as (container, stream):
            packets = _packets_from_key_frame(source, container, stream, start_seconds - margin)
            frames = source.timed(source.decode_after_jump(stream, _hurrying(source, stream, packets, due)))
            first = next(frames, None)
            if first is not None and first[0] <= due:
                yield from _drop_until(itertools.chain([first], frames), due)
                return
    with source.open() as (container, stream):
        packets = _hurrying(source, stream, source.packets(container, stream), due)
        yield from _drop_until(source.timed(source.decode(stream, packets)), due)


def _packets_from_key_frame(
    source: Source, container: InputContainer, stream: av.VideoStream, seconds: float
) -> Iterator[av.Packet]:
    if not source.seekable:
        index = read_index(source)
        frame = int(shown_at(index.times_seconds, np.array(seconds), 0.0))
        key = index.key_packets[max(0, frame - REORDER_FRAMES) if source.stamps_shuffled else frame]
        return itertools.islice(source.packets(container, stream), int(key), None)
    try:
        container.seek(round((source.origin_seconds + seconds) / source.tick_seconds), stream=stream)
    except (av.FFmpegError, OverflowError):
        return iter(())
    return itertools.dropwhile(lambda packet: not packet.is_keyframe, source.packets(container, stream))


def _hurrying(
    source: Source, stream: av.VideoStream, packets: Iterator[av.Packet], due_seconds: float
) -> Iterator[av.Packet]:
    """The same packets, with those marked unwanted that a later frame has replaced on screen by `due_seconds`."""
    on_screen_seconds = -math.inf
    for packet in packets:
        time = source.seconds(packet.pts)
        source.announce(stream, wanted=time >= on_screen_seconds)
        if time <= due_seconds:
            on_screen_seconds = max(on_screen_seconds, time)
        yield packet


def _drop_until(frames: Iterator[TimedFrame], due_seconds: float) -> Iterator[TimedFrame]:
    shown = list(itertools.islice(frames, 1))
    for timed in frames:
        if timed[0] > due_seconds:
            shown.append(timed)
            break
        shown = [timed]
    yield from shown
    yield from frames
