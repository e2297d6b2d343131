"""The libraries' own Kinetics networks, cut before their classifiers."""

import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from extractors.backbones.weights.state_dicts import read_state_dict, take

_SLOW_FRAMES = 8


def load_network(name: str, weights: Path) -> nn.Module:
    """A module from clips (B, 3, T, H, W) to rows."""
    with warnings.catch_warnings(action="ignore"):  # pytorchvideo uses parts of torch that are deprecated.
        network = _BUILDERS[name]()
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


def _r2plus1d_18() -> nn.Module:
    from torchvision.models.video import r2plus1d_18

    network = r2plus1d_18()
    network.fc = nn.Identity()
    return network


def _s3d() -> nn.Module:
    from torchvision.models.video import s3d

    network = s3d()
    network.classifier = nn.Identity()
    return network


def _x3d_s() -> nn.Module:
    from pytorchvideo.models.hub import x3d_s

    return _without_projection(x3d_s())


def _slowfast_r50() -> nn.Module:
    from pytorchvideo.models.hub import slowfast_r50

    return _without_projection(slowfast_r50())


def _without_projection(network: nn.Module) -> nn.Module:
    head = network.get_submodule("blocks")[-1]  # type: ignore[index]
    # X3D's activation is a softmax, which would otherwise be applied to the features.
    head.proj, head.activation = nn.Identity(), None
    return network


_BUILDERS = {"r2plus1d_18": _r2plus1d_18, "s3d": _s3d, "x3d_s": _x3d_s, "slowfast_r50": _slowfast_r50}
