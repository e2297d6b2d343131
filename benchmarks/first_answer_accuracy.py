"""The mean IoU of first answers in long videos, beside that of the full pass. Each query meets the video unseen.

Each row is computed once and then looked up, which changes no answer and saves hours.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np

import pipeline
from benchmarks import joined
from benchmarks.bench import Bench, print_table
from extractors.backbones import load_backbone, resolve_recipe
from extractors.backbones.reuse import Reusing
from extractors.chosen_rows import compute_rows
from extractors.video import DecoderProcess
from extractors.video.spares import SPARES
from workflows.extraction import partial, picture


def run(bench: Bench) -> None:
    videos = {
        "Joined splices": joined.splices(bench.data, bench.videos),
        "The same, a key frame every 2 s": joined.splices(bench.data, bench.videos, cuts_are_key_frames=False),
        "Joined natural": joined.natural(bench.data, bench.videos),
    }
    table = [[name, *measure(bench, video)] for name, video in videos.items()]
    print_table(["mIoU", "Queries", "Rows", "First answer", "Full pass with `--fast`", "Full pass"], table)


def measure(bench: Bench, video: joined.Joined) -> list[str]:
    queries = [query for query, _, _ in video.pairs]
    fast, exact = (pipeline.Workspace(bench.new_folder(), device="cpu", fast=fast) for fast in (True, False))
    with _rows_looked_up(video.path), SPARES.kept():
        first = []
        for query in queries:
            first.append(fast.localize(video.path, query))
            next(fast.path.glob("features/*/partial/*.h5")).unlink()
        fast.extract(video.path, backbone="siglip2")
    exact.extract(video.path, backbone="siglip2")
    full = [workspace.localize(video.path, queries) for workspace in (fast, exact)]
    share = np.mean([result.share_seen for result in first])
    return [str(len(queries)), f"{share:.0%}", *(f"{_mean_iou(results, video):.1f}" for results in (first, *full))]


@contextmanager
def _rows_looked_up(video: Path) -> Iterator[None]:
    backbone = load_backbone(resolve_recipe("siglip2"), device="cpu", fast=True)
    with DecoderProcess() as decoder:
        every_row = np.arange(len(decoder.list_rows(video, backbone.recipe.sampling).spans_seconds))
        known = [pair for part in compute_rows(decoder, video, backbone, every_row) for pair in zip(*part, strict=True)]

    def look_up(*arguments: np.ndarray) -> Iterator[tuple[list[bytes], np.ndarray]]:
        digests, rows = zip(*(known[number] for number in arguments[-1]), strict=True)
        yield list(digests), np.stack(rows)

    reusing = Reusing(backbone, dict(known))
    with (
        patch.object(partial, "compute_rows", look_up),
        patch.object(partial, "load_backbone", return_value=reusing),
        patch.object(picture, "load_backbone", return_value=reusing),
    ):
        yield


def _mean_iou(results: list[pipeline.Result], video: joined.Joined) -> float:
    truth = np.array([(start, end) for _, start, end in video.pairs])
    found = np.array([(result.moments[0].start_seconds, result.moments[0].end_seconds) for result in results])
    shared = (np.minimum(truth, found)[:, 1] - np.maximum(truth, found)[:, 0]).clip(0)
    return 100 * float(np.mean(shared / (np.maximum(truth, found)[:, 1] - np.minimum(truth, found)[:, 0])))
