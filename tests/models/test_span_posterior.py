"""The small presets' start from the labels, and what they learn from there."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from grounding.evaluation.baselines import best_fixed_span
from grounding.models import windows
from grounding.models.base import Priors
from grounding.moments import iou
from grounding.samples import FIRST_WORD_ID, FOLDS, Query, Sample, Timeline
from tests.support.models import SIZES, make_model, make_samples, pooled, total_loss

both_models = pytest.mark.parametrize("name", ["msat", "ablr"])
LOOKS = np.random.default_rng(0).normal(size=(8, SIZES.feature))


def scenes(videos, seed, in_folds=False):
    """Videos of four 10 s scenes. Each look has a word, which is the query for it."""
    rng, samples = np.random.default_rng(seed), []
    for video in range(videos):
        looks = rng.permutation(len(LOOKS))[:4]
        rows = LOOKS[looks].repeat(10, axis=0) + 0.3 * rng.normal(size=(40, SIZES.feature))
        timeline, fold = Timeline.evenly(rows.astype(np.float32), 40.0), video % FOLDS if in_folds else None
        for place, look in enumerate(looks):
            query = Query(np.array([FIRST_WORD_ID + look]), fold=fold)
            samples.append(Sample(timeline, query, ((10.0 * place, 10.0 * place + 10),)))
    return samples


def started(name, samples, sizes=SIZES, **changes):
    model = make_model(name, sizes, span_posterior=True, standardize=True, **changes)
    model.start_from(Priors(samples))
    return model


def best_spans(model, samples):
    with torch.inference_mode():
        answers = windows.answer(model.eval(), samples, 1)
    return np.array([(answer.moments[0].start_seconds, answer.moments[0].end_seconds) for answer in answers])


@both_models
@pytest.mark.parametrize("count", [1, 3, 40])
def test_untrained_it_answers_with_the_best_fixed_span(name, count):
    training, others = make_samples([3] * count, seed=count), make_samples(seed=99)
    fixed = best_fixed_span([each.truth for each in training], [each.timeline.duration_seconds for each in training])
    expected = np.outer([each.timeline.duration_seconds for each in others], fixed)
    assert best_spans(started(name, training), others) == pytest.approx(expected)


@pytest.mark.parametrize(("name", "word_vector"), [("msat", SIZES.word_vector), ("ablr", 0)])
def test_a_few_steps_find_moments_in_new_videos(name, word_vector):
    training, others = scenes(15, seed=1, in_folds=True), scenes(5, seed=2)
    model = started(name, training, replace(SIZES, word_vector=word_vector))
    truths = [each.truth[0] for each in others]
    assert iou(best_spans(model, others), truths).mean() < 0.3
    optimizer, batch = torch.optim.Adam(model.train().parameters(), lr=2e-2), pooled(model, training[:20])
    for _ in range(12):
        optimizer.zero_grad()
        total_loss(model.losses(batch)).backward()
        optimizer.step()
    assert iou(best_spans(model, others), truths).mean() > 0.8


def test_a_training_query_goes_through_a_map_that_never_saw_its_video():
    training = scenes(10, seed=1, in_folds=True)
    relabelled = [replace(each, truth=((0.0, 5.0),)) if each.query.fold == 0 else each for each in training]
    curves = []
    for samples in (training, relabelled):
        model = started("msat", samples)
        batch = pooled(model, training[:8])
        curves.append(model.posterior.read(batch, model.network).cosines)
    assert torch.allclose(curves[0][:4], curves[1][:4], atol=1e-4)
    assert not torch.allclose(curves[0][4:], curves[1][4:], atol=1e-2)


def test_the_maps_are_the_same_after_the_number_of_threads_was_set():
    # Every training and answer sets it. This has its own process, since a fault here can hang.
    script = """
import torch
from tests.support.models import make_model

maps = []
for threads in (1, 2):
    torch.set_num_threads(threads)
    maps.append(make_model("msat", span_posterior=True).posterior.alignment.maps)
torch.testing.assert_close(*maps)
"""
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr


def test_the_window_that_holds_the_moment_wins():
    model = started("msat", scenes(15, seed=1, in_folds=True), window_seconds=40)
    rows = LOOKS[[1, 2, 3, 4] * 5 + [0] + [1, 2, 3, 4] * 2].repeat(10, axis=0).astype(np.float32)
    ((start, end),) = best_spans(model, [Sample(Timeline.evenly(rows, 290.0), Query(np.array([FIRST_WORD_ID])))])
    assert 160 <= start < end <= 250
