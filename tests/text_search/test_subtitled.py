"""Answers from subtitle files, through `localize`."""

import shutil

import pytest

import pipeline
from tests.support.videos import write_video
from tests.text_search.conftest import span
from tests.text_search.talks import TALKS

pytestmark = pytest.mark.usefixtures("workspace", "encoder_folder")

SCENES = [
    "A fluffy dog is standing on a sidewalk with a child behind it.",
    "She lifts a barbell to her chest.",
    "She throws the weight back down while smiling to the camera.",
    "music",
    "an anime character shouts",
    "a paper with instructions",
]


@pytest.fixture
def localize(tmp_path):
    def results(lines, queries):
        """Line k is said from 5 k seconds on."""
        video = write_video(tmp_path / "talk.mp4", seconds=5 * len(lines), fps=1)
        cues = [f"00:00:{5 * k:02},000 --> 00:00:{5 * k + 4:02},600\n{line}\n" for k, line in enumerate(lines)]
        video.with_suffix(".srt").write_text("\n".join(f"{k}\n{cue}" for k, cue in enumerate(cues, 1)), "utf-8")
        return pipeline.Workspace().localize(video, queries, by="speech")

    return results


@pytest.fixture
def narration(shared_data, tmp_path):
    for suffix in (".vtt", ".mp4"):
        copy = shutil.copy(shared_data / "speech" / f"perspective-video{suffix}", tmp_path)
    return copy


@pytest.mark.parametrize(
    "lines",
    [
        # What Whisper guessed for a street and a gym, as stored transcripts may hold it.
        ["Cảm ơn! Ê trời cơm!"],
        ["今つダメぞ!", "1つトイッツトイッツトイッツトイッツ", "とても良い!", "パスタを送らせて!", "しました!"],
        ["Thank you, see you again"],
    ],
)
def test_text_that_is_no_evidence_gives_no_moment(localize, lines):
    assert [(result.found, result.moments) for result in localize(lines, SCENES)] == [(False, ())] * len(SCENES)


def test_another_language_is_matched_by_its_words_and_not_by_chance(localize):
    lines = [
        "Die Prüfung wurde auf Freitag verschoben.",
        "Bitte bringen Sie einen Bleistift und ein Blatt Papier mit.",
        "Der Hund muss leider draußen vor der Tür warten.",
    ]
    asked, chance = localize(lines, ["Papier und Bleistift mitbringen", "german soldiers"])
    assert asked.found and 5 <= asked.moments[0].start_seconds < 10
    assert chance.moments == ()


@pytest.mark.parametrize(
    ("talk", "queries"),
    [
        ("course", ["when is the final exam?", "why does the library close early?", "how does a fridge work?"]),
        ("kitchen", ["how long does it simmer?", "how long do leftovers keep?", "how do I make lentil soup?"]),
        ("interview", ["who is her favourite author?", "how do I get a signed copy?"]),
    ],
)
def test_a_question_gets_as_many_sentences_as_answer_it(localize, talk, queries):
    lines, answers = TALKS[talk]
    for result in localize(lines, queries):
        first, last = answers[result.query]
        assert result.found and span(result.moments[0]) == pytest.approx((5 * first, 5 * last + 4.6)), result.query


def test_a_question_about_real_narration_gets_its_sentence(narration):
    result = pipeline.Workspace().localize(narration, "what is frustrating?", by="speech")
    assert result.moments[0].words.startswith("Not being able") and result.moments[0].end_seconds < 9.5


def test_a_short_phrase_in_captions_is_heard_whole(narration):
    # By Whisper's times for these words.
    spoken = {"mouse": (7.46, 7.7), "many people": (10.2, 10.82), "being able": (5.2, 5.6), "or": (14.58, 14.92)}
    for query, (start, end) in spoken.items():
        first, last = span(pipeline.Workspace().localize(narration, f'"{query}"', by="speech").moments[0])
        assert first <= start and end <= last <= first + 4, query
