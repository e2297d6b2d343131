"""`pipeline.Workspace`: every stage as a method. The command line and the server call these too."""

import logging
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack, get_args, overload

import numpy as np

from extractors.devices import resolve_device
from extractors.errors import Remedy, Stage, worded
from extractors.storage.atomic import write_bytes
from extractors.video import DecoderName
from grounding.annotations.predictions import format_predictions, read_predictions
from pipeline._output.destinations import check_destination, check_replaceable
from pipeline._output.report import write_report
from pipeline._output.runs import draw_learning_curves
from pipeline._wording import as_python
from workflows.answering.localizer import check_queries
from workflows.answering.results import Result, SearchResult
from workflows.answering.selection import Localizers, ModelChoice
from workflows.evaluate import Evaluation, EvaluationRequest, evaluate
from workflows.features.extraction.request import RecipeChoice, extract
from workflows.features.extraction.stage import Extraction
from workflows.features.finding import FeatureFinder, named_features
from workflows.features.importing import Import, import_features
from workflows.localize import find_video, open_video
from workflows.maintenance.folders import Folder, forget_folder, list_folders
from workflows.maintenance.status import Status, run_status, workspace_status
from workflows.search.searcher import open_search
from workflows.workspace.context import Compute, Context
from workflows.workspace.errors import InputError, public_errors
from workflows.workspace.folder import WorkspaceFolder
from workflows.workspace.progress import Progress

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


class _How(TypedDict, total=False):
    """The keywords with which one call departs from the workspace's."""

    device: str
    fast: bool
    weights: PathLike | None


@dataclass(frozen=True)
class ProgressUpdate:
    """How far a task such as "Extracting" has come."""

    task: str
    done: float
    total: float
    unit: str


