"""Clips and word vectors to the encoder's first tokens, and the choice of words to mask."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from grounding.models.batches import Layout
from grounding.models.msat.attention import NORM_EPSILON, Tokens
from grounding.models.msat.encoders import WordSubset
from grounding.models.msat.settings import MSATSettings


class Embeddings(nn.Module):
    def __init__(self, settings: MSATSettings, feature_width: int, word_width: int) -> None:
        super().__init__()
        width = settings.width
        self.pooled_at_boundaries = settings.pooling == "msat"
        self.position_period = settings.position_period
        self.video_projection: nn.Module = nn.Linear(feature_width, width)
        self.word_projection = nn.Linear(word_width, width)
        self.mask = nn.Parameter(torch.randn(width) * 0.02)
        self.video_norm = nn.LayerNorm(width, eps=NORM_EPSILON)
        self.word_norm = nn.LayerNorm(width, eps=NORM_EPSILON)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, clips: Tensor, vectors: Tensor, layout: Layout, masked: WordSubset) -> tuple[Tokens, Tokens]:
        """From (batch, clips, feature) and packed word vectors. Positions run on from the video into the words."""
        video = self.video_projection(clips)
        if not self.pooled_at_boundaries:
            # The heads read a token at each of the N + 1 boundaries, as MSAT's own pooling gives them.
            video = sliding_mean(functional.pad(video, (0, 0, 1, 1)), size=2, stride=1)
        boundaries = video.shape[1]
        codes = position_codes(boundaries + layout.real.shape[1], len(self.mask), self.position_period, clips.device)
        video = (video + codes[:boundaries]).flatten(0, 1)
        words = self.word_projection(vectors).float().index_put((masked.indices,), self.mask)
        words = layout.pack(layout.pad(words) + codes[boundaries:])
        every_boundary = Layout(layout.real.new_ones(len(clips), boundaries), None)
        return (
            Tokens(self.dropout(self.video_norm(video)), every_boundary),
            Tokens(self.dropout(self.word_norm(words)), layout),
        )


def sliding_mean(tokens: Tensor, size: int, stride: int) -> Tensor:
    """Average pooling along the length of (batch, length, width).

    On a transposed tensor, `avg_pool1d` has a wrong gradient on CUDA (pytorch/pytorch#188344) and can crash on MPS
    (pytorch/pytorch#175190).
    """
    starts = tokens.shape[1] - size + 1
    return torch.stack([tokens[:, offset : offset + starts : stride] for offset in range(size)]).mean(dim=0)


def position_codes(length: int, width: int, period: float, device: torch.device) -> Tensor:
    """Sines and cosines, the fastest of which turns once in `period` tokens. Any length has codes."""
    channels = torch.arange(width, device=device)
    angles = torch.arange(length, device=device)[:, None] * (2 * torch.pi / period) / 1e4 ** (channels // 2 * 2 / width)
    return torch.where(channels % 2 == 0, angles.sin(), angles.cos())


def draw_masked_words(lengths: Sequence[int], probability: float, device: torch.device) -> WordSubset:
    """Each word with `probability`, but at least one of a query and never all. At 0, none."""
    masked = torch.zeros(sum(lengths), dtype=torch.bool)
    by_query = masked.split(list(lengths))
    if probability > 0:
        for query in by_query:
            draws = torch.rand(len(query))
            query.copy_(draws < probability)
            query[draws.argmin()] = True
            query[draws.argmax()] = False
    return WordSubset(masked.nonzero()[:, 0].to(device), Layout.of([int(query.sum()) for query in by_query], device))
