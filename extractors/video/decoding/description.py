"""What a file's header and first frame tell."""

from __future__ import annotations

from typing import TYPE_CHECKING

import av
from av.container import InputContainer

from extractors.video.formats import BARE_DEMUXERS, CLIP_COMMENT
from extractors.video.messages import VideoInfo

if TYPE_CHECKING:
    from extractors.video.decoding.source import Source

_BROWSER_CODECS = {
    "mp4": ({"h264", "vp9", "av1"}, {"aac", "mp3", "opus"}),
    "webm": ({"vp8", "vp9", "av1"}, {"opus", "vorbis"}),
}


def describe(
    source: Source, container: InputContainer, stream: av.VideoStream, first: av.VideoFrame, head: bytes
) -> VideoInfo:
    duration = _stated_duration(source, container, stream)
    height, width = source.display.shown_size(*source.stored_size)
    codec = stream.codec_context.codec.canonical_name
    sounds = {audio.codec_context and audio.codec_context.codec.canonical_name for audio in container.streams.audio}

    family = source.container
    if family == "mov" and head[4:8] == b"ftyp" and head[8:10] != b"qt":
        family = "mp4"
    elif family == "matroska" and b"webm" in head[:64]:
        family = "webm"
    browser_pictures, browser_sounds = _BROWSER_CODECS.get(family, (set(), set()))
    plays_in_browser = (
        codec in browser_pictures
        and sounds <= browser_sounds
        and first.format.name in ("yuv420p", "yuvj420p")
        and source.picture_streams == 1
        and duration is not None
        and abs(source.origin_seconds) < 0.01
        and not (source.interlaced or source.stamps_shuffled or source.display.mirrored)
        # Not every browser turns a WebM upright.
        and (family == "mp4" or first.rotation == 0)
    )
    return VideoInfo(
        duration_seconds=duration,
        width=width,
        height=height,
        frames_per_second=float(source.counted_rate or stream.guessed_rate or stream.average_rate or 25),
        codec=codec,
        container=family,
        pixel_format=first.format.name,
        has_audio=bool(sounds),
        plays_in_browser=plays_in_browser,
        is_cut_clip=CLIP_COMMENT in container.metadata.values(),
    )


def _stated_duration(source: Source, container: InputContainer, stream: av.VideoStream) -> float | None:
    if source.container in BARE_DEMUXERS:
        return None
    if source.container == "avi" and stream.frames:  # FFmpeg shortens an AVI's duration to suit the file's size.
        return stream.frames * source.tick_seconds
    if source.container in ("matroska", "flv"):  # These state where the file ends, not how long it lasts.
        return container.duration / av.time_base - source.origin_seconds if container.duration else None
    if stream.duration:
        return stream.duration * source.tick_seconds
    return container.duration / av.time_base if container.duration else None
