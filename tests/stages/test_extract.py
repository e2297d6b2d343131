import os
import shutil
import subprocess
import sys

import av
import numpy as np
import pytest

from tests.support.commands import feature_files, obey_permissions, run, run_here, stored_rows, write_scenes
from tests.support.videos import write_video
from tests.support.weights import make_c3d_weights


def counts(outcome):
    return outcome.json["extracted"], outcome.json["cached"], len(outcome.json["failed"])


def test_a_second_run_does_nothing_and_a_bare_one_goes_on_with_the_last_recipe(videos, workspace):
    first = run_here("extract", "--videos", videos, "--backbone", "pixels", "--stride", 0.5, "--json")
    assert counts(first) == (8, 0, 0)
    write_scenes(videos / "new.mp4", [("red", 2)])
    again = run_here("extract", "--json")
    assert (counts(again), again.json["features"]) == ((1, 8, 0), first.json["features"])
    _, spans = min(stored_rows(workspace).values(), key=lambda pair: len(pair[0]))
    assert spans.tolist() == [[0, 0.5], [0.5, 1], [1, 1.5], [1.5, 2]]


@pytest.mark.parametrize("arguments", [["--help"], ["status"], ["extract"], ["backbones"]], ids=str)
def test_light_commands_never_import_torch(extracted, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "pipeline", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "typer" in imports and "torch" not in imports


def test_folders_as_people_have_them(library, tmp_path, workspace):
    folder = tmp_path / "my videos"
    names = [
        "-dash.mp4",
        "a/same.mp4",
        "b/same.mp4",
        "deep/er/SHOUT.MP4",
        "видео 日本語.v1.2.mp4",
        os.fsdecode(b"\xff.mp4"),
    ]
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library / f"clip{number}.mp4", folder / name)
    shutil.copy(library / "clip0.mp4", folder / "copy.mp4")
    (folder / "deep" / "loop").symlink_to(folder)
    (folder / ".hidden").mkdir()
    for ignored in (".hidden/x.mp4", "._same.mp4", "notes.txt"):
        (folder / ignored).write_text("no video")
    assert counts(run("extract", "--videos", folder, "--backbone", "pixels", "--json")) == (6, 1, 0)
    assert run_here("status", "--json").json["stages"]["scan"] == {"done": 7, "stale": 0, "failed": []}


def test_bad_files_cost_only_themselves_and_are_tried_again_when_they_change(videos, workspace):
    (videos / "empty.mp4").touch()
    (videos / "text.mp4").write_text("no video at all")
    (videos / "dangling.mp4").symlink_to("nowhere")
    os.mkfifo(videos / "pipe.mp4")
    shutil.copy(videos / "clip0.mp4", videos / "secret.mp4")
    (videos / "secret.mp4").chmod(0)
    command = ["extract", "--videos", videos, "--backbone", "pixels", "--json"]
    first = run(*command, expect=1, preexec_fn=obey_permissions)
    errors = {failure["video"].rpartition("/")[2]: failure["error"] for failure in first.json["failed"]}
    assert counts(first) == (8, 0, 5)
    assert (
        "empty" in errors["empty.mp4"] and "Permission denied" in errors["secret.mp4"] and "pipe" in errors["pipe.mp4"]
    )
    stages = run_here("status", "--json").json["stages"]
    assert (len(stages["scan"]["failed"]), len(stages["extract"]["failed"])) == (3, 2)

    (videos / "secret.mp4").chmod(0o644)
    assert "Extracting" not in run_here(*command, expect=1).err
    assert "Extracting 2 videos" in run_here(*command, "--retry-failed", expect=1).err
    write_scenes(videos / "text.mp4", [("red", 2)])
    assert counts(run_here(*command, expect=1)) == (1, 9, 3)


