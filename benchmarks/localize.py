"""A whole `pipeline localize` process, on a video that is already extracted and with a query that is new."""

from benchmarks.bench import Bench, print_table
from extractors.backbones.weights.hub import SIGLIP2_REPOSITORY, model_folder

_QUERIES = ("a woman lifts a barbell", "somebody walks away", "a man talks to the camera")


def run(bench: Bench) -> None:
    workspace, video, model = bench.new_folder(), bench.footage[0], model_folder(SIGLIP2_REPOSITORY)
    bench.pipeline(workspace, "localize", video, "the query that fills the cache", "--zero-shot")
    (features,) = (workspace / "features").glob("*/*.h5")
    sides = {
        "plain script": [bench.run("benchmarks.plain_localize", model, features, q, bench.device) for q in _QUERIES],
        "pipeline localize": [bench.pipeline(workspace, "localize", video, query) for query in _QUERIES],
        "pipeline --help": [bench.run("pipeline", "--help") for _ in _QUERIES],
    }
    medians = {side: sorted(runs, key=lambda run: run.seconds)[len(runs) // 2] for side, runs in sides.items()}
    plain = medians["plain script"]
    print_table(
        [f"Whole process, median of {len(_QUERIES)}", "Time", "Of the plain", "Peak memory", "Of the plain"],
        [
            [
                side,
                f"{run.seconds:.2f} s",
                f"{run.seconds / plain.seconds:.2f}",
                f"{run.peak_megabytes:,.0f} MB",
                f"{run.peak_megabytes / plain.peak_megabytes:.2f}",
            ]
            for side, run in medians.items()
        ],
    )
