"""MSAT's training targets, in clip units (Eq. 3, 4, 6 and 7), with the snapping and thresholds of the authors' code."""

import torch
from torch import Tensor
from torch.nn import functional

_BOUNDARY_SIGMA, _BOUNDARY_FLOOR = 0.25, 0.1353
_INNER_SIGMA, _INNER_FLOOR, _INNER_SNAP = 0.21233, 0.0625, 0.78
_TAU = 0.4


def stage_targets(truths: Tensor, real: Tensor, clips: int, stages: int, boundary_snap: float) -> Tensor:
    """(batch, truths, stages, clips + 1): a Gaussian around each stage of each of the (batch, truths, 2) spans."""
    starts, lengths = truths[..., :1], truths[..., 1:] - truths[..., :1]
    centres = starts + lengths * torch.linspace(0, 1, stages)
    distances = (torch.arange(clips + 1) - centres[..., None]).abs()

    def by_stage(boundary: float, inner: float) -> Tensor:
        return torch.tensor([boundary, *[inner] * (stages - 2), boundary])[:, None]

    sigmas = by_stage(_BOUNDARY_SIGMA, _INNER_SIGMA) * lengths[..., None].clamp(min=1e-6)
    targets = torch.exp(-0.5 * (distances / sigmas) ** 2)
    targets[targets >= by_stage(boundary_snap, _INNER_SNAP)] = 1.0
    targets[targets < by_stage(_BOUNDARY_FLOOR, _INNER_FLOOR)] = 0.0
    # A very short moment may fall between two positions.
    missed = targets.amax(dim=-1, keepdim=True) <= by_stage(_TAU, 0.0)
    targets[missed & functional.one_hot(distances.argmin(dim=-1), clips + 1).bool()] = 1.0
    return targets * real[..., None, None]


def regression_grids(targets: Tensor) -> Tensor:
    """(batch, truths, clips + 1, clips + 1), true at [start, end] where both ends are near that truth's."""
    return ((targets[:, :, 0, :, None] >= _TAU) & (targets[:, :, -1, None, :] >= _TAU)).triu()


def match_targets(spans: Tensor, truths: Tensor, least_iou: float) -> Tensor:
    """The best IoU of each of (cells, 2) spans with its (cells, truths, 2), or 0 below `least_iou`."""
    starts, ends = spans[:, :1], spans[:, 1:]
    overlap = (torch.minimum(ends, truths[..., 1]) - torch.maximum(starts, truths[..., 0])).clamp(min=0)
    hull = torch.maximum(ends, truths[..., 1]) - torch.minimum(starts, truths[..., 0])
    best = (overlap / hull.clamp(min=1e-6)).amax(dim=1)
    return best * (best >= least_iou)


def weighted_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Binary cross-entropy times the squared error, for each element."""
    entropy = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return entropy * (targets - logits.sigmoid()) ** 2
