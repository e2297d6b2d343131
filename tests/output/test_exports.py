import csv

import av
import pytest

from pipeline import Match, Moment
from pipeline._output.exports import check_export_path, write_export
from tests.support.videos import write_video
from workflows.workspace.errors import InputError


def hit(query="a cat", start=1.0, end=2.5, video="cats.mp4", rank=1):
    return Match(video=str(video), query=query, rank=rank, moment=Moment(start, end, -0.25))


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_csv_keeps_any_text(tmp_path):
    write_export([hit('a "猫",\nasleep')], tmp_path / "new" / "out.CSV")
    assert read_csv(tmp_path / "new" / "out.CSV") == [
        ["video", "start", "end", "query", "rank", "score"],
        ["cats.mp4", "1.000", "2.500", 'a "猫",\nasleep', "1", "-0.2500"],
    ]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1"])
def test_csv_cells_are_never_formulas(tmp_path, text):
    write_export([hit(text, video=text)], tmp_path / "out.csv")
    video, _, _, query, *_ = read_csv(tmp_path / "out.csv")[1]
    assert video == query == f"'{text}"


def test_webvtt_is_in_time_order_and_escaped(tmp_path):
    write_export([hit("<b>a</b> & b\n\n0:01.000 --> 0:02.000", 3599.9996, 3601.5), hit(rank=2)], tmp_path / "out.vtt")

    with av.open(tmp_path / "out.vtt") as subtitles:
        cues = [(cue.pts, cue.duration, bytes(cue).decode()) for cue in subtitles.demux() if cue.size]
    assert cues == [
        (1000, 1500, "a cat (#2)"),
        (3_600_000, 1500, "&lt;b&gt;a&lt;/b&gt; &amp; b 0:01.000 --&gt; 0:02.000 (#1)"),
    ]


def test_the_matching_words_follow_the_released_columns_and_the_caption(tmp_path):
    said = Match(video="cats.mp4", query="a greeting", moment=Moment(0, 1, 0.5, "speech", "=<hello>"))
    for name in ("out.csv", "out.vtt") * 2:
        write_export([said, hit()], tmp_path / name)
    assert [row[5:] for row in read_csv(tmp_path / "out.csv")] == [
        ["score", "track", "words"],
        ["0.5000", "speech", "'=<hello>"],
        ["-0.2500", "picture", ""],
    ]
    assert "a greeting (#1)\nspeech: =&lt;hello&gt;\n\n" in (tmp_path / "out.vtt").read_text()


def test_webvtt_refuses_several_videos(tmp_path):
    with pytest.raises(InputError, match="one video"):
        write_export([hit(), hit(video="dogs.mp4")], tmp_path / "out.vtt")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("fps", "first", "second"),
    [
        (25, "00:00:01:00 00:00:02:10 00:00:00:00 00:00:01:10", "01:00:00:00 01:00:01:00 00:00:01:10 00:00:02:10"),
        (
            30000 / 1001,
            "00:00:01:00 00:00:02:12 00:00:00:00 00:00:01:12",
            "00:59:56:12 00:59:57:12 00:00:01:12 00:00:02:12",
        ),
    ],
)
def test_an_edit_list_counts_the_videos_frames(tmp_path, fps, first, second):
    video = write_video(tmp_path / "my cats.mp4", 0.5, fps)
    write_export([hit("a\n002  AX", 1, 2.4, video), hit("b", 3600, 3601, video)], tmp_path / "out.edl")
    file = [f"* FROM FILE: {video.resolve()}", f"* FRAME RATE: {round(fps, 2)}"]
    assert (tmp_path / "out.edl").read_text().splitlines() == [
        *("TITLE: Moments", "FCM: NON-DROP FRAME", ""),
        *(f"001  AX       AA/V  C        {first}", "* FROM CLIP NAME: my cats.mp4", "* COMMENT: a 002 AX", *file, ""),
        *(f"002  AX       AA/V  C        {second}", "* FROM CLIP NAME: my cats.mp4", "* COMMENT: b", *file),
    ]


@pytest.mark.parametrize(("name", "start"), [("a.csv", "video,"), ("a.vtt", "WEBVTT"), ("a.edl", "TITLE:")])
def test_no_moments_give_a_file_with_only_its_header(tmp_path, name, start):
    write_export([], tmp_path / name)
    assert (tmp_path / name).read_text().startswith(start)


def test_an_unknown_suffix_is_refused_with_the_choices(tmp_path):
    with pytest.raises(InputError, match=r"\.csv, \.vtt, \.edl"):
        check_export_path(tmp_path / "out.xlsx")


@pytest.mark.parametrize(
    ("name", "own"),
    [
        ("labels.csv", "video,start,end,query\ncats.mp4,1,2,a cat\n"),
        ("subtitles.vtt", "WEBVTT\n\n1\n00:00:01.000 --> 00:00:02.000\nHello.\n"),
        ("cut.edl", "TITLE: My film\n"),
    ],
)
def test_an_export_replaces_an_earlier_export_and_nothing_else(tmp_path, name, own):
    video, path = write_video(tmp_path / "cats.mp4"), tmp_path / name
    for query in ("a 猫", "a dog"):
        write_export([hit(query, video=video)], path)
    assert "a dog" in path.read_text()
    path.write_text(own)
    with pytest.raises(InputError, match="has been changed since it was written"):
        write_export([hit(video=video)], path)
    assert path.read_text() == own


@pytest.mark.parametrize(
    "output", [{"export": "a.csv"}, {"export": "a.vtt"}, {"export": "a.edl"}, {"plot": "a.svg"}], ids=str
)
def test_a_file_that_was_corrected_by_hand_or_copied_is_kept(save, tmp_path, output):
    ((kind, name),) = output.items()
    moment, path = hit(video=write_video(tmp_path / "cats.mp4")), tmp_path / name
    for _ in range(2):
        save([moment], **{kind: path})
    (copy := path.with_stem("annotations")).write_bytes(path.read_bytes())
    path.write_bytes(corrected := path.read_bytes().replace(b"a cat", b"a dog"))
    for kept, cause in ((path, "has been changed since"), (copy, "is not an earlier")):
        with pytest.raises(InputError, match=cause):
            save([moment], **{kind: kept})
    assert path.read_bytes() == corrected != copy.read_bytes()
