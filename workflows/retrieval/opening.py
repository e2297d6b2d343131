"""Before any query: find the videos, select the model, and extract whatever it needs that is missing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from extractors.errors import Option, Remedy, Stage
from grounding.timed_text import TextTrack
from workflows.extraction.finding import FeatureFinder
from workflows.extraction.picture import show_warnings
from workflows.extraction.stage import NAME_VIDEOS
from workflows.extraction.tracks import (
    TrackChoice,
    TrackFile,
    ensure_tracks,
    extract_tracks,
    is_audio_only,
    remember_track_choice,
    remembered_tracks,
    unrecognised,
    unsearched_sound,
    with_picture,
)
from workflows.library.library import Library, file_at
from workflows.library.names import match_names
from workflows.options import SearchOptions
from workflows.retrieval.coarse_pass import CoarsePass
from workflows.retrieval.filters import is_excluded, searched
from workflows.retrieval.selection import Codebook, CodeRuns, Localizers, select_model
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.progress import counted, some_of
from workflows.workspace.videos import Failure, VideoFile

_TRACK_NAMES = {"picture": "picture", "speech": "speech", "text": "on-screen text"}


@dataclass(frozen=True)
class Opener:
    """Videos that have been found. One that `is_named` by itself has its files checked and its speech recognised."""

    finder: FeatureFinder
    localizers: Localizers
    videos: Sequence[VideoFile]
    options: SearchOptions
    unreadable: Sequence[Failure] = ()
    is_named: bool = False

    def narrowed(self, options: SearchOptions) -> "Opener":
        """Filtered before they are opened, so that nothing is extracted for the others."""
        passed = searched(self.finder.context, self.videos, options)
        unreadable = [each for each in self.unreadable if not is_excluded(each.video, options)]
        return replace(self, videos=passed, unreadable=unreadable, options=options.unfiltered())


def open_library(context: Context, localizers: Localizers, sources: Sequence[Path], options: SearchOptions) -> Opener:
    """The videos in `sources`, or else the library and the imports."""
    videos, unreadable = Library(context).add(sources) if sources else ([], Library(context).rescan())
    finder = FeatureFinder(context)
    videos = videos if sources else [*finder.library, *finder.only_imported()]
    return Opener(finder, localizers, videos, options, unreadable).narrowed(options)


def open_files(context: Context, localizers: Localizers, files: Sequence[Path], options: SearchOptions) -> Opener:
    """The videos in these files and folders, which are not added to the library."""
    library = Library(context)
    found, unlisted = library.files_in(files)
    videos, failures = library.identify(found)
    unreadable = [*unlisted, *failures]
    if not videos:
        raise InputError(f"`files` holds no video. {unreadable[0] if unreadable else ''}".strip())
    return Opener(FeatureFinder(context), localizers, videos, options, unreadable)


def open_video(context: Context, localizers: Localizers, name: str, options: SearchOptions) -> Opener:
    options.refuse_filters()
    video = find_video(context, name)
    Library(context).state_frame_rate([video])
    # Asking about this very video is reason enough to try it again after a failure.
    finder = FeatureFinder(replace(context, compute=replace(context.compute, retry_failed=True)))
    return Opener(finder, localizers, [video], options, is_named=True)


class OpenVideos:
    """For the queries that the runs in `knowing` know.

    Given the `queries`, fast mode may open a long video for those alone: in part, and without its speech.
    """

    def __init__(self, opener: Opener, knowing: CodeRuns, queries: Sequence[str] = ()) -> None:
        finder, videos, options = opener.finder, opener.videos, opener.options
        unreadable, is_named = opener.unreadable, opener.is_named
        if not videos:
            cause = f"The workspace has no videos yet. {unreadable[0] if unreadable else ''}"
            raise InputError(cause.strip(), NAME_VIDEOS)
        context = self.context = finder.context
        pictured = pictured_videos(context, options, videos)
        selection = select_model(finder, options, pictured, not is_named, knowing) if pictured else None
        self.selection = selection
        self.passed_over = selection.passed_over if selection else ()
        self.localizer = opener.localizers.get(context, selection, bool(options.image))

        in_part = (
            CoarsePass(finder, selection, self.localizer, pictured).features(queries, options) if selection else {}
        )
        rest = [video for video in pictured if video.id not in in_part]
        for cached in finder.find(selection.sets, rest).values() if selection and is_named else ():
            show_warnings(context, videos[0], cached.stored)
        found, failed = finder.ensure(selection.sets, rest, verify=is_named) if selection else ({}, [])
        # By video id, what can be searched.
        self.features = {id_: own for id_, own in (found | in_part).items() if own.duration_seconds}
        transcribe = bool(context.track_choice) or (is_named and not in_part)
        texts, failed_texts = ensure_texts(context, options, videos, transcribe)
        self.texts = {id_: own for id_, own in texts.items() if own}
        self.covered = {
            video.id: video for video in reversed(videos) if video.id in self.features or video.id in self.texts
        }
        self.files = videos

        self.failed = tuple({failure.video: failure for failure in (*failed_texts, *unreadable, *failed)}.values())
        reasons: dict[str, tuple[str, Remedy | None]] = {each.video: (each.error, None) for each in self.failed}
        for video in pictured:
            if selection and video.id not in self.features:
                reasons.setdefault(video.path, _untimed(video) if video.id in found else selection.why_not(video))
        if is_named and pictured and not self.features:
            raise InputError(*((str(failed[0]), None) if failed else reasons[videos[0].path]))
        lacks = " or ".join(_TRACK_NAMES[track] for track in sorted(options.by or ("picture", "speech")))
        uncovered = [video for video in videos if video.id not in self.covered]
        for track in cast(list[TextTrack], sorted({*(options.by or ["speech"])} - {"picture"})):
            for video in unrecognised(context, uncovered, track):
                cause = f"The {_TRACK_NAMES[track]} of {video.path} has not been recognised yet."
                reasons.setdefault(video.path, (cause, Remedy("{} does it.", Stage("extract", Option(track, True)))))
        for video in uncovered:
            reasons.setdefault(video.path, (f"{video.path} has no {lacks} to search.", None))
        self.left_out = tuple(Failure(path, reason) for path, (reason, _) in reasons.items())
        if not self.covered:
            start = "" if is_named else f"No video can be searched with {self.localizer.name}. "
            raise InputError(f"{start}{self.left_out[0]}", reasons[self.left_out[0].video][1])

        files = [video for video in videos if video.file and "speech" in options.tracks and (in_part or not is_named)]
        self.unsearched_sound = len(unsearched_sound(context, files)) if files else 0
        self._tell_what_is_missing(is_named)

    def _tell_what_is_missing(self, is_named: bool) -> None:
        progress, model = self.context.progress, self.localizer.model
        if is_named:
            for failure in self.failed:
                progress.warn(str(failure))
            for own in self.features.values():
                if model and (warning := model.length_warning(own.duration_seconds)):
                    progress.warn(warning)
            if self.unsearched_sound:
                progress.say("The sound was not searched.", Remedy("{} transcribes it.", Option("by", "speech")))
            return
        if gone := [own.video.path for own in self.features.values() if not (own.video.only_named or own.video.file)]:
            progress.warn(
                f"Searched by their features, though the files have moved or gone: {some_of(gone)}.",
                Remedy("Plug their drive in, or name their new folder with {}.", Option("videos")),
            )
        if self.unsearched_sound:
            progress.say(
                f"The sound of {counted(self.unsearched_sound, 'video')} can't be searched yet.",
                Remedy("{} transcribes it.", Stage("extract", Option("speech", True))),
            )


def prepare_library(
    context: Context, localizers: Localizers, options: SearchOptions, tracks: TrackChoice
) -> tuple[Counter[str], list[Failure]]:
    """Extract the picture for the model that a search would take, or else only the `tracks` that are switched on."""
    if only_tracks := tracks.speech or tracks.text:
        remember_track_choice(context.workspace, tracks)
    Library(context).rescan()
    finder = FeatureFinder(context)
    if only_tracks:
        counts, failures = extract_tracks(context, finder.library)
        return Counter(counts), failures
    videos = with_picture(context, finder.library)
    if code_runs := Codebook(context.workspace, options).runs:
        finder.ensure(select_model(finder, options, videos, True, code_runs).sets, videos, verify=False)
    selection = select_model(finder, options, videos, for_search=True)
    CoarsePass(finder, selection, localizers.get(context, selection), videos).make_searchable()
    found, failures = finder.ensure(selection.sets, videos, verify=False)
    failed = {failure.video for failure in failures}
    counts, failed_texts = extract_tracks(context, [video for video in finder.library if video.path not in failed])
    for failure in failed_texts:
        context.progress.warn(str(failure))
    return Counter(counts | {"picture": len({video.id for video in videos if video.file} & found.keys())}), failures


def find_video(context: Context, name: str) -> VideoFile:
    """`name` is a file, or the name of a video of the library or of an import."""
    if file := file_at(path := Path(name)):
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


def pictured_videos(context: Context, options: SearchOptions, videos: Sequence[VideoFile]) -> Sequence[VideoFile]:
    """The videos whose picture is to be searched. An audio file that is named alone needn't be in the library."""
    if "picture" not in options.tracks or (len(videos) == 1 and is_audio_only(context, videos[0])):
        return []
    return with_picture(context, videos)


def ensure_texts(
    context: Context, options: SearchOptions, videos: Sequence[VideoFile], transcribe: bool = False
) -> tuple[dict[str, list[TrackFile]], list[Failure]]:
    """By video id, the chosen text tracks.

    Recognising them is slow, so it is done for a track that was named or that the workspace has switched on, and for
    speech with `transcribe`.
    """
    tracks, files = cast(set[TextTrack], options.tracks - {"picture"}), [each for each in videos if not each.only_named]
    if not (tracks and files):
        return {}, []
    recognise = {*(options.by or ()), *remembered_tracks(context.workspace), *["speech"] * transcribe}
    return ensure_tracks(context, files, tracks, tracks & recognise)


def _untimed(video: VideoFile) -> tuple[str, Remedy]:
    remedy = Remedy(
        "Import it with {}, or first train or evaluate with labels that give its duration.", Option("stride")
    )
    return f"Nothing tells how long {video.path} is, so its moments have no times.", remedy
