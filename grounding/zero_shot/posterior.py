"""How likely each span is to be the moment, given the pictures and a query's similarity curve.

A moment is either one scene, of which the query may describe any part, or a stretch of any length over which the
similarity stays high. The more varied the footage, the likelier the first. Where the curve is flat or noisy, the
evidence is weak and the prior over lengths decides. Fitted terms correct both explanations.
"""

import math
from collections.abc import Mapping

import numpy as np

from grounding.zero_shot.constants import Constants
from grounding.zero_shot.scenes import find_scenes
from grounding.zero_shot.spans import Spans
from grounding.zero_shot.steps import Steps
from grounding.zero_shot.terms import VideoTerms, weighted_sum

# A prior, and the curve's evidence.
Parts = tuple[np.ndarray, np.ndarray]


class Posterior:
    """All the work on a video that its queries share."""

    def __init__(self, steps: Steps, all_constants: Constants) -> None:
        self.steps, self.constants, constants = steps, all_constants, all_constants.spans
        self.stride_seconds = steps.stride_seconds
        self.scenes = find_scenes(steps.rows, self.stride_seconds, steps.seen, all_constants.scenes)
        self.terms = VideoTerms(steps, self.scenes)
        self.spans = spans = Spans.over(len(steps), self.scenes.log_probabilities.shape[1])
        self._dense = spans.subset(slice(spans.dense))
        variety = np.minimum(self.scenes.variety, constants["most_variety"])

        first, lengths = self._dense.first, self._dense.lengths
        scene_odds = constants["variety_power"] * np.log(variety / constants["even_variety"])
        self._scene_prior = log_softmax(self.scenes.log_probabilities[first, lengths - 1]) + scene_odds[first]

        ends = (
            constants["boundary_weight"]
            * np.minimum(variety, 0.3)
            * np.log(self.scenes.boundaries[:-1] + constants["boundary_floor"])
        )
        ends = np.concatenate([[constants["edge_bonus"]], ends[1:], [constants["edge_bonus"]]])
        # The median stretch grows with the root of the duration: 8 s in 30 s, and 18 s in 150 s.
        usual_seconds = constants["usual_stretch"] * math.sqrt(
            min(len(steps) * self.stride_seconds, constants["longest_duration_seconds"])
        )
        log_lengths = np.log(spans.lengths * (self.stride_seconds / usual_seconds))
        self._stretch_prior = log_softmax(
            spans.log_counts
            - log_lengths
            - constants["length_weight"] * log_lengths**2
            + ends[spans.first]
            + ends[spans.last]
        )

    def logits(self, curve: np.ndarray, cues: Mapping[str, float]) -> np.ndarray:
        """Each span's log probability, up to a constant."""
        as_scene, logits = self.explanations(curve, cues)
        logits[: len(as_scene)] = np.logaddexp(logits[: len(as_scene)], as_scene)
        return logits

    def explanations(self, curve: np.ndarray, cues: Mapping[str, float]) -> tuple[np.ndarray, np.ndarray]:
        """The logits of the dense spans as a scene, and of all spans as a stretch."""
        terms = self.terms.of(curve, cues)
        each = (self.constants.as_scene, self.constants.as_stretch), self.parts(curve), (self._dense, self.spans)
        as_scene, as_stretch = (
            weights["prior"] * prior + weights["evidence"] * evidence + weighted_sum(terms, weights, spans)
            for weights, (prior, evidence), spans in zip(*each, strict=True)
        )
        return as_scene, as_stretch

    def parts(self, curve: np.ndarray) -> tuple[Parts, Parts]:
        """The same two explanations, before their weights and terms."""
        dense, constants = self._dense, self.constants.spans
        curve = curve - curve.mean()
        noise = _noise_variance(curve, self.steps.seen)
        # A step counts for a span when it is above the video's mean or, in footage with far lower parts, near the peak.
        peak = np.convolve(curve, np.full(3, 1 / 3)).max()
        excess = curve - (peak - constants["greatest_drop"] * math.tanh(peak / constants["greatest_drop"]))

        # Under noise, one high step proves little, and so does the mean of a few.
        sharpness = constants["scene_sharpness"] / (1 + 2 * noise)
        levels, lows = (sign * dense.soft_maxima(sign * excess, sharpness) for sign in (1, -1))
        # A query may describe only a part of a scene, but a part far below the noise shows that two were taken for one.
        levels -= constants["range_weight"] * np.maximum(
            levels - lows - constants["widest_range"] - constants["range_per_noise"] * math.sqrt(noise), 0
        )
        scene_evidence = constants["scene_weight"] * levels / (1 + noise / dense.lengths)
        weight = constants["stretch_weight"] * self.stride_seconds / (curve.var() + 0.01) ** 0.25
        return (self._scene_prior, scene_evidence), (self._stretch_prior, weight * self.spans.sums(excess))


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max()
    return shifted - math.log(np.exp(shifted).sum())


def _noise_variance(curve: np.ndarray, seen: np.ndarray) -> float:
    """The variance of the part that neighbouring steps don't share. The median keeps true changes out of it."""
    changes = np.abs(np.diff(curve))[seen[1:] & seen[:-1]]
    return float(np.median(changes) / 0.954) ** 2 if len(changes) else 0.0
