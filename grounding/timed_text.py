"""Words along a video's time: what is said, or what is written on screen."""

from dataclasses import dataclass
from typing import Literal

from grounding.moments import Span

TextTrack = Literal["speech", "text"]


@dataclass(frozen=True)
class Cue:
    """A subtitle, a stretch of speech, or a line that stays on screen. Times are on the picture's clock."""

    start_seconds: float
    end_seconds: float
    text: str
    # One span for each word of `text.split()`, where the source times its words.
    word_spans: tuple[Span, ...] = ()


@dataclass(frozen=True, eq=False)
class TimedText:
    """One video's cues, in order of their starts. Those of on-screen text may overlap."""

    track: TextTrack
    cues: tuple[Cue, ...]
    # Of the whole video.
    duration_seconds: float
    # Differs whenever the cues do.
    fingerprint: str
