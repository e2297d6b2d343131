"""One video, opened once for any number of queries."""

import errno
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from extractors.backbones import ensure_weights
from extractors.errors import ExtractorError
from extractors.recipe import Recipe
from extractors.video import DecoderProcess
from grounding.errors import GroundingError
from grounding.moments import Answer
from grounding.queries import clean_query
from grounding.samples import Sample, Timeline
from workflows.answering.models import (
    Answerer,
    RunAnswerer,
    ZeroShotAnswerer,
    can_zero_shot,
    choose_run,
    zero_shot_kind,
)
from workflows.answering.shot_boundaries import Cuts
from workflows.features.extraction.frame_rates import show_warnings, state_frame_rate
from workflows.features.extraction.stage import extract_videos
from workflows.features.loading import Source, imported_source, load_timeline
from workflows.features.store import FeatureKind, FeatureSet, feature_sets, imported_videos
from workflows.library.names import match_names
from workflows.library.scan import VideoFile, identify, known_videos
from workflows.runs.checkpoints import Run
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.folder import WorkspaceFolder

MOST_MOMENTS = 1000


@dataclass(frozen=True)
class Reply:
    query: str
    answer: Answer
    # The words that `answer.word_attention` refers to.
    tokens: tuple[str, ...]
    caveat: str | None


@dataclass(frozen=True)
class OpenVideo:
    name: str
    # None for imported features, and for a video whose file has gone.
    path: Path | None
    timeline: Timeline
    answerer: Answerer
    frame_rates: Mapping[str, float]

    def localize(self, queries: Sequence[str], top: int) -> list[Reply]:
        """A query that the model can't read at all gets no moments, and a caveat that says why."""
        queries, encoder = check_queries(queries, top), self.answerer.encoder
        readable = list(dict.fromkeys(query for query in queries if encoder.can_read(query)))
        samples = [Sample(self.timeline, query) for query in encoder.encode(readable)] if readable else []
        answers = dict(zip(readable, self.answerer.answer(samples, top), strict=True))
        if self._cuts:
            with DecoderProcess(frame_rates=self.frame_rates) as decoder:
                answers = {q: replace(a, moments=self._cuts.sharpen(a.moments, decoder)) for q, a in answers.items()}
        return [Reply(q, answers.get(q, Answer(())), tuple(encoder.tokens(q)), encoder.caveat(q)) for q in queries]

    @cached_property
    def _cuts(self) -> Cuts | None:
        return Cuts(self.path, self.timeline) if self.path and self.answerer.ends_on_rows else None


def check_queries(queries: Sequence[str], top: int) -> list[str]:
    if not 1 <= top <= MOST_MOMENTS:
        raise InputError(f"top must be from 1 to {MOST_MOMENTS}, not {top}.")
    try:
        return [clean_query(query) for query in queries]
    except GroundingError as error:
        raise InputError(f"Can't search for that: {error}. Describe the moment in a sentence.") from error


def open_video(context: Context, name: str, run_name: str | None = None, zero_shot: bool = False) -> OpenVideo:
    """`name` is a file, a video that the workspace knows, or a video's id in imported features."""
    imports = {} if Path(name).is_file() else _in_imports(context.workspace, name)
    video = _find_video(context, name, required=not imports)
    state_frame_rate(context, [video] if video else [])

    def imported_for(kind: FeatureKind) -> FeatureSet | None:
        return next((features for features in imports if features.kind.stands_in_for(kind)), None)

    def can_read(run: Run) -> bool:
        return imported_for(run.metadata.features) is not None or _can_get_rows(context, run, video)

    answerer: Answerer
    if run := choose_run(context, run_name, zero_shot, can_read):
        answerer = RunAnswerer(context, run)
    else:
        kinds = sorted((features.kind for features in imports), key=can_zero_shot, reverse=True)
        is_served = kinds and (can_zero_shot(kinds[0]) or video is None)
        answerer = ZeroShotAnswerer(context, kinds[0] if is_served else zero_shot_kind(context))

    if features := imported_for(answerer.kind):
        timeline = load_timeline(context, features, _imported_source(features, imports[features]))
    elif video is None:
        found = " and ".join(str(features.kind) for features in imports)
        raise InputError(f"{answerer.name} reads {answerer.kind}, and {name} is only in {found}.")
    else:
        timeline = video_timeline(context, raw_video_recipe(answerer), video)
    if caveat := answerer.caveat(timeline.duration_seconds):
        context.progress.say(f"Warning: {caveat}")
    path = Path(video.path) if video and Path(video.path).is_file() else None
    return OpenVideo(name, path, timeline, answerer, context.workspace.frame_rates())


