"""What a release stored opens whole in this one. The archives hold toy models; never make one again."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from grounding.moments import iou
from tests.stored.make import QUERY, calibrated_spans, moments_of
from tests.support.commands import run_here
from workflows.library.labels import Labels
from workflows.workspace.folder import WorkspaceFolder


@pytest.fixture(params=["v1", "v2"])
def expected(request, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name(f"{request.param}.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text())


def test_its_commands_have_nothing_to_do_again(expected, request):
    for command in expected["commands"]:
        if request.node.callspec.id == "v1" and command[-1] in ("msat", "ablr"):
            assert "was trained with alignment_weight" in run_here(*command, expect=2).err
            continue
        result = run_here(*command, "--json").json
        assert result["cached"] and not result.get("extracted") and not result.get("imported"), command
    stages = run_here("status", "--json").json["stages"]
    assert (stages["extract"]["done"], stages["train"]["done"]) == (10, 3)
    assert not any(stage["stale"] or stage["failed"] for stage in stages.values())


def test_its_checkpoints_give_the_same_answers(expected):
    for name, moments in expected["answers"].items():
        answers, moments = np.array(moments_of(name, run_here)), np.array(moments)
        # A guided run rests on the zero-shot rule, whose scores and lesser moments differ between releases.
        same = np.s_[:1, :2] if name == "guided" else np.s_[:]
        np.testing.assert_allclose(answers[same], moments[same], atol=0.02, err_msg=name)


def test_its_last_run_trains_on(expected):
    command = expected["commands"][-1]
    command[command.index("--epochs") + 1] = 3
    assert "Resuming" in run_here(*command).err


def test_its_labels_and_its_index_are_read(expected):
    (label,) = Labels(WorkspaceFolder()).all()
    assert (Path(label.video).name, label.start_seconds, label.end_seconds) == ("clip0.mp4", 1.5, 4.0)
    assert label.query == "=un écran rouge"
    found = run_here("search", QUERY, "--zero-shot", "--weights", "tower", "--top", 50, "--ignore-labels", "--json")
    assert len({moment["video"] for moment in found.json["moments"]}) == 5
    assert "Extracting" not in found.err


def test_its_labels_get_ids_that_last(expected):
    (label,) = (store := Labels(WorkspaceFolder())).all()
    with store.editing() as labels:
        labels[0] = replace(labels[0], query="corrected")
    assert [(each.id, each.query) for each in store.all()] == [(label.id, "corrected")]


@pytest.mark.parametrize("version", ["labels-v3"])
def test_its_labels_keep_their_ids_and_notes(version, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name(f"{version}.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    labels, table = Labels(WorkspaceFolder()).read()
    for label, stored in zip(labels, json.loads(Path("expected.json").read_text()), strict=True):
        assert json.loads(json.dumps({name: getattr(label, name) for name in stored})) == stored
    assert [label.correct for label in labels] == [None, False] and "soon" in table.bad_rows[0].text


@pytest.mark.parametrize("version", ["partial-v1"])
def test_its_partial_features_answer_without_the_backbone(version, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name(f"{version}.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr("workflows.extraction.partial.load_backbone")
    # Which rows deserve a close look may change between releases. The stored ones alone must give the stored answer.
    monkeypatch.setattr("workflows.retrieval.coarse_pass.look_closer", lambda *_: None)
    expected = json.loads(Path("expected.json").read_text())
    answer = run_here("localize", "videos/long.mp4", QUERY, "--fast", "--weights", "tower", "--json").json
    assert answer["share_seen"] == expected["share_seen"] < 0.5
    now, then = (each["results"][0]["moments"][0] for each in (answer, expected))
    assert (now["start"], now["end"]) == pytest.approx((then["start"], then["end"]), abs=0.02)


@pytest.mark.parametrize("version", ["calibration-v1", "calibration-v2"])
def test_its_calibration_still_moves_zero_shot_and_its_guided_run(version, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name(f"{version}.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    expected = json.loads(Path("expected.json").read_text())
    calibrated = iou(calibrated_spans(run_here), expected)
    shutil.rmtree(".pipeline/calibration")
    zero_shot, guided = iou(calibrated_spans(run_here), expected)
    # Version 1 had terms for lengths that are gone, so its preference for long moments carries over only in part.
    assert calibrated.min() > (0.6 if version == "calibration-v1" else 0.99) > zero_shot
    assert guided == calibrated[1]
