"""The evaluate stage: a run, zero-shot or anybody's predictions, beside the blind baselines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from extractors.errors import Option, Remedy
from grounding.annotations import AnnotationFile, clean
from grounding.annotations.predictions import check_order, read_predictions
from grounding.evaluation.metrics import Ties
from grounding.moments import Span
from workflows.answering.evidence import ensure_texts, pictured_videos
from workflows.answering.localizer import Localizer
from workflows.answering.scoring import SCORED, Answers, answer_pairs, blind_baselines, fixed_span_of, score
from workflows.answering.selection import Localizers, ModelChoice, select_model
from workflows.answering.vlm import VlmSettings
from workflows.datasets.dataset import BRING_VIDEOS, Dataset, Pair, load_dataset
from workflows.datasets.labelled_videos import labelled_videos, read_files
from workflows.features.finding import FeatureFinder, named_features
from workflows.features.tracks import TrackFile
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
    vlm: VlmSettings | None = None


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
    if request.predictions and (choice.run or choice.zero_shot or choice.by or request.vlm or request.shuffle_queries):
        options = map(Option, ("run", "zero_shot", "by", "vlm", "shuffle_queries"))
        raise InputError("Predictions are scored as they are.", Remedy("Leave out {}, {}, {}, {} and {}.", *options))
    files = read_files(context, request.annotations)
    run: Run | None = None
    missing: list[str] = []
    if request.predictions:
        # Features would only tell the videos' durations here, so they are read only when named.
        dataset = load_dataset(context, files, [named_features(context, choice.features)] if choice.features else None)
        name, answers = str(request.predictions), _answers_in(request.predictions, files, dataset)
    else:
        imports = FeatureFinder(context).imports if choice.reads_picture else []
        videos = list({video for file in files for video in labelled_videos(context, file, imports).values()})
        pictured = pictured_videos(context, choice, videos)
        selection = (
            select_model(FeatureFinder(context), choice, pictured)
            if choice.reads_picture and (pictured or not videos)
            else None
        )
        run, sets = (selection.run, selection.sets) if selection else (None, [])
        localizer = localizers.get(context, selection)
        dataset = load_dataset(context, files, sets[:1] if choice.features else sets)
        texts, failures = ensure_texts(context, choice, videos)
        for failure in failures:
            context.progress.warn(str(failure))
        dataset, missing = _without_missing(dataset, texts, request.skip_missing)
        name, answers = localizer.name, _answers_of(localizer, dataset, texts, request)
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


def _without_missing(
    dataset: Dataset, texts: Mapping[str, Sequence[TrackFile]], skip: bool
) -> tuple[Dataset, list[str]]:
    """Also the names of the videos that have nothing to search."""
    has = [bool(pair.features or (pair.video and texts.get(pair.video.id))) for pair in dataset.pairs]
    missing = list(
        dict.fromkeys(pair.row.video for pair, is_there in zip(dataset.pairs, has, strict=True) if not is_there)
    )
    if not any(has):
        raise InputError(
            f"None of the annotations' videos was found with anything to search ({some_of(missing)}).", BRING_VIDEOS
        )
    if missing:
        dataset.context.progress.warn(
            f"No features for {some_of(missing)}. Their {counted(has.count(False), 'pair')}"
            f" {'are left out' if skip else 'count as misses'}.",
            None if skip else Remedy("{} leaves them out.", Option("skip_missing", True)),
        )
    return replace(dataset, pairs=list(compress(dataset.pairs, has))) if skip else dataset, missing


def _answers_of(
    localizer: Localizer, dataset: Dataset, texts: Mapping[str, Sequence[TrackFile]], request: EvaluationRequest
) -> Answers:
    progress, model = dataset.context.progress, localizer.model
    queries = localizer.encode([pair.row.query for pair in dataset.pairs])
    if model and (unreadable := sum(query.inputs is None for query in queries)):
        progress.warn(f"{model.name} knows none of the words of {unreadable:,} of the queries.")
    longest = max((pair.features.duration_seconds for pair in dataset.pairs if pair.features), default=0.0)
    if model and (warning := model.length_warning(longest)):
        progress.warn(warning)
    if request.shuffle_queries:
        queries = [queries[index] for index in np.random.default_rng(0).permutation(len(queries))]
    return answer_pairs(localizer, dataset, queries, replace(SCORED, vlm=request.vlm), texts, progress)


def _answers_in(path: Path, files: Sequence[AnnotationFile], dataset: Dataset) -> Answers:
    """A file may answer every row that was read, or only those that the clean-up kept."""
    predictions, rows = read_predictions(path), [row for file in files for row in file.rows]
    if len(predictions) == len(rows):
        check_order(path, predictions, rows)
        return [predictions[pair.position].moments for pair in dataset.pairs]
    check_order(path, predictions, [pair.row for pair in dataset.pairs])
    return [prediction.moments for prediction in predictions]
