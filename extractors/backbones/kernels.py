"""Linear layers with their weights laid out once for the processor at hand.

Kernels are chosen by the processor's features, not by timing them, so one machine always gives the same rows.
"""

import platform
from collections.abc import Callable
from functools import partial
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

Precision = Literal["float32", "bfloat16"]
Linear = Callable[[Tensor], Tensor]


def has_onednn() -> bool:
    """Whether torch has the oneDNN operators that its own compiler emits on x86."""
    return (
        platform.machine().lower() in ("x86_64", "amd64")
        and torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    )


def _has_wide_onednn() -> bool:
    """With AVX2 alone, oneDNN's linear layers take a quarter longer than torch's own."""
    return has_onednn() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def best_precision() -> Precision:
    """The quickest arithmetic on this processor that keeps the features."""
    if not _has_wide_onednn():
        return "float32"
    # oneDNN also "supports" bfloat16 where it only imitates it, slowly.
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return "bfloat16" if native and torch.ops.mkldnn._is_mkldnn_bf16_supported() else "float32"


def make_linear(weight: Tensor, bias: Tensor | None, precision: Precision, rows: int, gelu: bool = False) -> Linear:
    """`x @ weight.T + bias`, and then perhaps a GELU, for inputs of about that many rows.

    With bfloat16 the result is bfloat16. SigLIP's GELU has the tanh form. The erf form is within 0.0005 of it, and
    quicker on a CPU.
    """
    if weight.device.type != "cpu" or not _has_wide_onednn():
        form = "none" if weight.device.type == "cpu" else "tanh"
        then = partial(functional.gelu, approximate=form) if gelu else lambda x: x
        return lambda x: then(functional.linear(x, weight, bias))
    dtype = getattr(torch, precision)
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype), rows)
    offset = None if bias is None else bias.to(dtype)
    then_do = ("gelu", [], "none") if gelu else ("none", list[float](), "")
    multiply = torch.ops.mkldnn._linear_pointwise.default
    return lambda x: multiply(x.to(dtype), packed, offset, *then_do)


def make_convolution(weight: Tensor, input_shape: tuple[int, ...], precision: Precision) -> Callable[[Tensor], Tensor]:
    """A 2-D convolution of channels-last images that keeps their size and adds no bias. Needs oneDNN."""
    padding, ones, dtype = [side // 2 for side in weight.shape[2:]], [1, 1], getattr(torch, precision)
    packed = torch.ops.mkldnn._reorder_convolution_weight(weight.to(dtype), padding, ones, ones, 1, list(input_shape))
    convolve = torch.ops.mkldnn._convolution_pointwise.default
    return lambda images: convolve(images.to(dtype), packed, None, padding, ones, ones, 1, "none", [], "")
