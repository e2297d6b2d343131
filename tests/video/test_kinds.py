"""The same content gives the same times and pixels, whatever the file."""

import math

import av
import numpy as np
import pytest

from extractors.errors import VideoError
from extractors.recipe import Resize, Sampling
from extractors.video.editing import Piece, describe_media, join
from tests.support.videos import MARK, read_clock
from tests.video.kinds import H264, KINDS, SIZE, ffmpeg
from tests.video.rows import HAS_DECORD, decode

SPARSE = Sampling(stride_seconds=0.7)
WINDOWS = Sampling(stride_seconds=0.3, frames_per_window=16)


def assert_shown_then(spelled, asked, kind):
    """The frames are those on screen at the times asked, give or take the rounding of their timestamps."""
    age = np.clip(asked, 0, kind.seconds - 0.001) - (np.asarray(spelled) - kind.first_seconds)
    assert age.min() > -0.006
    assert age.max() < kind.frame_seconds + 0.006


def assert_upright_and_true_to_colour(pixels, kind):
    height, width = pixels.shape[-3:-1]
    corners = pixels[..., height * 3 // 4, [width // 4, width * 3 // 4], :].astype(int)
    assert np.abs(corners - [(40, 40, 40), MARK]).max() <= kind.colour_error


# For the other kinds `auto` is PyAV already.
@pytest.mark.parametrize(
    ("name", "decoder"),
    [(name, "auto") for name in KINDS] + [(name, "pyav") for name, kind in KINDS.items() if kind.decoder == "decord"],
)
def test_sampled_frames_are_those_shown(process, video_of_kind, name, decoder):
    kind = KINDS[name]
    seconds = kind.sound_seconds or kind.seconds
    for sampling in (SPARSE, WINDOWS):
        rows = decode(process, video_of_kind(name), sampling, Resize(size=32), decoder)

        assert rows.end.decoder == (kind.decoder if decoder == "auto" and HAS_DECORD else "pyav")
        assert rows.end.warnings == ()
        assert rows.end.duration_seconds == pytest.approx(seconds, abs=0.011)
        count = math.ceil(seconds / sampling.stride_seconds)
        assert rows.pixels.shape[:3] == (count, sampling.frames_per_window, 32)
        assert rows.pixels.shape[3] in (47, 48)
        steps = (np.arange(sampling.frames_per_window) - (sampling.frames_per_window - 1) / 2) / 30
        assert_shown_then(rows.clock, rows.spans.mean(axis=1, keepdims=True) + steps, kind)
        assert rows.frame_times == pytest.approx(rows.clock - kind.first_seconds, abs=0.006)
        assert_upright_and_true_to_colour(rows.pixels, kind)


@pytest.mark.parametrize("name", KINDS)
def test_forced_decord_equals_pyav_or_refuses(process, video_of_kind, name):
    if KINDS[name].decoder == "decord" and HAS_DECORD:
        by_decord, by_pyav = (decode(process, video_of_kind(name), WINDOWS, decoder=d) for d in ("decord", "pyav"))
        assert np.array_equal(by_decord.frame_times, by_pyav.frame_times)
        assert np.abs(by_decord.pixels.astype(int) - by_pyav.pixels).max() <= 3
    else:
        with pytest.raises(VideoError, match=r"decord can't be used: .* Choose the decoder auto or pyav"):
            decode(process, video_of_kind(name), decoder="decord")


@pytest.mark.parametrize("name", KINDS)
def test_thumbnails_are_the_frames_shown(process, video_of_kind, name):
    for times in ([2.45, -1, 0.65, 2.45], [1.95], [99]):
        pictures = np.stack(process.thumbnails(video_of_kind(name), times, height=40))
        assert pictures.shape[1] == 40
        assert_shown_then([read_clock(picture) for picture in pictures], times, KINDS[name])
        assert_upright_and_true_to_colour(pictures, KINDS[name])


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if kind.seconds > 1])
def test_a_clip_starts_and_ends_on_the_frames_asked(process, video_of_kind, name, tmp_path):
    process.cut(video_of_kind(name), 1.25, 2.35, tmp_path / "clip.mp4")

    with av.open(tmp_path / "clip.mp4") as clip:
        frames = list(clip.decode(video=0))
        assert clip.duration / av.time_base == pytest.approx(1.1, abs=0.002)
    assert frames[0].time == 0
    assert frames[0].width / frames[0].height == pytest.approx(1.5, abs=0.03)
    pixels = np.stack([frame.to_ndarray(format="rgb24") for frame in frames])
    assert_shown_then([read_clock(pixels[0]), read_clock(pixels[-1])], [1.25, 2.35], KINDS[name])
    assert_upright_and_true_to_colour(pixels, KINDS[name])


