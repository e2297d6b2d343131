"""A log-linear model over runs of sentences. `benchmarks/fit_text_search.py` fits the weights in weights.json."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from grounding.arrays import sigmoid
from grounding.moments import iou
from grounding.text_search.passage_features import MOST_SENTENCES, PassageFeatures, Passages

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
# A sentence's features weigh differently in each of these places, relative to a passage.
ROLES = ("before", "first", "inside", "last", "after")
INSIDE_SCALE = 0.3
_LIKELIEST = 96
# Set by hand, since the transcripts that the model is fitted to have no long pauses, and keep to one subject.
_SHORT_PAUSE_SECONDS, _PAUSE_COST = 2.0, 0.2
_RELATED, _UNRELATED_COST = 0.15, 5.0
# A passage that lacks one of the query's numbers comes after those that have them all.
_MISSING_NUMBER_COST = 20.0


@dataclass(frozen=True)
class PassageModel:
    """Weights by feature. `sentence` has one for each role, and `presence` is a logistic regression."""

    sentence: Mapping[str, list[float]]
    passage: Mapping[str, float]
    presence: Mapping[str, float]

    def best(self, passages: Passages, features: PassageFeatures) -> Iterator[tuple[int, int]]:
        """The first and last sentences of passages that have evidence and don't overlap.

        Each has the best expected IoU once those before it are ruled out.
        """
        firsts, extents = np.nonzero(passages.exists & features.has_evidence)
        if not len(firsts):
            return
        logits = self._logits(passages, features)[firsts, extents]
        order = np.argsort(-logits, kind="stable")
        firsts, extents, chances = firsts[order], extents[order], np.exp(np.maximum(logits[order] - logits.max(), -60))
        while len(firsts):
            spans = passages.spans[firsts[:_LIKELIEST], extents[:_LIKELIEST]]
            chosen = (iou(spans[:, None], spans) @ chances[:_LIKELIEST]).argmax()
            first, last = int(firsts[chosen]), int(firsts[chosen] + extents[chosen])
            yield first, last
            apart = (firsts > last) | (firsts + extents < first)
            firsts, extents, chances = firsts[apart], extents[apart], chances[apart]

    def relevance(self, features: PassageFeatures, first: int, last: int) -> float:
        """The chance that these sentences hold what was asked."""
        place = first, min(last - first, MOST_SENTENCES - 1)
        return float(sigmoid(sum(weight * features.evidence[name][place] for name, weight in self.presence.items())))

    def _logits(self, passages: Passages, features: PassageFeatures) -> np.ndarray:
        weights = np.array([self.sentence[name] for name in features.sentence])
        before, first, inside, last, after = weights.T @ np.array([*features.sentence.values()])
        starts, ends = first + np.append(0, before[:-1]), last + np.append(after[1:], 0)
        times = passages.document.sentence_spans
        pauses = _PAUSE_COST * np.maximum(np.append(0, times[1:, 0] - times[:-1, 1]) - _SHORT_PAUSE_SECONDS, 0)
        inside = INSIDE_SCALE * inside - _UNRELATED_COST * np.maximum(_RELATED - features.relatedness, 0)
        logits = (starts + pauses)[:, None] + passages.sums(inside - pauses) + ends[passages.stops - 1]
        logits -= _MISSING_NUMBER_COST * ~features.has_numbers
        return logits + sum(self.passage[name] * values for name, values in features.passage.items())


@cache
def fitted_model(name: str) -> PassageModel:
    return PassageModel(**json.loads(WEIGHTS_FILE.read_bytes())[name])
