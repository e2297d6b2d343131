"""Phrases and passages in what is said."""

from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.moments import iou
from grounding.text_search import Document, TextQuery, match
from grounding.text_search.query import Phrase
from grounding.timed_text import Cue, TimedText
from tests.text_search.conftest import said, shown, span
from tests.text_search.talks import TALKS

LECTURE = said(
    "Good morning, and welcome back to the course.",
    "The exam has been moved to Friday.",
    "It takes place in room 204, at eight o'clock.",
    "Our guest next week is Dr. Zoë Müller from the observatory.",
    "Now let's see how to bake a loaf of bread.",
    "First mix the flour with water, salt and yeast.",
    "Then knead the dough for ten minutes and let it rise.",
    "Finally bake it in a hot oven until the crust is brown.",
    "Another topic is what to do about a flat bicycle tyre.",
    "Take the wheel off and pull out the inner tube.",
    "Glue a patch over the hole and pump it up again.",
    "The slides are on our web site.",
)


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("Zoë MÜLLER's café", "zoe muller’s CAFE"),
        ("Straße in Łódź", "strasse in lodz"),
        ("twenty-five percent", "25%"),
        ("four thousand eight hundred and seventeen", "4,817"),
        ("one two three", "1 2 3"),
        ("a hundred and then five", "a hundred and then 5"),
        ("３,５ ﬁles", "3.5 files"),
        ("Room204, INV-7", "room 204 inv 7"),
        ("don't", "dont"),
        ("٤٨", "48"),
    ],
)
def test_ways_of_writing_give_the_same_terms(written, typed):
    assert Phrase.of(written).terms == Phrase.of(typed).terms


@pytest.mark.parametrize(("typed", "spoken"), [("use", "using"), ("speed", "speeds"), ("moves", "moving")])
def test_english_endings_do_not_matter(typed, spoken):
    (answer,) = match(Document.of(said("Hello.", f"Then {spoken} again.")), [TextQuery.of(typed, None)], 1)
    assert answer.found and answer.moments[0].start_seconds >= 5


@pytest.mark.parametrize(("one", "other"), [("3.5", "35"), ("4817", "4818"), ("かき", "かぎ"), ("कम", "काम")])
def test_different_words_stay_different(one, other):
    assert Phrase.of(one).terms != Phrase.of(other).terms


@pytest.mark.parametrize(
    ("query", "line"),
    [
        ("the exam has been moved to Friday", 1),
        ("exam moved to friday", 1),
        ("where she says the exam has been moved", 1),
        ('when does he say "moved to Friday"?', 1),
        ("room 204", 2),
        ("at 8 o'clock", 2),
        ("zoe muller", 3),
        ("on our website", 11),
        ("an astronomer will visit us next week", 3),
    ],
)
def test_a_phrase_or_its_paraphrase_gets_only_its_seconds(ask, query, line):
    answer = ask(LECTURE, query)
    assert answer.found
    assert 5 * line - 0.5 <= answer.moments[0].start_seconds < answer.moments[0].end_seconds <= 5 * line + 5
    assert answer.moments[0].track == "speech" and answer.moments[0].words == LECTURE.cues[line].text


@pytest.mark.parametrize(
    ("query", "truth"),
    [
        ("how do I make bread?", (20, 40)),
        ("the part where she explains baking bread", (20, 40)),
    ],
)
def test_a_question_gets_its_passage(ask, query, truth):
    answer = ask(LECTURE, query)
    assert answer.found and iou(span(answer.moments[0]), truth) > 0.7


@pytest.mark.parametrize(
    "query",
    [
        "room 205",
        "it takes place in room 205",
        '"moved to Monday"',
        "Kowalski",
        "a dog runs on a beach",
        "海辺を走る犬",
    ],
)
def test_what_is_not_said_is_not_found(ask, query):
    answer = ask(LECTURE, query)
    assert answer.found is False and all(moment.score < 0.2 for moment in answer.moments)


@pytest.mark.parametrize("talk", ["course", "meeting", "tour"])
def test_a_plain_match_scores_over_nine_tenths_and_nothing_else_fits(ask, talk):
    query = {"course": "when is the final exam?", "meeting": "Priya", "tour": "how thick are the walls?"}[talk]
    best, *others = ask(said(*TALKS[talk][0]), query).moments
    assert best.score > 0.9 and best.fits and all(other.fits is False for other in others)


