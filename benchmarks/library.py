"""How often a search puts the right video first, and knows when nothing fits, beside the plain rule.

    python -m benchmarks.library --data ../shared/data --workspace FOLDER

The library is the natural videos and all the splices. The plain rule ranks videos by their best frame's cosine. Its
threshold is set for each library afterwards, from the answers, so that it finds 90% of the present topics.

The constants are fitted again for each of three folds of videos, and a labelled video is only asked about with those
that never saw it. FOLDER keeps the features of the uncut videos, which take a few minutes to extract.
"""

import argparse
import csv
import json
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

import pipeline
from benchmarks.bench import print_table
from benchmarks.search import read_rows, workspace_of
from benchmarks.zero_shot import simple_span
from extractors.backbones import resolve_recipe
from grounding.annotations import Annotation, read_annotations
from grounding.arrays import unit
from grounding.calibration import FOLDS
from grounding.moments import Span, iou
from workflows.encoders.queries import TextEmbedder
from workflows.workspace.progress import SILENT

_FITTED_TO = (
    "natural/labels.json",
    "uncut/questions.json",
    "uncut/actions.json",
    "splices/val.json",
    "splices/train_200.csv",
)
_SMALL_LIBRARIES = 20


class Library:
    """Imported rows, searched by the product and by the plain rule."""

    def __init__(self, folder: Path, videos: dict[str, np.ndarray], calibration: Path | None = None) -> None:
        self.videos = {name: unit(rows) for name, rows in videos.items()}
        self.workspace = workspace_of(Path(tempfile.mkdtemp(dir=folder)), videos)
        if calibration:
            shutil.copytree(calibration, self.workspace.path / "calibration")

    def first(self, queries: Sequence[str]) -> list[list[tuple[str, Span, float]]]:
        """For each rule, each query's first video and span, with whether it is found or its cosine."""
        ours, plain = [], []
        for result, vector in zip(self.workspace.search(list(queries)), _vectors(queries), strict=True):
            best = result.matches[0]
            ours.append((best.video, (best.moment.start_seconds, best.moment.end_seconds), float(bool(result.found))))
            curves = {name: rows @ vector for name, rows in self.videos.items()}
            name = max(curves, key=lambda name: curves[name].max())
            plain.append((name, simple_span(curves[name]), curves[name].max()))
        return [ours, plain]

    def own_video_first(self, labels: Sequence[Annotation], least_iou: float = 0.0) -> np.ndarray:
        """(labels, rules)."""
        return np.transpose(
            [
                [
                    video == label.video and iou(span, label.windows).max() >= least_iou
                    for (video, span, _), label in zip(firsts, labels, strict=True)
                ]
                for firsts in self.first([label.query for label in labels])
            ]
        )


def topics_in(libraries: Sequence[Library], topics: dict[str, list[str]]) -> dict[str, np.ndarray]:
    """For each topic in each library, a row with a column for each rule."""
    is_right, evidence, is_present = [], [], []
    for library in libraries:
        for holders, *firsts in zip(topics.values(), *library.first(list(topics)), strict=True):
            is_right.append([video in holders for video, _, _ in firsts])
            evidence.append([value for _, _, value in firsts])
            is_present.append(not library.videos.keys().isdisjoint(holders))
    present, values = np.array(is_present), np.array(evidence)
    found = values >= [1, np.quantile(values[present, 1], 0.1, method="lower")]
    return {
        "a right video first": np.array(is_right)[present],
        "present topics found": found[present],
        "absent topics found": found[~present],
    }


def occurrences(
    workspace: pipeline.Workspace, data: Path, labels: Sequence[Annotation], actions: list[str]
) -> dict[str, list[list[float]]]:
    """For `--all` in each of the labels' videos, rows of (hits, found, true) for each rule.

    The plain rule's occurrences are the runs of frames whose cosine is in the top quarter of all these actions' in the
    video, since a video has about two of the nine.
    """
    counts = defaultdict(list)
    for video in dict.fromkeys(label.video for label in labels):
        features = workspace.features(path := data / "uncut/videos" / f"{video}.mp4", features="siglip2")
        cosines = _vectors(actions) @ unit(features.rows).T
        results = workspace.localize(path, actions, all=True, by="picture", zero_shot=True)
        for action, result, is_high in zip(actions, results, cosines >= np.quantile(cosines, 0.75), strict=True):
            truth = [
                span for label in labels if (label.video, label.query) == (video, action) for span in label.windows
            ]
            runs = np.flatnonzero(np.diff(is_high, prepend=False, append=False)).reshape(-1, 2)
            for rule, spans in {
                "ours": [(moment.start_seconds, moment.end_seconds) for moment in result.moments],
                "plain": [(features.spans_seconds[a, 0], features.spans_seconds[b - 1, 1]) for a, b in runs],
            }.items():
                hits = sum(any(iou(span, true) >= 0.5 for span in spans) for true in truth)
                counts[rule].append([hits, len(spans), len(truth)])
    return counts


