"""How likely each step of a video is to show a query, and whether that is more than chance would give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from grounding.arrays import sigmoid
from grounding.moments import Moment, Span
from grounding.zero_shot.constants import Values
from grounding.zero_shot.scenes import moving_mean
from grounding.zero_shot.steps import Steps

CONTEXT_SECONDS = 120
# The frames of a shorter video are so alike that it needs as clear a match as one of this length. With a longer
# one, a brief shot in a short video is missed; with a shorter one, a fixed camera gives false occurrences.
_SHORT_SECONDS = 20


@dataclass(frozen=True)
class Relevance:
    """A query's level at each of T steps, in spreads, and the steps' (T, 2) spans."""

    levels: np.ndarray
    spans_seconds: np.ndarray
    constants: Values

    @classmethod
    def of(cls, steps: Steps, curve: np.ndarray, background_similarity: float, constants: Values) -> "Relevance":
        return cls(
            levels(curve, context(curve, steps.stride_seconds), background_similarity, constants),
            steps.spans_seconds,
            constants,
        )

    def moments(self, ranked: Sequence[Moment], searched_seconds: float) -> tuple[Moment, ...]:
        """A model's moments in its own order, with their scores.

        The first is the model's answer to all the evidence, so it has the highest level. A later one has the highest
        of its steps that no earlier one holds, but no more than the one before it: the model's order is the better one.
        """
        moments, level, left = list[Moment](), float(self.levels.max()), self.levels.copy()
        for span in ((moment.start_seconds, moment.end_seconds) for moment in ranked):
            own = self._steps_in(span)
            level = min(level, float(left[own].max())) if moments else level
            left[own] = self.levels.min()
            moments.append(self.moment(span, level, searched_seconds))
        return tuple(moments)

    def moment(self, span: Span, level: float, searched_seconds: float) -> Moment:
        return Moment(
            *span,
            float(score(level, self.constants)),
            fits=bool(level >= least_level(searched_seconds, self.constants)),
        )

    def _steps_in(self, span: Span) -> slice:
        starts = self.spans_seconds[:, 0]
        first = max(int(np.searchsorted(starts, span[0], side="right")) - 1, 0)
        return slice(first, max(int(np.searchsorted(starts, span[1])), first + 1))


def context(curve: np.ndarray, stride_seconds: float) -> np.ndarray:
    """The mean similarity of the footage around each step, for (..., T) curves."""
    return moving_mean(curve.T, max(1, round(CONTEXT_SECONDS / stride_seconds))).T


def levels(
    curve: np.ndarray, context: np.ndarray, background_similarity: float | np.ndarray, constants: Values
) -> np.ndarray:
    """A match counts for more among footage on the same subject. Other footage around it takes nothing away."""
    return (
        curve
        + constants["context"] * np.maximum(context, 0)
        + constants["background_similarity"] * background_similarity
    )


def score(level: float | np.ndarray, constants: Values) -> np.ndarray:
    return sigmoid(constants["slope"] * level + constants["bias"])


def chance_level(seconds: float) -> float:
    """About the highest of that many standard normal values: chance matches get better in more footage."""
    return math.sqrt(2 * math.log(max(seconds, _SHORT_SECONDS)))


def least_level(searched_seconds: float, constants: Values) -> float:
    """From here on a moment fits."""
    return chance_level(searched_seconds) - constants["margin"]
