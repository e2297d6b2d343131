"""C3D's layers, up to fc6 or fc7 after its ReLU."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from extractors.backbones.base import Backbone, Compute
from extractors.backbones.c3d.int8_convolution import Int8Convolution, has_int8_convolutions, has_vnni
from extractors.backbones.c3d.winograd import Scratch, WinogradConvolution
from extractors.backbones.kernels import Precision, best_precision, has_onednn, make_convolution, make_linear
from extractors.backbones.runners import CpuBackbone, run_module
from extractors.devices import resolve_device
from extractors.recipe import Recipe

# The ports pad the last pool where Caffe rounded up. Both give 4x4, from different cells; the weights are the ports'.
_POOL_AFTER = {  # A convolution's index: its pool's kernel and padding.
    0: ((1, 2, 2), (0, 0, 0)),
    1: ((2, 2, 2), (0, 0, 0)),
    3: ((2, 2, 2), (0, 0, 0)),
    5: ((2, 2, 2), (0, 0, 0)),
    7: ((2, 2, 2), (0, 1, 1)),
}
_CONV4_VOLUME = (4, 14, 14)
# For conv2 to conv4b: the (T, H, W) that it works on, and its Winograd tile.
_VOLUMES_AND_TILES = (
    ((16, 56, 56), (8, 7)),
    ((8, 28, 28), (8, 7)),
    ((8, 28, 28), (8, 7)),
    (_CONV4_VOLUME, (4, 7)),
    (_CONV4_VOLUME, (4, 7)),
)


def load_c3d(recipe: Recipe, layers: list[tuple[Tensor, Tensor]], compute: Compute) -> Backbone:
    if resolve_device(compute.device) != "cpu" or not has_onednn():
        return run_module(recipe, _direct_network(layers), compute)
    int8 = compute.fast and has_int8_convolutions()
    runtime = "torch" if int8 and has_vnni() else "torch, Winograd"
    precision = "float32" if compute.full_precision else best_precision()
    network = _OneCoreNetwork(layers, precision, int8)
    return CpuBackbone(recipe, network, "int8" if int8 else precision, runtime, compute.threads)


def _direct_network(layers: list[tuple[Tensor, Tensor]]) -> nn.Module:
    network = nn.Sequential()
    for index, (weight, bias) in enumerate(layers):
        outputs, inputs = weight.shape[:2]
        with torch.device("meta"):
            layer = nn.Conv3d(inputs, outputs, 3, padding=1) if weight.ndim == 5 else nn.Linear(inputs, outputs)
        layer.load_state_dict({"weight": weight, "bias": bias}, assign=True)
        network.append(layer)
        if index in _POOL_AFTER:
            kernel, padding = _POOL_AFTER[index]
            network.append(nn.MaxPool3d(kernel, padding=padding))
        network.append(nn.ReLU(inplace=True))
        if index == max(_POOL_AFTER):
            network.append(nn.Flatten())
    return network


class _OneCoreNetwork:
    """The same function as `_direct_network`, for one window on one core. Pooling comes before bias and ReLU."""

    def __init__(self, layers: list[tuple[Tensor, Tensor]], precision: Precision, int8: bool) -> None:
        weights = [weight for weight, _ in layers]
        self._biases = [bias for _, bias in layers]
        self._scratch = Scratch()
        # conv1 has too few channels to gain from Winograd or int8. It takes three frames as one 9-channel image.
        self._first = _flat_convolution(weights[0].transpose(1, 2).flatten(1, 2), 112, precision, int8=False)
        # Without VNNI, Winograd's method is quicker than int8 on the large volumes, and exact.
        self._middle: list[Callable[[Tensor], Tensor]] = [
            Int8Convolution(weight, volume)
            if int8 and (has_vnni() or volume == _CONV4_VOLUME)
            else _winograd(weight, volume, tile, self._scratch, precision)
            for weight, (volume, tile) in zip(weights[1:6], _VOLUMES_AND_TILES, strict=True)
        ]
        self._last = [_flat_convolution(_for_two_frames(weight), 7, precision, int8) for weight in weights[6:8]]
        self._dense = [make_linear(weight, bias, precision, rows=1) for weight, bias in layers[8:]]

    def __call__(self, clips: Tensor) -> Tensor:
        volume = self._first_layer(clips[0].permute(1, 2, 3, 0))
        for index, convolve in enumerate(self._middle, start=1):
            volume = convolve(volume)
            if index in _POOL_AFTER:
                volume = _halve(volume, axes=(0, 1, 2))
            volume = torch.add(volume, self._biases[index], out=self._scratch("input", *volume.shape)).relu_()
        image = volume.permute(1, 2, 0, 3).reshape(7, 7, -1)
        for convolve, bias in zip(self._last, self._biases[6:8], strict=True):
            image = convolve(image).add_(bias.repeat(2)).relu_()
        row = functional.max_pool2d(torch.maximum(*image.chunk(2, dim=2)).permute(2, 0, 1), 2, padding=1).reshape(1, -1)
        for linear in self._dense:
            row = linear(row).relu_()
        return row

    def _first_layer(self, frames: Tensor) -> Tensor:
        padded = functional.pad(frames, (0, 0, 0, 0, 0, 0, 1, 1))
        volume = self._scratch("input", 16, 56, 56, 64)
        for index, pooled in enumerate(volume):
            responses = self._first(torch.cat(padded[index : index + 3].unbind(), dim=2))
            torch.add(_halve(responses, axes=(0, 1)), self._biases[0], out=pooled).relu_()
        return volume


def _winograd(
    weight: Tensor, volume: tuple[int, int, int], tile: tuple[int, int], scratch: Scratch, precision: Precision
) -> WinogradConvolution:
    # Only the smallest tile is accurate in bfloat16. That pays in conv4, where large tiles' weights take long to read.
    if precision == "bfloat16" and volume == _CONV4_VOLUME:
        return WinogradConvolution(weight, volume, (2, 2), scratch, precision)
    return WinogradConvolution(weight, volume, tile, scratch, "float32")


def _flat_convolution(weight: Tensor, side: int, precision: Precision, int8: bool) -> Callable[[Tensor], Tensor]:
    """From one square (H, W, C) image to another."""
    if int8:
        return Int8Convolution(weight, (side, side))
    convolve = make_convolution(weight, (1, weight.shape[1], side, side), precision)
    return lambda image: convolve(image[None].permute(0, 3, 1, 2))[0].permute(1, 2, 0)


def _halve(volume: Tensor, axes: tuple[int, ...]) -> Tensor:
    """Max pooling in place, as a view of `volume`. torch's own also works out where each maximum was."""
    for axis in axes:
        even, odd = volume.unflatten(axis, (-1, 2)).unbind(axis + 1)
        volume = torch.maximum(even, odd, out=even)
    return volume


def _for_two_frames(weight: Tensor) -> Tensor:
    """A 3-D kernel as a 2-D one over two frames' channels. The taps that would only meet padding are left out."""
    earlier, same, later = weight.unbind(2)
    return torch.cat([torch.cat([same, later], dim=1), torch.cat([earlier, same], dim=1)])
