"""The named terms whose weighted sum corrects a span's logit.

A term is an array along the video and a way to read a span's value from it. So the weighted sum is taken along the
video, and only that is read for each of the many spans.
"""

import math
import re
from typing import Literal

import numpy as np

from grounding.zero_shot.constants import Values
from grounding.zero_shot.scenes import Scenes
from grounding.zero_shot.spans import Spans
from grounding.zero_shot.steps import Steps

# The sum of the values at the span's two ends; its steps' mean; or the value for their number.
Reading = Literal["ends", "mean", "length"]
Terms = dict[str, tuple[Reading, np.ndarray]]

# An embedding for pictures leaves out what English words say about a moment's place.
_OPENING = re.compile(r"\b(at first|beginning|start of|opening|intro|introduction|initially|title)\b", re.IGNORECASE)
_CLOSING = re.compile(r"\b(the end|ends|ending|finally|lastly|closing|credits|eventually)\b", re.IGNORECASE)
# Such as "a dog", which is true for as long as the dog is seen.
_MOST_WORDS_OF_A_NAME = 3


class VideoTerms:
    """Terms are scaled to vary by about one, since fitting shrinks all their weights alike."""

    def __init__(self, steps: Steps, scenes: Scenes) -> None:
        self._steps, count = steps, len(steps)
        self._place = (2 * np.arange(count) + 1) / count - 1
        self._length = np.log(np.clip(np.arange(1, count + 1) * steps.stride_seconds, 1, 120) / 8)
        self._shared: Terms = {
            "length": ("length", self._length),
            "variety": ("mean", 3 * np.log(np.minimum(scenes.variety, 0.4) / 0.19)),
            "cuts": ("ends", np.log(scenes.boundaries + 0.05) / 2),
            "motion": ("mean", _z_scores(np.log(motion(steps.rows) + 0.005), 0.3)),
        }

    def of(self, curve: np.ndarray, text: str) -> Terms:
        steps = self._steps
        cosines = (curve * steps.spreads + steps.offsets) / steps.spreads.mean()
        lateness = bool(_CLOSING.search(text)) - bool(_OPENING.search(text))
        is_name = 0 < len(text.split()) <= _MOST_WORDS_OF_A_NAME
        share_seen = float(np.mean(curve > curve.max() - 1.5))
        return self._shared | {
            "mean_cosine": ("mean", _z_scores(cosines, 0.2)),
            "place*cue": ("mean", 2 * lateness * self._place),
            "length*only_a_name": ("length", 4 * is_name * share_seen * self._length),
        }


def weighted_sum(terms: Terms, weights: Values, spans: Spans) -> np.ndarray | float:
    totals: dict[Reading, np.ndarray] = {}
    for name, (reading, values) in terms.items():
        if name in weights:
            totals[reading] = totals.get(reading, 0.0) + weights[name] * values
    return sum(read(reading, values, spans) for reading, values in totals.items())


def read(reading: Reading, values: np.ndarray, spans: Spans) -> np.ndarray:
    match reading:
        case "ends":
            return values[spans.first] + values[spans.last]
        case "mean":
            return spans.sums(values) / spans.lengths
        case "length":
            return values[spans.lengths - 1]


def _z_scores(values: np.ndarray, least_deviation: float) -> np.ndarray:
    return (values - values.mean()) / math.sqrt(values.var() + least_deviation**2)


def motion(rows: np.ndarray) -> np.ndarray:
    """How far each row is from the nearer of its neighbours, so that a cut is no motion."""
    if len(rows) < 2:
        return np.zeros(len(rows))
    squares, products = np.einsum("td,td->t", rows, rows), np.einsum("td,td->t", rows[1:], rows[:-1])
    changes = np.pad(np.maximum(squares[1:] + squares[:-1] - 2 * products, 0) / 2, 1, mode="edge")
    return np.minimum(changes[:-1], changes[1:])
