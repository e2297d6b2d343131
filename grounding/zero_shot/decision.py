"""From a posterior over spans to an answer: the moments with the best expected IoU, scored by their relevance."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from grounding.moments import Answer, Curve, Moment
from grounding.zero_shot.posterior import Posterior
from grounding.zero_shot.relevance import Relevance
from grounding.zero_shot.spans import Spans

_SAMPLED_SPANS = 128
# Of the shorter of two moments, the share that may lie in the other.
_MOST_SHARED = 0.3


@dataclass(frozen=True, kw_only=True)
class RuleAnswer(Answer):
    """An answer with what it takes to judge its moments again, as a part of a larger search."""

    relevance: Relevance = field(compare=False, repr=False)


def decide(
    posterior: Posterior, logits: np.ndarray, curve: np.ndarray, background_similarity: float, top: int
) -> RuleAnswer:
    """Up to `top` distinct moments, given the spans' logits and the similarity curve that they came from."""
    seconds = posterior.steps.spans_seconds
    spans = [
        Moment(float(seconds[first, 0]), float(seconds[last - 1, 1]), 0.0)
        for first, last in best_spans(posterior.spans, logits, top)
    ]
    relevance = Relevance.of(posterior.steps, curve, background_similarity, posterior.constants.relevance)
    moments = relevance.moments(spans, seconds[-1, 1])
    return RuleAnswer(moments, moments[0].fits, {"similarity": Curve(seconds.mean(axis=1), curve)}, relevance=relevance)


def best_spans(spans: Spans, logits: np.ndarray, top: int) -> Iterator[tuple[int, int]]:
    """First and last step (not included). Each is the best once those before it are ruled out.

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
        yield int(start), int(end)
        shorter = np.minimum(last - first, end - start)
        apart = np.minimum(last, end) - np.maximum(first, start) <= _MOST_SHARED * shorter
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
