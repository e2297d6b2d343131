from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.moments import iou, nms

spans = st.tuples(st.integers(0, 30), st.integers(0, 30))


@given(spans, spans, st.floats(0.01, 100), st.floats(0, 1000))
def test_iou_is_shared_time_over_all_time_at_any_scale_and_offset(first, second, scale, offset):
    a, b = set(range(*first)), set(range(*second))
    expected = len(a & b) / max(len(a | b), 1)
    assert iou(first, second) == iou(second, first) == pytest.approx(expected)
    assert iou(np.multiply(first, scale) + offset, np.multiply(second, scale) + offset) == pytest.approx(expected)


@given(st.lists(st.tuples(spans, st.integers(0, 9)), max_size=30), st.floats(0, 1), st.integers(1, 8))
def test_nms_keeps_the_best_and_drops_only_what_a_better_one_hides(scored, threshold, top):
    moments = nms(
        np.array([span for span, _ in scored]).reshape(-1, 2), np.array([score for _, score in scored]), threshold, top
    )
    kept = [((moment.start_seconds, moment.end_seconds), moment.score) for moment in moments]
    assert len(kept) <= top
    assert all(span[0] < span[1] and (span, score) in scored for span, score in kept)
    for (better, high), (worse, low) in combinations(kept, 2):
        assert high >= low
        assert iou(better, worse) <= threshold
    for span, score in scored:
        if span[0] < span[1] and (span, score) not in kept:
            hidden = any(high >= score and iou(better, span) > threshold for better, high in kept)
            assert hidden or (len(kept) == top and score <= kept[-1][1])
