"""Processor time beside one busy process for each core, over that alone; and the time alone, over that with
the libraries' own spinning.

Run as a module, it is one side: it warms a task up, then prints the seconds and the processor seconds of each repeat.
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

import pipeline
from benchmarks.bench import Bench, print_table
from extractors.devices import usable_cores

# What GNU OpenMP and OpenBLAS do when nobody tells them.
_SPINNING = {"GOMP_SPINCOUNT": "300000", "OPENBLAS_THREAD_TIMEOUT": "28"}
_TASKS = ("one thread of Python", "training", "extraction", "warm query")
_TURNS, _REPEATS = 2, 2


def run(bench: Bench) -> None:
    table = []
    for task in _TASKS:
        # The sides take turns, since a machine's speed drifts.
        times: dict[str, list[list[float]]] = {}
        for side in ("alone", "busy", "spinning") * _TURNS:
            with _busy_processes(usable_cores() if side == "busy" else 0):
                arguments = task, bench.data, bench.new_folder(), bench.device
                done = bench.run(__name__, *arguments, environment=_SPINNING if side == "spinning" else {})
            times.setdefault(side, []).extend(json.loads(done.output))
        alone, busy, spinning = (
            [statistics.median(column) for column in zip(*repeats, strict=True)] for repeats in times.values()
        )
        ratios = busy[1] / alone[1], alone[0] / spinning[0]
        table.append([task, f"{alone[0]:.2f} s, {alone[1]:.2f} core s", *(f"{ratio:.2f}" for ratio in ratios)])
    print_table(["Task", "Alone", "Processor time, busy / alone", "Time alone / spinning"], table)


@contextmanager
def _busy_processes(count: int) -> Iterator[None]:
    processes = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def _prepare(task: str, data: Path, folder: Path, device: str) -> Callable[[int], object]:
    if task == "one thread of Python":
        return lambda _: sum(number * number for number in range(10**7))
    if task == "extraction":
        return lambda turn: pipeline.Workspace(folder / str(turn), device=device).extract(
            min((data / "footage").glob("*.mp4")), backbone="siglip2"
        )
    workspace, splices = pipeline.Workspace(folder, device=device), data / "splices"
    workspace.import_features(splices / "siglip2.h5", name="splices", stride=1, recipe="siglip2")
    if task == "training":
        options = {"preset": "msat-small", "features": "splices", "glove": "none"}
        return lambda turn: workspace.train(splices / "train_200.csv", run=f"run{turn}", **options)
    return lambda turn: [workspace.localize("test_000", f"{turn} people open door {door}") for door in range(10)]


def _processor_seconds() -> float:
    return sum(psutil.Process().cpu_times()[:4])


def _run_side(task: str, data: str, folder: str, device: str) -> None:
    work, times = _prepare(task, Path(data), Path(folder), device), []
    for turn in range(1 + _REPEATS):
        started, used = time.perf_counter(), _processor_seconds()
        work(turn)
        times.append([time.perf_counter() - started, _processor_seconds() - used])
    print(json.dumps(times[1:]))


if __name__ == "__main__":
    _run_side(*sys.argv[1:])
