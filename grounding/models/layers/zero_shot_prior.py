"""A span posterior that starts as the zero-shot rule's, for features that have a text tower.

The rule's spans are as fine as the rows. Each takes the learnt correction of the candidate nearest to it, so the
network's few clips don't limit the answer's resolution.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from grounding.errors import GroundingError
from grounding.models.base import Priors, Sizes
from grounding.models.layers.inputs import ClipScaler, InputSettings
from grounding.models.layers.span_posterior import Evidence, FromLabels, SpanPosterior
from grounding.models.pooling import pool
from grounding.moments import Answer, iou
from grounding.samples import Sample, Timeline
from grounding.zero_shot.constants import DEFAULT, Constants
from grounding.zero_shot.decision import decide
from grounding.zero_shot.posterior import Posterior
from grounding.zero_shot.similarity import Similarity
from grounding.zero_shot.steps import Steps

# The rule's curve is in spreads, and the span scorer expects the size of cosines.
_COSINE_PER_SPREAD = 0.1
# The loss rewards probability on a span by this power of its IoU, so labels need not be exact.
_IOU_POWER, _LEAST_IOU = 2.0, 0.02
# The rule is already good, and a few hundred labels should move it only a little.
_CORRECTION_SHARE = 0.3


@dataclass(frozen=True)
class _Start:
    """The rule's view of one sample."""

    posterior: Posterior
    curve: np.ndarray
    familiarity: float
    logits: np.ndarray
    spans_seconds: np.ndarray
    nearest_candidates: np.ndarray


@dataclass(frozen=True)
class _RuleEvidence(Evidence):
    starts: Sequence[_Start]


class FromZeroShot(SpanPosterior):
    """Its samples arrive with every row. Untrained, it gives the rule's answers."""

    bank_vectors: Tensor

    def __init__(self, settings: InputSettings, sizes: Sizes) -> None:
        super().__init__(settings)
        if sizes.sentence != sizes.feature or not sizes.bank:
            raise GroundingError("The similarity curve needs features that have a text tower, such as siglip2's.")
        self.register_buffer("bank_vectors", torch.zeros(sizes.bank, sizes.feature))
        self.constants = DEFAULT
        boundaries = torch.arange(settings.clips + 1.0)
        self._nearest = np.stack(
            [
                torch.cdist(torch.cartesian_prod(start[None], boundaries), self.spans.float(), p=1).argmin(dim=1)
                for start in boundaries
            ]
        )

    def get_extra_state(self) -> Tensor:
        """The corrections are to the rule with these very constants, so they are stored with them."""
        return torch.tensor(list(self.constants.to_json().encode()), dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        self.constants = Constants.from_json(state.cpu().numpy().tobytes())

    def start_from(self, priors: Priors, scaler: ClipScaler, word_vectors: Tensor | None) -> None:
        self.bank_vectors.copy_(torch.tensor(priors.bank_vectors))
        self.constants = priors.constants

    def read(self, samples: Sequence[Sample], scaler: ClipScaler, word_vectors: Tensor | None) -> Evidence:
        similarity = Similarity(self.bank_vectors.cpu().numpy(), self.constants)
        starts, rows, curves = [], [], []
        for _, group in groupby(samples, key=lambda sample: id(sample.timeline)):
            alike = list(group)
            timeline, duration = alike[0].timeline, alike[0].timeline.duration_seconds
            steps = Steps.of(timeline, similarity)
            posterior = Posterior(steps, self.constants)
            spans = steps.spans_seconds[np.stack([posterior.spans.first, posterior.spans.last - 1], axis=1), [0, 1]]
            nearest = self._nearest_candidates(spans / duration)
            directions = similarity.direction(np.array([sample.query.vector for sample in alike]))
            own = steps.curves(directions)
            for sample, direction, curve in zip(alike, directions, own, strict=True):
                logits = posterior.logits(curve, sample.query.text)
                starts.append(_Start(posterior, curve, similarity.familiarity(direction), logits, spans, nearest))
            rows += [pool(timeline, self.settings.pooling, self.settings.clips).rows] * len(alike)
            curves += list(pool(Timeline(own.T, steps.spans_seconds, duration), "mean", len(rows[-1])).rows.T)

        with torch.autocast(self.spans.device.type, enabled=False):
            clips = scaler(self.bank_vectors.new_tensor(np.stack(rows)))
            cosines = _COSINE_PER_SPREAD * self.bank_vectors.new_tensor(np.stack(curves))
            evidence = self._evidence(samples, clips, functional.normalize(clips, dim=-1), cosines)
        return _RuleEvidence(**vars(evidence), starts=starts)

    def _losses(self, evidence: Evidence, logits: Tensor) -> Tensor:
        assert isinstance(evidence, _RuleEvidence)
        totals = 0 * logits.sum(dim=(0, 2))
        for sample, start, own in zip(evidence.samples, evidence.starts, logits, strict=True):
            if sample.truth:
                overlaps = iou(start.spans_seconds[:, None], sample.truth).max(axis=1) + 1e-6
                rewards = np.maximum(overlaps / overlaps.max(), _LEAST_IOU) ** _IOU_POWER
                # Spans with one nearest candidate share its correction, so they are added up first.
                weights = np.exp(start.logits - start.logits.max())
                sums = [np.bincount(start.nearest_candidates, w, own.shape[1]) for w in (weights, weights * rewards)]
                total, rewarded = (own + own.new_tensor(np.log(np.add(sums, 1e-12)))[:, None]).logsumexp(dim=2)
                totals = totals + total - rewarded
        return totals

    def _answers(self, evidence: Evidence, logits: Tensor, top: int) -> list[Answer]:
        assert isinstance(evidence, _RuleEvidence)
        answers: list[Answer] = []
        for start, own in zip(evidence.starts, logits.cpu().numpy(), strict=True):
            corrected = start.logits + _CORRECTION_SHARE * own[start.nearest_candidates]
            answers.append(decide(start.posterior, corrected, start.curve, start.familiarity, top))
        return answers

    def _nearest_candidates(self, shares: np.ndarray) -> np.ndarray:
        clips = self.settings.clips
        starts, ends = np.rint(shares.clip(0, 1) * clips).astype(int).T
        # A span that is shorter than a clip belongs to the clip that holds its centre.
        own_clips = (shares.mean(axis=1) * clips).astype(int).clip(0, clips - 1)
        return np.where(starts < ends, self._nearest[starts, ends], self._nearest[own_clips, own_clips + 1])


def build_posterior(settings: InputSettings, sizes: Sizes) -> SpanPosterior | None:
    if not settings.span_posterior:
        return None
    return FromZeroShot(settings, sizes) if settings.similarity_curve else FromLabels(settings, sizes)
