"""Highlight detection, as QVHighlights scores it (Lei et al. 2021): a saliency for each 2 s clip, against ratings."""

from collections.abc import Sequence

import numpy as np

from grounding.moments import Curve, Moment

_CLIP_SECONDS = 2.0
# A clip is a highlight to an annotator who rates it at least this, on a scale from 0 to 4.
_LEAST_RATINGS = {"Fair": 2, "Good": 3, "VeryGood": 4}

Ratings = Sequence[tuple[int, Sequence[float]]]


def clip_saliency(duration_seconds: float, moments: Sequence[Moment], curve: Curve | None = None) -> np.ndarray:
    """A model's curve at each clip's centre; without one, the score of the best moment that covers it."""
    centres = (np.arange(_clip_count(duration_seconds)) + 0.5) * _CLIP_SECONDS
    if curve is not None:
        return np.interp(centres, curve.times_seconds, curve.values)
    saliency = np.full(len(centres), min((moment.score for moment in moments), default=1.0) - 1.0)
    for moment in sorted(moments, key=lambda moment: moment.score):
        saliency[(moment.start_seconds <= centres) & (centres < moment.end_seconds)] = moment.score
    return saliency


def highlight_scores(ratings: Ratings, duration_seconds: float, saliency: np.ndarray) -> dict[str, float]:
    """One query's scores, from 0 to 1. AP is the annotators' mean, and a hit needs only one of them."""
    count = _clip_count(duration_seconds)
    rated = np.zeros((count, len(ratings[0][1])))
    for clip, values in ratings:
        rated[clip : clip + 1] = values
    # A list of the wrong length is cut or padded with zeros for AP, but its best clip is taken as it stands.
    fitted = np.pad(saliency[:count], (0, max(0, count - len(saliency))))
    best = int(np.argmax(saliency)) if len(saliency) else count
    # (clips, levels, annotators)
    is_highlight = rated[:, None] >= np.array(list(_LEAST_RATINGS.values()))[:, None]
    precisions = _average_precision(is_highlight, fitted).mean(axis=1)
    hits = np.asarray(is_highlight[best : best + 1].any(axis=(0, 2)))
    scores: dict[str, float] = {}
    for name, precision, hit in zip(_LEAST_RATINGS, precisions, hits, strict=True):
        scores |= {f"HL-min-{name}-mAP": float(precision), f"HL-min-{name}-Hit1": float(hit)}
    return scores


def _clip_count(duration_seconds: float) -> int:
    return max(1, int(duration_seconds / _CLIP_SECONDS))


def _average_precision(is_highlight: np.ndarray, saliency: np.ndarray) -> np.ndarray:
    """Interpolated precision, averaged over the thresholds that add a highlight. Tied clips are one threshold."""
    order = np.argsort(-saliency)
    last_of_tie = np.flatnonzero(np.append(np.diff(saliency[order]), 1))
    found = is_highlight[order].cumsum(axis=0)[last_of_tie]
    interpolated = np.maximum.accumulate((found / (last_of_tie + 1)[:, None, None])[::-1])[::-1]
    adds = np.diff(found, axis=0, prepend=0) > 0
    return (interpolated * adds).sum(axis=0) / np.maximum(adds.sum(axis=0), 1)
