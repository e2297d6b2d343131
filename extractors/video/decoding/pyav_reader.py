"""Chosen frames through PyAV, decoding as few others as the file allows."""

import itertools
from collections.abc import Iterator

import av
import numpy as np

from extractors.errors import VideoError
from extractors.video.decoding.display import DecodedFrame
from extractors.video.decoding.index import FrameIndex
from extractors.video.decoding.sampling import shown_at
from extractors.video.decoding.source import Source, TimedFrame, Watcher

# Some encoders end on a few packets that hold no picture.
_EMPTY_LAST_PACKETS = 3


def read_at(source: Source, index: FrameIndex, times_seconds: np.ndarray) -> Iterator[DecodedFrame]:
    """The picture on screen at each of the rising times."""
    shown = shown_at(index.times_seconds, times_seconds, source.rounding_seconds)
    wanted, counts = np.unique(shown, return_counts=True)
    for picture, count in zip(read_with_pyav(source, index, wanted), counts, strict=True):
        yield from [picture] * count


def read_with_pyav(
    source: Source, index: FrameIndex, wanted: np.ndarray, watch: Watcher | None = None
) -> Iterator[DecodedFrame]:
    """One picture for each of the rising frame numbers. `watch` is shown every frame up to the last of them."""
    done = 0
    if not source.stamps_shuffled and not watch:
        for picture in read_skipping(source, index, wanted):
            done += 1
            yield picture
    if done < len(wanted):
        source.damaged_packets = 0
        yield from _read_everything(source, index, wanted[done:], watch)


def read_skipping(source: Source, index: FrameIndex, wanted: np.ndarray) -> Iterator[DecodedFrame]:
    """Decode only what the wanted frames refer to. Stops at the first frame whose time differs from the index."""
    wanted_packets = index.packets[wanted]
    # Decoding starts at a key frame and goes on until the last wanted frame that needs it.
    changes = np.zeros(wanted_packets.max() + 2, dtype=np.int32)
    np.add.at(changes, index.key_packets[wanted], 1)
    np.add.at(changes, wanted_packets + 1, -1)
    needed = np.cumsum(changes)[:-1] > 0
    is_wanted = np.zeros_like(needed)
    is_wanted[wanted_packets] = True

    with source.open() as (container, stream):

        def dropping_unwanted(run: Iterator[tuple[int, av.Packet]]) -> Iterator[av.Packet]:
            for number, packet in run:
                source.announce(stream, wanted=is_wanted[number])
                yield packet

        numbered = zip(range(len(needed)), source.packets(container, stream), strict=False)
        runs = (run for is_needed, run in itertools.groupby(numbered, lambda item: needed[item[0]]) if is_needed)
        frames = (frame for run in runs for frame in source.decode_after_jump(stream, dropping_unwanted(run)))
        timed = source.timed(frames)
        for due in index.times_seconds[wanted]:
            found = next(((time, frame) for time, frame in timed if time >= due), None)
            if found is None or found[0] != due:
                return
            yield _picture(source, found)


def _read_everything(
    source: Source, index: FrameIndex, wanted: np.ndarray, watch: Watcher | None
) -> Iterator[DecodedFrame]:
    """Decode from the start. Where a frame is lost, the one before stays on screen."""
    with source.open() as (container, stream):
        timed = source.timed(source.decode(stream, source.packets(container, stream)))
        current, upcoming = next(timed, None), next(timed, None)
        if current is None:
            raise VideoError("not one frame can be decoded: the file is damaged.")
        if watch:
            watch(*current)
        picture = None
        for due in index.times_seconds[wanted]:
            while upcoming is not None and upcoming[0] <= due:
                current, upcoming, picture = upcoming, next(timed, None), None
                if watch:
                    watch(*current)
            if picture is None:
                picture = _picture(source, current, _early_end(source, index, current[0]) if not upcoming else None)
            yield picture


def _early_end(source: Source, index: FrameIndex, last_seconds: float) -> float | None:
    lost = index.times_seconds[index.times_seconds > last_seconds]
    return float(lost[0]) if len(lost) > (0 if source.damaged_packets else _EMPTY_LAST_PACKETS) else None


def _picture(source: Source, timed: TimedFrame, video_end_seconds: float | None = None) -> DecodedFrame:
    time, frame = timed
    return DecodedFrame(time, source.display.rgb(frame), (frame.height, frame.width), video_end_seconds)
