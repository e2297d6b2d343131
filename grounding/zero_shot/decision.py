"""From a posterior over spans to an answer: the moments with the best expected IoU, their scores, and `found`."""

import math
from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from grounding.moments import Answer, Curve, Moment, Span
from grounding.zero_shot.constants import Constants, Values
from grounding.zero_shot.posterior import Posterior
from grounding.zero_shot.spans import Spans


def decide(posterior: Posterior, logits: np.ndarray, curve: np.ndarray, familiarity: float, top: int) -> Answer:
    """Up to `top` distinct moments, given the spans' logits and the similarity curve that they came from."""
    spans, signs = zip(*candidates(posterior, logits, curve, familiarity, top), strict=True)
    # Scores are made non-increasing, since the posterior's ranking is better than the regressions'.
    scores = accumulate((score(each, posterior.constants) for each in signs), min)
    moments = tuple(Moment(start, end, value) for (start, end), value in zip(spans, scores, strict=True))
    curves = {"similarity": Curve(posterior.steps.spans_seconds.mean(axis=1), curve)}
    return Answer(moments, is_found(signs[0], posterior.constants), curves)


def score(signs: Values, constants: Constants) -> float:
    """The probability that the query is there, times the probability that this moment is then right."""
    present = _sigmoid(_odds(constants.present, signs)) if constants.present else 1.0
    return present * _sigmoid(_odds(constants.right, signs))


def is_found(signs: Values, constants: Constants) -> bool:
    return _odds(constants.found, signs) >= 0


def candidates(
    posterior: Posterior, logits: np.ndarray, curve: np.ndarray, familiarity: float, top: int
) -> Iterator[tuple[Span, dict[str, float]]]:
    """The best spans, each with the named signs from which its score and `found` are judged."""
    constants, steps = posterior.constants.decision, posterior.steps
    # Some queries are close to every picture, so part of the video's mean is taken off.
    levels = curve - constants["baseline_share"] * curve.mean()
    anywhere, best_level = presence(curve, steps.stride_seconds, constants), -math.inf
    for first, last, expected_iou in best_spans(posterior.spans, logits, top, constants):
        level = _soft_maximum(levels[first:last], constants["sharpness"])
        best_level = max(best_level, level)
        # Beyond the upper limit, differences between videos would only disturb a search's ranking.
        variety = float(np.clip(posterior.scenes.variety[first:last].mean(), 0.02, 0.32))
        # Footage this varied is a string of unrelated clips, whose ends are plain to see.
        unrelated_clips = 10 * max(variety - 0.26, 0)
        signs = {
            "bias": 1.0,
            "presence": anywhere,
            "level": level,
            "lead": level - best_level,
            "expected_iou": expected_iou,
            "variety": 5 * variety,
            "unrelated_clips": unrelated_clips,
            "level*unrelated_clips": level * unrelated_clips,
            "fills_the_video": ((last - first) / len(curve)) ** 2,
            "familiarity": familiarity,
        }
        yield (float(steps.spans_seconds[first, 0]), float(steps.spans_seconds[last - 1, 1])), signs


def presence(curve: np.ndarray, stride_seconds: float, constants: Values) -> float:
    """How strongly a curve says that its query is somewhere in the video, in spreads."""
    # Chance matches add up in a long video, though far more slowly than its steps.
    excess_length = max(1.0, len(curve) * stride_seconds / constants["short_seconds"])
    allowance = (1 - constants["chance_power"]) * math.log(excess_length) / constants["sharpness"]
    return _soft_maximum(curve, constants["sharpness"]) - constants["baseline_share"] * float(curve.mean()) + allowance


def best_spans(spans: Spans, logits: np.ndarray, top: int, constants: Values) -> Iterator[tuple[int, int, float]]:
    """First step, last step (not included) and expected IoU. Each is the best once those before it are ruled out.

    Where the posterior is spread out, the best expected IoU belongs to a longer span than the likeliest.
    """
    first, last = spans.first.astype(np.float32), spans.last.astype(np.float32)
    for _ in range(top):
        if not len(logits):
            return
        chosen, weights = _sample(logits, constants["sampled_spans"])
        starts, ends = first[chosen], last[chosen]
        shared = np.minimum(ends[:, None], ends) - np.maximum(starts[:, None], starts)
        hulls = np.maximum(ends[:, None], ends) - np.minimum(starts[:, None], starts)
        expected = (np.maximum(shared, 0) / hulls) @ weights
        best = expected.argmax()
        start, end = starts[best], ends[best]
        yield int(start), int(end), float(expected[best])
        shorter = np.minimum(last - first, end - start)
        apart = np.minimum(last, end) - np.maximum(first, start) <= constants["most_shared"] * shorter
        first, last, logits = first[apart], last[apart], logits[apart]


def _sample(logits: np.ndarray, count: float) -> tuple[np.ndarray, np.ndarray]:
    """A few spans and weights that stand for the whole posterior, by systematic sampling, which is deterministic."""
    probabilities = np.exp(np.maximum(logits - logits.max(), -60))
    # A flatter distribution also reaches the unlikely spans that hedge between likely ones.
    shares = probabilities**0.75
    shares = np.minimum(shares * (count / shares.sum()), 1.0)
    passed = np.cumsum(shares)
    chosen = np.searchsorted(passed, np.arange(0.5, passed[-1]))
    weights = probabilities[chosen] / shares[chosen]
    return chosen, (weights / weights.sum()).astype(np.float32)


def _soft_maximum(values: np.ndarray, sharpness: float) -> float:
    peak = float(values.max())
    return peak + math.log(np.exp(sharpness * (values - peak)).mean()) / sharpness


def _odds(weights: Values, signs: Values) -> float:
    return sum(weight * signs[name] for name, weight in weights.items())


def _sigmoid(odds: float) -> float:
    return math.exp(-np.logaddexp(0, -odds))
