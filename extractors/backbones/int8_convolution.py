"""A 3x3x3 convolution in bytes, for processors with VNNI. It needs no calibration: each window brings its own scale."""

import torch
from torch import Tensor

from extractors.backbones.kernels import has_onednn

_ONES = [1, 1, 1]


def has_vnni() -> bool:
    """Whether oneDNN adds byte products in 32 bits. Without VNNI it adds pairs in 16, where the largest overflow."""
    if not has_onednn() or not hasattr(torch.ops.onednn, "qconv3d_pointwise"):
        return False
    sums = Int8Convolution(torch.ones(16, 64, 3, 3, 3), (3, 3, 3))(torch.ones(3, 3, 3, 64))
    return abs(sums[1, 1, 1, 0].item() - 27 * 64) < 1


class Int8Convolution:
    """Pads by 1 and adds no bias. Takes a float32 (T, H, W, C) volume without negative values, and overwrites it."""

    def __init__(self, weight: Tensor, volume: tuple[int, int, int]) -> None:
        steps = weight.abs().amax(dim=(1, 2, 3, 4), keepdim=True).clamp_min(1e-12) / 127
        integers = (weight / steps).round_()
        self._rounded_away = (weight - integers * steps).sum(dim=(2, 3, 4))
        self._steps = steps.flatten()
        self._zeros = torch.zeros(len(weight), dtype=torch.int64)
        self._packed = torch.ops.onednn.qconv_prepack(
            integers.to(torch.int8), self._steps, 1.0, 0, _ONES, _ONES, _ONES, 1, [1, weight.shape[1], *volume]
        )

    def __call__(self, volume: Tensor) -> Tensor:
        # Rounding the weights shifts every output of a channel alike, by an amount that the mean input tells.
        shift = self._rounded_away @ volume.flatten(0, 2).mean(dim=0)
        step = max(volume.max().item(), 1e-12) / 255
        integers = volume.mul_(1 / step).add_(0.5).to(torch.int16).to(torch.uint8)[None].permute(0, 4, 1, 2, 3)
        result = torch.ops.onednn.qconv3d_pointwise(
            *(integers, step, 0),
            *(self._packed, self._steps, self._zeros, shift),
            *(_ONES, _ONES, _ONES, 1),
            *(1.0, 0, torch.float32, "none", [], ""),
        )
        return result[0].permute(1, 2, 3, 0)
