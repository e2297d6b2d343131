"""Precision, recall and F1 of events."""

from collections.abc import Sequence

import numpy as np

from grounding.moments import Span, iou

LEAST_IOU = 0.5


def count_hits(truth: Sequence[Span], events: Sequence[Span], least_iou: float = LEAST_IOU) -> int:
    """How many events have at least this IoU with a true one. Each true event is matched once."""
    free, hits = list(truth), 0
    for event in events:
        if free and (overlaps := iou(event, free)).max() >= least_iou:
            del free[int(overlaps.argmax())]
            hits += 1
    return hits


def f1_by_video(hits: np.ndarray, events: np.ndarray) -> np.ndarray:
    """From each video's hits, and its true plus predicted events: values with the mean and the variance of F1."""
    f1 = 2 * hits.sum() / events.sum()
    return f1 + (2 * hits - f1 * events) / events.mean()
