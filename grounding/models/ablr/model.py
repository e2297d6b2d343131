"""ABLR's parts joined: co-attention, its two losses (Eq. 5 to 7), and its one moment."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from grounding.models.ablr.parts import Encoder, GuidedAttention, RegressionHead, uniform_linear
from grounding.models.ablr.settings import ABLRSettings
from grounding.models.base import LossTerm, Priors, Sizes
from grounding.models.batches import Layout, Words, stack_truths, stack_vectors
from grounding.models.layers.inputs import PaperModel, WordTable
from grounding.moments import Answer, Curve, Moment
from grounding.samples import Sample

_MISSING_WORD_RANGE = 3.0


@dataclass(frozen=True)
class Attended:
    log_video_weights: Tensor
    word_weights: list[Tensor] | None
    shares: Tensor | None  # (batch, 2): the regressed start and end, from 0 to 1.


class ABLR(PaperModel):
    """Gives one moment. Its score is the share of the video attention inside it."""

    Settings = ABLRSettings
    settings: ABLRSettings

    def __init__(self, settings: ABLRSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        clip_width = settings.projection or sizes.feature
        self.projection: nn.Module = uniform_linear(sizes.feature, clip_width) if settings.projection else nn.Identity()
        self.video_encoder = Encoder(settings, clip_width, recurrent=settings.video_encoder == "lstm")
        self.video_attention = GuidedAttention(settings.width)
        self.word_table = None
        if settings.text_encoder == "lstm":
            self.word_table = WordTable(settings, sizes)
            self.text_encoder = Encoder(settings, self.word_table.width, recurrent=True)
            self.word_attention = GuidedAttention(settings.width)
        else:
            self.text_encoder = Encoder(settings, sizes.sentence, recurrent=False)
        self.head = None if settings.head == "threshold" else RegressionHead(settings)

    def start_from(self, priors: Priors) -> None:
        self.scaler.start_from(priors.samples)
        if self.word_table is not None:
            self.word_table.start_from(priors.word_vectors, _MISSING_WORD_RANGE)

    def forward(self, samples: Sequence[Sample], clips: Tensor) -> Attended:
        """The sentence attends to the video, the video to the words, and the attended words to the video again."""
        if self.word_table is None:
            lengths = [1] * len(samples)
            vectors, layout = stack_vectors(samples, self.device), Layout.of(lengths, self.device)
        else:
            words = Words.of(samples, self.device)
            vectors, layout, lengths = self.word_table(words.ids), words.layout, words.lengths
        text = self.text_encoder(layout.pad(vectors), layout.real)
        video = self.video_encoder(self.projection(clips))

        sentence, word_weights = layout.mean(layout.pack(text)), None
        if self.word_table is not None:
            attended_video, _ = self.video_attention(video, sentence)
            sentence, log_word_weights = self.word_attention(text, attended_video, layout.real)
            word_weights = list(layout.pack(log_word_weights.detach().exp()).split(lengths))
        attended_video, log_weights = self.video_attention(video, sentence)
        shares = None if self.head is None else self.head(log_weights.exp(), attended_video, sentence)
        return Attended(log_weights, word_weights, shares)

    def losses(self, samples: Sequence[Sample]) -> dict[str, LossTerm]:
        return self.losses_of(samples, self(samples, self.scaled_clips(samples)))

    def predict(self, samples: Sequence[Sample], top: int) -> list[Answer]:
        return self.answers(samples, self(samples, self.scaled_clips(samples)), top)

    def losses_of(self, samples: Sequence[Sample], attended: Attended) -> dict[str, LossTerm]:
        """Of several truths, attention is drawn to all and regression to the nearest. Rows with none add nothing."""
        settings = self.settings
        truths, real = (part.to(self.device) for part in stack_truths(samples, settings.clips))
        labelled = real.any(dim=1)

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
            clips = torch.arange(settings.clips, device=self.device)
            inside = ((clips >= first) & (clips < stop) & real[..., None]).any(dim=1)
            calibration = -(attended.log_video_weights * inside).sum(dim=1) / inside.sum(dim=1).clamp(min=1)
            terms["calibration"] = LossTerm(calibration.sum(), labelled.sum(), settings.calibration_weight)
        return terms

    def answers(self, samples: Sequence[Sample], attended: Attended, top: int) -> list[Answer]:
        clips = self.settings.clips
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
        return answers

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
