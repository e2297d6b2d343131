"""The evaluate stage: a run, zero-shot or anybody's predictions, beside the blind baselines."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from extractors.errors import Option, Remedy
from grounding.annotations import clean
from grounding.annotations.submissions import query_ids
from grounding.evaluation.metrics import Ties
from grounding.moments import Span
from workflows.datasets.dataset import Dataset, Pair
from workflows.datasets.labelled_videos import read_files
from workflows.evaluate.answers import Answered, answers_in_file, answers_of_model
from workflows.evaluate.leakage import trained_videos
from workflows.options import SearchOptions
from workflows.retrieval.scoring import blind_baselines, fixed_span_of
from workflows.retrieval.selection import Localizers
from workflows.runs.checkpoints import StoredRun
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.folder import fingerprint


@dataclass(frozen=True)
class EvaluationRequest:
    annotations: Sequence[Path]
    choice: SearchOptions
    predictions: Path | None = None
    ties: Ties | None = None
    train_annotations: Path | None = None
    shuffle_queries: bool = False
    skip_missing: bool = False
    # The submission that will be written. Its queries need ids.
    submission: Path | None = None
    needs_labels: bool = True


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Scores in percent, by the metric's name, such as "mIoU" and "R1@0.5". Queries without labels have none."""

    model: str
    pairs: int
    videos: int
    ties: Ties
    metrics: dict[str, float] = field(default_factory=dict)
    # At 95%, from resampling videos.
    intervals: Any = field(default_factory=dict)
    by_length: dict[str, dict[str, float]] = field(default_factory=dict)
    baselines: dict[str, dict[str, float]] = field(default_factory=dict)
    fixed_span: dict[str, Any] = field(default_factory=dict)
    durations_estimated: bool
    clamped: int
    dropped: int
    missing_videos: list[str]
    # Those of the videos that the run was trained on.
    trained_videos: list[str] = field(default_factory=list)
    # For a table of events: the fields of an `Agreement` under "all", and for each code under "codes".
    agreement: dict[str, Any] | None = None


def evaluate(context: Context, localizers: Localizers, request: EvaluationRequest) -> tuple[Evaluation, Answered]:
    choice = request.choice
    if request.predictions and (choice.run or choice.zero_shot or choice.by or choice.vlm or request.shuffle_queries):
        options = map(Option, ("run", "zero_shot", "by", "vlm", "shuffle_queries"))
        raise InputError("Predictions are scored as they are.", Remedy("Leave out {}, {}, {}, {} and {}.", *options))
    files = read_files(context, request.annotations, request.needs_labels)
    if len({bool(file.rows[0].windows) for file in files if file.rows}) > 1:
        raise InputError("Some of the annotation files have labels and some have none. Give each kind on its own.")
    if request.submission:
        query_ids(request.submission, [row for file in files for row in file.rows])
    if request.predictions:
        answered = answers_in_file(context, files, request.predictions, choice.features)
    else:
        how = request.skip_missing, request.shuffle_queries
        answered = answers_of_model(context, localizers, files, choice, *how)
    run, dataset, pairs = answered.run, answered.dataset, answered.dataset.pairs
    ties = request.ties or (run.metadata.settings["ties"] if run else "hit")
    evaluation = Evaluation(
        model=answered.name,
        pairs=len(pairs),
        videos=len({pair.row.video for pair in pairs}),
        ties=ties,
        durations_estimated=any(pair.row.duration_seconds is None for pair in pairs),
        clamped=dataset.clamped,
        dropped=dataset.dropped,
        missing_videos=list(answered.missing_videos),
        agreement=answered.agreement,
        trained_videos=trained_videos(context, answered, request.annotations),
    )
    if not pairs[0].row.windows:
        return evaluation, answered
    scores, (fixed_span, source) = answered.scores(ties), _fixed_span(context, request, run, dataset)
    evaluation = replace(
        evaluation,
        metrics=scores.means(),
        intervals=scores.intervals([pair.row.video for pair in pairs]),
        by_length=scores.by_length(),
        baselines=blind_baselines(pairs, fixed_span, ties, highlights=answered.saliency is not None),
        fixed_span={"start": fixed_span[0], "end": fixed_span[1], "from": source},
    )
    if context.workspace.root.is_dir():
        item = f"{answered.name} on {', '.join(map(str, request.annotations))}"
        context.workspace.manifest.record("evaluate", item, "done", fingerprint(item), metrics=evaluation.metrics)
    return evaluation, answered


def _fixed_span(
    context: Context, request: EvaluationRequest, run: StoredRun | None, dataset: Dataset
) -> tuple[Span, str]:
    if request.train_annotations:
        rows = clean(read_files(context, [request.train_annotations])[0].rows).rows
        return fixed_span_of([Pair(row, None, 0) for row in rows]), str(request.train_annotations)
    if run:
        return run.metadata.fixed_span, "the run's training labels"
    return fixed_span_of(dataset.pairs), "these same labels, since no training labels were named"
