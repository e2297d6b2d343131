"""ABLR's parts joined: co-attention, its two losses (Eq. 5 to 7), and its one moment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from grounding.models.ablr.parts import Encoder, GuidedAttention, RegressionHead, SpanVotes, uniform_linear
from grounding.models.ablr.settings import ABLRSettings
from grounding.models.base import LossTerm, Model, Priors, Sizes
from grounding.models.batches import Layout, Words, stack_clips, stack_truths, stack_vectors
from grounding.models.layers.alignment import CUES, Alignment, alignment_loss
from grounding.models.layers.dropout import Dropout
from grounding.models.layers.inputs import ClipScaler, WordTable
from grounding.models.layers.span_posterior import Evidence
from grounding.models.layers.zero_shot_prior import build_posterior
from grounding.moments import Answer, Curve, Moment
from grounding.samples import Sample

_MISSING_WORD_RANGE = 3.0


@dataclass(frozen=True)
class _Attended:
    log_video_weights: Tensor
    word_weights: list[Tensor] | None
    similarity: Tensor | None
    evidence: Evidence | None
    shares: Tensor | None  # (batch, 2): the regressed start and end, from 0 to 1.


class ABLR(Model):
    """Gives one moment. Without the span posterior, its score is the share of the video attention inside it."""

    Settings = ABLRSettings
    settings: ABLRSettings

    def __init__(self, settings: ABLRSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.scaler = ClipScaler(settings, sizes)
        self.projection = uniform_linear(sizes.feature, settings.projection) if settings.projection else nn.Identity()
        self.feature_dropout = Dropout(settings.feature_dropout)
        clip_width = (settings.projection or sizes.feature) + (CUES if settings.has_cues else 0)
        self.video_encoder = Encoder(settings, clip_width, recurrent=settings.video_encoder == "lstm")
        self.video_attention = GuidedAttention(settings.width)
        self.word_table = None
        if settings.text_encoder == "lstm":
            self.word_table = WordTable(settings, sizes)
            self.text_encoder = Encoder(settings, self.word_table.width, recurrent=True)
            self.word_attention = GuidedAttention(settings.width)
        else:
            self.text_encoder = Encoder(settings, sizes.sentence, recurrent=False)
        self.alignment = None
        if settings.alignment_weight:
            word_width = sizes.sentence if self.word_table is None else self.word_table.width
            self.alignment = Alignment(word_width, sizes.feature, settings.dropout)
        self.head = None if settings.head == "threshold" else RegressionHead(settings)
        self.posterior = build_posterior(settings, sizes)
        if self.posterior is not None:
            self.votes = SpanVotes(self.posterior.spans)

    def start_from(self, priors: Priors) -> None:
        self.scaler.start_from(priors.samples)
        if self.word_table is not None:
            self.word_table.start_from(priors.word_vectors, _MISSING_WORD_RANGE)
        if self.posterior is not None:
            self.posterior.start_from(priors, self.scaler, self._word_vectors)

    def losses(self, samples: Sequence[Sample]) -> dict[str, LossTerm]:
        """Of several truths, attention is drawn to all and regression to the nearest. Rows with none add nothing."""
        settings = self.settings
        truths, real = (part.to(self._device) for part in stack_truths(samples, settings.clips))
        labelled = real.any(dim=1)
        attended = self._attend(samples)

        terms = {}
        if attended.shares is not None:
            shares = attended.shares[:, None].expand_as(truths)
            errors = functional.smooth_l1_loss(
                shares, truths / settings.clips, reduction="none", beta=settings.knee
            ).sum(dim=-1)
            nearest = torch.where(labelled, errors.masked_fill(~real, torch.inf).amin(dim=1), 0.0)
            terms["regression"] = LossTerm(nearest.sum(), labelled.sum(), settings.regression_weight)
        if settings.calibration_weight:
            first = truths[..., :1].floor().clamp(max=settings.clips - 1)
            stop = torch.maximum(truths[..., 1:].floor() + settings.calibrate_end_clip, first + 1)
            clips = torch.arange(settings.clips, device=self._device)
            inside = ((clips >= first) & (clips < stop) & real[..., None]).any(dim=1)
            calibration = -(attended.log_video_weights * inside).sum(dim=1) / inside.sum(dim=1).clamp(min=1)
            terms["calibration"] = LossTerm(calibration.sum(), labelled.sum(), settings.calibration_weight)
        if attended.similarity is not None:
            terms["alignment"] = alignment_loss(attended.similarity, truths, settings.alignment_weight)
        if self.posterior is not None and attended.evidence is not None:
            terms |= self.posterior.losses(attended.evidence, self.votes(attended.log_video_weights, attended.shares))
        return terms

    def predict(self, samples: Sequence[Sample], top: int) -> list[Answer]:
        clips = self.settings.clips
        attended = self._attend(samples)
        all_weights = attended.log_video_weights.detach().exp().cpu().numpy()
        shares = None if attended.shares is None else attended.shares.detach().cpu().numpy()
        answers = []
        for index, (sample, weights) in enumerate(zip(samples, all_weights, strict=True)):
            first, stop = _around_peak(weights) if shares is None else self._whole_clips(shares[index])
            duration = sample.timeline.duration_seconds
            moment = Moment(
                first / clips * duration, stop / clips * duration, min(float(weights[first:stop].sum()), 1.0)
            )
            curve = Curve((np.arange(clips) + 0.5) / clips * duration, weights)
            words = None if attended.word_weights is None else tuple(attended.word_weights[index].tolist())
            answers.append(Answer((moment,)[:top], curves={"video attention": curve}, word_attention=words))
        if self.posterior is None or attended.evidence is None:
            return answers
        votes = self.votes(attended.log_video_weights, attended.shares)
        return [
            replace(chosen, curves={**chosen.curves, **own.curves}, word_attention=own.word_attention)
            for chosen, own in zip(self.posterior.answers(attended.evidence, votes, min(top, 1)), answers, strict=True)
        ]

    @property
    def _word_vectors(self) -> Tensor | None:
        return None if self.word_table is None else self.word_table.pretrained

    @property
    def _device(self) -> torch.device:
        return self.scaler.mean.device

    def _attend(self, samples: Sequence[Sample]) -> _Attended:
        if self.word_table is None:
            lengths = [1] * len(samples)
            vectors, layout = stack_vectors(samples, self._device), Layout.of(lengths, self._device)
        else:
            words = Words.of(samples, self._device)
            vectors, layout, lengths = self.word_table(words.ids), words.layout, words.lengths
        text = self.text_encoder(layout.pad(vectors), layout.real)

        evidence = self.posterior.read(samples, self.scaler, self._word_vectors) if self.posterior else None
        clips = evidence.clips if evidence else self.scaler(stack_clips(samples, self._device))
        video = self.projection(self.feature_dropout(clips))
        similarity, cues = None, evidence.cues if evidence else None
        if self.alignment is not None:
            similarity, cues = self.alignment(clips, vectors, layout)
        if cues is not None:
            video = torch.cat([video, cues], dim=-1)
        video = self.video_encoder(video)

        sentence, word_weights = layout.mean(layout.pack(text)), None
        if self.word_table is not None:
            first_look, _ = self.video_attention(video, sentence)
            sentence, log_word_weights = self.word_attention(text, first_look, layout.real)
            word_weights = list(layout.pack(log_word_weights.detach().exp()).split(lengths))
        seen, log_weights = self.video_attention(video, sentence)
        shares = None if self.head is None else self.head(log_weights.exp(), seen, sentence)
        return _Attended(log_weights, word_weights, similarity, evidence, shares)

    def _whole_clips(self, shares: np.ndarray) -> tuple[int, int]:
        """At least one clip, inside the video, even where the regressed end is not after the start."""
        clips = self.settings.clips
        first, stop = np.floor(np.clip(shares, 0, 1) * clips + (0.5 if self.settings.trim == "nearest" else 0.0))
        first = min(int(first), clips - 1)
        return first, max(int(stop), first + 1)


def _around_peak(weights: np.ndarray) -> tuple[int, int]:
    """The run of clips around the highest weight that have at least the mean weight."""
    peak = int(weights.argmax())
    weak = np.flatnonzero(weights < min(weights.mean(), weights[peak]))
    return int(weak[weak < peak].max(initial=-1)) + 1, int(weak[weak > peak].min(initial=len(weights)))
