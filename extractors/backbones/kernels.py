"""Linear layers with their weights laid out once for the processor at hand.

Kernels are chosen by the processor's features, not by timing them, so one machine always gives the same rows.
"""

import platform
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

Precision = Literal["float32", "bfloat16", "int8"]
Linear = Callable[[Tensor], Tensor]

_MIXED_CHANNELS = 64
# Without VNNI, pairs of byte products are added in 16 bits, which 255 * 127 * 2 would overflow.
_LARGEST_WEIGHT = 63


def has_onednn() -> bool:
    """Whether torch has the oneDNN operators that its own compiler emits on x86."""
    return (
        platform.machine().lower() in ("x86_64", "amd64")
        and torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
        and hasattr(torch.ops.onednn, "qlinear_pointwise")
    )


def best_precision(fast: bool) -> Precision:
    """The quickest arithmetic on this processor; unless `fast`, the quickest that keeps the features."""
    if not has_onednn():
        return "float32"
    if fast:
        return "int8"
    # oneDNN also "supports" bfloat16 where it only imitates it, slowly.
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return "bfloat16" if native and torch.ops.mkldnn._is_mkldnn_bf16_supported() else "float32"


def make_linear(weight: Tensor, bias: Tensor | None, precision: Precision, rows: int) -> Linear:
    """`x @ weight.T + bias`, for inputs of about that many rows. With bfloat16 the result is bfloat16."""
    if weight.device.type != "cpu" or not has_onednn():
        return lambda x: functional.linear(x, weight, bias)
    if precision == "int8" and weight.shape[1] % _MIXED_CHANNELS == 0:
        return _Int8Linear(weight, bias, rows)
    dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype), rows)
    offset = None if bias is None else bias.to(dtype)
    multiply = torch.ops.mkldnn._linear_pointwise.default
    return lambda x: multiply(x.to(dtype), packed, offset, "none", [], "")


def make_convolution(weight: Tensor, input_shape: tuple[int, int, int, int]) -> Callable[[Tensor], Tensor]:
    """A float32 2-D convolution of channels-last images that keeps their size and adds no bias. Needs oneDNN."""
    padding, ones = [side // 2 for side in weight.shape[2:]], [1, 1]
    packed = torch.ops.mkldnn._reorder_convolution_weight(weight, padding, ones, ones, 1, list(input_shape))
    convolve = torch.ops.mkldnn._convolution_pointwise.default
    return lambda images: convolve(images, packed, None, padding, ones, ones, 1, "none", [], "")


class _Int8Linear:
    """An int8 linear layer with dynamic quantization.

    A transformer keeps a few channels far larger than the rest, and one scale for a row then rounds the rest away.
    So inputs and weights are both turned by the same Hadamard matrix first: the product is unchanged, and a large
    channel is spread over its neighbours.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, rows: int) -> None:
        hadamard = torch.ones(1, 1)
        while len(hadamard) < _MIXED_CHANNELS:
            hadamard = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5, hadamard)
        self._turn = make_linear(hadamard, None, "float32", rows * weight.shape[1] // _MIXED_CHANNELS)
        mixed = self._mix(weight)
        self._scales = _largest(mixed)[:, 0] / _LARGEST_WEIGHT
        integers = mixed.div_(self._scales[:, None]).round_().to(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(integers, [rows, weight.shape[1]])
        self._zeros = torch.zeros(len(weight), dtype=torch.int64)
        self._bias = torch.zeros(len(weight)) if bias is None else bias

    def __call__(self, x: Tensor) -> Tensor:
        mixed = self._mix(x)
        steps = _largest(mixed) / 127
        # Through int16, since torch's direct cast to uint8 is not vectorised. The half makes truncation round.
        integers = mixed.mul_(steps.reciprocal()).add_(128.5).to(torch.int16).to(torch.uint8)
        product = torch.ops.onednn.qlinear_pointwise(
            integers, 1.0, 128, self._packed, self._scales, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self._bias, product, steps, out=product).view(*x.shape[:-1], -1)

    def _mix(self, x: Tensor) -> Tensor:
        return self._turn(x.reshape(-1, _MIXED_CHANNELS)).view(-1, x.shape[-1])


def _largest(rows: Tensor) -> Tensor:
    return torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp_min_(1e-12)
