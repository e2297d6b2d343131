"""What verdicts gain, in simulations where the true labels answer for the user.

    python -m benchmarks.verdicts --data ../shared/data [topics] [checking]

topics: in the natural videos and the splices, the first five hits of each English topic are judged. A natural video
that holds the topic is right throughout, and a splice only in the clips whose captions name it. The topics that count
have at least five right hits left, at three for a video.

checking: on fold 1 of salads, a run learns from 3 videos, and then also from 100 verdicts on its events in the other
training videos. F1 is measured in the test videos, which get no verdicts.
"""

import argparse
import csv
import json
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.bench import print_table
from benchmarks.codes import event_counts
from benchmarks.search import read_rows, workspace_of
from grounding.annotations import Annotation, read_annotations
from grounding.moments import Span, iou
from pipeline import Label, Match, Workspace

_JUDGED, _NEXT, _FEWEST_LEFT, _PER_VIDEO = 5, 10, 5, 3
_VERDICTS, _SEEDS = 100, 4
_LABELS = ("natural/labels.json", "splices/train.json", "splices/val.json", "splices/test.json")


def right_spans(topic: str, holders: Sequence[str], labels: Sequence[Annotation]) -> dict[str, set[Span]]:
    """A topic is named by the word whose first letters stand in most of its videos' captions, and few others."""

    def naming(word: str) -> list[Annotation]:
        return [label for label in labels if f" {word[:5].lower()}" in f" {label.query.lower()}"]

    word = min(topic.split(), key=lambda word: len({label.video for label in naming(word)} ^ set(holders)))
    spans = defaultdict(set)
    for label in (*naming(word), *(label for label in labels if label.video.startswith("v_"))):
        if label.video in holders:
            spans[label.video].add(label.windows[0])
    return spans


def is_right(match: Match, spans: dict[str, set[Span]]) -> bool:
    middle = (match.moment.start_seconds + match.moment.end_seconds) / 2
    return any(match.video.startswith("v_") or start <= middle <= end for start, end in spans.get(match.video, ()))


def topics(data: Path, folder: Path) -> None:
    workspace = workspace_of(folder / "topics", read_rows(data, "natural", "splices"))
    labels, table = [row for name in _LABELS for row in read_annotations(data / name).rows], []
    # A translation follows its English topic, with the same videos.
    listed = json.loads((data / "topics.json").read_bytes())
    for holders, topic in {tuple(own): topic for topic, own in reversed(listed.items()) if own}.items():
        spans, before = right_spans(topic, holders, labels), workspace.search(topic, top=_JUDGED).matches
        verdicts = [(match, is_right(match, spans)) for match in before]
        used = Counter(match.video for match, correct in verdicts if correct)
        if sum(np.clip(len(own) - used[video], 0, _PER_VIDEO) for video, own in spans.items()) < _FEWEST_LEFT:
            continue
        row = [topic]
        # As plain labels, the five hits only leave the list. As verdicts, they also rank the rest.
        for are_verdicts in (False, True):
            said = [
                Label(own.video, own.moment.start_seconds, own.moment.end_seconds, topic, correct=correct)
                for own, correct in ((own, correct if are_verdicts else None) for own, correct in verdicts)
            ]
            stored = workspace.labels(add=said)
            shown = sum(label.correct is not False for label in said)
            after = [own for own in workspace.search(topic, top=_NEXT + shown).matches if not own.moment.labelled]
            workspace.labels(remove=stored)
            row.append(100 * sum(is_right(match, spans) for match in after[:_NEXT]) / _NEXT)
        table.append(row)
    table.append(["mean", *np.mean([row[1:] for row in table], axis=0)])
    print_table(
        ["Precision of the next ten", "Without", "With"], [[name, f"{a:.0f}", f"{b:.0f}"] for name, a, b in table]
    )


def checking(data: Path, folder: Path) -> None:
    fold, table = data / "salads" / "fold1", []
    labels, test = read_annotations(fold / "train.csv").rows, fold / "test.jsonl"
    names, codes = sorted({row.video for row in labels}), sorted({row.query for row in labels})
    videos = {row.video: row.video for row in read_annotations(test).rows}
    for seed in range(_SEEDS):
        random, workspace = np.random.default_rng(seed), Workspace(folder / str(seed))
        workspace.import_features(fold / "features.h5", stride=1)
        chosen = random.choice(names, 3, replace=False)
        coded = [(row.video, *row.windows[0], row.query, "") for row in labels if row.video in chosen]

        def trained_f1(rows: list, workspace: Workspace = workspace, seed: int = seed) -> float:
            with (path := workspace.path / "train.csv").open("w", newline="") as file:
                csv.writer(file).writerows([("video", "start", "end", "query", "correct"), *rows])
            shutil.rmtree(workspace.path / "runs", ignore_errors=True)
            workspace.train(path, seed=seed, set={"folds": 0})
            return 100 * np.divide(*event_counts(workspace, test, videos, codes)[:2])

        row = [trained_f1(coded)]
        suggested = [event for event in workspace.code(to_check=10**6).to_check if event.video in names]
        for events in (random.permutation(suggested), suggested):
            verdicts = []
            for event in events[:_VERDICTS]:
                span = event.start_seconds, event.end_seconds
                own = (row for row in labels if (row.video, row.query) == (event.video, event.code))
                correct = any(iou(span, row.windows[0]) >= 0.5 for row in own)
                verdicts.append((event.video, *span, event.code, "yes" if correct else "no"))
            row.append(trained_f1(coded + verdicts))
        table.append(row)
    rows = [[str(name), *(f"{f1:.1f}" for f1 in own)] for name, own in (*enumerate(table), ("mean", np.mean(table, 0)))]
    print_table(["F1, by seed", "No verdicts", "Random events", "Suggested events"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=["topics", "checking"], metavar="CASE")
    parser.add_argument("--data", type=Path, required=True, help="a folder with natural/, splices/ and salads/")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.names:
            {"topics": topics, "checking": checking}[name](arguments.data, Path(folder))


if __name__ == "__main__":
    main()
