"""Cues: a few numbers for each clip that a wrapped network reads beside the clip's features."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

CUES = 4
SHARPNESS = 15.0
"""Turns a cosine into a logit."""


def with_cues(clips: Tensor, cosines: Tensor, disturb: Callable[[Tensor], Tensor] = lambda clips: clips) -> Tensor:
    """Appends the query's similarity, the same relative to the best clip, and the change from each neighbour."""
    logits, change = SHARPNESS * cosines, clip_changes(functional.normalize(clips, dim=-1))
    relative = ((logits - logits.amax(dim=1, keepdim=True)) / 2).exp()
    cues = torch.stack([logits / 4, 4 * relative - 2, 4 * change[:, :-1] - 1, 4 * change[:, 1:] - 1], dim=-1)
    return torch.cat([disturb(clips), cues], dim=-1)


def clip_changes(unit_clips: Tensor) -> Tensor:
    """(batch, clips + 1): the cosine distance across each boundary, and 1 at the video's ends."""
    return functional.pad(1 - (unit_clips[:, 1:] * unit_clips[:, :-1]).sum(dim=-1), (1, 1), value=1.0)
