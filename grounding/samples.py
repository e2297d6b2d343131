"""What a model is given: a video as rows over time, a query as numbers, and in training the truth."""

from dataclasses import dataclass

import numpy as np

from grounding.moments import Span

# Id 0 is padding.
UNKNOWN_ID = 1
FIRST_WORD_ID = 2
"""The training words follow from here, and after them the common words that only have a pretrained vector."""


@dataclass(frozen=True)
class Timeline:
    """A video's feature rows, (T, D) float32, and the span that each covers, (T, 2) in order of time."""

    rows: np.ndarray
    spans_seconds: np.ndarray
    duration_seconds: float

    @classmethod
    def evenly(cls, rows: np.ndarray, duration_seconds: float) -> "Timeline":
        """Rows that share the video in equal parts."""
        edges = np.linspace(0.0, duration_seconds, len(rows) + 1)
        return cls(rows, np.stack([edges[:-1], edges[1:]], axis=1), duration_seconds)


@dataclass(frozen=True)
class Query:
    """A sentence in the form that a model asks for: word ids, or one vector."""

    word_ids: np.ndarray | None = None
    vector: np.ndarray | None = None


@dataclass(frozen=True)
class Sample:
    """A query on a video. In training, no `truth` means that the query is not in this video."""

    timeline: Timeline
    query: Query
    truth: tuple[Span, ...] = ()
