"""Running the command line, and small libraries of videos whose scenes are plain colours."""

import csv
import ctypes
import json
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import psutil
from typer.testing import CliRunner

from pipeline._cli.main import app
from tests.support.videos import write_video

PROGRAM = [sys.executable, "-m", "pipeline"]
COLOURS = {
    "red": (220, 30, 30),
    "green": (30, 200, 60),
    "blue": (30, 60, 220),
    "yellow": (230, 220, 40),
    "white": (240, 240, 240),
}
# A model that trains in a second or two.
TINY = [
    *("--model", "msat", "--glove", "none", "--set", "width=16", "--set", "layers=1", "--set", "heads=2"),
    *("--set", "clips=8", "--set", "batch_size=8", "--set", "validate_every=1", "--set", "folds=0"),
]


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def _checked(outcome, expect):
    assert outcome.status == expect, f"exit {outcome.status}\n{outcome.out}\n{outcome.err}"
    assert "Traceback" not in outcome.err and "unexpected" not in outcome.err, outcome.err
    return outcome


def run(*arguments, expect=0, **options):
    """In a process of its own."""
    done = subprocess.run([*PROGRAM, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)
    return _checked(Outcome(done.returncode, done.stdout, done.stderr), expect)


def run_here(*arguments, expect=0):
    """In this process, which saves importing torch again."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return _checked(Outcome(done.exit_code, done.stdout, done.stderr), expect)


def start(*arguments, **options):
    command = [*PROGRAM, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.005)
    return outcome


def kill_and_see_children_go(process):
    """kill -9 of the command alone, as the out-of-memory killer does it."""
    try:
        children = psutil.Process(process.pid).children(recursive=True)
    except psutil.NoSuchProcess:
        children = []
    process.kill()
    process.communicate()
    wait_until(lambda: not any(map(_is_alive, children)), seconds=30)


def _is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def obey_permissions():
    """A `preexec_fn` after which even root is refused what a file's mode refuses."""
    if os.geteuid() == 0:
        drop_from_bounding_set, dac_override, dac_read_search = 24, 1, 2
        for capability in (dac_override, dac_read_search):
            ctypes.CDLL(None).prctl(drop_from_bounding_set, capability, 0, 0, 0)


def write_scenes(path, scenes, **options):
    """A video of (colour, seconds) scenes. Returns each scene's (start, end, query)."""
    ends = np.cumsum([seconds for _, seconds in scenes])

    def draw(time_seconds, size):
        colour = scenes[int(np.searchsorted(ends, time_seconds, side="right"))][0]
        return np.full((size[1], size[0], 3), COLOURS[colour], np.uint8)

    write_video(path, float(ends[-1]), 4, (64, 48), draw, **options)
    spans = zip(scenes, ends.tolist(), strict=True)
    return [(end - seconds, end, f"a {colour} screen") for (colour, seconds), end in spans]


def write_library(folder, count=8, seed=0):
    """`count` different videos, with annotations.csv beside them."""
    chance, rows = random.Random(seed), []
    for number in range(count):
        scenes = [(colour, chance.randint(3, 7)) for colour in chance.sample(sorted(COLOURS), 4)]
        rows += [(f"clip{number}.mp4", *scene) for scene in write_scenes(folder / f"clip{number}.mp4", scenes)]
    write_table(folder / "annotations.csv", rows)
    return rows


def write_table(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("video", "start", "end", "query"), *rows])
    return path


def feature_files(workspace):
    return sorted((workspace / "features").glob("*/[!.]*.h5"))


def stored_rows(workspace):
    import h5py

    rows = {}
    for path in feature_files(workspace):
        with h5py.File(path) as file:
            rows[path.relative_to(workspace)] = file["rows"][()], file["spans_seconds"][()]
    return rows


def stored_weights(workspace, name="run"):
    from safetensors.numpy import load_file

    return load_file(workspace / "runs" / name / "model.safetensors")


def flip_a_byte(path, keep_time=False):
    """In the last tenth, where the arrays lie."""
    before, content = path.stat(), bytearray(path.read_bytes())
    content[-len(content) // 10] ^= 0xFF
    path.write_bytes(content)
    if keep_time:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@contextmanager
def serving(*arguments, port=0):
    """A real `pipeline serve` on a free port. Yields its process and its URL."""
    process = start("serve", "--port", port, "--json", *arguments)
    try:
        line = process.stdout.readline()
        assert '"url"' in line, line + process.stderr.read()
        yield process, json.loads(line)["url"]
    finally:
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=60)[1]
        assert "Traceback" not in errors, errors