@dataclass(frozen=True, eq=False)
class Features:
    """A video's (T, D) float32 rows, and the (T, 2) start and end that each covers."""

    # The feature set's id.
    name: str
    rows: np.ndarray
    spans_seconds: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Run:
    """A trained model. Its scores, and those of the baselines beside it, are None or empty without validation."""

    name: str
    model: str
    features: str
    checkpoint: str
    step: int
    training_pairs: int
    validation_pairs: int
    validation: dict[str, float] | None
    baselines: dict[str, dict[str, float]]
    lost_to_zero_shot: bool
    # Why it doesn't answer by default; None if it does.
    shortcoming: str | None
    # Whether it was finished before this call.
    cached: bool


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
            compute = _changed(Compute(), {"device": device, "fast": fast, "weights": weights})
            self._context = Context(WorkspaceFolder(path), compute, _Logged(progress))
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
        decoder: DecoderName = "auto",
        frame_rate: float | None = None,
        jobs: int | None = None,
        shard: tuple[int, int] | None = None,
        ray: str | None = None,
        retry_failed: bool = False,
        **how: Unpack[_How],
    ) -> Extraction:
        """Turn videos into features, skipping those that are done. A video that fails is listed, and raises nothing."""
        _check_positive(stride=stride, jobs=jobs)
        if decoder not in get_args(DecoderName):
            raise InputError(f"There is no decoder {decoder!r}. Choose from {', '.join(get_args(DecoderName))}.")
        if shard and not (len(shard) == 2 and 1 <= shard[0] <= shard[1]):
            raise InputError(f"shard is (K, N) with K from 1 to N, not {shard!r}.")
        more = {"decoder": decoder, "jobs": jobs, "ray_address": ray, "retry_failed": retry_failed}
        with self._running(frame_rate=frame_rate, **more, **how) as context:
            return extract(
                context, _paths(videos, "videos"), RecipeChoice(backbone, stride, layer, channel_order), shard
            )

    def import_features(
        self, source: PathLike, *, name: str | None = None, stride: float | None = None, recipe: PathLike | None = None
    ) -> Import:
        """Bring in features that were extracted elsewhere: an HDF5 file, or a folder of .npy or .npz files."""
        _check_positive(stride=stride)
        with self._running() as context:
            return import_features(context.workspace, Path(source), context.progress, name, stride, _text(recipe))

    def train(
        self,
        annotations: Paths | None = None,
        *,
        val: Paths | None = None,
        features: str | None = None,
        model: str | None = None,
        preset: PathLike | None = None,
        set: Mapping[str, Any] | None = None,
        glove: PathLike | None = None,
        epochs: int | None = None,
        seed: int | None = None,
        run: str | None = None,
        overwrite: bool = False,
        tensorboard: bool = False,
        **how: Unpack[_How],
    ) -> Run | None:
        """Train a model on annotations, or resume one. Under torchrun, all ranks but the first get None."""
        from workflows.training.plan import TrainingRequest
        from workflows.training.stage import train

        named = {"glove": _text(glove), "epochs": epochs, "seed": seed}
        changes = dict(set or {}) | {key: value for key, value in named.items() if value is not None}
        labels = _paths(annotations, "annotations"), _paths(val, "val")
        request = TrainingRequest(*labels, features, model, _text(preset), changes, run, overwrite, tensorboard)
        with self._running(**how) as context:
            if (trained := train(context, request)) is None:
                return None
            draw_learning_curves(trained[0])
            return Run(**run_status(trained[0]), cached=trained[1])

    def evaluate(
        self,
        annotations: Paths,
        *,
        run: PathLike | None = None,
        zero_shot: bool = False,
        predictions: PathLike | None = None,
        features: str | None = None,
        ties: Literal["hit", "miss"] | None = None,
        train_annotations: PathLike | None = None,
        shuffle_queries: bool = False,
        skip_missing: bool = False,
        write_predictions: PathLike | None = None,
        report: PathLike | None = None,
        **how: Unpack[_How],
    ) -> Evaluation:
        """Score a run, zero-shot or a file of predictions against annotations."""
        if ties not in (None, "hit", "miss"):
            raise InputError(f"ties is 'hit' or 'miss', not {ties!r}.")
        given, training, output = (
            Path(path) if path else None for path in (predictions, train_annotations, write_predictions)
        )
        labels, choice = _paths(annotations, "annotations"), ModelChoice(_text(run), zero_shot, features)
        with self._running(**how) as context:
            if report:
                check_destination(Path(report), (".html", ".htm"), "a report")
            if output and output.resolve() in [path.resolve() for path in (*labels, given, training) if path]:
                raise InputError(f"The predictions would replace {output}, which is an input.")
            if output:
                check_replaceable(output, read_predictions, "a predictions file")
            request = EvaluationRequest(labels, choice, given, ties, training, shuffle_queries, skip_missing)
            evaluation, dataset, answers = evaluate(context, self._localizers, request)
            if output:
                write_bytes(output, format_predictions((pair.row for pair in dataset.pairs), answers).encode())
            if report:
                write_report(evaluation, dataset, answers, Path(report))
            return evaluation

    @overload
    def localize(self, video: PathLike, query: str, **keywords: Any) -> Result: ...
    @overload
    def localize(self, video: PathLike, query: list[str] | tuple[str, ...], **keywords: Any) -> list[Result]: ...
    def localize(
        self,
        video: PathLike,
        query: str | Iterable[str],
        *,
        top: int = 5,
        run: PathLike | None = None,
        zero_shot: bool = False,
        frame_rate: float | None = None,
        **how: Any,
    ) -> Result | list[Result]:
        """Find a query in a video file, or an imported video by name. A list of queries gets a list of results."""
        with self._running(frame_rate=frame_rate, **how) as context:
            queries = check_queries([query] if isinstance(query, str) else query, top)
            opened = open_video(context, self._localizers, os.fspath(video), ModelChoice(_text(run), zero_shot))
            results = opened.localize(queries, top)
        return results[0] if isinstance(query, str) else results

    @overload
    def search(self, query: str, **keywords: Any) -> SearchResult: ...
    @overload
    def search(self, query: list[str] | tuple[str, ...], **keywords: Any) -> list[SearchResult]: ...
    def search(
        self,
        query: str | Iterable[str],
        *,
        videos: Paths | None = None,
        top: int = 10,
        run: PathLike | None = None,
        zero_shot: bool = False,
        features: str | None = None,
        **how: Any,
    ) -> SearchResult | list[SearchResult]:
        """Find a query in `videos`, or else in the whole library. A list of queries gets a list of results."""
        with self._running(**how) as context:
            queries = check_queries([query] if isinstance(query, str) else query, top)
            choice = ModelChoice(_text(run), zero_shot, features)
            results = open_search(context, self._localizers, _paths(videos, "videos"), choice).search(queries, top)
        return results[0] if isinstance(query, str) else results

    def features(self, video: PathLike, *, features: str | None = None, **how: Unpack[_How]) -> Features:
        """A video's rows in the named feature set, extracted if need be; by default in the newest set that has it."""
        with self._running(**how) as context:
            file, finder = find_video(context, os.fspath(video)), FeatureFinder(context)
            found, failures = finder.ensure([named_features(context, features)] if features else finder.sets, [file])
            if (own := found.get(file.id)) is None or not own.duration_seconds:
                remedy = Remedy("Run {}, or {} with a stride.", Stage("extract"), Stage("import"))
                raise (
                    InputError(str(failures[0])) if failures else InputError(f"{video} has no timed features.", remedy)
                )
            timeline = own.load()
        return Features(own.feature_set.kind.id, timeline.rows, timeline.spans_seconds)

    def library(self, *, forget: Paths | None = None) -> list[Folder]:
        """The folders that a search covers, after taking out those in `forget`. Their features are kept."""
        with self._running() as context:
            for folder in _paths(forget, "forget"):
                forget_folder(context, folder)
            return list_folders(context)

    def status(self) -> Status:
        """What each stage has done, without computing anything."""
        with self._running() as context:
            return workspace_status(context.workspace)

    @contextmanager
    def _running(self, **changes: Any) -> Iterator[Context]:
        with public_errors(as_python):
            self._context.workspace.manifest.refresh()
            yield replace(self._context, compute=_changed(self._context.compute, changes))


