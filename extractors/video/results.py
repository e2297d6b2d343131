"""What the decoding process hands back."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

DecoderName = Literal["auto", "decord", "pyav"]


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

    # Of the picture, however long the sound goes on.
    duration_seconds: float
    decoder: Literal["decord", "pyav"]
    warnings: tuple[str, ...] = ()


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
    # Counter-clockwise: 0, 90, 180 or 270.
    rotation_degrees: int
    # Browsers play it, and their clock starts at its first frame as ours does.
    plays_in_browser: bool
    # Written by `DecoderProcess`, and so not the only copy of anything.
    is_cut_clip: bool
