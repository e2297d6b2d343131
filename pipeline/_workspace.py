"""`pipeline.Workspace`: every stage as a method. The command line and the server call these too."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack, get_args, overload

from extractors.errors import Option, Remedy
from extractors.video import DecoderName
from extractors.video.spares import SPARES
from grounding.timed_text import TextTrack
from pipeline._keywords import (
    ComputeKeywords,
    Names,
    PathLike,
    Paths,
    as_path,
    as_paths,
    as_text,
    changed_compute,
    check_positive,
    joined,
    search_options,
)
from pipeline._output.coding import prepare_folder, write_coding
from pipeline._output.comparison import check_reports, write_reports
from pipeline._output.evaluation_files import EvaluationFiles
from pipeline._output.files import Answer, OutputFiles
from pipeline._output.runs import draw_learning_curves
from pipeline._output.tables import check_outputs, read_matches
from pipeline._output.verdicts import take_verdicts
from pipeline._progress import LoggedProgress, ProgressUpdate
from pipeline._results import Cut, OpenVideo, Run, RunState, Transcript
from pipeline._wording import as_python
from workflows.browsing.features import Features, video_features
from workflows.browsing.media import Media
from workflows.browsing.overview import Overview, remove_run
from workflows.browsing.training_needs import TrainingNeeds, training_needs
from workflows.browsing.video_states import LibraryState
from workflows.browsing.watching import WatchedLibrary, add_sources
from workflows.coding import Coding, code_videos
from workflows.evaluate.compare import USUAL_METRICS, Comparison, compare
from workflows.evaluate.stage import Evaluation, EvaluationRequest, evaluate
from workflows.export import Export, export_features
from workflows.extraction.picture import Extraction
from workflows.extraction.stage import RecipeChoice, extract
from workflows.extraction.tracks import TrackChoice, transcript, with_track_choice
from workflows.features.importing import Import, import_features
from workflows.library.labels import Label, Labels, edit_labels
from workflows.library.library import Folder, Library
from workflows.maintenance.clean import Removal, clean
from workflows.maintenance.status import Status, run_status, workspace_status
from workflows.options import SearchOptions
from workflows.retrieval.opening import find_video, open_files, open_library, open_video, prepare_library
from workflows.retrieval.results import Result, SearchResult
from workflows.retrieval.searcher import Ask, Searcher, Searchers, T, checked_queries
from workflows.retrieval.selection import Localizers
from workflows.workspace.context import ComputeOptions, Context
from workflows.workspace.errors import InputError, public_errors
from workflows.workspace.folder import WorkspaceFolder
from workflows.workspace.progress import Progress
from workflows.workspace.videos import Failure

if TYPE_CHECKING:
    from workflows.calibrate import Calibration

_MOMENTS_IN_A_VIDEO = 5


class Workspace:
    """A folder of features and runs, which keeps its models loaded between calls. Use it from one thread at a time.

    Keywords mean what the commands' flags do. Each method that computes also takes `device`, `fast` and `weights`.

    Args:
        path: By default PIPELINE_WORKSPACE, or else ./.pipeline. It is made when something is first stored.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        fast: Accept quicker, slightly less exact features.
        weights: The backbone's file, in place of a download.
        progress: Called with a `ProgressUpdate` as long work goes on. Messages go to the logger "pipeline".
        extract: If false, a query extracts nothing, and covers only the videos that have features.
    """

    def __init__(
        self,
        path: PathLike | None = None,
        *,
        device: str = "auto",
        fast: bool = False,
        weights: PathLike | None = None,
        progress: Callable[[ProgressUpdate], object] | Progress | None = None,
        extract: bool = True,
    ) -> None:
        with public_errors(as_python):
            compute = changed_compute(
                ComputeOptions(may_extract=extract), {"device": device, "fast": fast, "weights": weights}
            )
            shown = progress if isinstance(progress, Progress) else LoggedProgress(progress)
            self._context = Context(WorkspaceFolder(path), compute, shown)
        self._localizers = Localizers()

    @property
    def path(self) -> Path:
        return self._context.workspace.root

    def create(self) -> None:
        """Make the folder now."""
        with public_errors(as_python):
            self._context.workspace.create()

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
        **compute: Unpack[ComputeKeywords],
    ) -> Extraction:
        """Turn videos into features, skipping those that are done. A video that fails is listed, and raises nothing."""
        check_positive(stride=stride, jobs=jobs)
        if decoder not in get_args(DecoderName):
            raise InputError(f"There is no decoder {decoder!r}. Choose from {', '.join(get_args(DecoderName))}.")
        if shard and not (len(shard) == 2 and 1 <= shard[0] <= shard[1]):
            raise InputError(f"shard is (K, N) with K from 1 to N, not {shard!r}.")
        more = {"decoder": decoder, "jobs": jobs, "ray_address": ray, "retry_failed": retry_failed}
        with self._running(frame_rate=frame_rate, **more, **compute) as context:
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
        **compute: Unpack[ComputeKeywords],
    ) -> Export:
        """Write a feature set under the videos' names, to a new HDF5 file or a new folder of .npz files."""
        check_positive(clips=clips, stride=stride)
        with self._running(**compute) as context:
            return export_features(context, Path(destination), joined(features), clips, stride, key)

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
        **compute: Any,
    ) -> Run | list[Run] | None:
        """Train a model on annotations, or resume one. With `seeds`, a list of runs.

        Under torchrun, all ranks but the first get None, or an empty list.
        """
        from workflows.training.plan import TrainingRequest
        from workflows.training.stage import for_each_seed, train

        named = {"glove": as_text(glove), "epochs": epochs, "seed": seed}
        changes = dict(set or {}) | {key: value for key, value in named.items() if value is not None}
        data = as_paths(annotations, "annotations"), as_paths(val, "val"), joined(features)
        request = TrainingRequest(*data, model, as_text(preset), changes, run, overwrite, tensorboard, as_text(init))
        runs = []
        with self._running(**compute) as context:
            take_verdicts(context)
            if data[0] and (own := context.workspace.labels).is_file() and own not in map(Path.resolve, data[0]):
                context.progress.say(
                    f"{own} is left out.", Remedy("Without {}, it is read too.", Option("annotations"))
                )
            for trained, cached in train(context, [request] if seeds is None else for_each_seed(request, list(seeds))):
                draw_learning_curves(trained)
                sentences = Run(**run_status(part), cached=cached) if (part := trained.sentences) else None
                runs.append(Run(**run_status(trained), sentences=sentences, cached=cached))
        return next(iter(runs), None) if seeds is None else runs

    def evaluate(
        self,
        annotations: Paths,
        *,
        predictions: PathLike | None = None,
        ties: Literal["hit", "miss"] | None = None,
        train_annotations: PathLike | None = None,
        shuffle_queries: bool = False,
        skip_missing: bool = False,
        write_predictions: PathLike | None = None,
        write_submission: PathLike | None = None,
        write_scores: PathLike | None = None,
        report: PathLike | None = None,
        **keywords: Any,
    ) -> Evaluation:
        """Score a run, zero-shot or a file of predictions against annotations. Search options choose the model."""
        _check_ties(ties)
        paths = predictions, train_annotations, write_predictions, write_submission, write_scores, report
        given, training, *outputs = map(as_path, paths)
        with self._searching(keywords) as (context, options):
            options.refuse_filters()
            labels, files = as_paths(annotations, "annotations"), EvaluationFiles(*outputs)
            files.check([*labels, given, training])
            request = EvaluationRequest(
                labels,
                options,
                given,
                ties,
                training,
                shuffle_queries,
                skip_missing,
                files.submission,
                files.need_labels,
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
        **compute: Unpack[ComputeKeywords],
    ) -> Comparison:
        """Score runs beside zero-shot and the blind baselines. Runs that differ only in their seed are averaged."""
        _check_ties(ties)
        with self._running(**compute) as context:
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
        speech_model: str | None = None,
        language: str | None = None,
        **keywords: Any,
    ) -> Result | list[Result]:
        """Find a query or an `image` in a video file, or in an imported video by its name.

        The keywords are the fields of `SearchOptions`, and `frame_rate`. A list of queries gets a list of results.
        """
        with self._searching(keywords) as (context, options):
            options = options if options.all or options.top is not None else replace(options, top=_MOMENTS_IN_A_VIDEO)
            queries = checked_queries(query, options)
            context = with_track_choice(context, TrackChoice(speech_model=speech_model, language=language))
            searchers = Searchers(open_video(context, self._localizers, os.fspath(video), options))
            results = list(searchers.answer(Searcher.localize, queries, options, only_these=True))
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
        on_result: Callable[[SearchResult], object] = lambda result: None,
        **keywords: Any,
    ) -> SearchResult | list[SearchResult]:
        """Find a query or an `image` in `videos`, or else in the whole library.

        The keywords are the fields of `SearchOptions`. A list of queries gets a list of results, and `on_result` is
        called with each as soon as it is known.
        """
        with self._searching(keywords) as (context, options):
            queries, results = checked_queries(query, options), []
            opener = open_library(context, self._localizers, as_paths(videos, "videos"), options)
            for result in Searchers(opener).answer(Searcher.search, queries, opener.options, only_these=True):
                on_result(result)
                results.append(result)
        return results[0] if isinstance(query, str | None) else results

    def code(
        self,
        codes: Names = None,
        *,
        videos: Paths | None = None,
        video: PathLike | None = None,
        out: PathLike | None = None,
        elan: bool = False,
        boris: bool = False,
        to_check: int = 100,
        **keywords: Any,
    ) -> Coding:
        """Every occurrence of each code or sentence, in one `video`, in `videos`, or else in the whole library.

        By default the codes are those of the newest run that has any. With `out`, the tables are written there.
        """
        with self._searching(keywords | {"by": "picture"}) as (context, options):
            texts = [] if codes is None else checked_queries(codes, options)
            if out is not None:
                prepare_folder(context, Path(out))
            opener = (
                open_library(context, self._localizers, as_paths(videos, "videos"), options)
                if video is None
                else open_video(context, self._localizers, os.fspath(video), options)
            )
            coding = code_videos(opener, texts, options, to_check)
            return coding if out is None else write_coding(context, coding, Path(out), elan, boris)

    def open(self, video: PathLike, **keywords: Any) -> OpenVideo:
        """Read a video once for any number of queries. The keywords choose the model and the tracks."""
        with self._searching(keywords) as (context, options):
            searchers = Searchers(open_video(context, self._localizers, os.fspath(video), options))
            duration = searchers.get(searchers.codebook.runs).whole.duration_seconds
        return OpenVideo(duration, self._asking(searchers, Searcher.localize, keywords))

    def searcher(self, files: Paths, **keywords: Any) -> Callable[..., SearchResult]:
        """A function that takes one query and searches these files and folders, which are opened once.

        It notices no later changes. The keywords choose the model and the tracks, and a call may add others.
        """
        with self._searching(keywords) as (context, options):
            searchers = Searchers(open_files(context, self._localizers, as_paths(files, "files"), options))
            searchers.get(searchers.codebook.runs)
            return self._asking(searchers, Searcher.search, keywords)

    def prepare(
        self, *, speech: bool = False, text: bool = False, **keywords: Any
    ) -> tuple[Counter[str], list[Failure]]:
        """Extract what a search of the library would lack, also for videos that failed before.

        With `speech` or `text`, only those are recognised, and switched on. Returns how many videos have each source
        ("picture", or as in `Extraction.tracks`), and the failures.
        """
        with self._searching({"retry_failed": True} | keywords) as (context, options):
            return prepare_library(context, self._localizers, options, TrackChoice(speech or None, text or None))

    def save(
        self,
        moments: Answer | Iterable[Answer],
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
        with self._running() as context:
            results = list(moments) if isinstance(moments, Iterable) else [moments]
            if not all(isinstance(each, Answer) for each in results):
                raise InputError("Give results, or their `matches`. A `Moment` alone doesn't name its video.")
            files = OutputFiles(as_path(clip), as_path(plot), as_path(export), as_path(join), pad, copy, nearest)
            return files.write(context, results)

    def cut(
        self,
        tables: Paths,
        *,
        clip: PathLike | None = None,
        join: PathLike | None = None,
        export: PathLike | None = None,
        pad: float = 0.0,
        copy: bool = False,
    ) -> Cut:
        """Write the moments of exported tables, or of any annotation files, as `save` does."""
        with self._running() as context:
            paths = as_paths(tables, "tables")
            check_outputs(paths, as_path(clip), as_path(join), as_path(export))
            matches = read_matches(context, paths)
        files = self.save(matches, clip=clip, join=join, export=export, pad=pad, copy=copy)
        return Cut(len(matches), len({match.video for match in matches}), files)

    def calibrate(
        self, annotations: Paths, *, features: Names = None, afresh: bool = False, **compute: Unpack[ComputeKeywords]
    ) -> "Calibration":
        """Fit zero-shot's constants to labels, for this workspace and backbone."""
        from workflows.calibrate import calibrate

        with self._running(**compute) as context:
            return calibrate(context, as_paths(annotations, "annotations"), joined(features), afresh)

    def labels(self, *, add: Label | Iterable[Label] = (), remove: Label | Iterable[Label] = ()) -> list[Label]:
        """The labels in the workspace's own table, which the page also edits, after these changes."""
        added, removed = ([each] if isinstance(each, Label) else list(each) for each in (add, remove))
        with self._running() as context:
            return edit_labels(context, [(label, find_video(context, label.video)) for label in added], removed)

    def label_file(self) -> Labels:
        """The same table, to `read` with its bad rows, or to change in place within `editing`."""
        return Labels(self._context.workspace)

    def training_needs(self) -> TrainingNeeds:
        """Whether `train()` has labels to learn from, and enough of them to validate."""
        with self._running() as context:
            return training_needs(context, self.watch())

    def runs(self, *, remove: str | None = None) -> list[RunState]:
        """The runs, newest first, after deleting the one named in `remove` for good."""
        with self._running() as context:
            if remove is not None:
                remove_run(context.workspace, remove)
            return [RunState(**run) for run in self._overview.runs()]

    def features(self, video: PathLike, *, features: Names = None, **compute: Unpack[ComputeKeywords]) -> Features:
        """A video's rows in the named feature set, extracted if need be; by default in the newest set that has it."""
        with self._running(**compute) as context:
            return video_features(context, os.fspath(video), joined(features))

    def transcript(
        self,
        video: PathLike,
        *,
        by: TextTrack = "speech",
        speech_model: str | None = None,
        language: str | None = None,
        **compute: Unpack[ComputeKeywords],
    ) -> Transcript:
        """What is said in a video, from its subtitles or recognised now; or with `by="text"`, what is on screen."""
        if by not in get_args(TextTrack):
            raise InputError(f"by is 'speech' or 'text', not {by!r}.")
        with self._running(**compute) as context:
            file = find_video(context, os.fspath(video))
            context = with_track_choice(context, TrackChoice(speech_model=speech_model, language=language))
            timed, source = transcript(context, file, by)
        cues = Transcript(timed.cues)
        cues.video, cues.source = file.path, source
        return cues

    def library(self, *, add: Paths | None = None, forget: Paths | None = None) -> list[Folder]:
        """The folders that a search covers, after these changes, which neither extract nor remove features."""
        with self._running() as context:
            if added := as_paths(add, "add"):
                add_sources(context, added)
            for folder in as_paths(forget, "forget"):
                Library(context).forget(folder)
            return Library(context).folders()

    def videos(self, *, rescan: bool = True, open_new: bool = True, **keywords: Any) -> LibraryState:
        """The videos that pass the filters, each with its state for the model that a search would take.

        Without `rescan`, as last seen. Without `open_new`, a file that no stage has read has no length or date yet.
        """
        with self._searching(keywords) as (context, options):
            return self._overview.videos(context, options, rescan, open_new)

    def watch(self) -> WatchedLibrary:
        """The library's videos by id, for a program that stays open while their files change."""
        with public_errors(as_python):
            return self._overview.library

    def media(self) -> Media:
        """Thumbnails and playable files of the videos that `watch` gives. Close it afterwards."""
        return Media(self._context.workspace)

    def status(self) -> Status:
        """What each stage has done, without computing anything."""
        with self._running() as context:
            return workspace_status(context.workspace)

    def clean(
        self, *, unused: bool = False, caches: bool = False, features: Names = None, dry_run: bool = False
    ) -> list[Removal]:
        """Remove what stopped commands left behind, and on request more. Labels and checkpoints always stay."""
        with self._running() as context:
            return clean(
                context, unused, caches, [features] if isinstance(features, str) else list(features or ()), dry_run
            )

    @cached_property
    def _overview(self) -> Overview:
        return Overview(self._context)

    def _asking(self, searchers: Searchers, ask: Ask[T], keywords: dict[str, Any]) -> Callable[..., T]:
        def answer(query: str | None = None, **more: Any) -> T:
            with self._searching(keywords | more) as (_, options):
                (result,) = searchers.answer(ask, checked_queries(query, options), options)
            return result

        return answer

    @contextmanager
    def _searching(self, keywords: Mapping[str, Any]) -> Iterator[tuple[Context, SearchOptions]]:
        with public_errors(as_python):
            options, compute = search_options(keywords)
        with self._running(**compute) as context:
            yield context, options

    @contextmanager
    def _running(self, **changes: Any) -> Iterator[Context]:
        with public_errors(as_python), SPARES.kept():
            self._context.workspace.manifest.refresh()
            yield replace(self._context, compute=changed_compute(self._context.compute, changes))


def _check_ties(ties: str | None) -> None:
    if ties not in (None, "hit", "miss"):
        raise InputError(f"ties is 'hit' or 'miss', not {ties!r}.")
