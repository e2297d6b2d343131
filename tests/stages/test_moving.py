"""Videos get renamed, projects copied and drives unplugged."""

import shutil
import subprocess

import httpx
import pytest

from tests.support.commands import TINY, feature_files, run_here, serving, write_scenes, write_table
from workflows.library.labels import Label, Labels
from workflows.runs.checkpoints import find_run
from workflows.workspace.folder import WorkspaceFolder


def extract(*arguments):
    return run_here("extract", "--backbone", "pixels", *arguments, "--json")


def swap(folder):
    (folder / "1.mp4").rename(folder / "3.mp4")
    (folder / "2.mp4").rename(folder / "1.mp4")


@pytest.fixture
def footage(tmp_path):
    write_scenes(tmp_path / "footage/1.mp4", [("red", 4)])
    write_scenes(tmp_path / "footage/2.mp4", [("blue", 9)])
    return tmp_path / "footage"


def test_the_page_shows_a_label_on_its_own_footage_or_as_missing(footage, workspace):
    def labelled():
        client.get("api/videos")
        return [(label["name"], label["video"]) for label in client.get("api/labels").json()]

    with serving("--videos", footage) as (_, url), httpx.Client(base_url=url, trust_env=False) as client:
        red = client.get("api/videos").json()["videos"][0]["id"]
        client.post("api/labels", json={"video": red, "start": 1, "end": 2, "query": "red"})
        swap(footage)
        assert labelled() == [("3.mp4", red)]
        (footage / "3.mp4").unlink()
        assert labelled() == [(str(footage / "1.mp4"), None)]


@pytest.mark.parametrize("scans_first", [False, True])
def test_labels_that_only_have_a_path_follow_their_footage_into_training(footage, workspace, scans_first):
    extract("--videos", footage)
    write_table(workspace / "labels.csv", [(footage / "1.mp4", 1, 2, "red")])
    swap(footage)
    if scans_first:
        extract()
    run_here("train", *TINY, "--epochs", 1, "--run", "run")
    assert find_run(WorkspaceFolder(), "run").metadata.longest_video_seconds == 4


def test_a_label_of_a_deleted_video_does_not_move_to_a_namesake(tmp_path, workspace):
    write_scenes(tmp_path / "days/mon/clip.mp4", [("red", 4)])
    write_scenes(tmp_path / "days/tue/clip.mp4", [("blue", 9)])
    extract("--videos", tmp_path / "days")
    with Labels(WorkspaceFolder()).editing() as labels:
        labels.append(Label(str(tmp_path / "days/mon/clip.mp4"), 1, 2, "red"))
    (tmp_path / "days/mon/clip.mp4").unlink()
    run_here("clean", "--unused")
    assert "the labelled footage is missing" in run_here("train", *TINY, expect=2).err


def test_a_copied_project_uses_its_own_videos(footage, tmp_path, monkeypatch, tiny_tower):
    original, copy = tmp_path / "project", tmp_path / "copy"
    shutil.copytree(footage, original / "videos")
    monkeypatch.chdir(original)
    run_here("extract", "--videos", "videos", "--backbone", tiny_tower)
    subprocess.run(["cp", "-a", original, copy], check=True)
    monkeypatch.chdir(copy)
    write_scenes(copy / "videos/new.mp4", [("green", 3)])
    for named in ([], ["--videos", "videos"]):
        counts = run_here("extract", *named, "--json").json
        assert counts["extracted"] + counts["cached"] == 3
        moments = run_here("search", "anything", "--top", 99, "--json").json["moments"]
        assert {moment["video"] for moment in moments} == set(map(str, (copy / "videos").iterdir()))


def test_a_workspace_that_moves_alone_does_not_adopt_a_like_named_folder(footage, tmp_path):
    extract("--videos", footage, "--workspace", tmp_path / "workspace")
    write_scenes(tmp_path / "elsewhere/footage/1.mp4", [("green", 30)])
    moved = (tmp_path / "workspace").rename(tmp_path / "elsewhere/workspace")
    assert extract("--workspace", moved).json["cached"] == 2


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_an_unplugged_drive_keeps_its_features(footage, workspace, tiny_tower, leaves_mount_point):
    run_here("extract", "--videos", footage, "--backbone", tiny_tower)
    unplugged = footage.rename(footage.with_name("unplugged"))
    if leaves_mount_point:
        footage.mkdir()
    assert "clean" not in run_here("search", "anything").err
    assert "Keeping the features of 1.mp4, 2.mp4" in run_here("clean", "--unused").err
    assert len(feature_files(workspace)) == 2
    unplugged.replace(footage)
    (footage / "2.mp4").unlink()
    assert str(footage / "2.mp4") in run_here("clean", "--unused", "--dry-run").out
    assert len(feature_files(workspace)) == 2
