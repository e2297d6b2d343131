"""Listing the library, narrowing a search to a part of it, and the evidence of file names."""

import os
import shutil
from datetime import date, datetime
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import pipeline
from tests.support.commands import run_here, write_scenes

FILES = ["2019/Lisbon trip/IMG_0001.mp4", "2019/proxies/IMG_0002.mp4", "2024/proxies/b.mp4", "2024/Wedding [1].mov"]
QUERY = "a red screen"


@pytest.fixture(scope="module")
def filled(tmp_path_factory, tiny_tower):
    """Only the last file's container has a date. The first has subtitles, and a copy."""
    root = tmp_path_factory.mktemp("archive")
    for number, name in enumerate(FILES):
        (path := root / "videos" / name).parent.mkdir(parents=True, exist_ok=True)
        write_scenes(plain := root / "plain.mp4", [("blue", 3 + number), ("red", 4)])
        with av.open(plain) as source, av.open(path, "w") as target:
            target.metadata.update({"creation_time": "2024-05-31T12:00:00Z"} if number == 3 else {})
            stream = target.add_stream_from_template(source.streams.video[0])
            for packet in (packet for packet in source.demux() if packet.size):
                packet.stream = stream
                target.mux(packet)
        os.utime(path, (datetime(2019, 7, 1 + number).timestamp(),) * 2)
    (root / "videos" / FILES[0]).with_suffix(".srt").write_text("1\n00:00:01,000 --> 00:00:03,000\nGate 4711.\n")
    shutil.copy2(root / "videos" / FILES[0], root / "videos" / "2024" / "copy.mp4")
    workspace = pipeline.Workspace(root / "workspace")
    workspace.extract(root / "videos", backbone=tiny_tower)
    workspace.search(QUERY)
    return root / "videos", workspace


def stored(workspace):
    return {path: path.stat().st_mtime_ns for path in workspace.path.rglob("*") if path.is_file()}


def test_the_listing_has_lengths_dates_tracks_and_states(filled):
    videos, workspace = filled
    listed = run_here("library", "--list", "--workspace", workspace.path, "--json").json["videos"]
    assert [(own["name"], own["duration"], own["recorded"][:10], own["tracks"], own["state"]) for own in listed] == [
        (FILES[0], 7, "2019-07-01", ["picture", "speech"], "ready"),
        (FILES[1], 8, "2019-07-02", ["picture"], "ready"),
        (FILES[3], 10, "2024-05-31", ["picture"], "ready"),
        (FILES[2], 9, "2019-07-03", ["picture"], "ready"),
    ]
    assert listed[0]["path"] == str(videos / FILES[0]) and listed[0]["copies"] == ["2024/copy.mp4"]
    table = run_here("library", "--since", 2020, "--workspace", workspace.path).out
    assert "2024-05-31  picture  ready  2024/Wedding [1].mov" in table and "IMG" not in table


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"folder": "proxies"}, FILES[1:3]),
        ({"folder": ["/2024"], "exclude": "PROXIES"}, [FILES[3], "2024/copy.mp4"]),
        ({"name": "img_*.mp4"}, FILES[:2]),
        ({"name": "wedding [1]"}, FILES[3:]),
        ({"since": date(2019, 7, 2), "until": "2019-07"}, FILES[1:3]),
        ({"since": 2024}, FILES[3:]),
    ],
)
def test_filters_are_the_same_everywhere_and_store_nothing(filled, filters, expected):
    videos, workspace = filled
    before, paths = stored(workspace), {str(videos / name) for name in expected}
    for search in (workspace.search, workspace.searcher(videos)):
        result = search(QUERY, top=50, **filters)
        assert {match.video for match in result.matches} == paths and result.covered == len(paths)
    assert {video.path for video in workspace.videos(**filters).videos} == paths
    assert stored(workspace) == before
    assert set(workspace.code(QUERY, **filters).durations_seconds) == paths


def test_a_filter_holds_for_words_labels_and_examples(filled, tmp_path):
    videos, workspace = filled
    own = pipeline.Workspace(shutil.copytree(workspace.path, tmp_path / "workspace"))
    own.labels(add=pipeline.Label(str(videos / FILES[1]), 0, 2, "gate 4711"))
    for search in (own.search, own.searcher(videos)):
        assert {"speech"} < {match.moment.track for match in search("gate 4711").matches}
        for result in (search("gate 4711", folder="2024"), search(like=f"{videos / FILES[1]}@1", folder="2024")):
            assert all("/2024/" in match.video and match.moment.track == "picture" for match in result.matches)


def test_a_subfolder_does_not_join_the_library(filled, monkeypatch):
    videos, workspace = filled
    before = stored(workspace)
    monkeypatch.chdir(videos / "2019")
    for flag in ("--videos", "--folder"):
        found = run_here("search", QUERY, flag, "proxies", "--workspace", workspace.path, "--json").json
        assert {moment["video"] for moment in found["moments"]} == {str(videos / FILES[1])}
    assert stored(workspace) == before


def test_a_filter_that_cannot_be_meant_is_refused(filled):
    videos, workspace = filled
    wrong = {"lies in a folder": {"folder": "nowhere"}, "not a date": {"since": "2024-13"}, "empty": {"name": ""}}
    wrong |= {"no day": {"since": "2024-02", "until": "2023"}, "No video passes": {"until": "2001"}}
    for message, filters in wrong.items():
        with pytest.raises(pipeline.InputError, match=message):
            workspace.search(QUERY, **filters)
    with pytest.raises(pipeline.InputError, match="Leave out since"):
        workspace.localize(videos / FILES[0], QUERY, since="2019")
    assert "leaves nothing out" in run_here("library", "--exclude", "proxy", "--workspace", workspace.path).err


def test_the_words_of_a_name_are_evidence(filled):
    videos, workspace = filled

    def best_scores(query, **options):
        return {
            Path(each.video).name: each.moment.score
            for each in workspace.search(query, top=50, **options).matches[::-1]
        }

    named, plain = best_scores(f"{QUERY} at weddings"), best_scores(f"{QUERY} at weddings", by="picture")
    assert [name for name in plain if named[name] != pytest.approx(plain[name])] == ["Wedding [1].mov"]
    assert named["Wedding [1].mov"] > plain["Wedding [1].mov"]
    # Every file lies in "videos", and the folders above that are no part of the library.
    for query in ("videos", videos.parent.name, "mp4"):
        assert best_scores(query) == best_scores(query, by="picture")


def test_a_name_alone_finds_its_video(tmp_path, workspace, siglip2):
    for name, colour in {"LisbonTrip.mp4": "red", "v_0A1b.mp4": "blue"}.items():
        write_scenes(tmp_path / name, [(colour, 1)])
    result = pipeline.Workspace().search("trip to Lisbon", videos=sorted(tmp_path.glob("*.mp4")))
    first = result.matches[0]
    assert result.found and (first.moment.track, first.moment.words) == ("name", "LisbonTrip.mp4")


def test_the_plot_of_a_search_has_a_frame_of_a_hit_that_the_thumbnails_miss(tmp_path, workspace):
    write_scenes(video := tmp_path / "long.mp4", [("blue", 100), ("green", 1), ("blue", 99)])
    hit = pipeline.Match(video=str(video), moment=pipeline.Moment(100, 101, 0.9))
    pipeline.Workspace().save(hit, plot=tmp_path / "hit.png")
    pixels = np.asarray(Image.open(tmp_path / "hit.png").convert("RGB"), int)
    assert (np.abs(pixels - (30, 200, 60)).max(axis=-1) < 20).sum() > 10_000
