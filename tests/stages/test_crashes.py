"""kill -9 at seeded random moments, then the same command: the results are those of an undisturbed run."""

import random
import shutil
import time

import numpy as np
import pytest

from tests.support.commands import (
    TINY,
    feature_files,
    kill_and_see_children_go,
    run_here,
    start,
    stored_rows,
    stored_weights,
    write_library,
)

# Dropout, masking and the moving average all have state to get right.
TRAIN = ["train", *TINY, "--epochs", 10, "--set", "average=0.9", "--run", "run"]
# For each stage, the files whose appearing tells how far it has come.
TRACES = {"extract": "features/*/*.h5", "prepare": "prepared/**/*.h5", "train": "runs/run/metrics.jsonl"}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    write_library(folder / "videos", count=12, seed=1)
    run_here("extract", "--videos", folder / "videos", "--backbone", "pixels", "--workspace", folder / "extracted")
    run_here(*TRAIN, "--workspace", shutil.copytree(folder / "extracted", folder / "trained"))
    return folder


def progress(workspace, stage):
    files = list(workspace.glob(TRACES[stage]))
    return len(files[0].read_text().splitlines()) if stage == "train" and files else len(files)


def crash_and_resume(undisturbed, workspace, stage, chance):
    """Returns whether the kill came before the command had ended."""
    extract = ["extract", "--videos", undisturbed / "videos", "--backbone", "pixels", "--json"]
    if stage != "extract":
        shutil.copytree(undisturbed / "extracted", workspace)
    process = start(*(extract if stage == "extract" else TRAIN))
    far_enough = chance.randint(1, progress(undisturbed / "trained", stage) - 3)
    while progress(workspace, stage) < far_enough and process.poll() is None:
        time.sleep(0.001)
    time.sleep(chance.uniform(0, 0.1 if stage == "train" else 0.005))
    was_running = process.poll() is None
    kill_and_see_children_go(process)

    finished = {path: path.stat().st_mtime_ns for path in feature_files(workspace)}
    assert run_here(*extract).json["cached"] == len(finished)
    assert {path: path.stat().st_mtime_ns for path in finished} == finished
    np.testing.assert_equal(stored_rows(workspace), stored_rows(undisturbed / "trained"))
    if stage != "extract":
        messages = run_here(*TRAIN).err
        assert stage == "prepare" or far_enough == 1 or "Resuming" in messages or "already trained" in messages
        np.testing.assert_equal(stored_weights(workspace), stored_weights(undisturbed / "trained"))
        records = "runs/run/metrics.jsonl"
        assert (workspace / records).read_text() == (undisturbed / "trained" / records).read_text()
    return was_running


@pytest.mark.parametrize("number", [pytest.param(n, marks=[pytest.mark.slow] * (n >= 3)) for n in range(50)])
def test_a_killed_command_ends_as_if_it_had_not_been(undisturbed, workspace, number):
    chance, stage = random.Random(number), list(TRACES)[number % len(TRACES)]
    # On a busy machine a command can end before its kill, which would prove nothing.
    for _ in range(5):
        shutil.rmtree(workspace, ignore_errors=True)
        if crash_and_resume(undisturbed, workspace, stage, chance):
            return
    pytest.fail("the command always ended before it was killed")
