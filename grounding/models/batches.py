"""Samples as tensors. Words are packed end to end, and padded only for the steps that need a rectangle."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from grounding.samples import UNKNOWN_ID, Sample


@dataclass(frozen=True)
class Layout:
    """Where the tokens of packed sequences stand when they are padded to (batch, longest)."""

    real: Tensor  # (batch, longest), false at padding
    slots: Tensor | None  # Each token's index in `real.flatten()`; None where nothing is padded.

    @classmethod
    def of(cls, lengths: Sequence[int], device: torch.device) -> "Layout":
        real = torch.arange(max(*lengths, 1)) < torch.tensor(lengths)[:, None]
        return cls(real.to(device), None if real.all() else real.flatten().nonzero()[:, 0].to(device))

    def pad(self, packed: Tensor) -> Tensor:
        """(tokens, width) to (batch, longest, width), with zeros as padding."""
        if self.slots is not None:
            packed = packed.new_zeros(self.real.numel(), packed.shape[1]).index_copy(0, self.slots, packed)
        return packed.unflatten(0, self.real.shape)

    def pack(self, padded: Tensor) -> Tensor:
        flat = padded.flatten(0, 1)
        return flat if self.slots is None else flat.index_select(0, self.slots)

    def mean(self, packed: Tensor) -> Tensor:
        """(batch, width): each sequence's mean token."""
        return self.pad(packed).sum(dim=1) / self.real.sum(dim=1, keepdim=True)


@dataclass(frozen=True)
class Words:
    """The word ids of a batch's queries, packed."""

    ids: Tensor
    lengths: list[int]
    layout: Layout

    @classmethod
    def of(cls, samples: Sequence[Sample], device: torch.device) -> "Words":
        given = (sample.query.word_ids for sample in samples)
        ids = [np.array([UNKNOWN_ID]) if query is None or len(query) == 0 else query for query in given]
        lengths = [len(query) for query in ids]
        return cls(
            torch.from_numpy(np.concatenate(ids).astype(np.int64)).to(device), lengths, Layout.of(lengths, device)
        )


def stack_clips(samples: Sequence[Sample], device: torch.device) -> Tensor:
    """(batch, clips, feature) from pooled samples."""
    return torch.from_numpy(np.stack([sample.timeline.rows for sample in samples], dtype=np.float32)).to(device)


def stack_vectors(samples: Sequence[Sample], device: torch.device) -> Tensor:
    """(batch, sentence) from samples whose queries are vectors."""
    return torch.from_numpy(np.array([sample.query.vector for sample in samples], dtype=np.float32)).to(device)


def stack_truths(samples: Sequence[Sample], units: float) -> tuple[Tensor, Tensor]:
    """The true spans on a scale from 0 to `units`, (batch, most, 2), and which of them are real. Both on the CPU."""
    most = max(1, *(len(sample.truth) for sample in samples))
    spans = np.zeros((len(samples), most, 2), dtype=np.float32)
    real = np.zeros((len(samples), most), dtype=bool)
    for index, sample in enumerate(samples):
        if sample.truth:
            spans[index, : len(sample.truth)] = np.array(sample.truth) * units / sample.timeline.duration_seconds
            real[index, : len(sample.truth)] = True
    return torch.from_numpy(spans.clip(0, units)), torch.from_numpy(real)
