"""One backbone's extraction three ways: the plain recipe, the product, and the product with --fast.

Run as a module, it is one side: it loads a model, times each group of videos, and saves the rows.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.bench import Bench, print_table
from extractors.backbones import catalogue, load_backbone, resolve_recipe
from extractors.stream import Failed, Rows, extract_rows

# From videos to all of their rows, in order.
Extract = Callable[[list[Path]], np.ndarray]


def compare(bench: Bench, backbone: str, weights: Path) -> None:
    groups = {"footage": bench.footage, "720p": [bench.video_720p]}
    gflops = next(info.gflops_per_video_second for info in catalogue() if info.name == backbone)
    videos = [part for paths in groups.values() for path in paths for part in ("--videos", path)]
    command = ["extract", *videos, "--backbone", backbone, *(["--weights", weights] if weights.is_file() else [])]

    table = []
    for side in ("plain", "default", "--fast"):
        saved = bench.folder / f"{backbone} {side}.npy"
        request = [side, backbone, weights, bench.device, saved, list(groups.values())]
        run = bench.run(__name__, json.dumps(request, default=str))
        seconds, rows = json.loads(run.output), np.load(saved)
        if side == "plain":
            plain_seconds, plain_rows, plain_run = seconds, rows, run
        else:
            run = bench.pipeline(bench.new_folder(), *command, *([side] if side == "--fast" else []))
        mean_row = plain_rows.mean(axis=0)
        table.append(
            [
                side,
                *(f"{own:.1f} s, {plain / own:.2f}x" for own, plain in zip(seconds, plain_seconds, strict=True)),
                f"{gflops * len(rows) / sum(seconds) / bench.matrix_gflops:.0%}",
                f"{run.seconds:.1f} s, {plain_run.seconds / run.seconds:.2f}x",
                f"{run.processor_seconds:.1f} s, {plain_run.processor_seconds / run.processor_seconds:.2f}x",
                f"{run.peak_megabytes:,.0f} MB",
                f"{mean_cosine(rows, plain_rows):.4f}",
                f"{mean_cosine(rows - mean_row, plain_rows - mean_row):.4f}",
            ]
        )
    title = f"{backbone}, {len(plain_rows)} rows, {bench.device}"
    share = f"Share of {bench.matrix_gflops:.0f} GFLOP/s"
    whole = ["Whole process", "Its processor time", "Peak memory"]
    print_table([title, *groups, share, *whole, "Cosine", "Less the mean row"], table)


def mean_cosine(rows: np.ndarray, others: np.ndarray) -> float:
    return float(np.mean((rows * others).sum(axis=1) / np.linalg.norm(rows, axis=1) / np.linalg.norm(others, axis=1)))


def _product(name: str, weights: Path, device: str, fast: bool) -> Extract:
    backbone = load_backbone(resolve_recipe(name, weights=weights), weights=weights, device=device, fast=fast)

    def extract(videos: list[Path]) -> np.ndarray:
        rows: dict[Path, list[np.ndarray]] = {video: [] for video in videos}
        for event in extract_rows(videos, backbone):
            if isinstance(event, Failed):
                sys.exit(event.error)
            if isinstance(event, Rows):
                rows[event.path].append(event.rows)
        return np.concatenate([part for parts in rows.values() for part in parts])

    return extract


def _run_side(side: str, backbone: str, weights: str, device: str, saved: str, groups: list[list[str]]) -> None:
    if side == "plain":
        from benchmarks import plain_extraction

        extract = getattr(plain_extraction, backbone)(Path(weights), device)
    else:
        extract = _product(backbone, Path(weights), device, fast=side == "--fast")
    rows, seconds = [], []
    for videos in groups:
        started = time.perf_counter()
        rows.append(extract([Path(video) for video in videos]))
        seconds.append(time.perf_counter() - started)
    np.save(saved, np.concatenate(rows))
    print(json.dumps(seconds))


if __name__ == "__main__":
    _run_side(*json.loads(sys.argv[1]))
