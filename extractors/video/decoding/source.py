"""A video file that has been probed: its timestamps, its display transform, and its frames in order."""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import av
from av.codec.context import Flags
from av.container import InputContainer
from av.stream import Stream
from av.video.frame import PictureType

from extractors.errors import VideoError
from extractors.video.decoding.display import DisplayTransform, has_alpha
from extractors.video.decoding.opening import (
    STILL_IMAGE,
    main_picture,
    open_container,
    read_head,
    sounds_in,
    what_it_is,
)
from extractors.video.decoding.timestamps import (
    BROADCAST_CONTAINERS,
    REORDER_FRAMES,
    SPARSE_SECONDS,
    Clock,
    counted,
    encoder_lag,
    packet_span,
)
from extractors.video.formats import (
    ASSUMED_FRAME_RATE,
    BARE_DEMUXERS,
    JPEG_DEMUXERS,
    MAX_DURATION_HOURS,
    MAX_FRAME_PIXELS,
)
from extractors.video.messages import MediaFile, VideoInfo

TimedFrame = tuple[float, av.VideoFrame]
"""When a frame is first shown, in seconds from the start of the video, and the frame."""

Watcher = Callable[[float, av.VideoFrame], None]
"""Is shown every frame of a video in order, with its time."""

# Of a decoder or an encoder.
THREADS = 2
# Containers whose index lets a seek land on a key frame, with timestamps that need no history.
_SEEKABLE_CONTAINERS = ("mov", "matroska", "avi", "flv", "asf", "mxf")
_OPENING_PACKETS = 32
_QUICKLY_READ_BYTES = 16_000_000
# Sound that outlasts the picture by less than this is an encoder's padding.
_SOUND_PADDING_SECONDS = 1.0
# A broadcast's sound may start this long before its first key frame.
_SOUND_RUN_UP_SECONDS = 2.0
# Some encoders write their clock's rate, such as 90,000, where the frame rate belongs.
_IMPLAUSIBLE_FRAME_RATE = 1000
# FFmpeg's own decoders of these codecs leave out the transparency that WebM keeps beside the picture.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
_BROWSER_CODECS = {
    "mp4": ({"h264", "vp9", "av1"}, {"aac", "mp3", "opus"}),
    "webm": ({"vp8", "vp9", "av1"}, {"opus", "vorbis"}),
}


