import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.arrays import unit
from grounding.coarse_to_fine import coarse_rows, interpolate, look_closer
from grounding.zero_shot import ZeroShot
from tests.support.towers import Towers, overlap


def rows_looked_at(scores, is_wanted=None):
    """For (queries, rows) similarities, in a video whose every frame is a key frame."""
    asked, everything = [], np.ones(scores.shape[1], bool)

    def look(rows):
        asked.extend(rows)
        return scores[:, rows]

    look_closer(coarse_rows(everything), everything if is_wanted is None else is_wanted, look)
    return np.unique(asked)


@given(st.lists(st.booleans(), min_size=1, max_size=200))
def test_a_sparse_pass_has_both_ends_and_no_long_gap(follows_key_frame):
    rows = coarse_rows(np.array(follows_key_frame))
    assert (rows[0], rows[-1]) == (0, len(follows_key_frame) - 1)
    assert set(np.diff(rows)) <= set(range(1, 9))


@pytest.mark.parametrize("interval", [1, 2, 5, 7])
def test_it_takes_key_frames_where_they_are_close_enough(interval):
    rows = coarse_rows(np.arange(701) % interval == 0)
    assert not (rows % interval).any() and 100 <= len(rows) <= 176


def test_under_a_third_of_the_rows_include_all_of_each_querys_moment():
    scores = np.random.default_rng(0).normal(0, 0.3, (2, 1200))
    scores[0, 301:309] += 3
    scores[1, 900:912] += 3
    first, second = rows_looked_at(scores[:1]), rows_looked_at(scores[1:])
    assert {*range(299, 311)} <= {*first} and {*range(898, 914)} <= {*second}
    assert max(len(first), len(second)) < 1200 / 3
    assert {*rows_looked_at(scores)} == {*first, *second}


def test_it_looks_closer_only_within_the_wanted_time():
    scores, is_wanted = np.random.default_rng(0).normal(size=(1, 600)), np.arange(600) >= 500
    closer = np.setdiff1d(rows_looked_at(scores, is_wanted), coarse_rows(np.ones(600, bool)))
    assert len(closer) > 20 and closer.min() >= 500


def test_the_rule_finds_in_the_rows_looked_at_what_it_finds_in_all():
    towers = Towers()
    concepts, seconds = towers.concepts(60), towers.rng.integers(6, 15, 60)
    whole, rule, ends = towers.video(concepts, seconds), ZeroShot(towers.bank), np.cumsum(seconds)
    for scene in (3, 31, 59):
        query = towers.sentences(concepts[[scene]])
        numbers = rows_looked_at(20 * rule.direction(query[0])[None] @ unit(whole.rows).T)
        partial = interpolate(numbers, whole.rows[numbers], whole.spans_seconds)
        assert np.array_equal(partial.rows[numbers], whole.rows[numbers])
        assert overlap(rule.answer(partial, query, 1)[0], (ends[scene] - seconds[scene], ends[scene])) > 0.9


def test_the_sparse_pass_sees_every_stretch_of_four_seconds_between_cuts():
    cuts = np.cumsum([0, *np.random.default_rng(0).integers(1, 10, 200)])
    rows = coarse_rows(np.isin(np.arange(cuts[-1] + 1), cuts))
    starts, ends = np.meshgrid(cuts, cuts)
    counts = np.searchsorted(rows, ends) - np.searchsorted(rows, starts)
    assert counts[ends - starts >= 4].min() == 1 and len(rows) < 0.22 * cuts[-1]


def test_with_a_key_frame_every_two_seconds_it_sees_every_stretch_of_four():
    assert set(np.diff(coarse_rows(np.arange(1201) % 2 == 0))) == {4}
