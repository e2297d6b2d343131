"""What a search costs: a warm query of a small and of a large library, and a file of many queries.

    python -m benchmarks.search --data ../shared/data [--hours 100] [--queries 1000]

The large library repeats the splices' rows with noise, in videos of a minute and of an hour by turns. It needs 22 MB of
temporary disk for each hour. benchmarks.library measures accuracy.
"""

import argparse
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import h5py
import numpy as np
import psutil

import pipeline
from benchmarks.bench import Bench, print_table
from extractors.backbones import load_text_encoder, resolve_recipe
from extractors.threads import serial_numpy
from grounding.annotations import read_annotations
from workflows.features.store import FeatureFile, FeatureKind, FeatureSet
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


def workspace_of(folder: Path, videos: Mapping[str, np.ndarray]) -> pipeline.Workspace:
    features = empty_import(folder)
    for name, rows in videos.items():
        add_video(features, name, rows)
    return pipeline.Workspace(folder)


def read_rows(data: Path, *sets: str) -> dict[str, np.ndarray]:
    videos = {}
    for name in sets:
        with h5py.File(data / name / "siglip2.h5", locking=False) as file:
            videos |= {video: file[video][()].astype(np.float32) for video in file}
    return videos


def large_library(folder: Path, videos: dict[str, np.ndarray], hours: int) -> pipeline.Workspace:
    features, random = empty_import(folder), np.random.default_rng(0)
    pool = np.concatenate(list(videos.values()))
    noise = random.standard_normal((len(pool) + 3600, pool.shape[1]), np.float32) * 0.1 * pool.std()
    for hour in range(hours):
        rows = pool[(first := random.integers(len(pool) - 3600)) : first + 3600]
        rows = rows + noise[(first := random.integers(len(pool))) : first + 3600]
        for number, part in enumerate(np.split(rows, 60 if hour % 2 else 1)):
            add_video(features, f"{hour}-{number}", part)
    return pipeline.Workspace(folder)


def median_seconds(work: Callable[[str], object], queries: Sequence[str]) -> float:
    """In processor time, once it is warm."""
    times = []
    for query in queries:
        started = time.process_time()
        work(query)
        times.append(time.process_time() - started)
    return statistics.median(times[2:])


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


def warm_query(name: str, search: Callable[[str], object], row_count: int, queries: Sequence[str]) -> list[str]:
    """The plain rule costs the query's encoding and one product with all rows."""
    encoder = load_text_encoder(recipe := resolve_recipe("siglip2"))
    with serial_numpy():
        text_seconds = median_seconds(lambda query: encoder.encode([query]), queries)
        # A product over more rows than these would not fit in memory, so its time is scaled from theirs.
        matrix = np.ones((min(row_count, _REFERENCE_ROWS), recipe.dimension), np.float32)
        product_seconds = median_seconds(lambda _, rows=matrix: rows @ rows[0], queries) * row_count / len(matrix)
    del matrix
    query_seconds = median_seconds(search, queries)
    times = [f"{1000 * seconds:,.0f} ms" for seconds in (query_seconds, text_seconds, product_seconds)]
    ratio = f"{query_seconds / (product_seconds + text_seconds):.1f}x"
    return [name, *times, ratio, f"{peak_megabytes(lambda: search(queries[0])):,.0f} MB"]


def many_queries(folder: Path, videos: Mapping[str, np.ndarray], queries: Sequence[str]) -> list[str]:
    """The whole command, with no sentence cached, in 500 videos of 20 s."""
    rows, bench = np.concatenate(list(videos.values())), Bench([], "cpu", folder)
    workspace_of(folder / "short", {f"{number}": rows[20 * number :][:20] for number in range(500)})
    (folder / "queries.txt").write_text("\n".join(queries), "utf-8")
    seconds = bench.pipeline(folder / "short", "search", "--queries", folder / "queries.txt").seconds
    encoder = load_text_encoder(resolve_recipe("siglip2"), device="cpu")
    started = time.perf_counter()
    encoder.encode(queries)
    encoding = time.perf_counter() - started
    return [f"{len(queries):,}", f"{seconds:.0f} s", f"{encoding:.0f} s", f"{seconds / encoding:.1f}x"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="a folder with natural/ and splices/")
    parser.add_argument("--hours", type=int, default=100, help="0 leaves the large library out")
    parser.add_argument("--queries", type=int, default=1000, help="0 leaves the file of queries out")
    arguments = parser.parse_args()
    videos = read_rows(arguments.data, "natural", "splices")
    captions = list(dict.fromkeys(row.query for row in read_annotations(arguments.data / "splices/train.json").rows))
    queries = captions[::500][:_TIMED_QUERIES]
    with tempfile.TemporaryDirectory() as name:
        small = workspace_of((folder := Path(name)) / "small", videos)
        rows = [warm_query(f"{len(videos)} videos", small.search, sum(map(len, videos.values())), queries)]
        if hours := arguments.hours:
            large = large_library(folder / "large", videos, hours)
            rows += [warm_query(f"{hours:,} hours", large.search, 3600 * hours, queries)]
        print_table(["Library", "Warm query", "Text encoding", "One product", "Query / both", "Peak memory"], rows)
        if arguments.queries:
            row = many_queries(folder, videos, captions[::10][: arguments.queries])
            print_table(["Queries", "`search --queries`", "Their encoding", "Ratio"], [row])


if __name__ == "__main__":
    main()
