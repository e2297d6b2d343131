"""The evaluate stage: a run, zero-shot or anybody's predictions, beside the blind baselines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from extractors.files import write_bytes
from grounding.annotations import AnnotationFile, clean
from grounding.annotations.predictions import check_order, format_predictions, read_predictions
from grounding.baselines import WHOLE_VIDEO, best_fixed_span, blind_answers
from grounding.metrics import MOMENTS_SCORED, Scores, Ties
from grounding.moments import Answer, Moment, Span
from grounding.samples import Query, Sample
from workflows.answering.models import (
    Answerer,
    RunAnswerer,
    ZeroShotAnswerer,
    can_zero_shot,
    choose_run,
    zero_shot_kind,
)
from workflows.answering.shot_boundaries import Cuts
from workflows.datasets.dataset import Dataset, Pair, load_dataset, read_files
from workflows.datasets.feature_choice import best_covering, features_for, named_features
from workflows.features.store import FeatureSet, feature_sets
from workflows.runs.checkpoints import Run
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.folder import fingerprint
from workflows.workspace.progress import SILENT, Progress, counted, some_of

Answers = list[tuple[Moment, ...]]


@dataclass(frozen=True)
class EvaluationRequest:
    annotations: Sequence[Path]
    run: str | None = None
    zero_shot: bool = False
    predictions: Path | None = None
    features: str | None = None
    ties: Ties | None = None
    train_annotations: Path | None = None
    shuffle_queries: bool = False
    skip_missing: bool = False


@dataclass(frozen=True)
class Evaluation:
    model: str
    dataset: Dataset
    answers: Answers
    ties: Ties
    fixed_span: Span
    fixed_span_source: str
    missing_videos: list[str]

    @cached_property
    def scores(self) -> Scores:
        return Scores([pair.row.windows for pair in self.dataset.pairs], self.answers, self.ties)

    @cached_property
    def summary(self) -> dict[str, Any]:
        pairs = self.dataset.pairs
        return {
            "model": self.model,
            "pairs": len(pairs),
            "videos": len({pair.row.video for pair in pairs}),
            "ties": self.ties,
            "metrics": self.scores.means(),
            "intervals": self.scores.intervals([pair.row.video for pair in pairs]),
            "by_length": self.scores.by_length(),
            "baselines": blind_baselines(pairs, self.fixed_span, self.ties),
            "fixed_span": {"start": self.fixed_span[0], "end": self.fixed_span[1], "from": self.fixed_span_source},
            "durations_estimated": any(pair.row.duration_seconds is None for pair in pairs),
            "clamped": self.dataset.clamped,
            "dropped": self.dataset.dropped,
            "missing_videos": self.missing_videos,
        }

    def write_predictions(self, path: Path) -> None:
        write_bytes(path, format_predictions((pair.row for pair in self.dataset.pairs), self.answers).encode())


def evaluate(context: Context, request: EvaluationRequest) -> Evaluation:
    if request.predictions and (request.run or request.zero_shot or request.shuffle_queries):
        raise InputError("--predictions are scored as they are: leave out --run, --zero-shot and --shuffle-queries.")
    files = read_files(context, request.annotations)
    run: Run | None = None
    missing: list[str] = []
    if request.predictions:
        # Features would only tell the videos' durations here, so they are read only when named.
        dataset = load_dataset(context, files, named_features(context, request.features) if request.features else None)
        name, answers = str(request.predictions), _answers_in(request.predictions, files, dataset)
    else:
        run = choose_run(context, request.run, request.zero_shot, lambda run: _can_read(context, run, request, files))
        answerer, features = _answerer(context, run, request.features, files)
        dataset = load_dataset(context, files, features)
        context.progress.say(f"Features: {features.kind}")
        missing = dataset.missing_videos
        dataset = _without_missing(dataset, request.skip_missing)
        name, answers = answerer.name, _answers_of(answerer, dataset, request.shuffle_queries)
    ties = request.ties or (run.metadata.settings["ties"] if run else "hit")
    result = Evaluation(name, dataset, answers, ties, *_fixed_span(context, request, run, dataset), missing)
    if context.workspace.root.is_dir():
        item = f"{name} on {', '.join(map(str, request.annotations))}"
        context.workspace.manifest.record("evaluate", item, "done", fingerprint(item), metrics=result.scores.means())
    return result


def answer_pairs(
    dataset: Dataset,
    queries: Sequence[Query],
    answer: Callable[[Sequence[Sample], int], list[Answer]],
    progress: Progress = SILENT,
) -> Answers:
    """Every pair's moments. A pair without features has none."""
    answers: Answers = [()] * len(dataset.pairs)
    with progress.task("Answering", sum(pair.source is not None for pair in dataset.pairs), "pairs") as advance:
        for indexes, samples in dataset.chunks(queries):
            # A model gets no sight of the truth.
            blind = [replace(sample, truth=()) for sample in samples]
            for index, found in zip(indexes, answer(blind, MOMENTS_SCORED), strict=True):
                answers[index] = found.moments
            advance(len(indexes))
    return answers


