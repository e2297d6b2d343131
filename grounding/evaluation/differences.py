"""How far apart two systems are on the same pairs, allowing for the luck of both the videos and the seeds."""

from collections.abc import Sequence

import numpy as np

_LEVEL = 0.95


def paired_difference(
    first: np.ndarray, second: np.ndarray, videos: Sequence[str] | np.ndarray
) -> tuple[float, tuple[float, float] | None]:
    """The mean of `first` minus that of `second`, each (seeds, pairs), with a 95% interval. One video gives none.

    The variance comes from leaving out one video at a time (the jackknife), plus each side's variance over its seeds.
    With Student's t this keeps its coverage on few videos, where a percentile bootstrap is too narrow.
    """
    difference = float(first.mean() - second.mean())
    names, video_of_pair = np.unique(videos, return_inverse=True)
    if len(names) < 2:
        return difference, None
    if np.array_equal(first, second):  # The same runs on both sides share their seeds' luck.
        return 0.0, (0.0, 0.0)
    variance = _jackknife_variance(first.mean(axis=0) - second.mean(axis=0), video_of_pair)
    # Satterthwaite's degrees of freedom: each part's squared variance over its own degrees.
    uncertainty = variance**2 / (len(names) - 1)
    for side in (first, second):
        if (seeds := len(side)) > 1:
            between = float(side.mean(axis=1).var(ddof=1)) / seeds
            # What a seed changes in single videos is already in the videos' variance.
            counted = sum(_jackknife_variance(own, video_of_pair) for own in side - side.mean(axis=0))
            extra = max(0.0, between - counted / (seeds * (seeds - 1)))
            variance, uncertainty = variance + extra, uncertainty + extra**2 / (seeds - 1)
    margin = _student_quantile(variance**2 / uncertainty) * variance**0.5 if uncertainty else 0.0
    return difference, (difference - margin, difference + margin)


def _jackknife_variance(values: np.ndarray, video_of_pair: np.ndarray) -> float:
    sums, counts = np.bincount(video_of_pair, values), np.bincount(video_of_pair)
    without_each = (sums.sum() - sums) / (counts.sum() - counts)
    return float((len(sums) - 1) * without_each.var())


def _student_quantile(degrees: float) -> float:
    """The t that bounds the central 95%. With t = sqrt(degrees) tan(angle), the density is a power of the cosine."""
    edges = np.linspace(0.0, np.pi / 2, 2001)
    mass = np.append(0.0, np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (degrees - 1)))
    return float(degrees**0.5 * np.tan(np.interp(_LEVEL * mass[-1], mass, edges)))
