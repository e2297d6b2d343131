"""Answers that never look at the video. A model has learnt something only where it beats them."""

from collections.abc import Sequence

import numpy as np

from grounding.moments import Moment, Span, iou

WHOLE_VIDEO: Span = (0.0, 1.0)
_GRID_STEPS = 50


def best_fixed_span(truths: Sequence[Sequence[Span]], durations_seconds: Sequence[float]) -> Span:
    """The span, as shares of a video's length, with the highest mean IoU over these labels."""
    shares = np.concatenate(
        [np.divide(truth, duration) for truth, duration in zip(truths, durations_seconds, strict=True)]
    )
    firsts = np.cumsum([0, *map(len, truths[:-1])])
    candidates = np.stack(np.triu_indices(_GRID_STEPS + 1, k=1), axis=1) / _GRID_STEPS
    start, end = max(candidates, key=lambda span: np.maximum.reduceat(iou(shares, span), firsts).sum())
    return float(start), float(end)


def blind_answers(shares: Span, durations_seconds: Sequence[float]) -> list[tuple[Moment, ...]]:
    return [(Moment(shares[0] * duration, shares[1] * duration, 1.0),) for duration in durations_seconds]
