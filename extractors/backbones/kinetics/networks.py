"""The libraries' own Kinetics networks, without their classifiers."""

import warnings
from importlib import import_module
from pathlib import Path

import torch
from torch import Tensor, nn

from extractors.backbones.weights.state_dicts import read_state_dict, take

_SLOW_FRAMES = 8


def load_network(name: str, weights: Path) -> nn.Module:
    """A module from clips (B, 3, T, H, W) to rows."""
    with warnings.catch_warnings(action="ignore"):  # pytorchvideo uses parts of torch that are deprecated.
        network = _without_classifier(name)
    tensors = read_state_dict(weights)
    # The classifier is gone before loading, so a file fine-tuned on other classes loads too.
    wanted = {key: value for key, value in network.state_dict().items() if not key.endswith("num_batches_tracked")}
    found = {key: take(tensors, key, tuple(value.shape), weights, name) for key, value in wanted.items()}
    network.load_state_dict(found, strict=False)
    return _TwoPathways(network) if name == "slowfast_r50" else network


class _TwoPathways(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, clips: Tensor) -> Tensor:
        slow = torch.linspace(0, clips.shape[2] - 1, _SLOW_FRAMES).long().tolist()
        return self.network([clips[:, :, slow], clips])


def _without_classifier(name: str) -> nn.Module:
    """Each backbone has the name of its builder in torchvision or pytorchvideo."""
    if name in ("r2plus1d_18", "s3d"):
        network = getattr(import_module("torchvision.models.video"), name)()
        setattr(network, "classifier" if name == "s3d" else "fc", nn.Identity())
    else:
        network = getattr(import_module("pytorchvideo.models.hub"), name)()
        # X3D's activation is a softmax, which would otherwise be applied to the features.
        network.blocks[-1].proj, network.blocks[-1].activation = nn.Identity(), None
    return network
