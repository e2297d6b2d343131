"""What both papers' models share: word ids to vectors, and features to a common scale."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from grounding.models.base import Model, ModelSettings, Sizes
from grounding.models.batches import stack_clips
from grounding.samples import FIRST_WORD_ID, Sample

_MOST_SAMPLES_MEASURED = 512


class InputSettings(ModelSettings):
    """The settings that MSAT and ABLR share."""

    tokenizer: Literal["nltk", "msat", "ablr"] = Field(
        default="nltk", description="The rule that splits a query into words: NLTK's, or a paper's own."
    )
    tune_words: bool = Field(default=False, description="Train the pretrained vectors of the training words too.")
    learned_word_width: int = Field(default=128, ge=1, description="The size of word vectors learnt from nothing.")
    standardize: bool = Field(
        default=False, description="Centre and scale the clips by the training set's statistics. Not in the papers."
    )
    noise: float = Field(
        default=0.0, ge=0, description="The noise added to standardized clips in training. Not in the papers."
    )
    span_posterior: bool = Field(
        default=False, description="Start from the labels' prior over spans, and learn a posterior. Not in the papers."
    )
    vote: float = Field(
        default=0.5,
        ge=0,
        description="The network's weight in that posterior; below 1 where it learns labels by heart.",
    )


class WordTable(nn.Module):
    """Pretrained vectors, which stay fixed, plus what is learnt for the training words alone."""

    pretrained: Tensor

    def __init__(self, settings: InputSettings, sizes: Sizes) -> None:
        super().__init__()
        self.width = sizes.word_vector or settings.learned_word_width
        self.register_buffer("pretrained", torch.zeros(sizes.words, sizes.word_vector))
        self.learned = None
        if settings.tune_words or not sizes.word_vector:
            # Row 0 stays zero, and stands for every word that is not a training word.
            self.learned = nn.Embedding(1 + sizes.training_words, self.width, padding_idx=0)
            with torch.no_grad():
                self.learned.weight.mul_(0.0 if sizes.word_vector else 0.4)  # About GloVe's spread.

    @torch.no_grad()
    def start_from(self, vectors: np.ndarray | None, missing_range: float = 0.0) -> None:
        """Take the pretrained vectors. Tuned words that have none start uniform within `missing_range`."""
        if vectors is None or not self.pretrained.numel():
            return
        self.pretrained.copy_(torch.tensor(vectors))
        if self.learned is not None:
            own = self.learned.weight[1:]
            missing = ~self.pretrained[FIRST_WORD_ID : FIRST_WORD_ID + len(own)].any(dim=1, keepdim=True)
            own.copy_(torch.empty(own.shape).uniform_(-missing_range, missing_range).to(own) * missing)

    def forward(self, ids: Tensor) -> Tensor:
        if self.learned is None:
            return self.pretrained[ids]
        rows = ids - (FIRST_WORD_ID - 1)
        learned = self.learned(rows * ((rows > 0) & (rows < self.learned.num_embeddings)))
        return learned + self.pretrained[ids] if self.pretrained.numel() else learned


class ClipScaler(nn.Module):
    """With `standardize`, gives any backbone's clips a mean of 0 and a variance near 1."""

    mean: Tensor
    spread: Tensor

    def __init__(self, settings: InputSettings, sizes: Sizes) -> None:
        super().__init__()
        self.standardize = settings.standardize
        self.register_buffer("mean", torch.zeros(sizes.feature))
        self.register_buffer("spread", torch.ones(sizes.feature))

    def start_from(self, samples: Sequence[Sample]) -> None:
        if not self.standardize:
            return
        picked = []
        for index in np.unique(np.linspace(0, len(samples) - 1, _MOST_SAMPLES_MEASURED).astype(int)).tolist():
            rows = samples[index].timeline.rows
            picked.append(rows[np.linspace(0, len(rows) - 1, 16).astype(int)])
        unit = functional.normalize(torch.from_numpy(np.concatenate(picked)).float(), dim=1)
        variance = unit.var(dim=0, correction=0)
        self.mean.copy_(unit.mean(dim=0))
        # Half of the divisor is shared, so that a channel that was silent in training can't explode later.
        self.spread.copy_(((variance + variance.mean()) / 2).sqrt().clamp(min=1e-6))

    def forward(self, clips: Tensor) -> Tensor:
        return (functional.normalize(clips, dim=-1) - self.mean) / self.spread if self.standardize else clips


class PaperModel(Model):
    """The inputs of MSAT and ABLR."""

    settings: InputSettings
    # None where a query is read as one vector.
    word_table: WordTable | None

    def __init__(self, settings: InputSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.scaler = ClipScaler(settings, sizes)

    @property
    def device(self) -> torch.device:
        return self.scaler.mean.device

    @property
    def word_vectors(self) -> Tensor | None:
        return None if self.word_table is None else self.word_table.pretrained

    def scaled_clips(self, samples: Sequence[Sample]) -> Tensor:
        return self.with_noise(self.scaler(stack_clips(samples, self.device)))

    def with_noise(self, clips: Tensor) -> Tensor:
        if not (self.training and self.settings.noise):
            return clips
        # New footage differs in each clip and throughout, and there the wrong action shows through now and then.
        other = torch.rand_like(clips[..., :1]) * clips.roll(1, dims=0).roll(clips.shape[1] // 2, dims=1)
        return clips + self.settings.noise * (torch.randn_like(clips) + torch.randn_like(clips[:, :1]) / 2 + other)
