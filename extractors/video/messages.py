"""The requests that the parent sends to the decoding process, and the replies."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

DecoderName = Literal["auto", "decord", "pyav"]

SPEECH_SAMPLE_RATE = 16_000
# A frame's changes are told for square cells of this many pixels a side.
CELL_PIXELS = 16


@dataclass(frozen=True)
class MediaFile:
    path: Path
    # As the user stated it. Only a bare stream takes it.
    frame_rate: float | None = None


@dataclass(frozen=True)
class Request:
    # A function in `decoding`, as "module:function". It takes the file and the arguments, and yields the replies.
    handler: str
    file: MediaFile
    arguments: tuple[object, ...]


@dataclass(frozen=True)
class Windows:
    """Consecutive rows of a video. `frames[indexes]` is their (rows, frames per window, height, width, 3) pixels."""

    # (F, H, W, 3) uint8 RGB: upright, with square pixels, resized and cropped. Each distinct frame stands once.
    frames: np.ndarray
    # (B, frames per window) positions in `frames`.
    indexes: np.ndarray
    # (B, 2) start and end of what each row covers.
    spans_seconds: np.ndarray
    # (F,) when each frame is first shown.
    frame_times_seconds: np.ndarray


@dataclass(frozen=True)
class Decoded:
    """The end of a video's rows."""

    path: Path
    duration_seconds: float
    decoder: Literal["decord", "pyav"]
    warnings: tuple[str, ...] = ()
    # When each shot but the first begins, if that was asked for.
    shot_boundaries_seconds: tuple[float, ...] | None = None


@dataclass(frozen=True)
class VideoInfo:
    """What a file's header and first frame tell."""

    # As the file states it, so an estimate. `Decoded` has the measured one.
    duration_seconds: float | None
    # As shown: upright, with square pixels.
    width: int
    height: int
    frames_per_second: float
    codec: str
    container: str
    pixel_format: str
    has_audio: bool
    # Browsers play it, and their clock starts at its first frame as ours does.
    plays_in_browser: bool
    # They would play its picture as it is encoded, if that were in an MP4.
    picture_suits_browser: bool


@dataclass(frozen=True)
class RowList:
    # (T, 2), as `DecoderProcess.decode` would give them.
    spans_seconds: np.ndarray
    # (T,) whether each row's frame is the first that is sampled after a key frame.
    follows_key_frame: np.ndarray


@dataclass(frozen=True)
class ScreenChange:
    start_seconds: float
    # (rows, columns) booleans: the cells that differ from when they last changed.
    cells: np.ndarray
    # The upright RGB frame at a legible size; None if no cell has changed.
    pixels: np.ndarray | None


@dataclass(frozen=True)
class Alive:
    """The work advances, though there is nothing to hand over yet."""


@dataclass(frozen=True)
class UsingDecord:
    """From here on a failure may be decord's, and is worth another try with PyAV."""


@dataclass(frozen=True)
class Finished:
    """The last reply to every request."""

    error: str | None = None
