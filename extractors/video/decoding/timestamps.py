"""Giving every packet a usable timestamp, where the container has none or starts again in mid-file."""

from bisect import bisect
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Stream

from extractors.video.decoding.replies import heartbeat

# Broadcast formats. Their files can be joined end to end, and each part brings its own clock.
BROADCAST_CONTAINERS = ("mpegts", "mpeg")
# Frames further apart than this belong to a sparse recording, such as a time-lapse.
SPARSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 60
# A broadcast's clock has 33 bits, so it wraps every 26.5 hours.
_WRAP_TICKS = 1 << 33
_LONGEST_LAG_FRAMES = 4
# No codec moves a frame further than this between decoding order and display order.
REORDER_FRAMES = 16


class Clock:
    """Mends the timestamps of one stream's packets."""

    def __init__(self, container: InputContainer, stream: Stream, lag_stamps: Sequence[int] = ()) -> None:
        """`lag_stamps` are those that the file spends on no frame and no pause, as `encoder_lag` finds them."""
        assert stream.time_base is not None
        self._container, self._stream = container, stream
        self._lag_stamps = lag_stamps
        self._tick_seconds = float(stream.time_base)
        # AVI numbers its frames and no more. The presentation times that FFmpeg adds are guesses.
        self._numbered = container.format.name == "avi"
        self._restarts = container.format.name in BROADCAST_CONTAINERS
        rate = stream.guessed_rate if isinstance(stream, av.VideoStream) else None
        self._usual_duration = max(1, round(1 / float(rate or 25) / self._tick_seconds))
        self._offset = 0
        self._last_dts: int | None = None
        self._unstamped = 0
        self._recent_stamps: deque[int] = deque(maxlen=2 * REORDER_FRAMES)
        self._was_sparse = True
        self._end: int | None = None

    def packets(self, *others: Stream) -> Iterator[av.Packet]:
        """The stream's packets from where the container stands, and those of `others` as they are."""
        if self._restarts:
            for packet, ahead in _looking_ahead(read_packets(self._container, self._stream)):
                self._follow_jump(packet, ahead)
                yield self._stamp(packet)
            return
        for packet in read_packets(self._container, self._stream, *others):
            if packet.stream.index != self._stream.index:
                yield packet
                continue
            if packet.pts is None and self._container.format.name == "flv":
                packet.pts = _flv_stamp(Path(self._container.name.removeprefix("file:")), packet.pos or 0)
            yield self._stamp(packet)

    def _follow_jump(self, packet: av.Packet, ahead: Sequence[av.Packet]) -> None:
        if packet.dts is None:
            self._unstamped += 1
            packet.pts = self._free_stamp(packet, ahead)
            return
        dts, last = packet.dts, self._last_dts
        if self._container.format.name == "mpeg" and not self._was_sparse:
            self._take_back_guess(packet, ahead)
        packet.pts = pts = dts if packet.pts is None else dts + _unwrapped(packet.pts - dts)
        if last is not None and self._end is not None:
            step = _unwrapped(dts - last)
            self._offset += step - (dts - last)
            # A jump ahead stays, as in a player, since nothing tells a drop-out from a later recording.
            if step < 0:
                self._offset = self._end - pts
                self._recent_stamps.clear()
            self._was_sparse = step * self._tick_seconds > SPARSE_SECONDS * (1 + self._unstamped)
        self._last_dts, self._unstamped = dts, 0
        self._recent_stamps.append(pts)

    def _free_stamp(self, packet: av.Packet, ahead: Sequence[av.Packet]) -> int | None:
        """A program stream leaves small frames unstamped. Each gets the first time that no frame near it has."""
        if self._last_dts is None:
            return None
        duration = packet.duration or self._usual_duration
        taken = [*self._recent_stamps, *(later.pts for later in ahead if later.pts is not None)]
        pts = max(self._last_dts + self._unstamped * duration, min(self._recent_stamps))
        while any(abs(pts - stamp) < duration / 2 for stamp in taken):
            pts += duration
        self._recent_stamps.append(pts)
        return pts

    def _take_back_guess(self, packet: av.Packet, ahead: Sequence[av.Packet]) -> None:
        """FFmpeg shows an unstamped MPEG-2 frame when the next is decoded, even if that one is across a join."""
        for place, (before, later) in enumerate(zip([packet, *ahead], ahead, strict=False)):
            if later.is_keyframe and before.dts is not None and later.dts is not None and later.dts == packet.pts:
                gap_seconds = _unwrapped(later.dts - before.dts) * self._tick_seconds
                if abs(gap_seconds) > _LONGEST_PAUSE_SECONDS and self._goes_on_densely(later, list(ahead)[place + 1 :]):
                    packet.pts = before.dts + (before.duration or self._usual_duration)

    def _goes_on_densely(self, packet: av.Packet, ahead: Sequence[av.Packet]) -> bool:
        return bool(ahead) and ((ahead[0].dts or 0) - (packet.dts or 0)) * self._tick_seconds <= SPARSE_SECONDS

    def _stamp(self, packet: av.Packet) -> av.Packet:
        pts = packet.dts if self._numbered or packet.pts is None else packet.pts
        if pts is None:
            pts = self._end or 0
        else:
            pts += self._offset - bisect(self._lag_stamps, pts)
        end = pts + (packet.duration or self._usual_duration)
        self._end = end if self._end is None else max(self._end, end)
        packet.pts = pts
        return packet


