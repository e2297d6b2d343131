"""A linear layer that takes the faster of torch's two fp32 matrix libraries."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# Below these sizes, the copies to and from oneDNN cost more than it saves.
_LEAST_ROWS, _LEAST_WIDTH = 128, 256


class Linear(nn.Linear):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, bias=True)

    def forward(self, values: Tensor) -> Tensor:
        if (
            min(self.weight.shape) >= _LEAST_WIDTH
            and values.device.type == "cpu"
            and not (torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu"))
            and values.dtype == torch.float32
            and values.shape[:-1].numel() >= _LEAST_ROWS
            and _onednn_is_faster()
        ):
            return _ThroughOneDNN.apply(values.flatten(0, -2), self.weight, self.bias).unflatten(0, values.shape[:-1])
        return super().forward(values)


class _ThroughOneDNN(torch.autograd.Function):
    """Left to itself, autograd would also keep oneDNN's copies of the input and the output."""

    @staticmethod
    def forward(context: Any, values: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(values, weight)
        return functional.linear(values.to_mkldnn(), weight, bias).to_dense()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        values, weight = context.saved_tensors
        of_values, of_weight, of_bias = torch.ops.aten.mkldnn_linear_backward(
            values.to_mkldnn(), gradient.to_mkldnn(), weight, [True, True, True]
        )
        return of_values.to_dense(), of_weight, of_bias


@cache
def _onednn_is_faster() -> bool:
    """MKL, the default, leaves AVX-512 unused on AMD's processors, which alone have SSE4a."""
    features: Mapping[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    return torch.backends.mkldnn.is_available() and bool(features.get("avx512_f") and features.get("sse4a"))
