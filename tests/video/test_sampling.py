"""Which frames make which row, and how they are resized."""

import json

import av
import h5py
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from extractors.recipe import Resize, Sampling
from extractors.video.decoding.sampling import row_spans, shown_at, window_times
from tests.support.videos import write_video
from tests.video.kinds import ffmpeg
from tests.video.rows import decode

durations = st.floats(0.01, 5000)
samplings = st.builds(
    Sampling,
    stride_seconds=st.floats(0.1, 30),
    frames_per_window=st.integers(1, 32),
    frames_per_second=st.floats(1, 60),
)


@given(durations, samplings)
def test_rows_tile_the_video(duration, sampling):
    spans = row_spans(duration, sampling)
    lengths = spans[:, 1] - spans[:, 0]
    assert (spans[0, 0], spans[-1, 1]) == (0, duration)
    assert np.array_equal(spans[1:, 0], spans[:-1, 1])
    assert np.allclose(lengths[:-1], sampling.stride_seconds)
    assert 0.001 < lengths[-1] < sampling.stride_seconds + 0.0021


@given(st.integers(1, 1000), st.floats(-0.001, 0.001), samplings)
def test_a_rounded_duration_changes_no_row_count(rows, rounding, sampling):
    assert len(row_spans(rows * sampling.stride_seconds + rounding, sampling)) == rows


@given(durations, samplings)
def test_windows_are_centred_on_their_spans_at_their_own_rate(duration, sampling):
    spans = row_spans(duration, sampling)
    times = window_times(spans, sampling)
    assert times.shape == (len(spans), sampling.frames_per_window)
    assert np.allclose(times.mean(axis=1), spans.mean(axis=1))
    assert np.allclose(np.diff(times), 1 / sampling.frames_per_second)


@given(st.lists(st.floats(0.001, 3), min_size=1), st.floats(-5, 60))
def test_the_frame_picked_is_the_one_on_screen(gaps, time):
    starts = np.cumsum([0, *gaps])
    on_screen = max((number for number, start in enumerate(starts) if start <= time), default=0)
    assert shown_at(starts, np.array(time), 0) == on_screen


@pytest.mark.parametrize("decoder", ["auto", "pyav"])
def test_a_time_exactly_on_a_frame_picks_that_frame(process, base, decoder):
    rows = decode(process, base, Sampling(stride_seconds=0.2), decoder=decoder)
    assert rows.clock[:, 0] == pytest.approx(np.arange(20) * 0.2 + 0.1)


@pytest.mark.parametrize("decoder", ["auto", "pyav"])
def test_times_stay_exact_where_float32_is_too_coarse(process, tmp_path, decoder):
    times = [0, *(100_000 + np.arange(12) / 1000)]
    path = write_video(tmp_path / "day.mp4", fps=1000, times=times, options={"bf": "0"})
    rows = decode(process, path, Sampling(stride_seconds=100_000), decoder=decoder)
    assert rows.frame_times[:, 0] == pytest.approx([0, 100_000.006], abs=1e-6, rel=0)


@pytest.mark.parametrize(
    ("name", "encoder"),
    [
        ("closed.mp4", "libx264 -g 25"),
        ("open.mp4", "libx264 -x264-params open-gop=1:keyint=25:bframes=5:b-adapt=0"),
        ("refresh.mp4", "libx264 -x264-params intra-refresh=1:keyint=25"),
        ("open.ts", "libx265 -preset ultrafast -x265-params keyint=25:log-level=none:pools=none"),
        ("mpeg2.ts", "mpeg2video -bf 2"),
    ],
)
def test_skipping_and_seeking_change_no_pixel(process, tmp_path, name, encoder):
    path = ffmpeg(f"-f lavfi -i testsrc2=s=96x64:r=30:d=6 -c:v {encoder}", None, tmp_path / name)
    with av.open(path) as container:
        every_frame = np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])

    for decoder in ("auto", "pyav"):
        rows = decode(process, path, Sampling(stride_seconds=1.1), Resize(size=64), decoder)
        expected = every_frame[np.round(rows.frame_times[:, 0] * 30).astype(int)]
        # decord's older FFmpeg may round colours differently.
        assert np.abs(rows.pixels[:, 0].astype(int) - expected).max() <= (3 if rows.end.decoder == "decord" else 0)
    for number in (49, 51, 98, 140):
        assert np.array_equal(process.thumbnails(path, [number / 30], 64)[0], every_frame[number])


def test_chunks_are_small_and_hold_each_frame_once(process, base):
    *chunks, _ = process.decode(base, Sampling(stride_seconds=0.1, frames_per_window=16), Resize(size=128, crop=112))
    assert len(chunks) > 1
    for chunk in chunks:
        assert chunk.frames.dtype == np.uint8
        assert chunk.frames.shape[1:] == (112, 112, 3)
        assert chunk.frames.nbytes <= 8 << 20
        assert len(chunk.frames) == len(set(chunk.frame_times_seconds)) == len(np.unique(chunk.indexes))
        assert len(chunk.frames) < chunk.indexes.size


@pytest.mark.parametrize(
    ("resize", "size"),
    [
        (Resize(size=(56, 56)), (56, 56)),
        (Resize(size=(224, 224)), (224, 224)),
        (Resize(size=57, crop=48, interpolation="bicubic"), (57, 76)),
        (Resize(size=(64, 85), crop=56, antialias=False), (64, 85)),
        (Resize(size=150, interpolation="bicubic", antialias=False), (150, 200)),
    ],
)
def test_resizing_equals_torchvision(process, tmp_path, resize, size):
    from torchvision.transforms.v2 import InterpolationMode, functional

    noise = np.random.default_rng(0).integers(64, 192, (120, 160, 3), np.uint8)
    path = write_video(tmp_path / "noise.mp4", 0.1, 10, (160, 120), lambda *_: noise)
    with av.open(path) as container:
        frame = torch.from_numpy(next(container.decode()).to_ndarray(format="rgb24")).permute(2, 0, 1)
    expected = functional.resize(frame, size, InterpolationMode(resize.interpolation), antialias=resize.antialias)
    expected = functional.center_crop(expected, resize.crop or size).permute(1, 2, 0).numpy()

    pixels = decode(process, path, resize=resize).pixels[0, 0]

    assert pixels.shape == expected.shape
    assert np.abs(pixels.astype(int) - expected).max() <= 2


def test_row_counts_equal_the_reference_features(process, shared_data):
    splices = shared_data / "splices"
    with h5py.File(splices / "siglip2.h5") as reference:
        for name in list(json.loads((splices / "val.json").read_text()))[:5]:
            assert len(decode(process, splices / "videos" / "val" / f"{name}.mp4").spans) == len(reference[name])