class Source:
    def __init__(self, file: MediaFile) -> None:
        self.path = file.path
        # Packets that the decoder refused or had to patch up.
        self.damaged_packets = 0
        self.lag_stamps: list[int] = []
        head = read_head(self.path)
        with open_container(self.path) as container:
            stream = main_picture(container)
            assert stream.time_base is not None
            self.stream_index = stream.index
            self.picture_streams = len(container.streams.video)
            self.container = container.format.name.partition(",")[0]
            # Set where frames are counted at this rate, and not timed by the file.
            self.counted_rate = self._rate_to_count_at(stream, file.frame_rate)
            self.rate_is_assumed = self.counted_rate is not None and file.frame_rate is None
            self.tick_seconds = 1 / self.counted_rate if self.counted_rate else float(stream.time_base)
            # Matroska and FLV round times to a millisecond. Elsewhere only floating point has to be allowed for.
            self.rounding_seconds = 1e-6 + (0.0005 if self.tick_seconds == 0.001 else 0.0)
            self.seekable = self.container in _SEEKABLE_CONTAINERS

            _configure(stream.codec_context, threads=1)
            packets = self.packets(container, stream)
            opening = list(itertools.islice(packets, _OPENING_PACKETS))
            first = next(self.decode(stream, itertools.chain(opening, packets)), None)
            if first is None and self.container in BARE_DEMUXERS:  # FFmpeg may have gone by the name alone.
                raise VideoError(what_it_is(head))
            if self.container in JPEG_DEMUXERS and len(opening) == 1:
                raise VideoError(STILL_IMAGE)
            if first is None:
                raise VideoError("not one frame can be decoded: the file is damaged, cut short or encrypted.")
            self.damaged_packets = 0
            # For how long there is only sound, during which the first frame stands in.
            self.lead_seconds = _sound_lead(container, (first.pts or 0) * self.tick_seconds)
            self.origin_seconds = (first.pts or 0) * self.tick_seconds - self.lead_seconds
            # Such stamps give the order of decoding: right as a set, but on the wrong frames.
            self.stamps_shuffled = bool(stream.codec_context.has_b_frames) and (
                self.container in ("avi", "h264", "hevc", "mpeg", "mpegvideo", "m4v")
                or all(packet.pts == packet.dts for packet in opening)
            )
            if self.container == "avi" and self.stamps_shuffled:
                self.lag_stamps = encoder_lag(opening)
            self.display = DisplayTransform.of(stream, first)
            # Without the flag that `open` sets, FFmpeg leaves in a crop at the left that would misalign the lines.
            is_misaligned = first.width > stream.codec_context.width
            self.stored_size = (first.height, stream.codec_context.width if is_misaligned else first.width)
            self.is_cropped = is_misaligned or any(self.display.crop)
            self.has_alpha = has_alpha(first)
            self.interlaced = bool(first.interlaced_frame)
            self.info = self._describe(container, stream, first, head)
            self._sounds = [sound.index for sound in sounds_in(container)]
            self._file_seconds = (container.duration or math.inf) / av.time_base
            sound_may_go_on = self._sound_may_outlast(self.info.duration_seconds or 0.0)
            self.length_needs_measuring = sound_may_go_on or self._length_needs_measuring(stream, opening)
        if self.seekable:
            check_duration(self.info.duration_seconds or 0.0)

    @contextmanager
    def open(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        with open_container(self.path) as container:
            stream = container.streams[self.stream_index]
            assert isinstance(stream, av.VideoStream)
            _configure(stream.codec_context, THREADS)
            stream.codec_context.flags |= Flags.unaligned
            yield container, stream

    def seconds(self, pts: int | None) -> float:
        return (pts or 0) * self.tick_seconds - self.origin_seconds

    def end_seconds(self, picture_end_seconds: float) -> float:
        """Where the video ends. As in a player, the last frame stays for as long as the sound goes on."""
        end = 0.0
        for index in self._sounds if self._sound_may_outlast(picture_end_seconds) else ():
            with open_container(self.path) as container:
                heard = (each for each in Clock(container, container.streams[index]).packets() if not each.is_discard)
                end = max(end, max((packet_span(packet, self.origin_seconds)[1] for packet in heard), default=0.0))
        return end if end > picture_end_seconds + _SOUND_PADDING_SECONDS else picture_end_seconds

    def _sound_may_outlast(self, seconds: float) -> bool:
        return bool(self._sounds) and self._file_seconds > seconds + _SOUND_PADDING_SECONDS

    def packets(self, container: InputContainer, stream: av.VideoStream, *others: Stream) -> Iterator[av.Packet]:
        """The picture's packets from where the container stands, with mended timestamps, and those of `others`."""
        packets = Clock(container, stream, self.lag_stamps).packets(*others)
        return counted(packets) if self.counted_rate else packets

    def announce(self, stream: av.VideoStream, *, wanted: bool) -> None:
        """Say whether the next packet's frame is wanted. If not, it is decoded only when other frames refer to it."""
        # Only in H.264 does "not a reference" hold for all frames. In HEVC it holds within a temporal layer.
        if self.info.codec == "h264" and not self.stamps_shuffled:
            stream.codec_context.skip_frame = "DEFAULT" if wanted else "NONREF"

    def decode(self, stream: av.VideoStream, packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame]:
        """Every frame that these packets give. Damage is counted and passed over, as a player does."""
        codec = _decoder_of(stream)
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
            if len(waiting) > (REORDER_FRAMES if self.stamps_shuffled else 0):
                yield heapq.heappop(times), waiting.popleft()
        yield from zip(sorted(times), waiting, strict=True)

    def _describe(
        self, container: InputContainer, stream: av.VideoStream, first: av.VideoFrame, head: bytes
    ) -> VideoInfo:
        """From the header and the first frame."""
        duration = self._stated_duration(container, stream)
        height, width = self.display.shown_size(*self.stored_size)
        codec = stream.codec_context.codec.canonical_name
        sounds = {audio.codec_context and audio.codec_context.codec.canonical_name for audio in container.streams.audio}

        family = self.container
        if family == "mov" and head[4:8] == b"ftyp" and head[8:10] != b"qt":
            family = "mp4"
        elif family == "matroska" and b"webm" in head[:64]:
            family = "webm"
        browser_pictures, browser_sounds = _BROWSER_CODECS.get(family, (set(), set()))
        is_ordinary = (
            first.format.name in ("yuv420p", "yuvj420p")
            and self.picture_streams == 1
            and not self.lead_seconds
            and not (self.interlaced or self.stamps_shuffled or self.display.mirrored or any(self.display.crop))
        )
        plays_in_browser = (
            is_ordinary
            and codec in browser_pictures
            and sounds <= browser_sounds
            # A browser plays only one.
            and len(sounds_in(container)) <= 1
            and duration is not None
            and abs(self.origin_seconds) < 0.01
            # Not every browser turns a WebM upright.
            and (family == "mp4" or first.rotation == 0)
        )
        return VideoInfo(
            duration_seconds=duration,
            width=width,
            height=height,
            frames_per_second=float(self.counted_rate or stream.guessed_rate or stream.average_rate or 25),
            codec=codec,
            container=family,
            pixel_format=first.format.name,
            has_audio=bool(sounds),
            plays_in_browser=plays_in_browser,
            picture_suits_browser=is_ordinary and codec in _BROWSER_CODECS["mp4"][0] and first.rotation == 0,
        )

    def _stated_duration(self, container: InputContainer, stream: av.VideoStream) -> float | None:
        if self.container in BARE_DEMUXERS:
            return None
        if self.container == "avi" and stream.frames:  # FFmpeg shortens an AVI's duration to suit the file's size.
            return stream.frames * self.tick_seconds
        if self.container in ("matroska", "flv"):  # These state where the file ends, not how long it lasts.
            return container.duration / av.time_base - self.origin_seconds if container.duration else None
        if stream.duration:
            return self.lead_seconds + stream.duration * self.tick_seconds
        return container.duration / av.time_base if container.duration else None

    def _rate_to_count_at(self, stream: av.VideoStream, stated: float | None) -> float | None:
        if self.container not in BARE_DEMUXERS:
            return None
        if stated is not None:
            if not 0 < stated < math.inf:
                raise VideoError(f"its frame rate must be a number above 0, not {stated:g}.")
            return stated
        own = None if self.container in JPEG_DEMUXERS else stream.codec_context.framerate
        return None if own and own < _IMPLAUSIBLE_FRAME_RATE else ASSUMED_FRAME_RATE

    def _length_needs_measuring(self, stream: av.VideoStream, opening: list[av.Packet]) -> bool:
        """FFmpeg's estimate goes far wrong for a joined or sparse broadcast, and for a sparse MP4 with B-frames."""
        if self.container in BROADCAST_CONTAINERS:
            sparse = self.seconds(max(packet.pts or 0 for packet in opening)) > SPARSE_SECONDS * len(opening)
            return sparse or self.path.stat().st_size <= _QUICKLY_READ_BYTES
        sparse = float(stream.average_rate or 25) * SPARSE_SECONDS < 1
        return self.container == "mov" and sparse and bool(stream.codec_context.has_b_frames)


def check_duration(seconds: float) -> None:
    if seconds > MAX_DURATION_HOURS * 3600:
        raise VideoError(
            f"the video lasts {seconds / 3600:,.1f} hours, and the limit is {MAX_DURATION_HOURS}. Split it into parts."
        )


def _sound_lead(container: InputContainer, picture_start_seconds: float) -> float:
    timed = (sound for sound in sounds_in(container) if sound.start_time is not None)
    starts = [float((sound.start_time or 0) * (sound.time_base or 0)) for sound in timed]
    lead = picture_start_seconds - min(starts, default=math.inf)
    return lead if _SOUND_RUN_UP_SECONDS < lead < (container.duration or math.inf) / av.time_base else 0.0


def _decoder_of(stream: av.VideoStream) -> av.VideoCodecContext:
    own = stream.codec_context
    name = _ALPHA_DECODERS.get(own.codec.canonical_name)
    if name is None or not any(key.lower() == "alpha_mode" and value == "1" for key, value in stream.metadata.items()):
        return own
    codec = av.CodecContext.create(name, "r")
    assert isinstance(codec, av.VideoCodecContext)
    _configure(codec, own.thread_count)
    return codec


def _configure(codec: av.VideoCodecContext, threads: int) -> None:
    codec.thread_count = threads
    codec.thread_type = "AUTO"
    # A later frame may be larger than the header says.
    codec.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
