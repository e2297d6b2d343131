"""A bare `train` on labels that are codes.

    python -m benchmarks.codes --data ../shared/data [salads] [salads-3] [salads-1] [subjects]

F1 is over the events that `--all` gives for every code in every test video, at an IoU of 0.5.
"""

import argparse
import csv
import json
import shutil
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.bench import print_table
from grounding.annotations import read_annotations
from grounding.evaluation.events import count_hits
from pipeline import Workspace

# How many training videos, and how many choices of them in each fold.
_SALADS = {"salads": (40, 1), "salads-3": (3, 3), "salads-1": (1, 2)}


def event_counts(workspace: Workspace, test: Path, videos: dict[str, str], codes: list[str], **options) -> np.ndarray:
    """Twice the hits, the true plus the found events, the durations' error, and the true duration.

    `videos` has each labelled name's path or import.
    """
    truth = defaultdict(list)
    for row in read_annotations(test).rows:
        truth[row.video, row.query] += row.windows
    counts = np.zeros(4)
    for name, video in videos.items():
        for result in workspace.localize(video, codes, all=True, **options):
            events, own = [(each.start_seconds, each.end_seconds) for each in result.moments], truth[name, result.query]
            true, found = (sum(end - start for start, end in spans) for spans in (own, events))
            counts += 2 * count_hits(own, events), len(own) + len(events), abs(true - found), true
    return counts


def salads(data: Path, folder: Path, count: int, choices: int) -> list[list[str]]:
    table, random = [], np.random.default_rng(0)
    for fold in (data / "salads" / f"fold{number}" for number in (1, 2, 3)):
        with (fold / "train.csv").open(newline="") as file:
            header, *rows = csv.reader(file)
        names, codes, test = sorted({row[0] for row in rows}), sorted({row[3] for row in rows}), fold / "test.jsonl"
        videos = {row.video: row.video for row in read_annotations(test).rows}
        for _ in range(choices):
            workspace, chosen = Workspace(tempfile.mkdtemp(dir=folder)), random.choice(names, count, replace=False)
            workspace.import_features(fold / "features.h5", stride=1)
            with (labels := workspace.path / "train.csv").open("w", newline="") as file:
                csv.writer(file).writerows([header, *(row for row in rows if row[0] in chosen)])
            started = time.perf_counter()
            workspace.train(labels)
            seconds, metrics = time.perf_counter() - started, workspace.evaluate(test).metrics
            counts = event_counts(workspace, test, videos, codes)
            table.append([fold.name, metrics["mIoU"], metrics["mAP"], *(100 * counts[::2] / counts[1::2]), seconds])
    table.append(["mean", *np.mean([row[1:] for row in table], axis=0)])
    return [[row[0], *(f"{figure:.1f}" for figure in row[1:])] for row in table]


def subjects(data: Path, folder: Path) -> list[list[str]]:
    """From the raw videos, leaving out one subject in turn."""
    labels = json.loads((data / "uncut" / "actions.json").read_bytes())
    codes = sorted({text for video in labels.values() for text in video["sentences"]})
    paths = {name: str(data / "uncut" / "videos" / f"{name}.mp4") for name in labels}
    workspace, counts = Workspace(folder / "subjects"), np.zeros((2, 4))
    workspace.extract(list(paths.values()), backbone="siglip2")
    for subject in sorted({name.split("_")[1] for name in labels}):
        held_out = {name: path for name, path in paths.items() if name.split("_")[1] == subject}
        training = folder / "training.json"
        training.write_text(json.dumps({name: own for name, own in labels.items() if name not in held_out}))
        shutil.rmtree(workspace.path / "runs", ignore_errors=True)
        workspace.train(training)
        test = data / "uncut" / "actions.json"
        counts += [event_counts(workspace, test, held_out, codes, zero_shot=plain) for plain in (True, False)]
    plain, trained = 100 * counts[:, 0] / counts[:, 1]
    return [["F1", f"{plain:.1f}", f"{trained:.1f}", f"{trained / plain:.2f}x"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=[*_SALADS, "subjects"], metavar="CASE")
    parser.add_argument("--data", type=Path, required=True, help="a folder that holds salads/ and uncut/")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.names:
            if name == "subjects":
                print_table([name, "Zero-shot", "Trained", "Ratio"], subjects(arguments.data.resolve(), Path(folder)))
            else:
                print_table(
                    [name, "mIoU", "mAP", "F1", "Duration error", "Seconds"],
                    salads(arguments.data, Path(folder), *_SALADS[name]),
                )


if __name__ == "__main__":
    main()
