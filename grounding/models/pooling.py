"""Rules that turn any number of feature rows into a fixed number of clips."""

from collections.abc import Callable

import numpy as np

from grounding.errors import GroundingError
from grounding.samples import Timeline

_MSAT_BINS = 256


def pool(timeline: Timeline, rule: str, clips: int) -> Timeline:
    """`clips` rows that share the video evenly; "msat" gives one more, and "none" the timeline itself."""
    if rule not in _RULES:
        raise GroundingError(f"There is no pooling rule {rule!r}. The rules are {', '.join(POOLING_RULES)}.")
    return _RULES[rule](timeline, clips)


def _by_time(timeline: Timeline, clips: int) -> Timeline:
    """Rows count by the time that they share with a clip. A clip in a gap takes the nearest row."""
    edges = np.linspace(0.0, timeline.duration_seconds, clips + 1)[:, None]
    starts, ends = timeline.spans_seconds.T
    # Negative in a gap, by the distance to the row.
    overlap = np.minimum(edges[1:], ends) - np.maximum(edges[:-1], starts)
    weights = np.maximum(overlap, 0.0)
    empty = np.flatnonzero(weights.sum(axis=1) == 0)
    weights[empty, overlap[empty].argmax(axis=1)] = 1.0
    weights /= weights.sum(axis=1, keepdims=True)
    return Timeline.evenly(weights.astype(np.float32) @ timeline.rows, timeline.duration_seconds)


def _like_msat(timeline: Timeline, clips: int) -> Timeline:
    """Unit rows, resampled to bins and averaged around each of the N + 1 clip boundaries, with zeros outside."""
    count = len(timeline.rows)
    bins_per_half_clip = -(-_MSAT_BINS // (2 * clips))
    bins = 2 * clips * bins_per_half_clip
    edges = np.round(np.arange(bins + 1) * count / bins).astype(np.int64)
    first = np.minimum(edges[:-1], count - 1)
    halves = _range_weights(first, np.maximum(edges[1:], first + 1), count).reshape(2 * clips, -1, count).mean(axis=1)
    weights = np.pad(halves, ((1, 1), (0, 0))).reshape(clips + 1, 2, count).mean(axis=1)
    weights /= np.maximum(np.linalg.norm(timeline.rows, axis=1), 1e-12)

    duration = timeline.duration_seconds
    spans = np.clip((np.arange(clips + 1)[:, None] + [-0.5, 0.5]) * duration / clips, 0.0, duration)
    return Timeline(weights @ timeline.rows, spans, duration)


def _like_ablr(timeline: Timeline, clips: int) -> Timeline:
    """Rows by index, with the row at each edge in both neighbours."""
    count = len(timeline.rows)
    edges = np.arange(clips + 1) * count // clips
    weights = _range_weights(edges[:-1], np.minimum(edges[1:] + 1, count), count)
    return Timeline.evenly(weights @ timeline.rows, timeline.duration_seconds)


def _range_weights(first: np.ndarray, stop: np.ndarray, count: int) -> np.ndarray:
    """The matrix whose k-th row averages rows[first[k]:stop[k]]."""
    index = np.arange(count)
    inside = (index >= first[:, None]) & (index < stop[:, None])
    return inside / (stop - first)[:, None].astype(np.float32)


_RULES: dict[str, Callable[[Timeline, int], Timeline]] = {
    "mean": _by_time,
    "msat": _like_msat,
    "ablr": _like_ablr,
    "none": lambda timeline, _clips: timeline,
}
POOLING_RULES = tuple(_RULES)
