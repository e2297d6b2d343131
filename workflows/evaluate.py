"""The evaluate stage: a run, zero-shot or anybody's predictions, beside the blind baselines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from extractors.errors import Option, Remedy
from grounding.annotations import AnnotationFile, clean
from grounding.annotations.predictions import check_order, read_predictions
from grounding.evaluation.metrics import Ties
from grounding.moments import Span
from workflows.answering.localizer import Localizer
from workflows.answering.scoring import Answers, answer_pairs, blind_baselines, fixed_span_of, score
from workflows.answering.selection import Localizers, ModelChoice, select_model
from workflows.datasets.dataset import BRING_VIDEOS, Dataset, Pair, load_dataset
from workflows.datasets.labelled_videos import labelled_videos, read_files
from workflows.features.finding import FeatureFinder, named_features
from workflows.runs.checkpoints import Run
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.folder import fingerprint
from workflows.workspace.progress import counted, some_of


@dataclass(frozen=True)
class EvaluationRequest:
    annotations: Sequence[Path]
    choice: ModelChoice
    predictions: Path | None = None
    ties: Ties | None = None
    train_annotations: Path | None = None
    shuffle_queries: bool = False
    skip_missing: bool = False


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Scores in percent, by the metric's name, such as "mIoU" and "R1@0.5"."""

    model: str
    pairs: int
    videos: int
    ties: Ties
    metrics: dict[str, float]
    # At 95%, from resampling videos.
    intervals: Any
    by_length: dict[str, dict[str, float]]
    baselines: dict[str, dict[str, float]]
    fixed_span: dict[str, Any]
    durations_estimated: bool
    clamped: int
    dropped: int
    missing_videos: list[str]


def evaluate(
    context: Context, localizers: Localizers, request: EvaluationRequest
) -> tuple[Evaluation, Dataset, Answers]:
    choice = request.choice
    if request.predictions and (choice.run or choice.zero_shot or request.shuffle_queries):
        options = map(Option, ("run", "zero_shot", "shuffle_queries"))
        raise InputError("Predictions are scored as they are.", Remedy("Leave out {}, {} and {}.", *options))
    files = read_files(context, request.annotations)
    run: Run | None = None
    missing: list[str] = []
    if request.predictions:
        # Features would only tell the videos' durations here, so they are read only when named.
        dataset = load_dataset(context, files, [named_features(context, choice.features)] if choice.features else [])
        name, answers = str(request.predictions), _answers_in(request.predictions, files, dataset)
    else:
        imports = FeatureFinder(context).imports
        videos = {video for file in files for video in labelled_videos(context, file, imports).values()}
        selection = select_model(FeatureFinder(context), choice, list(videos))
        run, name, localizer = selection.run, selection.name, localizers.get(context, selection)
        dataset = load_dataset(context, files, selection.sets[:1] if choice.features else selection.sets)
        missing = dataset.missing_videos
        dataset = _without_missing(dataset, request.skip_missing)
        answers = _answers_of(localizer, dataset, request.shuffle_queries)
    pairs, ties = dataset.pairs, request.ties or (run.metadata.settings["ties"] if run else "hit")
    scores, (fixed_span, source) = score(pairs, answers, ties), _fixed_span(context, request, run, dataset)
    evaluation = Evaluation(
        model=name,
        pairs=len(pairs),
        videos=len({pair.row.video for pair in pairs}),
        ties=ties,
        metrics=scores.means(),
        intervals=scores.intervals([pair.row.video for pair in pairs]),
        by_length=scores.by_length(),
        baselines=blind_baselines(pairs, fixed_span, ties),
        fixed_span={"start": fixed_span[0], "end": fixed_span[1], "from": source},
        durations_estimated=any(pair.row.duration_seconds is None for pair in pairs),
        clamped=dataset.clamped,
        dropped=dataset.dropped,
        missing_videos=missing,
    )
    if context.workspace.root.is_dir():
        item = f"{name} on {', '.join(map(str, request.annotations))}"
        context.workspace.manifest.record("evaluate", item, "done", fingerprint(item), metrics=evaluation.metrics)
    return evaluation, dataset, answers


def _fixed_span(context: Context, request: EvaluationRequest, run: Run | None, dataset: Dataset) -> tuple[Span, str]:
    if request.train_annotations:
        rows = clean(read_files(context, [request.train_annotations])[0].rows).rows
        return fixed_span_of([Pair(row, None, 0) for row in rows]), str(request.train_annotations)
    if run:
        return run.metadata.fixed_span, "the run's training labels"
    return fixed_span_of(dataset.pairs), "these same labels, since no training labels were named"


def _without_missing(dataset: Dataset, skip: bool) -> Dataset:
    missing, present = dataset.missing_videos, [pair for pair in dataset.pairs if pair.features]
    if not present:
        raise InputError(f"None of the annotations' videos was found ({some_of(missing)}).", BRING_VIDEOS)
    if missing:
        pairs = counted(len(dataset.pairs) - len(present), "pair")
        dataset.context.progress.warn(
            f"No features for {some_of(missing)}. Their {pairs} {'are left out' if skip else 'count as misses'}.",
            None if skip else Remedy("{} leaves them out.", Option("skip_missing", True)),
        )
    return replace(dataset, pairs=present) if skip else dataset


def _answers_of(localizer: Localizer, dataset: Dataset, shuffle: bool) -> Answers:
    progress, model = dataset.context.progress, localizer.model
    queries = localizer.encode([pair.row.query for pair in dataset.pairs])
    if unreadable := sum(query.inputs is None for query in queries):
        progress.warn(f"{model.name} knows none of the words of {unreadable:,} of the queries, which count as misses.")
    if warning := model.length_warning(max(pair.features.duration_seconds for pair in dataset.pairs if pair.features)):
        progress.warn(warning)
    if shuffle:
        queries = [queries[index] for index in np.random.default_rng(0).permutation(len(queries))]
    return answer_pairs(localizer, dataset, queries, progress=progress)


def _answers_in(path: Path, files: Sequence[AnnotationFile], dataset: Dataset) -> Answers:
    """A file may answer every row that was read, or only those that the clean-up kept."""
    predictions, rows = read_predictions(path), [row for file in files for row in file.rows]
    if len(predictions) == len(rows):
        check_order(path, predictions, rows)
        return [predictions[pair.position].moments for pair in dataset.pairs]
    check_order(path, predictions, [pair.row for pair in dataset.pairs])
    return [prediction.moments for prediction in predictions]
