import csv
from pathlib import Path

import numpy as np
import pytest

import pipeline
from grounding.evaluation.differences import paired_difference
from tests.research.conftest import TINY
from tests.support.commands import run_here, write_table
from workflows.runs.checkpoints import FORMAT_VERSION
from workflows.runs.tensor_files import read_tensors, write_tensors


def simulated_coverage(videos, seeds, seed_spread, trials):
    """Videos of 1 to 20 pairs. Each side's luck varies by video, by seed, by both together and by pair."""
    random, covered = np.random.default_rng(0), 0
    for _ in range(trials):
        video = np.arange(videos).repeat(random.integers(1, 21, videos))
        difficulty = 15 * random.normal(size=videos)[video]
        first, second = (
            mean
            + difficulty
            + 6 * (random.exponential(size=videos) - 1)[video]
            + seed_spread * random.normal(size=(seeds, 1))
            + 6 * random.normal(size=(seeds, videos))[:, video]
            + 20 * random.normal(size=(seeds, len(video)))
            for mean in (42, 40)
        )
        low, high = paired_difference(first, second, video)[1]
        covered += low <= 2 <= high
    return covered / trials


@pytest.mark.parametrize(("videos", "seeds", "seed_spread"), [(20, 1, 0), (20, 3, 2), (200, 1, 0), (200, 3, 2)])
def test_intervals_cover_a_known_difference(videos, seeds, seed_spread):
    assert 0.925 <= simulated_coverage(videos, seeds, seed_spread, trials=600) <= 0.975


def test_an_interval_is_students_on_videos_of_one_pair():
    # The differences 1, 2 and 6 have a standard error of sqrt(7 / 3), and t with two degrees of freedom is 4.303.
    difference, interval = paired_difference(np.array([[1.0, 2, 6]]), np.zeros((1, 3)), ["a", "b", "c"])
    assert difference == 3 and interval == pytest.approx((3 - 6.572, 3 + 6.572), abs=2e-3)
    assert paired_difference(np.ones((1, 2)), np.zeros((1, 2)), ["a", "a"]) == (1, None)


@pytest.mark.parametrize("name", ["my_run", "my_run-seed1"])
def test_a_run_does_not_differ_from_itself(study, name):
    difference = study.compare([name, name], annotations="test.csv").differences[0]
    assert set(difference["difference"].values()) == {0} and set(difference["interval"].values()) == {(0, 0)}


def test_seeds_are_averaged_beside_the_baselines(study):
    result = run_here("compare", "my_run-seed2", "my_run-seed1", "--annotations", "test.csv", "--json").json
    each = [study.evaluate("test.csv", run=f"my_run-seed{seed}") for seed in (1, 2)]
    scores = [own.metrics["mIoU"] for own in each]
    group, fixed, whole = result["systems"]
    assert (group["name"], len(group["runs"]), whole["name"]) == ("my_run", 2, "whole video")
    assert group["mean"]["mIoU"] == pytest.approx(np.mean(scores))
    assert group["spread"]["mIoU"] == pytest.approx(np.std(scores, ddof=1)) and group["spread"]["mIoU"] > 0
    assert fixed["mean"]["mIoU"] == pytest.approx(each[0].baselines["fixed_span"]["mIoU"])
    assert result["differences"][1]["difference"]["mIoU"] == pytest.approx(np.mean(scores) - 25)


def test_zero_shot_joins_where_features_have_a_text_encoder(awkward, no_curves):
    opened, labels = awkward[0], awkward[1] / "labels.csv"
    opened.train(labels, model="msat", glove="none", set=TINY, epochs=1, run="run")
    zero_shot = opened.compare("run", annotations=labels, metric="mAP").systems[1]
    expected = opened.evaluate(labels, zero_shot=True)
    assert (zero_shot["name"], zero_shot["mean"]) == (expected.model, {"mAP": pytest.approx(expected.metrics["mAP"])})


def test_reports_escape_names_and_spare_other_files(study):
    Path("workspace/runs/my_run-seed1").rename("workspace/runs/a_1&%|b")
    arguments = ["compare", "a_1&%|b", "--annotations", "test.csv", "--report", "t.md", "--report", "t.tex"]
    for _ in range(2):
        assert "a_1&%|b minus whole video" in run_here(*arguments).out
    assert "\n| a\\_1\\&%\\|b | 1 | " in Path("t.md").read_text()
    assert "\na\\_1\\&\\%\\textbar{}b & 1 & " in Path("t.tex").read_text()
    Path("t.tex").write_text("My paper")
    assert "is kept" in run_here(*arguments, expect=2).err and Path("t.tex").read_text() == "My paper"


def test_seeds_are_trained_once_each(study):
    settings = [word for key, value in TINY.items() for word in ("--set", f"{key}={value}")]
    arguments = ["train", "--annotations", "train.csv", "--glove", "none", *settings, "--epochs", 3, "--run", "my_run"]
    runs = run_here(*arguments, "--seeds", "2, 1", "--json").json["runs"]
    assert [(run["run"], run["cached"]) for run in runs] == [("my_run-seed2", True), ("my_run-seed1", True)]
    for wrong in (["1,x"], ["1,1"], [""], ["-1"], ["1", "--seed", 2]):
        assert "seed" in run_here(*arguments, "--seeds", *wrong, expect=2).err.lower()


def test_each_querys_iou_is_written_as_text(study):
    write_table(Path("odd.csv"), [("test0", 0, 4, "=red screen"), ("test1", 4, 8, "a blue screen")])
    for _ in range(2):
        evaluation = study.evaluate("odd.csv", run="my_run-seed1", write_scores="scores.csv")
    rows = list(csv.DictReader(Path("scores.csv").read_text("utf-8-sig").splitlines()))
    assert [row["query"] for row in rows] == ["'=red screen", "a blue screen"]
    assert 100 * np.mean([float(row["iou"]) for row in rows]) == pytest.approx(evaluation.metrics["mIoU"])
    with pytest.raises(pipeline.InputError, match="is kept"):
        study.evaluate("odd.csv", run="my_run-seed1", write_scores="test.csv")


def test_scoring_on_training_videos_warns(study):
    evaluate = ["evaluate", "--run", "my_run-seed1", "--annotations"]
    outcome = run_here(*evaluate, "train.csv", "--json")
    assert "was trained on 6 of these 6 videos" in outcome.err and len(outcome.json["trained_videos"]) == 6
    assert "trained" not in run_here(*evaluate, "test.csv").err

    checkpoint = Path("workspace/runs/my_run-seed1/model.safetensors")
    tensors, about = read_tensors(checkpoint, FORMAT_VERSION)
    del about["training_videos"]
    write_tensors(checkpoint, FORMAT_VERSION, tensors, about)
    assert "was trained with train.csv" in run_here(*evaluate, "train.csv").err
    assert "trained" not in run_here(*evaluate, "test.csv").err
