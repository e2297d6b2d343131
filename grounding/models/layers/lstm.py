"""A bidirectional LSTM that ignores padding, with or without peepholes."""

import torch
from torch import Tensor, nn


class BiLSTM(nn.Module):
    """(batch, length, inputs) to (batch, length, 2 * width). Padding follows the real steps."""

    def __init__(self, inputs: int, width: int, peepholes: bool = False) -> None:
        super().__init__()
        self.directions = (_PeepholePair if peepholes else _PlainPair)(inputs, width)

    def forward(self, sequences: Tensor, real: Tensor | None = None) -> Tensor:
        # Recurrences lose too much in bf16, and not every processor has kernels for it.
        with torch.autocast(sequences.device.type, enabled=False):
            sequences = sequences.float()
            forwards, backwards = self.directions(sequences, _reverse(sequences, real))
            return torch.cat([forwards, _reverse(backwards, real)], dim=-1)


def _reverse(sequences: Tensor, real: Tensor | None) -> Tensor:
    """Reverse each sequence's real steps, and leave its padding at the end."""
    if real is None:
        return sequences.flip(1)
    steps = torch.arange(real.shape[1], device=real.device)
    source = torch.where(real, real.sum(dim=1, keepdim=True) - 1 - steps, steps)
    return sequences.gather(1, source[..., None].expand_as(sequences))


class _PlainPair(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.forwards = nn.LSTM(inputs, width, batch_first=True)
        self.backwards = nn.LSTM(inputs, width, batch_first=True)

    def forward(self, forwards: Tensor, backwards: Tensor) -> tuple[Tensor, Tensor]:
        return self.forwards(forwards)[0], self.backwards(backwards)[0]


class _PeepholePair(nn.Module):
    """Two LSTMs whose gates also see the cell. torch has no kernel for them, so both take each step together."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        bound = (6 / (inputs + 5 * width)) ** 0.5
        self.input_weight = nn.Parameter(torch.empty(2, inputs, 4 * width).uniform_(-bound, bound))
        self.state_weight = nn.Parameter(torch.empty(2, width, 4 * width).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(2, 1, 4 * width))
        self.peepholes = nn.Parameter(torch.empty(3, 2, 1, width).uniform_(-bound, bound))

    def forward(self, forwards: Tensor, backwards: Tensor) -> tuple[Tensor, Tensor]:
        sequences = torch.stack([forwards, backwards])
        driven = torch.baddbmm(self.bias, sequences.flatten(1, 2), self.input_weight).unflatten(1, forwards.shape[:2])
        state = cell = driven.new_zeros(2, len(forwards), self.state_weight.shape[1])
        peep_in, peep_forget, peep_out = self.peepholes
        states = []
        for step in driven.unbind(2):
            gate_in, gate_forget, update, gate_out = torch.baddbmm(step, state, self.state_weight).chunk(4, dim=-1)
            # The forget gate has a bias of 1, so that an untrained cell keeps its state.
            kept = torch.sigmoid(gate_forget.addcmul(peep_forget, cell) + 1) * cell
            cell = kept.addcmul(torch.sigmoid(gate_in.addcmul(peep_in, cell)), torch.tanh(update))
            state = torch.sigmoid(gate_out.addcmul(peep_out, cell)) * torch.tanh(cell)
            states.append(state)
        both = torch.stack(states, dim=2)
        return both[0], both[1]
