"""MSAT and ABLR at a laptop's size and without the span posterior, on real labels.

    python -m benchmarks.unwrapped --data ../shared/data --workspace FOLDER [salads] [ablation] [surveillance] [default]

`default` is a bare `train` on surveillance, with and without its network's vote. `precision`, which runs only when it
is named, trains an MSAT of the paper's size in bfloat16 and in float32. Finished runs are not trained again.
"""

import argparse
import json
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.bench import print_table
from pipeline import Workspace
from workflows.runs.checkpoints import FORMAT_VERSION
from workflows.runs.tensor_files import read_tensors, write_tensors

_BOTH = {"standardize": True, "schedule": "cosine", "warmup": 0.05, "dropout": 0, "clips": 64, "validate_every": 10}
_SALADS = {
    "msat": _BOTH
    | {"layers": 1, "width": 96, "heads": 4, "stages": 4, "clips": 96, "mask_probability": 0, "least_iou": 0}
    | {"noise": 0.8, "learning_rate": 3e-3, "weight_decay": 0.1, "epochs": 60},
    "ablr": _BOTH
    | {"width": 48, "projection": 0, "peepholes": False, "pooling": "mean", "trim": "nearest", "head": "aw"}
    | {"start_at_attention": True, "knee": 0.02, "regression_weight": 10, "calibration_weight": 1}
    | {"noise": 0.5, "learning_rate": 5e-3, "weight_decay": 0.05, "clip_norm": 5, "batch_size": 16, "epochs": 100},
}
_ON_SURVEILLANCE = {"clips": 32, "noise": 0.3, "batch_size": 64, "epochs": 20, "validate_every": 2, "tune_words": True}
_PAPER_SIZED = {
    "standardize": True,
    "schedule": "cosine",
    "warmup": 0.1,
    "dropout": 0,
    "mask_probability": 0,
    "least_iou": 0,
    "noise": 0.8,
    "learning_rate": 2e-4,
    "weight_decay": 0.1,
    "epochs": 36,
    "validate_every": 6,
}
_METRICS = ("mIoU", "R1@0.3", "R1@0.5")


class Trials:
    def __init__(self, workspace: Workspace, data: Path, name: str) -> None:
        self._workspace, self._name = workspace, name
        if name == "salads":
            own = data / "salads" / "fold1"
            workspace.import_features(own / "features.h5", name=name, stride=1)
            self._given: dict[str, Any] = {"annotations": own / "train.csv", "glove": "none"}
            self.test = own / "test.jsonl"
        else:
            own, glove = data / name, data / "glove" / "glove.6B.50d.subset.txt"
            workspace.import_features(own / "i3d.h5", name=name)
            self._given = {"annotations": own / "train.json", "val": own / "val.json", "glove": glove}
            self.test = own / "test.json"

    def train(self, run: str, **keywords: Any) -> Path:
        return Path(self._workspace.train(**self._given, features=self._name, run=run, **keywords).checkpoint)

    def unwrapped(self, model: str, seed: int = 0, **changes: Any) -> Path:
        settings = _SALADS[model] | (_ON_SURVEILLANCE if self._name == "surveillance" else {}) | changes
        run = "-".join([self._name, model, *changes.values(), str(seed)])
        return self.train(run, preset=f"{model}-tacos", set=settings, seed=seed)

    def scores(self, checkpoint: Path, **keywords: Any) -> list[float]:
        metrics = self._workspace.evaluate(self.test, run=checkpoint, **keywords).metrics
        return [metrics[name] for name in _METRICS]


def _cells(figures: Any) -> list[str]:
    return [f"{figure:.1f}" for figure in figures]


def both_models(trials: Trials) -> None:
    table = []
    for model in _SALADS:
        records = map(json.loads, (run := trials.unwrapped(model)).with_name("metrics.jsonl").read_text().splitlines())
        curve = " ".join(_cells(record["val"]["mIoU"] for record in records))
        table.append([model, *_cells([*trials.scores(run), trials.scores(run, shuffle_queries=True)[0]]), curve])
    print_table(["Test", *_METRICS, "mIoU, shuffled queries", "Validation mIoU while training"], table)


def ablation(trials: Trials) -> None:
    table = []
    for name, changes in {"msa": {}, "mean": {"moment_features": "mean"}}.items():
        scores = np.array([trials.scores(trials.unwrapped("msat", seed, **changes)) for seed in range(3)])
        table.append([name, *_cells(scores.mean(axis=0)), " ".join(_cells(scores[:, 0]))])
    print_table(["Mean of three seeds", *_METRICS, "mIoU of each"], table)


def precision(trials: Trials) -> None:
    table = []
    for kind, seed in product(("bf16", "fp32"), range(2)):
        settings = _PAPER_SIZED | {"precision": kind}
        run = trials.train(f"paper-sized-{kind}-{seed}", preset="msat-activitynet", set=settings, seed=seed)
        table.append([f"{kind}, seed {seed}", *_cells(trials.scores(run))])
    print_table(["Test", *_METRICS], table)


def default(trials: Trials) -> None:
    scores = []
    for seed in range(3):
        run = trials.train(f"surveillance-default-{seed}", seed=seed)
        tensors, about = read_tensors(run, FORMAT_VERSION)
        about["settings"]["vote"] = 0.0
        write_tensors(without := run.with_name("without-vote.safetensors"), FORMAT_VERSION, tensors, about)
        scores.append([trials.scores(run), trials.scores(without)])
    by_kind = zip(("default", "without the vote"), np.swapaxes(scores, 0, 1), strict=True)
    table = [[name, *(f"{x:.2f}" for x in own.mean(axis=0)), " ".join(_cells(own[:, 2]))] for name, own in by_kind]
    print_table(["Mean of three seeds", *_METRICS, "R1@0.5 of each"], table)


def main() -> None:
    cases = {
        "salads": (both_models, "salads"),
        "ablation": (ablation, "salads"),
        "surveillance": (both_models, "surveillance"),
        "default": (default, "surveillance"),
        "precision": (precision, "salads"),
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=[name for name in cases if name != "precision"], metavar="CASE")
    parser.add_argument("--data", type=Path, required=True, help="a folder with salads/, surveillance/ and glove/")
    parser.add_argument("--workspace", type=Path, required=True)
    arguments = parser.parse_args()
    for measure, labels in map(cases.__getitem__, arguments.names):
        measure(Trials(Workspace(arguments.workspace), arguments.data, labels))


if __name__ == "__main__":
    main()
