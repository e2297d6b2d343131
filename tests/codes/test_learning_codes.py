"""Through the commands, on imported rows in which each code has a direction of its own."""

from itertools import combinations

import numpy as np
import pytest

import pipeline
from grounding.evaluation.events import count_hits, f1_by_video
from tests.support.commands import run_here, stored_weights, write_table

pytestmark = pytest.mark.usefixtures("no_curves")
LOOKS = dict(zip(("walk", "rest", "groom", "chew"), np.eye(16), strict=False))
# Chewing goes with walking or resting. The other three exclude each other.
VIDEOS = {
    "a": [(0, 9, "walk"), (14, 30, "rest"), (18, 26, "chew"), (30, 38, "groom"), (45, 55, "walk")],
    "b": [(3, 12, "groom"), (12, 26, "walk"), (15, 22, "chew"), (32, 44, "rest"), (50, 58, "groom")],
    "c": [(0, 14, "rest"), (4, 11, "chew"), (20, 28, "groom"), (28, 40, "walk"), (46, 56, "rest")],
    "unseen": [(2, 10, "walk"), (10, 24, "rest"), (13, 21, "chew"), (30, 37, "walk"), (47, 57, "walk")],
    "empty": [],
}
QUICK = {"epochs": 3, "learning_rate": 0.02, "width": 8, "layers": 2}


def imported(folder):
    (folder / "rows").mkdir()
    for seed, (name, events) in enumerate(VIDEOS.items()):
        rows = np.random.default_rng(seed).normal(0, 0.08, (60, 16)) + np.eye(16)[-1]
        for start, end, code in events:
            rows[start:end] += LOOKS[code]
        np.save(folder / "rows" / f"{name}.npy", rows)
    workspace = pipeline.Workspace(folder / "workspace")
    workspace.import_features(folder / "rows", stride=1)
    return workspace


def table(folder, names, *more):
    return write_table(folder / "labels.csv", [*((name, *event) for name in names for event in VIDEOS[name]), *more])


def events(workspace, video, code, **options):
    moments = workspace.localize(video, code, all=True, **options).moments
    return sorted((moment.start_seconds, moment.end_seconds) for moment in moments)


@pytest.fixture(scope="module")
def coded(tmp_path_factory):
    workspace = imported(folder := tmp_path_factory.mktemp("codes"))
    flags = [part for key, value in QUICK.items() for part in ("--set", f"{key}={value}")]
    return workspace, run_here("train", "--annotations", table(folder, "abc"), *flags, "--workspace", workspace.path)


def test_three_videos_are_cross_validated_and_all_trained_on(coded):
    workspace, outcome = coded
    (run,) = workspace.runs()
    assert (run.model, run.codes, run.shortcoming) == ("codes", sorted(LOOKS), None)
    assert run.training_pairs == run.validation_pairs == 12
    assert run.validation["F1"] > 80 > 30 > run.baselines["fixed_span"]["F1"]
    assert run.lead["points"] == pytest.approx(run.validation["F1"] - run.baselines[run.lead["over"]]["F1"])
    assert "Choosing the model codes, since the labels repeat" in outcome.err
    assert "On 3 videos that it had not seen" in outcome.out and "F1 is 100 when" in outcome.out
    assert not (workspace.path / "runs" / run.name / "folds").exists()


@pytest.mark.parametrize("code", LOOKS)
def test_it_finds_every_occurrence_and_none_where_there_is_none(coded, code):
    truth = [(start, end) for start, end, own in VIDEOS["unseen"] if own == code]
    found = events(coded[0], "unseen", code.upper())
    assert len(found) == count_hits(truth, found) == len(truth)
    assert coded[0].localize("empty", code).found is False


def test_a_long_video_gives_over_a_thousand_occurrences(coded, tmp_path):
    rows = np.tile(np.eye(16)[-1] + np.repeat([0 * LOOKS["walk"], LOOKS["walk"]], 8, axis=0), (1100, 1))
    np.save(tmp_path / "long.npy", rows)
    (workspace := pipeline.Workspace(tmp_path / "workspace")).import_features(
        tmp_path / "long.npy", name="rows", stride=1
    )
    assert len(events(workspace, "long", "walk", run=coded[0].runs()[0].checkpoint)) == 1100


