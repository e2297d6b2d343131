"""Writing a span of a video as a new one: upright, with square pixels and ordinary colour, each frame at its time."""

import itertools
from collections.abc import Iterator
from contextlib import closing
from fractions import Fraction

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from extractors.errors import VideoError
from extractors.video.decoding.audio import SoundTrack
from extractors.video.decoding.display import has_alpha
from extractors.video.decoding.seeking import play_from
from extractors.video.decoding.source import Source, TimedFrame
from extractors.video.formats import CLIP_COMMENT, CLIP_FORMATS
from extractors.video.messages import Transcode

_TICKS_PER_SECOND = 90_000
# Matroska counts in milliseconds, so a frame shown for less would share its time with the next.
_SHORTEST_FRAME_SECONDS = 0.0011
# MP4 can't hold a frame that lasts over 2^31 ticks, or 6.6 hours. One that stays longer than this is repeated.
_LONGEST_FRAME_SECONDS = 3600
_PREVIEW_SIDES = (720, 1280)
_BT709 = 1  # FFmpeg's number for its matrix, its primaries and its transfer function alike.

# Without B-frames, every container keeps each frame's duration exactly, also at a variable rate.
_ENCODER_OPTIONS = {
    "libx264": {"preset": "veryfast", "crf": "18", "bf": "0"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "6", "crf": "24", "b": "0"},
}
_PREVIEW_OPTIONS = {"preset": "superfast", "crf": "26", "bf": "0", "g": "60"}


def transcode(source: Source, request: Transcode) -> None:
    muxer, video_codec, audio_codec = CLIP_FORMATS[request.suffix]
    muxer_options = {"movflags": "+faststart"} if muxer in ("mp4", "mov") else {}
    with closing(play_from(source, request.start_seconds)) as played:
        frames = _clip_frames(source, played, request.start_seconds, request.end_seconds)
        first = next(frames, None)
        if first is None:
            raise VideoError(f"the video ends before {request.start_seconds:g} s, so there is nothing to cut.")
        with av.open(f"file:{request.destination}", "w", format=muxer, container_options=muxer_options) as output:
            output.metadata["comment"] = CLIP_COMMENT
            picture = _PictureTrack(source, output, video_codec, first[2], request.preview)
            sound = SoundTrack(source, output, audio_codec, request.start_seconds) if source.info.has_audio else None
            for start, end, frame in itertools.chain([first], frames):
                picture.write(frame, start, end)
                if sound:
                    sound.write_until(end)
            picture.finish()
            if sound:
                sound.finish()


def _clip_frames(
    source: Source, played: Iterator[TimedFrame], start_seconds: float, end_seconds: float
) -> Iterator[tuple[float, float, av.VideoFrame]]:
    """Each frame with when it appears and when it goes, on the clip's clock."""
    appears = start_seconds
    for (time, frame), following in itertools.pairwise(itertools.chain(played, [None])):  # type: ignore[misc]
        own_seconds = frame.duration * source.tick_seconds or 1 / source.info.frames_per_second
        goes = min(following[0] if following else time + own_seconds, end_seconds)
        while goes - appears > _LONGEST_FRAME_SECONDS + _SHORTEST_FRAME_SECONDS:
            yield appears - start_seconds, appears + _LONGEST_FRAME_SECONDS - start_seconds, frame
            appears += _LONGEST_FRAME_SECONDS
        is_only_frame = appears == start_seconds and goes == end_seconds
        if goes - appears >= _SHORTEST_FRAME_SECONDS or is_only_frame:
            yield appears - start_seconds, goes - start_seconds, frame
            appears = goes
        if goes >= end_seconds:
            return


class _PictureTrack:
    def __init__(
        self, source: Source, output: OutputContainer, codec: str, first: av.VideoFrame, preview: bool
    ) -> None:
        self._source, self._output = source, output
        self._converter = VideoReformatter()
        self._durations: dict[int | None, int] = {}
        display = source.display
        # Most frames need at most scaling. The others go through RGB, the same way as sampled frames.
        self._direct = display.upright and display.hdr_transfer is None and not source.interlaced
        self._direct &= first.format.name.startswith("yuv") and not has_alpha(first)

        size = display.shown_size(first.height, first.width)
        scale = min(1.0, _PREVIEW_SIDES[0] / min(size), _PREVIEW_SIDES[1] / max(size)) if preview else 1.0
        height, width = (max(2, round(side * scale) // 2 * 2) for side in size)
        stream = output.add_stream(
            codec,
            rate=Fraction(max(1.0, source.info.frames_per_second)).limit_denominator(1001),
            options=dict(_PREVIEW_OPTIONS if preview else _ENCODER_OPTIONS[codec]),
        )
        assert isinstance(stream, av.VideoStream)
        self._stream = stream
        stream.height, stream.width, stream.pix_fmt = height, width, "yuv420p"
        encoder = stream.codec_context
        stream.time_base = encoder.time_base = Fraction(1, _TICKS_PER_SECOND)
        encoder.thread_count, encoder.thread_type = source.threads, "FRAME"
        encoder.color_range = ColorRange.MPEG
        encoder.colorspace, encoder.color_primaries, encoder.color_trc = (
            (first.colorspace, first.color_primaries, first.color_trc) if self._direct else (_BT709,) * 3
        )

    def write(self, frame: av.VideoFrame, start_seconds: float, end_seconds: float) -> None:
        stream, display = self._stream, self._source.display
        if not self._direct:
            pixels = display.show(display.rgb(frame), (stream.height, stream.width))
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
        frame = self._converter.reformat(
            frame,
            stream.width,
            stream.height,
            "yuv420p",
            dst_colorspace=None if self._direct else Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            interpolation="BICUBIC",
            threads=1,
        )
        start, end = round(start_seconds * _TICKS_PER_SECOND), round(end_seconds * _TICKS_PER_SECOND)
        frame.pts, frame.time_base = start, Fraction(1, _TICKS_PER_SECOND)
        frame.pict_type = av.video.frame.PictureType.NONE  # Or the encoder would copy the source's choices.
        self._durations[start] = max(1, end - start)
        self._mux(stream.encode(frame))

    def finish(self) -> None:
        self._mux(self._stream.encode(None))

    def _mux(self, packets: list[av.Packet]) -> None:
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts)
            self._output.mux(packet)
