"""Labels are facts: they come first, wrong hits go, and a moment can be the query."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pipeline
from grounding.moments import Moment, iou
from pipeline import InputError, Label, Match
from tests.codes.test_learning_codes import LOOKS, QUICK, VIDEOS, events, imported, table
from tests.support.commands import run_here, write_table

pytestmark = pytest.mark.usefixtures("no_curves")


def places(result):
    return [(match.video, match.moment.start_seconds, match.moment.end_seconds) for match in result.matches]


@pytest.mark.parametrize("options", [{}, {"all": True}, {"top": 5}], ids=str)
def test_labels_come_first_in_any_letter_case_and_are_marked(trained, options):
    (label,) = trained.labels(add=Label("empty", 5, 9, "Walk.", correct=True))
    result = trained.search("WALK", **options)
    assert places(result)[:4] == [("a", 0, 9), ("a", 45, 55), ("b", 12, 26), ("empty", 5, 9)]
    moments = [match.moment for match in result.matches]
    assert [moment.label_id for moment in moments[:4]] == [None, None, None, label.id]
    assert moments[4:] and [moment.labelled for moment in moments] == [True] * 4 + [False] * len(moments[4:])
    assert not any(video == "a" and start < 5 < end for video, start, end in places(result)[4:])
    assert not any(match.moment.labelled for match in trained.search("walk", ignore_labels=True, **options).matches)


def test_the_command_line_marks_labels_and_an_open_video_sees_new_ones(trained):
    video = trained.open("empty")
    assert video.localize("walk").found is False
    trained.labels(add=Label("empty", 5, 9, "walk", correct=True))
    assert video.localize("walk").found and video.localize("walk").moments[0].labelled
    assert video.localize("walk", from_=20).found is False
    asked = ["localize", "empty", "walk", "--run", trained.runs()[0].name]
    first = run_here(*asked, "--json").json["results"][0]["moments"][0]
    assert (first["start"], first["end"], first["labelled"]) == (5, 9, True)
    assert "yours" in run_here(*asked).out


def test_a_wrong_hit_does_not_come_back_and_a_corrected_one_is_replaced(trained):
    first, second, third = events(trained, "unseen", "walk")
    wrong, shortened = Label("unseen", *first, "walk", correct=False), Label("unseen", 50, 52, "walk", correct=True)
    trained.labels(add=[wrong, shortened])
    assert events(trained, "unseen", "walk") == [second, (50, 52)]
    assert ("unseen", *first) not in places(trained.search("walk", top=50))
    assert len(trained.labels(add=replace(wrong, correct=True))) == 2
    assert events(trained, "unseen", "walk") == [first, second, (50, 52)]
    assert events(trained, "unseen", "walk", ignore_labels=True) == [first, second, third]


@pytest.mark.parametrize(("is_right", "first"), [(True, "dog-2"), (False, "fox-2")])
def test_a_verdict_moves_the_hits_that_look_like_it(tmp_path, tiny_tower, monkeypatch, is_right, first):
    """The model can't tell dogs from foxes here, and slightly prefers the kind that the verdict should put second."""
    names, (dog, fox) = ["dog-1", "dog-2", "fox-1", "fox-2"], np.eye(32)[:2]
    (tmp_path / "rows").mkdir()
    for name in names:
        np.save(tmp_path / "rows" / f"{name}.npy", np.tile(dog if "dog" in name else fox, (20, 1)))
    (workspace := pipeline.Workspace(tmp_path / "workspace")).import_features(tmp_path / "rows", recipe=tiny_tower)
    order = ["fox-2", "fox-1", "dog-2", "dog-1"] if is_right else ["dog-2", "dog-1", "fox-2", "fox-1"]
    hits = tuple(Match(video=name, moment=Moment(0, 4, 0.6 - n / 100)) for n, name in enumerate(order))
    answer = replace(workspace.search("a dog"), matches=hits)
    monkeypatch.setattr("workflows.retrieval.searcher.Searcher._search", lambda *_: answer)
    workspace.labels(add=Label("dog-1", 0, 4, "a dog", correct=is_right))
    assert next(match.video for match in workspace.search("a dog").matches if not match.moment.labelled) == first


def test_evaluate_never_reads_labels_as_answers(trained):
    nonsense = write_table(Path("nonsense.csv"), [("unseen", 40, 45, "groom")])
    before = trained.evaluate(nonsense).metrics
    trained.labels(add=Label("unseen", 40, 45, "groom"))
    assert events(trained, "unseen", "groom") == [(40, 45)]
    assert trained.evaluate(nonsense).metrics == before == trained.evaluate(trained.path / "labels.csv").metrics
    assert before["R1@0.7"] == 0


