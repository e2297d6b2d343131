"""The requests that the parent sends to the decoding process, and the replies."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

if TYPE_CHECKING:
    from extractors.recipe import Resize, Sampling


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
    # Written by `DecoderProcess`, and so not the only copy of anything.
    is_cut_clip: bool


@dataclass(frozen=True)
class Request:
    """On its own, it asks for the video's `VideoInfo`."""

    path: Path
    # As the user stated it. Only a bare stream takes it.
    frame_rate: float | None = field(default=None, kw_only=True)
    # A new kind of request names the function in `decoding` that answers it, as "module:function".
    # That takes the request, a number of threads and a heartbeat to call while it works, and yields the replies.
    handler: ClassVar[str | None] = None


@dataclass(frozen=True)
class Decode(Request):
    sampling: Sampling
    resize: Resize
    decoder: DecoderName
    first_row: int = 0
    find_shots: bool = False


@dataclass(frozen=True)
class DecodeSpans(Request):
    """The frame at the centre of each of (n, 2) rising spans, as `Windows`."""

    spans_seconds: np.ndarray
    resize: Resize
    handler = "windows:decode_spans"


@dataclass(frozen=True)
class ListRows(Request):
    """Asks for the `RowList`. It fails for a file whose frames can't be reached one by one, cheaply and surely."""

    sampling: Sampling
    handler = "random_access:list_rows"


@dataclass(frozen=True)
class RowList:
    # (T, 2), as `Decode` would give them.
    spans_seconds: np.ndarray
    # (T,) whether each row's frame is the first that is sampled after a key frame.
    follows_key_frame: np.ndarray


@dataclass(frozen=True)
class DecodeRows(Request):
    """Some single-frame rows by their rising numbers, each as `Windows` with the very pixels that `Decode` gives."""

    sampling: Sampling
    resize: Resize
    numbers: np.ndarray
    handler = "random_access:decode_rows"


@dataclass(frozen=True)
class Thumbnails(Request):
    times_seconds: tuple[float, ...]
    height: int


@dataclass(frozen=True)
class FindShotBoundary(Request):
    start_seconds: float
    end_seconds: float


@dataclass(frozen=True)
class Transcode(Request):
    destination: Path
    suffix: str
    start_seconds: float
    end_seconds: float
    # Small and quick to make, rather than true to the source.
    preview: bool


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
