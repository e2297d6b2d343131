import subprocess
import sys

import numpy as np


def cosines(a, b):
    return (a * b).sum(axis=-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


def relative_error(rows, expected):
    return np.linalg.norm(rows - expected) / np.linalg.norm(expected)


def blotchy_frames(count, side, seed=0):
    """Frames with structure at several scales, and with unlike colour channels."""
    random = np.random.default_rng(seed)
    blocks = random.integers(0, (100, 150, 200), (count, 8, 8, 3))
    cells = np.arange(side) * 8 // side
    return (blocks[:, cells][:, :, cells] + random.integers(0, 56, (count, side, side, 3))).astype(np.uint8)


def heavy_imports_of(code):
    """Which of torch and transformers a new process has imported once it has run `code`."""
    report = "import sys; print(*sorted({'torch', 'transformers'} & set(sys.modules)))"
    done = subprocess.run([sys.executable, "-c", f"{code}\n{report}"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()
