"""Fits scores and `found` to what became of the rule's moments, for queries that were present and absent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor
from torch.nn.functional import binary_cross_entropy

from grounding.calibration.examples import LabelledVideo
from grounding.calibration.optimization import minimize, tensor
from grounding.moments import iou
from grounding.zero_shot import ZeroShot
from grounding.zero_shot.constants import Constants, Values
from grounding.zero_shot.cues import read_cues
from grounding.zero_shot.decision import candidates
from grounding.zero_shot.posterior import Posterior
from grounding.zero_shot.steps import Steps

RIGHT_IOU = 0.5
_PENALTY = 0.3
# The share of the queries that are present which `found` may miss.
_MISSED = 0.07
# Search compares scores between stretches of any length, so they leave out `presence`, which sums up a whole video.
_SIGNS_OF_PRESENT = ("bias", "level", "variety", "familiarity")
_SIGNS_OF_RIGHT = (
    "bias",
    "level",
    "lead",
    "expected_iou",
    "variety",
    "unrelated_clips",
    "level*unrelated_clips",
    "fills_the_video",
)
_SIGNS_OF_FOUND = ("bias", "presence", "variety", "familiarity")


@dataclass(frozen=True)
class Outcome:
    """One moment that the rule gave."""

    signs: Values
    rank: int
    iou: float
    present: bool
    fold: int
    text: str
    weight: float = 1.0


def outcomes(rule: ZeroShot, video: LabelledVideo, top: int) -> Iterator[Outcome]:
    """A query without a true window is absent, and only its best moment counts."""
    steps = Steps.of(video.timeline, rule)
    posterior = Posterior(steps, rule.constants)
    for query, truth in zip(video.queries, video.truths, strict=True):
        direction, cues = rule.direction(np.asarray(query.vector)), read_cues(query.text)
        curve = steps.curves(direction)
        moments = candidates(
            posterior, posterior.logits(curve, cues), curve, rule.familiarity(direction), top if truth else 1
        )
        for rank, (span, signs) in enumerate(moments):
            overlap = float(iou(span, truth).max()) if truth else 0.0
            yield Outcome(signs, rank, overlap, bool(truth), video.fold, query.text)


def fit_score_weights(results: Sequence[Outcome], start: Constants) -> Constants:
    best, present = [each for each in results if each.rank == 0], [each for each in results if each.present]
    is_present = [each.present for each in best]
    there = _regression(best, is_present, _SIGNS_OF_PRESENT, start.present)
    # The product of the two is fitted to present queries, so that their mean score is the share that is right.
    is_right = [each.iou > RIGHT_IOU for each in present]
    right = _regression(present, is_right, _SIGNS_OF_RIGHT, start.right, tensor(_odds(present, there)).sigmoid())

    found = _regression(best, is_present, _SIGNS_OF_FOUND, start.found)
    kept = [each for each in best if each.present]
    odds = _odds(kept, found)
    shares = np.cumsum([kept[place].weight for place in odds.argsort()])
    found["bias"] = round(found["bias"] - float(np.sort(odds)[np.searchsorted(shares, _MISSED * shares[-1])]), 3)
    return replace(start, present=there, right=right, found=found)


def _regression(
    results: Sequence[Outcome], labels: Sequence[bool], names: Sequence[str], start: Values, factor: Tensor | float = 1
) -> dict[str, float]:
    """A logistic regression whose probability is multiplied by `factor`."""
    signs, importance = tensor(_table(results, names)), tensor([each.weight for each in results])

    def loss(weights: Tensor) -> Tensor:
        return binary_cross_entropy(factor * (signs @ weights).sigmoid(), tensor(labels), importance, reduction="sum")

    fitted = minimize(loss, np.array([start.get(name, 0.0) for name in names]), _PENALTY)
    return dict(zip(names, fitted.tolist(), strict=True))


def _odds(results: Sequence[Outcome], weights: Values) -> np.ndarray:
    return _table(results, list(weights)) @ np.array(list(weights.values()))


def _table(results: Sequence[Outcome], names: Sequence[str]) -> np.ndarray:
    return np.array([[each.signs[name] for name in names] for each in results])
