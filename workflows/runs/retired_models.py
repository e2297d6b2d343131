"""What checkpoints that were trained with `alignment_weight` or `similarity_curve` need to answer. None can train."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from grounding.models.ablr.model import ABLR
from grounding.models.base import LossTerm, Model, Priors
from grounding.models.batches import Words, stack_vectors
from grounding.models.layers.inputs import PaperModel
from grounding.models.msat.model import MSAT
from grounding.models.pooling import pool
from grounding.models.posterior.adapters import adapt
from grounding.models.posterior.cues import SHARPNESS, with_cues
from grounding.models.posterior.model import WithPosterior
from grounding.models.posterior.span_posterior import Evidence
from grounding.models.posterior.span_scorer import SpanScorer
from grounding.models.stored_constants import StoresConstants
from grounding.moments import Answer
from grounding.samples import Sample, Timeline
from grounding.zero_shot.decision import decide
from grounding.zero_shot.posterior import Posterior
from grounding.zero_shot.similarity import Similarity
from grounding.zero_shot.steps import Steps

# The stored weights were learnt with these.
_ALIGNMENT_WIDTH = 256
_SIMILARITY_IN_SCORE = 0.5
_COSINE_PER_SPREAD = 0.1
_CORRECTION_SHARE = 0.3


def retired_model(network: Model, removed_settings: Collection[str]) -> Model:
    assert isinstance(network, MSAT | ABLR)
    if not network.settings.span_posterior:
        return _Aligned(network)
    posterior = _ZeroShotPosterior(network) if "similarity_curve" in removed_settings else None
    model = (_AlignedWithPosterior if "alignment_weight" in removed_settings else WithPosterior)(network, posterior)
    if posterior:

        class Settings(type(network.settings)):  # type: ignore[misc]
            reads_every_row: ClassVar[bool] = True
            reads_similarity: ClassVar[bool] = True

        model.settings = Settings(**network.settings.model_dump())
    return model


class _Alignment(nn.Module):
    """A learnt map from the query into the features' space. Gives each clip's cosine with the query."""

    def __init__(self, network: PaperModel) -> None:
        super().__init__()
        inputs = network.sizes.sentence if network.word_table is None else network.word_table.width
        self.of_word = nn.Sequential(nn.Linear(inputs, _ALIGNMENT_WIDTH), nn.ReLU())
        self.of_sentence = nn.Sequential(nn.Identity(), nn.Linear(_ALIGNMENT_WIDTH, network.sizes.feature))

    def forward(self, network: PaperModel, samples: Sequence[Sample], clips: Tensor) -> Tensor:
        if network.word_table is None:
            hidden = self.of_word(stack_vectors(samples, clips.device))
        else:
            words = Words.of(samples, clips.device)
            hidden = words.layout.mean(self.of_word(network.word_table(words.ids)))
        return functional.cosine_similarity(clips, self.of_sentence(hidden)[:, None], dim=-1)


class _Aligned(Model):
    def __init__(self, network: MSAT | ABLR) -> None:
        super().__init__(network.settings, network.sizes)
        adapt(network)
        self.network, self.alignment = network, _Alignment(network)

    def start_from(self, priors: Priors) -> None:
        raise NotImplementedError

    def losses(self, samples: Sequence[Sample]) -> dict[str, LossTerm]:
        raise NotImplementedError

    def predict(self, samples: Sequence[Sample], top: int) -> list[Answer]:
        clips = self.network.scaled_clips(samples)
        cosines = self.alignment(self.network, samples, clips)
        outputs = self.network(samples, with_cues(clips, cosines))
        if isinstance(self.network, MSAT):
            cells, sums = outputs.cells, functional.pad(SHARPNESS * cosines.cumsum(dim=1), (1, 0))
            means = (sums[cells.samples, cells.ends] - sums[cells.samples, cells.starts]) / (cells.ends - cells.starts)
            outputs = replace(outputs, match_logits=outputs.match_logits + _SIMILARITY_IN_SCORE * means)
        return self.network.answers(samples, outputs, top)


class _AlignedWithPosterior(WithPosterior):
    def __init__(self, network: MSAT | ABLR, posterior: nn.Module | None) -> None:
        super().__init__(network, posterior)
        self.alignment = _Alignment(network)

    def _network_input(self, evidence: Evidence) -> Tensor:
        return with_cues(evidence.clips, self.alignment(self.network, evidence.samples, evidence.clips))


@dataclass(frozen=True)
class _ZeroShotEvidence(Evidence):
    # For each sample: the rule's posterior, the similarity curve, and the similarity to the background sentences.
    of_rule: list[tuple[Posterior, np.ndarray, float]]


class _ZeroShotPosterior(StoresConstants):
    """The zero-shot rule's posterior. Each of its spans takes the learnt correction of the nearest candidate."""

    bank_vectors: Tensor

    def __init__(self, network: PaperModel) -> None:
        super().__init__()
        self.settings, self.scorer = network.settings, SpanScorer(network.settings)
        self.register_buffer("bank_vectors", torch.zeros(network.sizes.bank, network.sizes.feature))
        boundaries, spans = torch.arange(self.settings.clips + 1.0), self.scorer.spans.float()
        pairs = (torch.cartesian_prod(start[None], boundaries) for start in boundaries)
        self._nearest = np.stack([torch.cdist(own, spans, p=1).argmin(dim=1) for own in pairs])

    def read(self, samples: Sequence[Sample], network: PaperModel) -> Evidence:
        similarity = Similarity(self.bank_vectors.cpu().numpy(), self.constants)
        timelines = {id(sample.timeline): sample.timeline for sample in samples}
        posteriors = {key: Posterior(Steps.of(each, similarity), self.constants) for key, each in timelines.items()}
        pooled = {key: pool(each, self.settings.pooling, self.settings.clips) for key, each in timelines.items()}
        clips = network.scaled_clips([replace(sample, timeline=pooled[id(sample.timeline)]) for sample in samples])
        of_rule, curves = [], []
        for sample in samples:
            posterior, direction = posteriors[id(sample.timeline)], similarity.direction(np.array(sample.query.vector))
            curve = posterior.steps.curves(direction)
            of_rule.append((posterior, curve, similarity.background_similarity(direction)))
            by_step = Timeline(curve[:, None], posterior.steps.spans_seconds, sample.timeline.duration_seconds)
            curves.append(pool(by_step, "mean", clips.shape[1]).rows[:, 0])
        cosines = _COSINE_PER_SPREAD * clips.new_tensor(np.stack(curves))
        return _ZeroShotEvidence(samples, clips, cosines, self.scorer(samples, clips, cosines), of_rule)

    def answers(self, evidence: _ZeroShotEvidence, logits: Tensor, top: int) -> list[Answer]:
        answers: list[Answer] = []
        for sample, of_rule, corrections in zip(evidence.samples, evidence.of_rule, logits.cpu().numpy(), strict=True):
            posterior, curve, background_similarity = of_rule
            nearest = self._nearest_candidates(posterior, sample.timeline.duration_seconds)
            corrected = posterior.logits(curve, sample.query.text) + _CORRECTION_SHARE * corrections[nearest]
            answers.append(decide(posterior, corrected, curve, background_similarity, top))
        return answers

    def _nearest_candidates(self, posterior: Posterior, duration_seconds: float) -> np.ndarray:
        clips, steps = self.settings.clips, np.stack([posterior.spans.first, posterior.spans.last - 1], axis=1)
        shares = posterior.steps.spans_seconds[steps, [0, 1]] / duration_seconds
        starts, ends = np.rint(shares.clip(0, 1) * clips).astype(int).T
        # A span that is shorter than a clip belongs to the clip that holds its centre.
        own_clips = (shares.mean(axis=1) * clips).astype(int).clip(0, clips - 1)
        return np.where(starts < ends, self._nearest[starts, ends], self._nearest[own_clips, own_clips + 1])
