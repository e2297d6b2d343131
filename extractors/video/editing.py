"""Requests that describe a video or a sound file as an editor sees it, and that make one file of pieces of several."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from extractors.video.files import replacing
from extractors.video.process import DecoderProcess

Subtitle = tuple[float, float, str]
"""The start and end in seconds, and the text with any tags of SRT or WebVTT."""

# Above this a rate is meant for slow motion, and editors offer no sequence for it.
_FASTEST_SEQUENCE_RATE = 60
# For sound alone, which has no frames of its own.
_SOUND_ONLY_RATE = Fraction(25)


@dataclass(frozen=True)
class MediaInfo:
    path: Path
    duration_seconds: float
    # Both are None for a sound file. The size is as shown: width, then height.
    frame_rate: Fraction | None = None
    size: tuple[int, int] | None = None
    # Of the first frame, as the camera wrote it: "10:00:00:00", or with a semicolon for drop-frame.
    timecode: str | None = None
    # Sony's cameras keep it only in a track of their own metadata.
    timecode_is_proprietary: bool = False
    # In place of a timecode, as a sound recorder states it.
    start_seconds: Fraction = Fraction(0)
    # Both are 0 for a silent video.
    channels: int = 0
    sample_rate: int = 0
    # Also where the header doesn't tell its channels.
    sound_tracks: int = 0
    is_transparent_or_cropped: bool = False
    # When it was recorded, in ISO 8601, if the container says.
    recorded: str | None = None
    # Of each embedded stream, if they were asked for.
    subtitles: list[list[Subtitle]] = field(default_factory=list, compare=False)


@dataclass(frozen=True)
class Piece:
    media: MediaInfo
    start_seconds: float
    end_seconds: float


def from_substation(text: str) -> str:
    """A subtitle's text without its tags and comments, and empty for a drawing."""
    import pysubs2

    return "" if (event := pysubs2.SSAEvent(text=text)).is_drawing else event.plaintext


def describe_media(decoder: DecoderProcess, path: Path | str, with_subtitles: bool = False) -> MediaInfo:
    (media,) = decoder.ask("media:describe_media", path, with_subtitles)
    return media


def join(
    decoder: DecoderProcess,
    pieces: Sequence[Piece],
    destination: Path,
    *,
    copy: bool = False,
    advance: Callable[[float], None] = lambda pieces: None,
) -> list[float]:
    """Write the pieces one after another, and return where each really starts in its own file."""
    starts, handler = [], "stream_copy:copy" if copy else "join:join"
    with replacing(destination, sources={piece.media.path for piece in pieces}) as temporary:
        for start in decoder.ask(handler, destination, temporary.absolute(), pieces):
            starts.append(start)
            advance(1)
    return starts


def sequence_rate(media: Sequence[MediaInfo]) -> Fraction:
    """The rate at which these play together: the fastest, so that no frame is lost."""
    rates = [one.frame_rate for one in media if one.frame_rate] or [_SOUND_ONLY_RATE]
    return max((rate for rate in rates if rate <= _FASTEST_SEQUENCE_RATE), default=min(rates))


def sequence_size(media: Sequence[MediaInfo]) -> tuple[int, int] | None:
    """The largest picture's size, or None if there is only sound."""
    return max((one.size for one in media if one.size), key=lambda size: size[0] * size[1], default=None)
