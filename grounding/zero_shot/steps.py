"""A video in steps of about a second, the resolution that the rule's constants hold for."""

from dataclasses import dataclass

import numpy as np

from grounding.samples import Timeline
from grounding.zero_shot.similarity import Similarity, unit


@dataclass(frozen=True)
class Steps:
    """Unit rows, their offsets and their spans. Rows that are much shorter than a second are averaged."""

    rows: np.ndarray
    offsets: np.ndarray
    spans_seconds: np.ndarray
    spread: float

    @classmethod
    def of(cls, timeline: Timeline, similarity: Similarity, offsets: np.ndarray | None = None) -> "Steps":
        rows, spans = unit(timeline.rows), np.asarray(timeline.spans_seconds, dtype=np.float64)
        spans = np.minimum(spans, timeline.duration_seconds)
        if offsets is None:
            offsets = similarity.row_offsets(rows)
        spread = similarity.spread(rows)
        rows_per_step = round(1 / _stride_seconds(spans))
        if rows_per_step > 1:
            first = np.arange(0, len(rows), rows_per_step)
            counts = np.diff(first, append=len(rows))
            rows = np.add.reduceat(rows, first) / counts[:, None].astype(np.float32)
            offsets = np.add.reduceat(offsets, first, dtype=np.float32) / counts
            spans = np.stack([spans[first, 0], spans[first + counts - 1, 1]], axis=1)
        return cls(rows, offsets, spans, spread)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def stride_seconds(self) -> float:
        return _stride_seconds(self.spans_seconds)

    def curves(self, directions: np.ndarray) -> np.ndarray:
        """Similarity along the video in spreads, (..., T) for (..., D) directions."""
        return (directions @ self.rows.T - self.offsets).astype(np.float64) / self.spread


def _stride_seconds(spans: np.ndarray) -> float:
    # From start to start, since the last row may be cut short and imported rows may overlap.
    stride = (spans[-1, 0] - spans[0, 0]) / (len(spans) - 1) if len(spans) > 1 else spans[0, 1] - spans[0, 0]
    return max(float(stride), 1e-3)
