"""Fits the weights of the posterior's terms, so that spans that overlap the truth become likely."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from grounding.calibration.examples import LabelledVideo
from grounding.calibration.optimization import minimize, tensor
from grounding.moments import iou
from grounding.zero_shot import ZeroShot
from grounding.zero_shot.constants import Constants
from grounding.zero_shot.posterior import Posterior
from grounding.zero_shot.spans import Spans
from grounding.zero_shot.steps import Steps
from grounding.zero_shot.terms import read

_SAMPLED_SPANS = 320
# A span is rewarded by this power of its IoU, so labels need not be exact.
_IOU_POWER = 2.0
_LEAST_IOU = 0.02
_PENALTY = 6.0
_IMPOSSIBLE = -1e4
_PARTS = ("prior", "evidence")
# For each explanation, the parts vary about this many times as much as a term.
_PART_SCALES = np.array([[5.0, 5.0], [1.5, 15.0]])


@dataclass(frozen=True)
class SpanSample:
    """n spans that stand for all of one query's, under 2 explanations."""

    names: list[str]
    # (n, terms) and (n, 2 parts, 2 explanations).
    terms: np.ndarray
    parts: np.ndarray
    # (n, 2): the log of how many spans each stands for.
    log_counts: np.ndarray
    rewards: np.ndarray
    fold: int
    weight: float


def span_samples(rule: ZeroShot, video: LabelledVideo, weight: float) -> Iterator[SpanSample]:
    steps, random = Steps.of(video.timeline, rule), np.random.default_rng(0)
    posterior = Posterior(steps, rule.constants)
    spans = posterior.spans
    seconds = np.stack([steps.spans_seconds[spans.first, 0], steps.spans_seconds[spans.last - 1, 1]], axis=1)
    for query, truth in zip(video.queries, video.truths, strict=True):
        curve = steps.curves(rule.direction(np.asarray(query.vector)))
        overlaps = iou(seconds[:, None], truth).max(axis=1) + 1e-6
        chosen, chances = _importance_sample(spans, posterior.logits(curve, query.text), overlaps, random)
        some, terms = spans.subset(chosen), posterior.terms.of(curve, query.text)
        (as_scene, as_stretch), parts = posterior.parts(curve), np.zeros((len(some), 2, 2))
        parts[: some.dense, :, 0] = np.transpose([part[chosen[: some.dense]] for part in as_scene])
        parts[:, :, 1] = np.transpose([part[chosen] for part in as_stretch])
        log_counts = -np.log(np.stack([chances, chances], axis=1))
        log_counts[some.dense :, 0] = _IMPOSSIBLE
        yield SpanSample(
            list(terms),
            _padded(np.transpose([read(*term, some) for term in terms.values()])),
            _padded(parts),
            _padded(log_counts, _IMPOSSIBLE),
            _padded(np.maximum(overlaps[chosen] / overlaps.max(), _LEAST_IOU) ** _IOU_POWER),
            video.fold,
            weight,
        )


def fit_span_weights(samples: Sequence[SpanSample], start: Constants) -> Constants:
    """Each explanation keeps to the terms that it has in `start`."""
    names, groups = [*_PARTS, *samples[0].names], (start.as_scene, start.as_stretch)
    scales = np.vstack([_PART_SCALES, np.ones((len(samples[0].names), 2))])
    units = tensor([[name in group for group in groups] for name in names] / scales)
    terms, parts, log_counts, rewards, importance = (
        tensor([getattr(sample, field) for sample in samples])
        for field in ("terms", "parts", "log_counts", "rewards", "weight")
    )

    def loss(weights: Tensor) -> Tensor:
        weights = weights * units
        logits = log_counts + (parts * weights[:2]).sum(2) + terms @ weights[2:]
        # The floor keeps subnormal numbers out, which are slow.
        masses = (logits - logits.detach().amax((1, 2), keepdim=True)).clamp(min=-40).exp().sum(2)
        return importance @ (masses.sum(1) / (masses * rewards).sum(1)).log()

    earlier = np.array([[group.get(name, 0.0) for group in groups] for name in names])
    fitted = (minimize(loss, earlier * scales, _PENALTY) / scales).round(3)
    as_scene, as_stretch = (
        {name: own[names.index(name)] for name in group} for group, own in zip(groups, fitted.T.tolist(), strict=True)
    )
    return replace(start, as_scene=as_scene, as_stretch=as_stretch)


def _importance_sample(
    spans: Spans, logits: np.ndarray, overlaps: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Likely spans, spans of every length and spans near the truth, with the chance that each had of being drawn."""
    counts = np.exp(spans.log_counts)
    kinds = np.exp(0.6 * (logits - logits.max())), counts / spans.lengths, counts * overlaps**3
    chances = np.sum([kind / kind.sum() for kind in kinds], axis=0)
    for _ in range(8):
        chances = np.minimum(chances * (_SAMPLED_SPANS / chances.sum()), 1.0)
    order = random.permutation(len(spans))
    passed = np.cumsum(chances[order])
    chosen = np.sort(order[np.searchsorted(passed, np.arange(0.5, passed[-1]))])
    return chosen, chances[chosen]


def _padded(values: np.ndarray, filler: float = 0.0) -> np.ndarray:
    padded = np.full((_SAMPLED_SPANS, *values.shape[1:]), filler, np.float32)
    padded[: len(values)] = values
    return padded
