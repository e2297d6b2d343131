"""How `status` and an `extract` with nothing to do grow from 1,000 videos to 10,000.

    python -m benchmarks.workspace

The videos are stand-ins of a few bytes, and their features are zeros stored through the product's own store: with
nothing to do, neither command opens a video or a feature file.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.bench import print_table
from extractors.backbones import resolve_recipe
from workflows.features.store import FeatureFile, FeatureKind, FeatureSet
from workflows.library.scan import find_videos, identify
from workflows.workspace.folder import WorkspaceFolder

_COUNTS = (1_000, 10_000)
_REPEATS = 3


def fill(folder: Path, count: int) -> None:
    for number in range(count):
        path = folder / "videos" / f"{number // 100}" / f"{number}.mp4"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(f"video {number}".encode())
    workspace = WorkspaceFolder(folder / "workspace")
    features = FeatureSet(workspace, FeatureKind.of(resolve_recipe("pixels")))
    features.create()
    rows, spans = np.zeros((1, features.kind.dimension), np.float32), np.array([[0.0, 1.0]])
    for video in identify(workspace, find_videos([folder / "videos"])[0])[0]:
        features.write(FeatureFile(video.id, video.path, video.id, 1, 1.0), rows, spans, {})


def seconds_of(folder: Path, arguments: list[str]) -> float:
    command = [sys.executable, "-m", "pipeline", *arguments, "--workspace", "workspace"]
    times = []
    for _ in range(_REPEATS):
        started = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    return min(times)


def main() -> None:
    commands = {"status": ["status"], "extract": ["extract", "--videos", "videos", "--backbone", "pixels"]}
    times: dict[str, list[float]] = {name: [] for name in commands}
    for count in _COUNTS:
        with tempfile.TemporaryDirectory() as folder:
            fill(Path(folder), count)
            for name, arguments in commands.items():
                times[name].append(seconds_of(Path(folder), arguments))
    rows = [[name, f"{few:.2f} s", f"{many:.2f} s", f"{many / few:.1f}x"] for name, (few, many) in times.items()]
    print_table(["Command", *(f"{count:,} videos" for count in _COUNTS), "Ratio"], rows)


if __name__ == "__main__":
    main()