@pytest.mark.parametrize(("suffix", "frames"), [(".mp4", 1), (".mkv", 1), (".ts", 120), (".avi", 120), (".flv", 120)])
def test_a_video_lasts_until_its_sound_ends(process, base, tmp_path, suffix, frames):
    recipe = f"-i IN -f lavfi -i sine=d=9 -vf trim=end_frame={frames} {H264} -bf 0 -c:a aac"
    media = describe_media(process, path := ffmpeg(recipe, base, tmp_path / f"talk{suffix}"))
    lengths = [media.duration_seconds, process.probe(path).duration_seconds, decode(process, path).end.duration_seconds]
    assert lengths == pytest.approx([9] * 3, abs=0.1)

    process.cut(path, 6, 8, tmp_path / "clip.mp4")
    join(process, [Piece(media, 6, 8)], tmp_path / "joined.mp4")
    (start,) = join(process, [Piece(media, 6, 8)], tmp_path / "copy.mkv", copy=True)
    for name, seconds in {"clip.mp4": 2, "joined.mp4": 2, "copy.mkv": 8 - start}.items():
        sound = np.concatenate(list(process.read_sound(tmp_path / name, 99)))
        assert len(sound) / 16_000 == pytest.approx(seconds, abs=0.1) and sound[-4000:].std() > 0.05


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts", ".flv"])
def test_a_video_starts_with_its_sound(process, base, tmp_path, suffix):
    recipe = "-itsoffset 3 -i IN -f lavfi -i sine=d=2 -c:v copy -c:a aac"
    media = describe_media(process, path := ffmpeg(recipe, base, tmp_path / f"talk{suffix}"))
    rows = decode(process, path)
    assert [media.duration_seconds, rows.end.duration_seconds] == pytest.approx([7, 7], abs=0.1)
    assert rows.clock[:7, 0] == pytest.approx([0, 0, 0, 0.5, 1.5, 2.5, 3.5], abs=0.1) and not rows.end.warnings
    assert [read_clock(each) for each in process.thumbnails(path, [1, 5], 40)] == pytest.approx([0, 2], abs=0.1)

    process.cut(path, 1, 5, tmp_path / "clip.mp4")
    join(process, [Piece(media, 1, 5)], tmp_path / "joined.mp4")
    for written in (tmp_path / "clip.mp4", tmp_path / "joined.mp4"):
        assert decode(process, written).clock[:, 0] == pytest.approx([0, 0, 0.5, 1.5], abs=0.1)
        assert next(process.read_sound(written, 1))[:8000].std() > 0.05


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_copy_keeps_the_containers_crop(process, video_of_kind, tmp_path, suffix):
    media = describe_media(process, video_of_kind("pixel_crop.mkv"))
    join(process, [Piece(media, 0, 1)], tmp_path / f"copy{suffix}", copy=True)
    assert media.size == describe_media(process, tmp_path / f"copy{suffix}").size == SIZE


def test_every_odd_video_decodes(process, shared_data):
    paths = sorted((shared_data / "odd-videos").iterdir())
    assert len(paths) >= 21
    for path in paths:
        rows, info = decode(process, path), process.probe(path)
        assert rows.end.warnings == (), path
        assert rows.end.duration_seconds == pytest.approx(info.duration_seconds, abs=0.15), path
        assert np.array_equal(rows.frame_times, decode(process, path, decoder="pyav").frame_times), path
