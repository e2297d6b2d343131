import numpy as np
import pytest

import pipeline
from grounding.moments import iou
from tests.support.commands import flip_a_byte, run_here, write_scenes


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Noise for 40 videos, one of them long, with rows that point at a query's own vector planted in two."""
    from extractors.backbones import load_text_tower, resolve_recipe
    from grounding.zero_shot import combine, prompts

    folder, random = tmp_path_factory.mktemp("planted"), np.random.default_rng(0)
    tower = load_text_tower(resolve_recipe("siglip2"))
    places = {"a horse jumps over a fence": ("17", 20, 30), "someone plays the violin": ("0", 2500, 2512)}
    videos = {str(number): random.normal(size=(4000 if number == 0 else 60, 768)) / 768**0.5 for number in range(40)}
    for query, (name, start, end) in places.items():
        vector = combine(tower.encode(prompts(query)))
        videos[name][start:end] += 0.4 * vector / np.linalg.norm(vector)
    for name, rows in videos.items():
        np.save(folder / f"{name}.npy", rows.astype(np.float32))
    return folder, places


def test_the_right_moment_of_the_right_video_comes_first(planted, workspace):
    folder, places = planted
    run_here("import", folder, "--name", "noise", "--recipe", "siglip2")
    for query, (name, *span) in places.items():
        moments = run_here("search", query, "--top", 3, "--json").json["moments"]
        assert len(moments) == 3 and moments[0]["video"] == name
        assert iou((moments[0]["start"], moments[0]["end"]), span) > 0.7
        assert all(m["video"] != name or iou((m["start"], m["end"]), span) < 0.5 for m in moments[1:])


def test_the_index_is_made_once_and_mended_when_damaged(planted, workspace):
    folder, places = planted
    query = next(iter(places))
    run_here("import", folder, "--name", "noise", "--recipe", "siglip2")
    expected = pipeline.search(query)
    (segment,) = workspace.glob("index/*/*.h5")
    written = segment.stat().st_mtime_ns, segment.read_bytes()
    assert pipeline.search(query) == expected and segment.stat().st_mtime_ns == written[0]
    flip_a_byte(segment)
    assert pipeline.search(query) == expected and segment.read_bytes() == written[1]


def test_videos_added_one_by_one_do_not_leave_a_file_each(tmp_path, workspace, tiny_tower):
    for number in range(12):
        np.save(tmp_path / f"{number}.npy", np.random.default_rng(number).normal(size=(9, 32)))
        run_here("import", tmp_path / f"{number}.npy", "--name", "rows", "--recipe", tiny_tower)
        assert len({match.video for match in pipeline.search("anything", top=999)}) == number + 1
    assert len(list(workspace.glob("index/*/*.h5"))) < 9


def test_a_run_searches_only_the_named_videos_and_extracts_what_is_missing(trained, tmp_path):
    write_scenes(tmp_path / "new" / "with.mp4", [("green", 5), ("red", 5), ("white", 5), ("blue", 5)])
    write_scenes(tmp_path / "new" / "other.mp4", [("green", 5), ("white", 5), ("yellow", 5), ("blue", 5)])
    outcome = run_here(
        "search",
        "a red screen",
        "--videos",
        tmp_path / "new",
        "--top",
        2,
        "--clip",
        tmp_path / "clips",
        "--plot",
        tmp_path / "p.png",
        "--json",
    )
    assert "Extracting 2 videos" in outcome.err
    assert outcome.json["moments"][0]["video"] == str(tmp_path / "new" / "with.mp4")
    assert all(moment["video"].startswith(str(tmp_path)) for moment in outcome.json["moments"])
    assert len(list((tmp_path / "clips").iterdir())) == 2


def test_an_empty_workspace_says_what_to_do(workspace):
    assert "--videos FOLDER" in run_here("search", "anything", expect=2).err


def test_a_folder_that_has_moved_is_named(videos, workspace, tiny_tower):
    run_here("extract", "--videos", videos, "--backbone", tiny_tower)
    assert "moved or gone" not in run_here("search", "anything").err
    moved = videos.rename(videos.with_name("moved"))
    assert "moved or gone" in run_here("search", "anything").err
    for command in ("extract", "train"):
        assert f"Moved or gone since the last command: {videos}" in run_here(command, expect=2).err
    assert "moved or gone" not in run_here("search", "anything", "--videos", moved).err


def test_a_wrong_file_that_was_named_once_does_not_join_the_library(library, trained, tmp_path):
    (tmp_path / "notes.txt").write_text("not a video")
    run_here("localize", tmp_path / "notes.txt", "a red screen", expect=2)
    assert run_here("search", "a red screen", "--json").json["failed"] == []
    with pytest.raises(pipeline.InputError, match="empty"):
        pipeline.search("a red screen", videos=library.glob("*.avi"))
