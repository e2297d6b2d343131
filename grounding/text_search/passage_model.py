"""A log-linear model over runs of sentences. `benchmarks/fit_text_search.py` fits the weights in weights.json."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from grounding.moments import iou
from grounding.text_search.passage_features import Features, Passages

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
# A sentence's features weigh differently in each of these places, relative to a passage.
ROLES = ("before", "first", "inside", "last", "after")
INSIDE_SCALE = 0.3
_LIKELIEST = 96
# Set by hand, since the transcripts that the model is fitted to have no long pauses, and keep to one subject.
_SHORT_PAUSE_SECONDS, _PAUSE_COST = 2.0, 0.2
_RELATED, _UNRELATED_COST = 0.15, 10.0


@dataclass(frozen=True)
class Passage:
    first_sentence: int
    stop_sentence: int
    # The values of `Features.evidence`, and "log_share": how much of the posterior has an IoU over 0.5 with this one.
    evidence: dict[str, float]


@dataclass(frozen=True)
class PassageModel:
    """Weights by feature. `sentence` has one for each role; `presence` and `hit` are logistic regressions."""

    sentence: Mapping[str, list[float]]
    passage: Mapping[str, float]
    presence: Mapping[str, float]
    hit: Mapping[str, float]

    def best(self, passages: Passages, features: Features) -> Iterator[Passage]:
        """Passages that share no sentence. Each has the best expected IoU once those before it are ruled out."""
        firsts, extents = np.nonzero(passages.exists)
        logits = self._logits(passages, features)[firsts, extents]
        order = np.argsort(-logits, kind="stable")
        firsts, extents, chances = firsts[order], extents[order], np.exp(np.maximum(logits[order] - logits.max(), -60))
        chances /= chances.sum()
        while len(firsts):
            spans = passages.spans[firsts[:_LIKELIEST], extents[:_LIKELIEST]]
            overlaps = iou(spans[:, None], spans)
            chosen = (overlaps @ chances[:_LIKELIEST]).argmax()
            first, extent = int(firsts[chosen]), int(extents[chosen])
            evidence = {name: float(values[first, extent]) for name, values in features.evidence.items()}
            evidence["log_share"] = float(np.log((overlaps[chosen] > 0.5) @ chances[:_LIKELIEST] + 1e-6))
            yield Passage(first, first + extent + 1, evidence)
            apart = (firsts > first + extent) | (firsts + extents < first)
            firsts, extents, chances = firsts[apart], extents[apart], chances[apart]

    def _logits(self, passages: Passages, features: Features) -> np.ndarray:
        weights = np.array([self.sentence[name] for name in features.sentence])
        before, first, inside, last, after = weights.T @ np.array([*features.sentence.values()])
        starts, ends = first + np.append(0, before[:-1]), last + np.append(after[1:], 0)
        times = passages.document.sentence_spans
        pauses = _PAUSE_COST * np.maximum(np.append(0, times[1:, 0] - times[:-1, 1]) - _SHORT_PAUSE_SECONDS, 0)
        inside = INSIDE_SCALE * inside - _UNRELATED_COST * np.maximum(_RELATED - features.relatedness, 0)
        logits = (starts + pauses)[:, None] + passages.sums(inside - pauses) + ends[passages.stops - 1]
        return logits + sum(self.passage[name] * values for name, values in features.passage.items())


def probability(weights: Mapping[str, float], passage: Passage) -> float:
    return float(sigmoid(sum(weight * passage.evidence[name] for name, weight in weights.items())))


def sigmoid(x: float | np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -x))


@cache
def fitted_model(by_meaning: bool) -> PassageModel:
    return PassageModel(**json.loads(WEIGHTS_FILE.read_bytes())["meaning" if by_meaning else "words"])
