"""Narrowing an answer down, choosing its tracks, and asking with a picture."""

import json

import numpy as np
import pytest
from PIL import Image

import pipeline
from tests.support.commands import COLOURS, run_here, write_scenes, write_table

SUBTITLES = """1
00:00:01,000 --> 00:00:03,000
Good morning, everybody.

2
00:00:06,000 --> 00:00:09,000
The exam has been moved to room 4711.
"""


@pytest.fixture
def talk(tmp_path, workspace, tiny_tower):
    write_scenes(video := tmp_path / "videos/talk.mp4", [("red", 4), ("green", 6), ("blue", 5)])
    write_scenes(tmp_path / "videos/silent.mp4", [("white", 4), ("yellow", 4)])
    run_here("extract", "--videos", video.parent, "--backbone", tiny_tower)
    return video


def spans(moments):
    return [(moment["start"], moment["end"]) for moment in moments]


@pytest.mark.parametrize("command", ["localize", "search"])
def test_from_to_and_min_score_narrow_the_moments(talk, command):
    def moments(*flags):
        result = run_here(command, *[talk] * (command == "localize"), "a red screen", *flags, "--json").json
        return result.get("results", [result])[0]["moments"]

    within = spans(moments("--from", "0:05.5", "--to", 12))
    assert within and all(5.5 <= start < end <= 12 for start, end in within)
    scores = [moment["score"] for moment in moments()]
    assert [moment["score"] for moment in moments("--min-score", scores[0])] == [s for s in scores if s >= scores[0]]
    assert moments("--min-score", 1) == []


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--from", 9, "--to", 3], "no time from 9 s to 3 s"),
        (["--from", "1:00"], "ends at 0:15"),
        (["--to", "soon"], "is not a time"),
        (["--min-score", 50], "from 0 to 1"),
        (["--by", "smell"], "Choose from picture, speech, text"),
        (["--by", "speech"], "has no speech to search"),
        (["--by", "speech", "--run", "any"], "Add --by picture"),
        (["--vlm-model", "large"], "Give both --vlm URL and --vlm-model NAME"),
        (["--image", "still.png"], "either a sentence or --image"),
    ],
)
def test_what_cannot_be_asked_says_why(talk, flags, message):
    assert message in run_here("localize", talk, "a red screen", *flags, expect=2).err


def test_subtitles_answer_beside_the_picture_in_every_interface(talk, tmp_path, siglip2):
    talk.with_suffix(".srt").write_text(SUBTITLES)
    query, opened = "moved to room 4711", pipeline.Workspace()
    best = opened.localize(talk, query).moments[0]
    assert best.track == "speech" and "room 4711" in best.words and 6 <= best.start_seconds < best.end_seconds <= 9
    searched = opened.search(query)
    assert (searched.matches[0].moment, searched.found, searched.covered) == (best, True, 2)
    assert "speech  " in run_here("localize", talk, query).out
    assert {moment.track for moment in opened.localize(talk, query, by="picture").moments} == {"picture"}
    heard = opened.search(query, by="speech")
    assert (heard.covered, len(heard.left_out)) == (1, 1)
    labels = write_table(tmp_path / "labels.csv", [(talk, 6, 9, query)])
    run_here("evaluate", "--annotations", labels, "--write-predictions", tmp_path / "answers.jsonl")
    assert spans(json.loads((tmp_path / "answers.jsonl").read_text())["moments"])[0] == (
        best.start_seconds,
        best.end_seconds,
    )


def test_by_speech_extracts_no_picture(tmp_path, workspace, siglip2):
    write_scenes(video := tmp_path / "talk.mp4", [("red", 12)])
    video.with_suffix(".srt").write_text(SUBTITLES)
    labels = write_table(tmp_path / "labels.csv", [("talk.mp4", 6, 9, "the exam has been moved to room 4711")])
    assert pipeline.Workspace().evaluate(labels, by="speech").metrics["mIoU"] > 70
    assert pipeline.Workspace().status().features == []


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_a_picture_finds_its_scene(talk, tmp_path, mode):
    Image.fromarray(np.full((90, 160, 3), COLOURS["green"], np.uint8)).quantize().convert(mode).save(
        still := tmp_path / "still.png"
    )
    best = run_here("search", "--image", still, "--json").json["moments"][0]
    assert (best["video"], best["start"] <= 4, best["end"] >= 10) == (str(talk), True, True)
    assert pipeline.Workspace().localize(talk, image=still).moments[0].score == pytest.approx(best["score"], abs=1e-4)


def test_a_picture_given_as_words_or_a_broken_one_is_named(talk, tmp_path):
    assert "say --image dog.jpg" in run_here("search", "dog.jpg").err
    (tmp_path / "dog.jpg").write_text("<html>")
    assert "not a whole image" in run_here("search", "--image", tmp_path / "dog.jpg", expect=2).err


def test_matches_of_several_searches_are_saved_together(talk, tmp_path):
    opened = pipeline.Workspace()
    best = [result.matches[0] for result in opened.search(["a red screen", "a blue screen"])]
    assert opened.save(best, export=tmp_path / "moments.csv") == [str(tmp_path / "moments.csv")]
    assert len((tmp_path / "moments.csv").read_text().splitlines()) == 3
