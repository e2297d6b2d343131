"""The compare stage: runs, zero-shot and the blind baselines on the same pairs, with their paired differences."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from extractors.errors import DownloadError, Option, Remedy
from grounding.evaluation.differences import paired_difference
from grounding.evaluation.metrics import Ties
from workflows.datasets.dataset import Pair
from workflows.datasets.labelled_videos import read_files
from workflows.evaluate.answers import Answered, answers_of_model
from workflows.evaluate.leakage import trained_videos
from workflows.extraction.finding import FeatureFinder
from workflows.options import SearchOptions
from workflows.retrieval.scoring import blind_scores
from workflows.retrieval.selection import Localizers
from workflows.runs.checkpoints import SEED_SUFFIX, StoredRun, find_run, list_runs
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.progress import Progress

USUAL_METRICS = ("mIoU", "R1@0.5", "R1@0.7")
_BLIND_NAMES = {"fixed_span": "best fixed span", "whole_video": "whole video"}


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Scores in percent, by the metric's name."""

    pairs: int
    videos: int
    ties: Ties
    # Each has a `name`, its `runs`, their `mean`, and their `spread` (the standard deviation) if there are several.
    systems: list[dict[str, Any]]
    # Each has the names `first` and `second`, the `difference` first minus second, and its 95% `interval`.
    differences: list[dict[str, Any]]
    missing_videos: list[str]
    trained_videos: list[str]


@dataclass(frozen=True)
class _System:
    name: str
    runs: list[str]
    # By metric, (seeds, pairs) in percent.
    values: dict[str, np.ndarray]


def compare(
    context: Context,
    localizers: Localizers,
    names: Sequence[str],
    annotations: Sequence[Path],
    metrics: Sequence[str],
    ties: Ties | None,
    skip_missing: bool,
) -> Comparison:
    context = replace(context, progress=_WithoutRepeats(context.progress))
    groups = _grouped([run for name in names for run in _runs_named(context, name)])
    if not groups:
        raise InputError("There is no run to compare. Name at least one.")
    files, runs = read_files(context, annotations), {run.path: run for group in groups.values() for run in group}
    rules = {run.metadata.settings["ties"] for run in runs.values()}
    rule: Ties = ties or (rules.pop() if len(rules) == 1 else "hit")
    scored: dict[object, dict[int, dict[str, float]]] = {}
    missing, trained, pairs = list[str](), list[str](), list[Pair]()

    def add(key: object, answered: Answered) -> None:
        """Keep only the scores, by the row's position, since each dataset holds its videos' features."""
        by_pair = answered.scores(rule).by_pair
        for metric in set(metrics) - by_pair.keys():
            raise InputError(f"There is no metric {metric!r}. Choose from {', '.join(by_pair)}.")
        positions = enumerate(pair.position for pair in answered.dataset.pairs)
        scored[key] = {position: {name: by_pair[name][index] for name in metrics} for index, position in positions}
        missing.extend(answered.missing_videos)
        trained.extend(trained_videos(context, answered, annotations))

    for path in runs:
        answered = answers_of_model(context, localizers, files, SearchOptions(str(path)), skip_missing)
        add(path, answered)
        pairs = [pair for pair in pairs or answered.dataset.pairs if pair.position in scored[path]]
        if not pairs:
            raise InputError("These runs have features for none of the same videos.")
    members: dict[str, list[object]] = {name: [run.path for run in group] for name, group in groups.items()}
    if features := _zero_shot_features(context, list(runs.values()), pairs):
        try:
            choice = SearchOptions(zero_shot=True, features=features)
            add("zero-shot", answered := answers_of_model(context, localizers, files, choice, skip_missing))
            members[answered.name] = ["zero-shot"]
            pairs = [pair for pair in pairs if pair.position in scored["zero-shot"]]
        except DownloadError as error:
            context.progress.warn(f"Zero-shot is left out. {error.reason}", error.remedy)

    systems = [
        _System(
            name,
            [run.metadata.name for run in groups.get(name, ())],
            {m: 100.0 * np.array([[scored[key][pair.position][m] for pair in pairs] for key in keys]) for m in metrics},
        )
        for name, keys in members.items()
    ]
    blind = blind_scores(pairs, next(iter(runs.values())).metadata.fixed_span, rule, answered.saliency is not None)
    for key, name in _BLIND_NAMES.items():
        systems.append(_System(name, [], {metric: 100.0 * blind[key].by_pair[metric][None] for metric in metrics}))
    videos = [pair.row.video for pair in pairs]
    return Comparison(
        pairs=len(pairs),
        videos=len(set(videos)),
        ties=rule,
        systems=list(map(_summary, systems)),
        differences=[_difference(systems[i], other, videos) for i in range(len(groups)) for other in systems[i + 1 :]],
        missing_videos=list(dict.fromkeys(missing)),
        trained_videos=list(dict.fromkeys(trained)),
    )


