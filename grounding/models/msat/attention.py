"""Attention over one or two sources under a single softmax (Eq. 1), and the post-norm block around it."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from grounding.models.batches import Layout

NORM_EPSILON = 1e-12
_CACHED_SCORES = 2**20


@dataclass(frozen=True)
class Tokens:
    """Packed states, (tokens, width). No linear layer ever sees padding."""

    states: Tensor
    layout: Layout


class Attention(nn.Module):
    """Has its own query, key and value weights for each source; then output, dropout, residual and norm."""

    def __init__(self, width: int, heads: int, dropout: float, sources: int) -> None:
        super().__init__()
        self.heads = heads
        self.queries = nn.ModuleList(nn.Linear(width, width) for _ in range(sources))
        self.keys = nn.ModuleList(nn.Linear(width, width) for _ in range(sources))
        self.values = nn.ModuleList(nn.Linear(width, width) for _ in range(sources))
        self.output = nn.Linear(width, width)
        self.dropout = nn.Dropout(dropout)
        self.norm = nn.LayerNorm(width, eps=NORM_EPSILON)

    def forward(self, readers: Tokens, sources: Sequence[Tokens]) -> Tokens:
        queries = [self._by_head(query, readers) for query in self.queries]
        keys = [self._by_head(key, source) for key, source in zip(self.keys, sources, strict=True)]
        values = [self._by_head(value, source) for value, source in zip(self.values, sources, strict=True)]
        real = torch.cat([source.layout.real for source in sources], dim=1)[:, None, None]
        attend = attend_fused if readers.states.is_cuda else attend_in_steps
        read = attend(queries, keys, torch.cat(values, dim=2), real, self.dropout)
        read = readers.layout.pack(read.transpose(1, 2).flatten(2))
        return Tokens(self.norm(readers.states + self.dropout(self.output(read))), readers.layout)

    def _by_head(self, projection: nn.Module, tokens: Tokens) -> Tensor:
        return tokens.layout.pad(projection(tokens.states)).unflatten(2, (self.heads, -1)).transpose(1, 2)


def attend_in_steps(
    queries: list[Tensor], keys: list[Tensor], values: Tensor, real: Tensor, dropout: nn.Dropout
) -> Tensor:
    """For CPUs, whose fused kernel has no dropout. All tensors are (batch, heads, tokens, head width)."""
    scale = values.shape[-1] ** -0.5
    bias = torch.where(real, 0.0, -torch.inf).to(values.dtype)
    # A few samples at a time, so that the scores stay in the processor's cache from one step to the next.
    size = max(_CACHED_SCORES // (queries[0].shape[1:3].numel() * values.shape[2]), 1)
    reads = []
    for own_values, own_bias, *parts in zip(
        *(part.split(size) for part in (values, bias, *queries, *keys)), strict=True
    ):
        pairs = zip(parts[: len(queries)], parts[len(queries) :], strict=True)
        scores = torch.cat([(query * scale) @ key.mT for query, key in pairs], dim=-1).add_(own_bias)
        reads.append(dropout(scores.softmax(dim=-1)) @ own_values)
    return torch.cat(reads)


def attend_fused(
    queries: list[Tensor], keys: list[Tensor], values: Tensor, real: Tensor, dropout: nn.Dropout
) -> Tensor:
    """The same in one kernel: the queries stand side by side, and each key is zero under the queries of the others."""
    width = values.shape[-1]
    spread = [functional.pad(key, (index * width, (len(keys) - 1 - index) * width)) for index, key in enumerate(keys)]
    return functional.scaled_dot_product_attention(
        torch.cat(queries, dim=-1),
        torch.cat(spread, dim=2),
        values,
        attn_mask=real,
        dropout_p=dropout.p if dropout.training else 0.0,
        scale=width**-0.5,
    )


class Block(nn.Module):
    """Attention, then the feed-forward layer, which in MSAT is no wider than the model."""

    def __init__(self, width: int, heads: int, dropout: float, sources: int) -> None:
        super().__init__()
        self.attention = Attention(width, heads, dropout, sources)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, width), nn.GELU(), nn.Linear(width, width), nn.Dropout(dropout)
        )
        self.norm = nn.LayerNorm(width, eps=NORM_EPSILON)

    def forward(self, readers: Tokens, sources: Sequence[Tokens]) -> Tokens:
        states = self.attention(readers, sources).states
        return Tokens(self.norm(states + self.feed_forward(states)), readers.layout)
