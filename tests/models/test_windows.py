from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from grounding.models.base import ModelSettings
from grounding.models.windows import answer, draw_sample, window_spans
from grounding.moments import Answer, Curve, Moment, iou
from grounding.samples import Query, Sample, Timeline
from tests.support.models import SIZES, make_model, make_samples, pooled, total_loss


class Marked:
    """Answers with each run of marked clips, and scores a part of a moment above the whole, as a real model may."""

    def __init__(self, **settings):
        self.settings = ModelSettings(**settings)
        self.batches = []

    def predict(self, samples, top):
        self.batches.append(samples)
        answers = []
        for sample in samples:
            spans, values = sample.timeline.spans_seconds, sample.timeline.rows[:, 0]
            runs = np.flatnonzero(np.diff(values > 0.5, prepend=False, append=False)).reshape(-1, 2)
            moments = tuple(Moment(spans[first, 0], spans[stop - 1, 1], 1 / (stop - first)) for first, stop in runs)
            answers.append(Answer(moments[:top], curves={"mark": Curve(spans.mean(axis=1), values)}))
        return answers


def marked_sample(seconds, *spans):
    rows = np.zeros((seconds, 1), dtype=np.float32)
    for start, end in spans:
        rows[start:end] = 1
    return Sample(Timeline.evenly(rows, float(seconds)), Query())


@given(st.floats(0.1, 5000), st.floats(10, 300))
def test_windows_cover_the_video_and_overlap_by_half(duration, window):
    spans = window_spans(duration, window)
    assert (spans[0][0], spans[-1][1]) == (0, pytest.approx(duration))
    assert [end - start for start, end in spans] == pytest.approx([min(window, duration)] * len(spans))
    assert all(0 < later[0] - earlier[0] <= window / 2 + 1e-9 for earlier, later in pairwise(spans))
    assert len(spans) <= 2 * duration / window + 1


@given(st.integers(0, 590))
def test_a_moment_is_found_once_and_whole_wherever_the_window_edges_fall(start):
    model = Marked(clips=40, window_seconds=40)
    (found,) = answer(model, [marked_sample(600, (start, start + 10))], top=5)
    assert [(moment.start_seconds, moment.end_seconds) for moment in found.moments] == [(start, start + 10)]
    curve = found.curves["mark"]
    assert curve.times_seconds.tolist() == pytest.approx(np.arange(600) + 0.5)
    assert np.flatnonzero(curve.values).tolist() == list(range(start, start + 10))


def test_a_moment_that_happens_twice_in_three_hours_is_returned_twice_from_small_batches():
    model = Marked(clips=60, window_seconds=60)
    (found,) = answer(model, [marked_sample(10_800, (100, 108), (9000, 9012))], top=5)
    assert [(moment.start_seconds, moment.end_seconds) for moment in found.moments] == [(100, 108), (9000, 9012)]
    assert max(map(len, model.batches)) <= 32


def test_queries_on_one_video_share_its_clips_and_keep_their_order():
    model = Marked(clips=10)
    first, second = marked_sample(100, (10, 30)), marked_sample(50, (25, 50))
    found = answer(model, [first, second, first], top=1)
    assert [each.moments[0].start_seconds for each in found] == [10, 25, 10]
    assert len({id(sample.timeline) for batch in model.batches for sample in batch}) == 2


def test_a_model_that_pools_nothing_gets_whole_timelines():
    model = Marked(pooling="none", window_seconds=10)
    sample = marked_sample(100, (10, 30))
    answer(model, [sample], top=1)
    assert model.batches[0][0].timeline is sample.timeline


def test_a_video_that_fits_one_window_is_answered_as_a_whole():
    model = make_model("msat", window_seconds=100).eval()
    samples = make_samples()
    direct = model.predict(pooled(model, samples), 3)
    assert [each.moments for each in answer(model, samples, 3)] == [each.moments for each in direct]


@given(st.integers(1, 200), st.sampled_from([0, 5.5, 40]), st.data())
def test_in_a_training_window_the_truth_follows_the_moments_rows(seconds, window, data):
    first = data.draw(st.integers(0, seconds - 1))
    truth = (first, data.draw(st.integers(first + 1, seconds)))
    sample, rng = replace(marked_sample(seconds, truth), truth=(truth,)), np.random.default_rng(0)
    for _ in range(10):
        drawn = draw_sample(sample, ModelSettings(pooling="none", window_seconds=window), rng)
        marked = drawn.timeline.spans_seconds[drawn.timeline.rows[:, 0] == 1]
        assert drawn.timeline.duration_seconds == pytest.approx(min(window or seconds, seconds))
        if drawn.truth:
            assert drawn.truth == (pytest.approx((marked[0, 0], marked[-1, 1]), abs=1e-6),)
        else:
            assert window and np.diff(marked).sum() == pytest.approx(0)


def test_some_training_windows_of_a_long_video_lack_the_moment():
    sample, rng = replace(marked_sample(3600), truth=((1000, 1010),)), np.random.default_rng(0)
    drawn = [draw_sample(sample, ModelSettings(window_seconds=60), rng) for _ in range(200)]
    assert 30 < sum(not each.truth for each in drawn) < 70
    assert {each.timeline.rows.shape for each in drawn} == {(32, 1)}


def test_msat_trained_on_windows_finds_a_short_moment_in_an_hour():
    rng = np.random.default_rng(0)

    def video(seconds):
        rows = rng.normal(scale=0.3, size=(seconds, SIZES.feature)).astype(np.float32)
        start, length = int(rng.integers(seconds - 12)), int(rng.integers(6, 12))
        rows[start : start + length, :4] += 1
        return Sample(Timeline.evenly(rows, seconds), Query(np.array([2, 3])), ((start, start + length),))

    model = make_model("msat", clips=16, layers=1, window_seconds=32, position_period=6.3, mask_probability=0)
    samples = [video(200) for _ in range(40)]
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-3, fused=True)
    for _ in range(250):
        batch = [draw_sample(samples[index], model.settings, rng) for index in rng.integers(40, size=12)]
        optimizer.zero_grad()
        total_loss(model.losses(batch)).backward()
        optimizer.step()

    hours = [video(3600) for _ in range(3)]
    with torch.inference_mode():
        for sample, found in zip(hours, answer(model.eval(), hours, 1), strict=True):
            assert iou((found.moments[0].start_seconds, found.moments[0].end_seconds), sample.truth[0]) > 0.5