def raw_video_recipe(answerer: Answerer) -> Recipe:
    if answerer.kind.recipe is None:
        raise InputError(
            f"{answerer.name} was trained on {answerer.kind}, so it can't read a raw video.\n"
            "Name a video of that import by its id, or use --zero-shot."
        )
    return answerer.kind.recipe


def video_timeline(context: Context, recipe: Recipe, video: VideoFile) -> Timeline:
    """The video's rows, extracted if need be; into a temporary folder where the workspace is read-only."""
    try:
        return _stored_timeline(context, recipe, video)
    except OSError as error:
        if error.errno not in (errno.EROFS, errno.EACCES, errno.EPERM):
            raise
    context.progress.say(f"The workspace {context.workspace.root} is read-only, so these features won't be kept.")
    compute = replace(context.compute, weights=context.compute.weights_for(context.workspace, recipe))
    with tempfile.TemporaryDirectory() as folder:
        return _stored_timeline(Context(WorkspaceFolder(folder), compute, context.progress), recipe, video)


def _stored_timeline(context: Context, recipe: Recipe, video: VideoFile) -> Timeline:
    features = FeatureSet(context.workspace, FeatureKind.of(recipe))
    if stored := features.find(video.id, context.compute.fast):
        show_warnings(context, video, stored)
    else:
        # Asking about this very video is reason enough to try it again.
        retrying = replace(context, compute=replace(context.compute, retry_failed=True))
        failed = extract_videos(retrying, recipe, [video]).failed
        if (stored := features.find(video.id, context.compute.fast)) is None:
            if not any(Path(video.path).is_relative_to(each) for each in context.workspace.recall_paths("sources")):
                # A wrong file, named once, must not fail every later search.
                context.workspace.manifest.record("scan", video.path, "removed")
            raise InputError(str(failed[0]))
    return load_timeline(context, features, Source(video, stored, stored.duration_seconds or 0.0))


def _find_video(context: Context, name: str, required: bool) -> VideoFile | None:
    path = Path(name)
    if path.is_dir() and required:
        raise InputError(f"{name} is a folder. To look through many videos: pipeline search QUERY --videos FOLDER")
    if path.is_file():
        videos, failures = identify(context.workspace, [str(path.parent.resolve() / path.name)], context.progress)
        if failures:
            raise InputError(str(failures[0]))
        return videos[0]
    # Only a bare name is looked up: a path that isn't there is a mistake, and another folder's video no answer to it.
    video = match_names([name], known_videos(context.workspace)).get(name) if path.name == name else None
    if video is None and required:
        raise InputError(f"There is no file {name}, and the workspace knows no video of that name.")
    if video:
        context.progress.say(f"{name} is taken to mean {video.path}.")
    return video


def _in_imports(workspace: WorkspaceFolder, name: str) -> dict[FeatureSet, VideoFile]:
    imports = [features for features in feature_sets(workspace) if features.kind.imported]
    matches = {features: match_names([name], imported_videos(features.stored())) for features in imports}
    return {features: match[name] for features, match in matches.items() if match}


def _imported_source(features: FeatureSet, video: VideoFile) -> Source:
    stored = features.find(video.id, fast=False)
    durations = features.workspace.recall(features.durations_choice) or {}
    if source := stored and imported_source(stored, durations.get(video.id)):
        return source
    raise InputError(
        f"Nothing tells how long {video.path} is, so its moments have no times.\n"
        "Import its features with --stride, or first train or evaluate with annotations that give its duration."
    )


def _can_get_rows(context: Context, run: Run, video: VideoFile | None) -> bool:
    recipe = run.metadata.features.recipe
    if recipe is None or video is None:
        return False
    if FeatureSet(context.workspace, FeatureKind.of(recipe)).find(video.id, context.compute.fast):
        return True
    try:
        ensure_weights(recipe, context.compute.weights_for(context.workspace, recipe))
    except ExtractorError as error:
        if context.compute.weights:
            raise
        context.progress.say(f"Passing over the run {run.metadata.name}, whose backbone is missing: {error}")
        return False
    return True
