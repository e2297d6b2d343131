"""The named terms whose weighted sum corrects a span's logit.

A term is an array along the video and a way to read a span's value from it. So the weighted sum is taken along the
video, and only that is read for each of the many spans.
"""

import math
from collections.abc import Mapping
from typing import Literal

import numpy as np

from grounding.zero_shot.constants import Values
from grounding.zero_shot.scenes import Scenes, moving_mean
from grounding.zero_shot.spans import Spans
from grounding.zero_shot.steps import Steps

# At the span's first gap or last gap; the first minus the last; its steps' mean; their sum over the root of their
# number; or by that number.
Reading = Literal["start", "end", "rise", "mean", "root", "length"]
Terms = dict[str, tuple[Reading, np.ndarray]]

_POOLED_SECONDS = 3.0


class VideoTerms:
    """Terms are scaled to vary by about one, since fitting shrinks all their weights alike."""

    def __init__(self, steps: Steps, scenes: Scenes) -> None:
        self._steps, count = steps, len(steps)
        self._pooled_steps = min(count, max(1, round(_POOLED_SECONDS / steps.stride_seconds)))
        self._pooled_norms = np.linalg.norm(moving_mean(steps.rows, self._pooled_steps), axis=1) + 1e-6
        self._place = (2 * np.arange(count) + 1) / count - 1
        self._off_centre = 2 * np.abs(self._place) - 1
        self._length = length = np.log(np.clip(np.arange(1, count + 1) * steps.stride_seconds, 1, 120) / 8)
        self._edges = edges = np.zeros(count + 1)
        edges[[0, -1]] = 1
        duration = math.log(np.clip(count * steps.stride_seconds, 3, 300) / 60)
        variety = math.log(np.clip(scenes.variety.mean(), 0.02, 0.4) / 0.2)
        cuts, ones = scenes.boundaries * (1 - edges), np.ones(count)
        self._shared: Terms = {
            "bias": ("length", ones),
            "duration": ("length", duration * ones),
            "variety": ("length", variety * ones),
            "length": ("length", length),
            "length*length": ("length", length**2 / 2),
            "length*duration": ("length", length * duration),
            "length*length*duration": ("length", length**2 / 2 * duration),
            "length*variety": ("length", length * variety),
            "share": ("length", 2 * np.arange(1, count + 1) / count),
            "place": ("mean", self._place),
            "off_centre": ("mean", self._off_centre),
            "off_centre*duration": ("mean", self._off_centre * duration),
            "starts_the_video": ("start", edges),
            "ends_the_video": ("end", edges),
            "starts_on_a_cut": ("start", cuts),
            "ends_on_a_cut": ("end", cuts),
            "motion": ("mean", _z_scores(np.log(_motion(steps.rows) + 0.005), 0.3)),
            "spread": ("mean", _z_scores(np.log(steps.spreads), 0.05)),
        }

    def of(self, curve: np.ndarray, cues: Mapping[str, float]) -> Terms:
        steps = self._steps
        cosines = (curve * steps.spreads + steps.offsets) / steps.spreads.mean()
        # The cosine with the mean of a few rows, in which their flicker cancels out.
        pooled = moving_mean(cosines[:, None], self._pooled_steps)[:, 0] / self._pooled_norms * np.ones(len(curve))
        curves = {"cosine": _z_scores(cosines, 0.2), "pooled": _z_scores(pooled, 0.2)}
        peak = np.clip(moving_mean(curve[:, None], self._pooled_steps).max() - 1, -2, 2)
        terms: Terms = {**self._shared, "length*peak": ("length", self._length * peak)}
        for name, values in curves.items():
            terms |= {f"mean_{name}": ("mean", values), f"total_{name}": ("root", values / 3)}
        for seconds in (1, 3):
            width = max(1, round(seconds / steps.stride_seconds))
            terms[f"contrast_over_{seconds}_s"] = ("rise", _rises(_z_scores(curve, 0.2), width))
        terms["steep_edges"] = ("rise", np.clip(_rises(curve, 1), -4, 4) / 2)
        for name, strength in cues.items():
            terms[f"place*{name}"] = ("mean", 2 * strength * self._place)
            terms[f"length*{name}"] = ("length", strength * self._length)
        terms["off_centre*middle"] = ("mean", 2 * cues["middle"] * self._off_centre)
        terms["starts_the_video*opening"] = ("start", 2 * cues["opening"] * self._edges)
        terms["ends_the_video*closing"] = ("end", 2 * cues["closing"] * self._edges)
        return terms


def weighted_sum(terms: Terms, weights: Values, spans: Spans) -> np.ndarray | float:
    totals: dict[Reading, np.ndarray] = {}
    for name, (reading, values) in terms.items():
        if name in weights:
            totals[reading] = totals.get(reading, 0.0) + weights[name] * values
    return sum(read(reading, values, spans) for reading, values in totals.items())


def read(reading: Reading, values: np.ndarray, spans: Spans) -> np.ndarray:
    match reading:
        case "start":
            return values[spans.first]
        case "end":
            return values[spans.last]
        case "rise":
            return values[spans.first] - values[spans.last]
        case "mean":
            return spans.sums(values) / spans.lengths
        case "root":
            return spans.sums(values) / np.sqrt(spans.lengths)
        case "length":
            return values[spans.lengths - 1]


def _z_scores(values: np.ndarray, least_deviation: float) -> np.ndarray:
    return (values - values.mean()) / math.sqrt(values.var() + least_deviation**2)


def _motion(rows: np.ndarray) -> np.ndarray:
    """How far each row is from the nearer of its neighbours, so that a cut is no motion."""
    if len(rows) < 2:
        return np.zeros(len(rows))
    squares, products = np.einsum("td,td->t", rows, rows), np.einsum("td,td->t", rows[1:], rows[:-1])
    changes = np.pad(np.maximum(squares[1:] + squares[:-1] - 2 * products, 0) / 2, 1, mode="edge")
    return np.minimum(changes[:-1], changes[1:])


def _rises(values: np.ndarray, width: int) -> np.ndarray:
    """At each gap, the mean of the `width` values after it minus that of those before; 0 at the video's ends."""
    totals, gaps = np.concatenate([[0.0], np.cumsum(values)]), np.arange(1, len(values))
    before, after = np.maximum(gaps - width, 0), np.minimum(gaps + width, len(values))
    rises = (totals[after] - totals[gaps]) / (after - gaps) - (totals[gaps] - totals[before]) / (gaps - before)
    return np.pad(rises, 1)
