"""Which parts of the videos a large model is shown, when it can't be shown everything."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workflows.answering.candidates import Candidate, Stretch

SECONDS = 128
_WINDOW_SECONDS = 16


@dataclass(frozen=True)
class Excerpt:
    """A part of a stretch, in its video's own time."""

    stretch: Stretch
    start_seconds: float
    end_seconds: float


def shortlist(ranked: Sequence[Candidate], seconds: float = SECONDS) -> list[Excerpt]:
    """The excerpts likeliest to hold the moment, `seconds` in all, in order of time within each stretch."""
    excerpts = []
    for candidate in ranked[: int(seconds // _WINDOW_SECONDS)]:
        stretch, moment = candidate.stretch, candidate.moment
        if stretch.timeline is not None:
            centre = (moment.start_seconds + moment.end_seconds) / 2
            ends = centre + np.array([-0.5, 0.5]) * _WINDOW_SECONDS
            ends = ends.clip(stretch.start_seconds, stretch.start_seconds + stretch.timeline.duration_seconds)
            excerpts.append(Excerpt(stretch, *ends.tolist()))
    return excerpts
