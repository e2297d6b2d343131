"""Following a folder, with real processes: a slow copy, a kill, a change and a removal."""

import shutil
import threading
import time

import httpx
import psutil

import pipeline
from tests.support.commands import feature_files, kill_and_see_children_go, run_here, serving, start, wait_until
from workflows.library.library import Library


def ids(workspace):
    return {path.stem for path in feature_files(workspace)}


def test_a_slow_copy_is_extracted_once_and_whole_and_a_kill_loses_nothing(library, reference, workspace, tmp_path):
    (folder := tmp_path / "videos").mkdir()
    content, command = (library / "clip0.mp4").read_bytes(), ("extract", "--watch", "--videos", folder)
    watcher = start(*command, "--backbone", "pixels")
    try:
        assert "Watching" in watcher.stderr.readline() and psutil.Process(watcher.pid).nice() > 0
        with (folder / "slow.mp4").open("wb", buffering=0) as stalled:
            stalled.write(content[: len(content) // 2])
            # Once this one is done, the watcher has seen the other stand still for long enough.
            shutil.copy(library / "clip1.mp4", folder)
            wait_until(lambda: ids(workspace))
            kill_and_see_children_go(watcher)
            watcher = start(*command)
            assert "slow.mp4" in watcher.stderr.readline()
            stalled.write(content[len(content) // 2 :])
        shutil.copy(library / "clip2.mp4", folder / "clip1.mp4")
        wait_until(lambda: len(ids(workspace)) == 3)
    finally:
        kill_and_see_children_go(watcher)
    state = pipeline.Workspace().status()
    assert ids(workspace) <= ids(reference) and not any(stage["failed"] for stage in state.stages.values())


def test_a_copy_from_another_machine_waits_and_a_removed_file_leaves(videos, extracted, library, monkeypatch):
    """Nothing here has the file open, and as on a network drive, no change is reported."""
    monkeypatch.setattr("workflows.browsing.watching.WatchedLibrary._events", lambda *_: iter(bool, True))
    monkeypatch.setattr("workflows.browsing.watching._POLL_SECONDS", 0)
    monkeypatch.setattr("workflows.browsing.watching._MOST_SHARE_OF_TIME", 1e9)
    opened = pipeline.Workspace()
    opened.library(add=videos, forget=library)
    following = opened.watch().follow(threading.Event())
    for piece in (b"", b"one", b"two"):
        with (videos / "new.mp4").open("ab") as file:
            file.write(piece)
        assert not next(following) and not next(following)
    (videos / "clip0.mp4").rename(videos.parent / "clip0.mp4")
    assert opened.extract(watching=True).failed == () and not next(following)
    now = time.time()
    monkeypatch.setattr("workflows.library.scan.time.time", lambda: now + 60)
    assert [next(following), next(following)] == [True, False]
    assert "clip0.mp4" not in str(run_here("library", "--list", "--json").json)
    assert not any(own.path.endswith("clip0.mp4") for own in Library(opened._context).videos())


def test_the_page_extracts_what_arrives_and_takes_filters(library, tiny_tower, workspace, tmp_path):
    (folder := tmp_path / "videos" / "old").mkdir(parents=True)
    shutil.copy(library / "clip0.mp4", folder)
    run_here("extract", "--videos", folder.parent, "--backbone", tiny_tower)
    with serving() as (_, url):
        shutil.copy(library / "clip1.mp4", folder.parent)
        wait_until(lambda: len(ids(workspace)) == 2)
        asked = {"query": "a red screen", "exclude": ["/old"]}
        found = httpx.post(f"{url}api/search", json=asked, timeout=120).json()
    assert {moment["name"] for moment in found["moments"]} == {"clip1.mp4"}
