"""What a model is given: a video as rows over time, a query as numbers, and in training the truth."""

from dataclasses import dataclass

import numpy as np

from grounding.moments import Span

# Id 0 is padding.
UNKNOWN_ID = 1
FIRST_WORD_ID = 2
"""The training words follow from here, and after them the common words that only have a pretrained vector."""
FOLDS = 5


@dataclass(frozen=True)
class Timeline:
    """A video's feature rows, (T, D) float32, and the span that each covers, (T, 2) in order of time."""

    rows: np.ndarray
    spans_seconds: np.ndarray
    duration_seconds: float
    # When each shot but the first begins, where that is known.
    shot_boundaries_seconds: np.ndarray | None = None

    @classmethod
    def evenly(cls, rows: np.ndarray, duration_seconds: float) -> "Timeline":
        """Rows that share the video in equal parts."""
        edges = np.linspace(0.0, duration_seconds, len(rows) + 1)
        return cls(rows, np.stack([edges[:-1], edges[1:]], axis=1), duration_seconds)

    def with_shots(self, boundaries_seconds: np.ndarray, rows: np.ndarray, times_seconds: np.ndarray) -> "Timeline":
        """With no span across a shot boundary, and with each of `rows` standing for the whole shot at its time."""
        times = np.concatenate([self.spans_seconds.mean(axis=1), times_seconds])
        shots = np.searchsorted(boundaries_seconds, times, side="right")
        uniform, added = np.split(shots, [len(self.rows)])
        # In fast features such a shot may hold rows that were blended from other shots.
        kept = np.flatnonzero(np.append(~np.isin(uniform, added), np.ones(len(added), bool)))
        order = kept[np.argsort(times[kept], kind="stable")]
        starts = np.concatenate([self.spans_seconds[:, 0], times_seconds])[order]
        opens_shot = np.diff(shots[order], prepend=-1) > 0
        starts[opens_shot] = np.append(0.0, boundaries_seconds)[shots[order][opens_shot]]
        spans = np.stack([starts, np.append(starts[1:], self.duration_seconds)], axis=1)
        rows = np.concatenate([self.rows, rows])[order] if len(rows) else self.rows
        return Timeline(rows, spans, self.duration_seconds, boundaries_seconds)


@dataclass(frozen=True)
class Query:
    """A sentence in the form that a model asks for: word ids, or one vector."""

    word_ids: np.ndarray | None = None
    vector: np.ndarray | None = None
    # For a training query, which of FOLDS parts of the training videos its own is in.
    fold: int | None = None
    # Beside a text encoder's vector, which says little of words such as "finally".
    text: str = ""


@dataclass(frozen=True)
class Sample:
    """A query on a video. In training, no `truth` means that the query is not in this video."""

    timeline: Timeline
    query: Query
    truth: tuple[Span, ...] = ()
    # Hits that were judged wrong.
    wrong: tuple[Span, ...] = ()
    # False if nothing is known of the time outside `truth` and `wrong`.
    is_complete: bool = True
