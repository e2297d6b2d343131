"""`guided` beside zero-shot: cross-validated by video through `train` and `evaluate`, and on the test splices.

    python -m benchmarks.guided --data ../shared/data --workspace DIR [SET ...]

The workspace needs the features that docs/models.md imports and extracts.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.bench import print_table
from pipeline import Workspace

_FOLDS = 3
_COOKING = (
    "_15t4WTR19s",
    "-rKS00dzFxQ",
    "Mkljhl3D9-Q",
    "3jEnu5mEYA4",
    "Gpocjp7hSzU",
    "UvPUywSVy1k",
    "Y2gFwWnli4g",
    "nlkmPF8TBdQ",
)
# The labels, the features, and the videos where not all are taken.
_SETS = {
    "natural": ("natural/labels.json", "natural", ()),
    "cooking": ("natural/labels.json", "natural", _COOKING),
    "actions": ("uncut/actions.json", "siglip2", ()),
}
_SPLICES = {"splices": "train.json", "splices-200": "train_200.csv"}


def on_splices(workspace: Workspace, name: str, data: Path, folder: Path) -> np.ndarray:
    labels, val, test = (data / "splices" / file for file in (_SPLICES[name], "val.json", "test.json"))
    workspace.train(labels, val=val, features="splices", model="guided", run=name, overwrite=True)
    choices = {"zero_shot": True}, {"run": name}
    return np.array([workspace.evaluate(test, features="splices", **choice).metrics["mIoU"] for choice in choices])


def cross_validate(workspace: Workspace, name: str, data: Path, folder: Path) -> np.ndarray:
    """The mIoU of zero-shot and of `guided`."""
    path, features, chosen = _SETS[name]
    labels = json.loads((data / path).read_text(encoding="utf-8"))
    videos = [video for video in labels if not chosen or video.endswith(chosen)]
    scores, counts = [], []
    for fold in range(_FOLDS):
        training, test, held_out = folder / "training.json", folder / "test.json", videos[fold::_FOLDS]
        training.write_text(json.dumps({video: labels[video] for video in videos if video not in held_out}))
        test.write_text(json.dumps({video: labels[video] for video in held_out}))
        workspace.train(training, features=features, model="guided", run=f"{name}-{fold}", overwrite=True)
        plain = workspace.evaluate(test, features=features, zero_shot=True)
        guided = workspace.evaluate(test, features=features, run=f"{name}-{fold}")
        scores.append([plain.metrics["mIoU"], guided.metrics["mIoU"]])
        counts.append(plain.pairs)
    return np.average(scores, axis=0, weights=counts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=[*_SETS, *_SPLICES], metavar="SET")
    parser.add_argument("--data", type=Path, required=True, help="a folder that holds natural/, splices/ and uncut/")
    parser.add_argument("--workspace", type=Path, required=True)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.names:
            measure = on_splices if name in _SPLICES else cross_validate
            scores = measure(Workspace(arguments.workspace), name, arguments.data, Path(folder))
            print_table(["mIoU", "Zero-shot", "guided"], [[name, *(f"{score:.1f}" for score in scores)]])


if __name__ == "__main__":
    main()
