"""Each video's state for one model: ready, waiting, or failed and why."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import mode
from typing import Literal

from extractors.video.formats import AUDIO_SUFFIXES
from workflows.browsing.watching import Listing
from workflows.extraction.misread import drop_misread
from workflows.extraction.tracks import stored_tracks, unsearched_sound, with_picture
from workflows.extraction.tracks.registry import track_sets
from workflows.extraction.tracks.store import TrackSet
from workflows.extraction.tracks.subtitles import STREAMS, ensure_streams, recording_times
from workflows.features.loading import VideoFeatures
from workflows.features.partial import PartialStore
from workflows.features.store import key_of
from workflows.library.library import Folder
from workflows.options import SearchOptions
from workflows.retrieval.filters import filtered
from workflows.retrieval.selection import Selection
from workflows.workspace.context import Context
from workflows.workspace.videos import Failure, VideoFile, suffix_of

_ONLY_SOUND = "It has only sound, and can be searched once it is transcribed."


@dataclass(frozen=True, kw_only=True)
class VideoState:
    id: str
    name: str
    path: str
    # The local time, as 2024-05-31T18:00:00: the container's, or else that of the file's last change.
    recorded: str | None
    # Those that a search reads as they are now.
    tracks: list[str]
    # Whether it has the features that the model reads.
    ready: bool
    state: Literal["ready", "waiting", "failed"]
    # Why it failed, or waits for something else than extraction.
    reason: str | None
    # What was amiss when it was extracted, such as a missing end.
    warning: str | None
    duration: float | None
    # Whether it waits for its full pass, and has had a coarse one.
    partial: bool
    # The names of further files with its content, and if it was uploaded, those of its file and its subtitles.
    copies: list[str]
    uploaded: list[str]


@dataclass(frozen=True, kw_only=True)
class LibraryState:
    model: str
    # The model's name if it is a run, and the id of the feature set that serves most of the ready videos.
    run: str | None
    features: str | None
    videos: list[VideoState]
    # Empty files, and files and folders that can't be opened.
    unreadable: list[Failure]
    # Folders that had videos, and are now missing or empty.
    unreachable: list[Folder]
    # How many videos have sound and no transcript yet, and how many videos' on-screen text has not been read.
    unsearched_sound: int
    unread_text: int


def describe_library(
    context: Context,
    listing: Listing,
    selection: Selection,
    ready: Mapping[str, VideoFeatures],
    options: SearchOptions,
    open_new: bool,
) -> LibraryState:
    files = [replace(listing.videos[id_], path=path) for path, (id_, _) in listing.files.items()]
    passed, workspace = dict[str, list[VideoFile]](), context.workspace
    for video in filtered(context, files, options):
        passed.setdefault(video.id, []).append(video)
    videos = [own[0] for own in passed.values()]
    # Opening every file would hold up the page, so the others' sound is counted once a job or a search has met them.
    met = set(TrackSet(workspace, STREAMS).keys())
    opened = [video for video in videos if open_new or video.id in met or suffix_of(video.path) in AUDIO_SUFFIXES]
    if open_new:
        drop_misread(context, [TrackSet(workspace, STREAMS)], opened)
    streams, errors = ensure_streams(context, opened)
    times, texts = recording_times(opened, streams), stored_tracks(context, opened, streams)
    unheard = {video.id for video in unsearched_sound(context, opened)}
    only_sound = {video.id for video in opened} - {video.id for video in with_picture(context, opened)}
    read = {key for each in track_sets(workspace) if each.track == "text" for key in each.keys()}  # noqa: SIM118
    waiting = [video for video in videos if video.id not in ready]
    partial = {id_ for features in selection.sets for id_ in PartialStore(features).searchable(waiting)}

    def described(video: VideoFile) -> VideoState:
        name, own, held = listing.files[video.path][1], ready.get(video.id), streams.get(video.id)
        is_ready = own is not None or (video.id in only_sound and video.id not in unheard)
        failure = None if is_ready or video.id in only_sound else _failure(context, selection, video)
        failure = failure or (None if is_ready else errors.get(video.id))
        reason = _ONLY_SOUND if video.id in only_sound and not is_ready else failure
        notes = [f"{note[0].upper()}{note[1:].rstrip('.')}." for note in own.stored.warnings] if own else []
        return VideoState(
            id=video.id,
            name=name,
            path=video.path,
            recorded=times.get(video),
            tracks=[*["picture"] * bool(own), *dict.fromkeys(file.track for file in texts.get(video.id, ()))],
            ready=is_ready,
            state="ready" if is_ready else "failed" if failure else "waiting",
            reason=reason and reason.removeprefix(f"{video.path}: ").replace(video.path, name),
            warning=" ".join(notes) or None,
            duration=own.duration_seconds if own else held.duration_seconds if held else None,
            partial=video.id in partial and not failure,
            copies=[listing.files[copy.path][1] for copy in passed[video.id][1:]],
            uploaded=listing.uploaded.get(video.id, []),
        )

    return LibraryState(
        model=selection.name,
        run=selection.name if selection.run else None,
        features=mode(own.feature_set.kind.id for own in ready.values()) if ready else None,
        videos=[described(video) for video in videos],
        unreadable=list(listing.unreadable),
        unreachable=list(listing.unreachable),
        unsearched_sound=len(unheard),
        unread_text=sum(video.id in ready and video.id not in read for video in videos),
    )


def _failure(context: Context, selection: Selection, video: VideoFile) -> str | None:
    if selection.kind.recipe is None:
        return selection.why_not(video)[0]
    items = (features.item(key_of(video.id, context.compute.fast)) for features in selection.sets)
    entries = (context.workspace.manifest.get("extract", item) for item in items)
    return next((entry.error for entry in entries if entry and entry.error and not entry.details.get("absent")), None)
