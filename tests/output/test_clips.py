import av
import pytest

from extractors.errors import VideoError
from extractors.video.formats import CLIP_SUFFIXES
from pipeline import Match, Moment
from pipeline._output.clips import write_clips
from tests.support.videos import read_clock, write_video
from workflows.workspace.errors import InputError


@pytest.fixture
def video(tmp_path):
    return write_video(tmp_path / "in" / "-my cat-2.mp4")


def hits(video, *queries):
    return [
        Match(video=str(video), query=query, moment=Moment(start, start + 1, 0.5))
        for start, query in enumerate(queries)
    ]


def first_time(path):
    with av.open(path) as clip:
        return read_clock(next(clip.decode(video=0)).to_ndarray(format="rgb24"))


@pytest.mark.parametrize("names", [["out.mkv"], ["out-1.mkv", "out-2.mkv"]])
def test_a_file_name_gives_that_file_or_numbered_ones(video, tmp_path, names):
    paths = write_clips(hits(video, *names), tmp_path / "out.mkv")
    assert paths == [tmp_path / name for name in names] == sorted(tmp_path.glob("*.*"))
    assert [first_time(path) for path in paths] == list(range(len(names)))


def test_a_folder_gets_safe_names_whatever_the_query(video, tmp_path):
    paths = write_clips(hits(video, "../../a: $(cat)\n", "猫" * 300, "?*"), tmp_path / "clips")
    assert paths == sorted((tmp_path / "clips").iterdir())
    assert [path.name for path in paths] == [
        "1_my-cat-2_a-cat_0.0s-1.0s.mp4",
        f"2_my-cat-2_{'猫' * 26}_1.0s-2.0s.mp4",
        "3_my-cat-2_2.0s-3.0s.mp4",
    ]


def test_a_numbered_clip_never_replaces_a_source(video):
    with pytest.raises(VideoError, match="the video itself"):
        write_clips(hits(video, "a", "b"), video.with_name("-my cat.mp4"))
    assert list(video.parent.iterdir()) == [video]


def test_an_unknown_suffix_is_refused_with_the_choices(video, tmp_path):
    with pytest.raises(InputError, match=r"\.mp4"):
        write_clips(hits(video, "a"), tmp_path / "out.gif")


@pytest.mark.parametrize("suffix", CLIP_SUFFIXES)
def test_a_clip_replaces_an_earlier_clip_and_no_other_video(video, tmp_path, suffix):
    write_clips(hits(video, "a"), tmp_path / f"out{suffix}")
    write_clips(hits(video, "a", "b")[1:], tmp_path / f"out{suffix}")
    assert first_time(tmp_path / f"out{suffix}") == 1
    (tmp_path / f"holiday{suffix}").write_bytes(video.read_bytes())
    with pytest.raises(InputError, match="not an earlier clip"):
        write_clips(hits(video, "a"), tmp_path / f"holiday{suffix}")
    assert (tmp_path / f"holiday{suffix}").read_bytes() == video.read_bytes()
