"""Long gaps between frames are kept, and joined broadcasts whose clock goes back get a running one."""

from fractions import Fraction

import av
import numpy as np
import pytest

from extractors.recipe import Sampling
from tests.support.videos import CLOCK_STEP_SECONDS, clock_frame, read_clock, write_video
from tests.video.kinds import H264, ffmpeg
from tests.video.rows import decode

B_FRAMES = {"x264-params": "bframes=3:b-adapt=0:keyint=8:scenecut=0"}
ENCODINGS = {"b_frames": B_FRAMES, "p_frames": {"bf": "0", "sc_threshold": "0"}, "key_frames": {"g": "1"}}
# The frame rate that the encoder is told, and each frame's time.
TIMES = {
    "every_90_s": (Fraction(1, 90), np.arange(14) * 90),
    "every_90_s_at_25": (25, np.arange(14) * 90),
    "every_20_s": (25, np.arange(14) * 20),
    "uneven": (25, np.cumsum([0, 300, 2, 61, 900, 5, 5, 200, 70, 3, 1000, 8, 400, 2])),
    "dense_then_sparse": (25, np.append(np.arange(40) / 25, np.arange(1, 9) * 120)),
    "two_days_with_nights": (25, np.cumsum([0, *[3600] * 9, 30_000, *[3600] * 14, 30_000, 3600, 3600])),
}


