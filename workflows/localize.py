"""The localize stage: one video, opened once for any number of queries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from extractors.errors import Option, Remedy, Stage
from grounding.samples import Timeline
from grounding.timecodes import format_clock
from workflows.answering.candidates import Stretch
from workflows.answering.coverage import with_coverage
from workflows.answering.evidence import ensure_texts, pictured_videos
from workflows.answering.first_look import FirstLook
from workflows.answering.localizer import Localizer
from workflows.answering.results import Result
from workflows.answering.selection import Localizers, ModelChoice, Selection, select_model
from workflows.answering.wanted import Question, Wanted
from workflows.extraction.finding import FeatureFinder
from workflows.extraction.picture import show_warnings
from workflows.extraction.tracks import unsearched_sound
from workflows.features.loading import VideoFeatures
from workflows.library.library import Library
from workflows.library.names import match_names
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.videos import VideoFile

_TRACK_NAMES = {"picture": "picture", "speech": "speech", "text": "on-screen text"}


@dataclass(frozen=True)
class OpenVideo:
    whole: Stretch
    localizer: Localizer
    passed_over: tuple[tuple[str, str], ...]

    def localize(self, queries: Sequence[str], wanted: Wanted) -> list[Result]:
        if wanted.within_seconds[0] >= self.whole.duration_seconds:
            raise InputError(f"{self.whole.video.path} ends at {format_clock(self.whole.duration_seconds)}.")
        asked = [(self.whole, query) for query in self.localizer.encode(queries)]
        results = (replace(each, passed_over=self.passed_over) for each in self.localizer.localize(asked, wanted))
        return [with_coverage(result, [self.whole.features] if self.whole.features else []) for result in results]


def open_video(
    context: Context,
    localizers: Localizers,
    name: str,
    choice: ModelChoice,
    question: Question | None = None,
    always_transcribe: bool = False,
) -> OpenVideo:
    """Given the `question`, fast mode may open a long video for that alone: in part, and without its speech."""
    video = find_video(context, name)
    Library(context).state_frame_rate([video])
    selection = (
        select_model(FeatureFinder(context), choice, [video]) if pictured_videos(context, choice, [video]) else None
    )
    localizer = localizers.get(context, selection, choice.image)
    # Asking about this very video is reason enough to try it again after a failure.
    context = replace(context, compute=replace(context.compute, retry_failed=True))
    every_shot = bool(localizer.model and localizer.model.ends_on_rows)
    partials = FirstLook(FeatureFinder(context), selection, localizer, [video]).features(question) if selection else {}
    features: VideoFeatures | None = partials.get(video.id)
    timeline = features.load() if features else None
    if selection and not features:
        features, timeline = _picture(context, selection, video, every_shot)
    texts, failures = ensure_texts(context, choice, [video], transcribe=always_transcribe or not partials)
    if partials and not choice.by and unsearched_sound(context, [video]):
        context.progress.say("The sound was not searched.", Remedy("{} transcribes it.", Option("by", "speech")))
    if not (features or texts.get(video.id)):
        lacks = " or ".join(_TRACK_NAMES[track] for track in sorted(choice.by or {"picture", "speech"}))
        raise InputError(str(failures[0]) if failures else f"{video.path} has no {lacks} to search.")
    for failure in failures:
        context.progress.warn(str(failure))
    whole = Stretch.of(video, features, timeline, [file.load() for file in texts.get(video.id, ())])
    if localizer.model and (warning := localizer.model.length_warning(whole.duration_seconds)):
        context.progress.warn(warning)
    return OpenVideo(whole, localizer, selection.passed_over if selection else ())


def find_video(context: Context, name: str) -> VideoFile:
    """`name` is a file, or the name of a video of the library or of an import."""
    path = Path(name)
    if path.is_file():
        file = str(path.parent.resolve() / path.name)
        videos, failures = Library(context).identify([file], join=False)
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
    for video in match_names([name] if path.name == name else [], Library(context).videos(also_outside=True)).values():
        context.progress.say(f"{name} is taken to mean {video.path}.")
        return video
    raise InputError(f"There is no file {name}, and the workspace knows no video of that name.")


def _picture(
    context: Context, selection: Selection, video: VideoFile, every_shot: bool
) -> tuple[VideoFeatures, Timeline]:
    """The video's rows, extracted if need be."""
    features = _features(FeatureFinder(context), selection, video)
    return features, features.load(every_shot)


def _features(finder: FeatureFinder, selection: Selection, video: VideoFile) -> VideoFeatures:
    for cached in finder.find(selection.sets, [video]).values():
        show_warnings(finder.context, video, cached.stored)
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
    return features
