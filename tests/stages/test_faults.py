import hashlib
import json
import os
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest

from tests.support.commands import (
    TINY,
    feature_files,
    flip_a_byte,
    obey_permissions,
    run,
    run_here,
    start,
    stored_rows,
    stored_weights,
    wait_until,
    write_scenes,
)
from workflows.workspace.manifest import Manifest

TRAIN = ["train", *TINY, "--epochs", 2, "--run", "run"]


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_damaged_feature_file_alone_is_redone(extracted, reference):
    first, second, *_ = feature_files(extracted)
    flip_a_byte(first)
    second.write_bytes(second.read_bytes()[:1000])
    assert run_here("extract", "--json").json["extracted"] == 2
    np.testing.assert_equal(stored_rows(extracted), stored_rows(reference))


def test_damage_that_only_reading_shows_is_mended_by_whoever_reads(extracted, reference):
    flip_a_byte(feature_files(extracted)[0], keep_time=True)
    assert "extracted again" in run_here(*TRAIN).err
    np.testing.assert_equal(stored_rows(extracted), stored_rows(reference))


@pytest.mark.parametrize("harm", ["deleted", "overwritten", "one digit"])
def test_the_manifest_is_rebuilt_from_the_files(trained, harm):
    before = run_here("status", "--json").json
    for path in (trained / "manifest").iterdir():
        if harm == "deleted":
            path.unlink()
        else:
            path.write_bytes(
                b"\0{]" * 99 if harm == "overwritten" else path.read_bytes().replace(b'"id": "', b'"id": "0')
            )
    (next((trained / "features").iterdir()) / "about.json").write_text("{")
    assert sum(run_here("status", "--json").json["stages"]["scan"][state] for state in ("done", "stale")) == 8
    assert run_here("extract", "--json").json["extracted"] == 0
    after = run_here("status", "--json").json
    assert (after["features"], after["runs"]) == (before["features"], before["runs"])


def test_many_processes_write_the_manifest_at_once_and_merging_loses_nothing(tmp_path):
    script = """
import sys, pathlib
from workflows.workspace.manifest import Manifest
for number in range(20):
    manifest = Manifest(pathlib.Path(sys.argv[1]))
    manifest.record("stage", f"{sys.argv[2]}-{number}", "done")
    manifest.compact(always=True)
"""
    for wave in "ab":
        writers = [subprocess.Popen([sys.executable, "-c", script, tmp_path, f"{wave}{n}"]) for n in range(4)]
        assert [writer.wait() for writer in writers] == [0] * 4
    Manifest(tmp_path).compact(always=True)
    assert len(Manifest(tmp_path).entries("stage")) == 160
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("pattern", ["runs/run/model.safetensors", "runs/run/*.safetensors", "prepared/**/*.h5"])
def test_training_again_mends_its_damaged_files(extracted, pattern):
    run_here(*TRAIN)
    expected = stored_weights(extracted)
    for path in extracted.glob(pattern):
        flip_a_byte(path)
    if "runs" in pattern:
        assert "damaged" in run_here("localize", "clip0.mp4", "a red screen", "--run", "run", expect=2).err
    run_here(*TRAIN, *(["--overwrite"] if "prepared" in pattern else []))
    np.testing.assert_equal(stored_weights(extracted), expected)


@pytest.mark.parametrize("kind", ["workspace", "manifest", "features", "checkpoint"])
def test_a_newer_format_is_refused_untouched(trained, kind):
    import h5py
    from safetensors.numpy import save_file

    if kind == "workspace":
        (trained / "workspace.json").write_text('{"format_version": 99}')
    elif kind == "manifest":
        (trained / "manifest" / "later.jsonl").write_text('{"format_version": 99}\n')
    elif kind == "features":
        with h5py.File(feature_files(trained)[0], "r+") as file:
            file.attrs["format_version"] = 99
    else:
        save_file(
            {"a": np.zeros(1)}, trained / "runs/run/model.safetensors", {"pipeline": json.dumps({"format_version": 99})}
        )
    before = snapshot(trained)
    assert "format version 99" in run_here(*TRAIN, expect=2).err
    assert snapshot(trained) == before


@pytest.mark.parametrize("room_bytes", [3_000, 40_000])
def test_a_full_disk_is_named_and_loses_nothing(videos, workspace, room_bytes):
    command = ["extract", "--videos", videos, "--backbone", "pixels", "--json"]
    run_here(*command)
    write_scenes(videos / "long.mp4", [("red", 300)])
    full = run(*command, expect=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes,) * 2))
    assert "Free some space" in full.err
    assert not list(workspace.rglob("*.partial"))
    assert run_here(*command).json["extracted"] == 1


