"""2D-TAN's sparse candidates: pairs of clip boundaries, every short one and ever fewer long ones."""

from dataclasses import dataclass

import torch
from torch import Tensor

_DENSE_LENGTHS = 16


def candidate_lengths(clips: int) -> list[tuple[int, int]]:
    """Each length in clips, with the step between the starts of the candidates of that length."""
    lengths, length, step = [], 1, 1
    while length <= clips:
        lengths.append((length, step))
        if length == _DENSE_LENGTHS * step:
            step *= 2
        length += step
    return lengths


def candidate_grid(clips: int) -> Tensor:
    """(clips + 1, clips + 1), true at [start, end] for each candidate."""
    grid = torch.zeros(clips + 1, clips + 1, dtype=torch.bool)
    for length, step in candidate_lengths(clips):
        grid.diagonal(length)[::step] = True
    return grid


@dataclass(frozen=True)
class Cells:
    """The spans of a batch that are to be scored, as three equally long index vectors."""

    samples: Tensor
    starts: Tensor
    ends: Tensor

    @classmethod
    def where(cls, grids: Tensor, device: torch.device) -> "Cells":
        """The true cells of (batch, clips + 1, clips + 1), in the order of `grids[grids]`."""
        return cls(*grids.nonzero().T.contiguous().to(device))

    def take(self, values: Tensor, positions: Tensor) -> Tensor:
        """(cells, width): from (batch, length, width), the vector at each cell's position in its own sample."""
        return values.flatten(0, 1).index_select(0, self.samples * values.shape[1] + positions)

    @property
    def spans(self) -> Tensor:
        return torch.stack([self.starts, self.ends], dim=1).float()
