"""The child's life: it is reused, replaced when lost, and never outlives its parent."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pytest

from extractors.errors import VideoError
from extractors.recipe import Resize, Sampling
from extractors.video import DecoderProcess
from extractors.video.spares import SPARES
from tests.support.videos import write_video
from tests.video.kinds import ffmpeg
from tests.video.rows import decode, join, needs_decord

# Far more than the child may work ahead, so it is still in mid-video when the first chunk has been taken.
MANY_CHUNKS = (Sampling(stride_seconds=0.01), Resize(size=(224, 224)))


@contextmanager
def started(video, **settings):
    before = set(psutil.Process().children())
    with DecoderProcess(**settings) as process:
        process.probe(video)
        (child,) = set(psutil.Process().children()) - before
        yield process, child


def has_ended(child):
    for _ in range(200):
        with suppress(psutil.NoSuchProcess):
            # Linux calls a process a zombie once its first thread has ended, but tells the parent only after the last.
            if child.status() != psutil.STATUS_ZOMBIE or child.num_threads() > 1:
                time.sleep(0.05)
                continue
        return True
    child.kill()
    return False


def test_one_child_serves_many_videos_and_ends_with_the_block(base, tmp_path):
    with started(base) as (process, child):
        with pytest.raises(VideoError):
            process.probe(tmp_path / "missing.mp4")
        decode(process, base)
        assert child.is_running()
    assert not child.is_running()


@pytest.mark.parametrize(("fault", "message"), [(signal.SIGKILL, "crashed"), (signal.SIGSTOP, "hung")])
def test_a_lost_child_costs_one_video(base, fault, message, monkeypatch):
    with started(base) as (process, child):
        replies = process.decode(base, *MANY_CHUNKS, "pyav")
        next(replies)
        child.send_signal(fault)
        # Only here, since a child that is starting on a busy machine needs more patience.
        with monkeypatch.context() as patch, pytest.raises(VideoError, match=rf"base\.mp4: the decoder {message}"):
            patch.setattr(process, "_patience_seconds", 0.5 if fault == signal.SIGSTOP else 60)
            list(replies)
        assert not child.is_running()
        assert len(decode(process, base).spans) == 4


@needs_decord
@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_pyav_takes_over_from_decord_at_the_next_row(base, fault):
    with started(base, patience_seconds=5) as (process, child):
        undisturbed = decode(process, base, *MANY_CHUNKS)
        replies = process.decode(base, *MANY_CHUNKS)
        first = next(replies)
        child.send_signal(fault)
        rows = join([first, *replies])
    assert (undisturbed.end.decoder, rows.end.decoder) == ("decord", "pyav")
    assert np.array_equal(rows.spans, undisturbed.spans)
    assert np.array_equal(rows.clock, undisturbed.clock)


@needs_decord
def test_decord_does_not_run_ahead_of_a_slow_caller(tmp_path):
    # 3,000 frames, 690 kB each in RGB, that decode in no time.
    gop = write_video(tmp_path / "gop.mp4", 1, 30, (640, 360), lambda *_: np.zeros((360, 640, 3), np.uint8))
    video = ffmpeg("-stream_loop 99 -i IN -c copy", gop, tmp_path / "long.mp4")
    with started(video) as (process, child):
        replies = process.decode(video, Sampling(stride_seconds=0.1), Resize(size=(224, 224)), "decord")
        next(replies)
        while child.cpu_percent(interval=0.3) > 0:
            pass
        assert child.memory_info().rss < 300e6


@needs_decord
@pytest.mark.parametrize("arguments", ["-stream_loop 90 -i IN -c copy", "-i IN -frames:v 1 -s 2560x1440 -bf 0"])
def test_a_large_video_goes_to_pyav_unless_decord_is_forced(process, base, tmp_path, arguments):
    video, sparse = ffmpeg(arguments, base, tmp_path / "large.mp4"), Sampling(stride_seconds=100)
    assert decode(process, video, sparse).end.decoder == "pyav"
    assert decode(process, video, sparse, decoder="decord").end.decoder == "decord"


def test_a_child_lost_while_idle_costs_nothing(base):
    with started(base) as (process, child):
        child.kill()
        assert has_ended(child)
        assert process.probe(base).codec == "h264"


def test_leaving_a_video_half_read_leaves_nothing_for_the_next(process, base):
    replies = process.decode(base, *MANY_CHUNKS)
    next(replies)
    replies.close()
    assert decode(process, base).clock[:, 0] == pytest.approx([0.5, 1.5, 2.5, 3.5])


def test_calls_can_overlap(process, base):
    replies = process.decode(base, *MANY_CHUNKS)
    first = next(replies)
    with ThreadPoolExecutor(2) as pool:
        assert [info.width for info in pool.map(process.probe, [base] * 4)] == [96] * 4
    assert len(join([first, *replies]).spans) == 400


def test_the_child_outlives_the_thread_that_first_used_it(base):
    with ThreadPoolExecutor(1) as pool:
        process, child = pool.submit((manager := started(base)).__enter__).result()
    decode(process, base)
    assert child.is_running()
    manager.__exit__(None, None, None)


def test_closing_from_another_thread_ends_a_blocked_call(base):
    with started(base) as (process, child):
        child.suspend()
        threading.Timer(0.2, process.close).start()
        with pytest.raises(VideoError, match="stopped"):
            decode(process, base)
        assert has_ended(child)


UNGUARDED_SCRIPT = """
import sys, time
from extractors.video import DecoderProcess

assert not {"av", "decord", "torch", "pydantic", "PIL"} & set(sys.modules)
try:
    process = DecoderProcess()
    process.probe(sys.argv[1])
    assert "av" not in sys.modules
    print("ready", flush=True)
    time.sleep(60)
except KeyboardInterrupt:
    pass
"""


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_the_child_ends_silently_with_its_parent(base, tmp_path, ending):
    # A file in the user's folder must not stand in for a library.
    (tmp_path / "av.py").write_text("raise SystemExit")
    (script := tmp_path / "scripts" / "user.py").parent.mkdir()
    script.write_text(UNGUARDED_SCRIPT)
    parent = subprocess.Popen(
        [sys.executable, script, base],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert parent.stdout.readline() == b"ready\n"
    (child,) = psutil.Process(parent.pid).children()
    if sys.platform == "linux":
        child.suspend()  # It can now do nothing to end itself, like one stuck in a decoder.

    os.killpg(parent.pid, ending)

    assert parent.communicate(timeout=30) == (b"", b"")
    assert has_ended(child)


def test_an_unknown_decoder_is_refused_with_the_choices(process, base):
    with pytest.raises(VideoError, match="auto, decord, pyav"):
        decode(process, base, decoder="opencv")


def test_the_steps_of_a_command_share_one_process_that_ends_with_it(base):
    def children():
        return {child.pid for child in psutil.Process().children()} - before

    before, used = {child.pid for child in psutil.Process().children()}, set()
    with SPARES.kept():
        for _ in range(2):
            with DecoderProcess() as process:
                process.probe(base)
                used |= children()
    assert len(used) == 1 and not children()
