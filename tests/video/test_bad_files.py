"""Files that aren't whole videos: what decodes with a warning, or an error that names the cause."""

import os
import re
import shutil
import socket
import sys

import av
import numpy as np
import pytest
from PIL import Image

from extractors.errors import VideoError
from extractors.recipe import Sampling
from tests.support.videos import write_video
from tests.video.kinds import ffmpeg
from tests.video.rows import decode

TENTHS = Sampling(stride_seconds=0.1)


def packet_places(path):
    with av.open(path) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


def assert_true_until_near_the_end(rows):
    assert rows.spans[-1, 1] == rows.end.duration_seconds
    assert np.array_equal(rows.spans[1:, 0], rows.spans[:-1, 1])
    assert rows.clock[:-2, 0] == pytest.approx(rows.spans[:-2].mean(axis=1), abs=1 / 30)


@pytest.mark.parametrize("decoder", ["auto", "pyav"])
@pytest.mark.parametrize("rest", ["missing", "zeros"])
@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv", "vp9.webm", "mpeg4_b_frames.avi"])
def test_a_truncated_file_gives_what_decodes_and_says_how_much(process, video_of_kind, tmp_path, name, rest, decoder):
    data = video_of_kind(name).read_bytes()
    position, size = packet_places(video_of_kind(name))[75]
    kept = data[: position + size // 2]
    (path := tmp_path / name).write_bytes(kept.ljust(len(data) if rest == "zeros" else 0, b"\0"))

    rows = decode(process, path, TENTHS, decoder=decoder)

    assert rows.end.duration_seconds == pytest.approx(2.5, abs=0.15)
    (warning,) = rows.end.warnings
    assert f"truncated: only the first {rows.end.duration_seconds:.1f} s of 4.0 s" in warning
    assert_true_until_near_the_end(rows)
    assert len(process.thumbnails(path, [1, 3.9], 16)) == 2
    with pytest.raises(VideoError, match="decord can't be used"):
        decode(process, path, decoder="decord")


def test_a_truncated_broadcast_is_noticed_without_a_stated_length(process, video_of_kind, tmp_path):
    whole = video_of_kind("h264.ts")
    (path := tmp_path / "cut.ts").write_bytes(whole.read_bytes()[: packet_places(whole)[75][0] + 101])
    rows = decode(process, path, TENTHS)
    assert "truncated: the first 2." in rows.end.warnings[0]
    assert_true_until_near_the_end(rows)


@pytest.mark.parametrize("cluster_sizes", ["stated", "left open"])
def test_a_truncated_live_recording_is_noticed(process, video_of_kind, tmp_path, cluster_sizes):
    whole = video_of_kind("no_duration.webm")
    data = bytearray(whole.read_bytes())
    if cluster_sizes == "left open":  # As a browser records.
        for cluster in re.finditer(b"\x1f\x43\xb6\x75", bytes(data)):
            length = 9 - data[cluster.end()].bit_length()
            data[cluster.end() : cluster.end() + length] = ((2 << 7 * length) - 1).to_bytes(length)
    (path := tmp_path / "live.webm").write_bytes(data)
    assert decode(process, path).end.warnings == ()

    position, size = packet_places(whole)[75]
    path.write_bytes(data[: position + size // 2])
    rows = decode(process, path, TENTHS)
    assert "truncated: the first 2.5 s" in rows.end.warnings[0]
    assert_true_until_near_the_end(rows)


def test_damage_in_the_middle_shifts_nothing_after_it(process, base, tmp_path):
    data, places = bytearray(base.read_bytes()), packet_places(base)
    for position, size in places[40:50]:
        data[position : position + size] = bytes(size)
    (path := tmp_path / "hole.mp4").write_bytes(data)

    rows = decode(process, path, TENTHS)

    assert rows.end.duration_seconds == pytest.approx(4)
    assert "damaged" in rows.end.warnings[0]
    assert rows.clock[20:, 0] == pytest.approx(rows.spans[20:].mean(axis=1), abs=1 / 30)


@pytest.mark.parametrize("decoder", ["auto", "pyav"])
def test_damage_that_the_decoder_conceals_is_reported(process, base, tmp_path, decoder):
    data, (position, size) = bytearray(base.read_bytes()), packet_places(base)[30]
    data[position + size // 2 : position + size] = b"\xff" * (size - size // 2)
    (path := tmp_path / "garbled.mp4").write_bytes(data)
    assert "at least 1 of its frames" in decode(process, path, decoder=decoder).end.warnings[0]
    assert decode(process, base, decoder=decoder).end.warnings == ()


@pytest.mark.parametrize("name", ["h264.mp4", "h264.ts", "vp9.webm", "mpeg4_b_frames.avi"])
def test_random_damage_gives_rows_or_an_error(process, video_of_kind, tmp_path, name):
    random, decoded = np.random.default_rng(0), 0
    for _ in range(8):
        data = np.frombuffer(video_of_kind(name).read_bytes(), np.uint8).copy()
        data[random.integers(len(data) // 4, len(data), 10)] = random.integers(0, 256, 10)
        (path := tmp_path / name).write_bytes(data.tobytes())
        try:
            rows = decode(process, path)
        except VideoError as error:
            assert "Error:" not in str(error)
            continue
        decoded += 1
        assert np.array_equal([0, *rows.spans[:, 1]], [*rows.spans[:, 0], rows.end.duration_seconds])
    assert decoded >= 4


def without_index(path, base):
    path.write_bytes(write_video(path).read_bytes()[:1500])


def sound_with_cover(path, base):
    Image.new("RGB", (64, 64)).save(cover := path.with_name("cover.png"))
    ffmpeg("-f lavfi -i sine=d=1 -i IN -map 0 -map 1 -c:v copy -disposition:v attached_pic", cover, path)


def huge_frames(path, base):
    path.write_bytes(b"YUV4MPEG2 W12000 H9000 F25:1 Ip A1:1 C420\nFRAME\n")


NOT_VIDEOS = {
    "missing": (lambda path, base: None, "No such file"),
    "folder": (lambda path, base: path.mkdir(), "a folder"),
    "pipe": (lambda path, base: os.mkfifo(path), "a pipe"),
    "empty": (lambda path, base: path.touch(), "empty"),
    "web page": (lambda path, base: path.write_text("<html>404 Not Found</html>"), "text, not a video"),
    "noise": (lambda path, base: path.write_bytes(np.random.default_rng(0).bytes(9000)), "not a video"),
    "image": (lambda path, base: Image.new("RGB", (64, 64)).save(path, "JPEG"), "still image"),
    "no index": (without_index, "index .* is missing"),
    "header only": (lambda path, base: path.write_bytes(base.read_bytes()[: packet_places(base)[0][0]]), "cut short"),
    "sound": (lambda path, base: ffmpeg("-f lavfi -i sine=d=1", base, path), "sound but no picture"),
    "mp3": (lambda path, base: ffmpeg("-f lavfi -i sine=d=1 -f mp3", base, path), "sound but no picture"),
    "sound with cover art": (sound_with_cover, "sound but no picture"),
    "huge frames": (huge_frames, "12000x9000 are over the limit"),
    "endless": (lambda path, base: write_video(path, fps=1, times=range(0, 300_001, 10_000)), "limit is 72"),
}


@pytest.mark.parametrize("case", NOT_VIDEOS)
def test_the_error_names_the_file_and_the_cause(process, base, tmp_path, case):
    make, cause = NOT_VIDEOS[case]
    make(path := tmp_path / "file.mp4", base)
    for attempt in (process.probe, lambda path: decode(process, path)):
        with pytest.raises(VideoError, match=rf"file\.mp4: .*{cause}") as raised:
            attempt(path)
        assert "\n" not in str(raised.value)


def test_a_stride_too_fine_is_refused(process, base):
    with pytest.raises(VideoError, match="longer stride"):
        decode(process, base, Sampling(stride_seconds=1e-9))


@pytest.fixture
def unvisited_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8"])
@pytest.mark.parametrize(
    "text",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\nhttp://127.0.0.1:{port}/a.ts\n#EXT-X-ENDLIST\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\nbeside.mp4\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile beside.mp4\n",
    ],
)
def test_a_playlist_is_never_followed(process, base, tmp_path, unvisited_port, name, text):
    shutil.copy(base, tmp_path / "beside.mp4")
    (tmp_path / name).write_text(text.format(port=unvisited_port))
    with pytest.raises(VideoError, match="this is a playlist"):
        decode(process, tmp_path / name)


@pytest.mark.parametrize("decoder", ["auto", "pyav"])
@pytest.mark.parametrize(
    "name",
    [
        "http://127.0.0.1:{port}/a.mp4",
        "concat:a.mp4|b.mp4",
        "pipe:0",
        "-i 猫 100%d?#.v2.MP4",
        pytest.param("caf\udce9.mp4", marks=pytest.mark.skipif(sys.platform != "linux", reason="needs names in bytes")),
    ],
)
def test_any_name_is_a_local_file(process, base, tmp_path, monkeypatch, unvisited_port, name, decoder):
    name = name.format(port=unvisited_port)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(VideoError, match="No such file"):
        decode(process, name, decoder=decoder)
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(base, tmp_path / name)
    assert decode(process, name, decoder=decoder).clock[:, 0] == pytest.approx([0.5, 1.5, 2.5, 3.5])