def test_codes_overlap_only_where_they_do_in_the_labels(coded):
    found = {code: events(coded[0], "unseen", code) for code in LOOKS}
    overlapping = {
        pair
        for pair in combinations(LOOKS, 2)
        if any(a < d and c < b for a, b in found[pair[0]] for c, d in found[pair[1]])
    }
    assert overlapping == {("rest", "chew")}


def test_a_search_gives_the_same_events_in_every_video(coded):
    matches = coded[0].search("groom", all=True, ignore_labels=True).matches
    assert sorted(match.video for match in matches) == ["a", "b", "b", "c"]


def test_another_text_is_told_the_codes(coded):
    result = coded[0].localize("unseen", "walking")
    assert result.moments == () and "knows only its codes: walk" in result.note


def test_evaluate_takes_any_occurrence_of_a_code(coded, tmp_path):
    assert coded[0].evaluate(table(tmp_path, ["unseen"])).metrics["R1@0.5"] == 100


def test_one_video_is_enough(tmp_path):
    workspace = imported(tmp_path)
    run = workspace.train(table(tmp_path, "a"), set=QUICK)
    assert (run.validation, run.shortcoming) == (None, None)
    assert count_hits([(2, 10), (30, 37), (47, 57)], events(workspace, "unseen", "walk")) == 3


def test_mixed_labels_train_both_models_and_each_answers_its_own(tmp_path):
    workspace, sentence = imported(tmp_path), "the goat lies down in the shade"
    labels = table(tmp_path, "a", ("a", 14, 30, sentence))
    run = workspace.train(labels, set=QUICK, glove="none", run="both")
    assert sentence not in run.codes and (run.sentences.model, run.sentences.training_pairs) == ("msat", 5)
    results = workspace.localize("unseen", ["walk", "a goat in the shade", "rest"], run="both")
    assert [result.model for result in results] == ["both", "both/sentences", "both"]
    assert workspace.evaluate(labels, run="both").model == "both and both/sentences"
    assert workspace.train(labels, set=QUICK, glove="none", run="both").cached


def test_a_run_that_is_stopped_in_a_fold_ends_with_the_same_weights(tmp_path, monkeypatch):
    from workflows.training.loop import Training

    workspace, labels, settings = imported(tmp_path), table(tmp_path, "ab"), QUICK | {"epochs": 1}
    whole, step, steps = workspace.train(labels, set=settings, run="whole"), Training._step, []

    def stopping(self, *arguments):
        steps.append(arguments)
        if len(steps) == 60:
            raise KeyboardInterrupt
        step(self, *arguments)

    monkeypatch.setattr(Training, "_step", stopping)
    with pytest.raises(KeyboardInterrupt):
        workspace.train(labels, set=settings, run="run")
    assert workspace.train(labels, set=settings, run="run").validation == whole.validation
    assert len(steps) < 60 + 3 * 40
    np.testing.assert_equal(stored_weights(workspace.path), stored_weights(workspace.path, "whole"))


def test_with_a_text_encoder_other_sentences_are_answered_as_before(library, workspace, tiny_tower):
    opened, video = pipeline.Workspace(), library / "clip0.mp4"
    opened.extract(library, backbone=tiny_tower)
    before = opened.localize(video, "a dog")
    run = opened.train(set=QUICK)
    for options in ({}, {"run": run.name}):
        other, code = opened.localize(video, ["a dog", run.codes[0]], **options)
        assert other == before and code.model == run.name


def test_a_sentence_model_gets_a_repeated_action_as_one_pair_with_both_windows(tmp_path):
    run = imported(tmp_path).train(table(tmp_path, "a"), model="msat", glove="none", epochs=1)
    assert (run.model, run.training_pairs) == ("msat", 4)


def test_events_are_matched_once_and_the_videos_values_average_to_f1():
    assert count_hits([(0, 10), (20, 30)], [(0, 9), (1, 10), (20, 24)]) == 1
    assert f1_by_video(np.array([1, 4]), np.array([6, 10])).mean() == pytest.approx(10 / 16)
