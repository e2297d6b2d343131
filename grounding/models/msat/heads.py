"""From the video's tokens to stage scores, and to each candidate's offsets and score (Eq. 2 and 5).

The moment features of Table 3 each give the first layer of the candidate head, before its activation. Where that layer
is linear in vectors that belong to single tokens, it is applied once for each token, and not for each candidate.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from grounding.models.msat.candidates import Cells, candidate_lengths
from grounding.models.msat.embeddings import sliding_mean
from grounding.models.msat.settings import MSATSettings

STAGE_NAMES = {2: ("start", "end"), 3: ("start", "middle", "end"), 4: ("start", "left centre", "right centre", "end")}
_ROI_BINS = 3


def xavier_linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class Stages(nn.Module):
    """MSA: a candidate is its first token's start feature, its middle token's middle feature, and so on."""

    def __init__(self, settings: MSATSettings) -> None:
        super().__init__()
        width, stages, dropout = settings.width, settings.stages, settings.dropout
        self.features = nn.Sequential(xavier_linear(width, stages * width), nn.ReLU(), nn.Dropout(dropout))
        self.scorers = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, 1))
            for _ in range(stages)
        )
        self.first_layer = xavier_linear(stages * width, width)

    def forward(self, video: Tensor, cells: Cells) -> tuple[Tensor, Tensor | None]:
        count = len(self.scorers)
        features = self.features(video).chunk(count, dim=-1)
        weights = self.first_layer.weight.chunk(count, dim=1)
        hidden = cells.take(functional.linear(features[0], weights[0], self.first_layer.bias), cells.starts)
        for stage in range(1, count):
            positions = cells.starts + (cells.ends - cells.starts) * stage // (count - 1)
            hidden += cells.take(functional.linear(features[stage], weights[stage]), positions)
        logits = [scorer(feature)[..., 0] for scorer, feature in zip(self.scorers, features, strict=True)]
        return hidden, torch.stack(logits, dim=1).float()


class Mean(nn.Module):
    """The mean of a candidate's tokens."""

    def __init__(self, settings: MSATSettings) -> None:
        super().__init__()
        self.first_layer = xavier_linear(settings.width, settings.width)

    def forward(self, video: Tensor, cells: Cells) -> tuple[Tensor, Tensor | None]:
        sums = functional.pad(self.first_layer(video).float().cumsum(dim=1), (0, 0, 1, 0))
        counts = cells.ends + 1 - cells.starts
        return (cells.take(sums, cells.ends + 1) - cells.take(sums, cells.starts)) / counts[:, None], None


class RoI(nn.Module):
    """The largest values in each third of a candidate, joined."""

    def __init__(self, settings: MSATSettings) -> None:
        super().__init__()
        self.first_layer = xavier_linear(_ROI_BINS * settings.width, settings.width)

    def forward(self, video: Tensor, cells: Cells) -> tuple[Tensor, Tensor | None]:
        # Level k holds the maxima of 2**k tokens from each position on, and two such runs cover any bin.
        length = video.shape[1]
        levels = [video]
        while 2 ** len(levels) <= length:
            levels.append(torch.maximum(levels[-1], levels[-1].roll(-(2 ** (len(levels) - 1)), dims=1)))
        table = torch.cat(levels, dim=1)
        runs = 2 ** torch.arange(len(levels), device=video.device)

        counts = cells.ends + 1 - cells.starts
        bins = []
        for index in range(_ROI_BINS):
            first = cells.starts + counts * index // _ROI_BINS
            stop = cells.starts + (counts * (index + 1) + _ROI_BINS - 1) // _ROI_BINS
            level = ((stop - first)[:, None] >= runs).sum(dim=1) - 1
            left, right = level * length + first, level * length + stop - runs[level]
            bins.append(torch.maximum(cells.take(table, left), cells.take(table, right)))
        return self.first_layer(torch.cat(bins, dim=1)), None


class StackedConvolution(nn.Module):
    """A convolution for each length makes its candidates from those of the length before. It knows no other spans."""

    slots: Tensor

    def __init__(self, settings: MSATSettings) -> None:
        super().__init__()
        width, clips = settings.width, settings.clips
        self.strides: list[int] = []
        slots = torch.zeros(clips + 1, clips + 1, dtype=torch.int64)
        made, step_before = 0, 1
        for length, step in candidate_lengths(clips):
            self.strides.append(step // step_before)
            diagonal = slots.diagonal(length)[::step]
            diagonal.copy_(made + torch.arange(len(diagonal)))
            made, step_before = made + len(diagonal), step
        self.register_buffer("slots", slots, persistent=False)
        self.convolutions = nn.ModuleList(nn.Conv1d(width, width, stride + 1, stride) for stride in self.strides)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in self.convolutions)
        self.first_layer = xavier_linear(width, width)

    def forward(self, video: Tensor, cells: Cells) -> tuple[Tensor, Tensor | None]:
        by_length = []
        for stride, convolution, norm in zip(self.strides, self.convolutions, self.norms, strict=True):
            # The stack is up to 40 deep, and trains only with a path around each convolution.
            video = norm(sliding_mean(video, stride + 1, stride) + convolution(video.mT).relu().mT)
            by_length.append(video)
        return self.first_layer(cells.take(torch.cat(by_length, dim=1), self.slots[cells.starts, cells.ends])), None


_MOMENT_FEATURES = {"msa": Stages, "mean": Mean, "roi": RoI, "conv": StackedConvolution}


class MomentHead(nn.Module):
    def __init__(self, settings: MSATSettings) -> None:
        super().__init__()
        self.dropout = nn.Dropout(settings.dropout)
        self.moment_features = _MOMENT_FEATURES[settings.moment_features](settings)
        self.last_layer = xavier_linear(settings.width, 3)

    def forward(self, video: Tensor, cells: Cells) -> tuple[Tensor, Tensor, Tensor | None]:
        """The cells' regressed spans in clips and match logits; with MSA, (batch, stages, tokens) stage logits."""
        hidden, stage_logits = self.moment_features(self.dropout(video), cells)
        outputs = self.last_layer(self.dropout(hidden.relu_())).float()
        return cells.spans + outputs[:, :2], outputs[:, 2], stage_logits