def _runs_named(context: Context, name: str) -> list[StoredRun]:
    """A run, or else all the seeds that were trained under this name."""
    listed = {run.metadata.name: run for run in list_runs(context.workspace)[0]}
    seeds = [run for own, run in listed.items() if re.fullmatch(rf"{re.escape(name)}{SEED_SUFFIX}\d+", own)]
    if name in listed:
        return [listed[name]]
    return sorted(seeds, key=lambda run: run.metadata.settings["seed"]) or [find_run(context.workspace, name)]


def _grouped(runs: Sequence[StoredRun]) -> dict[str, list[StoredRun]]:
    """Runs that differ only in their seed are one group. A repeated seed starts a new group."""
    groups: list[list[StoredRun]] = []
    for run in runs:
        own = run.metadata.identity
        for group in groups:
            others = [member.metadata.identity for member in group]
            if own not in others and others[0] | {"seed": own["seed"]} == own:
                group.append(run)
                break
        else:
            groups.append([run])
    named: dict[str, list[StoredRun]] = {}
    for number, group in enumerate(groups, 1):
        name = group[0].metadata.name
        name = re.sub(rf"{SEED_SUFFIX}\d+$", "", name) if len(group) > 1 else name
        named[f"{name} ({number})" if name in named else name] = group
    return named


def _zero_shot_features(context: Context, runs: Sequence[StoredRun], pairs: Sequence[Pair]) -> str | None:
    """A set with a text encoder that has all these videos already; if possible, one that a run reads."""
    finder = FeatureFinder(context)
    videos = list({pair.video.id: pair.video for pair in pairs if pair.video and pair.features}.values())
    for features in [*(own for run in runs for own in finder.readable_as(run.metadata.features)), *finder.sets]:
        if videos and features.kind.has_text_encoder and len(finder.find([features], videos)) == len(videos):
            return features.kind.id
    context.progress.say(
        "Zero-shot is left out, since no features with a text encoder cover these videos.",
        Remedy("Extract them with {}.", Option("backbone", "siglip2")),
    )
    return None


def _summary(system: _System) -> dict[str, Any]:
    by_seed = {metric: values.mean(axis=1) for metric, values in system.values.items()}
    return {
        "name": system.name,
        "runs": system.runs,
        "mean": {metric: float(means.mean()) for metric, means in by_seed.items()},
        "spread": {metric: float(means.std(ddof=1)) for metric, means in by_seed.items() if len(means) > 1},
    }


def _difference(first: _System, second: _System, videos: Sequence[str]) -> dict[str, Any]:
    found = {name: paired_difference(values, second.values[name], videos) for name, values in first.values.items()}
    return {
        "first": first.name,
        "second": second.name,
        "difference": {metric: difference for metric, (difference, _) in found.items()},
        "interval": {metric: interval for metric, (_, interval) in found.items() if interval},
    }


class _WithoutRepeats(Progress):
    """Logs each message once, since every run reads the same labels and repeats their warnings."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._said = progress, set[str]()

    def log(self, level: int, message: str, remedy: Remedy | None) -> None:
        if message not in self._said:
            self._said.add(message)
            self._progress.log(level, message, remedy)

    def task(self, name: str, total: float, unit: str) -> Any:
        return self._progress.task(name, total, unit)
