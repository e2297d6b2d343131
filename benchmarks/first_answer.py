"""A whole `localize --fast` process on an unseen long video, beside the plain recipe; and what becomes of its rows."""

import json
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import h5py
import numpy as np

import pipeline
from benchmarks import joined
from benchmarks.bench import Bench, print_table
from extractors.backbones.cpu_runner import ThreadedBackbone
from extractors.backbones.weights.hub import SIGLIP2_REPOSITORY, model_folder

_QUERIES = ("a man is cooking in a kitchen", "a woman lifts a barbell", "people are dancing on a stage")


def run(bench: Bench) -> None:
    splices = joined.splices(bench.data, bench.videos).path
    model, table = model_folder(SIGLIP2_REPOSITORY), []
    bench.pipeline(bench.new_folder(), "localize", bench.footage[0], "the query that fills the cache", "--fast")
    for name, video in {"Joined splices": splices, "720p": joined.hd(bench.data, bench.videos)}.items():
        plain = bench.run("benchmarks.plain_localize", model, video, _QUERIES[0], bench.device)
        runs = [bench.pipeline(bench.new_folder(), "localize", video, query, "--fast") for query in _QUERIES]
        seconds = sorted(run.seconds for run in runs)
        table.append(
            [
                name,
                f"{plain.seconds:.0f} s",
                f"{statistics.median(seconds):.1f} s ({seconds[0]:.1f} to {seconds[-1]:.1f})",
                f"{plain.seconds / statistics.median(seconds):.1f}x",
                f"{statistics.mean(json.loads(run.output)['share_seen'] for run in runs):.0%}",
                f"{max(run.peak_megabytes for run in runs):,.0f} MB",
            ]
        )
    print_table(["20 minutes", "Plain", "`--fast`, median of 3 queries", "Speed", "Rows", "Peak memory"], table)
    _compare_completions(bench, splices)


def _compare_completions(bench: Bench, video: Path) -> None:
    resumed, uninterrupted = (pipeline.Workspace(bench.new_folder(), device="cpu", fast=True) for _ in range(2))
    with _computed_frames() as first:
        resumed.localize(video, _QUERIES[0])
    with _computed_frames() as rest:
        resumed.extract(video, backbone="siglip2")
    with _computed_frames() as at_once:
        uninterrupted.extract(video, backbone="siglip2")
    rows = []
    for workspace in (resumed, uninterrupted):
        with h5py.File(next(workspace.path.glob("features/*/*.h5"))) as file:
            rows.append(file["rows"][()])
    counts = len(first), len(rest), len(set(first) & set(rest)), len(at_once)
    print_table(
        ["Frames for the answer", "To complete", "In both", "Uninterrupted", "Largest difference of the features"],
        [[*map(str, counts), f"{np.abs(rows[0] - rows[1]).max():g}"]],
    )


@contextmanager
def _computed_frames() -> Iterator[list[int]]:
    """A hash of each frame that goes through the network meanwhile."""
    hashes, start = [], ThreadedBackbone.start

    def watch(backbone: ThreadedBackbone, frames: np.ndarray, indexes: np.ndarray) -> object:
        hashes.extend(hash(frames[window].tobytes()) for window in indexes)
        return start(backbone, frames, indexes)

    with patch.object(ThreadedBackbone, "start", watch):
        yield hashes
