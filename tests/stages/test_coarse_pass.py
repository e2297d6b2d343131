"""First answers in long videos, with a tower of random weights: what is computed, kept and said."""

import logging
import shutil

import numpy as np
import pytest

import pipeline
from extractors.backbones.cpu_runner import ThreadedBackbone
from tests.support.commands import flip_a_byte, obey_permissions, run, run_here, stored_rows
from tests.support.videos import write_long_video

QUERY = "a red screen"


@pytest.fixture
def video(library, tiny_tower, workspace, tmp_path):
    """Five unseen minutes, for a workspace that answers with the tiny tower."""
    run_here("extract", "--videos", library / "clip0.mp4", "--backbone", tiny_tower, "--fast")
    return write_long_video(tmp_path / "videos/long.mp4")


@pytest.fixture
def computed(monkeypatch):
    """Each frame that goes through the network in this process."""
    seen, start = [], ThreadedBackbone.start

    def watch(backbone, frames, indexes):
        seen.extend(frames[window].tobytes() for window in indexes)
        return start(backbone, frames, indexes)

    monkeypatch.setattr(ThreadedBackbone, "start", watch)
    return seen


def partial_files(workspace):
    return sorted(workspace.glob("features/*/partial/*.h5"))


def assert_equals_uninterrupted(workspace, video, *options):
    other = workspace.with_name("uninterrupted")
    run_here("extract", "--videos", video, *options, "--workspace", other)
    ((name, (rows, spans)),) = stored_rows(other).items()
    assert all(map(np.array_equal, stored_rows(workspace)[name], (rows, spans)))


def test_an_answer_says_what_was_looked_at_and_extract_completes_it(video, workspace, tiny_tower, computed):
    first = run_here("localize", video, QUERY, "--fast", "--json")
    assert first.json["share_seen"] == pytest.approx(len(computed) / 300) and 0.2 < len(computed) / 300 < 0.5
    (result,) = first.json["results"]
    assert "every second of" in result["note"] and "A brief event may be missed" in result["note"]
    assert f'Best so far for "{QUERY}"' in first.err and "pipeline extract" in first.err
    assert run_here("status", "--json").json["features"][0]["partial"] == 1

    count = len(computed)
    again = run_here("localize", video, QUERY, "--fast", "--json")
    assert again.json == first.json and len(computed) == count
    assert "Coarse pass over 1 video" in first.err and "Coarse pass" not in again.err
    run_here("localize", video, "something else", "--fast")
    run_here("extract", "--videos", video, "--backbone", tiny_tower, "--fast")
    assert len(set(computed)) == len(computed) > count
    assert not partial_files(workspace)
    assert_equals_uninterrupted(workspace, video, "--backbone", tiny_tower, "--fast")
    assert run_here("localize", video, QUERY, "--fast", "--json").json["share_seen"] == 1


def test_without_fast_an_early_answer_comes_before_the_exact_one(video, workspace, tiny_tower, computed):
    run_here("localize", video, QUERY, "--fast")
    computed.clear()
    done = run_here("localize", video, QUERY, "--json")
    assert done.json["share_seen"] == 1 and done.err.index("Best so far") < done.err.index("Extracting")
    # The fast rows that were kept don't pass for exact ones, and no exact one is computed twice.
    assert len(set(computed)) == len(computed) == 300
    assert_equals_uninterrupted(workspace, video, "--backbone", tiny_tower)


def test_a_program_without_fast_gets_only_the_full_pass(video, caplog):
    with caplog.at_level(logging.INFO, "pipeline"):
        assert pipeline.Workspace().localize(video, QUERY).share_seen == 1
    assert "Extracting" in caplog.text and "Coarse pass" not in caplog.text


@pytest.mark.parametrize("arguments", [[QUERY, "--all"], [QUERY, "a second query"]], ids=["all", "many queries"])
def test_some_questions_get_the_full_pass(arguments, video, workspace):
    run_here("localize", video, QUERY, "--fast")
    assert run_here("localize", video, *arguments, "--fast", "--json").json["share_seen"] == 1
    assert not partial_files(workspace)


def test_a_library_is_searched_after_its_sparse_pass(video, library):
    write_long_video(video.with_name("other.mp4"), 100, seed=1)
    shutil.copy(video, video.with_name("copy.mp4"))
    shutil.copy(library / "clip1.mp4", video.parent)
    video.with_name("bad.mp4").write_text("no video")
    found = pipeline.Workspace(fast=True).search(QUERY, videos=video.parent, top=100)
    assert 0.2 < found.share_seen < 0.5 and "Of 2 videos out of 3" in found.note
    assert len({match.video for match in found.matches}) == 3
    assert [failure.video for failure in found.left_out] == [str(video.with_name("bad.mp4"))]


def test_a_truncated_video_gets_the_full_pass_and_its_warning(video):
    write_long_video(video, 600, container_options={"movflags": "faststart"})
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 3 // 4])
    done = run_here("localize", video, QUERY, "--fast", "--json")
    assert done.json["share_seen"] == 1 and "truncated" in done.err


def test_damaged_rows_are_computed_again(video, workspace):
    first = run_here("localize", video, QUERY, "--fast", "--json").json
    flip_a_byte(*partial_files(workspace))
    assert run_here("localize", video, QUERY, "--fast", "--json").json == first


def test_ctrl_c_keeps_the_rows_so_far(video, computed, monkeypatch):
    start = ThreadedBackbone.start

    def interrupt(*arguments):
        if len(computed) >= 48:
            raise KeyboardInterrupt
        return start(*arguments)

    with monkeypatch.context() as patched:
        patched.setattr(ThreadedBackbone, "start", interrupt)
        run_here("localize", video, QUERY, "--fast", expect=130)
    very_first = computed[0]
    run_here("localize", video, QUERY, "--fast")
    assert computed.count(very_first) == 1


def test_a_read_only_workspace_answers_all_the_same(video, workspace):
    for path in (workspace, *workspace.rglob("*")):
        path.chmod(0o555)
    done = run("localize", video, QUERY, "--fast", "--json", preexec_fn=obey_permissions)
    assert done.json["share_seen"] < 0.5 and "won't be kept" in done.err and "are kept" not in done.err


def test_clean_removes_the_rows_of_a_video_that_has_gone(video, workspace):
    run_here("localize", video, QUERY, "--fast")
    run_here("clean", "--unused")
    assert len(partial_files(workspace)) == 1
    video.unlink()
    run_here("clean", "--unused")
    assert not partial_files(workspace)
