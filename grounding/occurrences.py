"""From a model's ranked guesses to each occurrence of a query, once."""

import numpy as np

from grounding.moments import Answer, Moment
from grounding.samples import Timeline

_LEAST_LEVEL = 0.5
_SHARE_OF_PEAK = 0.4
# Of the best moment's score, the share that another needs when the model has no similarity to go by.
_SHARE_OF_BEST = 0.5


def every_occurrence(timeline: Timeline, answer: Answer) -> tuple[Moment, ...]:
    """Moments that don't overlap, best first. The model should have been asked for many."""
    if answer.found is None or not answer.curves:
        return _distinct(answer.moments)
    if not answer.found:
        return ()
    curve, spans = next(iter(answer.curves.values())), timeline.spans_seconds
    levels = np.interp(spans.mean(axis=1), curve.times_seconds, curve.values)
    fits = levels >= min(levels.max(), max(_LEAST_LEVEL, _SHARE_OF_PEAK * levels.max()))
    runs = np.flatnonzero(np.diff(fits, prepend=False, append=False)).reshape(-1, 2)
    best = answer.moments[0].score
    moments = [
        Moment(
            float(spans[first, 0]), float(spans[stop - 1, 1]), best * np.exp(levels[first:stop].max() - levels.max())
        )
        for first, stop in runs
    ]
    return tuple(sorted(moments, key=lambda moment: -moment.score))


def _distinct(moments: tuple[Moment, ...]) -> tuple[Moment, ...]:
    """The likely moments, less those that overlap or touch a better one."""
    kept: list[Moment] = []
    for moment in moments:
        is_new = all(
            moment.start_seconds > other.end_seconds or moment.end_seconds < other.start_seconds for other in kept
        )
        if is_new and moment.score >= _SHARE_OF_BEST * moments[0].score:
            kept.append(moment)
    return tuple(kept)
