import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from extractors.backbones.skipping import Blender, plan_rows


def rows_for(greys, batch_size=4):
    """The rows, and how many were computed, for flat frames and a backbone whose row is the frame's grey."""
    frames = [np.full((20, 17, 3), grey, np.uint8) for grey in greys]
    spans = np.arange(len(greys))[:, None] + [0, 1]
    plans, blender = list(plan_rows(zip(frames, spans, strict=True), batch_size)), Blender()
    assert np.array_equal([span for plan in plans for span in plan.spans_seconds], spans)
    rows = np.concatenate([blender(plan, np.float32(plan.frames)[:, 0, 0, :1]) for plan in plans])
    assert rows.dtype == np.float32
    return rows[:, 0], sum(len(plan.frames) for plan in plans)


def test_a_slow_change_costs_every_third_frame():
    greys = np.arange(31) * 5
    rows, computed = rows_for(greys)
    assert computed == 11
    assert np.abs(rows - greys).max() < 2.1


def test_cuts_and_single_frames_stay_where_they_are():
    greys = [0] * 5 + [200] * 3 + [100] + [200] * 4 + [50] + [250] * 2
    rows, computed = rows_for(greys)
    assert np.allclose(rows, greys, atol=0.01)
    assert computed < len(greys) / 1.5


@given(st.lists(st.integers(0, 255), min_size=1, max_size=30), st.integers(1, 9))
def test_every_row_is_near_its_frame_whatever_the_batch(greys, batch_size):
    rows, _ = rows_for(greys, batch_size)
    assert np.array_equal(rows, rows_for(greys, 100)[0])
    assert np.abs(rows - greys).max() < 0.125 * 255
