"""Search over a library: how often the right moment comes first, and what a warm query costs.

    python -m benchmarks.search --data ../shared/data [--split val] [--hours 100]

The large library repeats the splices' rows with noise, in videos of a minute and of an hour by turns. It needs 22 MB of
temporary disk for each hour.
"""

import argparse
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import h5py
import numpy as np
import psutil

from benchmarks.bench import print_table
from extractors.backbones import resolve_recipe
from grounding.annotations import Annotation, read_annotations
from grounding.moments import iou
from workflows.answering.selection import Localizers, ModelChoice
from workflows.answering.wanted import Wanted
from workflows.features.store import FeatureFile, FeatureKind, FeatureSet
from workflows.search.searcher import Searcher, open_search
from workflows.workspace.context import Context
from workflows.workspace.folder import WorkspaceFolder

_TIMED_QUERIES = 15
_REFERENCE_ROWS = 360_000


def empty_import(folder: Path) -> FeatureSet:
    recipe = resolve_recipe("siglip2")
    kind = FeatureKind(name="library", dimension=recipe.dimension, recipe=recipe, imported=True)
    features = FeatureSet(WorkspaceFolder(folder), kind)
    features.create()
    return features


def add_video(features: FeatureSet, name: str, rows: np.ndarray) -> None:
    edges = np.arange(len(rows) + 1.0)
    stored = FeatureFile(name, name, name, len(rows), float(len(rows)))
    features.write(stored, rows.astype(np.float32), np.stack([edges[:-1], edges[1:]], axis=1), {})


def searcher_of(folder: Path, videos: dict[str, np.ndarray]) -> Searcher:
    features = empty_import(folder)
    for name, rows in videos.items():
        add_video(features, name, rows)
    return open_search(Context(features.workspace), Localizers(), [], ModelChoice())


def share_ranked_first(folder: Path, videos: dict[str, np.ndarray], labels: Sequence[Annotation]) -> float:
    searcher, hits = searcher_of(folder, {label.video: videos[label.video] for label in labels}), 0
    for label, result in zip(labels, searcher.search([label.query for label in labels], Wanted(10)), strict=True):
        best = result.matches[0]
        span = best.moment.start_seconds, best.moment.end_seconds
        hits += best.video == label.video and iou(span, label.windows).max() > 0.5
    return 100 * hits / len(labels)


def shares_alike(folder: Path, videos: dict[str, np.ndarray], queries: Sequence[str]) -> list[float]:
    """How often the top 10 are the first 10 of the top 50, and of the top 100, for which every video is read."""
    searcher = searcher_of(folder, videos)
    few, *longer = ([result.matches[:10] for result in searcher.search(queries, Wanted(top))] for top in (10, 50, 100))
    return [100 * statistics.mean(map(tuple.__eq__, few, other)) for other in longer]


def large_library(folder: Path, videos: dict[str, np.ndarray], hours: int) -> Searcher:
    features, random = empty_import(folder), np.random.default_rng(0)
    pool = np.concatenate(list(videos.values()))
    noise = random.standard_normal((len(pool) + 3600, pool.shape[1]), np.float32) * 0.1 * pool.std()
    for hour in range(hours):
        rows = pool[(first := random.integers(len(pool) - 3600)) : first + 3600]
        rows = rows + noise[(first := random.integers(len(pool))) : first + 3600]
        for number, part in enumerate(np.split(rows, 60 if hour % 2 else 1)):
            add_video(features, f"{hour}-{number}", part)
    return open_search(Context(features.workspace), Localizers(), [], ModelChoice())


def median_seconds(work: Callable[[str], object], queries: Sequence[str]) -> float:
    work(queries[0])
    times = []
    for query in queries[1:]:
        started = time.perf_counter()
        work(query)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def peak_megabytes(work: Callable[[], object]) -> float:
    process, done, sizes = psutil.Process(), threading.Event(), [0]

    def watch() -> None:
        while not done.wait(0.002):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    try:
        work()
    finally:
        done.set()
    return max(sizes) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="a folder with splices/")
    parser.add_argument("--split", choices=["val", "test", "none"], default="test", help="none skips the accuracy")
    parser.add_argument("--hours", type=int, default=100)
    arguments = parser.parse_args()
    with h5py.File(arguments.data / "splices" / "siglip2.h5") as file:
        videos = {name: file[name][()].astype(np.float32) for name in file}

    def labels(split: str) -> Sequence[Annotation]:
        return read_annotations(arguments.data / "splices" / f"{split}.json").rows

    with tempfile.TemporaryDirectory() as folder:
        if arguments.split != "none":
            share = share_ranked_first(Path(folder) / "split", videos, labels(arguments.split))
            print(f"Right video and IoU over 0.5 first, on {arguments.split}: {share:.1f}%")
            alike = shares_alike(Path(folder) / "all", videos, [label.query for label in labels(arguments.split)[::4]])
            print("In all videos, the top 10 begin the top 50 for {:.1f}% and the top 100 for {:.1f}%\n".format(*alike))
        searcher = large_library(Path(folder) / "large", videos, arguments.hours)
        queries = [label.query for label in labels("val")[::20][:_TIMED_QUERIES]]
        query_seconds = median_seconds(lambda query: searcher.search([query], Wanted(10)), queries)
        megabytes = peak_megabytes(lambda: searcher.search(queries[:1], Wanted(10)))
        text_seconds = median_seconds(lambda query: searcher.localizer.model.encoder.encode([query]), queries)

    # A product over more rows than these would not fit in memory, so its time is scaled from theirs.
    row_count = 3600 * arguments.hours
    matrix = np.ones((min(row_count, _REFERENCE_ROWS), searcher.localizer.model.kind.dimension), np.float32)
    product_seconds = median_seconds(lambda _: matrix @ matrix[0], queries) * row_count / len(matrix)
    times = [f"{1000 * seconds:,.0f} ms" for seconds in (query_seconds, product_seconds, text_seconds)]
    ratio = f"{query_seconds / (product_seconds + text_seconds):.1f}x"
    sizes = [f"{row_count * matrix[0].nbytes / 1e6:,.0f} MB", f"{megabytes:,.0f} MB"]
    header = ["Hours", "Warm query", "One product", "Text encoding", "Query / (product + text)", "Rows", "Peak memory"]
    print_table(header, [[f"{arguments.hours:,}", *times, ratio, *sizes]])


if __name__ == "__main__":
    main()
