import json

import pytest

from tests.support.commands import run_here, write_table


def write_predictions(path, rows):
    lines = (
        {
            "video": video,
            "query": query,
            "moments": [dict(zip(("start", "end", "score"), m, strict=True)) for m in moments],
        }
        for video, query, moments in rows
    )
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def rounded(metrics, names):
    return {name: round(metrics[name], 2) for name in names}


def test_published_predictions_get_their_published_scores(shared_data, workspace):
    tacos = shared_data / "scored/tacos"
    arguments = ["--annotations", tacos / "annotations.csv", "--predictions", tacos / "predictions.jsonl"]
    expected = {"R1@0.3": 25.86, "R1@0.5": 23.19, "R1@0.7": 18.54, "R5@0.3": 42.35, "R5@0.5": 35.83, "R5@0.7": 24.88}
    expected["mIoU"] = 20.46
    assert rounded(run_here("evaluate", *arguments, "--json").json["metrics"], expected) == expected


# Each takes 17,031 pairs through the command. The rule for ties has a quick test below.
@pytest.mark.parametrize(("ties", "recall"), [("hit", 21.21), pytest.param("miss", 21.07, marks=pytest.mark.slow)])
def test_the_whole_video_on_activitynet(shared_data, tmp_path, workspace, ties, recall):
    labels = shared_data / "annotations/activitynet/val_2.json"
    rows = [
        (video, query, [(0, entry["duration"], 1)])
        for video, entry in json.loads(labels.read_text()).items()
        for query in entry["sentences"]
    ]
    predictions = write_predictions(tmp_path / "whole.jsonl", rows)
    result = run_here("evaluate", "--annotations", labels, "--predictions", predictions, "--ties", ties, "--json").json
    assert (result["pairs"], rounded(result["metrics"], ["mIoU", "R1@0.5"])) == (
        17_031,
        {"mIoU": 34.57, "R1@0.5": recall},
    )
    assert result["baselines"]["whole_video"] == pytest.approx(result["metrics"])


def test_figures_worked_by_hand(tmp_path, workspace):
    labels = write_table(tmp_path / "labels.csv", [("a", 0, 10, "one"), ("b", 0, 40, "two")])
    # The first is an exact tie at 0.5. The second's best moment has the lower score, though it stands first.
    rows = [("a.mp4", "one", [(0, 5, 0.9)]), ("b", "two", [(0, 40, 0.1), (50, 60, 0.8)])]
    command = [
        "evaluate",
        "--annotations",
        labels,
        "--predictions",
        write_predictions(tmp_path / "p.jsonl", rows),
        "--json",
    ]
    result = run_here(*command).json
    expected = {"R1@0.5": 50, "R5@0.5": 100, "R5@0.7": 50, "mIoU": 25, "mAP": 30}
    assert rounded(result["metrics"], expected) == expected
    assert result["intervals"]["mIoU"] == [0, 50]
    assert {name: part["mIoU"] for name, part in result["by_length"].items()} == {"up to 10 s": 50, "over 30 s": 0}
    assert run_here(*command, "--ties", "miss").json["metrics"]["R1@0.5"] == 0


def test_the_fixed_span_comes_from_the_training_labels(tmp_path, workspace):
    for name, span in (("train", [20, 40]), ("test", [30, 40])):
        (tmp_path / name).write_text(json.dumps({"v": {"duration": 100, "timestamps": [span], "sentences": ["q"]}}))
    predictions = write_predictions(tmp_path / "p.jsonl", [("v", "q", [])])
    arguments = [
        "--annotations",
        tmp_path / "test",
        "--train-annotations",
        tmp_path / "train",
        "--predictions",
        predictions,
    ]
    baselines = run_here("evaluate", *arguments, "--json").json["baselines"]
    assert (baselines["fixed_span"]["mIoU"], baselines["whole_video"]["mIoU"]) == pytest.approx((50, 10))


@pytest.mark.parametrize(("order", "message"), [("ba", "Keep the annotations' order"), ("a", "1 predictions for 2")])
def test_predictions_for_other_rows_are_refused(tmp_path, workspace, order, message):
    labels = write_table(tmp_path / "labels.csv", [("a", 0, 1, "q"), ("b", 0, 1, "q")])
    predictions = write_predictions(tmp_path / "p.jsonl", [(video, "q", []) for video in order])
    assert message in run_here("evaluate", "--annotations", labels, "--predictions", predictions, expect=2).err


def test_written_predictions_score_the_same(library, trained, tmp_path):
    labels = ["evaluate", "--annotations", library / "annotations.csv", "--json"]
    direct = run_here(*labels, "--run", "run", "--write-predictions", tmp_path / "p.jsonl").json
    assert run_here(*labels, "--predictions", tmp_path / "p.jsonl").json["metrics"] == direct["metrics"]
    assert run_here(*labels, "--shuffle-queries").json["metrics"]["mIoU"] < direct["metrics"]["mIoU"] - 15


def test_a_video_without_features_counts_as_missed_unless_it_is_skipped(trained, tmp_path):
    labels = write_table(tmp_path / "labels.csv", [("clip0", 0, 15, "a red screen"), ("absent", 0, 1, "a red screen")])
    counted = run_here("evaluate", "--annotations", labels, "--json", expect=1).json
    skipped = run_here("evaluate", "--annotations", labels, "--skip-missing", "--json").json
    assert counted["missing_videos"] == skipped["missing_videos"] == ["absent"]
    assert (counted["pairs"], skipped["pairs"]) == (2, 1)
    assert (
        2 * counted["metrics"]["mIoU"] == pytest.approx(skipped["metrics"]["mIoU"]) and skipped["metrics"]["mIoU"] > 0
    )


def test_the_report_shows_misses_with_pictures_and_keeps_text_text(trained, tmp_path):
    labels = write_table(tmp_path / "labels.csv", [("clip0", 0, 0.1, "a red <script>alert(1)</script>")])
    run_here("evaluate", "--annotations", labels, "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;alert(1)" in page
    assert page.count("data:image/jpeg") == 6
