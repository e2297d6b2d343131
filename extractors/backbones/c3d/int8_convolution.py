"""int8 convolutions with dynamic quantization: each window has its own scale, so no calibration is needed."""

from functools import cache

import torch
from torch import Tensor

from extractors.backbones.kernels import has_onednn


def has_int8_convolutions() -> bool:
    return has_onednn() and all(hasattr(torch.ops.onednn, f"qconv{axes}d_pointwise") for axes in (2, 3))


@cache
def has_vnni() -> bool:
    """Whether oneDNN adds byte products in 32 bits. Without VNNI it adds pairs in 16, where the largest overflow."""
    sums = Int8Convolution(torch.ones(16, 64, 3, 3, 3), (3, 3, 3), largest_weight=127)(torch.ones(3, 3, 3, 64))
    return abs(sums[1, 1, 1, 0].item() - 27 * 64) < 1


class Int8Convolution:
    """3 taps on each axis, padded by 1 and with no bias.

    Takes float32 (T, H, W, C) or (H, W, C) values, none of them negative, and overwrites them.
    """

    def __init__(self, weight: Tensor, sides: tuple[int, ...], largest_weight: int = 0) -> None:
        largest_weight = largest_weight or (127 if has_vnni() else 63)
        steps = weight.flatten(1).abs().amax(dim=1).clamp_min(1e-12) / largest_weight
        integers = (weight.flatten(1) / steps[:, None]).round_()
        self._rounded_away = (weight.flatten(1) - integers * steps[:, None]).view(*weight.shape[:2], -1).sum(dim=2)
        self._steps, self._zeros = steps, torch.zeros(len(weight), dtype=torch.int64)
        self._geometry = (*[[1] * len(sides)] * 3, 1)
        self._convolve = getattr(torch.ops.onednn, f"qconv{len(sides)}d_pointwise")
        self._packed = torch.ops.onednn.qconv_prepack(
            integers.to(torch.int8).view(weight.shape),
            *(steps, 1.0, 0),
            *self._geometry,
            [1, weight.shape[1], *sides],
        )

    def __call__(self, values: Tensor) -> Tensor:
        # Rounding the weights shifts every output of a channel alike, by an amount that the mean input tells.
        shift = self._rounded_away @ values.flatten(0, -2).mean(dim=0)
        step = max(values.max().item(), 1e-12) / 255
        integers = values.mul_(1 / step).add_(0.5).to(torch.int16).to(torch.uint8)
        result = self._convolve(
            *(integers[None].movedim(-1, 1), step, 0),
            *(self._packed, self._steps, self._zeros, shift),
            *self._geometry,
            *(1.0, 0, torch.float32, "none", [], ""),
        )
        return result[0].movedim(0, -1)
