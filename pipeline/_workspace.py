"""`pipeline.Workspace`: every stage as a method. The command line and the server call these too."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Unpack, get_args, overload

from extractors.errors import Remedy, Stage
from extractors.video import DecoderName
from extractors.video.spares import SPARES
from grounding.timed_text import Cue, TextTrack
from pipeline._keywords import (
    How,
    PathLike,
    Paths,
    Tracks,
    as_paths,
    as_text,
    changed_compute,
    check_positive,
    model_choice,
    queries_of,
    vlm_settings,
    wanted,
)
from pipeline._output.comparison import check_reports, write_reports
from pipeline._output.evaluation_files import EvaluationFiles
from pipeline._output.files import OutputFiles
from pipeline._output.runs import draw_learning_curves
from pipeline._progress import LoggedProgress, ProgressUpdate
from pipeline._results import Features, Run
from pipeline._wording import as_python
from workflows.answering.results import Match, Result, SearchResult
from workflows.answering.selection import Localizers
from workflows.answering.wanted import Question
from workflows.evaluate.compare import USUAL_METRICS, Comparison, compare
from workflows.evaluate.stage import Evaluation, EvaluationRequest, evaluate
from workflows.export import Export, export_features
from workflows.extraction.finding import FeatureFinder, named_features
from workflows.extraction.picture import Extraction
from workflows.extraction.stage import RecipeChoice, extract
from workflows.extraction.tracks import TrackChoice, remember_track_choice, transcript
from workflows.features.importing import Import, import_features
from workflows.features.joining import JOINER
from workflows.library.library import Folder, Library
from workflows.localize import find_video, open_video
from workflows.maintenance.status import Status, run_status, workspace_status
from workflows.search.searcher import Searcher, open_search
from workflows.workspace.context import Compute, Context
from workflows.workspace.errors import InputError, public_errors
from workflows.workspace.folder import WorkspaceFolder
from workflows.workspace.videos import VideoFile

Names = str | Iterable[str] | None


class Workspace:
    """A folder of features and runs, which keeps its models loaded between calls. Use it from one thread at a time.

    Keywords mean what the commands' flags do. Each method that computes also takes `device`, `fast` and `weights`.

    Args:
        path: By default PIPELINE_WORKSPACE, or else ./.pipeline. It is made when something is first stored.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        fast: Accept quicker, slightly less exact features.
        weights: The backbone's file, in place of a download.
        progress: Called with a `ProgressUpdate` as long work goes on. Messages go to the logger "pipeline".
    """

    def __init__(
        self,
        path: PathLike | None = None,
        *,
        device: str = "auto",
        fast: bool = False,
        weights: PathLike | None = None,
        progress: Callable[[ProgressUpdate], object] | None = None,
    ) -> None:
        with public_errors(as_python):
            compute = changed_compute(Compute(), {"device": device, "fast": fast, "weights": weights})
            self._context = Context(WorkspaceFolder(path), compute, LoggedProgress(progress))
        self._localizers = Localizers()

    @property
    def path(self) -> Path:
        return self._context.workspace.root

    def extract(
        self,
        videos: Paths | None = None,
        *,
        backbone: str | None = None,
        stride: float | None = None,
        layer: str | None = None,
        channel_order: str | None = None,
        speech: bool | None = None,
        text: bool | None = None,
        speech_model: str | None = None,
        language: str | None = None,
        decoder: DecoderName = "auto",
        frame_rate: float | None = None,
        jobs: int | None = None,
        shard: tuple[int, int] | None = None,
        ray: str | None = None,
        retry_failed: bool = False,
        **how: Unpack[How],
    ) -> Extraction:
        """Turn videos into features, skipping those that are done. A video that fails is listed, and raises nothing."""
        check_positive(stride=stride, jobs=jobs)
        if decoder not in get_args(DecoderName):
            raise InputError(f"There is no decoder {decoder!r}. Choose from {', '.join(get_args(DecoderName))}.")
        if shard and not (len(shard) == 2 and 1 <= shard[0] <= shard[1]):
            raise InputError(f"shard is (K, N) with K from 1 to N, not {shard!r}.")
        more = {"decoder": decoder, "jobs": jobs, "ray_address": ray, "retry_failed": retry_failed}
        with self._running(frame_rate=frame_rate, **more, **how) as context:
            return extract(
                context,
                as_paths(videos, "videos"),
                RecipeChoice(backbone, stride, layer, channel_order),
                shard,
                TrackChoice(speech, text, speech_model, language),
            )

    def import_features(
        self, source: PathLike, *, name: str | None = None, stride: float | None = None, recipe: PathLike | None = None
    ) -> Import:
        """Bring in features that were extracted elsewhere: an HDF5 file, or .npy, .npz or .pt files."""
        check_positive(stride=stride)
        with self._running() as context:
            return import_features(context.workspace, Path(source), context.progress, name, stride, as_text(recipe))

    def export_features(
        self,
        destination: PathLike,
        *,
        features: Names = None,
        clips: int | None = None,
        stride: float | None = None,
        key: str | None = None,
        **how: Unpack[How],
    ) -> Export:
        """Write a feature set under the videos' names, to a new HDF5 file or a new folder of .npz files."""
        check_positive(clips=clips, stride=stride)
        with self._running(**how) as context:
            return export_features(context, Path(destination), _joined(features), clips, stride, key)

    @overload
    def train(self, annotations: Paths | None = None, *, seeds: None = None, **keywords: Any) -> Run | None: ...
    @overload
    def train(self, annotations: Paths | None = None, *, seeds: Iterable[int], **keywords: Any) -> list[Run]: ...
    def train(
        self,
        annotations: Paths | None = None,
        *,
        val: Paths | None = None,
        features: Names = None,
        model: str | None = None,
        preset: PathLike | None = None,
        set: Mapping[str, Any] | None = None,
        glove: PathLike | None = None,
        epochs: int | None = None,
        seed: int | None = None,
        seeds: Iterable[int] | None = None,
        init: PathLike | None = None,
        run: str | None = None,
        overwrite: bool = False,
        tensorboard: bool = False,
        **how: Any,
    ) -> Run | list[Run] | None:
        """Train a model on annotations, or resume one. With `seeds`, a list of runs.

        Under torchrun, all ranks but the first get None, or an empty list.
        """
        from workflows.training.plan import TrainingRequest
        from workflows.training.stage import for_each_seed, train

        named = {"glove": as_text(glove), "epochs": epochs, "seed": seed}
        changes = dict(set or {}) | {key: value for key, value in named.items() if value is not None}
        data = as_paths(annotations, "annotations"), as_paths(val, "val"), _joined(features)
        request = TrainingRequest(*data, model, as_text(preset), changes, run, overwrite, tensorboard, as_text(init))
        runs = []
        with self._running(**how) as context:
            for trained, cached in train(context, [request] if seeds is None else for_each_seed(request, list(seeds))):
                draw_learning_curves(trained)
                runs.append(Run(**run_status(trained), cached=cached))
        return next(iter(runs), None) if seeds is None else runs

    def evaluate(
        self,
        annotations: Paths,
        *,
        run: PathLike | None = None,
        zero_shot: bool = False,
        predictions: PathLike | None = None,
        by: Tracks = None,
        vlm: str | None = None,
        vlm_model: str | None = None,
        vlm_frames: int | None = None,
        features: Names = None,
        ties: Literal["hit", "miss"] | None = None,
        train_annotations: PathLike | None = None,
        shuffle_queries: bool = False,
        skip_missing: bool = False,
        write_predictions: PathLike | None = None,
        write_submission: PathLike | None = None,
        write_scores: PathLike | None = None,
        report: PathLike | None = None,
        **how: Unpack[How],
    ) -> Evaluation:
        """Score a run, zero-shot or a file of predictions against annotations."""
        _check_ties(ties)
        paths = predictions, train_annotations, write_predictions, write_submission, write_scores, report
        given, training, *outputs = (Path(path) if path else None for path in paths)
        with self._running(**how) as context:
            labels, files = as_paths(annotations, "annotations"), EvaluationFiles(*outputs)
            choice = model_choice(run, zero_shot, _joined(features), by)
            options = shuffle_queries, skip_missing, vlm_settings(vlm, vlm_model, vlm_frames)
            files.check([*labels, given, training])
            request = EvaluationRequest(
                labels, choice, given, ties, training, *options, files.submission, files.need_labels
            )
            evaluation, answered = evaluate(context, self._localizers, request)
            files.write(evaluation, answered)
            return evaluation

    def compare(
        self,
        runs: Paths,
        *,
        annotations: Paths,
        metric: Names = None,
        ties: Literal["hit", "miss"] | None = None,
        skip_missing: bool = False,
        report: Paths | None = None,
        **how: Unpack[How],
    ) -> Comparison:
        """Score runs beside zero-shot and the blind baselines. Runs that differ only in their seed are averaged."""
        _check_ties(ties)
        with self._running(**how) as context:
            names, labels = list(map(str, as_paths(runs, "runs"))), as_paths(annotations, "annotations")
            metrics = [metric] if isinstance(metric, str) else list(metric or USUAL_METRICS)
            check_reports(reports := as_paths(report, "report"))
            comparison = compare(context, self._localizers, names, labels, metrics, ties, skip_missing)
            write_reports(comparison, reports)
            return comparison

    @overload
    def localize(self, video: PathLike, query: str | None = None, **keywords: Any) -> Result: ...
    @overload
    def localize(self, video: PathLike, query: list[str] | tuple[str, ...], **keywords: Any) -> list[Result]: ...
    def localize(
        self,
        video: PathLike,
        query: str | Iterable[str] | None = None,
        *,
        image: PathLike | None = None,
        by: Tracks = None,
        top: int | None = None,
        all: bool = False,
        min_score: float | None = None,
        from_: float | None = None,
        to: float | None = None,
        run: PathLike | None = None,
        zero_shot: bool = False,
        vlm: str | None = None,
        vlm_model: str | None = None,
        vlm_frames: int | None = None,
        speech_model: str | None = None,
        language: str | None = None,
        frame_rate: float | None = None,
        **how: Any,
    ) -> Result | list[Result]:
        """Find a query or an `image` in a video file, or in an imported video by its name.

        A list of queries gets a list of results. `top` is 5 by default, and with `all` has no limit.
        """
        with self._running(frame_rate=frame_rate, **how) as context:
            asked = wanted(5, top, all, min_score, from_, to, vlm_settings(vlm, vlm_model, vlm_frames))
            queries, choice = queries_of(query, image, asked.vlm), model_choice(run, zero_shot, None, by, bool(image))
            if names_speech := bool(speech_model or language):
                remember_track_choice(context.workspace, TrackChoice(speech_model=speech_model, language=language))
            question = Question(queries, asked)
            opened = open_video(context, self._localizers, os.fspath(video), choice, question, names_speech)
            results = opened.localize(queries, asked)
        return results[0] if isinstance(query, str | None) else results

    @overload
    def search(self, query: str | None = None, **keywords: Any) -> SearchResult: ...
    @overload
    def search(self, query: list[str] | tuple[str, ...], **keywords: Any) -> list[SearchResult]: ...
    def search(
        self,
        query: str | Iterable[str] | None = None,
        *,
        videos: Paths | None = None,
        features: Names = None,
        image: PathLike | None = None,
        by: Tracks = None,
        top: int | None = None,
        all: bool = False,
        min_score: float | None = None,
        from_: float | None = None,
        to: float | None = None,
        run: PathLike | None = None,
        zero_shot: bool = False,
        vlm: str | None = None,
        vlm_model: str | None = None,
        vlm_frames: int | None = None,
        on_result: Callable[[SearchResult], object] | None = None,
        **how: Any,
    ) -> SearchResult | list[SearchResult]:
        """Find a query or an `image` in `videos`, or else in the whole library.

        A list of queries gets a list of results, and `on_result` is called with each as soon as it is known.
        `top` is 10 by default, and with `all` has no limit.
        """
        with self._running(**how) as context:
            asked = wanted(10, top, all, min_score, from_, to, vlm_settings(vlm, vlm_model, vlm_frames))
            queries, choice = (
                queries_of(query, image, asked.vlm),
                model_choice(run, zero_shot, _joined(features), by, bool(image)),
            )
            searcher = open_search(
                context, self._localizers, as_paths(videos, "videos"), choice, Question(queries, asked)
            )
            results = []
            for result in searcher.results(queries, asked):
                results.append(result)
                if on_result:
                    on_result(result)
        return results[0] if isinstance(query, str | None) else results

    def save(
        self,
        moments: Result | SearchResult | Match | Iterable[Result | SearchResult | Match],
        *,
        clip: PathLike | None = None,
        join: PathLike | None = None,
        export: PathLike | None = None,
        plot: PathLike | None = None,
        pad: float = 0.0,
        copy: bool = False,
        nearest: bool = False,
    ) -> list[str]:
        """Write results, or matches collected from several, as clips, one video, a table, a timeline or a plot.

        A result's moments that don't fit are left out, unless `nearest` is true. Returns the files' names.
        """
        clips, joined, exported, plotted = (Path(path) if path else None for path in (clip, join, export, plot))
        with self._running() as context:
            files = OutputFiles(
                clip=clips, plot=plotted, export=exported, join=joined, pad=pad, copy=copy, nearest=nearest
            )
            return files.write(context, list(moments) if isinstance(moments, Iterable) else [moments])

    def features(self, video: PathLike, *, features: Names = None, **how: Unpack[How]) -> Features:
        """A video's rows in the named feature set, extracted if need be; by default in the newest set that has it."""
        with self._running(**how) as context:
            file, finder = find_video(context, os.fspath(video)), FeatureFinder(context)
            name = _joined(features)
            found, failures = finder.ensure([named_features(context, name)] if name else finder.sets, [file])
            if (own := found.get(file.id)) is None or not own.duration_seconds:
                remedy = Remedy("Run {}, or {} with a stride.", Stage("extract"), Stage("import"))
                raise (
                    InputError(str(failures[0])) if failures else InputError(f"{video} has no timed features.", remedy)
                )
            timeline = own.load()
        return Features(own.feature_set.kind.id, timeline.rows, timeline.spans_seconds)

    def transcript(self, video: PathLike, *, by: TextTrack = "speech", **how: Unpack[How]) -> tuple[Cue, ...]:
        """What is said in a video, from its subtitles or recognised now; or with `by="text"`, what is on screen."""
        if by not in get_args(TextTrack):
            raise InputError(f"by is 'speech' or 'text', not {by!r}.")
        with self._running(**how) as context:
            return transcript(context, find_video(context, os.fspath(video)), by)[0].cues

    def library(self, *, forget: Paths | None = None) -> list[Folder]:
        """The folders that a search covers, after taking out those in `forget`. Their features are kept."""
        with self._running() as context:
            for folder in as_paths(forget, "forget"):
                Library(context).forget(folder)
            return Library(context).folders()

    def status(self) -> Status:
        """What each stage has done, without computing anything."""
        with self._running() as context:
            return workspace_status(context.workspace)

    def _searcher(self, videos: Sequence[VideoFile], **choice: Any) -> Searcher:
        """For the server, which keeps one while nothing changes. The keywords are those of `model_choice`."""
        with self._running() as context:
            return Searcher(FeatureFinder(context), self._localizers, model_choice(**choice), videos)

    @contextmanager
    def _running(self, **changes: Any) -> Iterator[Context]:
        with public_errors(as_python), SPARES.kept():
            self._context.workspace.manifest.refresh()
            yield replace(self._context, compute=changed_compute(self._context.compute, changes))


def _joined(features: Names) -> str | None:
    return features if isinstance(features, str | None) else JOINER.join(features) or None


def _check_ties(ties: str | None) -> None:
    if ties not in (None, "hit", "miss"):
        raise InputError(f"ties is 'hit' or 'miss', not {ties!r}.")
