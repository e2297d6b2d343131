"""The results that only the Python interface has."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from grounding.timed_text import Cue
from workflows.retrieval.results import Result


class Transcript(tuple[Cue, ...]):
    """A video's cues, with the video's path and where the words come from, such as "subtitles"."""

    video: str
    source: str


@dataclass(frozen=True)
class OpenVideo:
    """A video that has been read once, and a function that takes one query and its options."""

    duration_seconds: float
    localize: Callable[..., Result]


@dataclass(frozen=True)
class Cut:
    """How many moments were read from how many videos, and the files that were written."""

    moments: int
    videos: int
    files: list[str]


@dataclass(frozen=True, kw_only=True)
class Run:
    """A trained model. Its scores, and those of the baselines beside it, are None or empty without validation."""

    name: str
    model: str
    features: str
    checkpoint: str
    step: int
    training_pairs: int
    validation_pairs: int
    validation: dict[str, float] | None
    baselines: dict[str, dict[str, float]]
    lost_to_zero_shot: bool
    # Why it doesn't answer by default; None if it does.
    shortcoming: str | None
    # All the texts that it answers; empty if it reads any sentence.
    codes: list[str] = field(default_factory=list)
    # What it is judged by: "F1" for codes, else "mIoU".
    metric: str = "mIoU"
    # Its `points` `over` the best baseline, their 95% `interval`, the number of `videos`, and `cross_validated`.
    lead: dict[str, Any] | None = None
    # For labels that mix codes and sentences, the run that learnt the sentences.
    sentences: "Run | None" = None
    # Whether it was finished before this call.
    cached: bool = True


@dataclass(frozen=True, kw_only=True)
class RunState(Run):
    # In seconds since 1970; None while it is unfinished.
    finished_at: float | None
    # Whether it answers a search of the library that names no model, and why, as words that follow "It".
    in_use: bool
    reason: str
