"""`pipeline cut`, on tables as they are exported and as people correct them."""

from pathlib import Path

import numpy as np
import pytest

from tests.output.media import clock, match, write_sound
from tests.support.commands import run_here
from tests.support.videos import write_video


@pytest.fixture(autouse=True)
def _videos(tmp_path, workspace, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "videos/cats.mp4", options={"g": "10", "sc_threshold": "0"})


def test_tables_are_collected_in_order(save, tmp_path):
    save([match("videos/cats.mp4", 2, 3)], export=Path("out/first.csv"))
    Path("second.csv").write_text("Video;Start;End;Query;Score\r\ncats;0,5;0:01;a dog;\r\n")
    save([], export=Path("empty.csv"))
    result = run_here(
        "cut", "out/first.csv", "empty.csv", "second.csv", "--join", "all.mp4", "--clip", "a.mp4", "--json"
    ).json
    assert result == {"moments": 2, "videos": 1, "files": ["a-1.mp4", "a-2.mp4", "all.mp4"]}
    assert clock("all.mp4") == pytest.approx(np.r_[20:30, 5:10] / 10)


def test_a_table_comes_through_unchanged(save, tmp_path):
    talk = write_sound(tmp_path / "talk.wav").resolve()
    save([match(talk, 1, 2, "=a", track="speech", words="- 猫, 'b'"), match(talk, 0, 1)], export=Path("a.csv"))
    run_here("cut", "a.csv", "--export", "b.csv")
    assert Path("b.csv").read_bytes() == Path("a.csv").read_bytes()
    assert "one of the tables" in run_here("cut", "a.csv", "--export", "a.csv", "--pad", 1, expect=2).err


def test_a_path_is_found_however_its_accents_are_stored(tmp_path):
    write_video(tmp_path / "videos/caf\u00e9.mp4")
    Path("out").mkdir()
    Path("out/a.csv").write_text("video,start,end,query\nvideos/cafe\u0301.mp4,1,2,a cat\n", encoding="utf-8")
    assert run_here("cut", "out/a.csv", "--export", "a.vtt", "--json").json["moments"] == 1


def test_copying_says_where_the_clip_really_starts():
    Path("a.csv").write_text("video,start,end,query\nvideos/cats.mp4,2.4,3,a cat\n")
    said = run_here("cut", "a.csv", "--clip", "a.mp4", "--copy").err
    assert "from the key frame at 0:02.0, which is 0.40 s early" in said and clock("a.mp4")[0] == 2


def test_every_row_that_cannot_be_cut_is_listed_and_nothing_is_written():
    Path("a.csv").write_text("video,start,end,query\ncats.mp4,1,2,a\ndogs.mp4,1,2,b\ncats.mp4,1:00,1:02,c\n")
    said = run_here("cut", "a.csv", "--clip", "clips", expect=2).err
    assert "line 3: there is no video dogs.mp4" in said and "line 4: it starts at 1:00.0" in said
    assert not Path("clips").exists()
    assert "Say what to write" in run_here("cut", "a.csv", expect=2).err
