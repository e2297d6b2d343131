"""MSAT's parts joined: its four losses, and its ranked moments."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from grounding.models.base import LossTerm, Priors, Sizes
from grounding.models.batches import Words, stack_truths
from grounding.models.layers.inputs import PaperModel, WordTable
from grounding.models.msat.candidates import Cells, candidate_grid
from grounding.models.msat.embeddings import Embeddings, draw_masked_words
from grounding.models.msat.encoders import build_encoder
from grounding.models.msat.heads import STAGE_NAMES, MomentHead, xavier_linear
from grounding.models.msat.settings import MSATSettings
from grounding.models.msat.targets import match_targets, regression_grids, stage_targets, weighted_cross_entropy
from grounding.moments import Answer, Curve, nms
from grounding.samples import FIRST_WORD_ID, UNKNOWN_ID, Sample


@dataclass(frozen=True)
class Outputs:
    cells: Cells
    spans: Tensor  # (cells, 2), regressed, in clips.
    match_logits: Tensor
    stage_logits: Tensor | None  # (batch, stages, clips + 1)
    masked_states: Tensor
    masked_ids: Tensor
    masked_queries: Tensor  # How many queries have a masked word.


class MSAT(PaperModel):
    """A moment's score estimates its IoU with the truth, where that is above `least_iou`."""

    Settings = MSATSettings
    settings: MSATSettings
    word_table: WordTable

    def __init__(self, settings: MSATSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.candidates = candidate_grid(settings.clips)  # Stays on the CPU, where the cells are chosen.
        self.word_table = WordTable(settings, sizes)
        self.embeddings = Embeddings(settings, sizes.feature, self.word_table.width)
        self.encoder = build_encoder(settings)
        for module in (*self.embeddings.modules(), *self.encoder.modules()):
            if isinstance(module, nn.Linear):
                # The authors' 0.02 at their width. In a narrow model it would leave the inputs far below the positions.
                nn.init.normal_(module.weight, std=0.02 * (512 / settings.width) ** 0.5)
                nn.init.zeros_(module.bias)
        self.moment_head = MomentHead(settings)
        self.word_head = None
        if settings.mask_probability > 0:
            self.word_head = nn.Sequential(
                nn.Dropout(settings.dropout),
                xavier_linear(settings.width, settings.width),
                nn.ReLU(),
                nn.Dropout(settings.dropout),
                xavier_linear(settings.width, FIRST_WORD_ID + sizes.training_words),
            )

    def start_from(self, priors: Priors) -> None:
        self.word_table.start_from(priors.word_vectors)
        self.scaler.start_from(priors.samples)

    def forward(self, samples: Sequence[Sample], clips: Tensor, grids: Tensor | None = None) -> Outputs:
        """Scores the true cells of the (batch, clips + 1, clips + 1) grids; by default, the candidates."""
        words = Words.of(samples, self.device)
        masked = draw_masked_words(words.lengths, self.settings.mask_probability * self.training, self.device)
        tokens = self.embeddings(clips, self.word_table(words.ids), words.layout, masked)
        video, masked_states = self.encoder(*tokens, masked)
        cells = Cells.where(self.candidates.expand(len(samples), -1, -1) if grids is None else grids, self.device)
        spans, match_logits, stage_logits = self.moment_head(video.unflatten(0, (len(samples), -1)), cells)
        masked_ids, masked_queries = words.ids[masked.indices], masked.layout.real[:, 0].sum()
        return Outputs(cells, spans, match_logits, stage_logits, masked_states, masked_ids, masked_queries)

    def losses(self, samples: Sequence[Sample]) -> dict[str, LossTerm]:
        settings, device = self.settings, self.device
        near = regression_grids(self._stage_targets(samples))
        if settings.moment_features == "conv":
            near &= self.candidates
        # Of the whole grid, only these cells enter a loss.
        needed = self.candidates | near.any(dim=1)
        outputs = self(samples, self.scaled_clips(samples), needed)
        cells, spans = outputs.cells, outputs.spans
        truths = stack_truths(samples, settings.clips)[0].to(device)[cells.samples]

        is_near = near.permute(0, 2, 3, 1)[needed].to(device)
        errors = (spans[:, None] - truths).abs().mean(dim=-1)
        regression = _mean_within_samples((errors * is_near).sum(dim=1), is_near.sum(dim=1), cells, len(samples))

        scored = self.candidates.expand_as(needed)[needed].to(device) & (spans[:, 0] < spans[:, 1])
        entropy = weighted_cross_entropy(
            outputs.match_logits, match_targets(spans.detach(), truths, settings.least_iou)
        )
        match = _mean_within_samples(entropy * scored, scored, cells, len(samples))
        return self.auxiliary_losses(samples, outputs) | {
            "regression": LossTerm(*regression, settings.regression_weight),
            "match": LossTerm(*match, settings.match_weight),
        }

    def auxiliary_losses(self, samples: Sequence[Sample], outputs: Outputs) -> dict[str, LossTerm]:
        """The stage loss and the masked-word loss, where the model has their heads."""
        settings, terms = self.settings, {}
        if outputs.stage_logits is not None:
            targets = self._stage_targets(samples).amax(dim=1).to(self.device)
            stage = weighted_cross_entropy(outputs.stage_logits, targets)
            terms["stage"] = LossTerm(stage.sum(), len(samples) * settings.stages, settings.stage_weight)
        if self.word_head is not None:
            logits = self.word_head(outputs.masked_states).float()
            classes = torch.where(outputs.masked_ids < logits.shape[1], outputs.masked_ids, UNKNOWN_ID)
            entropy = functional.cross_entropy(logits, classes, reduction="sum")
            terms["word"] = LossTerm(entropy, outputs.masked_queries, settings.word_weight)
        return terms

    def predict(self, samples: Sequence[Sample], top: int) -> list[Answer]:
        return self.answers(samples, self(samples, self.scaled_clips(samples)), top)

    def answers(self, samples: Sequence[Sample], outputs: Outputs, top: int) -> list[Answer]:
        clips, stage_logits = self.settings.clips, outputs.stage_logits
        spans = outputs.spans.clamp(0, clips)
        # A candidate whose offsets leave nothing of it falls back on itself, so that there is always an answer.
        usable = spans[:, 0] < spans[:, 1]
        spans = torch.where(usable[:, None], spans, outputs.cells.spans)
        all_shares = _by_sample(spans, len(samples)) / clips
        all_scores = _by_sample(outputs.match_logits.sigmoid() * usable, len(samples))
        stage_scores = None if stage_logits is None else stage_logits.sigmoid().detach().cpu().numpy()

        answers = []
        boundaries = np.linspace(0.0, 1.0, clips + 1)
        for index, (sample, shares, scores) in enumerate(zip(samples, all_shares, all_scores, strict=True)):
            if stage_scores is None:
                covers = (shares[:, :1] <= boundaries) & (boundaries <= shares[:, 1:])
                values = {"best match": (covers * scores[:, None]).max(axis=0)}
            else:
                values = dict(zip(STAGE_NAMES[self.settings.stages], stage_scores[index], strict=True))
            duration = sample.timeline.duration_seconds
            # The first curve is the saliency, for which the middle stage serves best.
            names = sorted(values, key=lambda name: name != "middle")
            curves = {name: Curve(boundaries * duration, values[name]) for name in names}
            answers.append(Answer(nms(shares * duration, scores, self.settings.nms_threshold, top), curves=curves))
        return answers

    def _stage_targets(self, samples: Sequence[Sample]) -> Tensor:
        clips = self.settings.clips
        return stage_targets(*stack_truths(samples, clips), clips, self.settings.stages, self.settings.boundary_snap)


def _mean_within_samples(totals: Tensor, counts: Tensor, cells: Cells, batch_size: int) -> tuple[Tensor, Tensor]:
    """From each cell's total and count: the sum of the samples' own means, and how many samples have one.

    A long moment has far more cells near it than a short one, and would outweigh it in a mean over the batch's cells.
    """
    by_sample = cells.samples.new_zeros(batch_size).index_add(0, cells.samples, counts.long())
    return (totals / by_sample.clamp(min=1)[cells.samples]).sum(), (by_sample > 0).sum()


def _by_sample(values: Tensor, batch_size: int) -> np.ndarray:
    return values.detach().cpu().double().unflatten(0, (batch_size, -1)).numpy()
