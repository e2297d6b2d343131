"""Giving every packet a usable timestamp, where the container has none or starts again in mid-file."""

from bisect import bisect
from collections.abc import Iterator, Sequence

import av
from av.container import InputContainer
from av.stream import Stream

# Broadcast formats. Their files can be joined end to end, and each part brings its own clock.
_RESTARTING_CONTAINERS = ("mpegts", "mpeg")
_LONGEST_PAUSE_SECONDS = 60
_LONGEST_LAG_FRAMES = 4


class Clock:
    """Mends the timestamps of one stream's packets, which must pass through it in the file's order."""

    def __init__(self, container: InputContainer, stream: Stream, lag_stamps: Sequence[int] = ()) -> None:
        """`lag_stamps` are those that the file spends on no frame and no pause, as `encoder_lag` finds them."""
        assert stream.time_base is not None
        self._lag_stamps = lag_stamps
        # AVI numbers its frames and no more. The presentation times that FFmpeg adds are guesses.
        self._numbered = container.format.name == "avi"
        self._restarts = container.format.name in _RESTARTING_CONTAINERS
        self._longest_pause = _LONGEST_PAUSE_SECONDS / float(stream.time_base)
        rate = stream.guessed_rate if isinstance(stream, av.VideoStream) else None
        self._usual_duration = max(1, round(1 / float(rate or 25) / float(stream.time_base)))
        self._offset = 0
        self._last_dts: int | None = None
        self._end: int | None = None

    def stamp(self, packet: av.Packet) -> int:
        """Set the packet's presentation timestamp, and return it."""
        dts = packet.dts
        pts = dts if self._numbered or packet.pts is None else packet.pts
        if pts is None:
            pts = self._end or 0
        else:
            if self._restarts and dts is not None:
                if self._last_dts is not None and not 0 <= dts - self._last_dts <= self._longest_pause:
                    self._offset = (self._end or 0) - pts
                self._last_dts = dts
            pts += self._offset - bisect(self._lag_stamps, pts)
        end = pts + (packet.duration or self._usual_duration)
        self._end = end if self._end is None else max(self._end, end)
        packet.pts = pts
        return pts


def encoder_lag(opening: Sequence[av.Packet]) -> list[int]:
    """The frame numbers that an AVI leaves empty near its start, while Xvid or DivX waits to fill its B-frames."""
    stamps = [packet.pts or 0 for packet in opening]
    if stamps[-1] - stamps[0] >= len(stamps) + _LONGEST_LAG_FRAMES:
        return []
    return sorted(set(range(stamps[0], stamps[-1])) - set(stamps))


def read_packets(container: InputContainer, *streams: Stream) -> Iterator[av.Packet]:
    """The packets up to the end of the file, or up to where it can no longer be read."""
    try:
        yield from (packet for packet in container.demux(*streams) if packet.size)
    # PyAV raises IndexError at the end of a broadcast in which a new stream turned up.
    except (av.InvalidDataError, EOFError, IndexError):
        return