def _looking_ahead(packets: Iterator[av.Packet]) -> Iterator[tuple[av.Packet, Sequence[av.Packet]]]:
    ahead: deque[av.Packet] = deque()
    for packet in packets:
        ahead.append(packet)
        if len(ahead) > REORDER_FRAMES:
            yield ahead.popleft(), ahead
    while ahead:
        yield ahead.popleft(), ahead


def _flv_stamp(path: Path, position: int) -> int:
    """From the tag itself. FFmpeg drops the stamp of a frame that is shown over 15 minutes after it is decoded."""
    with path.open("rb") as file:
        file.seek(position)
        tag = file.read(19)
    delay = tag[16:19] if tag[11] & 0x80 else tag[13:16]  # The newer kind of tag names its codec in four letters.
    return int.from_bytes(tag[7:8] + tag[4:7]) + int.from_bytes(delay)


def _unwrapped(ticks: int) -> int:
    return (ticks + _WRAP_TICKS // 2) % _WRAP_TICKS - _WRAP_TICKS // 2


def counted(packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
    """The packets of a bare stream, one tick each."""
    for number, packet in enumerate(packets):
        packet.pts, packet.dts, packet.duration = number, None, 1
        yield packet


def encoder_lag(opening: Sequence[av.Packet]) -> list[int]:
    """The frame numbers that an AVI leaves empty near its start, while Xvid or DivX waits to fill its B-frames."""
    stamps = [packet.pts or 0 for packet in opening]
    if stamps[-1] - stamps[0] >= len(stamps) + _LONGEST_LAG_FRAMES:
        return []
    return sorted(set(range(stamps[0], stamps[-1])) - set(stamps))


def packet_span(packet: av.Packet, origin_seconds: float) -> tuple[float, float]:
    """The packet's start and end, in seconds from that origin."""
    start, tick_seconds = packet.pts or 0, float(packet.time_base)
    return start * tick_seconds - origin_seconds, (start + (packet.duration or 0)) * tick_seconds - origin_seconds


def read_packets(container: InputContainer, *streams: Stream) -> Iterator[av.Packet]:
    """The packets up to the end of the file, or up to where it can no longer be read."""
    try:
        for packet in container.demux(*streams):
            heartbeat()
            if packet.size:
                yield packet
    # PyAV raises IndexError at the end of a broadcast in which a new stream turned up.
    except (av.InvalidDataError, EOFError, IndexError):
        return
