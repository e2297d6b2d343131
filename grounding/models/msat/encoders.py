"""The four encoders of Table 3.

Each takes the video's and the words' tokens, and returns the video's last states and those of the `wanted` words.
"""

from dataclasses import dataclass
from itertools import zip_longest

import torch
from torch import Tensor, nn

from grounding.models.batches import Layout
from grounding.models.layers.lstm import BiLSTM
from grounding.models.msat.attention import Attention, Block, Tokens
from grounding.models.msat.settings import MSATSettings


@dataclass(frozen=True)
class WordSubset:
    """Some of a batch's packed words."""

    indices: Tensor
    layout: Layout

    def of(self, words: Tokens) -> Tokens:
        return Tokens(words.states.index_select(0, self.indices), self.layout)


def _blocks(settings: MSATSettings, sources: int, count: int) -> nn.ModuleList:
    return nn.ModuleList(Block(settings.width, settings.heads, settings.dropout, sources) for _ in range(count))


def _word_layers(settings: MSATSettings) -> int:
    """Only the masked-word head reads the words' last layer."""
    return settings.layers if settings.mask_probability > 0 else settings.layers - 1


class Decoupled(nn.Module):
    """De-VLTrans: one transformer, with its own weights for each pair of modalities."""

    def __init__(self, settings: MSATSettings) -> None:
        super().__init__()
        self.video_blocks = _blocks(settings, sources=2, count=settings.layers)
        self.word_blocks = _blocks(settings, sources=2, count=_word_layers(settings))

    def forward(self, video: Tokens, words: Tokens, wanted: WordSubset) -> tuple[Tensor, Tensor]:
        for video_block, word_block in zip_longest(self.video_blocks, self.word_blocks):
            sources = (video, words)
            if video_block is self.video_blocks[-1]:
                words = wanted.of(words)  # Nothing reads the others after this layer.
            video = video_block(video, sources)
            if word_block is not None:
                words = word_block(words, sources)
        return video.states, words.states


class Shared(nn.Module):
    """VLTrans: a plain BERT over the joined sequence."""

    def __init__(self, settings: MSATSettings) -> None:
        super().__init__()
        self.blocks = _blocks(settings, sources=1, count=settings.layers)

    def forward(self, video: Tokens, words: Tokens, wanted: WordSubset) -> tuple[Tensor, Tensor]:
        real = torch.cat([video.layout.real, words.layout.real], dim=1)
        layout = Layout(real, real.flatten().nonzero()[:, 0])
        padded = torch.cat([video.layout.pad(video.states), words.layout.pad(words.states)], dim=1)
        joined = Tokens(layout.pack(padded), layout)
        for block in self.blocks:
            joined = block(joined, [joined])
        padded, boundaries = layout.pad(joined.states), video.layout.real.shape[1]
        return video.layout.pack(padded[:, :boundaries]), words.layout.pack(padded[:, boundaries:])[wanted.indices]


class TwoStreams(nn.Module):
    """TBERT: a BERT for each modality, and before each of their layers one that reads the other modality."""

    def __init__(self, settings: MSATSettings) -> None:
        super().__init__()
        shape = (settings.width, settings.heads, settings.dropout)
        self.video_crossings = nn.ModuleList(Attention(*shape, sources=1) for _ in range(settings.layers))
        self.word_crossings = nn.ModuleList(Attention(*shape, sources=1) for _ in range(_word_layers(settings)))
        self.video_blocks = _blocks(settings, sources=1, count=settings.layers)
        self.word_blocks = _blocks(settings, sources=1, count=_word_layers(settings))

    def forward(self, video: Tokens, words: Tokens, wanted: WordSubset) -> tuple[Tensor, Tensor]:
        layers = zip_longest(self.video_crossings, self.word_crossings, self.video_blocks, self.word_blocks)
        for video_crossing, word_crossing, video_block, word_block in layers:
            crossed = video_crossing(video, [words])
            if word_block is not None:
                words = word_crossing(words, [video])
                words = word_block(words, [words])
            video = video_block(crossed, [crossed])
        return video.states, wanted.of(words).states


class ConvLSTM(nn.Module):
    """Conv-LSTM: the sentence as one vector, multiplied into every clip, then convolutions over time."""

    def __init__(self, settings: MSATSettings) -> None:
        super().__init__()
        width = settings.width
        self.lstm = BiLSTM(width, width // 2)
        self.to_width = nn.Linear(width // 2 * 2, width)
        self.convolutions = nn.ModuleList(nn.Conv1d(width, width, 3, padding=1) for _ in range(settings.layers))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(settings.layers + 1))
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, video: Tokens, words: Tokens, wanted: WordSubset) -> tuple[Tensor, Tensor]:
        read = self.to_width(words.layout.pack(self.lstm(words.layout.pad(words.states), words.layout.real)))
        states = self.norms[0](video.layout.pad(video.states) * words.layout.mean(read)[:, None])
        for index, convolution in enumerate(self.convolutions, start=1):
            states = self.norms[index](states + self.dropout(convolution(states.mT).mT.relu()))
        return video.layout.pack(states), read[wanted.indices]


_ENCODERS = {"de-vltrans": Decoupled, "vltrans": Shared, "tbert": TwoStreams, "conv-lstm": ConvLSTM}


def build_encoder(settings: MSATSettings) -> nn.Module:
    return _ENCODERS[settings.encoder](settings)