def blind_baselines(pairs: Sequence[Pair], fixed_span: Span, ties: Ties) -> dict[str, dict[str, float]]:
    truths, durations = [pair.row.windows for pair in pairs], _durations(pairs)
    spans = {"whole_video": WHOLE_VIDEO, "fixed_span": fixed_span}
    return {name: Scores(truths, blind_answers(span, durations), ties).means() for name, span in spans.items()}


def fixed_span_of(pairs: Sequence[Pair]) -> Span:
    return best_fixed_span([pair.row.windows for pair in pairs], _durations(pairs))


def _durations(pairs: Sequence[Pair]) -> list[float]:
    """Where nothing tells a video's duration, its last label's end stands in."""
    last_ends: dict[str, float] = {}
    for pair in pairs:
        last_ends[pair.row.video] = max(last_ends.get(pair.row.video, 0.0), *(end for _, end in pair.row.windows))
    return [pair.row.duration_seconds or last_ends[pair.row.video] for pair in pairs]


def _fixed_span(context: Context, request: EvaluationRequest, run: Run | None, dataset: Dataset) -> tuple[Span, str]:
    if request.train_annotations:
        rows = clean(read_files(context, [request.train_annotations])[0].rows).rows
        return fixed_span_of([Pair(row, None, 0) for row in rows]), str(request.train_annotations)
    if run:
        return run.metadata.fixed_span, "the run's training labels"
    return fixed_span_of(dataset.pairs), "these same labels, for want of --train-annotations"


def _can_read(context: Context, run: Run, request: EvaluationRequest, files: Sequence[AnnotationFile]) -> bool:
    if request.features:
        return named_features(context, request.features).kind.stands_in_for(run.metadata.features)
    own = FeatureSet(context.workspace, run.metadata.features)
    return run.metadata.features.recipe is not None or best_covering(context, [own], files) is not None


def _answerer(
    context: Context, run: Run | None, name: str | None, files: Sequence[AnnotationFile]
) -> tuple[Answerer, FeatureSet]:
    if run:
        return RunAnswerer(context, run), features_for(context, run.metadata.features, name, files)
    if name:
        features = named_features(context, name)
    else:
        usual = FeatureSet(context.workspace, zero_shot_kind(context))
        others = [features for features in feature_sets(context.workspace) if can_zero_shot(features.kind)]
        features = best_covering(context, [usual, *others], files) or usual
    return ZeroShotAnswerer(context, features.kind), features


def _without_missing(dataset: Dataset, skip: bool) -> Dataset:
    missing, present = dataset.missing_videos, [pair for pair in dataset.pairs if pair.source]
    if not present:
        raise InputError(
            f"None of the annotations' videos was found ({some_of(missing)}).\n"
            "Run `pipeline extract --videos FOLDER` or `pipeline import` first, or name other --features."
        )
    if missing:
        fate = "are left out" if skip else "count as misses (--skip-missing leaves them out)"
        pairs = counted(len(dataset.pairs) - len(present), "pair")
        dataset.context.progress.say(f"No features for {some_of(missing)}. Their {pairs} {fate}.")
    return replace(dataset, pairs=present) if skip else dataset


def _answers_of(answerer: Answerer, dataset: Dataset, shuffle: bool) -> Answers:
    progress, texts = dataset.context.progress, [pair.row.query for pair in dataset.pairs]
    queries = answerer.encoder.encode(texts)
    if unreadable := sum(not answerer.encoder.can_read(text) for text in texts):
        progress.say(f"{answerer.name} knows none of the words of {unreadable:,} of the queries.")
    if caveat := answerer.caveat(max(pair.source.duration_seconds for pair in dataset.pairs if pair.source)):
        progress.say(caveat)
    if shuffle:
        queries = [queries[index] for index in np.random.default_rng(0).permutation(len(queries))]
    answers = answer_pairs(dataset, queries, answerer.answer, progress)
    return _on_cuts(dataset, answers) if answerer.ends_on_rows else answers


def _on_cuts(dataset: Dataset, answers: Answers) -> Answers:
    """As `localize` gives them, for the videos whose files are there."""
    by_file: dict[str, list[int]] = {}
    for index, pair in enumerate(dataset.pairs):
        if pair.source and pair.source.video.size_bytes:
            by_file.setdefault(pair.source.video.path, []).append(index)
    answers = list(answers)
    with (
        dataset.context.decoder() as decoder,
        dataset.context.progress.task("Finding cuts", len(by_file), "videos") as advance,
    ):
        for path, indexes in by_file.items():
            cuts = Cuts(Path(path), dataset.timeline(indexes[0]))
            for index in indexes:
                answers[index] = cuts.sharpen(answers[index], decoder)
            advance(1)
    return answers


def _answers_in(path: Path, files: Sequence[AnnotationFile], dataset: Dataset) -> Answers:
    """A file may answer every row that was read, or only those that the clean-up kept."""
    predictions, rows = read_predictions(path), [row for file in files for row in file.rows]
    if len(predictions) == len(rows):
        check_order(path, predictions, rows)
        return [predictions[pair.position].moments for pair in dataset.pairs]
    check_order(path, predictions, [pair.row for pair in dataset.pairs])
    return [prediction.moments for prediction in predictions]
