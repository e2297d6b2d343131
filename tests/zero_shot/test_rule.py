import itertools
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.arrays import unit
from grounding.errors import GroundingError
from grounding.moments import iou
from grounding.samples import Timeline
from grounding.zero_shot import ZeroShot, background_sentences
from grounding.zero_shot.decision import best_spans
from grounding.zero_shot.scenes import _sum_over_splits
from grounding.zero_shot.spans import Spans
from tests.support.towers import Towers, overlap, span

SECONDS = [8, 12, 4, 16, 8, 12]
TRUTH = list(itertools.pairwise(np.cumsum([0, *SECONDS])))


@pytest.mark.parametrize("stride", [0.1, 0.25, 0.5, 1, 2, 4])
@pytest.mark.parametrize(("width", "alignment"), [(64, 0.2), (128, 0.35), (512, 1.0)])
def test_every_scene_is_found_at_any_stride_and_cosine_scale(stride, width, alignment):
    towers = Towers(width, alignment)
    concepts = towers.concepts(6)
    answers = ZeroShot(towers.bank).answer(towers.video(concepts, SECONDS, stride), towers.sentences(concepts), 3)
    assert [answer.found for answer in answers] == [True] * 6
    assert min(map(overlap, answers, TRUTH)) > 0.95


@pytest.mark.parametrize("seconds", [2, 25, 90, 400])
def test_a_moment_may_have_any_length(seconds):
    towers = Towers()
    concepts = towers.concepts(101)
    timeline = towers.video(concepts, [10] * 50 + [seconds] + [10] * 50)
    (answer,) = ZeroShot(towers.bank).answer(timeline, towers.sentences(concepts[[50]]), 1)
    assert overlap(answer, (500, 500 + seconds)) > 0.85


def test_short_scenes_that_look_alike_are_kept_apart_by_the_query():
    apart = 0
    for seed in range(10):
        towers = Towers(seed=seed)
        *concepts, setting = towers.concepts(5)
        shown = [concepts[0] + setting, concepts[1] + setting, *concepts[2:]]
        timeline = towers.video(shown, [3, 3, 7, 4], flicker=0.1)
        answers = ZeroShot(towers.bank).answer(timeline, towers.sentences(np.stack(concepts[:2])), 1)
        apart += [span(answer.moments[0]) for answer in answers] == [(0, 3), (3, 6)]
    assert apart >= 9


def test_an_absent_query_is_not_found_and_scores_below_a_present_one():
    towers = Towers()
    concepts = towers.concepts(46)
    answers = ZeroShot(towers.bank).answer(towers.video(concepts[:6], SECONDS), towers.sentences(concepts), 2)
    present, absent = answers[:6], answers[6:]
    assert np.mean([answer.found for answer in absent]) < 0.25
    assert all(len(answer.moments) == 2 for answer in absent)
    high, low = ([answer.moments[0].score for answer in some] for some in (present, absent))
    assert np.median(low) < 0.1 and max(low) < 0.95 < min(high)


def test_a_moment_that_happens_twice_comes_twice():
    towers = Towers()
    concepts = towers.concepts(6)
    concepts[4] = concepts[1]
    timeline = towers.video(concepts, [8, 40, 8, 12, 6, 10])
    (answer,) = ZeroShot(towers.bank).answer(timeline, towers.sentences(concepts[[1]]), 3)
    assert iou(sorted(map(span, answer.moments[:2])), [(8, 48), (68, 74)]).min() > 0.9
    first, second, third = (moment.score for moment in answer.moments)
    assert second > 0.9 * first > 0.8 and third < 0.2
    assert [moment.fits for moment in answer.moments] == [True, True, False]


def test_a_thing_that_fills_a_video_outscores_a_weaker_match_between_clean_cuts():
    towers = Towers()
    thing, other, *rest = towers.concepts(8)
    rule, query = ZeroShot(towers.bank), towers.sentences(thing[None])
    videos = towers.video([thing], [230]), towers.video([*rest[:3], 0.4 * thing + other, *rest[3:]], [8] * 7)
    filled, spliced = (rule.answer(video, query, 1)[0].moments[0] for video in videos)
    assert span(spliced) == (24, 32) and filled.score > spliced.score and filled.fits


@pytest.mark.parametrize("text", ["a dog", "a dog walks down the street"])
def test_a_lone_brief_shot_within_one_long_shot_is_the_best_moment(text):
    towers = Towers()
    setting, thing = towers.concepts(2)
    timeline = towers.video([setting, thing, setting], [12, 1, 9], flicker=0.1)
    (answer,) = ZeroShot(towers.bank).answer(timeline, towers.sentences(thing[None]), 1, [text])
    assert span(answer.moments[0]) == (12, 13)


@pytest.mark.parametrize("flicker", [0.1, 0.3])
def test_a_single_row_that_matches_between_unrelated_scenes_is_a_moment(flicker):
    towers = Towers()
    concepts = towers.concepts(7)
    timeline = towers.video(concepts, [9, 12, 7, 1, 11, 8, 10], flicker=flicker)
    (answer,) = ZeroShot(towers.bank).answer(timeline, towers.sentences(concepts[[3]]), 1)
    assert answer.found and span(answer.moments[0]) == (28, 29)


def test_where_the_pictures_say_nothing_words_about_time_decide():
    towers = Towers()
    timeline, texts = towers.video(towers.concepts(1), [60], flicker=0), ["at first, it rains", "finally it rains hard"]
    query = towers.sentences(towers.concepts(1))
    early, late = ZeroShot(towers.bank).answer(timeline, np.repeat(query, 2, axis=0), 1, texts)
    assert np.mean(span(early.moments[0])) < 30 < np.mean(span(late.moments[0]))


