"""The small presets' mIoU: cross-validated by video on natural footage, and on the splices' test split.

    python -m benchmarks.small_presets --data ../shared/data [--preset NAME] [--workspace FOLDER] [CASE ...]

Fold k is every third video from the k-th on. With a workspace, finished runs are not trained again.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from pipeline import Workspace

_FOLDS = 3


@dataclass(frozen=True)
class Case:
    on_natural: bool
    # The splices' labels that it trains on.
    splices: tuple[str, ...] = ()
    every: int = 1


_CASES = {
    "splices": Case(False, ("train.json",)),
    "natural": Case(True),
    "natural+splices": Case(True, ("train.json",)),
    "natural+quarter": Case(True, ("train.json",), every=4),
}


def import_features(workspace: Workspace, data: Path, folder: Path) -> None:
    """Both sets as one, without a recipe, so that there is no text encoder."""
    joined = folder / "siglip2.h5"
    if not joined.exists():
        with h5py.File(joined, "w") as target:
            for name in ("natural", "splices"):
                with h5py.File(data / name / "siglip2.h5", locking=False) as source:
                    for video in source:
                        source.copy(video, target)
    workspace.import_features(joined, name="plain", stride=1)


def write_folds(labels: Path, folder: Path) -> list[tuple[Path, Path]]:
    """Each fold's training file and test file."""
    videos = list(json.loads(labels.read_text(encoding="utf-8")).items())
    folds = [(folder / f"train-{fold}.json", folder / f"test-{fold}.json") for fold in range(_FOLDS)]
    for fold, (training, test) in enumerate(folds):
        others = [video for number, video in enumerate(videos) if number % _FOLDS != fold]
        training.write_text(json.dumps(dict(others)), encoding="utf-8")
        test.write_text(json.dumps(dict(videos[fold::_FOLDS])), encoding="utf-8")
    return folds


def thinned(labels: Path, folder: Path, every: int) -> Path:
    """A copy with every so many labels of each video."""
    videos = json.loads(labels.read_text(encoding="utf-8"))
    for video in videos.values():
        video |= {key: video[key][::every] for key in ("sentences", "timestamps")}
    (path := folder / f"every-{every}.json").write_text(json.dumps(videos), encoding="utf-8")
    return path


def measure(workspace: Workspace, data: Path, folds: Sequence[tuple[Path, Path]], preset: str, case: Case) -> str:
    """The preset's mIoU beside the best fixed span's."""
    splices, features = data / "splices", "plain"
    added = [splices / name for name in case.splices]
    if case.every > 1:
        added = [thinned(path, workspace.path.parent, case.every) for path in added]
    scores, counts, seconds = [], [], 0.0
    for own, test in folds if case.on_natural else [(added.pop(), splices / "test.json")]:
        started = time.process_time()
        run = workspace.train(
            [own, *added],
            val=None if case.on_natural else splices / "val.json",
            features=features,
            preset=preset,
            glove=data / "glove" / "glove.6B.50d.subset.txt",
        )
        assert run is not None
        seconds += time.process_time() - started
        ours = workspace.evaluate(test, run=run.name, features=features, train_annotations=own)
        other = ours.baselines["fixed_span"]
        scores.append([ours.metrics["mIoU"], other["mIoU"]])
        counts.append(ours.pairs)
    mean, baseline = np.average(scores, axis=0, weights=counts)
    by_fold = ", ".join(f"{first - second:+.1f}" for first, second in scores)
    return f"{mean:.1f}, fixed span {baseline:.1f} ({by_fold}); {seconds / len(scores):.0f} core seconds a run"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(_CASES)} (default: all)")
    parser.add_argument("--data", type=Path, required=True, help="a folder that holds natural/, splices/ and glove/")
    parser.add_argument("--preset", action="append", help="default: msat-small and ablr-small")
    parser.add_argument("--workspace", type=Path)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(_CASES):
        parser.error(f"there is no case {min(unknown)!r}; choose from {', '.join(_CASES)}")

    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.workspace or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        workspace = Workspace(folder / "workspace")
        import_features(workspace, arguments.data, folder)
        folds = write_folds(arguments.data / "natural" / "labels.json", folder)
        for name in arguments.cases or _CASES:
            for preset in arguments.preset or ("msat-small", "ablr-small"):
                print(
                    f"{name}, {preset}: {measure(workspace, arguments.data, folds, preset, _CASES[name])}", flush=True
                )


if __name__ == "__main__":
    main()
