"""Words on screen, and how they are weighed against the picture."""

from dataclasses import replace

import numpy as np
import pytest

from grounding.moments import Answer, Curve, Moment
from grounding.text_search import fuse
from grounding.timed_text import Cue, TimedText
from tests.text_search.conftest import said, shown, span

SLIDES = shown(
    ["Agenda", "Sales budget, invoices and the exam"],
    ["Invoice 48213", "Due on Thursday"],
    ["Invoice 48218", "Paid in full"],
    ["Sales budget", "Revenue grew by 12.5%", "Northern region"],
    ["Finalexam", "Room204"],
)


@pytest.mark.parametrize(
    ("query", "slide", "words"),
    [
        ("48213", 1, "Invoice 48213"),
        ("invoice 48218", 2, "Invoice 48218"),
        ("the slide with the number 48,218", 2, "Invoice 48218"),
        ("sales budget", 3, "Sales budget"),
        ("12.5 percent", 3, "Revenue grew by 12.5%"),
        ("revenue in the northern region", 3, "Northern region"),
        ("final exam", 4, "Finalexam"),
        ("room 204", 4, "Room204"),
    ],
)
def test_words_and_numbers_are_found_on_their_slide(ask, query, slide, words):
    answer = ask(SLIDES, query)
    best = answer.moments[0]
    assert answer.found and span(best) == (10 * slide, 10 * slide + 10) and best.track == "text" and words in best.words


def test_a_number_that_is_one_digit_off_ranks_far_below(ask):
    exact, near = ask(SLIDES, "invoice 48213").moments[:2]
    assert exact.score > 0.9 and near.words == "Invoice 48218" and near.score < 0.1


@pytest.mark.parametrize("query", ["48214", "4821", "invoice 48214", "12.6%", "due on Tuesday", "marketing budget"])
def test_what_is_on_no_slide_is_not_found(ask, query):
    answer = ask(SLIDES, query)
    assert answer.found is False and all(moment.score <= 0.3 for moment in answer.moments)


def test_a_line_is_one_moment_while_others_come_and_go_or_it_flickers(ask):
    cues = (Cue(0, 9, "build failed"), Cue(2, 4, "ls"), Cue(4, 30, "git status"), Cue(9.5, 20, "build failed"))
    assert span(ask(TimedText("text", cues, 30, ""), "build failed").moments[0]) == (0, 20)


def picture(is_still, start=20.0):
    values = np.repeat([1.0, 3, 2, 1, 2], 10) + (0 if is_still else np.random.default_rng(0).normal(0, 0.4, 50))
    return Answer((Moment(start, start + 10, 0.9),), True, {"similarity": Curve(np.arange(50) + 0.5, values)})


@pytest.mark.parametrize(
    ("query", "is_still", "gives_way"),
    [
        ("77123", True, True),
        ("77123", False, True),
        ("marketing plan", True, True),
        ("a bar chart", True, False),
        ("dog", False, False),
        ("a player with the number 23", False, False),
    ],
)
def test_the_picture_gives_way_where_it_would_have_to_read(ask, query, is_still, gives_way):
    fused, text = fuse([picture(is_still), own := ask(SLIDES, query)])
    assert text is own
    assert (fused.found, fused.moments[0].score < 0.1) == (not gives_way, gives_way)


def test_a_scene_that_is_seen_comes_before_talk_of_something_like_it_but_not_before_the_very_words(ask):
    seen = replace(picture(False), moments=(Moment(0, 5, 0.6, fits=True),))
    talk = said("The man was walking his small dog along the beach.")
    for query, picture_wins in {"a man walks a dog on a beach": True, "his small dog along the beach": False}.items():
        own = ask(talk, query)
        assert own.moments[0].score > 0.6
        fused, text = fuse([seen, own])
        assert (fused.moments[0].score > text.moments[0].score) == picture_wins


def test_writing_counts_only_in_its_own_video_and_time(ask):
    answers = [picture(True, start=0.0)] * 3 + [ask(SLIDES, "77123")]
    fused = fuse(answers, [("slides", 0), ("slides", 100), ("other", 0), ("slides", 0)])
    assert [answer.found for answer in fused[:3]] == [False, True, True]


def test_the_picture_gives_way_to_an_answer_or_a_phrase_but_not_to_other_talk(ask):
    talk = said("To bake bread, mix flour and water.", "Then put the dough in the oven.")
    fused, text = fuse([picture(False), ask(talk, "how do I bake bread?")])
    assert fused.moments[0].score < text.moments[0].score
    sure = replace(picture(False), moments=(Moment(0, 5, 0.99),))
    fused, text = fuse([sure, ask(talk, "mix flour")])
    assert fused.found and fused.moments[0].score < text.moments[0].score
    for others in ([], [ask(talk, "a dog runs on a beach")]):
        assert fuse([own := picture(False), *others])[0] is own
