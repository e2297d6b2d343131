"""A probability for each candidate span, and the answers with the best expected IoU under it. In neither paper.

A candidate's logit is a prior, plus the span scorer's evidence, plus the network's own. The last two start at 0.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from grounding.evaluation.baselines import best_fixed_span
from grounding.models.augment import crop_window
from grounding.models.base import LossTerm, Priors, Sizes
from grounding.models.batches import stack_clips
from grounding.models.layers.alignment import cues_of
from grounding.models.layers.inputs import ClipScaler, InputSettings
from grounding.models.layers.ridge_alignment import RidgeAlignment
from grounding.models.layers.span_scorer import SpanScorer
from grounding.models.msat.candidates import candidate_grid
from grounding.moments import Answer, iou, nms
from grounding.samples import Sample

# A label is spread over the candidates by this power of their IoU with it.
_IOU_POWER = 6
# The network is surer of itself than it should be, since it has seen the training videos.
_NETWORK_SHARE = 0.5
# Spread labels and the expected IoU each hedge, so between them the evidence is sharpened.
_SHARPENING = 1.3
# The prior's bandwidths for a single label, in shares of the video and in log length. They shrink by Scott's rule.
_PLACE_BANDWIDTH, _LENGTH_BANDWIDTH = 0.3, 0.9
_MOST_LABELS_MEASURED = 4096
_NMS_THRESHOLD = 0.5
# Scores fall where even the best clip of a video or window has a low cosine.
_PRESENCE_SHARPNESS, _EVEN_PRESENCE = 15.0, 0.3
_CANDIDATES_AT_ONCE = 1024


@dataclass(frozen=True)
class Evidence:
    """What is known of a batch before the network runs."""

    samples: Sequence[Sample]
    clips: Tensor  # Scaled, as the network reads them.
    cosines: Tensor
    cues: Tensor
    logits: Tensor  # (batch, candidates), from the span scorer.


class SpanPosterior(nn.Module, ABC):
    spans: Tensor

    def __init__(self, settings: InputSettings) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("spans", candidate_grid(settings.clips).nonzero(), persistent=False)
        self.scorer = SpanScorer()

    @abstractmethod
    def start_from(self, priors: Priors, scaler: ClipScaler, word_vectors: Tensor | None) -> None: ...

    @abstractmethod
    def read(self, samples: Sequence[Sample], scaler: ClipScaler, word_vectors: Tensor | None) -> Evidence: ...

    def losses(self, evidence: Evidence, network_logits: Tensor) -> dict[str, LossTerm]:
        """The scorer learns alone, since a network that knows the labels by heart would leave it nothing to explain."""
        logits = torch.stack([evidence.logits, evidence.logits.detach() + network_logits], dim=1)
        count = sum(bool(sample.truth) for sample in evidence.samples)
        alone, together = self._losses(evidence, logits)
        return {"scorer": LossTerm(alone, count), "posterior": LossTerm(together, count)}

    def answers(self, evidence: Evidence, network_logits: Tensor, top: int) -> list[Answer]:
        return self._answers(evidence, (evidence.logits + _NETWORK_SHARE * network_logits).detach(), top)

    @abstractmethod
    def _losses(self, evidence: Evidence, logits: Tensor) -> Tensor:
        """(n,) sums over the batch, for the prior plus each of (batch, n, candidates) logits."""

    @abstractmethod
    def _answers(self, evidence: Evidence, logits: Tensor, top: int) -> list[Answer]: ...

    def _evidence(self, samples: Sequence[Sample], clips: Tensor, unit_clips: Tensor, cosines: Tensor) -> Evidence:
        cues, by_clip = cues_of(cosines, unit_clips), cosines
        if self.settings.pooling == "msat":
            # Its rows are centred on the clips' boundaries.
            by_clip, unit_clips = ((values[:, 1:] + values[:, :-1]) / 2 for values in (cosines, unit_clips))
        durations = cosines.new_tensor([sample.timeline.duration_seconds for sample in samples])
        return Evidence(samples, clips, cosines, cues, self.scorer(self.spans, by_clip, unit_clips, durations))


class FromLabels(SpanPosterior):
    """The prior is where the training labels lie. Untrained, it answers with their best fixed span."""

    log_prior: Tensor
    fixed_span: Tensor
    fixed_bonus: Tensor

    def __init__(self, settings: InputSettings, sizes: Sizes) -> None:
        super().__init__(settings)
        self.alignment = RidgeAlignment(sizes, settings.text_input == "words")
        self.register_buffer("log_prior", torch.zeros(len(self.spans)))
        self.register_buffer("fixed_span", torch.tensor([0.0, 1.0]))
        self.register_buffer("fixed_bonus", torch.tensor(0.0))

    def start_from(self, priors: Priors, scaler: ClipScaler, word_vectors: Tensor | None) -> None:
        self.alignment.start_from(priors.samples, word_vectors, scaler)
        rng = np.random.default_rng(0)
        seen = (crop_window(sample, self.settings.window_seconds, rng) for sample in priors.samples)
        truths = [np.divide(sample.truth, sample.timeline.duration_seconds) for sample in seen if sample.truth]
        self.fixed_span.copy_(torch.tensor(best_fixed_span([truth.tolist() for truth in truths], [1.0] * len(truths))))
        labels = rng.permutation(np.concatenate(truths))[:_MOST_LABELS_MEASURED]
        self.log_prior.copy_(torch.tensor(np.log(_density(labels, self._shares()[:-1], self.settings.clips))))
        # The prior is smoothed and the candidates are on a grid, so by itself it would choose a span nearby.
        (expected,) = self._expected_ious(self.log_prior[None])
        self.fixed_bonus.fill_(expected.max() - expected[-1] + 1e-5)

    def read(self, samples: Sequence[Sample], scaler: ClipScaler, word_vectors: Tensor | None) -> Evidence:
        with torch.autocast(self.spans.device.type, enabled=False):
            clips = scaler(stack_clips(samples, self.spans.device))
            unit_clips = functional.normalize(clips, dim=-1)
            return self._evidence(samples, clips, unit_clips, self.alignment(samples, word_vectors, unit_clips))

    def _losses(self, evidence: Evidence, logits: Tensor) -> Tensor:
        shares = self._shares()[:-1]
        targets = np.stack([spread_label(shares * each.timeline.duration_seconds, each) for each in evidence.samples])
        return -((self.log_prior + logits).log_softmax(dim=2) * logits.new_tensor(targets)[:, None]).sum(dim=(0, 2))

    def _answers(self, evidence: Evidence, logits: Tensor, top: int) -> list[Answer]:
        scores = self._expected_ious(self.log_prior + _SHARPENING * logits)
        scores[:, -1] = np.minimum(scores[:, -1] + float(self.fixed_bonus), 1.0)
        # The posterior ranks within a window. Similarity means the same in every window.
        presence = (_PRESENCE_SHARPNESS * (evidence.cosines.amax(dim=1) - _EVEN_PRESENCE)).sigmoid().tolist()
        shares, threshold = self._shares(), getattr(self.settings, "nms_threshold", _NMS_THRESHOLD)
        return [
            Answer(nms(shares * sample.timeline.duration_seconds, own * present, threshold, top))
            for sample, own, present in zip(evidence.samples, scores, presence, strict=True)
        ]

    def _shares(self) -> np.ndarray:
        """The candidates and, last, the fixed span, as shares of the video."""
        fixed_span = self.fixed_span.cpu().numpy().astype(np.float64).round(6)
        return np.vstack([self.spans.cpu().numpy() / self.settings.clips, fixed_span])

    def _expected_ious(self, logits: Tensor) -> np.ndarray:
        probabilities, shares = logits.softmax(dim=1).cpu().numpy(), self._shares()
        parts = np.array_split(shares, -(-len(shares) // _CANDIDATES_AT_ONCE))
        return np.hstack([probabilities @ iou(shares[:-1, None], part) for part in parts])


def spread_label(spans_seconds: np.ndarray, sample: Sample) -> np.ndarray:
    """The probabilities that (n, 2) spans are taught; all 0 for a sample without a moment."""
    if not sample.truth:
        return np.zeros(len(spans_seconds))
    weights = (iou(spans_seconds[:, None], sample.truth).max(axis=1) + 1e-4) ** _IOU_POWER
    return weights / weights.sum()


def _density(labels: np.ndarray, candidates: np.ndarray, clips: int) -> np.ndarray:
    """A kernel density estimate over centre and log length, with one more label that is spread over all candidates."""
    bandwidths = np.array([_PLACE_BANDWIDTH, _LENGTH_BANDWIDTH]) * len(labels) ** (-1 / 6)
    of_labels, of_candidates = (
        np.stack([spans.mean(axis=1), np.log(np.maximum(spans[:, 1] - spans[:, 0], 1 / clips))], axis=1) / bandwidths
        for spans in (labels, candidates)
    )
    total = np.full(len(candidates), 1 / len(candidates))
    for label in of_labels:
        kernel = np.exp(-0.5 * np.square(of_candidates - label).sum(axis=1)) + 1e-30
        total += kernel / kernel.sum()
    return total / total.sum()
