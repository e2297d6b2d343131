from dataclasses import replace

import numpy as np
import pytest
import torch

from grounding.errors import GroundingError
from grounding.models.base import Priors, Sizes
from grounding.models.guided import Guided
from grounding.samples import Query, Sample, Timeline
from grounding.zero_shot import ZeroShot
from grounding.zero_shot.constants import DEFAULT
from tests.support.towers import Towers, overlap, span

WIDTH = 64
SIZES = Sizes(WIDTH, sentence=WIDTH, bank=100)


def started(towers, samples=(), **changes):
    torch.manual_seed(0)
    model = Guided(Guided.Settings(**changes), SIZES)
    model.start_from(Priors(samples, bank_vectors=towers.bank))
    return model


def train(model, samples, steps):
    optimizer = torch.optim.Adam(model.train().parameters(), 2e-2)
    for step in range(steps):
        optimizer.zero_grad()
        term = model.losses([samples[(4 * step + place) % len(samples)] for place in range(4)])["span"]
        (term.total / term.count).backward()
        optimizer.step()
    return model


def predict(model, samples, top=1):
    with torch.inference_mode():
        return model.eval().predict(samples, top)


def mean_iou(model, samples):
    return np.mean(
        [overlap(answer, each.truth[0]) for answer, each in zip(predict(model, samples), samples, strict=True)]
    )


def labelled(towers, videos, lead_seconds=0):
    """Five scenes a video, of which three are labelled, from `lead_seconds` before their cut."""
    samples = []
    for _ in range(videos):
        concepts, seconds = towers.concepts(5), towers.rng.integers(6, 12, size=5)
        timeline, cuts = towers.video(concepts, seconds), np.cumsum(seconds).tolist()
        for scene, vector in enumerate(towers.sentences(concepts[1:4])):
            samples.append(Sample(timeline, Query(vector=vector), ((cuts[scene] - lead_seconds, cuts[scene + 1]),)))
    return samples


def test_untrained_it_gives_the_zero_shot_answer():
    towers = Towers(WIDTH)
    samples = labelled(towers, 2)
    for sample, answer in zip(samples, predict(started(towers), samples, 3), strict=True):
        (expected,) = ZeroShot(towers.bank).answer(sample.timeline, sample.query.vector[None], 3)
        assert answer.found == expected.found
        assert list(map(span, answer.moments)) == list(map(span, expected.moments))
        assert answer.moments[0].score == pytest.approx(expected.moments[0].score, abs=1e-3)


def test_it_learns_where_a_user_puts_the_start():
    towers = Towers(WIDTH)
    training, unseen = labelled(towers, 12, lead_seconds=3), labelled(towers, 6, lead_seconds=3)
    model = started(towers, training)
    assert mean_iou(model, unseen) < 0.8
    assert mean_iou(train(model, training, 100), unseen) > 0.9


def test_it_learns_words_that_the_tower_does_not_know_and_still_finds_others():
    towers = Towers(WIDTH)
    looks, names = towers.concepts(8), towers.concepts(8)

    def jargon(videos):
        samples = []
        for _ in range(videos):
            shown = towers.rng.permutation(8)[:5]
            timeline = towers.video(looks[shown], [8] * 5)
            for place, vector in enumerate(towers.sentences(names[shown])):
                samples.append(Sample(timeline, Query(vector=vector), ((8.0 * place, 8.0 * place + 8),)))
        return samples

    training, unseen = jargon(12), jargon(6)
    model = started(towers, training)
    assert mean_iou(started(towers, training, learn_wording=False), unseen) < 0.5
    assert mean_iou(model, unseen) > 0.9
    assert np.mean([answer.found for answer in predict(model, unseen)]) > 0.8
    assert mean_iou(model, labelled(towers, 6)) > 0.8


def test_absent_queries_stay_unfound_after_training():
    towers = Towers(WIDTH)
    training, unseen = labelled(towers, 12), labelled(towers, 12)
    model = train(started(towers, training), training, 10)
    absent = [Sample(sample.timeline, other.query) for sample, other in zip(unseen, unseen[3:], strict=False)]
    assert all(answer.found for answer in predict(model, unseen))
    assert np.mean([answer.found for answer in predict(model, absent)]) < 0.3


def test_the_state_dict_holds_all_that_answers_need():
    towers = Towers(WIDTH)
    samples = labelled(towers, 5, lead_seconds=2)
    model, loaded = train(started(towers, samples), samples, 5), Guided(Guided.Settings(), SIZES)
    loaded.load_state_dict(model.state_dict())
    assert [each.moments for each in predict(loaded, samples, 3)] == [
        each.moments for each in predict(model, samples, 3)
    ]


def test_a_checkpoint_keeps_its_constants():
    model, loaded = started(Towers(WIDTH)), Guided(Guided.Settings(), SIZES)
    model.constants = replace(DEFAULT, relevance={**DEFAULT.relevance, "bias": 1.0})
    state = model.state_dict()
    loaded.load_state_dict(state)
    assert loaded.constants == model.constants


def test_losses_add_up_over_a_split_batch_and_a_window_without_the_moment_adds_nothing():
    towers = Towers(WIDTH)
    samples = labelled(towers, 2, lead_seconds=2)
    model = train(started(towers, samples, dropout=0), samples, 2)
    empty = Sample(samples[0].timeline, samples[4].query)
    whole, *parts = (model.losses(batch)["span"] for batch in (samples, samples[:2], samples[2:], [empty]))
    assert whole.total.item() == pytest.approx(sum(part.total.item() for part in parts), rel=1e-5)
    assert whole.count == sum(part.count for part in parts) == 6
    model.zero_grad()
    parts[-1].total.backward()
    assert all(parameter.grad is not None and not parameter.grad.any() for parameter in model.parameters())


@pytest.mark.parametrize(("rows", "seconds"), [(1, 0.2), (2, 200.0), (40, 4.0), (3600, 3600.0)])
def test_one_label_on_a_video_of_any_length_trains_and_answers(rows, seconds):
    towers = Towers(WIDTH)
    timeline = Timeline.evenly(towers.concepts(rows), seconds)
    samples = [Sample(timeline, Query(vector=towers.concepts(1)[0]), ((0.0, seconds / 3),))]
    model = train(started(towers, samples), samples, 1)
    assert all(tensor.isfinite().all() for tensor in model.state_dict().values())
    (moment,) = predict(model, samples)[0].moments
    assert 0 <= moment.start_seconds < moment.end_seconds <= seconds


def test_features_without_a_text_encoder_are_refused():
    with pytest.raises(GroundingError, match="text encoder"):
        Guided(Guided.Settings(), Sizes(4096))
