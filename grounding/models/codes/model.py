"""The codes model: a linear classifier and dilated convolutions give each row's state, and decoding gives events."""

import weakref
from collections.abc import Sequence
from itertools import groupby
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from grounding.arrays import unit
from grounding.models.base import LossTerm, Model, ModelSettings, Priors, Sizes, TextInput
from grounding.models.codes.decoding import decode
from grounding.models.codes.states import allowed_states, count_transitions, find_states
from grounding.models.stored_constants import StoresConstants
from grounding.moments import Answer
from grounding.samples import Sample, Timeline
from grounding.zero_shot.similarity import Similarity

CROP_ROWS = 128
_COMPONENTS = 128
_MOST_ROWS_MEASURED = 4096
# A crop is played up to about a third faster or slower.
_STRETCH = 0.3
# The slow part of the noise changes about this often.
_DRIFT_ROWS = 6
_OTHER_CROP, _OFFSET = 0.7, 0.5
# Before training, a code's logit is this many times its similarity above that level.
_ZERO_SHOT_GAIN, _ZERO_SHOT_LEVEL = 2.0, 1.0


class CodesSettings(ModelSettings):
    pooling: Literal["none"] = Field(default="none", description="The model reads every row, at any length.")
    width: int = Field(default=48, ge=1, description="Channels of the convolutions.")
    layers: int = Field(default=6, ge=1, le=12, description="Convolutions; each sees twice as far as the last.")
    dropout: float = Field(default=0.3, ge=0, lt=1, description="Dropout after each convolution.")
    noise: float = Field(default=1.0, ge=0, description="The noise added to the rows in training, beside their spread.")

    @property
    def text_input(self) -> TextInput:
        return "codes"

    @property
    def is_narrow(self) -> bool:
        return self.width <= 64