class _Logged(Progress):
    def __init__(self, callback: Callable[[ProgressUpdate], object] | None) -> None:
        self._callback = callback or (lambda update: None)

    def log(self, level: int, message: str, remedy: Remedy | None) -> None:
        logging.getLogger("pipeline").log(level, "%s", worded(message, remedy, as_python))

    @contextmanager
    def task(self, name: str, total: float, unit: str) -> Iterator[Callable[[float], None]]:
        done = 0.0

        def advance(amount: float) -> None:
            nonlocal done
            done += amount
            self._callback(ProgressUpdate(name, min(done, total), total, unit))

        advance(0)
        yield advance


def _changed(compute: Compute, changes: Mapping[str, Any]) -> Compute:
    compute = replace(compute, **changes)
    if compute.frame_rate is not None and not 0.001 <= compute.frame_rate <= 1000:
        raise InputError(f"A frame rate is from 0.001 to 1000 frames a second, not {compute.frame_rate:g}.")
    # A Ray cluster may have GPUs that this machine lacks.
    device = compute.device if compute.device == "auto" or compute.ray_address else resolve_device(compute.device)
    return replace(compute, device=device, weights=Path(compute.weights).absolute() if compute.weights else None)


def _check_positive(**numbers: float | None) -> None:
    for name, number in numbers.items():
        if number is not None and not 0 < number < math.inf:
            raise InputError(f"The {name} must be a number above 0, not {number:g}.")


def _paths(given: Paths | None, name: str) -> list[Path]:
    paths = [Path(given)] if isinstance(given, str | os.PathLike) else [Path(path) for path in given or ()]
    if given is not None and not paths:
        raise InputError(f"`{name}` is empty. Name a path, or leave it out.")
    return paths


def _text(path: PathLike | None) -> str | None:
    return None if path is None else os.fspath(path)