def test_a_score_does_not_depend_on_how_much_of_the_video_is_read():
    towers = Towers()
    concepts = towers.concepts(360)
    hour, query = towers.video(concepts, [10] * 360), towers.sentences(concepts[[3]])
    rule = ZeroShot(towers.bank)
    whole, excerpt = (rule.answer(each, query, 1)[0] for each in (hour, Timeline.evenly(hour.rows[:70], 70)))
    assert span(whole.moments[0]) == span(excerpt.moments[0]) == (30, 40)
    assert whole.moments[0].score == pytest.approx(excerpt.moments[0].score, abs=0.05)


def test_in_one_shot_a_faint_moment_is_followed_and_no_moment_gets_a_long_guess():
    towers = Towers()
    rule, overlaps, guesses = ZeroShot(towers.bank), [], []
    for start in range(2, 26, 2):
        scene, action, unrelated = towers.concepts(3)
        strength = np.interp(np.arange(40), [start - 2, start + 2, start + 10, start + 14], [0, 0.15, 0.15, 0])
        timeline = towers.video(scene + strength[:, None] * action, [1] * 40)
        followed, guessed = rule.answer(timeline, towers.sentences(np.stack([action, unrelated])), 1)
        overlaps.append(overlap(followed, (start, start + 12)))
        guesses.append(np.diff(span(guessed.moments[0])))
    assert np.mean(overlaps) > 0.7
    assert np.mean(guesses) > 10


@given(
    count=st.integers(1, 150),
    stride=st.sampled_from([0.04, 0.53, 1.0, 1.4, 7.0, 100.0]),
    kind=st.sampled_from(["random", "constant", "zero"]),
    top=st.integers(1, 8),
)
def test_any_rows_get_distinct_moments_inside_the_video(count, stride, kind, top):
    towers = Towers(16)
    rows = {"random": towers.concepts(count), "constant": np.ones((count, 16)), "zero": np.zeros((count, 16))}[kind]
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        (answer,) = ZeroShot(towers.bank).answer(Timeline.evenly(rows, count * stride), towers.concepts(1), top)
    scores = [moment.score for moment in answer.moments]
    assert 1 <= len(scores) <= top
    assert scores == sorted(scores, reverse=True) and 0 <= scores[-1] <= scores[0] <= 1
    assert all(0 <= start < end <= count * stride for start, end in map(span, answer.moments))
    assert all(iou(span(one), span(other)) < 0.5 for one, other in itertools.combinations(answer.moments, 2))
    assert np.isfinite(answer.curves["similarity"].values).all()


def test_a_first_pass_over_rows_sees_the_curve_that_the_answer_does():
    towers = Towers()
    concepts = towers.concepts(6)
    rule, timeline, query = ZeroShot(towers.bank), towers.video(concepts, SECONDS), towers.sentences(concepts[[2]])
    rows = unit(timeline.rows)
    offsets, spreads = rule.offsets_and_spreads(rows)
    (answer,) = rule.answer(timeline, query, 3)
    first_pass = (rows @ rule.direction(query[0]) - offsets) / spreads
    assert np.allclose(first_pass, answer.curves["similarity"].values, atol=1e-4)
    assert np.allclose(rule.offsets_and_spreads(rows[:7]), (offsets[:7], spreads[:7]), atol=1e-6)


def test_features_of_another_width_are_refused():
    with pytest.raises(GroundingError, match="16 dimensions and the text encoder 128"):
        ZeroShot(Towers().bank).answer(Timeline.evenly(np.ones((5, 16)), 5), Towers().concepts(1), 1)


def test_the_sum_over_splits_equals_listing_them():
    scores = np.random.default_rng(0).normal(size=(7, 3))
    scores[np.add.outer(np.arange(7), np.arange(3)) >= 7] = -np.inf

    def listed(first, last):
        splits = ([first, *cuts, last] for n in range(7) for cuts in itertools.combinations(range(first + 1, last), n))
        allowed = (list(itertools.pairwise(gaps)) for gaps in splits if np.diff(gaps).max() <= 3)
        return np.logaddexp.reduce([sum(scores[a, b - a - 1] for a, b in scenes) for scenes in allowed])

    before, after = _sum_over_splits(scores)
    assert np.allclose(before, [0, *(listed(0, gap) for gap in range(1, 8))])
    assert np.allclose(after, [*(listed(gap, 7) for gap in range(7)), 0])


@given(steps=st.integers(1, 3000), ends=st.tuples(st.floats(0, 1), st.floats(0, 1)))
def test_spans_are_linear_in_number_and_one_is_near_any_moment(steps, ends):
    spans = Spans.over(steps, 32)
    first = min(int(min(ends) * steps), steps - 1)
    last = max(int(max(ends) * steps), first + 1)
    assert len(spans) <= 50 * steps
    assert iou(np.stack([spans.first, spans.last], axis=1), (first, last)).max() > 0.9


def test_the_sampled_choice_is_as_good_as_the_exact_one():
    spans = Spans.over(32, 32)
    every = np.stack([spans.first, spans.last], axis=1)
    for seed in range(10):
        logits = spans.sums(np.random.default_rng(seed).normal(scale=0.5, size=32))
        expected = iou(every[:, None], every) @ np.exp(logits - np.logaddexp.reduce(logits))
        ((first, last),) = best_spans(spans, logits, 1)
        (exact,) = expected[(every == (first, last)).all(axis=1)]
        assert exact > expected.max() - 0.02


def test_sentences_are_distinct():
    assert len({sentence.strip() for sentence in background_sentences()} - {""}) == len(background_sentences()) > 100


def test_importing_it_loads_neither_torch_nor_scipy():
    code = "import sys, grounding.zero_shot; sys.exit(bool({'torch', 'scipy'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
