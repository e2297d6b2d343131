"""Where one scene ends and the next begins, from the pictures alone and as probabilities.

Every way to split the video into scenes is weighed by how alike each scene's steps are, and how new the picture is at
each split. One pass forward and one backward sum over all the ways.
"""

import math
from dataclasses import dataclass

import numpy as np

from grounding.arrays import unit
from grounding.zero_shot.constants import Values

_BLOCK_STEPS = 128


@dataclass(frozen=True)
class Scenes:
    """What the pictures of T steps say about their scenes. Gap t lies before step t, so there are T + 1."""

    # (T, L): that the n + 1 steps from step t on are exactly one scene; minus infinity past the end.
    log_probabilities: np.ndarray
    # (T + 1,): that a scene begins or ends at a gap.
    boundaries: np.ndarray
    # (T, L): the cosine between step t and step t - k, both centred; 0 before the start.
    likeness: np.ndarray
    # (T,): the mean squared distance of the steps around t from their mean. About 0.05 in one shot, 0.35 over many.
    variety: np.ndarray


def find_scenes(rows: np.ndarray, stride_seconds: float, constants: Values) -> Scenes:
    """The scenes of (T, D) unit rows."""
    longest = max(2, math.ceil(constants["longest_seconds"] / stride_seconds))
    surroundings = moving_mean(rows, max(8, round(constants["surroundings_seconds"] / stride_seconds)))
    variety = np.maximum(1 - np.einsum("td,td->t", surroundings, surroundings), 1e-4) * np.ones(len(rows))
    # Steps are compared after most of what their surroundings share is taken off. The rest keeps the flicker of a still
    # picture from looking like change.
    likeness = _band_of_products(unit(rows - constants["centring"] * surroundings), longest)

    splits = constants["novelty_weight"] * _novelty(likeness, constants["novelty_seconds"] / stride_seconds)
    scores = (
        splits[:, None] - constants["split_cost"] - constants["scatter_weight"] * stride_seconds * _scatter(likeness)
    )
    lengths = np.arange(1, longest + 1)
    ends = np.arange(len(rows))[:, None] + lengths
    scores[ends > len(rows)] = -np.inf
    before, after = _sum_over_splits(scores)
    log_probabilities = before[:-1, None] + scores + after[np.minimum(ends, len(rows))] - after[0]
    return Scenes(log_probabilities, np.exp(before + after - after[0]), likeness, variety)


def moving_mean(rows: np.ndarray, width: int) -> np.ndarray:
    """The mean of the `width` rows nearest to each; a single row when there are no more than that."""
    if len(rows) <= width:
        return rows.mean(axis=0, keepdims=True)
    sums = np.zeros((len(rows) + 1, *rows.shape[1:]), rows.dtype)
    np.cumsum(rows, axis=0, out=sums[1:])
    first = np.clip(np.arange(len(rows)) - width // 2, 0, len(rows) - width)
    return (sums[first + width] - sums[first]) / width


def _band_of_products(rows: np.ndarray, width: int) -> np.ndarray:
    band = np.zeros((len(rows), width))
    for first in range(0, len(rows), _BLOCK_STEPS):
        last, earliest = min(first + _BLOCK_STEPS, len(rows)), max(0, first - width)
        products = rows[first:last] @ rows[earliest:last].T
        others = np.arange(first, last)[:, None] - np.arange(width) - earliest
        band[first:last] = np.take_along_axis(products, np.maximum(others, 0), axis=1) * (others >= 0)
    return band


def _novelty(likeness: np.ndarray, reach_steps: float) -> np.ndarray:
    """How new the picture is from each step on. A cut back to a shot seen just before, as in a dialogue, is not new."""
    gaps, reach = np.arange(len(likeness))[:, None, None], np.arange(max(1, round(reach_steps)))
    later, earlier = np.minimum(gaps + reach[:, None], len(likeness) - 1), np.maximum(gaps - 1 - reach, 0)
    return 1 - likeness[later, later - earlier].max(axis=(1, 2))


def _scatter(likeness: np.ndarray) -> np.ndarray:
    """For the n unit rows from each step on, n minus the length of their sum: 0 when they are all the same."""
    count, longest = likeness.shape
    # What a row adds to the squared length of the sum of the k rows before it.
    growth = 2 * likeness.cumsum(axis=1) - likeness[:, :1]
    places = np.arange(longest)
    squared = growth[np.minimum(np.arange(count)[:, None] + places, count - 1), places].cumsum(axis=1)
    return places + 1 - np.sqrt(np.maximum(squared, 0))


def _sum_over_splits(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each gap, the log of the summed weights of all ways to split what lies before it, and what lies after."""
    count, longest = scores.shape
    places = np.arange(longest)
    # Reversed in time, the forward pass is a backward one, so one loop does both.
    starts = np.arange(count)[::-1, None] - places
    both = np.stack([np.where(starts >= 0, scores[np.maximum(starts, 0), places], -np.inf), scores], axis=1)
    totals = np.full((2, count + longest), -np.inf)
    totals[:, count] = 0
    for gap in range(count - 1, -1, -1):
        totals[:, gap] = np.logaddexp.reduce(both[gap] + totals[:, gap + 1 : gap + 1 + longest], axis=1)
    return totals[0, count::-1], totals[1, : count + 1]