class Codes(Model, StoresConstants):
    """A query's one word id is its code. A training sample is a whole video, with an id for each true window and
    then for each wrong one.
    """

    Settings = CodesSettings
    settings: CodesSettings
    states: Tensor
    transitions: Tensor
    mean: Tensor
    components: Tensor
    spreads: Tensor
    bank_vectors: Tensor
    code_vectors: Tensor

    def __init__(self, settings: CodesSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        inputs, width = min(sizes.feature, _COMPONENTS), settings.width
        self.register_buffer("states", torch.zeros(sizes.states, sizes.words, dtype=torch.bool))
        self.register_buffer("transitions", torch.zeros(sizes.states, sizes.states))
        self.register_buffer("mean", torch.zeros(sizes.feature))
        self.register_buffer("components", torch.zeros(sizes.feature, inputs))
        self.register_buffer("spreads", torch.ones(inputs))
        self.register_buffer("bank_vectors", torch.zeros(sizes.bank, sizes.sentence))
        self.register_buffer("code_vectors", torch.zeros(sizes.words, sizes.sentence))
        self.trust = nn.Parameter(torch.zeros(()))
        self.state_bias = nn.Parameter(torch.zeros(sizes.states))
        # The last output is the evidence that no code holds.
        self.linear, self.narrowing = nn.Conv1d(inputs, sizes.words + 1, 1), nn.Conv1d(inputs, width, 1)
        self.convolutions = nn.ModuleList(
            nn.Conv1d(width, width, 3, padding=2**layer, dilation=2**layer) for layer in range(settings.layers)
        )
        self.output, self.dropout = nn.Conv1d(width, sizes.words + 1, 1), nn.Dropout(settings.dropout)
        for parameter in (*self.linear.parameters(), *self.output.parameters()):
            nn.init.zeros_(parameter)
        self._inputs_by_timeline: dict[int, Tensor] = {}

    def start_from(self, priors: Priors) -> None:
        videos, states = priors.samples, find_states(priors.samples, self.sizes.words)
        self.states.copy_(torch.tensor(states))
        self.transitions.copy_(torch.tensor(count_transitions(videos, states)))
        if priors.bank_vectors is not None:
            self.constants = priors.constants
            self.bank_vectors.copy_(torch.tensor(priors.bank_vectors))
            self.code_vectors.copy_(torch.tensor(priors.word_vectors))
        random, each = np.random.default_rng(0), -(-_MOST_ROWS_MEASURED // len(videos))
        picked = (video.timeline.rows[random.permutation(len(video.timeline.rows))[:each]] for video in videos)
        rows = torch.tensor(unit(np.concatenate(list(picked))))
        self.mean.copy_(rows.mean(dim=0))
        # Half of the divisor is shared, so that a channel that was silent in training can't explode later.
        variance = rows.var(dim=0, correction=0)
        scale = ((variance + variance.mean()) / 2).sqrt().clamp(min=1e-4)
        _, values, axes = torch.svd_lowrank((rows - self.mean) / scale, min(len(self.spreads), len(rows)))
        # The kept components have a mean variance of 1, whatever the width of the features.
        size = (values.square().sum() / len(self.spreads)).sqrt().clamp(min=1e-4)
        self.components[:, : len(values)] = axes / scale[:, None] * (len(rows) ** 0.5 / size)
        self.spreads.copy_(functional.pad(values / size, (0, len(self.spreads) - len(values))))

    def forward(self, inputs: Tensor) -> Tensor:
        """From (batch, channels, T), the (2, batch, states, T) log probabilities by each of the two classifiers."""
        rows, zero_shot = inputs.split([len(self.spreads), self.sizes.words], dim=1)
        hidden = self.narrowing(rows)
        for convolution in self.convolutions:
            hidden = hidden + self.dropout(convolution(hidden).relu())
        both = torch.stack([self.linear(rows), self.output(self.dropout(hidden))])
        logits = both + functional.pad(self.trust.exp() * zero_shot, (0, 0, 0, 1))
        members = torch.cat([self.states, ~self.states.any(dim=1, keepdim=True)], dim=1).to(logits)
        return (members @ logits + self.state_bias[:, None]).log_softmax(dim=2)

    def losses(self, samples: Sequence[Sample]) -> dict[str, LossTerm]:
        inputs, allowed = map(torch.stack, zip(*map(self._crop, samples), strict=True))
        rows = inputs[:, : len(self.spreads)]
        rows += self.settings.noise * self._noise(rows)
        # A row that allows every state teaches nothing, nor one whose verdicts allow none.
        is_known = allowed.any(dim=1) & ~allowed.all(dim=1)
        likelihoods = self(inputs).masked_fill(~allowed, -1e4).logsumexp(dim=2)
        return {
            name: LossTerm(-(own * is_known).sum(), is_known.sum())
            for name, own in zip(("linear", "convolutions"), likelihoods, strict=True)
        }

    def predict(self, samples: Sequence[Sample], top: int) -> list[Answer]:
        answers = []
        states, transitions = self.states.cpu().numpy(), self.transitions.double().cpu().numpy()
        for _, group in groupby(list(samples), key=lambda sample: id(sample.timeline)):
            timeline = (alike := list(group))[0].timeline
            # Training crops run past a video's ends in the same way.
            padded = functional.pad(self._inputs(timeline).T, (CROP_ROWS // 4,) * 2)
            both = self(padded[None])[:, 0, :, CROP_ROWS // 4 : -CROP_ROWS // 4]
            evidence = both.mean(dim=0).T.double().cpu().numpy()
            by_code = decode(evidence, timeline.spans_seconds, states, transitions, top)
            answers += [by_code[np.asarray(sample.query.word_ids)[0]] for sample in alike]
        return answers

    def _inputs(self, timeline: Timeline) -> Tensor:
        """(T, channels): the rows' principal components, and each code's zero-shot logit."""
        rows, logits = unit(timeline.rows), np.zeros((len(timeline.rows), self.sizes.words))
        if self.sizes.bank:
            similarity = Similarity(self.bank_vectors.cpu().numpy(), self.constants)
            offsets, spreads = similarity.offsets_and_spreads(rows)
            curves = (similarity.direction(self.code_vectors.cpu().numpy()) @ rows.T - offsets) / spreads
            logits = _ZERO_SHOT_GAIN * (curves.T - _ZERO_SHOT_LEVEL)
        centred = self.mean.new_tensor(rows) - self.mean
        return torch.cat([centred @ self.components, self.mean.new_tensor(logits)], dim=1)

    def _crop(self, video: Sample) -> tuple[Tensor, Tensor]:
        """A random part of the video at a random speed: its (channels, rows) inputs and allowed (states, rows)."""
        timeline, key = video.timeline, id(video.timeline)
        if key not in self._inputs_by_timeline:
            self._inputs_by_timeline[key] = self._inputs(timeline).float()
            weakref.finalize(timeline, self._inputs_by_timeline.pop, key)
        count, (speed, place) = len(timeline.rows), torch.rand(2).tolist()
        offsets = np.arange(CROP_ROWS) * np.exp(_STRETCH * (2 * speed - 1))
        # A crop may run a quarter past either end, or the ends would be seen less often than the middle.
        positions = offsets - offsets[-1] / 4 + place * max(count - offsets[-1] / 2, -1)
        rows, is_inside = positions.clip(0, count - 1).astype(int), (positions >= 0) & (positions < count)
        starts, ends = timeline.spans_seconds[rows].T
        allowed = allowed_states(video, starts + (positions % 1) * (ends - starts), self.states.cpu().numpy())
        inputs = self._inputs_by_timeline[key][rows].T * self.mean.new_tensor(is_inside)
        return inputs, torch.as_tensor(allowed.T & is_inside, device=inputs.device)

    def _noise(self, rows: Tensor) -> Tensor:
        """New footage differs from the training videos in every row, for seconds at a time, and throughout."""

        def slowly(values: Tensor) -> Tensor:
            return functional.interpolate(values, CROP_ROWS, mode="linear")

        def offset() -> Tensor:
            return _OFFSET * torch.randn_like(rows[..., :1])

        # The drift follows the rows' own spread, and another crop shows through, so both look like real mistakes.
        drift = (slowly(torch.randn_like(rows[..., ::_DRIFT_ROWS])) + offset()) * self.spreads[:, None]
        other_crop = _OTHER_CROP * slowly(torch.rand_like(rows[:, :1, ::_DRIFT_ROWS])) * rows.roll(1, dims=0)
        return torch.randn_like(rows) + offset() + drift + other_crop
