"""A probability for each candidate span, and the answers with the best expected IoU under it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from grounding.evaluation.baselines import best_fixed_span
from grounding.models.base import LossTerm, Sizes
from grounding.models.batches import stack_clips, stack_truths
from grounding.models.layers.inputs import InputSettings, PaperModel
from grounding.models.posterior.cues import SHARPNESS
from grounding.models.posterior.ridge_alignment import RidgeAlignment
from grounding.models.posterior.span_scorer import SpanScorer
from grounding.models.windows import crop_window, nms_threshold
from grounding.moments import Answer, iou, nms
from grounding.samples import Sample

# A label is spread over the candidates by this power of their IoU with it.
_IOU_POWER = 6
# Soft labels and the expected IoU both smooth the posterior, so the evidence is sharpened to make up for it.
_SHARPENING = 1.3
# The prior's bandwidths for a single label, in shares of the video and in log length. They shrink by Scott's rule.
_PLACE_BANDWIDTH, _LENGTH_BANDWIDTH = 0.3, 0.9
_MOST_LABELS_MEASURED = 4096
# Scores fall where even the best clip of a video or window has a low cosine.
_EVEN_PRESENCE = 0.3
_CANDIDATES_AT_ONCE = 1024


@dataclass(frozen=True)
class Evidence:
    """What is known of a batch before the network runs."""

    samples: Sequence[Sample]
    clips: Tensor  # Scaled, as the network reads them.
    cosines: Tensor
    logits: Tensor  # (batch, candidates), from the span scorer.


class SpanPosterior(nn.Module):
    """The prior is where the training labels lie. Untrained, it answers with their best fixed span."""

    log_prior: Tensor
    fixed_span: Tensor
    fixed_bonus: Tensor

    def __init__(self, settings: InputSettings, sizes: Sizes) -> None:
        super().__init__()
        self.settings, self.scorer = settings, SpanScorer(settings)
        self.alignment = RidgeAlignment(sizes, settings.text_input == "words")
        self.register_buffer("log_prior", torch.zeros(len(self.scorer.spans)))
        self.register_buffer("fixed_span", torch.tensor([0.0, 1.0]))
        self.register_buffer("fixed_bonus", torch.tensor(0.0))

    def start_from(self, samples: Sequence[Sample], network: PaperModel) -> None:
        self.alignment.start_from(samples, network.word_vectors, network.scaler)
        rng = np.random.default_rng(0)
        seen = (crop_window(sample, self.settings.window_seconds, rng) for sample in samples)
        truths = [np.divide(sample.truth, sample.timeline.duration_seconds) for sample in seen if sample.truth]
        self.fixed_span.copy_(torch.tensor(best_fixed_span([truth.tolist() for truth in truths], [1.0] * len(truths))))
        labels = rng.permutation(np.concatenate(truths))[:_MOST_LABELS_MEASURED]
        self.log_prior.copy_(torch.tensor(np.log(_density(labels, self._shares()[:-1], self.settings.clips))))
        # The prior is smoothed and the candidates are on a grid, so by itself it would choose a span nearby.
        (expected,) = self._expected_ious(self.log_prior[None])
        self.fixed_bonus.fill_(expected.max() - expected[-1] + 1e-5)

    def read(self, samples: Sequence[Sample], network: PaperModel) -> Evidence:
        with torch.autocast(network.device.type, enabled=False):
            clips = network.scaler(stack_clips(samples, network.device))
            cosines = self.alignment(samples, network.word_vectors, clips)
            return Evidence(samples, clips, cosines, self.scorer(samples, clips, cosines))

    def losses(self, samples: Sequence[Sample], **logits: Tensor) -> dict[str, LossTerm]:
        """For each of the (batch, candidates) logits, the cross-entropy of the prior plus those."""
        truths, real = (part.numpy() for part in stack_truths(samples, 1))
        overlaps = (iou(self._shares()[:-1], truths[:, :, None]) * real[..., None]).max(axis=1)
        weights, labelled = (overlaps + 1e-4) ** _IOU_POWER, real.any(axis=1, keepdims=True)
        targets = self.log_prior.new_tensor(weights / weights.sum(axis=1, keepdims=True) * labelled)
        return {
            name: LossTerm(-((self.log_prior + own).log_softmax(dim=1) * targets).sum(), int(labelled.sum()))
            for name, own in logits.items()
        }

    def answers(self, evidence: Evidence, logits: Tensor, top: int) -> list[Answer]:
        scores = self._expected_ious(self.log_prior + _SHARPENING * logits)
        scores[:, -1] = np.minimum(scores[:, -1] + float(self.fixed_bonus), 1.0)
        # The posterior ranks within a window. Similarity means the same in every window.
        presence = (SHARPNESS * (evidence.cosines.amax(dim=1) - _EVEN_PRESENCE)).sigmoid().tolist()
        shares, threshold = self._shares(), nms_threshold(self.settings)
        return [
            Answer(nms(shares * sample.timeline.duration_seconds, own * present, threshold, top))
            for sample, own, present in zip(evidence.samples, scores, presence, strict=True)
        ]

    def _shares(self) -> np.ndarray:
        """The candidates and, last, the fixed span, as shares of the video."""
        fixed_span = self.fixed_span.cpu().numpy().astype(np.float64).round(6)
        return np.vstack([self.scorer.spans.cpu().numpy() / self.settings.clips, fixed_span])

    def _expected_ious(self, logits: Tensor) -> np.ndarray:
        probabilities, shares = logits.softmax(dim=1).cpu().numpy(), self._shares()
        parts = np.array_split(shares, -(-len(shares) // _CANDIDATES_AT_ONCE))
        return np.hstack([probabilities @ iou(shares[:-1, None], part) for part in parts])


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
