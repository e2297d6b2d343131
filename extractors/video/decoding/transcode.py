"""Writing a span of a video as a new one: upright, with square pixels and ordinary colour, each frame at its time."""

import itertools
from collections.abc import Iterator
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from extractors.errors import VideoError
from extractors.video.decoding.audio import SoundTrack
from extractors.video.decoding.display import has_alpha
from extractors.video.decoding.resizing import Size
from extractors.video.decoding.seeking import play_from
from extractors.video.decoding.source import THREADS, Source, TimedFrame
from extractors.video.formats import CLIP_COMMENT, CLIP_FORMATS
from extractors.video.messages import MediaFile

# Every common frame rate has a whole number of these to a frame.
TICKS_PER_SECOND = 120_000
# Matroska counts in milliseconds, so a frame shown for less would share its time with the next.
_SHORTEST_FRAME_SECONDS = 0.0011
# MP4 can't hold a frame that lasts over 2^31 ticks, or 5 hours. One that stays longer than this is repeated.
_LONGEST_FRAME_SECONDS = 3600
_PREVIEW_SIDES = (720, 1280)
_BT709 = 1  # FFmpeg's number for its matrix, its primaries and its transfer function alike.

# Without B-frames, every container keeps each frame's duration exactly, also at a variable rate.
_ENCODER_OPTIONS = {
    "libx264": {"preset": "veryfast", "crf": "18", "bf": "0"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "6", "crf": "24", "b": "0"},
}
_PREVIEW_OPTIONS = {"preset": "superfast", "crf": "26", "bf": "0", "g": "60"}


def transcode(
    file: MediaFile, destination: Path, suffix: str, start_seconds: float, end_seconds: float, preview: bool
) -> None:
    """A `preview` is small and quick to make, rather than true to the source."""
    source, (_, video_codec, audio_codec) = Source(file), CLIP_FORMATS[suffix]
    with closing(play_from(source, start_seconds)) as played:
        frames = _clip_frames(source, played, start_seconds, end_seconds)
        first = next(frames, None)
        if first is None:
            raise VideoError(f"the video ends before {start_seconds:g} s, so there is nothing to cut.")
        display, plain = source.display, is_plain(source, first[2])
        size = display.shown_size(first[2].height, first[2].width)
        scale = min(1.0, _PREVIEW_SIDES[0] / min(size), _PREVIEW_SIDES[1] / max(size)) if preview else 1.0
        with open_output(destination, suffix) as output:
            size, rate = (round(size[0] * scale), round(size[1] * scale)), Fraction(source.info.frames_per_second)
            picture = PictureTrack(output, video_codec, size, rate, first[2] if plain else None, preview)
            sound = SoundTrack(output, audio_codec) if source.info.has_audio else None
            if sound:
                sound.play(source, start_seconds)
            for start, end, frame in itertools.chain([first], frames):
                shown = frame if plain else display.show(display.rgb(frame), picture.size)
                picture.write(picture.converted(shown), start, end)
                if sound:
                    sound.write_until(end)
            picture.finish()
            if sound:
                sound.finish()


def open_output(path: Path, suffix: str) -> OutputContainer:
    muxer = CLIP_FORMATS[suffix][0]
    options = {"movflags": "+faststart"} if muxer in ("mp4", "mov") else {}
    output = av.open(f"file:{path}", "w", format=muxer, container_options=options)
    output.metadata["comment"] = CLIP_COMMENT
    return output


def is_plain(source: Source, frame: av.VideoFrame) -> bool:
    """Most frames need at most scaling. The others go through RGB, the same way as sampled frames."""
    unchanged = source.display.upright and source.display.hdr_transfer is None and not source.interlaced
    return unchanged and frame.format.name.startswith("yuv") and not (has_alpha(frame) or any(source.display.crop))


def _clip_frames(
    source: Source, played: Iterator[TimedFrame], start_seconds: float, end_seconds: float
) -> Iterator[tuple[float, float, av.VideoFrame]]:
    """Each frame with when it appears and when it goes, on the clip's clock."""
    appears = start_seconds
    for (time, frame), following in itertools.pairwise(itertools.chain(played, [None])):  # type: ignore[misc]
        own_seconds = frame.duration * source.tick_seconds or 1 / source.info.frames_per_second
        goes = min(following[0] if following else source.end_seconds(time + own_seconds), end_seconds)
        while goes - appears > _LONGEST_FRAME_SECONDS + _SHORTEST_FRAME_SECONDS:
            yield appears - start_seconds, appears + _LONGEST_FRAME_SECONDS - start_seconds, frame
            appears += _LONGEST_FRAME_SECONDS
        is_only_frame = appears == start_seconds and goes == end_seconds
        if goes - appears >= _SHORTEST_FRAME_SECONDS or is_only_frame:
            yield appears - start_seconds, goes - start_seconds, frame
            appears = goes
        if goes >= end_seconds:
            return


class PictureTrack:
    def __init__(
        self,
        output: OutputContainer,
        codec: str,
        size: Size,
        rate: Fraction,
        colours_of: av.VideoFrame | None = None,
        preview: bool = False,
    ) -> None:
        """The track keeps the colour space of the frame `colours_of`. Without one, all is converted to BT.709."""
        self._output = output
        self._converter = VideoReformatter()
        self._colorspace = None if colours_of else Colorspace.ITU709
        self._durations: dict[int | None, int] = {}
        self.size = height, width = max(2, size[0] // 2 * 2), max(2, size[1] // 2 * 2)
        stream = output.add_stream(
            codec,
            rate=max(Fraction(1), rate).limit_denominator(1001),
            options=dict(_PREVIEW_OPTIONS if preview else _ENCODER_OPTIONS[codec]),
        )
        assert isinstance(stream, av.VideoStream)
        self._stream = stream
        stream.height, stream.width, stream.pix_fmt = height, width, "yuv420p"
        encoder = stream.codec_context
        stream.time_base = encoder.time_base = Fraction(1, TICKS_PER_SECOND)
        encoder.thread_count, encoder.thread_type = THREADS, "FRAME"
        encoder.color_range = ColorRange.MPEG
        encoder.colorspace, encoder.color_primaries, encoder.color_trc = (
            (colours_of.colorspace, colours_of.color_primaries, colours_of.color_trc) if colours_of else (_BT709,) * 3
        )

    def converted(self, picture: av.VideoFrame | np.ndarray) -> av.VideoFrame:
        """A frame or RGB pixels, in the track's size and colours."""
        if isinstance(picture, np.ndarray):
            picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
        return self._converter.reformat(
            picture,
            self._stream.width,
            self._stream.height,
            "yuv420p",
            dst_colorspace=self._colorspace,
            dst_color_range=ColorRange.MPEG,
            interpolation="BICUBIC",
            threads=1,
        )

    def write(self, frame: av.VideoFrame, start_seconds: float, end_seconds: float) -> None:
        start, end = round(start_seconds * TICKS_PER_SECOND), round(end_seconds * TICKS_PER_SECOND)
        frame.pts, frame.time_base = start, Fraction(1, TICKS_PER_SECOND)
        frame.pict_type = av.video.frame.PictureType.NONE  # Or the encoder would copy the source's choices.
        self._durations[start] = max(1, end - start)
        self._mux(self._stream.encode(frame))

    def finish(self) -> None:
        self._mux(self._stream.encode(None))

    def _mux(self, packets: list[av.Packet]) -> None:
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts)
            self._output.mux(packet)
