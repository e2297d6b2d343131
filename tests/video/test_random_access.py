"""Rows that are decoded alone have the very pixels of the full pass, or else the file is left to that pass."""

import numpy as np
import pytest

from extractors.errors import VideoError
from extractors.recipe import Resize, Sampling
from tests.support.videos import write_video
from tests.video.kinds import KINDS
from tests.video.rows import decode

SAMPLING, RESIZE = Sampling(stride_seconds=0.5), Resize(size=32)


def pixels_of(process, path, numbers, sampling=SAMPLING):
    replies = process.decode_rows(path, sampling, RESIZE, np.array(numbers))
    return np.concatenate([reply.frames[reply.indexes] for reply in replies])


def test_every_kind_of_file(process, video_of_kind):
    declined = []
    for name in KINDS:
        path = video_of_kind(name)
        whole = decode(process, path, SAMPLING, RESIZE)
        numbers = [0, 3, 4, len(whole.spans) - 1]
        try:
            listed = process.list_rows(path, SAMPLING)
            pixels = pixels_of(process, path, numbers)
        except VideoError:
            declined.append(name)
        else:
            assert np.array_equal(listed.spans_seconds, whole.spans), name
            assert np.array_equal(pixels, whole.pixels[numbers]), name
    assert len(declined) < len(KINDS) / 4, declined


def test_it_tells_which_rows_follow_a_key_frame(process, tmp_path):
    path = write_video(tmp_path / "a.mp4", 6, options={"g": "20", "sc_threshold": "0"})
    listed = process.list_rows(path, SAMPLING)
    assert np.flatnonzero(listed.follows_key_frame).tolist() == [0, 4, 8]


def test_rows_share_a_frame_in_a_slow_video(process, tmp_path):
    path = write_video(tmp_path / "a.mp4", 8, fps=0.5)
    assert np.array_equal(
        pixels_of(process, path, [0, 1, 9]), decode(process, path, SAMPLING, RESIZE).pixels[[0, 1, 9]]
    )


def test_a_truncated_file_is_declined(process, tmp_path):
    path = write_video(tmp_path / "a.mp4", 20, container_options={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(VideoError, match="truncated"):
        process.list_rows(path, SAMPLING)
