"""A video file that has been probed: its clock, how its frames are meant to look, and its frames in order."""

import heapq
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.video.frame import PictureType

from extractors.errors import VideoError
from extractors.video.clock import Clock, encoder_lag, read_packets
from extractors.video.formats import CLIP_COMMENT, MAX_DURATION_HOURS, MAX_FRAME_PIXELS
from extractors.video.look import Look
from extractors.video.opening import main_picture, open_container, read_head
from extractors.video.results import VideoInfo

TimedFrame = tuple[float, av.VideoFrame]
"""When a frame is first shown, in seconds from the first shown frame, and the frame."""

# Containers whose index lets a seek land on a key frame, with timestamps that need no history.
_SEEKABLE_CONTAINERS = ("mov", "matroska", "avi", "flv", "asf", "mxf")
# No codec moves a frame further than this between decoding order and display order.
_REORDER_FRAMES = 16
_OPENING_PACKETS = 32
_BROWSER_CODECS = {
    "mp4": ({"h264", "vp9", "av1"}, {"aac", "mp3", "opus"}),
    "webm": ({"vp8", "vp9", "av1"}, {"opus", "vorbis"}),
}


class Source:
    def __init__(self, path: Path, threads: int, heartbeat: Callable[[], None], frame_rate: float | None) -> None:
        self.frame_rate = frame_rate
        self.path = path
        self.threads = threads
        self.heartbeat = heartbeat
        # Packets that the decoder refused or had to patch up.
        self.damaged_packets = 0
        self.lag_stamps: list[int] = []
        head = read_head(path)
        with open_container(path) as container:
            stream = main_picture(container)
            assert stream.time_base is not None
            self.stream_index = stream.index
            self.picture_streams = len(container.streams.video)
            self.tick_seconds = float(stream.time_base)
            # Matroska and FLV round times to a millisecond. Elsewhere only floating point has to be allowed for.
            self.rounding_seconds = 1e-6 + (0.0005 if self.tick_seconds == 0.001 else 0.0)
            self.container = container.format.name.partition(",")[0]
            self.seekable = self.container in _SEEKABLE_CONTAINERS

            _configure(stream, threads=1)
            packets = self.packets(container, stream)
            opening = list(itertools.islice(packets, _OPENING_PACKETS))
            first = next(self.decode(stream, itertools.chain(opening, packets)), None)
            if first is None:
                raise VideoError("not one frame can be decoded: the file is damaged, cut short or encrypted.")
            self.damaged_packets = 0
            self.origin_seconds = (first.pts or 0) * self.tick_seconds
            # Such stamps give the order of decoding: right as a set, but on the wrong frames.
            self.stamps_shuffled = bool(stream.codec_context.has_b_frames) and (
                self.container in ("avi", "h264", "hevc", "mpeg", "mpegvideo", "m4v")
                or all(packet.pts == packet.dts for packet in opening)
            )
            if self.container == "avi" and self.stamps_shuffled:
                self.lag_stamps = encoder_lag(opening)
            self.look = Look.of(stream, first)
            self.stored_size = (first.height, first.width)
            self.interlaced = bool(first.interlaced_frame)
            self.info = self._describe(container, stream, first, head)

    @contextmanager
    def open(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        with open_container(self.path) as container:
            stream = container.streams[self.stream_index]
            assert isinstance(stream, av.VideoStream)
            _configure(stream, self.threads)
            yield container, stream

    def seconds(self, pts: int | None) -> float:
        return (pts or 0) * self.tick_seconds - self.origin_seconds

    def packets(self, container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
        """The picture's packets from where the container stands, with mended timestamps."""
        clock = Clock(container, stream, self.lag_stamps)
        for packet in read_packets(container, stream):
            self.heartbeat()
            clock.stamp(packet)
            yield packet

    def announce(self, stream: av.VideoStream, *, wanted: bool) -> None:
        """Say whether the next packet's frame is wanted. If not, it is decoded only when others lean on it."""
        # Only in H.264 does "not a reference" hold for all frames. In HEVC it holds within a temporal layer.
        if self.info.codec == "h264" and not self.stamps_shuffled:
            stream.codec_context.skip_frame = "DEFAULT" if wanted else "NONREF"

    def decode(self, stream: av.VideoStream, packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame]:
        """Every frame that these packets give. Damage is counted and passed over, as a player does."""
        codec = stream.codec_context
        for packet in itertools.chain(packets, [None]):
            try:
                frames = codec.decode(packet)
            except av.FFmpegError:
                self.damaged_packets += 1
                continue
            self.damaged_packets += sum(frame.is_corrupt for frame in frames)
            yield from frames
        codec.flush_buffers()

    def decode_after_jump(self, stream: av.VideoStream, packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame]:
        """Like `decode`, from a key frame in mid-file. Gives nothing if that turns out to be no whole picture.

        Live encoders refresh the picture a strip at a time, and mark where each sweep begins as a key frame.
        """
        frames = self.decode(stream, packets)
        first = next(frames, None)
        if first is None or first.pict_type in (PictureType.P, PictureType.B):
            stream.codec_context.flush_buffers()
            return
        yield first
        yield from frames

    def timed(self, frames: Iterable[av.VideoFrame]) -> Iterator[TimedFrame]:
        """Decoded frames with their times. A decoder's order is always right, so shuffled stamps are sorted to it."""
        waiting: deque[av.VideoFrame] = deque()
        times: list[float] = []
        for frame in frames:
            waiting.append(frame)
            heapq.heappush(times, self.seconds(frame.pts))
            if len(waiting) > (_REORDER_FRAMES if self.stamps_shuffled else 0):
                yield heapq.heappop(times), waiting.popleft()
        yield from zip(sorted(times), waiting, strict=True)

    def _describe(
        self, container: InputContainer, stream: av.VideoStream, first: av.VideoFrame, head: bytes
    ) -> VideoInfo:
        duration = self._stated_duration(container, stream)
        if duration is not None and self.seekable:
            check_duration(duration)
        height, width = self.look.shown_size(*self.stored_size)
        codec = stream.codec_context.codec.canonical_name
        sounds = {audio.codec_context and audio.codec_context.codec.canonical_name for audio in container.streams.audio}

        family = self.container
        if family == "mov" and head[4:8] == b"ftyp" and head[8:10] != b"qt":
            family = "mp4"
        elif family == "matroska" and b"webm" in head[:64]:
            family = "webm"
        browser_pictures, browser_sounds = _BROWSER_CODECS.get(family, (set(), set()))
        plays_in_browser = (
            codec in browser_pictures
            and sounds <= browser_sounds
            and first.format.name in ("yuv420p", "yuvj420p")
            and self.picture_streams == 1
            and duration is not None
            and abs(self.origin_seconds) < 0.01
            and not (self.interlaced or self.stamps_shuffled or self.look.mirrored)
            # Not every browser turns a WebM upright.
            and (family == "mp4" or first.rotation == 0)
        )
        return VideoInfo(
            duration_seconds=duration,
            width=width,
            height=height,
            frames_per_second=float(stream.guessed_rate or stream.average_rate or 25),
            codec=codec,
            container=family,
            pixel_format=first.format.name,
            has_audio=bool(sounds),
            rotation_degrees=round(first.rotation / 90) * 90 % 360,
            plays_in_browser=plays_in_browser,
            is_cut_clip=CLIP_COMMENT in container.metadata.values(),
        )

    def _stated_duration(self, container: InputContainer, stream: av.VideoStream) -> float | None:
        if self.container == "avi" and stream.frames:  # FFmpeg shortens an AVI's duration to suit the file's size.
            return stream.frames * self.tick_seconds
        if self.container in ("matroska", "flv"):  # These state where the file ends, not how long it lasts.
            return container.duration / av.time_base - self.origin_seconds if container.duration else None
        if stream.duration:
            return stream.duration * self.tick_seconds
        return container.duration / av.time_base if container.duration else None


def check_duration(seconds: float) -> None:
    if seconds > MAX_DURATION_HOURS * 3600:
        raise VideoError(
            f"the video lasts {seconds / 3600:,.1f} hours, and the limit is {MAX_DURATION_HOURS}. Split it into parts."
        )


def _configure(stream: av.VideoStream, threads: int) -> None:
    codec = stream.codec_context
    codec.thread_count = threads
    codec.thread_type = "AUTO"
    # A later frame may be larger than the header says.
    codec.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
