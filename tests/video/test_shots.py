import numpy as np
import pytest
from PIL import Image

from extractors.recipe import Sampling
from tests.support.videos import write_video
from tests.video.kinds import KINDS
from tests.video.rows import EACH_SECOND, SMALL, decode, join, needs_decord

DECODERS = ["pyav", pytest.param("decord", marks=needs_decord)]
_NOISE = np.random.default_rng(0).integers(0, 256, (4, 4, 60, 3), np.uint8)
SCENERY = [np.asarray(Image.fromarray(noise).resize((960, 64), Image.Resampling.BICUBIC)) for noise in _NOISE]


def view(scene, left=0.0):
    return SCENERY[scene][:, int(left) : int(left) + 96]


def mixed(first, second, share):
    return ((1 - np.clip(share, 0, 1)) * first + np.clip(share, 0, 1) * second).astype(np.uint8)


WHITE, BLACK = np.full((64, 96, 3), 255), np.zeros((64, 96, 3))
# The picture at a time, and the cuts.
CASES = {
    "a short shot": (lambda t: view(int(1.6 <= t < 2.3), 8 * t), [1.6, 2.32]),
    "a montage": (lambda t: view(int(t / 0.479) % 4), 0.48 * np.arange(1, 8)),
    "a cut between pans": (lambda t: view(int(t >= 2), 60 * t), [2.0]),
    "a flash at a cut": (lambda t: WHITE if 2 <= t < 2.1 else view(int(t >= 2)), [2.0]),
    "flashes": (lambda t: WHITE if t % 0.9 > 0.7 else view(0), []),
    "a strobe": (lambda t: WHITE if round(25 * t) % 4 < 2 else view(0), []),
    "a black first and last frame": (lambda t: view(0) if 0 < t < 3.95 else BLACK, []),
    "a fade through black": (lambda t: mixed(BLACK, view(int(t >= 2)), 3 * abs(t - 2)), []),
    "a dissolve": (lambda t: mixed(view(0), view(1), 2 * (t - 2)), []),
    "a whip pan": (lambda t: view(0, np.interp(t, [1, 2], [0, 800])), []),
    "a pan whose frames repeat": (lambda t: view(0, 12 * int(5 * t)), []),
}


@pytest.mark.parametrize("case", CASES)
def test_cuts_are_found_to_the_frame_and_nothing_else_is(process, tmp_path, case):
    draw, cuts = CASES[case]
    path = write_video(tmp_path / "v.mp4", 4, 25, draw=lambda time, _: draw(time).astype(np.uint8))
    *_, end = process.decode(path, EACH_SECOND, SMALL, "pyav", find_shots=True)
    assert list(end.shot_boundaries_seconds) == pytest.approx(list(cuts))


@pytest.mark.parametrize("decoder", DECODERS)
def test_looking_for_shots_changes_no_row(process, tmp_path, decoder):
    draw, cuts = CASES["a short shot"]
    path = write_video(tmp_path / "v.mp4", 4, 25, draw=lambda time, _: draw(time), options={"g": "30"})
    plain, watched = (join(process.decode(path, EACH_SECOND, SMALL, decoder, each)) for each in (False, True))
    assert np.array_equal(plain.pixels, watched.pixels) and np.array_equal(plain.spans, watched.spans)
    assert plain.end.shot_boundaries_seconds is None
    assert list(watched.end.shot_boundaries_seconds) == pytest.approx(cuts)


@pytest.mark.slow
@pytest.mark.parametrize("name", KINDS)
def test_every_kind_of_file_gives_the_same_frames_with_shots_and_by_spans(process, video_of_kind, name):
    plain = decode(process, path := video_of_kind(name), decoder="pyav")
    watched = join(process.decode(path, EACH_SECOND, SMALL, "pyav", find_shots=True))
    assert np.array_equal(plain.pixels, watched.pixels) and watched.end.warnings == plain.end.warnings
    assert np.array_equal([chunk.frames for chunk in process.decode_spans(path, plain.spans, SMALL)], plain.pixels)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_row_lies_in_the_shot_whose_frame_it_took_also_when_times_are_rounded(process, tmp_path, suffix):
    path = write_video(tmp_path / f"v{suffix}", 3, 30, draw=lambda time, _: view(int(time > 1.16)))
    rows = join(process.decode(path, Sampling(stride_seconds=1 / 3), SMALL, find_shots=True))
    (cut,) = rows.end.shot_boundaries_seconds
    assert np.array_equal(rows.spans.mean(axis=1) >= cut, rows.frame_times[:, 0] > 1.16)


@pytest.mark.parametrize("frames", [1, 2])
def test_a_video_of_a_frame_or_two_is_one_shot(process, tmp_path, frames):
    path = write_video(tmp_path / "v.mp4", frames / 25, 25, draw=lambda time, _: view(int(time > 0)))
    *_, end = process.decode(path, EACH_SECOND, SMALL, find_shots=True)
    assert end.shot_boundaries_seconds == ()
