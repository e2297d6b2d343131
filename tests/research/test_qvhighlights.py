import json
from pathlib import Path

import numpy as np
import pytest

import pipeline
from tests.support.commands import run_here


def write_lines(name, objects):
    Path(name).write_text("".join(json.dumps(each) + "\n" for each in objects))
    return name


def read_lines(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def query(qid, vid="test0", duration=16, **labels):
    return {"qid": qid, "query": "a red screen", "vid": vid, "duration": duration, **labels}


@pytest.fixture
def by_hand(tmp_path, workspace, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rated = {"relevant_clip_ids": [1, 2, 3], "saliency_scores": [[4, 2, 0], [2, 2, 1], [3, 0, 1]]}
    short = {"relevant_clip_ids": [0], "saliency_scores": [[4, 4, 4]]}
    labels = [
        query(7, "a", 10, relevant_windows=[[2, 8]], **rated),
        query(8, "b", 7, relevant_windows=[[0, 2]], **short),
    ]
    write_lines("val.jsonl", labels)
    return [
        {"qid": 8, "pred_relevant_windows": [[4, 6, 0.1], [0, 2, 0.9]], "pred_saliency_scores": [0.2, 0.5, 0.1, 0.9]},
        {"qid": 7, "pred_relevant_windows": [[2, 8, 1]], "pred_saliency_scores": [0.8, 0.5, 0.9, 0.5]},
    ]


def test_highlight_metrics_equal_a_case_worked_out_by_hand(by_hand):
    metrics = pipeline.Workspace().evaluate("val.jsonl", predictions=write_lines("sent.jsonl", by_hand)).metrics
    # Query 7 ranks its five clips 2, 0, then 1 and 3 tied, then the padded 4. The precision is taken once at the tie.
    # Fair: annotator one has clips 1, 2, 3 (precisions 1 and 3/4), two has 1, 2 (1 and 2/4), and three has none.
    # Good: one has 1, 3 (2/4). VeryGood: one has 1 (1/4). Its best clip, 2, is only Fair.
    # Query 8 has three clips. Its best score lies past them and misses, and its highlight is second of those left.
    expected = {
        "HL-min-Fair-mAP": ((7 / 8 + 3 / 4 + 0) / 3 + 1 / 2) / 2,
        "HL-min-Good-mAP": (1 / 2 / 3 + 1 / 2) / 2,
        "HL-min-VeryGood-mAP": (1 / 4 / 3 + 1 / 2) / 2,
        **{"HL-min-Fair-Hit1": 1 / 2, "HL-min-Good-Hit1": 0, "HL-min-VeryGood-Hit1": 0},
        # Recall takes the first window that is listed, and mAP the one with the best score.
        **{"R1@0.5": 1 / 2, "mAP": 1},
    }
    assert {name: metrics[name] / 100 for name in expected} == pytest.approx(expected)


def test_precision_is_interpolated(by_hand):
    by_hand[1]["pred_saliency_scores"] = [0.9, 0.8, 0.7, 0.6, 0.0]
    metrics = pipeline.Workspace().evaluate("val.jsonl", predictions=write_lines("sent.jsonl", by_hand)).metrics
    # Annotator one's precisions 1/2, 2/3 and 3/4 all count as 3/4, and two's 1/2 and 2/3 as 2/3.
    assert metrics["HL-min-Fair-mAP"] == pytest.approx(100 * ((3 / 4 + 2 / 3) / 3 + 1 / 2) / 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: lines[:1], "doesn't answer 1 of the queries: qid 7"),
        (lambda lines: [*lines, lines[0]], "line 3: the qid 8 is answered twice"),
        (lambda lines: [lines[0], lines[1] | {"pred_relevant_windows": [[2, 8]]}], "line 2: [2, 8] is not a"),
        (lambda lines: [lines[0], lines[1] | {"pred_saliency_scores": [np.nan]}], "line 2: a saliency is nan"),
    ],
)
def test_a_faulty_submission_gets_its_cause(by_hand, change, message):
    sent = write_lines("sent.jsonl", change(by_hand))
    assert message in run_here("evaluate", "--annotations", "val.jsonl", "--predictions", sent, expect=2).err


def test_a_models_submission_scores_the_same_when_read_back(study):
    rated = {"relevant_windows": [[4, 8]], "relevant_clip_ids": [2, 3], "saliency_scores": [[4, 3, 2], [2, 4, 0]]}
    write_lines("val.jsonl", [query(number, f"test{number}", **rated) for number in range(5)])
    written = study.evaluate("val.jsonl", run="my_run-seed1", write_submission="sent.jsonl")
    assert written.missing_videos == ["test4"] and written.metrics["HL-min-Fair-mAP"] > 0
    lines = read_lines("sent.jsonl")
    assert len(set(lines[0]["pred_saliency_scores"])) == 8 and all(line["pred_relevant_windows"] for line in lines)
    assert study.evaluate("val.jsonl", predictions=write_lines("sent.jsonl", lines[::-1])).metrics == written.metrics
    compared = study.compare("my_run-seed1", annotations="val.jsonl", metric="HL-min-Fair-mAP").systems[0]
    assert compared["mean"]["HL-min-Fair-mAP"] == pytest.approx(written.metrics["HL-min-Fair-mAP"])


def test_published_predictions_get_their_published_scores_also_as_a_submission(shared_data, tmp_path, workspace):
    labels, sent = shared_data / "annotations/qvhighlights/highlight_val_release.jsonl", tmp_path / "sent.jsonl"
    published, opened = shared_data / "scored/qvhighlights/predictions.jsonl", pipeline.Workspace()
    before = opened.evaluate(labels, predictions=published, write_submission=sent).metrics
    after = opened.evaluate(labels, predictions=sent).metrics
    assert {name: after[name] for name in before} == before
    expected = {"R1@0.5": 53.94, "R1@0.7": 34.84, "mAP": 32.20, "mAP@0.5": 54.96, "mAP@0.75": 31.01}
    assert {name: round(before[name], 2) for name in expected} == expected
    assert after["HL-min-Fair-Hit1"] > after["HL-min-VeryGood-Hit1"] > 0


def test_the_unlabelled_file_can_only_be_answered(study):
    test = write_lines("test.jsonl", [query(5), query("six", "test1")])
    evaluate = ["evaluate", "--annotations", test, "--run", "my_run-seed1"]
    assert "nothing is scored" in run_here(*evaluate, "--write-submission", "sent.jsonl").out
    assert [(line["qid"], len(line["pred_saliency_scores"])) for line in read_lines("sent.jsonl")] == [
        (5, 8),
        ("six", 8),
    ]
    for command in (evaluate, ["train", "--annotations", test], ["compare", "my_run", "--annotations", test]):
        error = run_here(*command, expect=2).err
        assert "has no `relevant_windows`" in error and "--write-submission" in error
    assert "is an input" in run_here(*evaluate, "--write-submission", test, expect=2).err
    without_ids = ["evaluate", "--annotations", "test.csv", "--write-submission", "sent.jsonl"]
    assert "goes by `qid`" in run_here(*without_ids, expect=2).err
