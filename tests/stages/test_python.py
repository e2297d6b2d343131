import dataclasses
import json
import logging
import re
from pathlib import Path

import numpy as np
import pytest

import pipeline


def test_the_whole_pipeline_runs_from_python(library, tmp_path, tiny_tower, caplog):
    updates = []
    workspace = pipeline.Workspace(tmp_path / "workspace", device="cpu", progress=updates.append)
    with caplog.at_level(logging.INFO, "pipeline"):
        assert workspace.extract(library, backbone=tiny_tower).extracted == 8
    assert "Extracting 8 videos" in caplog.text
    last = [update for update in updates if update.task == "Extracting"][-1]
    assert last.done == pytest.approx(last.total)

    run = workspace.train(
        library / "annotations.csv", model="guided", set={"width": 4, "folds": 0}, epochs=1, run="mine"
    )
    assert (run.name, run.model, run.cached) == ("mine", "guided", False)
    evaluation = workspace.evaluate(library / "annotations.csv", run="mine")
    assert (evaluation.model, evaluation.pairs) == ("mine", run.training_pairs + run.validation_pairs)
    assert workspace.status().stages["train"]["done"] == 1
    assert [(each.name, each.in_use) for each in workspace.runs()] == [("mine", run.shortcoming is None)]
    assert workspace.videos(run="mine").run == "mine" and workspace.training_needs().validated

    features = workspace.features(library / "clip0.mp4")
    model = {"run": "mine", "ignore_labels": True}
    red, blue = workspace.localize(library / "clip0.mp4", ["a red screen", "a blue screen"], top=2, **model)
    assert (red.query, blue.query, len(red.moments)) == ("a red screen", "a blue screen", 2)
    assert red.curve.times_seconds == tuple(features.spans_seconds.mean(axis=1)) and features.rows.shape[1] == 32
    found = workspace.search("a red screen", **model)
    assert found.covered == 8 and found.found is found.matches[0].moment.fits is not None
    assert json.loads(json.dumps(dataclasses.asdict(found)))["matches"][0]["rank"] == 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.found = None

    np.save(tmp_path / "copy.npy", features.rows)
    assert workspace.import_features(tmp_path / "copy.npy", stride=1).imported == 1
    np.testing.assert_array_equal(workspace.features("copy").rows, features.rows)

    assert workspace.runs(remove="mine") == []
    with pytest.raises(pipeline.InputError, match="There is no run"):
        workspace.runs(remove="..")


def test_labels_are_added_and_removed(library, workspace):
    opened = pipeline.Workspace()
    red, blue = opened.labels(
        add=[pipeline.Label(str(library / "clip0.mp4"), 1, 3, text) for text in (" red ", "blue")]
    )
    assert (red.query, red.start_seconds, red.end_seconds) == ("red", 1, 3)
    assert opened.labels(remove=[red]) == pipeline.Workspace().labels() == [blue]
    with pytest.raises(pipeline.InputError, match="can't last from 3 s to 1 s"):
        opened.labels(add=[dataclasses.replace(red, start_seconds=3, end_seconds=1)], remove=[blue])
    with pytest.raises(pipeline.InputError, match="before the label starts"):
        opened.labels(add=dataclasses.replace(red, start_seconds=300, end_seconds=301))
    with pytest.raises(pipeline.InputError, match="is not there"):
        opened.labels(remove=red)
    assert opened.labels(add=pipeline.Label(str(library / "clip0.mp4"), 1, 3, "blue")) == [blue]
    (longer,) = opened.labels(add=dataclasses.replace(blue, end_seconds=4), remove=blue)
    assert (longer.id, longer.end_seconds) == (blue.id, 4)


def test_a_workspace_that_does_not_extract_searches_what_has_been_prepared(videos, workspace, tiny_tower):
    pipeline.Workspace().extract(videos / "clip0.mp4", backbone=tiny_tower)
    opened = pipeline.Workspace(extract=False)
    assert opened.search("a red screen", videos=videos).covered == 1
    assert [video.state for video in opened.videos().videos] == ["ready", *["waiting"] * 7]
    earlier = opened.searcher(videos)
    counts, failures = pipeline.Workspace().prepare()
    assert (counts["picture"], failures) == (8, [])
    assert [video.state for video in opened.videos().videos] == ["ready"] * 8
    assert earlier("a red screen").covered == 1
    assert opened.searcher(videos.glob("*.mp4"))("a red screen", top=4) == opened.search("a red screen", top=4)


def test_a_workspace_keeps_its_model_loaded(trained, library, monkeypatch):
    workspace = pipeline.Workspace()
    first = workspace.localize(library / "clip0.mp4", "a red screen")
    monkeypatch.delattr("workflows.runs.checkpoints.StoredRun.load")
    assert workspace.localize(library / "clip0.mp4", "a red screen") == first


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda workspace: workspace.extract(), "Say where they are, with videos=…."),
        (lambda workspace: workspace.extract("x", stride=0), "above 0"),
        (lambda workspace: workspace.search("red", device="abacus"), "Unknown device"),
        (lambda workspace: workspace.evaluate("a.csv", predictions="p", run="r"), "run=…, zero_shot=…"),
    ],
)
def test_errors_speak_of_keywords(workspace, call, message):
    with pytest.raises(pipeline.InputError, match=re.escape(message)):
        call(pipeline.Workspace())


def test_nothing_below_the_interfaces_names_a_flag():
    root = Path(pipeline.__file__).parents[1]
    files = [path for package in ("workflows", "extractors", "grounding") for path in (root / package).rglob("*.py")]
    lines = [f"{path}: {line}" for path in files for line in path.read_text().splitlines()]
    assert files and [line for line in lines if re.search(r"(?<![\w}-])--[a-z]{2}|`pipeline \w", line)] == []
