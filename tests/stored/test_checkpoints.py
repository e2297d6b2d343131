"""The checkpoints of 6ba7340 answer as they did, also those whose settings have since been removed."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from grounding.zero_shot.constants import DEFAULT
from tests.stored.make_checkpoints import IMPORT_SHOWN, PROJECT, RESUMED, RUNS, answers_of, train_command
from tests.support.commands import run_here
from workflows.runs.checkpoints import StoredRun
from workflows.runs.migration import REMOVED_SETTINGS


@pytest.fixture
def expected(tmp_path, monkeypatch, no_curves):
    for archive in (PROJECT, PROJECT.with_name("checkpoints-6ba7340.zip")):
        shutil.unpack_archive(archive, tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("checkpoints.json").read_text())


@pytest.mark.parametrize("name", RUNS)
def test_it_answers_as_before(expected, name):
    if "curve" in name:
        run_here(*IMPORT_SHOWN)
    now, then = answers_of(name), expected["answers"][name]
    assert StoredRun.at(Path(".pipeline/runs", name, "model.safetensors")).metadata.judges_relevance == (
        "curve" in name
    )
    if "curve" in name:
        # It corrects the zero-shot rule, whose scores have changed since.
        now, then = ([moments[0][:2] for moments in each] for each in (now, then))
    np.testing.assert_allclose(now, then, atol=1e-4)


@pytest.mark.parametrize("name", RESUMED)
def test_a_run_of_a_small_preset_trains_on_as_before(expected, name):
    assert run_here(*train_command(name), "--run", name, "--json").json["cached"]
    assert "Resuming at step 8" in run_here(*train_command(name, epochs=8), "--run", name).err
    np.testing.assert_allclose(answers_of(name), expected["resumed"][name], atol=1e-3)


def test_a_run_without_a_name_is_found_again(expected):
    result = run_here(*train_command("msat-paper"), "--json").json
    assert (result["run"], result["cached"]) == (expected["unnamed"], True)


def test_a_run_with_a_removed_setting_is_replaced_only_on_request(expected):
    train, checkpoint = train_command("msat-small"), Path(".pipeline/runs/msat-augmented/model.safetensors")
    before = checkpoint.read_bytes()
    refusal = run_here(*train, "--run", "msat-augmented", expect=2).err
    assert "was trained with augment" in refusal and "--overwrite" in refusal
    assert checkpoint.read_bytes() == before
    run_here(*train, "--run", "msat-augmented", "--overwrite")
    assert StoredRun.at(checkpoint).metadata.removed_settings == {}


def test_fine_tuning_needs_weights_that_todays_model_has(expected):
    train = ["train", "--annotations", "four.csv", "--epochs", 1, "--json", "--init"]
    assert "was trained with alignment_weight" in run_here(*train, "msat-first", expect=2).err
    assert run_here(*train, "msat-augmented").json["step"] == 2


@pytest.mark.parametrize("setting", REMOVED_SETTINGS)
def test_a_removed_setting_is_refused(expected, setting):
    assert f"{setting} was removed" in run_here(*train_command("msat-small"), "--set", f"{setting}=0", expect=2).err


def test_a_guided_checkpoint_without_constants_has_unfitted_ones(expected):
    model, _ = StoredRun.at(Path(".pipeline/runs/guided/model.safetensors")).load()
    assert model.constants == DEFAULT.unfitted() != DEFAULT
