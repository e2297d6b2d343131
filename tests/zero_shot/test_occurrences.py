from dataclasses import replace
from functools import cache

import av
import numpy as np
import pytest

import pipeline
from grounding.moments import Answer, Curve, Moment
from grounding.occurrences import every_occurrence
from grounding.samples import Timeline
from tests.support.towers import span
from tests.support.videos import write_video
from tests.video.rows import needs_decord

FPS = 30


def occurrences(*shots, found=True):
    """Each shot is a picture of its own, with these similarities in its seconds."""
    rows, levels = np.eye(len(shots)).repeat([len(shot) for shot in shots], axis=0), np.concatenate(shots)
    timeline = Timeline.evenly(rows, len(rows))
    answer = Answer((), found, {"similarity": Curve(timeline.spans_seconds.mean(axis=1), levels)})
    return [span(moment) for moment in every_occurrence(timeline, answer)]


def test_a_shot_is_one_occurrence_through_its_ups_and_downs():
    assert occurrences([0.5, 2.4, 2, 0.4, 0.6, 1.9, 1.4, 1.3]) == [(0, 8)]
    assert occurrences([0, 0], [3, 3], [2.5], [1.6, 1.6], [0], [4]) == [(8, 9), (2, 5)]


def test_a_long_shot_can_hold_several():
    assert occurrences([0] * 9 + [3, 2] + [0] * 9 + [1.9] + [0] * 9 + [4] + [0] * 9) == [(30, 31), (9, 11)]


def test_a_brief_clear_match_overrules_not_found_but_a_chance_one_does_not():
    assert occurrences([0] * 20, [2.0], [0] * 20, found=False) == [(20, 21)]
    assert occurrences([0] * 2000, [2.0], [0] * 2000, found=False) == []
    assert occurrences([-0.5] * 20, [1.6], found=False) == [(20, 21)]
    assert occurrences([0] * 20, [1.2], found=False) == []
    assert occurrences([0] * 20, [1.2], found=True) == [(20, 21)]


def test_a_stored_cut_parts_pictures_that_look_alike():
    timeline = Timeline.evenly(np.ones((4, 2)), 4)
    answer = Answer((), True, {"similarity": Curve(np.arange(4) + 0.5, np.array([0, 0, 3, 3]))})
    (moment,) = every_occurrence(replace(timeline, shot_boundaries_seconds=np.array([2.0])), answer)
    assert span(moment) == (2, 4)


def test_a_trained_model_gives_its_likely_moments_that_do_not_touch():
    moments = (Moment(2, 5, 0.8), Moment(3, 6, 0.7), Moment(5, 7, 0.6), Moment(10, 12, 0.5), Moment(20, 22, 0.1))
    assert every_occurrence(Timeline.evenly(np.ones((30, 2)), 30), Answer(moments)) == (moments[0], moments[3])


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
    assert result.found == bool(result.moments) and all(moment.score > 0.3 for moment in result.moments)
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
def test_a_lone_brief_shot_is_the_only_occurrence(tmp_path, workspace, shared_data, siglip2, offset):
    shots = [("lifter", 0, 5 + offset), ("dog", 4, 0.7), ("lifter", 6, 5)]
    dogs = write_edit(video := tmp_path / "edit.mp4", shared_data, shots)
    assert all_of(video, "a dog") == pytest.approx(dogs)


@pytest.mark.slow
@pytest.mark.xfail(reason="the zero-shot rule's prior over lengths prefers the whole video to one brief shot")
def test_a_lone_brief_shot_is_also_the_best_moment(tmp_path, workspace, shared_data, siglip2):
    dogs = write_edit(
        video := tmp_path / "edit.mp4", shared_data, [("lifter", 0, 5.2), ("dog", 4, 0.7), ("lifter", 6, 5)]
    )
    assert span(pipeline.localize(video, "a dog").moments[0]) == pytest.approx(dogs[0])
