"""How likely each span is to be the moment, given the pictures and a query's similarity curve.

A moment is either one scene, of which the query may describe any part, or a stretch of any length over which the
similarity stays high. The more varied the footage, the likelier the first. Where the curve is flat, the prior over
lengths decides. Fitted terms correct both explanations.
"""

import math

import numpy as np

from grounding.zero_shot.constants import Constants
from grounding.zero_shot.scenes import find_scenes
from grounding.zero_shot.spans import Spans
from grounding.zero_shot.steps import Steps
from grounding.zero_shot.terms import VideoTerms, motion, weighted_sum

_FEW_STEPS = 3

# A prior, and the curve's evidence.
Parts = tuple[np.ndarray, np.ndarray]


class Posterior:
    """All the work on a video that its queries share."""

    def __init__(self, steps: Steps, all_constants: Constants) -> None:
        self.steps, self.constants, constants = steps, all_constants, all_constants.spans
        self.stride_seconds = steps.stride_seconds
        self.scenes = find_scenes(steps.rows, self.stride_seconds, all_constants.scenes)
        self.terms = VideoTerms(steps, self.scenes)
        self.spans = spans = Spans.over(len(steps), self.scenes.log_probabilities.shape[1])
        self._dense = dense = spans.subset(slice(spans.dense))
        self._single_steps = np.flatnonzero(dense.lengths == 1)
        self._is_own_shot = motion(steps.rows) > constants["lone_shot_change"]
        self._scene_prior = log_softmax(self.scenes.log_probabilities[dense.first, dense.lengths - 1])
        # The median stretch grows with the root of the duration: 8 s in 30 s, and 18 s in 150 s.
        seconds = min(len(steps) * self.stride_seconds, constants["longest_duration_seconds"])
        log_lengths = np.log(spans.lengths * self.stride_seconds / (constants["usual_stretch"] * math.sqrt(seconds)))
        self._stretch_prior = log_softmax(spans.log_counts - log_lengths - constants["length_weight"] * log_lengths**2)

    def logits(self, curve: np.ndarray, text: str) -> np.ndarray:
        """Each span's log probability, up to a constant."""
        as_scene, logits = self.explanations(curve, text)
        logits[: len(as_scene)] = np.logaddexp(logits[: len(as_scene)], as_scene)
        return logits

    def explanations(self, curve: np.ndarray, text: str) -> tuple[np.ndarray, np.ndarray]:
        """The logits of the dense spans as a scene, and of all spans as a stretch."""
        terms = self.terms.of(curve, text)
        each = (self.constants.as_scene, self.constants.as_stretch), self.parts(curve), (self._dense, self.spans)
        as_scene, as_stretch = (
            weights["prior"] * prior + weights["evidence"] * evidence + weighted_sum(terms, weights, spans)
            for weights, (prior, evidence), spans in zip(*each, strict=True)
        )
        return as_scene, as_stretch

    def parts(self, curve: np.ndarray) -> tuple[Parts, Parts]:
        """The same two explanations, before their weights and terms."""
        dense, constants = self._dense, self.constants.spans
        # A step counts for a span when it is above the video's mean or, in footage with far lower parts, near the peak.
        curve, drop = curve - curve.mean(), constants["greatest_drop"]
        peak = np.convolve(curve, np.full(3, 1 / 3)).max()
        excess = curve - (peak - drop * math.tanh(peak / drop))
        # Under noise, one high step proves little, and so do a few. The median keeps true changes out of the noise.
        noise = constants["noise_weight"] * float(np.median(np.abs(np.diff(curve)))) ** 2 if len(curve) > 1 else 0.0
        sharpness = constants["scene_sharpness"] / (1 + noise)
        highs, lows = (sign * dense.soft_maxima(sign * excess, sharpness) for sign in (1, -1))
        # A query may describe only a part of a scene, but a part far below the rest shows that two were taken for one.
        in_scene = highs - constants["range_weight"] * np.maximum(highs - lows - 1, 0)
        in_scene /= 1 + noise / np.sqrt(dense.lengths)
        # A brief shot that stands out from all the rest is the moment, however unusual its length.
        lone = constants["lone_shot_weight"] * np.maximum(_lone_peaks(curve) - constants["lone_shot_lead"], 0)
        stretch_prior = self._stretch_prior.copy()
        stretch_prior[self._single_steps] += lone * self._is_own_shot
        return (self._scene_prior, in_scene), (stretch_prior, self.stride_seconds * self.spans.sums(excess))


def _lone_peaks(curve: np.ndarray) -> np.ndarray:
    """How far each step is above its neighbours, and above all but the few highest steps."""
    padded = np.pad(curve, 1, constant_values=np.sort(curve)[-_FEW_STEPS - 1 :][0])
    return curve - np.maximum(np.maximum(padded[:-2], padded[2:]), padded[0])


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max()
    return shifted - math.log(np.exp(shifted).sum())
