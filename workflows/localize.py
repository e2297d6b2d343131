"""The localize stage: one video, opened once for any number of queries."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from extractors.errors import Option, Remedy, Stage
from workflows.answering.candidates import Stretch
from workflows.answering.localizer import Localizer, check_queries
from workflows.answering.results import Result
from workflows.answering.selection import Localizers, ModelChoice, Selection, select_model
from workflows.features.extraction.frame_rates import show_warnings, state_frame_rate
from workflows.features.finding import FeatureFinder
from workflows.features.store import library_videos
from workflows.library.names import match_names
from workflows.library.scan import VideoFile, identify
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError, is_read_only
from workflows.workspace.folder import WorkspaceFolder


@dataclass(frozen=True)
class OpenVideo:
    whole: Stretch
    localizer: Localizer
    selection: Selection

    def localize(self, queries: Sequence[str], top: int) -> list[Result]:
        asked = [(self.whole, query) for query in self.localizer.encode(check_queries(queries, top))]
        return [replace(each, passed_over=self.selection.passed_over) for each in self.localizer.localize(asked, top)]


def open_video(context: Context, localizers: Localizers, name: str, choice: ModelChoice) -> OpenVideo:
    video = find_video(context, name)
    state_frame_rate(context, [video])
    finder = FeatureFinder(context)
    selection = select_model(finder, choice, [video])
    localizer = localizers.get(context, selection)
    try:
        whole = _whole_video(finder, selection, video)
    except OSError as error:
        if not (is_read_only(error) and (recipe := selection.kind.recipe)):
            raise
        context.progress.warn(f"The workspace {context.workspace.root} is read-only, so these features won't be kept.")
        compute = replace(context.compute, weights=context.compute.weights_for(context.workspace, recipe))
        with tempfile.TemporaryDirectory() as folder:
            finder = FeatureFinder(Context(WorkspaceFolder(folder), compute, context.progress))
            whole = _whole_video(finder, replace(selection, sets=finder.readable_as(selection.kind)), video)
    if warning := localizer.model.length_warning(whole.timeline.duration_seconds):
        context.progress.warn(warning)
    return OpenVideo(whole, localizer, selection)


def find_video(context: Context, name: str) -> VideoFile:
    """`name` is a file, or the name of a video of the library or of an import."""
    path = Path(name)
    if path.is_file():
        file = str(path.parent.resolve() / path.name)
        videos, failures = identify(context.workspace, [file], context.progress, join=False)
        if failures:
            raise InputError(str(failures[0]))
        return videos[0]
    finder = FeatureFinder(context)
    for imported in finder.find(finder.imports, [VideoFile.named(name)]).values():
        return imported.video
    if path.is_dir():
        remedy = Remedy("To look through many videos, use {}.", Stage("search", Option("videos", name)))
        raise InputError(f"{name} is a folder.", remedy)
    # Only a bare name is looked up: a path that isn't there is a mistake, and another folder's video no answer to it.
    for video in match_names([name] if path.name == name else [], library_videos(context, also_outside=True)).values():
        context.progress.say(f"{name} is taken to mean {video.path}.")
        return video
    raise InputError(f"There is no file {name}, and the workspace knows no video of that name.")


def _whole_video(finder: FeatureFinder, selection: Selection, video: VideoFile) -> Stretch:
    context = finder.context
    for cached in finder.find(selection.sets, [video]).values():
        show_warnings(context, video, cached.stored)
    # Asking about this very video is reason enough to try it again after a failure.
    finder.context = replace(context, compute=replace(context.compute, retry_failed=True))
    found, failures = finder.ensure(selection.sets, [video])
    if failures:
        raise InputError(str(failures[0]))
    if (features := found.get(video.id)) is None:
        raise InputError(*selection.why_not(video))
    if not features.duration_seconds:
        raise InputError(
            f"Nothing tells how long {video.path} is, so its moments have no times.",
            Remedy(
                "Import it with {}, or first train or evaluate with labels that give its duration.", Option("stride")
            ),
        )
    return Stretch(features, features.load())
