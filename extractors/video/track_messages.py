"""The requests to the decoding process that timed text is made from, and their replies."""

from dataclasses import dataclass

import numpy as np

from extractors.video.messages import Request

SPEECH_SAMPLE_RATE = 16_000
# A frame's changes are told for square cells of this many pixels a side.
CELL_PIXELS = 16


@dataclass(frozen=True)
class ReadStreams(Request):
    """Asks for one `Streams`. The file need not have a picture."""

    handler = "streams:read_streams"


@dataclass(frozen=True)
class SubtitleStream:
    language: str | None
    # The start and end in seconds, and the text with its SubStation markup.
    events: list[tuple[float, float, str]]


@dataclass(frozen=True)
class Streams:
    # Of the picture, or of the sound in a file without one.
    duration_seconds: float
    has_picture: bool
    has_sound: bool
    subtitles: list[SubtitleStream]


@dataclass(frozen=True)
class ReadSound(Request):
    """Asks for blocks of mono float32 samples at `SPEECH_SAMPLE_RATE`, gapless from the first shown frame on."""

    handler = "sound:read_sound"
    end_seconds: float


@dataclass(frozen=True)
class ReadChanges(Request):
    """Asks for a `ScreenChange` for each second of the picture."""

    handler = "changes:read_changes"


@dataclass(frozen=True)
class ScreenChange:
    start_seconds: float
    # (rows, columns) booleans: the cells that differ from when they last changed.
    cells: np.ndarray
    # The upright RGB frame at a legible size; None if no cell has changed.
    pixels: np.ndarray | None
