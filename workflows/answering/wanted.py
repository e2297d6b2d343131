"""Which of a query's moments are wanted, and how they are to be refined."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from grounding.moments import Span
from workflows.answering.vlm import VlmSettings
from workflows.workspace.errors import InputError

MOST_MOMENTS = 1000
# In a search, one video gets this many of every ten moments at most.
_PER_VIDEO = 3


@dataclass(frozen=True)
class Wanted:
    top: int
    # Each occurrence once and nothing else, in place of the nearest moments.
    every_occurrence: bool = False
    min_score: float = -math.inf
    within_seconds: Span = (0.0, math.inf)
    vlm: VlmSettings | None = None
    # Validation during training leaves the refiners out, for speed.
    refine: bool = True

    def __post_init__(self) -> None:
        if not 1 <= self.top <= MOST_MOMENTS:
            raise InputError(f"top must be from 1 to {MOST_MOMENTS}, not {self.top}.")
        if not self.min_score <= 1:
            raise InputError(f"Scores run from 0 to 1, so none reaches {self.min_score:g}.")
        start, end = self.within_seconds
        if not 0 <= start < end:
            raise InputError(f"There is no time from {start:g} s to {end:g} s.")

    def most_per_video(self, videos: int) -> int:
        """How many moments one of that many videos may have, so that it doesn't crowd out the others."""
        return (
            self.top
            if self.every_occurrence
            else max(_PER_VIDEO, -(-self.top * _PER_VIDEO // 10), -(-self.top // videos))
        )

    @property
    def is_limited_in_time(self) -> bool:
        return self.within_seconds != (0.0, math.inf)


@dataclass(frozen=True)
class Question:
    """What is going to be asked. Knowing it beforehand lets a stage extract less."""

    queries: Sequence[str]
    wanted: Wanted
