"""From a model's answer to each occurrence of a query, once.

An occurrence has a peak of similarity that fits, and ends where the similarity has fallen well below that peak, with or
without a cut. How far it must fall depends on the video, since a fixed camera's curve varies little.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from grounding.arrays import runs, unit
from grounding.moments import Answer, Moment
from grounding.samples import Timeline
from grounding.zero_shot.decision import RuleAnswer
from grounding.zero_shot.relevance import least_level

# The fall is half the way down to the video's low similarities, but more than its changes from step to step.
_SHARE_OF_RANGE, _LOW_QUANTILE = 0.5, 0.1
_LEAST_FALL, _FALL_PER_CHANGE = 0.2, 2.0
# A peak lies within this share of the fall from the video's highest.
_PEAKS_WITHIN = 0.7
# Within a shot, a dip of up to this long belongs to the occurrence beside it.
_LONGEST_DIP_SECONDS = 3.0
# Rows less alike than this lie in different shots, also where no cut is on record.
_LEAST_COSINE = 0.7

# Of the best moment's score, the share that another needs where there is no similarity curve to go by.
_SHARE_OF_BEST = 0.5


def every_occurrence(timeline: Timeline, answer: Answer, searched_seconds: float) -> tuple[Moment, ...]:
    """Moments that don't touch, best first. A model without a similarity curve should have been asked for many."""
    if not isinstance(answer, RuleAnswer):
        is_judged = any(moment.fits is not None for moment in answer.moments)
        return tuple(moment for moment in answer.moments if moment.fits) if is_judged else _distinct(answer.moments)
    curve, relevance, spans = answer.curves["similarity"], answer.relevance, timeline.spans_seconds
    similarities, levels = (
        np.interp(spans.mean(axis=1), curve.times_seconds, own) for own in (curve.values, relevance.levels)
    )
    change = np.median(np.abs(np.diff(curve.values))) if len(curve.values) > 1 else 0.0
    highest, low = similarities.max(), np.quantile(similarities, _LOW_QUANTILE)
    fall = max(_SHARE_OF_RANGE * (highest - low), _LEAST_FALL + _FALL_PER_CHANGE * change)
    # A level also counts the footage around it, so the peak must show the thing by itself as well.
    is_peak = similarities >= max(highest - _PEAKS_WITHIN * fall, least_level(0, relevance.constants))
    is_peak &= levels >= least_level(searched_seconds, relevance.constants)

    inside = np.zeros(len(spans), bool)
    for shot in _shots(timeline, unit(timeline.rows)):
        inside[shot] = similarities[shot] >= similarities[shot].max() - fall
        for dip in _runs(~inside[shot], shot.start):
            is_short = spans[dip.stop - 1, 1] - spans[dip.start, 0] <= _LONGEST_DIP_SECONDS
            inside[dip] = is_short and dip.start > 0 and dip.stop < len(spans)
        for run in _runs(inside[shot], shot.start):
            inside[run] = is_peak[run].any()
    moments = [
        relevance.moment(
            (float(spans[run.start, 0]), float(spans[run.stop - 1, 1])), levels[run].max(), searched_seconds
        )
        for run in _runs(inside)
    ]
    return tuple(sorted(moments, key=lambda moment: -moment.score))


def fitting_moments(answer: Answer) -> Answer:
    """For moments that are distinct already, such as a text's: those that fit, and score nearly as well as the best."""
    least = _SHARE_OF_BEST * max((moment.score for moment in answer.moments), default=0)
    return replace(answer, moments=tuple(moment for moment in answer.moments if moment.fits and moment.score >= least))


def _shots(timeline: Timeline, rows: np.ndarray) -> Iterator[slice]:
    is_cut = np.einsum("td,td->t", rows[:-1], rows[1:]) < _LEAST_COSINE
    if timeline.shot_boundaries_seconds is not None:
        is_cut |= np.diff(np.searchsorted(timeline.shot_boundaries_seconds, timeline.spans_seconds.mean(axis=1))) > 0
    return itertools.starmap(slice, itertools.pairwise([0, *np.flatnonzero(is_cut) + 1, len(rows)]))


def _runs(mask: np.ndarray, offset: int = 0) -> list[slice]:
    return [slice(*ends) for ends in offset + runs(mask)]


def _distinct(moments: tuple[Moment, ...]) -> tuple[Moment, ...]:
    """The likely moments, less those that overlap or touch a better one."""
    kept: list[Moment] = []
    for moment in moments:
        start, end = moment.start_seconds, moment.end_seconds
        is_new = all(start > other.end_seconds or end < other.start_seconds for other in kept)
        if is_new and (not kept or moment.score >= _SHARE_OF_BEST * kept[0].score):
            kept.append(moment)
    return tuple(kept)
