"""Spans of time, how much they overlap, and answers made of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

Span = tuple[float, float]
"""Start and end, in seconds from the first shown frame."""


@dataclass(frozen=True)
class Moment:
    """A span of a video. Its score says how likely it is to show what was asked, from 0 to 1."""

    start_seconds: float
    end_seconds: float
    score: float
    # What matched: "picture", "speech", "text" (on screen) or the file's "name"; and for all but the first, the words.
    track: str = field(default="picture", compare=False)
    words: str | None = field(default=None, compare=False)
    # False: it is no better than a chance match in all that was searched. None: the model can't tell.
    fits: bool | None = field(default=None, compare=False)
    # Whether it is the user's own label. One in the workspace's table also has an id.
    labelled: bool = field(default=False, compare=False)
    label_id: str | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Curve:
    """A value along the video, such as similarity or attention."""

    times_seconds: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class Answer:
    """A model's moments for one query, best first."""

    moments: tuple[Moment, ...]
    # None where the model can't tell whether the query is in the video at all.
    found: bool | None = None
    # By a name fit for a legend. The first is the one to show when there is room for only one.
    curves: Mapping[str, Curve] = field(default_factory=dict)
    # One weight for each token of the query.
    word_attention: tuple[float, ...] | None = None


def iou(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Intersection over union of (..., 2) spans, broadcast. Spans without length overlap nothing."""
    a, b = np.asarray(first, dtype=np.float64), np.asarray(second, dtype=np.float64)
    overlap = np.maximum(np.minimum(a[..., 1], b[..., 1]) - np.maximum(a[..., 0], b[..., 0]), 0.0)
    # The hull equals the union wherever the spans overlap.
    hull = np.maximum(a[..., 1], b[..., 1]) - np.minimum(a[..., 0], b[..., 0])
    return overlap / np.where(hull > 0, hull, 1.0)


def overlap_share(first: Moment, second: Moment) -> float:
    """The share of the shorter moment that lies in the other; negative if they lie apart."""
    shared = min(first.end_seconds, second.end_seconds) - max(first.start_seconds, second.start_seconds)
    return shared / max(min(moment.end_seconds - moment.start_seconds for moment in (first, second)), 1e-9)


def nms(spans: np.ndarray, scores: np.ndarray, threshold: float, top: int) -> tuple[Moment, ...]:
    """The `top` best of (n, 2) spans, skipping empty ones and those whose IoU with a better one exceeds `threshold`."""
    order = np.argsort(-scores, kind="stable")
    order = order[spans[order, 1] > spans[order, 0]]
    left, kept = np.vstack([spans[order].T, scores[order]], dtype=np.float64), list[Moment]()
    while left.size and len(kept) < top:
        start, end, score = left[:, 0].tolist()
        kept.append(Moment(start, end, score))
        starts, ends = left[:2, 1:]
        overlaps = np.minimum(ends, end) - np.maximum(starts, start)
        left = left[:, 1:].compress(overlaps / (np.maximum(ends, end) - np.minimum(starts, start)) <= threshold, axis=1)
    return tuple(kept)