def write_numbered(path, fps, times, options):
    """Each frame spells its number. It has noise too, since a program stream stamps only frames that fill a packet."""
    numbers, random = iter(range(len(times))), np.random.default_rng(0)

    def draw(_, size):
        pixels = clock_frame(next(numbers) * CLOCK_STEP_SECONDS, size)
        pixels[size[1] // 2 :] = random.integers(0, 256, pixels[size[1] // 2 :].shape)
        return pixels

    return write_video(path, fps=fps, size=(96, 96), times=times, draw=draw, options=options | {"qp": "4"})


def numbers_of(pictures):
    return [round(read_clock(picture) / CLOCK_STEP_SECONDS) for picture in pictures]


def assert_shown_at(process, path, times):
    rows = decode(process, path, Sampling(stride_seconds=times[-1] / 97))
    assert rows.end.warnings == ()
    assert times[-1] < rows.end.duration_seconds <= times[-1] + np.diff(times).max() + 0.001
    assert numbers_of(rows.pixels[:-1, 0]) == list(np.searchsorted(times, rows.spans[:-1].mean(axis=1), "right") - 1)
    assert numbers_of(process.thumbnails(path, times + 0.01, 32)) == list(range(len(times)))
    return rows.end.duration_seconds


@pytest.mark.parametrize(
    ("encoding", "suffix"),
    [("b_frames", suffix) for suffix in ("ts", "mpg", "mkv", "mp4", "flv")]
    + [("p_frames", "mpg"), ("key_frames", "ts")],
)
@pytest.mark.parametrize("pattern", TIMES)
def test_a_time_lapse_keeps_its_times(process, tmp_path, pattern, encoding, suffix):
    if (pattern, encoding, suffix) == ("two_days_with_nights", "b_frames", "flv"):
        pytest.skip("FLV has no room for a frame shown more than 2.3 hours after it is decoded")
    fps, times = TIMES[pattern]
    path = write_numbered(tmp_path / f"lapse.{suffix}", fps, times, ENCODINGS[encoding])

    duration = assert_shown_at(process, path, times)

    assert process.probe(path).duration_seconds == pytest.approx(duration, abs=0.1)
    process.cut(path, times[-6] + 0.5, times[-1], tmp_path / "clip.mp4")
    starts = np.append(0, times[-5:-1] - times[-6] - 0.5)
    assert numbers_of(process.thumbnails(tmp_path / "clip.mp4", starts + 0.01, 32)) == list(range(len(times)))[-6:-1]


def test_a_time_lapse_that_lost_timestamps_says_so(process, tmp_path):
    path = write_video(tmp_path / "lapse.mpg", fps=25, times=np.arange(200) * 90, options={"bf": "0"})
    (warning,) = decode(process, path, Sampling(stride_seconds=900)).end.warnings
    assert "have no timestamp" in warning


def test_a_preview_holds_a_frame_through_the_night(process, tmp_path):
    fps, times = TIMES["two_days_with_nights"]
    process.preview(write_numbered(tmp_path / "lapse.ts", fps, times, B_FRAMES), tmp_path / "preview.mp4")
    assert_shown_at(process, tmp_path / "preview.mp4", times)


PAUSED = np.append(np.arange(43), np.arange(43) + 25 * 100) / 25


@pytest.mark.parametrize("encoding", ["b_frames", "p_frames"])
def test_a_pause_within_one_recording_is_kept(process, tmp_path, encoding):
    assert_shown_at(process, write_numbered(tmp_path / "paused.ts", 25, PAUSED, ENCODINGS[encoding]), PAUSED)


def test_a_pause_is_kept_while_the_sound_plays_on(process, tmp_path):
    silent = write_numbered(tmp_path / "silent.mkv", 25, PAUSED, ENCODINGS["key_frames"])
    arguments = "-i IN -f lavfi -i sine=d=102:r=16000 -c:v copy -c:a mp2 -b:a 32k -max_interleave_delta 0"
    assert_shown_at(process, ffmpeg(arguments, silent, tmp_path / "slides.ts"), PAUSED)


def loud_seconds(path):
    with av.open(path) as container:
        return [frame.time for frame in container.decode(audio=0) if np.abs(frame.to_ndarray()).max() > 0.05]


def test_sound_pauses_with_the_picture(process, tmp_path):
    arguments = (
        "-f lavfi -i testsrc=s=96x64:d=4 -f lavfi -i sine=d=4 -vf setpts='PTS+gte(T\\,2)*70/TB' "
        f"-af asetpts='PTS+gte(T\\,2)*70/TB' -fps_mode vfr {H264} -c:a mp2"
    )
    process.cut(ffmpeg(arguments, None, tmp_path / "paused.ts"), 69, 74, tmp_path / "clip.mp4")
    loud = loud_seconds(tmp_path / "clip.mp4")
    assert (loud[0], loud[-1]) == pytest.approx((3, 5), abs=0.1)


@pytest.mark.parametrize("sound", ["", "-f lavfi -i sine=d=2 -c:a mp2"])
# The clock wraps at 95,443.7 s, so a jump of over half that goes the other way.
@pytest.mark.parametrize(
    ("offsets", "gap"), [((0, 0), 0), ((9, 509), 498), ((500, 0), 0), ((0, 60_000), 0), ((95_350, 9), 100.72)]
)
@pytest.mark.parametrize(("suffix", "codec"), [("ts", H264), ("mpg", "-c:v mpeg2video -q:v 2 -bf 2")])
def test_joined_broadcasts_get_one_running_clock(process, base, tmp_path, suffix, codec, offsets, gap, sound):
    parts = [
        ffmpeg(
            f"-ss {start} -t 2 -i IN {sound} {codec} -output_ts_offset {offset}", base, tmp_path / f"part.{suffix}"
        ).read_bytes()
        for start, offset in zip((0, 2), offsets, strict=True)
    ]
    (path := tmp_path / f"joined.{suffix}").write_bytes(b"".join(parts))

    rows = decode(process, path, Sampling(stride_seconds=0.5))

    assert rows.end.duration_seconds == pytest.approx(4 + gap, abs=0.04)
    assert rows.clock[:4, 0] == pytest.approx(rows.spans[:4].mean(axis=1), abs=0.04)
    second = rows.spans.mean(axis=1) - gap
    is_shown = (second > 2) & (second < 3.9)
    assert rows.clock[is_shown, 0] == pytest.approx(second[is_shown], abs=0.04) and is_shown.sum() >= 3
    if sound:
        process.cut(path, gap + 2.5, gap + 3.5, tmp_path / "clip.mp4")
        loud = loud_seconds(tmp_path / "clip.mp4")
        assert (loud[0], loud[-1]) == pytest.approx((0, 1), abs=0.1)
