from dataclasses import replace
from functools import cache

import av
import numpy as np
import pytest

import pipeline
from grounding.moments import Answer, Curve, Moment
from grounding.occurrences import every_occurrence
from grounding.samples import Timeline
from grounding.zero_shot.constants import DEFAULT
from grounding.zero_shot.decision import RuleAnswer
from grounding.zero_shot.relevance import Relevance, context, levels
from tests.support.towers import span
from tests.support.videos import write_video
from tests.video.rows import needs_decord

FPS = 30


def occurrences(*shots, searched_seconds=0, cuts=None):
    """Each shot is a picture of its own, with these similarities in its seconds."""
    rows, curve = np.eye(len(shots)).repeat([len(shot) for shot in shots], axis=0), np.concatenate(shots, dtype=float)
    timeline = replace(Timeline.evenly(rows, len(rows)), shot_boundaries_seconds=cuts)
    relevance = Relevance(
        levels(curve, context(curve, 1), 0, DEFAULT.relevance), timeline.spans_seconds, DEFAULT.relevance
    )
    answer = RuleAnswer(
        (), curves={"similarity": Curve(timeline.spans_seconds.mean(axis=1), curve)}, relevance=relevance
    )
    return [span(moment) for moment in every_occurrence(timeline, answer, max(len(rows), searched_seconds))]


def test_an_occurrence_goes_on_through_brief_dips_and_across_cuts():
    assert occurrences([0, 0], [2.4, 2, 0.4, 0.6, 1.9, 1.4, 1.3], [0, 0]) == [(2, 9)]
    assert occurrences([0, 0], [3, 3], [2.8], [0], [4]) == [(6, 7), (2, 5)]


def test_on_a_fixed_camera_an_occurrence_ends_where_the_evidence_does():
    assert occurrences([1.0, 1.1, 1.2, 1.9, 2.1, 2.1, 2.1]) == [(3, 7)]
    assert occurrences([1.8, 2.0, 2.0, 2.0, 2.1, 2.0, 2.1]) == [(0, 7)]
    assert occurrences([0.9, 1.2, 1.1, 1.3, 1.2, 1.2, 1.3]) == []
    assert occurrences([0] * 9 + [3, 2.5] + [0] * 9 + [1.9] + [0] * 9 + [4] + [0] * 9) == [(30, 31), (9, 11)]


def test_a_match_that_chance_would_give_in_that_much_footage_is_no_occurrence():
    assert occurrences([0] * 20, [2.0], [0] * 20) == [(20, 21)]
    assert occurrences([0] * 2000, [2.0], [0] * 2000) == []
    assert occurrences([0] * 20, [2.0], [0] * 20, searched_seconds=4000) == []
    assert occurrences([0] * 20, [1.2]) == []


def test_a_stored_cut_parts_pictures_that_look_alike():
    curve = [0] * 5 + [3, 3, 0, 0, 3] + [0] * 5
    assert occurrences(curve) == [(5, 10)]
    assert occurrences(curve, cuts=np.array([7.0, 9.0])) == [(5, 7), (9, 10)]


def test_a_trained_model_gives_its_likely_moments_that_do_not_touch():
    moments = (Moment(2, 5, 0.8), Moment(3, 6, 0.7), Moment(5, 7, 0.6), Moment(10, 12, 0.5), Moment(20, 22, 0.1))
    assert every_occurrence(Timeline.evenly(np.ones((30, 2)), 30), Answer(moments), 30) == (moments[0], moments[3])


@cache
def frames_of(path):
    with av.open(path) as container:
        return [frame.to_ndarray(width=320, height=240, format="rgb24") for frame in container.decode(video=0)]


def write_edit(path, shared_data, shots):
    """A video of (source, from which second, seconds) shots of real footage. Returns the dog's spans."""
    sources = {"dog": "footage/v_ZNVhz7ctTq0", "lifter": "footage/v_GGSY1Qvo990", "quad": "uncut/videos/2976913210"}
    frames, dogs = [], []
    for name, start, seconds in shots:
        shot = frames_of(shared_data / f"{sources[name]}.mp4")[round(start * FPS) :][: round(seconds * FPS)]
        dogs += [(len(frames) / FPS, (len(frames) + len(shot)) / FPS)] * (name == "dog")
        frames += shot
    write_video(path, len(frames) / FPS, FPS, (320, 240), lambda time, _: frames[round(time * FPS)])
    return np.array(dogs)


def all_of(video, query, **options):
    result = pipeline.Workspace().localize(video, query, all=True, **options)
    assert result.found == bool(result.moments) and all(moment.fits for moment in result.moments)
    return np.array(sorted(map(span, result.moments)))


def test_all_gives_exactly_the_true_shots_of_a_real_edit(tmp_path, workspace, shared_data, siglip2):
    shots = [("lifter", 0, 1.6), ("dog", 2, 0.7), ("quad", 1, 1.5), ("dog", 8, 3.1), ("lifter", 6, 1.1)]
    dogs = write_edit(video := tmp_path / "edit.mp4", shared_data, shots)
    assert all_of(video, "a dog") == pytest.approx(dogs)
    assert not len(all_of(video, "a giraffe eats a spaceship"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "how", [{"decoder": "pyav"}, pytest.param({"decoder": "decord", "fast": True}, marks=needs_decord)]
)
def test_a_shot_of_under_a_second_is_found_at_any_offset(tmp_path, workspace, shared_data, siglip2, how):
    # Each dog begins 2.1 s after the last, and so a tenth of a second later between two sampled frames.
    shots = [shot for turn in range(10) for shot in ((("lifter", "quad")[turn % 2], turn, 1.4), ("dog", turn, 0.7))]
    dogs = write_edit(video := tmp_path / "edit.mp4", shared_data, [*shots, ("quad", 12, 1)])
    assert all_of(video, "a dog", **how) == pytest.approx(dogs)


@pytest.mark.slow
@pytest.mark.parametrize("offset", [0.2, 0.6])
def test_a_lone_brief_shot_is_the_only_occurrence_and_the_best_moment(
    tmp_path, workspace, shared_data, siglip2, offset
):
    shots = [("lifter", 0, 5 + offset), ("dog", 4, 0.7), ("lifter", 6, 5)]
    dogs = write_edit(video := tmp_path / "edit.mp4", shared_data, shots)
    assert all_of(video, "a dog") == pytest.approx(dogs)
    assert span(pipeline.localize(video, "a dog").moments[0]) == pytest.approx(dogs[0])
