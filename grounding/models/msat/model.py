"""MSAT's parts joined: its four losses, and its ranked moments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from grounding.models.base import LossTerm, Model, Priors, Sizes
from grounding.models.batches import Words, stack_clips, stack_truths
from grounding.models.layers.alignment import Alignment, alignment_loss
from grounding.models.layers.dropout import Dropout
from grounding.models.layers.inputs import ClipScaler, WordTable
from grounding.models.layers.span_posterior import Evidence
from grounding.models.layers.zero_shot_prior import build_posterior
from grounding.models.msat.candidates import Cells, candidate_grid
from grounding.models.msat.embeddings import Embeddings, draw_masked_words
from grounding.models.msat.encoders import build_encoder
from grounding.models.msat.heads import STAGE_NAMES, MomentHead, xavier_linear
from grounding.models.msat.settings import MSATSettings
from grounding.models.msat.targets import match_targets, regression_grids, stage_targets, weighted_cross_entropy
from grounding.moments import Answer, Curve, nms
from grounding.samples import FIRST_WORD_ID, UNKNOWN_ID, Sample

_SIMILARITY_IN_SCORE = 0.5


@dataclass(frozen=True)
class _Encoded:
    video: Tensor  # (batch, clips + 1, width)
    similarity: Tensor | None
    evidence: Evidence | None
    masked_states: Tensor
    masked_ids: Tensor
    masked_queries: Tensor  # How many queries have a masked word.


class MSAT(Model):
    """A moment's score estimates its IoU with the truth, where that is above `least_iou`."""

    Settings = MSATSettings
    settings: MSATSettings

    def __init__(self, settings: MSATSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.candidates = candidate_grid(settings.clips)  # Stays on the CPU, where the cells are chosen.
        self.word_table = WordTable(settings, sizes)
        self.scaler = ClipScaler(settings, sizes)
        self.embeddings = Embeddings(settings, sizes.feature, self.word_table.width)
        self.encoder = build_encoder(settings)
        for module in (*self.embeddings.modules(), *self.encoder.modules()):
            if isinstance(module, nn.Linear):
                # The authors' 0.02 at their width. In a narrow model it would leave the inputs far below the positions.
                nn.init.normal_(module.weight, std=0.02 * (512 / settings.width) ** 0.5)
                nn.init.zeros_(module.bias)
        self.alignment = None
        if settings.alignment_weight:
            self.alignment = Alignment(self.word_table.width, sizes.feature, settings.dropout)
        self.moment_head = MomentHead(settings)
        self.word_head = None
        if settings.mask_probability > 0:
            self.word_head = nn.Sequential(
                Dropout(settings.dropout),
                xavier_linear(settings.width, settings.width),
                nn.ReLU(),
                Dropout(settings.dropout),
                xavier_linear(settings.width, FIRST_WORD_ID + sizes.training_words),
            )
        self.posterior = build_posterior(settings, sizes)
        if self.posterior is not None:
            nn.init.zeros_(self.moment_head.last_layer.weight)

    def start_from(self, priors: Priors) -> None:
        self.word_table.start_from(priors.word_vectors)
        self.scaler.start_from(priors.samples)
        if self.posterior is not None:
            self.posterior.start_from(priors, self.scaler, self.word_table.pretrained)

    def losses(self, samples: Sequence[Sample]) -> dict[str, LossTerm]:
        settings, device = self.settings, self._device
        truths, real = stack_truths(samples, settings.clips)
        targets = stage_targets(truths, real, settings.clips, settings.stages, settings.boundary_snap)
        near = regression_grids(targets)
        if settings.moment_features == "conv" or settings.span_posterior:
            near &= self.candidates
        # Of the whole grid, only these cells enter a loss.
        needed = self.candidates | near.any(dim=1)
        cells = Cells.where(needed, device)

        encoded = self._encode(samples)
        spans, match_logits, stage_logits = self._score(encoded, cells)

        terms = {}
        if stage_logits is not None:
            stage = weighted_cross_entropy(stage_logits, targets.amax(dim=1).to(device))
            terms["stage"] = LossTerm(stage.sum(), len(samples) * settings.stages, settings.stage_weight)
        if self.posterior is not None and encoded.evidence is not None:
            terms |= self.posterior.losses(encoded.evidence, match_logits.view(len(samples), -1))
        else:
            is_near = near.permute(0, 2, 3, 1)[needed].to(device)
            cell_truths = truths.to(device)[cells.samples]
            errors = (spans[:, None] - cell_truths).abs().mean(dim=-1)
            regression = _mean_within_samples((errors * is_near).sum(dim=1), is_near.sum(dim=1), cells, len(samples))
            terms["regression"] = LossTerm(*regression, settings.regression_weight)
            match = weighted_cross_entropy(match_logits, match_targets(spans.detach(), cell_truths, settings.least_iou))
            scored = self.candidates.expand_as(needed)[needed].to(device) & (spans[:, 0] < spans[:, 1])
            terms["match"] = LossTerm(
                *_mean_within_samples(match * scored, scored, cells, len(samples)), settings.match_weight
            )
        if self.word_head is not None:
            logits = self.word_head(encoded.masked_states).float()
            classes = torch.where(encoded.masked_ids < logits.shape[1], encoded.masked_ids, UNKNOWN_ID)
            entropy = functional.cross_entropy(logits, classes, reduction="sum")
            terms["word"] = LossTerm(entropy, encoded.masked_queries, settings.word_weight)
        if encoded.similarity is not None:
            # Rows pooled at the boundaries start half a clip early.
            shifted = truths.to(device) + (0.5 if settings.pooling == "msat" else 0.0)
            terms["alignment"] = alignment_loss(encoded.similarity, shifted, settings.alignment_weight)
        return terms

    def predict(self, samples: Sequence[Sample], top: int) -> list[Answer]:
        clips = self.settings.clips
        cells = Cells.where(self.candidates.expand(len(samples), -1, -1), self._device)
        encoded = self._encode(samples)
        spans, match_logits, stage_logits = self._score(encoded, cells)
        spans = spans.clamp(0, clips)
        # A candidate whose offsets leave nothing of it falls back on itself, so that there is always an answer.
        usable = spans[:, 0] < spans[:, 1]
        spans = torch.where(usable[:, None], spans, cells.spans)
        all_shares = _by_sample(spans, len(samples)) / clips
        all_scores = _by_sample(match_logits.sigmoid() * usable, len(samples))
        stage_scores = None if stage_logits is None else stage_logits.sigmoid().detach().cpu().numpy()

        by_posterior = None
        if self.posterior is not None and encoded.evidence is not None:
            by_posterior = self.posterior.answers(encoded.evidence, match_logits.view(len(samples), -1), top)

        answers = []
        boundaries = np.linspace(0.0, 1.0, clips + 1)
        for index, (sample, shares, scores) in enumerate(zip(samples, all_shares, all_scores, strict=True)):
            if stage_scores is None:
                covers = (shares[:, :1] <= boundaries) & (boundaries <= shares[:, 1:])
                values = {"best match": (covers * scores[:, None]).max(axis=0)}
            else:
                values = dict(zip(STAGE_NAMES[self.settings.stages], stage_scores[index], strict=True))
            duration = sample.timeline.duration_seconds
            # Alone, the middle says the most.
            names = sorted(values, key=lambda name: name != "middle")
            curves = {name: Curve(boundaries * duration, values[name]) for name in names}
            if by_posterior is None:
                answers.append(Answer(nms(shares * duration, scores, self.settings.nms_threshold, top), curves=curves))
            else:
                answers.append(replace(by_posterior[index], curves={**by_posterior[index].curves, **curves}))
        return answers

    @property
    def _device(self) -> torch.device:
        return self.embeddings.mask.device

    def _score(self, encoded: _Encoded, cells: Cells) -> tuple[Tensor, Tensor, Tensor | None]:
        spans, match_logits, stage_logits = self.moment_head(encoded.video, cells)
        if encoded.similarity is not None and self.posterior is None:
            # The encoder learns to rank within a window. Similarity means the same in every window.
            sums = functional.pad(encoded.similarity.detach().cumsum(dim=1), (1, 0))[..., None]
            totals = (cells.take(sums, cells.ends) - cells.take(sums, cells.starts))[:, 0]
            match_logits = match_logits + _SIMILARITY_IN_SCORE * totals / (cells.ends - cells.starts).clamp(min=1)
        return spans, match_logits, stage_logits

    def _encode(self, samples: Sequence[Sample]) -> _Encoded:
        evidence = self.posterior.read(samples, self.scaler, self.word_table.pretrained) if self.posterior else None
        clips = evidence.clips if evidence else self.scaler(stack_clips(samples, self._device))
        words = Words.of(samples, self._device)
        masked = draw_masked_words(words.lengths, self.settings.mask_probability * self.training, self._device)
        vectors = self.word_table(words.ids)
        similarity, cues = None, evidence.cues if evidence else None
        if self.alignment is not None:
            similarity, cues = self.alignment(clips, vectors, words.layout)
        tokens = self.embeddings(clips, cues, vectors, words.layout, masked)
        video, masked_states = self.encoder(*tokens, masked)
        return _Encoded(
            video.unflatten(0, (len(samples), -1)),
            similarity,
            evidence,
            masked_states,
            words.ids[masked.indices],
            masked.layout.real[:, 0].sum(),
        )


def _mean_within_samples(totals: Tensor, counts: Tensor, cells: Cells, batch_size: int) -> tuple[Tensor, Tensor]:
    """From each cell's total and count: the sum of the samples' own means, and how many samples have one.

    A long moment has far more cells near it than a short one, and would outweigh it in a mean over the batch's cells.
    """
    by_sample = cells.samples.new_zeros(batch_size).index_add(0, cells.samples, counts.long())
    return (totals / by_sample.clamp(min=1)[cells.samples]).sum(), (by_sample > 0).sum()


def _by_sample(values: Tensor, batch_size: int) -> np.ndarray:
    return values.detach().cpu().double().unflatten(0, (batch_size, -1)).numpy()
