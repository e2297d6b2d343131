"""Joined videos, padding, and cutting without encoding again."""

import av
import numpy as np
import pytest

from pipeline import Match, Moment
from pipeline._output.files import OutputFiles
from tests.output.media import beep_starts, beeps, clock, match, pictures, write_sound
from tests.support.videos import MARK, clock_frame, read_clock, write_video
from tests.video.kinds import ffmpeg, with_display_matrix
from workflows.workspace.errors import InputError

KEY_EVERY_SECOND = {"g": "30", "sc_threshold": "0"}


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("join") / "a.mp4", 4, 30, sound=beeps, options=KEY_EVERY_SECOND)


@pytest.mark.parametrize("suffix", [".mp4", pytest.param(".webm", marks=pytest.mark.slow)])
def test_unlike_sources_are_joined_upright_at_one_size_and_rate(save, video, tmp_path, suffix):
    silent = write_video(tmp_path / "large.mkv", 2, 10, (192, 128))
    stored = write_video(
        tmp_path / "stored.mp4", 2, 15, (128, 96), lambda t, _: np.rot90(clock_frame(t, (96, 128)), -1)
    )
    phone = with_display_matrix(stored, tmp_path / "phone.mp4", 90)
    sources = [(silent, 1, 2), (video, 2, 3), (phone, 0, 1), (write_sound(tmp_path / "talk.wav"), 1.25, 2.25)]

    save([match(*source) for source in sources], join=(joined := tmp_path / f"all{suffix}"))

    times, frames = map(np.array, zip(*pictures(joined), strict=True))
    assert frames.shape == (120, 128, 192, 3) and times - times[0] == pytest.approx(np.arange(120) / 30, abs=0.001)
    steps = np.arange(30)
    assert list(map(read_clock, frames[:60])) == pytest.approx([*(1 + steps // 3 / 10), *(2 + steps / 30)])
    assert list(map(read_clock, frames[60:90, :, 48:144])) == pytest.approx(steps // 2 / 15)
    assert frames[60:90, :, :40].max() < 12 and frames[90:].max() < 12
    assert frames[[15, 45, 75], 100, 120] == pytest.approx(np.array([MARK] * 3), abs=6)
    assert beep_starts(joined) - times[0] == pytest.approx([1.5, 3.25], abs=0.005)


@pytest.mark.parametrize(
    ("copy", "name", "slack"),
    [(0, "all.mp4", 0.002), (1, "all.mp4", 0.012), pytest.param(1, "all.mkv", 0.013, marks=pytest.mark.slow)],
)
def test_picture_and_sound_stay_in_step_over_many_cuts(save, video, tmp_path, copy, name, slack):
    matches = [match(video, cut % 4 + 0.1 + cut / 211, cut % 4 + 0.8 + cut / 307) for cut in range(40)]
    save(matches, join=tmp_path / name, copy=copy)

    frames = pictures(tmp_path / name)
    shown = [time for time, pixels in frames if read_clock(pixels) % 1 == pytest.approx(0.5)]
    assert np.diff([time for time, _ in frames]) == pytest.approx(1 / 30, abs=0.001)
    assert len(shown) == 40 and beep_starts(tmp_path / name) == pytest.approx(shown, abs=slack)


@pytest.mark.parametrize("copy", [False, True])
def test_a_sound_file_gives_clips_of_sound(save, video, tmp_path, copy):
    talk = ffmpeg("-i IN -vn -c copy", video, tmp_path / "talk.m4a")
    for _ in range(2):
        save([match(talk, 1.25, 3)], clip=tmp_path / "clip.mp4", plot=tmp_path / "plot.png", copy=copy)
    assert beep_starts(tmp_path / "clip.mp4") == pytest.approx([0.25, 1.25], abs=0.012)


def test_padding_stops_at_the_ends_of_the_video(save, video, tmp_path):
    save([match(video, 0.2, 1), match(video, 3, 3.9)], join=tmp_path / "all.mp4", export=tmp_path / "a.csv", pad=0.5)
    assert clock(tmp_path / "all.mp4") == pytest.approx(np.r_[0:45, 75:120] / 30)
    assert [row.split(",")[1:3] for row in (tmp_path / "a.csv").read_text().splitlines()[1:]] == [
        ["0.000", "1.500"],
        ["2.500", "4.000"],
    ]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("same.mp4", "-c copy"),
        ("late.mkv", "-c copy -output_ts_offset 10"),
        ("broadcast.ts", "-c copy"),
        ("open.mov", "-c:v libx265 -preset ultrafast -x265-params keyint=30:scenecut=0:log-level=none -tag:v hvc1"),
        pytest.param("vp9.webm", "-g 30 -deadline realtime", marks=pytest.mark.slow),
    ],
)
def test_a_copy_holds_the_very_same_frames_from_the_key_frame_before(save, video, tmp_path, name, arguments):
    source = ffmpeg(f"-i IN {arguments}", video, tmp_path / name)
    (clip,) = save([match(source, 1.4, 2.8)], clip=tmp_path / "clips", copy=True)

    times, frames = zip(*pictures(clip), strict=True)
    assert 54 <= len(frames) <= 59
    assert np.array_equal(frames, [pixels for _, pixels in pictures(source)[30 : 30 + len(frames)]])
    assert beep_starts(clip) - times[0] == pytest.approx([0.5, 1.5], abs=0.02)


def test_a_copy_keeps_its_rotation(save, video, tmp_path):
    save([match(with_display_matrix(video, tmp_path / "phone.mp4", 90), 1, 2)], clip=tmp_path / "a.mov", copy=True)
    with av.open(tmp_path / "a.mov") as clip:
        assert next(clip.decode(video=0)).rotation == 90


@pytest.mark.parametrize(
    ("name", "arguments", "with_first", "destination", "cause"),
    [
        ("b.mp4", "-c copy", False, "all.webm", "can't hold the h264 and aac"),
        ("b.mov", "-c:v prores", False, "all.mp4", "can't hold the prores and aac"),
        ("b.mp4", "-s 48x32", True, "all.mp4", "differ in size"),
        ("b.mp4", "-an -c copy", True, "all.mp4", "differ in sound"),
        ("b.mp4", "-x264-params open-gop=1:keyint=20:scenecut=0:b-adapt=0", False, "all.mp4", "open GOPs"),
        ("b.avi", "-c:v mpeg4 -bf 2 -an", False, "all.mkv", "when its frames are shown"),
    ],
)
def test_what_cannot_be_copied_is_refused(save, video, tmp_path, name, arguments, with_first, destination, cause):
    other = ffmpeg(f"-i IN {arguments}", video, tmp_path / name)
    with pytest.raises(InputError, match=cause):
        save([match(video if with_first else other, 0, 1), match(other, 1, 2)], join=tmp_path / destination, copy=True)
    assert [path for path in tmp_path.iterdir() if path.is_file()] == [other]


def test_wrong_names_and_values_are_refused_before_any_work(video, tmp_path):
    for outputs, cause in [
        ({"join": video}, "not an earlier clip"),
        ({"join": tmp_path / "all.gif"}, "must end in"),
        ({"join": tmp_path / "a.mp4", "clip": tmp_path / "a.mp4"}, "both"),
        *(({"pad": pad}, "0 or more") for pad in (-1, float("nan"), float("inf"))),
    ]:
        with pytest.raises(InputError, match=cause):
            OutputFiles(**outputs)


@pytest.mark.parametrize(("start", "end", "cause"), [(2, 1, "can't last"), (4.2, 5, "ends before 4.2 s")])
def test_a_moment_outside_its_video_is_refused(save, video, tmp_path, start, end, cause):
    with pytest.raises(InputError, match=cause):
        save([match(video, start, end)], join=tmp_path / "all.mp4", pad=1)


@pytest.mark.parametrize("output", ["clip", "join"])
def test_nothing_is_written_when_a_video_has_only_imported_features(save, tmp_path, output):
    moment = Match(video="imported", moment=Moment(0, 1, 0.5), duration_seconds=4)
    with pytest.raises(InputError, match="only its features"):
        save(moment, export=tmp_path / "a.csv", plot=tmp_path / "a.png", **{output: tmp_path / "a.mp4"})
    assert not list(tmp_path.glob("a.*"))
