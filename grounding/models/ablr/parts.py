"""ABLR's encoders (Eq. 1), attention (Eq. 2) and regression heads (Eq. 3 and 4)."""

import torch
from torch import Tensor, nn

from grounding.models.ablr.settings import ABLRSettings
from grounding.models.layers.lstm import BiLSTM

_HEAD_WIDTH = 64


def uniform_linear(inputs: int, outputs: int, bias: bool = True) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.uniform_(layer.weight, -0.1, 0.1)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


class Encoder(nn.Module):
    """(batch, length, inputs) to (batch, length, width), through a Bi-LSTM if `recurrent`."""

    def __init__(self, settings: ABLRSettings, inputs: int, recurrent: bool) -> None:
        super().__init__()
        self.lstm = BiLSTM(inputs, settings.width, settings.peepholes) if recurrent else None
        self.dropout = nn.Dropout(settings.dropout)
        self.output = uniform_linear(2 * settings.width if recurrent else inputs, settings.width)

    def forward(self, sequences: Tensor, real: Tensor | None = None) -> Tensor:
        if self.lstm is not None:
            sequences = self.dropout(self.lstm(sequences, real))
        return self.output(sequences).relu()


class GuidedAttention(nn.Module):
    """A(Z; g). Gives the attended feature and the logarithms of the weights."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.of_tokens = uniform_linear(width, width, bias=False)
        self.of_guide = uniform_linear(width, width)
        self.score = uniform_linear(width, 1, bias=False)

    def forward(self, tokens: Tensor, guide: Tensor, real: Tensor | None = None) -> tuple[Tensor, Tensor]:
        logits = self.score(torch.tanh(self.of_tokens(tokens) + self.of_guide(guide)[:, None]))[..., 0].float()
        if real is not None:
            logits = logits.masked_fill(~real, -torch.inf)
        log_weights = logits.log_softmax(dim=1)
        return (log_weights.exp()[..., None] * tokens).sum(dim=1), log_weights


class RegressionHead(nn.Module):
    """Start and end as shares of the video, from the attention weights (aw) or the attended features (af)."""

    def __init__(self, settings: ABLRSettings) -> None:
        super().__init__()
        self.fusion = uniform_linear(2 * settings.width, settings.width) if settings.head == "af" else None
        self.hidden = uniform_linear(settings.clips if self.fusion is None else settings.width, _HEAD_WIDTH)
        self.output = uniform_linear(_HEAD_WIDTH, 2)
        # From a bias of 0, an output often starts below the ReLU for every sample, and never gets a gradient.
        with torch.no_grad():
            self.output.bias.copy_(torch.tensor([0.25, 0.75]))
            if settings.start_at_attention and self.fusion is None:
                self.hidden.weight.mul_(0.1)[0] = (torch.arange(settings.clips) + 0.5) / settings.clips - 0.5
                self.output.weight.mul_(0.1)[:, 0] = 1.0
                self.output.bias.copy_(torch.tensor([0.47, 0.53]))

    def forward(self, weights: Tensor, video: Tensor, sentence: Tensor) -> Tensor:
        # bf16 has fewer steps between 0.5 and 1 than a video may have clips.
        with torch.autocast(weights.device.type, enabled=False):
            inputs = weights if self.fusion is None else self.fusion(torch.cat([video, sentence], dim=1).float()).relu()
            return self.output(self.hidden(inputs)).relu()
