"""A camera's pictures with no container: timed by the stream, by a stated rate, or by an assumed one."""

import io
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from extractors.backbones import load_backbone, resolve_recipe
from extractors.errors import VideoError
from extractors.recipe import Sampling
from extractors.stream import extract_rows
from extractors.video import DecoderProcess
from extractors.video.formats import ASSUMED_FRAME_RATE_WARNING, BARE_STREAM_SUFFIXES, VIDEO_SUFFIXES
from tests.support.videos import clock_frame, read_clock
from tests.video.kinds import FPS, SIZE, ffmpeg
from tests.video.rows import decode

# More than FFmpeg reads to size a stream up. It times the later ones differently.
FRAMES = 240
H264 = "-c:v libx264 -preset veryfast -g 20 -f h264"
HEVC = "-c:v libx265 -preset ultrafast -f hevc -x265-params keyint=20:log-level=none:pools=none"
MJPEG = "-c:v mjpeg -q:v 2"


def without_timing(path):
    """Rewrite each H.264 sequence parameter set as a Raspberry Pi does, with no timing in it."""
    units = path.read_bytes().split(b"\0\0\1")
    timing = f"1{1:032b}{2 * FPS:032b}"
    for place, unit in enumerate(units):
        if unit and unit[0] & 31 == 7:
            bits = "".join(f"{byte:08b}" for byte in unit.replace(b"\0\0\3", b"\0\0"))
            before, after = bits.split(timing)
            bits = (before + "0" + after[1:]).rstrip("0")
            bits += "0" * (-len(bits) % 8)
            units[place] = int(bits, 2).to_bytes(len(bits) // 8)
    path.write_bytes(b"\0\0\1".join(units))


# ffmpeg's arguments, and the rate that the stream states.
STREAMS = {
    "timed.h264": (f"{H264} -bf 0", FPS),
    "timed_b_frames.264": (f"{H264} -bf 3 -b_strategy 0", FPS),
    "untimed.h264": (f"{H264} -bf 0", None),
    "untimed_b_frames.avc": (f"{H264} -bf 3 -b_strategy 0", None),
    "clock_rate_for_frame_rate.h264": (f"{H264} -bsf:v h264_metadata=tick_rate=90000", None),
    "timed.hevc": (HEVC, FPS),
    "untimed.h265": (f"{HEVC}:vui-timing-info=0:bframes=0", None),
    "untimed_b_frames.265": (f"{HEVC}:vui-timing-info=0", None),
    "webcam.mjpeg": (f"{MJPEG} -f mjpeg", None),
    "network_camera.mjpg": (f"{MJPEG} -f mpjpeg", None),
    "misnamed.mp4": (f"{MJPEG} -f mjpeg", None),
}


@pytest.fixture(scope="module", params=STREAMS)
def stream(request, base, tmp_path_factory):
    arguments, rate = STREAMS[request.param]
    path = ffmpeg(f"-stream_loop 1 -i IN {arguments}", base, tmp_path_factory.mktemp("bare") / request.param)
    if path.name.startswith("untimed") and "libx264" in arguments:
        without_timing(path)
    return path, rate


def number_of(pixels):
    return round(read_clock(pixels) * FPS)


def assert_plays_at(process, path, rate, tmp_path):
    rows = decode(process, path, Sampling(stride_seconds=5 / rate))
    assert rows.end.duration_seconds == pytest.approx(FRAMES / rate)
    assert [number_of(pixels) for pixels in rows.pixels[:, 0]] == list(np.arange(2, FRAMES, 5) % 120)
    assert process.probe(path).frames_per_second == pytest.approx(rate)
    assert [number_of(pixels) for pixels in process.thumbnails(path, [7.5 / rate, 201.5 / rate], 32)] == [7, 81]

    for first in (58, 61):
        process.cut(path, (first + 0.5) / rate, 70 / rate, tmp_path / "clip.mp4")
        with av.open(tmp_path / "clip.mp4") as clip:
            shown = [number_of(frame.to_ndarray(format="rgb24")) for frame in clip.decode(video=0)]
        assert shown == list(range(first, 70))
    process.preview(path, tmp_path / "preview.mp4")
    assert process.probe(tmp_path / "preview.mp4").duration_seconds == pytest.approx(FRAMES / rate, abs=0.002)
    return rows.end.warnings


def test_a_stream_plays_at_its_own_rate_or_says_what_was_assumed(process, stream, tmp_path):
    path, rate = stream
    warnings = assert_plays_at(process, path, rate or 25, tmp_path)
    assert ["25 frames a second were assumed" in warning for warning in warnings] == ([] if rate else [True])


def test_a_stated_rate_overrides_the_stream(stream, tmp_path):
    rates = {str(shutil.copy(stream[0], tmp_path / f"{rate}-{stream[0].name}")): rate for rate in (0.2, 59.94)}
    with DecoderProcess(rates) as process:
        for path, rate in rates.items():
            assert assert_plays_at(process, Path(path), rate, tmp_path) == ()


def test_a_stated_rate_reaches_extraction_and_only_its_own_bare_stream(base, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stated, other = (ffmpeg(f"-i IN {MJPEG}", base, tmp_path / name) for name in ("a.mjpeg", "b.mjpeg"))
    backbone = load_backbone(resolve_recipe("pixels"))
    events = extract_rows([stated, other, base], backbone, "auto", {"a.mjpeg": 10, str(base): 10})
    ends = {event.path: event for event in events if hasattr(event, "duration_seconds")}
    assert [ends[path].duration_seconds for path in (stated, other, base)] == pytest.approx([12, 4.8, 4])
    assert ASSUMED_FRAME_RATE_WARNING in ends[other].warnings[0]


@pytest.mark.parametrize("rate", [0, -1, float("nan"), float("inf")])
def test_a_rate_that_is_none_is_refused(video_of_kind, rate):
    path = video_of_kind("bare_stream.h264")
    with DecoderProcess({str(path): rate}) as process, pytest.raises(VideoError, match="must be a number above 0"):
        process.probe(path)


@pytest.mark.parametrize("name", ["photo.mjpeg", "photo.mjpg", "photo.jpg"])
def test_one_jpeg_is_a_still_image_even_with_a_thumbnail_inside(process, tmp_path, name):
    picture = Image.fromarray(clock_frame(0, SIZE))
    picture.save(thumbnail := io.BytesIO(), "JPEG")
    picture.save(tmp_path / name, "JPEG", exif=Image.Exif().tobytes() + thumbnail.getvalue())
    with pytest.raises(VideoError, match="still image"):
        process.probe(tmp_path / name)


@pytest.mark.parametrize("suffix", sorted(BARE_STREAM_SUFFIXES))
def test_text_under_a_streams_name_is_called_text(process, tmp_path, suffix):
    assert suffix in VIDEO_SUFFIXES
    (path := tmp_path / f"page{suffix}").write_text("<html>404 Not Found</html>")
    with pytest.raises(VideoError, match="text, not a video"):
        process.probe(path)
