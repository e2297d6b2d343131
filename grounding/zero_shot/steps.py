"""A video in steps of about a second, the resolution that the rule's constants hold for."""

from dataclasses import dataclass

import numpy as np

from grounding.arrays import unit
from grounding.samples import Timeline
from grounding.zero_shot.similarity import Similarity


@dataclass(frozen=True)
class Steps:
    """Unit rows, with their offsets, spreads and spans. Rows that are much shorter than a second are averaged."""

    rows: np.ndarray
    offsets: np.ndarray
    spreads: np.ndarray
    spans_seconds: np.ndarray

    @classmethod
    def of(cls, timeline: Timeline, similarity: Similarity) -> "Steps":
        rows, spans = unit(timeline.rows), np.asarray(timeline.spans_seconds, dtype=np.float64)
        spans = np.minimum(spans, timeline.duration_seconds)
        offsets, spreads = similarity.offsets_and_spreads(rows)
        rows_per_step = round(1 / _stride_seconds(spans))
        if rows_per_step > 1:
            first = np.arange(0, len(rows), rows_per_step)
            counts = np.diff(first, append=len(rows))
            rows = np.add.reduceat(rows, first) / counts[:, None].astype(np.float32)
            offsets, spreads = (np.add.reduceat(values, first) / counts for values in (offsets, spreads))
            spans = np.stack([spans[first, 0], spans[first + counts - 1, 1]], axis=1)
        return cls(rows, offsets, spreads, spans)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def stride_seconds(self) -> float:
        return _stride_seconds(self.spans_seconds)

    def curves(self, directions: np.ndarray) -> np.ndarray:
        """Similarity along the video in spreads, (..., T) for (..., D) directions."""
        return (directions @ self.rows.T - self.offsets).astype(np.float64) / self.spreads


def _stride_seconds(spans: np.ndarray) -> float:
    # From start to start, since the last row may be cut short and imported rows may overlap.
    stride = (spans[-1, 0] - spans[0, 0]) / (len(spans) - 1) if len(spans) > 1 else spans[0, 1] - spans[0, 0]
    return max(float(stride), 1e-3)
