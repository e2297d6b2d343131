"""From a posterior over spans to an answer: the moments with the best expected IoU, their scores, and `found`."""

import math
from collections.abc import Iterator

import numpy as np

from grounding.moments import Answer, Curve, Moment
from grounding.zero_shot.spans import Spans
from grounding.zero_shot.steps import Steps

_SAMPLED_SPANS = 128
# Of the shorter of two moments, the share that may lie in the other.
_MOST_SHARED = 0.3

# Similarities are in spreads. Some queries are close to every picture, so part of the video's mean is taken off.
_SHARPNESS = 2.2
_BASELINE_SHARE = 0.25
FOUND_LEVEL = 0.97
# Chance matches add up in a long video, though far more slowly than its steps.
_SHORT_SECONDS = 60.0
_CHANCE_POWER = 0.8

# A logistic regression for "IoU over 0.5", fitted with the query absent from half of the videos.
_LEVEL_WEIGHT = 1.15
_LEAD_WEIGHT = 1.6
_EXPECTED_IOU_WEIGHT = 1.5
_SCORE_BIAS = -4.15


def decide(steps: Steps, spans: Spans, logits: np.ndarray, curve: np.ndarray, top: int) -> Answer:
    """Up to `top` distinct moments, given the spans' logits and the similarity curve that they came from."""
    levels = curve - _BASELINE_SHARE * curve.mean()
    moments: list[Moment] = []
    best_level, score = -math.inf, 1.0
    for first, last, expected_iou in best_spans(spans, logits, top):
        level = _soft_maximum(levels[first:last])
        best_level = max(best_level, level)
        odds = _LEVEL_WEIGHT * level + _LEAD_WEIGHT * (level - best_level) + _EXPECTED_IOU_WEIGHT * expected_iou
        # Scores are made non-increasing, since the posterior's ranking is better than the regression's.
        score = min(score, math.exp(-np.logaddexp(0, -odds - _SCORE_BIAS)))
        moments.append(Moment(float(steps.spans_seconds[first, 0]), float(steps.spans_seconds[last - 1, 1]), score))
    curves = {"similarity": Curve(steps.spans_seconds.mean(axis=1), curve)}
    return Answer(tuple(moments), presence(curve, steps.stride_seconds) >= FOUND_LEVEL, curves)


def presence(curve: np.ndarray, stride_seconds: float) -> float:
    """How strongly a curve says that its query is somewhere in the video."""
    excess_length = max(1.0, len(curve) * stride_seconds / _SHORT_SECONDS)
    allowance = (1 - _CHANCE_POWER) * math.log(excess_length) / _SHARPNESS
    return _soft_maximum(curve) - _BASELINE_SHARE * float(curve.mean()) + allowance


def best_spans(spans: Spans, logits: np.ndarray, top: int) -> Iterator[tuple[int, int, float]]:
    """First step, last step (not included) and expected IoU. Each is the best once those before it are ruled out.

    Where the posterior is spread out, the best expected IoU belongs to a longer span than the likeliest.
    """
    first, last = spans.first.astype(np.float32), spans.last.astype(np.float32)
    for _ in range(top):
        if not len(logits):
            return
        chosen, weights = _sample(logits)
        starts, ends = first[chosen], last[chosen]
        shared = np.minimum(ends[:, None], ends) - np.maximum(starts[:, None], starts)
        hulls = np.maximum(ends[:, None], ends) - np.minimum(starts[:, None], starts)
        expected = (np.maximum(shared, 0) / hulls) @ weights
        best = expected.argmax()
        start, end = starts[best], ends[best]
        yield int(start), int(end), float(expected[best])
        apart = np.minimum(last, end) - np.maximum(first, start) <= _MOST_SHARED * np.minimum(last - first, end - start)
        first, last, logits = first[apart], last[apart], logits[apart]


def _sample(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A few spans and weights that stand for the whole posterior, by systematic sampling, which is deterministic."""
    probabilities = np.exp(np.maximum(logits - logits.max(), -60))
    # A flatter distribution also reaches the unlikely spans that hedge between likely ones.
    shares = probabilities**0.75
    shares = np.minimum(shares * (_SAMPLED_SPANS / shares.sum()), 1.0)
    passed = np.cumsum(shares)
    chosen = np.searchsorted(passed, np.arange(0.5, passed[-1]))
    weights = probabilities[chosen] / shares[chosen]
    return chosen, (weights / weights.sum()).astype(np.float32)


def _soft_maximum(values: np.ndarray) -> float:
    peak = float(values.max())
    return peak + math.log(np.exp(_SHARPNESS * (values - peak)).mean()) / _SHARPNESS