def fit_without(
    workspace: pipeline.Workspace, files: Sequence[Sequence[Annotation]], held_out: set[str], folder: Path
) -> Path:
    """The folder of the constants that `pipeline calibrate --afresh` fits to the other videos."""
    paths = [folder / f"{number}.csv" for number in range(len(files))]
    for path, labels in zip(paths, files, strict=True):
        rows = [(each.video, *each.windows[0], each.query) for each in labels if each.video not in held_out]
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("video", "start", "end", "query"), *(row for row in rows if row[1] < row[2])])
    return Path(workspace.calibrate(paths, afresh=True).path).parent


def _vectors(queries: Sequence[str]) -> np.ndarray:
    return np.array([query.vector for query in _encoder().encode(queries)])


@cache
def _encoder() -> TextEmbedder:
    return TextEmbedder(resolve_recipe("siglip2"), None, "auto", SILENT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--data", type=Path, required=True, help="a folder with natural/, splices/, uncut/, topics.json"
    )
    parser.add_argument("--workspace", type=Path, required=True)
    data, workspace = (arguments := parser.parse_args()).data, pipeline.Workspace(arguments.workspace)
    for name in ("natural", "splices"):
        workspace.import_features(data / name / "siglip2.h5", name=name, stride=1, recipe="siglip2")
    workspace.extract(data / "uncut/videos", backbone="siglip2")

    paths = [*(data / name for name in _FITTED_TO), Path(__file__).with_name("short_queries.csv")]
    sentences, _, actions, *_ = files = [read_annotations(path).rows for path in paths]
    labelled = list(dict.fromkeys(label.video for labels in files for label in labels))
    natural, mixed = read_rows(data, "natural"), read_rows(data, "natural", "splices")
    topics, test = json.loads((data / "topics.json").read_bytes()), read_annotations(data / "splices/test.json").rows
    random, results, counts = np.random.default_rng(0), defaultdict(list), defaultdict(list)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for fold in range(FOLDS):
            fitted = fit_without(workspace, files, held_out := set(labelled[fold::FOLDS]), folder)
            library = Library(folder, mixed, fitted)
            hits = library.own_video_first(own := [label for label in sentences if label.video in held_out])
            places = [sum(other.video == label.video for other in own[:place]) for place, label in enumerate(own)]
            results["155 videos: own video first, each video's first four sentences"] += [*hits[np.less(places, 4)]]
            results["155 videos: own video first, all sentences"] += [*hits]
            sizes = {"155 videos": [library], "The 31 natural ones": [Library(folder, natural, fitted)]}
            for size, pool in {"Five natural ones": natural, "Five of the 155": mixed}.items():
                drawn = (random.choice(list(pool), 5, replace=False).tolist() for _ in range(_SMALL_LIBRARIES))
                sizes[size] = [Library(folder, {name: pool[name] for name in names}, fitted) for names in drawn]
            for size, libraries in sizes.items():
                for measure, rows in topics_in(libraries, topics).items():
                    results[f"{size}: {measure}"] += [*rows]
            own, texts = [each for each in actions if each.video in held_out], sorted({each.query for each in actions})
            for rule, rows in occurrences(workspace, data, own, texts).items():
                counts[rule] += rows
            shutil.rmtree(fitted)
        splices = Library(folder, {label.video: mixed[label.video] for label in test})
        results["The 20 test splices: own video and IoU of 0.5 first"] += [*splices.own_video_first(test, 0.5)]

    means = {name: np.mean(rows, axis=0) for name, rows in results.items()}
    hits, found, true = np.transpose([np.sum(rows, axis=0) for rows in counts.values()])
    means |= {"`--all` on a fixed camera: precision": hits / found, "`--all` on a fixed camera: recall": hits / true}
    print_table(
        ["Percent", "Search", "Plain rule"], [[name, *(f"{100 * x:.1f}" for x in row)] for name, row in means.items()]
    )


if __name__ == "__main__":
    main()
