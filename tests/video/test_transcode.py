"""Clips and previews: the same frames and sound at the same times."""

import shutil

import av
import numpy as np
import pytest

from extractors.errors import VideoError
from extractors.video.formats import CLIP_SUFFIXES
from tests.support.videos import read_clock, write_video
from tests.video.kinds import VARIABLE_RATE, ffmpeg, with_display_matrix
from tests.video.rows import decode


@pytest.fixture(scope="module")
def beeping(tmp_path_factory):
    """Clock frames, and silence but for a tone from 2.5 s to 3 s."""
    path = tmp_path_factory.mktemp("sound") / "beep.mp4"
    return write_video(path, 4, 30, sound=lambda times: 0.5 * np.sin(3000 * times) * (abs(times - 2.75) < 0.25))


def tone_span(path):
    """When the tone starts and stops, in seconds from the first frame."""
    with av.open(path) as container:
        origin = next(container.decode(video=0)).time
    with av.open(path) as container:
        frames = list(container.decode(audio=0))
    loud = np.flatnonzero(np.abs(np.concatenate([frame.to_ndarray()[0] for frame in frames])) > 0.15)
    return frames[0].time - origin + loud[[0, -1]] / frames[0].sample_rate


@pytest.mark.parametrize("suffix", CLIP_SUFFIXES)
def test_a_clip_of_a_turned_variable_rate_video_is_exact_upright_and_in_sync(process, beeping, tmp_path, suffix):
    arguments = f"-i IN {VARIABLE_RATE} -c:a copy".replace("select=", "transpose=clock,select=")
    phone = with_display_matrix(ffmpeg(arguments, beeping, tmp_path / "stored.mp4"), tmp_path / "phone.mp4", 90)

    process.cut(phone, 1.51, 3.3, clip := tmp_path / f"clip{suffix}")

    with av.open(clip) as container:
        frames = list(container.decode(video=0))
    assert (frames[0].width, frames[0].height, frames[0].rotation) == (96, 64, 0)
    spelled = np.array([read_clock(frame.to_ndarray(format="rgb24")) for frame in frames])
    assert spelled == pytest.approx([*np.arange(45, 60) / 30, *np.arange(10, 17) / 5])
    assert [frame.time - frames[0].time for frame in frames[1:]] == pytest.approx(spelled[1:] - 1.51, abs=0.002)
    assert tone_span(clip) == pytest.approx([2.5 - 1.51, 3 - 1.51], abs=0.01)


@pytest.mark.parametrize(
    ("name", "arguments", "tone_seconds"),
    [
        ("broadcast.ts", "-i IN -c:v copy -c:a ac3 -ac 6", 2.5),
        ("late.mkv", "-i IN -c:v copy -c:a pcm_s16le -ar 22050 -output_ts_offset 10", 2.5),
        ("late_sound.mkv", "-i IN -itsoffset 0.5 -i IN -map 0:v -map 1:a -c copy", 3.0),
        ("old.avi", "-i IN -c:v mpeg4 -q:v 2 -c:a pcm_u8 -ar 11025", 2.5),
    ],
)
def test_a_preview_plays_in_a_browser_with_the_same_times(process, beeping, tmp_path, name, arguments, tone_seconds):
    source = ffmpeg(arguments, beeping, tmp_path / name)
    assert not process.probe(source).plays_in_browser
    can_repackage = process.probe(source).picture_suits_browser
    assert can_repackage == (name != "old.avi")

    for write in (process.preview, process.repackage)[: 1 + can_repackage]:
        write(source, preview := tmp_path / "preview.mp4")

        assert process.probe(preview).plays_in_browser
        rows = decode(process, preview)
        assert rows.clock[:, 0] == pytest.approx([0.5, 1.5, 2.5, 3.5])
        assert rows.end.duration_seconds == pytest.approx(4, abs=0.002)
        assert tone_span(preview) == pytest.approx([tone_seconds, tone_seconds + 0.5], abs=0.015)


@pytest.mark.parametrize(("size", "expected"), [((1920, 1080), (1280, 720)), ((1080, 1440), (720, 960))])
def test_a_preview_is_at_most_720p(process, tmp_path, size, expected):
    process.preview(write_video(tmp_path / "large.mkv", 0.1, 10, size), tmp_path / "preview.mp4")
    info = process.probe(tmp_path / "preview.mp4")
    assert (info.width, info.height) == expected


@pytest.mark.parametrize(
    ("name", "plays"),
    {
        **dict.fromkeys(["h264.mp4", "vp9.webm", "turned_90.mp4", "edit_list.mp4", "long_sound.mp4"], True),
        **dict.fromkeys(["hevc.mp4", "ten_bit.mp4", "h264.mkv", "late_start.mp4", "no_duration.webm"], False),
    }.items(),
)
def test_which_files_a_browser_can_be_given(process, video_of_kind, name, plays):
    assert process.probe(video_of_kind(name)).plays_in_browser is plays


def test_probe_describes_the_picture_as_shown(process, video_of_kind):
    info = process.probe(video_of_kind("turned_wide_pixels.mp4"))
    assert (info.width, info.height, info.frames_per_second) == (96, 64, 30)
    assert (info.container, info.codec, info.pixel_format, info.has_audio) == ("mp4", "h264", "yuv420p", False)
    assert info.duration_seconds == pytest.approx(4)


@pytest.mark.parametrize(("start", "end", "seconds"), [(3.5, 60, 0.5), (1.01, 1.02, 0.01)])
def test_a_clip_may_run_past_the_end_or_lie_within_one_frame(process, base, tmp_path, start, end, seconds):
    process.cut(base, start, end, tmp_path / "clip.mp4")
    assert process.probe(tmp_path / "clip.mp4").duration_seconds == pytest.approx(seconds, abs=0.002)


@pytest.mark.parametrize(
    ("start", "end", "name", "cause"),
    [
        (1, 2, "clip.txt", r"End the name in \.mp4"),
        (2, 1, "old.mp4", "can't cut from 2 s to 1 s"),
        (float("nan"), 1, "old.mp4", "can't cut"),
        (9, 10, "old.mp4", "ends before 9 s"),
        (1, 2, "source.mp4", "the video itself"),
        (1, 2, "link.mp4", "the video itself"),
    ],
)
def test_a_refused_cut_changes_no_file(process, base, tmp_path, start, end, name, cause):
    source = shutil.copy(base, tmp_path / "source.mp4")
    (tmp_path / "link.mp4").symlink_to(source)
    (tmp_path / "old.mp4").write_text("an earlier clip")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    with pytest.raises(VideoError, match=cause):
        process.cut(source, start, end, tmp_path / name)

    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