def test_moving_costs_nothing_and_a_change_is_noticed(videos, tmp_path, workspace):
    run_here("extract", "--videos", videos, "--backbone", "pixels")
    moved, elsewhere = videos.rename(tmp_path / "moved"), workspace.rename(tmp_path / "elsewhere")
    (moved / "clip0.mp4").rename(moved / "renamed.mp4")
    assert counts(run_here("extract", "--videos", moved, "--workspace", elsewhere, "--json")) == (0, 8, 0)

    before = (moved / "clip1.mp4").stat()
    write_scenes(moved / "clip1.mp4", [("blue", 3)])
    os.utime(moved / "clip1.mp4", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run_here("status", "--workspace", elsewhere, "--json").json["stages"]["extract"]["stale"] == 1
    assert counts(run_here("extract", "--workspace", elsewhere, "--json")) == (1, 7, 0)
    run_here("clean", "--unused", "--workspace", elsewhere)
    assert len(feature_files(elsewhere)) == 8


def test_a_copy_that_stalled_is_extracted_again_and_counted_once(tmp_path, workspace):
    whole = write_video(path := tmp_path / "v/a.mkv", 6, options={"g": "5"}).read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    assert "truncated" in run_here("extract", "--videos", path.parent, "--backbone", "pixels").err
    path.write_bytes(whole)
    assert counts(run_here("extract", "--json")) == (1, 0, 0)
    assert run_here("status", "--json").json["features"][0]["seconds"] == pytest.approx(6)


def test_a_project_folder_moves_whole(library, tmp_path, monkeypatch):
    shutil.copytree(library, tmp_path / "here" / "videos")
    monkeypatch.chdir(tmp_path / "here")
    run_here("extract", "--videos", "videos", "--backbone", "pixels")
    monkeypatch.chdir((tmp_path / "here").rename(tmp_path / "there"))
    assert counts(run_here("extract", "--json")) == (0, 8, 0)


def test_fast_rows_never_stand_in_for_exact_ones(library, workspace):
    command = ["extract", "--videos", library / "clip0.mp4", "--backbone", "pixels", "--json"]
    assert counts(run_here(*command, "--fast")) == (1, 0, 0)
    assert counts(run_here(*command)) == (1, 0, 0)
    run_here("clean", "--unused")
    assert len(feature_files(workspace)) == 1
    assert counts(run_here(*command, "--fast")) == (0, 1, 0)


def test_only_an_unnamed_c3d_falls_back_to_siglip(tmp_path, workspace, siglip2):
    write_scenes(tmp_path / "videos" / "red.mp4", [("red", 2)])
    refused = run_here("extract", "--videos", tmp_path / "videos", "--backbone", "c3d", expect=1)
    assert "--weights" in refused.err and not feature_files(workspace)
    outcome = run_here("extract", "--videos", tmp_path / "videos", "--json")
    assert outcome.json["backbone"] == "siglip2"
    assert "Using siglip2 instead" in outcome.err and "--weights FILE" in outcome.err


def test_weights_that_were_given_once_serve_later_commands(tmp_path, workspace):
    make_c3d_weights(tmp_path / "c3d.pth")
    write_scenes(tmp_path / "videos" / "red.mp4", [("red", 1)])
    assert (
        run_here("extract", "--videos", tmp_path / "videos", "--weights", tmp_path / "c3d.pth", "--json").json[
            "backbone"
        ]
        == "c3d"
    )
    write_scenes(tmp_path / "videos" / "blue.mp4", [("blue", 1)])
    assert counts(run_here("extract", "--json")) == (1, 1, 0)
    assert [rows.shape for rows, _ in stored_rows(workspace).values()] == [(1, 4096)] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--videos", "nowhere"], "no file or folder nowhere"),
        ([], "--videos FOLDER"),
        (["--shard", "0/2"], "K from 1"),
        (["--stride", "-1"], "above 0"),
        (["--device", "abacus"], "Unknown device"),
    ],
)
def test_wrong_usage_says_so_and_leaves_no_workspace(workspace, arguments, message):
    assert message in run_here("extract", *arguments, expect=2).err
    assert not workspace.exists()


def test_every_odd_video_extracts(shared_data, workspace):
    assert counts(run_here("extract", "--videos", shared_data / "odd-videos", "--backbone", "pixels", "--json")) == (
        21,
        0,
        0,
    )


def test_siglip_rows_equal_the_reference(shared_data, workspace, siglip2):
    import h5py

    # At this stride, the rows are those of every seventh second from the fourth. The last covers a shorter span.
    video = shared_data / "splices/videos/val/val_000.mp4"
    run_here("extract", "--videos", video, "--backbone", "siglip2", "--stride", 7)
    ((rows, _),) = stored_rows(workspace).values()
    with h5py.File(shared_data / "splices/siglip2.h5") as file:
        rows, expected = rows[:-1], file["val_000"][3::7].astype(np.float32)[: len(rows) - 1]
    assert len(rows) >= 3
    cosines = (rows * expected).sum(axis=1) / np.linalg.norm(rows, axis=1) / np.linalg.norm(expected, axis=1)
    assert cosines.mean() >= 0.999


def test_a_bare_stream_in_a_folder_is_extracted_at_the_rate_that_is_stated(tmp_path, workspace):
    def seconds():
        return run_here("status", "--json").json["features"][0]["seconds"]

    with av.open(str(tmp_path / "camera.mjpeg"), "w", format="mjpeg") as container:
        stream = container.add_stream("mjpeg", rate=10, width=64, height=48, pix_fmt="yuvj420p")
        for shade in range(100):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((48, 64, 3), shade, np.uint8))))
    (tmp_path / "notes.txt").touch()
    (tmp_path / "take.braw").touch()
    messages = run_here("extract", "--videos", tmp_path, "--backbone", "pixels").err
    assert "25 frames a second were assumed" in messages and "--frame-rate" in messages and seconds() == 4
    assert "Passed over 1 file without a video's suffix: take.braw" in messages
    assert "assumed" not in run_here("extract", "--frame-rate", 10).err and seconds() == 10
    assert counts(run_here("extract", "--json")) == (0, 1, 0) and seconds() == 10