def test_the_passage_that_has_the_number_comes_first_however_few_are_asked_for(ask):
    text = said("The train to Paris leaves from platform 12.", *TALKS["kitchen"][0], "For Paris, use platform 31.")
    answer = ask(text, "which train to Paris leaves from platform 31?", top=1)
    assert answer.found and answer.moments[0].start_seconds == 55


def test_a_statement_in_other_words_gets_at_most_a_few_sentences(ask):
    start, end = span(ask(LECTURE, "the test is postponed until Friday").moments[0])
    assert start == 5 and end < 20


def test_a_phrase_takes_its_words_own_times_across_cues(ask):
    first = Cue(0, 20, "so then bring your", ((0, 1), (1, 2), (17, 18), (18, 20)))
    text = TimedText("speech", (first, Cue(20, 30, "own pencil please", ((20, 21), (21, 22), (29, 30)))), 30, "")
    assert span(ask(text, "bring your own pencil").moments[0]) == (17, 22)


def test_two_speakers_at_once_keep_their_own_times(ask):
    text = TimedText("speech", (Cue(0, 10, "and so I told the plumber to"), Cue(2, 4, "wait a second!")), 12, "")
    assert span(ask(text, "wait a second").moments[0]) == (2, 4)
    assert all(each.start_seconds < each.end_seconds for each in ask(text, "what about the plumbing?").moments)


def test_a_script_without_spaces_is_matched_by_its_letters(ask):
    text = said("今天我们讨论天气。", "考试改到星期五了请大家准时参加。", "谢谢大家。", seconds=10)
    best = ask(text, "星期五").moments[0]
    # They are letters 5 to 7 of 17 in a cue of 9.6 s, with a margin of 0.9 s.
    assert span(best) == pytest.approx((11.36, 14.85), abs=0.01) and best.words == "考试改到星期五了请大家准时参加。"
    assert not ask(text, "足球比赛").found


def test_every_occurrence_of_a_name_is_listed_and_a_long_sentence_is_shortened_around_it(ask):
    filler = "and so on and so forth without any particularly noteworthy interruptions " * 2
    text = said("Kowalski opens.", "It rains.", f"{filler}{filler}said Kowalski.", seconds=20)
    first, second = sorted(ask(text, "Kowalski").moments[:2], key=span)
    assert first.end_seconds < 20 and second.start_seconds > 55
    assert second.words.startswith("…") and "Kowalski" in second.words and len(second.words) < 260


def test_captions_without_punctuation_are_cut_into_sentences():
    lengths = [len(each.split()) for each in Document.of(said(*["and then we go on to more words"] * 40)).sentences]
    assert sum(lengths) == 320 and 4 <= min(lengths) <= max(lengths) <= 24


_TEXT = st.text("ab 12.,'\"星é?\u200b♪", max_size=24)


@given(st.lists(_TEXT, max_size=6), _TEXT, st.booleans(), st.integers(1, 4))
def test_any_text_gives_distinct_moments_best_first(lines, query, is_speech, top):
    text = said(*lines) if is_speech else shown(*([line] for line in lines))
    (answer,) = match(Document.of(text), [TextQuery.of(query, None)], top)
    scores = [moment.score for moment in answer.moments]
    assert len(scores) <= top and scores == sorted(scores, reverse=True) and all(0 < score <= 1 for score in scores)
    assert answer.found == any(each.fits for each in answer.moments) and None not in [m.fits for m in answer.moments]
    assert all(0 <= each.start_seconds < each.end_seconds <= text.duration_seconds for each in answer.moments)
    assert all(iou(span(one), span(other)) < 0.5 for one, other in combinations(answer.moments, 2))


def test_a_question_in_another_language_gets_its_sentence_or_its_explanation(ask, multilingual_folder):
    meeting, tour = said(*TALKS["meeting"][0]), said(*TALKS["tour"][0])
    for text, query, (first, last) in [
        (meeting, "¿Dónde es la fiesta?", (10, 10)),
        (meeting, "¿Quién dirige el equipo de diseño?", (4, 4)),
        (said(*TALKS["kitchen"][0]), "Wie mache ich Linsensuppe?", (0, 7)),
        (tour, "¿Quién construyó el castillo?", (1, 1)),
        (tour, "¿Qué grosor tienen los muros?", (2, 2)),
        (tour, "¿Puedo hacer fotos?", (7, 7)),
    ]:
        answer = ask(text, query)
        assert answer.found and span(answer.moments[0]) == pytest.approx((5 * first, 5 * last + 4.6)), query
    assert not ask(tour, "¿Cuánto crecieron las ventas?").found
