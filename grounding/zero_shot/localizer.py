"""The zero-shot rule."""

import numpy as np

from grounding.moments import Answer, Curve, nms
from grounding.samples import Timeline
from grounding.zero_shot.sentences import unit


class ZeroShot:
    """Localizes queries in the rows of any image tower that has a text tower."""

    def __init__(self, bank_vectors: np.ndarray) -> None:
        self._bank = unit(bank_vectors)

    def direction(self, query_vector: np.ndarray) -> np.ndarray:
        """What unit rows are multiplied with, (D,)."""
        return unit(query_vector)

    def row_offsets(self, unit_rows: np.ndarray) -> np.ndarray:
        """What to subtract from each row's product with any direction, (T,)."""
        return np.log(np.exp(50 * (unit_rows @ self._bank.T)).mean(axis=1)) / 50

    def answer(
        self, timeline: Timeline, query_vectors: np.ndarray, top: int, offsets: np.ndarray | None = None
    ) -> list[Answer]:
        """Up to `top` moments for each of (n, D) queries."""
        rows = unit(timeline.rows)
        offsets = self.row_offsets(rows) if offsets is None else offsets
        first, last = np.divmod(np.arange(len(rows) * 64), 64)
        last = np.minimum(first + last, len(rows) - 1)
        spans = np.stack([timeline.spans_seconds[first, 0], timeline.spans_seconds[last, 1]], axis=1)
        answers = []
        for curve in self.direction(query_vectors) @ rows.T - offsets:
            sums = np.concatenate([[0], np.cumsum(curve - (np.median(curve) + curve.max()) / 2)])
            gains = sums[last + 1] - sums[first]
            scores = np.exp(gains - gains.max()) / (1 + np.exp(-100 * (curve.max() - 0.04)))
            curves = {"similarity": Curve(timeline.spans_seconds.mean(axis=1), curve)}
            answers.append(Answer(nms(spans, scores, 0.3, top), bool(scores.max() > 0.5), curves))
        return answers