def test_validation_never_reads_labels_as_answers(tmp_path):
    workspace, nonsense = imported(tmp_path), [("empty", 4 * n, 4 * n + 3, "groom") for n in range(10)]
    workspace.labels(add=[Label(*row) for row in nonsense])
    run = workspace.train(table(tmp_path, "a"), val=workspace.path / "labels.csv", set=QUICK | {"epochs": 1})
    assert run.validation["F1"] == 0


@pytest.mark.parametrize(("verdict", "is_found"), [("yes", True), ("no", False)])
def test_a_verdict_in_a_table_is_learnt(tmp_path, verdict, is_found):
    """Something that looks a little like grooming is in three videos, and is judged in two."""
    (tmp_path / "rows").mkdir()
    for seed, (name, own) in enumerate((VIDEOS | {"x": [], "y": [], "z": []}).items()):
        rows = np.random.default_rng(seed).normal(0, 0.08, (60, 16)) + np.eye(16)[-1]
        for start, end, code in own:
            rows[start:end] += LOOKS[code]
        rows[20:30] += (LOOKS["groom"] + np.eye(16)[8]) * (name in "xyz")
        np.save(tmp_path / "rows" / f"{name}.npy", rows)
    (workspace := pipeline.Workspace(tmp_path / "workspace")).import_features(tmp_path / "rows", stride=1)
    judged = tmp_path / "judged.csv"
    judged.write_text("video,start,end,query,correct\n" + "".join(f"{name},20,30,groom,{verdict}\n" for name in "xy"))
    workspace.train([table(tmp_path, "ab"), judged], set=QUICK | {"folds": 0})
    assert bool(events(workspace, "z", "groom")) == is_found
    assert events(workspace, "c", "groom")


def test_a_model_of_sentences_learns_a_wrong_hit_as_a_negative(tmp_path):
    workspace, text = imported(tmp_path), "a goat"
    settings = {"folds": 0, "width": 16, "layers": 1, "heads": 2, "learning_rate": 0.02}

    def overlap(verdict):
        (labels := tmp_path / "judged.csv").write_text(
            f"video,start,end,query,correct\na,30,38,{text},\nc,0,14,{text},{verdict}\n"
        )
        workspace.train(labels, model="msat", glove="none", epochs=60, set=settings, run=verdict)
        best = workspace.localize("c", text, run=verdict, ignore_labels=True).moments[0]
        return iou((best.start_seconds, best.end_seconds), (0, 14))

    assert overlap("yes") > 0.5 and overlap("no") == 0


def test_a_word_that_is_no_verdict_is_refused_and_wrong_hits_alone_teach_nothing(trained):
    (path := Path("judged.csv")).write_text("video,start,end,query,correct\nc,1,2,walk,maybe\n")
    with pytest.raises(InputError, match=r"line 2: 'maybe' under `correct`"):
        trained.train(path)
    path.write_text("video,start,end,query,Correct\nc,1,2,walk,NO\n")
    with pytest.raises(InputError, match="no hit that was judged right"):
        trained.train(path)


def test_a_moment_finds_others_like_it_and_not_itself(tmp_path):
    workspace = imported(tmp_path)
    found = places(workspace.search(like="b@5-10", top=3))
    grooming = {name: [span for *span, code in own if code == "groom"] for name, own in VIDEOS.items()}
    assert sorted(video for video, *_ in found) == ["a", "b", "c"]
    assert all(any(first <= start and end <= last for first, last in grooming[video]) for video, start, end in found)
    assert all(start >= 50 for video, start, _ in found if video == "b")
    assert 50 <= workspace.localize("b", like="b@0:07").moments[0].start_seconds < 58


def test_a_moment_and_words_ask_together(trained):
    def first(like):
        return places(trained.search("walk", like=like, ignore_labels=True))[0]

    # Only in video b does a walk come with chewing, as the example's rest does.
    video, start, end = first("c@5-10")
    assert video == "b" and start < 20 < end
    assert not any(video == "b" and start < 20 < end for video, start, end in [first("b@12-26")])


@pytest.mark.parametrize(
    ("like", "cause"),
    [("a", "names no moment"), ("a@9-3", "names no moment"), ("a@5:00", "ends at"), ("z@1", "no file")],
)
def test_a_moment_that_is_not_there_is_refused(trained, like, cause):
    assert cause in run_here("search", "--like", like, expect=2).err
