"""Opens a video or a sound file for editing, and describes it."""

from collections.abc import Callable, Iterator
from fractions import Fraction

from av.container import InputContainer

from extractors.errors import VideoError
from extractors.video.decoding.audio import SoundFile
from extractors.video.decoding.index import read_index
from extractors.video.decoding.opening import main_sound, open_container
from extractors.video.decoding.source import Source
from extractors.video.decoding.streams import picture_of, read_streams
from extractors.video.editing import DescribeMedia, MediaInfo
from extractors.video.formats import CLIP_COMMENT


def open_media(media: MediaInfo, threads: int, heartbeat: Callable[[], None]) -> Source | SoundFile:
    try:
        if media.frame_rate is None:
            return SoundFile(media.path, heartbeat)
        return Source(media.path, threads, heartbeat, float(media.frame_rate))
    except VideoError as error:
        raise VideoError(f"{media.path}: {error}") from error


def describe_media(request: DescribeMedia, threads: int, heartbeat: Callable[[], None]) -> Iterator[MediaInfo]:
    rate, size = None, None
    if source := picture_of(request, threads, heartbeat):
        stated = None if source.length_needs_measuring else source.info.duration_seconds
        duration = stated or read_index(source).duration_seconds
        rate, size = _exact_rate(source.info.frames_per_second), (source.info.width, source.info.height)
    else:
        duration = next(read_streams(request, threads, heartbeat)).duration_seconds
    with open_container(request.path) as container:
        sound = main_sound(container)
        yield MediaInfo(
            path=request.path,
            duration_seconds=duration,
            frame_rate=rate,
            size=size,
            timecode=_timecode(container),
            channels=sound.channels if sound else 0,
            sample_rate=sound.sample_rate if sound else 0,
            is_cut_clip=CLIP_COMMENT in container.metadata.values(),
        )


def _exact_rate(frames_per_second: float) -> Fraction:
    """Files round the NTSC rates in many ways, such as 29.97 and 23.98."""
    ntsc = Fraction(round(frames_per_second) * 1000, 1001)
    if abs(frames_per_second - ntsc) < ntsc / 4000:
        return ntsc
    return Fraction(frames_per_second).limit_denominator(100_000)


def _timecode(container: InputContainer) -> str | None:
    """FFmpeg turns a timecode track into a tag, on the picture, on the track itself or on the whole file."""
    tags = [*(stream.metadata for stream in container.streams), container.metadata]
    return next((value for each in tags for key, value in each.items() if key.lower() == "timecode"), None)
