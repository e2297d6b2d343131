"""Dropout with cheap masks. docs/benchmarks.md has the measured gain."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_LEVELS = 2**16


class Dropout(nn.Module):
    """As `nn.Dropout`. On a CPU, where torch draws a random number for each element, one draw serves four."""

    def __init__(self, probability: float) -> None:
        super().__init__()
        self.probability = probability

    @property
    def active_probability(self) -> float:
        return self.probability if self.training else 0.0

    def forward(self, values: Tensor) -> Tensor:
        if self.active_probability == 0:
            return values
        if values.device.type != "cpu" or torch.compiler.is_compiling():
            return functional.dropout(values, self.probability)
        dropped_levels = min(round(self.probability * _LEVELS), _LEVELS - 1)
        bits = torch.empty(-(-values.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        keep = bits.view(torch.int16)[: values.numel()].view(values.shape) >= dropped_levels - _LEVELS // 2
        return _Masked.apply(values, keep.view(torch.uint8), _LEVELS / (_LEVELS - dropped_levels))


class _Masked(torch.autograd.Function):
    """values * keep * scale, which holds on to one byte an element for the backward pass."""

    @staticmethod
    def forward(context: Any, values: Tensor, keep: Tensor, scale: float) -> Tensor:
        context.save_for_backward(keep)
        context.scale = scale
        return keep.to(values.dtype).mul_(scale).mul_(values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (keep,) = context.saved_tensors
        return keep.to(gradient.dtype).mul_(context.scale).mul_(gradient), None, None
