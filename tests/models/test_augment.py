import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.models.augment import draw_sample
from grounding.models.base import ModelSettings
from grounding.models.pooling import pool
from grounding.samples import Query, Sample, Timeline

UNPOOLED = ModelSettings(pooling="none")


def video(number, seconds, *truth):
    """Each row says which video it is from, and whether it lies in a true moment."""
    rows = np.zeros((seconds, 2), dtype=np.float32)
    rows[:, 0] = number
    for start, end in truth:
        rows[start:end, 1] = 1
    return Sample(Timeline.evenly(rows, float(seconds)), Query(), truth)


def own_moment_seconds(sample, number):
    rows = sample.timeline.rows
    return sample.timeline.spans_seconds[(rows[:, 0] == number) & (rows[:, 1] == 1)]


@st.composite
def videos(draw):
    made = []
    for number in range(draw(st.integers(1, 4))):
        seconds = draw(st.integers(1, 200))
        start = draw(st.integers(0, seconds - 1))
        made.append(video(number, seconds, (start, draw(st.integers(start + 1, seconds)))))
    return made


@given(videos(), st.sampled_from([0, 5.5, 40]), st.sampled_from([0.0, 1.0]))
def test_the_truth_follows_the_moments_rows(samples, window, augment):
    rng = np.random.default_rng(0)
    for _ in range(10):
        drawn = draw_sample(samples, 0, ModelSettings(pooling="none", window_seconds=window), augment, rng)
        spans = own_moment_seconds(drawn, 0)
        assert drawn.timeline.duration_seconds <= (window or 200) + 1e-9
        if drawn.truth:
            ((start, end),) = drawn.truth
            assert 0 <= start < end <= drawn.timeline.duration_seconds
            assert (start, end) == pytest.approx((spans[0, 0], spans[-1, 1]), abs=1.5 if window and augment else 1e-6)
        else:
            assert window
            assert np.diff(spans).sum() == pytest.approx(0)


def test_moments_move_everywhere_within_and_between_videos():
    samples = [video(number, 60, (10, 20)) for number in range(10)]
    rng = np.random.default_rng(0)
    drawn = [draw_sample(samples, 0, UNPOOLED, 1.0, rng) for _ in range(400)]
    assert np.histogram([sample.truth[0][0] for sample in drawn], bins=5, range=(0, 50))[0].min() > 40
    assert {len(set(sample.timeline.rows[:, 0])) for sample in drawn} == {1, 2, 3}
    assert {sample.timeline.duration_seconds for sample in drawn} == {60}


def test_a_second_true_moment_never_stays_behind_unlabelled():
    rng = np.random.default_rng(0)
    samples = [video(0, 60, (5, 10), (30, 40))]
    for _ in range(20):
        drawn = draw_sample(samples, 0, UNPOOLED, 1.0, rng)
        assert len(own_moment_seconds(drawn, 0)) == np.diff(drawn.truth).sum()


def test_some_windows_of_a_long_video_lack_the_moment():
    rng = np.random.default_rng(0)
    samples = [video(0, 3600, (1000, 1010))]
    drawn = [draw_sample(samples, 0, ModelSettings(window_seconds=60), 0.0, rng) for _ in range(200)]
    assert 30 < sum(not sample.truth for sample in drawn) < 70
    assert {sample.timeline.rows.shape for sample in drawn} == {(32, 2)}


def test_without_augmentation_or_windows_a_sample_is_only_pooled():
    sample = video(0, 50, (5, 10))
    drawn = draw_sample([sample], 0, ModelSettings(), 0.0, np.random.default_rng(0))
    assert drawn.truth == sample.truth
    assert np.array_equal(drawn.timeline.rows, pool(sample.timeline, "mean", 32).rows)
