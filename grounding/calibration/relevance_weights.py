"""Fits scores and `fits` to each query's similarity in its own video, and in videos that lack it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from grounding.calibration.examples import LabelledVideo
from grounding.calibration.optimization import minimize, tensor
from grounding.samples import Query
from grounding.zero_shot import ZeroShot
from grounding.zero_shot.constants import Values
from grounding.zero_shot.relevance import chance_level, context, levels
from grounding.zero_shot.steps import Steps

# The share of the queries that may fail to fit in their own video.
_MISSED = 0.09
_PENALTY = 0.3


@dataclass(frozen=True)
class Peaks:
    """The best step of each of n queries in each of m videos."""

    # (n, m) each, and (n, 1).
    similarities: np.ndarray
    contexts: np.ndarray
    background_similarities: np.ndarray
    # (n, m): whether the video has a label with the query's text.
    is_present: np.ndarray
    # (m,)
    durations_seconds: np.ndarray

    @classmethod
    def of(cls, rule: ZeroShot, queries: Sequence[Query], videos: Sequence[LabelledVideo]) -> "Peaks":
        directions = rule.direction(np.array([query.vector for query in queries]))
        best = np.zeros((2, len(queries), len(videos)))
        for column, video in enumerate(videos):
            steps = Steps.of(video.timeline, rule)
            curves = steps.curves(directions)
            contexts = np.broadcast_to(context(curves, steps.stride_seconds), curves.shape)
            peaks = np.arange(len(queries)), levels(curves, contexts, 0, rule.constants.relevance).argmax(axis=1)
            best[:, :, column] = curves[peaks], contexts[peaks]
        texts = [{query.text for query in video.queries} for video in videos]
        return cls(
            best[0],
            best[1],
            np.array([[rule.background_similarity(direction)] for direction in directions]),
            np.array([[query.text in own for own in texts] for query in queries]),
            np.array([video.timeline.duration_seconds for video in videos]),
        )

    def subset(self, queries: np.ndarray, videos: np.ndarray) -> "Peaks":
        both = np.ix_(queries, videos)
        return Peaks(
            self.similarities[both],
            self.contexts[both],
            self.background_similarities[queries],
            self.is_present[both],
            self.durations_seconds[videos],
        )

    def levels(self, constants: Values) -> np.ndarray:
        return levels(self.similarities, self.contexts, self.background_similarities, constants)

    def over_chance(self, constants: Values) -> np.ndarray:
        return self.levels(constants) - [*map(chance_level, self.durations_seconds)]


def fit_relevance(peaks: Peaks, is_own: np.ndarray, weights: np.ndarray, start: Values) -> dict[str, float]:
    """`is_own` (n, m) marks each label's video, and `weights` (n,) what a query counts for. Some have no video."""
    labelled = is_own.any(axis=1)
    similarities, contexts = tensor(peaks.similarities), tensor(peaks.contexts).clamp(min=0)

    # The context is there to tell videos apart, so it is fitted to put each label's own video first.
    def ranking_loss(both: Tensor) -> Tensor:
        logits = both[0] * (similarities + both[1] * contexts) - 1e3 * tensor(peaks.is_present & ~is_own)
        own = torch.from_numpy(is_own.argmax(axis=1))
        return tensor(weights * labelled) @ cross_entropy(logits, own, reduction="none")

    share = max(0.0, minimize(ranking_loss, np.array([start["slope"], start["context"]]), _PENALTY)[1])

    absent = ~peaks.is_present * weights[:, None]
    present = is_own * weights[:, None]
    importance = tensor(present + absent * (present.sum() / max(absent.sum(), 1e-6)))

    def presence_loss(three: Tensor) -> Tensor:
        logits = (
            three[0] * (similarities + share * contexts + three[1] * tensor(peaks.background_similarities)) + three[2]
        )
        return binary_cross_entropy_with_logits(logits, tensor(is_own), importance, reduction="sum")

    names = ["slope", "background_similarity", "bias"]
    values = minimize(presence_loss, np.array([start[name] for name in names]), _PENALTY)
    fitted = {**start, "context": float(share), **dict(zip(names, values.tolist(), strict=True))}
    own, counts = peaks.over_chance(fitted)[is_own], present[is_own]
    passed = np.cumsum(counts[own.argsort()])
    return fitted | {"margin": round(-float(np.sort(own)[np.searchsorted(passed, _MISSED * passed[-1])]), 3)}
