"""Narrowing a library by folder, file name and date."""

import os
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from unicodedata import normalize

from extractors.errors import Remedy, Stage
from workflows.extraction.misread import drop_misread
from workflows.extraction.tracks.store import TrackSet
from workflows.extraction.tracks.subtitles import STREAMS, ensure_streams, recording_times
from workflows.options import SearchOptions
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.progress import counted
from workflows.workspace.videos import VideoFile


def filtered(context: Context, videos: Sequence[VideoFile], options: SearchOptions) -> list[VideoFile]:
    """The videos that pass every filter. A folder that holds none of the videos is taken for a slip."""
    if not (options.filters and videos):
        return list(videos)
    paths, kept = {video: _folded(video.path) for video in videos}, set(videos)
    for folder in options.exclude or ():
        if not (inside := _inside(folder, paths)):
            context.progress.warn(f"No video lies in a folder {folder}, so that leaves nothing out.")
        kept -= inside
    if options.folder:
        by_folder = {folder: _inside(folder, paths) for folder in options.folder}
        for folder in (folder for folder, inside in by_folder.items() if not inside):
            remedy = Remedy("{} lists the library's folders.", Stage("library"))
            raise InputError(f"No video of the library lies in a folder {folder}.", remedy)
        kept &= set().union(*by_folder.values())
    if patterns := [*map(_folded, options.name or ())]:
        names = ((video, paths[video].rpartition("/")[2]) for video in kept)
        kept = {video for video, name in names if any(own in name or fnmatchcase(name, own) for own in patterns)}
    passed = [video for video in videos if video in kept]
    if not (options.since or options.until):
        return passed
    files = [video for video in passed if not video.only_named]
    drop_misread(context, [TrackSet(context.workspace, STREAMS)], files)  # Earlier releases kept no dates.
    times = recording_times(files, ensure_streams(context, files)[0])
    since, until = options.since or "", options.until or ""
    if undated := len(passed) - len(times):
        context.progress.warn(f"Leaving out {counted(undated, 'video')} with neither a file nor a date.")
    return [video for video in passed if (time := times.get(video)) and since <= time and time[: len(until)] <= until]


def searched(context: Context, videos: Sequence[VideoFile], options: SearchOptions) -> list[VideoFile]:
    """As `filtered`, where an empty result would read as if the query had been looked for and not found."""
    if videos and not (passed := filtered(context, videos, options)):
        raise InputError(f"No video passes these filters, out of {len(videos):,}.")
    return passed if videos else []


def is_excluded(path: str, options: SearchOptions) -> bool:
    """For a file or a folder that can't be read, of which only its place is known."""
    paths = {VideoFile(path, ""): f"{_folded(path)}/"}
    is_in = [any(_inside(folder, paths) for folder in own or ()) for own in (options.folder, options.exclude)]
    return is_in[1] or bool(options.folder and not is_in[0])


def _inside(folder: str, paths: dict[VideoFile, str]) -> set[VideoFile]:
    """A folder is a path, or else a name at any depth. With a slash before it, it lies in the one that all share."""
    name, starts = _folded(folder).strip("/"), [os.path.realpath(folder)]
    if folder.startswith("/"):
        with suppress(ValueError):  # There are no files, or they lie on several drives.
            folders = {path.rpartition("/")[0] for path in paths.values()}
            starts.append(f"{os.path.commonpath([*filter(os.path.isabs, folders)]).rstrip(os.sep)}/{name}")
    for prefix in (_folded(start).rstrip("/") + "/" for start in starts):
        if inside := {video for video, path in paths.items() if path.startswith(prefix)}:
            return inside
    return {video for video, path in paths.items() if f"/{name}/" in f"/{path}"}


def _folded(path: str) -> str:
    return normalize("NFC", path).casefold().replace(os.sep, "/")