def test_a_read_only_workspace_answers_and_refuses_to_be_written(trained, tmp_path):
    write_scenes(tmp_path / "new.mp4", [("red", 4), ("blue", 4)])
    subprocess.run(["chmod", "-R", "a-w", trained], check=True)
    try:
        before = snapshot(trained)
        assert run("status", "--json", preexec_fn=obey_permissions).json["stages"]["extract"]["done"] == 8
        answer = run("localize", tmp_path / "new.mp4", "a red screen", "--json", preexec_fn=obey_permissions)
        assert (answer.json["model"], answer.json["duration"]) == ("run", 8) and "read-only" in answer.err
        refusal = run("extract", "--videos", tmp_path / "new.mp4", expect=1, preexec_fn=obey_permissions)
        assert "Permission denied" in refusal.err and "--workspace" in refusal.err
        assert snapshot(trained) == before
    finally:
        subprocess.run(["chmod", "-R", "u+w", trained], check=True)


def test_a_read_only_workspace_keeps_one_video_only_while_it_is_open(extracted, library, tmp_path):
    """Also where the video's stored file is damaged, and can't be deleted. `extract` must not count it as done."""
    script = """
import sys, pipeline
workspace = pipeline.Workspace()
assert [len(workspace.features(sys.argv[1], features="pixels").rows) for _ in range(2)] == [int(sys.argv[2])] * 2
try:
    workspace.extract()
except pipeline.PipelineError as error:
    print(error)
"""
    content_id = hashlib.sha256((library / "clip0.mp4").read_bytes()).hexdigest()[:32]
    ((path, (rows, _)),) = [item for item in stored_rows(extracted).items() if item[0].stem == content_id]
    flip_a_byte(extracted / path, keep_time=True)
    (temporary := tmp_path / "temporary").mkdir()
    subprocess.run(["chmod", "-R", "a-w", extracted], check=True)
    try:
        command = [sys.executable, "-c", script, library / "clip0.mp4", str(len(rows))]
        environment = os.environ | {"TMPDIR": str(temporary)}
        done = subprocess.run(command, env=environment, preexec_fn=obey_permissions, capture_output=True, text=True)
    finally:
        subprocess.run(["chmod", "-R", "u+w", extracted], check=True)
    assert "Permission denied" in done.stdout, done.stderr
    assert done.stderr.count("won't be kept") == 1
    assert list(temporary.iterdir()) == []


def test_two_extracts_at_once_share_the_work(library, reference, workspace):
    both = [start("extract", "--videos", library, "--backbone", "pixels", "--json") for _ in range(2)]
    results = [json.loads(process.communicate()[0]) for process in both]
    assert sum(result["extracted"] for result in results) == 8
    np.testing.assert_equal(stored_rows(workspace), stored_rows(reference))


def test_a_run_has_one_trainer_and_ctrl_c_stops_it_politely(extracted):
    endless = ["train", *TINY, "--epochs", 100_000, "--set", "patience=0", "--run", "run"]
    first = start(*endless, start_new_session=True)
    try:
        wait_until((extracted / "runs/run/resume.safetensors").exists)
        assert "Another command is training run" in run_here(*endless, expect=1).err
        assert run_here("status", "--json").json["runs"][0]["state"] == "running"
    finally:
        os.killpg(first.pid, signal.SIGINT)
    _, messages = first.communicate()
    assert first.returncode == 130 and "Finished work is kept" in messages and "Traceback" not in messages
    assert run_here("status", "--json").json["runs"][0]["state"] == "interrupted"


def test_clean_removes_leftovers_and_caches_but_never_a_checkpoint(trained):
    script = "import sys, pathlib, extractors.storage.atomic as f\n"
    script += "f.temporary_beside(pathlib.Path(sys.argv[1])).write_text('x')"
    subprocess.run([sys.executable, "-c", script, feature_files(trained)[0]], check=True)
    before = snapshot(trained)
    assert len(run_here("clean", "--dry-run", "--json").json["removed"]) == 1
    assert snapshot(trained) == before
    run_here("clean", "--caches", "--unused")
    assert not list(trained.rglob("*.partial")) and not (trained / "prepared").exists()
    assert len(feature_files(trained)) == 8
    run_here("clean", "--features", "pixels")
    assert not feature_files(trained)
    assert run_here("localize", "clip0.mp4", "a red screen", "--json").json["model"] == "run"


def test_training_halves_the_batch_when_the_device_is_full(extracted, monkeypatch):
    import torch

    from grounding.models.posterior.model import WithPosterior

    losses, sizes = WithPosterior.losses, []

    def losses_in_little_memory(model, samples):
        if len(samples) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        sizes.append(len(samples))
        return losses(model, samples)

    monkeypatch.setattr(WithPosterior, "losses", losses_in_little_memory)
    pairs = run_here(*TRAIN, "--json").json["training_pairs"]
    assert sum(sizes) == 2 * pairs


def test_a_folder_of_the_users_own_is_not_cleaned_as_a_workspace(workspace):
    (workspace / "previews").mkdir(parents=True)
    (workspace / "previews" / "trailer.mp4").write_bytes(b"mine")
    assert "is not a workspace" in run_here("clean", "--caches", expect=2).err
    assert (workspace / "previews" / "trailer.mp4").read_bytes() == b"mine"
