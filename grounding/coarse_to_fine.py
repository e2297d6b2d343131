"""Which of a long video's rows to compute for an early answer: a coarse pass, then more where the queries point.

Rows are one a second, and are named by their numbers. The constants were chosen on joined train and val videos.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from grounding.samples import Timeline

USUAL_GAP_ROWS = 5
# Key frames at a fixed interval say nothing of cuts, so short shots need shorter gaps: 4 rather than 6 at an
# interval of 2.
_USUAL_GAP_ROWS_WITHOUT_CUTS = 4.6
_LONGEST_GAP_ROWS = 8
# A stretch from one cut to a later one is not passed over if it is longer than this.
_MOST_ROWS_BETWEEN_CUTS = 3
# In each round, this share of the coarse pass's gaps is halved, but in a large library no more than that many.
_HALVED_SHARES = (0.12, 0.09, 0.06, 0.06)
_MOST_HALVED = 96
# At the end, every row is computed this far on either side of the best peaks, from the first on.
_REACH_ROWS = (11, 9, 7, 7, 5)


def coarse_rows(follows_key_frame: np.ndarray) -> np.ndarray:
    """The first row, the last, and about every fifth between; where there is a choice, the first after a key frame.

    Those cost next to nothing to decode. And encoders put key frames at cuts, so they also catch short shots.
    """
    keys = np.flatnonzero(follows_key_frame)
    marks_cuts = len(keys) > 1 and np.diff(keys).std() >= 1
    # The cheapest path, where a row costs 1 or 2, and the square makes the usual gap the best among rows that cost 1.
    usual_gap = USUAL_GAP_ROWS if marks_cuts else _USUAL_GAP_ROWS_WITHOUT_CUTS
    gap_costs = [(gap / usual_gap) ** 2 for gap in range(_LONGEST_GAP_ROWS + 1)]
    totals, previous = [0.0], [0]
    earliest = _earliest_predecessors(keys if marks_cuts else keys[:0], len(follows_key_frame)).tolist()
    for row, is_cheap in enumerate(follows_key_frame[1:].tolist(), 1):
        total, before = min((totals[at] + gap_costs[row - at], at) for at in range(earliest[row], row))
        totals.append(total + (1 if is_cheap else 2))
        previous.append(before)
    rows = [len(totals) - 1]
    while rows[-1]:
        rows.append(previous[rows[-1]])
    return np.array(rows[::-1])


def look_closer(sparse: np.ndarray, is_wanted: np.ndarray, look: Callable[[np.ndarray], np.ndarray]) -> None:
    """Call `look` with the rows of each round. It returns their (queries, rows) similarities.

    Only rows that are `is_wanted` are added. A query's rows depend on no other query, and on nothing seen earlier.
    """
    first = look(sparse)
    scores = np.full((len(first), len(is_wanted)), np.nan)
    scores[:, sparse] = first
    gaps = np.count_nonzero(is_wanted[sparse])
    rounds: list[Callable[[np.ndarray, np.ndarray], np.ndarray]] = [
        partial(_halving, count=min(round(share * gaps) + 1, _MOST_HALVED)) for share in _HALVED_SHARES
    ]
    for choose in (*rounds, _around_peaks):
        chosen = [choose(own, is_wanted) for own in scores]
        if len(rows := np.unique(np.concatenate(chosen))):
            for own, own_rows, found in zip(scores, chosen, look(rows), strict=True):
                own[own_rows] = found[np.searchsorted(rows, own_rows)]


def smooth_curve(rows: np.ndarray, scores: np.ndarray, count: int) -> np.ndarray:
    """A score for each of `count` rows: interpolated, and then the mean of three, since one row alone is noisy."""
    curve = np.interp(np.arange(-1, count + 1), rows, scores)
    return (curve[:-2] + curve[1:-1] + curve[2:]) / 3


def interpolate(numbers: np.ndarray, rows: np.ndarray, spans_seconds: np.ndarray) -> Timeline:
    """The timeline up to the last of these rising row numbers. A missing row leans to its nearer neighbour."""
    count = numbers[-1] + 1
    places = np.interp(np.arange(count), numbers, np.arange(len(numbers)))
    before, share = places.astype(int), (places % 1).astype(np.float32)[:, None]
    share = share**2 / (share**2 + (1 - share) ** 2)
    filled = (1 - share) * rows[before] + share * rows[np.minimum(before + 1, len(rows) - 1)]
    return Timeline(filled, spans_seconds[:count], float(spans_seconds[count - 1, 1]))


def _earliest_predecessors(cuts: np.ndarray, count: int) -> np.ndarray:
    """For each row, the earliest that may come before it in the coarse pass."""
    earliest, before = np.zeros(count, int), np.searchsorted(cuts, cuts - _MOST_ROWS_BETWEEN_CUTS) - 1
    earliest[cuts] = np.where(before >= 0, cuts[before], 0)
    return np.maximum(np.maximum.accumulate(earliest), np.arange(count) - _LONGEST_GAP_ROWS)


def _halving(scores: np.ndarray, is_wanted: np.ndarray, count: int) -> np.ndarray:
    """The middles of the gaps most likely to hide a peak: the long ones between high scores."""
    seen = np.flatnonzero(~np.isnan(scores))
    left, right, missing = scores[seen[:-1]], scores[seen[1:]], np.diff(seen) - 1
    middles = (seen[:-1] + seen[1:]) // 2
    promise = 0.7 * np.maximum(left, right) + 0.3 * np.minimum(left, right) + 0.5 * np.log(np.maximum(missing, 1))
    is_open = (missing > 0) & is_wanted[middles]
    return middles[is_open][np.argsort(-promise[is_open], kind="stable")[:count]]


def _around_peaks(scores: np.ndarray, is_wanted: np.ndarray) -> np.ndarray:
    seen = np.flatnonzero(~np.isnan(scores))
    curve, is_near = smooth_curve(seen, scores[seen], len(scores)), np.zeros(len(scores), bool)
    for reach in _REACH_ROWS:
        peak = int(np.where(is_wanted & ~is_near, curve, -np.inf).argmax())
        is_near[max(0, peak - reach) : peak + reach + 1] = True
    return np.flatnonzero(is_near & is_wanted & np.isnan(scores))
