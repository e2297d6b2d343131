"""How likely each span is to be the moment, given the pictures and a query's similarity curve.

A moment is either one scene, of which the query may describe any part, or a stretch of any length over which the
similarity stays high. The more varied the footage, the likelier the first. Where the curve is flat or noisy, the
evidence is weak and the prior over lengths decides.
"""

import math

import numpy as np

from grounding.zero_shot.scenes import find_scenes
from grounding.zero_shot.spans import Spans
from grounding.zero_shot.steps import Steps

# A scene and a stretch are equally likely at this variety, and the odds grow with this power of it.
_EVEN_VARIETY = 0.19
_VARIETY_POWER = 4.4
_MOST_VARIETY = 0.4

# The median stretch is 1.5 sqrt(duration) long, 8 s in 30 s and 18 s in 150 s, and often touches an end of the video.
_USUAL_STRETCH = 1.5
_LONGEST_DURATION_SECONDS = 300.0
_LENGTH_WEIGHT = 1.2
_EDGE_BONUS = 1.0
_BOUNDARY_WEIGHT = 5.8
_BOUNDARY_FLOOR = 0.05

# Similarities are in spreads.
_SCENE_WEIGHT = 3.6
_SCENE_SHARPNESS = 1.6
_STRETCH_WEIGHT = 0.29
_GREATEST_DROP = 1.5
# A query may describe only a part of a scene, but a part far below the noise shows that two were taken for one.
_WIDEST_RANGE = 1.0
_RANGE_PER_NOISE = 7.0
_RANGE_WEIGHT = 0.6


class Posterior:
    """All the work on a video that its queries share."""

    def __init__(self, steps: Steps) -> None:
        self.stride_seconds = steps.stride_seconds
        self.scenes = find_scenes(steps.rows, self.stride_seconds)
        self.spans = spans = Spans.over(len(steps), self.scenes.log_probabilities.shape[1])
        variety = np.minimum(self.scenes.variety, _MOST_VARIETY)

        first, lengths = spans.first[: spans.dense], spans.lengths[: spans.dense]
        scene_odds = _VARIETY_POWER * np.log(variety / _EVEN_VARIETY)
        self._scene_prior = log_softmax(self.scenes.log_probabilities[first, lengths - 1]) + scene_odds[first]

        ends = _BOUNDARY_WEIGHT * np.minimum(variety, 0.3) * np.log(self.scenes.boundaries[:-1] + _BOUNDARY_FLOOR)
        ends = np.concatenate([[_EDGE_BONUS], ends[1:], [_EDGE_BONUS]])
        usual_seconds = _USUAL_STRETCH * math.sqrt(min(len(steps) * self.stride_seconds, _LONGEST_DURATION_SECONDS))
        log_lengths = np.log(spans.lengths * (self.stride_seconds / usual_seconds))
        self._stretch_prior = log_softmax(
            spans.log_counts - log_lengths - _LENGTH_WEIGHT * log_lengths**2 + ends[spans.first] + ends[spans.last]
        )

    def logits(self, curve: np.ndarray) -> np.ndarray:
        """Each span's log probability, up to a constant."""
        as_scene, logits = self.explanations(curve)
        logits[: len(as_scene)] = np.logaddexp(logits[: len(as_scene)], as_scene)
        return logits

    def explanations(self, curve: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The logits of the dense spans as a scene, and of all spans as a stretch."""
        spans = self.spans
        curve = curve - curve.mean()
        noise = _noise_variance(curve)
        # A step counts for a span when it is above the video's mean or, in footage with far lower parts, near the peak.
        peak = np.convolve(curve, np.full(3, 1 / 3)).max()
        excess = curve - (peak - _GREATEST_DROP * math.tanh(peak / _GREATEST_DROP))

        # Under noise, one high step proves little, and so does the mean of a few.
        sharpness = _SCENE_SHARPNESS / (1 + 2 * noise)
        levels, lows = (sign * spans.soft_maxima(sign * excess, sharpness)[: spans.dense] for sign in (1, -1))
        levels -= _RANGE_WEIGHT * np.maximum(levels - lows - _WIDEST_RANGE - _RANGE_PER_NOISE * math.sqrt(noise), 0)
        as_scene = self._scene_prior + _SCENE_WEIGHT * levels / (1 + noise / spans.lengths[: spans.dense])
        weight = _STRETCH_WEIGHT * self.stride_seconds / (curve.var() + 0.01) ** 0.25
        return as_scene, self._stretch_prior + weight * spans.sums(excess)


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max()
    return shifted - math.log(np.exp(shifted).sum())


def _noise_variance(curve: np.ndarray) -> float:
    """The variance of the part that neighbouring steps don't share. The median keeps true changes out of it."""
    if len(curve) < 2:
        return 0.0
    return float(np.median(np.abs(np.diff(curve))) / 0.954) ** 2
