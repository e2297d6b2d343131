import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.errors import GroundingError
from grounding.models.pooling import pool
from grounding.samples import Timeline

rows_counts = st.integers(1, 700)
durations = st.floats(0.01, 20_000)


def random_timeline(count, duration=60.0):
    return Timeline.evenly(np.random.default_rng(count).normal(size=(count, 3)).astype(np.float32), duration)


@given(rows_counts, st.integers(1, 300), durations, st.sampled_from(["mean", "msat", "ablr"]))
def test_clips_cover_the_video_in_order(count, clips, duration, rule):
    result = pool(random_timeline(count, duration), rule, clips)
    assert result.rows.shape == (clips + (rule == "msat"), 3)
    assert result.rows.dtype == np.float32
    assert np.isfinite(result.rows).all()
    starts, ends = result.spans_seconds.T
    assert [*starts, duration] == pytest.approx([0, *ends])


@given(rows_counts, st.integers(1, 64), durations)
def test_mean_is_the_mean_over_time_also_with_fewer_rows_than_clips(count, clips, duration):
    timeline = random_timeline(count, duration)
    expected = timeline.rows.repeat(clips, axis=0).reshape(clips, count, 3).mean(axis=1)
    assert pool(timeline, "mean", clips).rows == pytest.approx(expected, abs=1e-4)


def test_mean_follows_the_spans_and_fills_gaps_with_the_nearest_row():
    spans = np.array([[0.0, 1.5], [1.5, 2.0], [8.0, 8.5]])
    timeline = Timeline(np.array([[4.0], [8.0], [1.0]], dtype=np.float32), spans, 12.0)
    assert pool(timeline, "mean", 6).rows[:, 0].tolist() == [5, 8, 8, 1, 1, 1]


@given(rows_counts, st.sampled_from([16, 32, 128]))
def test_msat_rule_step_by_step(count, clips):
    timeline = random_timeline(count)
    unit = timeline.rows / np.linalg.norm(timeline.rows, axis=1, keepdims=True)
    bins = []
    for index in range(256):
        left, right = min(round(index * count / 256), count - 1), round((index + 1) * count / 256)
        bins.append(unit[left:right].mean(axis=0) if left < right else unit[left])
    window = 256 // clips
    padded = np.pad(bins, ((window // 2, window // 2), (0, 0)))
    expected = np.array([padded[index * window : (index + 1) * window].mean(axis=0) for index in range(clips + 1)])
    assert pool(timeline, "msat", clips).rows == pytest.approx(expected, abs=1e-5)


@given(rows_counts, st.sampled_from([8, 128, 256]))
def test_ablr_rule_step_by_step(count, clips):
    timeline = random_timeline(count)
    expected = [timeline.rows[i * count // clips : (i + 1) * count // clips + 1].mean(axis=0) for i in range(clips)]
    assert pool(timeline, "ablr", clips).rows == pytest.approx(np.array(expected), abs=1e-5)


def test_none_changes_nothing_and_an_unknown_rule_is_refused():
    timeline = random_timeline(5)
    assert pool(timeline, "none", 2) is timeline
    with pytest.raises(GroundingError, match="mean, msat, ablr, none"):
        pool(timeline, "max", 2)
