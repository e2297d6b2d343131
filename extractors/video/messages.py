"""What the parent and the decoding process say to each other."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from extractors.video.results import DecoderName

if TYPE_CHECKING:
    from extractors.recipe import Resize, Sampling


@dataclass(frozen=True)
class Request:
    """On its own, it asks for the video's `VideoInfo`."""

    path: Path
    # As the user stated it. Only a bare stream takes it.
    frame_rate: float | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Decode(Request):
    sampling: Sampling
    resize: Resize
    decoder: DecoderName
    first_row: int = 0


@dataclass(frozen=True)
class Thumbnails(Request):
    times_seconds: tuple[float, ...]
    height: int


@dataclass(frozen=True)
class FindCut(Request):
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
