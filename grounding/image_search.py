"""Moments that look like a picture: the runs of rows around the peaks of their cosine with its row."""

import numpy as np

from grounding.arrays import sigmoid, unit
from grounding.moments import Answer, Curve, Moment
from grounding.samples import Timeline

# Chosen for SigLIP 2 on the splices' validation split. benchmarks/image_search.py shows the cosines.
_FOUND_COSINE = 0.87
_SCORE_SLOPE = 30.0
# A moment goes on for as long as the cosine stays this near its peak.
_LARGEST_DROP = 0.2


def find_image(timeline: Timeline, row: np.ndarray, top: int) -> Answer:
    cosines = (unit(timeline.rows) @ unit(row)).astype(np.float64)
    free, moments = cosines.copy(), list[Moment]()
    while len(moments) < top and np.isfinite(best := free[peak := int(free.argmax())]):
        stops = np.flatnonzero(free < best - _LARGEST_DROP)
        first, stop = stops[stops < peak].max(initial=-1) + 1, stops[stops > peak].min(initial=len(free))
        score = sigmoid(_SCORE_SLOPE * (best - _FOUND_COSINE))
        start, end = timeline.spans_seconds[first, 0], timeline.spans_seconds[stop - 1, 1]
        moments.append(Moment(float(start), float(end), float(score), fits=bool(best >= _FOUND_COSINE)))
        free[first:stop] = -np.inf
    curves = {"similarity": Curve(timeline.spans_seconds.mean(axis=1), cosines)}
    return Answer(tuple(moments), bool(cosines.max() >= _FOUND_COSINE), curves)
