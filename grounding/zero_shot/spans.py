"""The spans that an answer is chosen from, and sums over them. Their number grows linearly with the video."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Spans:
    """Steps `first` up to but without `last`. The `dense` short ones come first, and are all that there are."""

    first: np.ndarray
    last: np.ndarray
    # Long spans lie on a coarser grid, where one stands for several.
    log_counts: np.ndarray
    dense: int

    @classmethod
    def over(cls, steps: int, longest_dense: int) -> "Spans":
        """Every span up to `longest_dense` steps; after that, the grid's spacing doubles with the length."""
        levels = []
        spacing, shortest, longest = 1, 1, longest_dense
        while shortest <= steps:
            grid = np.append(np.arange(0, steps, spacing), steps)
            starts, extents = np.divmod(np.arange((len(grid) - 1) * (longest // spacing)), longest // spacing)
            inside = starts + extents + 1 < len(grid)
            first, last = grid[starts[inside]], grid[(starts + extents + 1)[inside]]
            levels.append(np.stack([first, last, np.full(len(first), spacing)])[:, last - first >= shortest])
            spacing, shortest, longest = spacing * 2, longest + 1, longest * 2
        first, last, spacings = np.concatenate(levels, axis=1)
        return cls(first, last, 2 * np.log(spacings), levels[0].shape[1])

    def __len__(self) -> int:
        return len(self.first)

    def subset(self, chosen: np.ndarray | slice) -> "Spans":
        """Those at some rising positions."""
        dense = int(np.count_nonzero(np.arange(len(self))[chosen] < self.dense))
        return Spans(self.first[chosen], self.last[chosen], self.log_counts[chosen], dense)

    @cached_property
    def lengths(self) -> np.ndarray:
        return self.last - self.first

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Each span's sum of (T,) values."""
        totals = np.concatenate([[0.0], np.cumsum(values)])
        return totals[self.last] - totals[self.first]

    def soft_maxima(self, values: np.ndarray, sharpness: float) -> np.ndarray:
        """Each span's value between the mean (sharpness near 0) and the maximum of (T,) values."""
        peak = values.max()
        means = self.sums(np.exp(sharpness * (values - peak))) / self.lengths
        return peak + np.log(np.maximum(means, 1e-12)) / sharpness
