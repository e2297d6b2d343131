"""From a model's ranked guesses to each occurrence of a query, once.

A shot holds an occurrence if its similarity peaks high enough. The occurrence then lasts for as long as the similarity
stays above a lower level, so that its ups and downs don't break it up, and those that touch are one.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from grounding.moments import Answer, Moment
from grounding.samples import Timeline
from grounding.zero_shot import unit

# Similarities are in spreads. A peak must reach this level, and this share of the video's highest.
_LEAST_PEAK = 1.75
_SHARE_OF_HIGHEST = 0.6
# Chance matches get higher in a longer video. So when the model says "not found", it takes more to overrule it.
_SHORT_SECONDS = 60.0
_LEVEL_PER_LOG_LENGTH = 0.4
# It takes less where the rest of the video is plainly something else: this share of a median below 0 is taken off.
_BASELINE_SHARE = 0.5
# A picture in another shot that is much like the best one needs only this share: both likely show the same thing.
_ALIKE_COSINE = 0.8
_SHARE_WHEN_ALIKE = 0.7
# Of its shot's peak, the share above which an occurrence goes on.
_SHARE_OF_PEAK = 0.5
# Within a shot, a dip or an end of up to this long belongs to the occurrence beside it.
_LONGEST_DIP_SECONDS = 3.0
# Rows less alike than this lie in different shots, also where no cut is on record.
_LEAST_COSINE = 0.7
# A logistic regression from a peak to "IoU over 0.5", as benchmarks.occurrences fits it on the val split.
_SCORE_WEIGHT = 0.97
_SCORE_BIAS = -1.48

# Of the best moment's score, the share that another needs when the model has no similarity to go by.
_SHARE_OF_BEST = 0.5


def every_occurrence(timeline: Timeline, answer: Answer) -> tuple[Moment, ...]:
    """Moments that don't touch, best first. The model should have been asked for many."""
    if answer.found is None or not answer.curves:
        return _distinct(answer.moments)
    curve, spans = next(iter(answer.curves.values())), timeline.spans_seconds
    levels = np.interp(spans.mean(axis=1), curve.times_seconds, curve.values)
    highest = levels[best := levels.argmax()]
    # `found` weighs how much of the video fits, so it says no to a brief shot that is plainly right.
    allowance = _LEVEL_PER_LOG_LENGTH * np.log(max(1.0, timeline.duration_seconds / _SHORT_SECONDS))
    allowance += _BASELINE_SHARE * min(0.0, float(np.median(levels)))
    if not answer.found and highest < _LEAST_PEAK + allowance:
        return ()
    least_peak = max(_LEAST_PEAK, _SHARE_OF_HIGHEST * highest)
    rows = unit(timeline.rows)
    inside = np.zeros(len(levels), bool)
    for shot in _shots(timeline, rows):
        is_alike = (rows[shot] @ rows[best] >= _ALIKE_COSINE) & (not shot.start <= best < shot.stop)
        is_peak = levels[shot] >= np.minimum(highest, least_peak * np.where(is_alike, _SHARE_WHEN_ALIKE, 1))
        if is_peak.any():
            inside[shot] = _within_shot(levels[shot], spans[shot], is_peak)
    moments = []
    for run in _runs(inside):
        odds = _SCORE_WEIGHT * levels[run].max() + _SCORE_BIAS
        moments.append(
            Moment(float(spans[run.start, 0]), float(spans[run.stop - 1, 1]), float(1 / (1 + np.exp(-odds))))
        )
    return tuple(sorted(moments, key=lambda moment: -moment.score))


def _shots(timeline: Timeline, rows: np.ndarray) -> Iterator[slice]:
    is_cut = np.einsum("td,td->t", rows[:-1], rows[1:]) < _LEAST_COSINE
    if timeline.shot_boundaries_seconds is not None:
        is_cut |= np.diff(np.searchsorted(timeline.shot_boundaries_seconds, timeline.spans_seconds.mean(axis=1))) > 0
    return itertools.starmap(slice, itertools.pairwise([0, *np.flatnonzero(is_cut) + 1, len(rows)]))


def _within_shot(levels: np.ndarray, spans_seconds: np.ndarray, is_peak: np.ndarray) -> np.ndarray:
    inside = is_peak | (levels >= _SHARE_OF_PEAK * levels.max())
    for dip in _runs(~inside):
        inside[dip] = spans_seconds[dip.stop - 1, 1] - spans_seconds[dip.start, 0] <= _LONGEST_DIP_SECONDS
    for run in _runs(inside):
        inside[run] = is_peak[run].any()
    return inside


def _runs(mask: np.ndarray) -> list[slice]:
    return [slice(*ends) for ends in np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)]


def _distinct(moments: tuple[Moment, ...]) -> tuple[Moment, ...]:
    """The likely moments, less those that overlap or touch a better one."""
    kept: list[Moment] = []
    for moment in moments:
        start, end = moment.start_seconds, moment.end_seconds
        is_new = all(start > other.end_seconds or end < other.start_seconds for other in kept)
        if is_new and (not kept or moment.score >= _SHARE_OF_BEST * kept[0].score):
            kept.append(moment)
    return tuple(kept)
