"""Recall, mean IoU and QVHighlights' mAP, in percent."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from grounding.moments import Moment, Span, iou

Ties = Literal["hit", "miss"]

MOMENTS_SCORED = 10
_RANKS = (1, 5)
_RECALL_THRESHOLDS = (0.1, 0.3, 0.5, 0.7)
_MAP_THRESHOLDS = np.arange(50, 100, 5) / 100
_RESAMPLES = 1000
_LENGTHS_SECONDS = {"up to 10 s": (0, 10), "10 to 30 s": (10, 30), "over 30 s": (30, np.inf)}


class Scores:
    """Every metric for every pair. A pair without moments misses; with several true windows, the best one counts.

    Moments are ranked as they are listed. With `map_by_score`, mAP alone ranks the first ten by their scores.
    """

    def __init__(
        self,
        truths: Sequence[Sequence[Span]],
        answers: Sequence[Sequence[Moment]],
        ties: Ties,
        map_by_score: bool = False,
    ) -> None:
        spans = np.zeros((len(truths), MOMENTS_SCORED, 1, 2))
        windows = np.zeros((len(truths), 1, max(map(len, truths)), 2))
        for pair, (truth, moments) in enumerate(zip(truths, answers, strict=True)):
            windows[pair, 0, : len(truth)] = truth
            for rank, moment in enumerate(moments[:MOMENTS_SCORED]):
                spans[pair, rank, 0] = moment.start_seconds, moment.end_seconds
        overlaps = iou(spans, windows)
        window_counts = np.array([len(truth) for truth in truths])
        reaches = np.greater_equal if ties == "hit" else np.greater

        self._lengths_seconds = np.diff(windows[:, 0]).sum(axis=(1, 2)) / window_counts
        self.by_pair: dict[str, np.ndarray] = {
            f"R{rank}@{threshold}": reaches(overlaps[:, :rank].max(axis=(1, 2)), threshold)
            for rank in _RANKS
            for threshold in _RECALL_THRESHOLDS
        }
        self.by_pair["mIoU"] = overlaps[:, 0].max(axis=1)
        for pair, moments in enumerate(answers if map_by_score else ()):
            order = np.argsort([-moment.score for moment in moments[:MOMENTS_SCORED]], kind="stable")
            overlaps[pair, : len(order)] = overlaps[pair, order]
        precisions = {t: _average_precision(overlaps, reaches(overlaps, t), window_counts) for t in _MAP_THRESHOLDS}
        self.by_pair["mAP"] = np.mean(list(precisions.values()), axis=0)
        self.by_pair |= {f"mAP@{threshold}": precisions[threshold] for threshold in (0.5, 0.75)}

    def means(self, pairs: np.ndarray | slice = slice(None)) -> dict[str, float]:
        return {name: 100 * float(values[pairs].mean()) for name, values in self.by_pair.items()}

    def intervals(self, videos: Sequence[str]) -> dict[str, tuple[float, float]]:
        """95% intervals by resampling whole videos, since one video's pairs succeed and fail together."""
        names, video_of_pair = np.unique(videos, return_inverse=True)
        if len(names) < 2:
            return {}
        sums = np.stack([np.bincount(video_of_pair, values) for values in self.by_pair.values()], axis=1)
        pair_counts = np.bincount(video_of_pair)
        random = np.random.default_rng(0)
        draws = (
            np.bincount(random.integers(len(names), size=len(names)), minlength=len(names)) for _ in range(_RESAMPLES)
        )
        low, high = np.percentile([100 * (draw @ sums) / (draw @ pair_counts) for draw in draws], (2.5, 97.5), axis=0)
        return {name: (float(a), float(b)) for name, a, b in zip(self.by_pair, low, high, strict=True)}

    def by_length(self) -> dict[str, dict[str, float]]:
        """The metrics and the pair count for short, middling and long moments."""
        groups = {
            name: (self._lengths_seconds > shortest) & (self._lengths_seconds <= longest)
            for name, (shortest, longest) in _LENGTHS_SECONDS.items()
        }
        return {name: {"pairs": int(pairs.sum()), **self.means(pairs)} for name, pairs in groups.items() if pairs.any()}


def _average_precision(overlaps: np.ndarray, reached: np.ndarray, window_counts: np.ndarray) -> np.ndarray:
    """From (pairs, ranks, windows) IoUs: each moment in turn takes the best window that is still free."""
    pairs = np.arange(len(overlaps))
    free = np.ones_like(reached[:, 0])
    hits = np.zeros(overlaps.shape[:2], bool)
    for rank in range(MOMENTS_SCORED):
        best = np.where(free, overlaps[:, rank], -1.0).argmax(axis=1)
        hits[:, rank] = reached[pairs, rank, best] & free[pairs, best]
        free[pairs, best] &= ~hits[:, rank]
    precision = hits.cumsum(axis=1) / np.arange(1, MOMENTS_SCORED + 1)
    best_from_here = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    return (best_from_here * hits).sum(axis=1) / window_counts
