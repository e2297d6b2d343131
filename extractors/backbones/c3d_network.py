"""C3D's layers, up to fc6 or fc7 after its ReLU."""

import torch
from torch import Tensor, nn

from extractors.backbones.base import Backbone, Compute
from extractors.backbones.runners import run_module
from extractors.recipe import Recipe

# The ports pad the last pool where Caffe rounded up. Both give 4x4, from different cells; the weights are the ports'.
_POOL_AFTER = {0: ((1, 2, 2), 0), 1: (2, 0), 3: (2, 0), 5: (2, 0), 7: (2, (0, 1, 1))}


def load_c3d(recipe: Recipe, layers: list[tuple[Tensor, Tensor]], compute: Compute) -> Backbone:
    return run_module(recipe, _direct_network(layers), compute)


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
