"""What is scored: the answers to a dataset, from a model or from a file of predictions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from extractors.errors import Option, Remedy
from grounding.annotations import Annotation, AnnotationFile
from grounding.annotations.document import InputFile
from grounding.annotations.predictions import check_order, read_predictions
from grounding.annotations.submissions import query_ids, read_submission
from grounding.evaluation.highlights import clip_saliency
from grounding.evaluation.metrics import Scores, Ties
from grounding.moments import Curve
from workflows.datasets.codes import codes_in, with_every_window
from workflows.datasets.dataset import BRING_VIDEOS, Dataset, load_dataset
from workflows.datasets.labelled_videos import labelled_videos, read_files
from workflows.evaluate.tables import compare_table
from workflows.extraction.finding import FeatureFinder, named_features
from workflows.extraction.tracks import TrackFile
from workflows.options import SearchOptions
from workflows.refiners import candidate_count
from workflows.retrieval.localizer import EncodedQuery, Localizer
from workflows.retrieval.opening import ensure_texts, pictured_videos
from workflows.retrieval.scoring import SCORED, Answers, localize_pairs, score
from workflows.retrieval.selection import Codebook, CodeRuns, Localizers, check_reads_imports, select_model
from workflows.runs.checkpoints import StoredRun
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.progress import counted, some_of


@dataclass(frozen=True)
class Answered:
    name: str
    # Every row that was read, also those that have no pair in the dataset.
    rows: Sequence[Annotation]
    dataset: Dataset
    answers: Answers
    # Each pair's score for each 2 s clip. A model's is worked out only for QVHighlights' queries.
    saliency: Sequence[np.ndarray] | None = None
    run: StoredRun | None = None
    missing_videos: Sequence[str] = ()
    is_submission: bool = False
    # With a table of events: see `Evaluation`.
    agreement: dict[str, Any] | None = None

    def scores(self, ties: Ties) -> Scores:
        return score(self.dataset.pairs, self.answers, ties, self.saliency, map_by_score=self.is_submission)


def answers_of_model(
    context: Context,
    localizers: Localizers,
    files: Sequence[AnnotationFile],
    choice: SearchOptions,
    skip_missing: bool = False,
    shuffle_queries: bool = False,
) -> Answered:
    """Codes and sentences may go to different models. The one that gets the most labels gives the run."""
    candidate_count(choice)
    codebook = Codebook(context.workspace, choice)
    groups = [codebook.knowing(row.query) for file in files for row in file.rows]
    main, *others = (
        _answers(context, localizers, files, choice, skip_missing, shuffle_queries, group, groups)
        for group, _ in Counter(groups).most_common()
    )
    for other in others:
        by_position = dict(zip((pair.position for pair in other.dataset.pairs), other.answers, strict=True))
        pairs = zip(main.dataset.pairs, main.answers, strict=True)
        main = replace(main, answers=[own or by_position.get(pair.position, ()) for pair, own in pairs])
    return replace(main, name=" and ".join(dict.fromkeys(each.name for each in (main, *others))))


def _answers(
    context: Context,
    localizers: Localizers,
    files: Sequence[AnnotationFile],
    choice: SearchOptions,
    skip_missing: bool,
    shuffle_queries: bool,
    group: CodeRuns,
    groups: Sequence[CodeRuns],
) -> Answered:
    """Only for the rows of this group."""
    reads_picture = "picture" in choice.tracks
    imports = FeatureFinder(context).imports if reads_picture else []
    videos = list({video for file in files for video in labelled_videos(context, file, imports).values()})
    pictured = pictured_videos(context, choice, videos)
    selects = reads_picture and (pictured or not videos)
    selection = select_model(FeatureFinder(context), choice, pictured, knowing=group) if selects else None
    if selection:
        check_reads_imports(FeatureFinder(context), selection, videos)
    run, sets = (selection.run, selection.sets) if selection else (None, [])
    localizer = localizers.get(context, selection)
    dataset = load_dataset(context, files, sets[:1] if choice.features else sets)
    if codes_in(files):  # Any occurrence of a code is a right answer to it.
        dataset = with_every_window(dataset, merge=False)
    texts, failures = ensure_texts(context, choice, videos)
    for failure in failures:
        context.progress.warn(str(failure))
    dataset, missing = _without_missing(dataset, texts, skip_missing)

    rows, pairs = [row for file in files for row in file.rows], dataset.pairs
    has_clips = any(row.query_id is not None or row.ratings for row in rows)
    answers: Answers = [()] * len(pairs)
    saliency = [clip_saliency(pair.row.duration_seconds or 0.0, ()) for pair in pairs] if has_clips else None
    indexes = [index for index, pair in enumerate(pairs) if groups[pair.position] == group]
    own = replace(dataset, pairs=[pairs[index] for index in indexes])
    queries, choice = _queries(localizer, own, shuffle_queries), replace(choice, top=SCORED.top)
    for place, result in localize_pairs(localizer, own, queries, choice, texts, context.progress):
        answers[index := indexes[place]] = result.moments
        if saliency:
            shown = result.curve
            curve = Curve(np.array(shown.times_seconds), np.array(shown.values)) if shown else None
            duration = pairs[index].row.duration_seconds or result.duration_seconds
            saliency[index] = clip_saliency(duration, result.moments, curve)
    return Answered(localizer.name, rows, dataset, answers, saliency, run, missing)


def answers_in_file(context: Context, files: Sequence[AnnotationFile], path: Path, features: str | None) -> Answered:
    # Features would only tell the videos' durations here, so they are read only when named.
    dataset = load_dataset(context, files, [named_features(context, features)] if features else None)
    dataset = with_every_window(dataset, merge=False) if codes_in(files) else dataset
    rows = [row for file in files for row in file.rows]
    if not (entries := read_submission(document := InputFile.load(path))):
        if "moments" not in document.first_object and (document.text or "x").strip():
            answers, agreement = compare_table(context, files, dataset, *read_files(context, [path], may_be_empty=True))
            return Answered(str(path), rows, dataset, answers, agreement=agreement)
        return Answered(str(path), rows, dataset, _predictions(path, rows, dataset))
    ids = query_ids(path, rows)
    asked = [ids[pair.position] for pair in dataset.pairs]
    if unanswered := [id_ for id_ in asked if id_ not in entries]:
        raise InputError(f"{path} doesn't answer {len(unanswered):,} of the queries: qid {some_of(unanswered)}.")
    if others := entries.keys() - set(ids):
        context.progress.warn(f"{path} also answers {counted(len(others), 'qid')} that the annotations lack.")
    own = [entries[id_] for id_ in asked]
    if own[0].moments is None:
        context.progress.warn(f"{path} has no windows, so only its highlight metrics mean anything.")
    saliency = None if own[0].saliency is None else [np.array(entry.saliency, float) for entry in own]
    return Answered(str(path), rows, dataset, [entry.moments or () for entry in own], saliency, is_submission=True)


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


def _queries(localizer: Localizer, dataset: Dataset, shuffle: bool) -> list[EncodedQuery]:
    progress, model = dataset.context.progress, localizer.model
    queries = localizer.encode([pair.row.query for pair in dataset.pairs])
    if model and (unreadable := sum(query.inputs is None for query in queries)):
        progress.warn(f"{model.name} knows none of the words of {unreadable:,} of the queries.")
    longest = max((pair.features.duration_seconds for pair in dataset.pairs if pair.features), default=0.0)
    if model and (warning := model.length_warning(longest)):
        progress.warn(warning)
    return [queries[index] for index in np.random.default_rng(0).permutation(len(queries))] if shuffle else queries


def _predictions(path: Path, rows: Sequence[Annotation], dataset: Dataset) -> Answers:
    """A file may answer every row that was read, or only those that the clean-up kept."""
    predictions = read_predictions(path)
    if len(predictions) == len(rows):
        check_order(path, predictions, rows)
        return [predictions[pair.position].moments for pair in dataset.pairs]
    check_order(path, predictions, [pair.row for pair in dataset.pairs])
    return [prediction.moments for prediction in predictions]
