"""How `Library` walks folders, hashes files, and reads what the manifest says of them."""

import hashlib
import os
import re
import stat
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import psutil

from extractors.video.formats import AUDIO_SUFFIXES, SUBTITLE_SUFFIXES, VIDEO_SUFFIXES
from workflows.library.labels import Labels
from workflows.workspace.errors import InputError
from workflows.workspace.folder import WorkspaceFolder
from workflows.workspace.progress import SILENT, Progress, counted, some_of
from workflows.workspace.videos import Failure, VideoFile, file_mark, file_status, suffix_of

# The recycle bins, snapshots and previews of Windows, Synology, QNAP and macOS.
_SYSTEM_FOLDER = re.compile(
    r"(?:^|[/\\])(?:\$RECYCLE\.BIN|RECYCLER|System Volume Information|[#@]recycle|#snapshot|@Recently-Snapshot|@eaDir"
    r"|@__thumb|@Transcode|Network Trash Folder|__MACOSX|lost\+found)(?:$|[/\\])",
    re.IGNORECASE,
)
# What lies beside videos as a matter of course. Other files may be footage in a format that isn't read.
_NO_FOOTAGE = SUBTITLE_SUFFIXES | {
    *(".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".txt", ".md", ".pdf", ".xml", ".eaf", ".nfo", ".ini", ".db"),
    *(".jpg", ".jpeg", ".png", ".heic", ".webp", ".thm", ".xmp"),
}
# In seconds. Asking every process for its files takes a while, so that is done only for files that are this new.
_LONGEST_STALL = 3600


def find_videos(
    sources: Iterable[Path], progress: Progress = SILENT, with_audio: bool = False
) -> tuple[list[str], list[Failure]]:
    """The video files in and below `sources`, and what could not be listed. A file that is named is always taken."""
    suffixes = VIDEO_SUFFIXES | AUDIO_SUFFIXES if with_audio else VIDEO_SUFFIXES
    files: list[str] = []
    failures: list[Failure] = []
    others: list[str] = []
    visited: set[tuple[int, int]] = set()
    for source in sources:
        if not source.exists():
            raise InputError(f"There is no file or folder {source}.")
        if not source.is_dir():
            files.append(str(source.parent.resolve() / source.name))
        pending = [str(source.resolve())] if source.is_dir() else []
        while pending:
            folder = pending.pop()
            try:
                status = os.stat(folder)  # noqa: PTH116
                if (status.st_dev, status.st_ino) in visited:  # A link loop, or a folder that is named twice.
                    continue
                visited.add((status.st_dev, status.st_ino))
                entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
            except OSError as error:
                failures.append(Failure(folder, f"The folder can't be listed: {error.strerror}."))
                continue
            if {"workspace.json", "manifest"} <= {entry.name for entry in entries}:
                continue  # A workspace's preview copies are not the user's videos.
            for entry in entries:
                if entry.name.startswith(".") or _SYSTEM_FOLDER.match(entry.name):
                    continue
                if os.path.isdir(entry):  # noqa: PTH112
                    # Links wait until the real folders are done, so that a video gets its real path.
                    pending.insert(0 if entry.is_symlink() else len(pending), entry.path)
                elif suffix_of(entry.name) in suffixes:
                    files.append(entry.path)
                elif suffix_of(entry.name) not in _NO_FOOTAGE:
                    others.append(entry.name)
    if others:
        progress.say(f"Passed over {counted(len(others), 'file')} without a video's suffix: {some_of(others, 3)}.")
    return sorted(set(files)), failures


def is_walked(source: Path, folder: Path) -> bool:
    """Whether a scan of `folder` comes across this file or folder."""
    below = source.relative_to(folder).parts if folder in source.parents else None
    is_plain = below and not any(part.startswith(".") or _SYSTEM_FOLDER.match(part) for part in below)
    return bool(is_plain) and (source.is_dir() or suffix_of(source.name) in VIDEO_SUFFIXES)


def being_written(files: Iterable[str], quiet_seconds: float) -> set[str]:
    """The files that have changed within that time, or that another program here has open for writing."""
    now, statuses = time.time(), ((path, file_status(path)) for path in files)
    # A copy may be given its original's modification time, and a file server's clock may be ahead.
    ages = {path: min(abs(now - own.st_mtime), abs(now - own.st_ctime)) for path, own in statuses if own}
    busy = {path for path, age in ages.items() if age < quiet_seconds}
    # Only Linux tells how a file is open. Windows refuses to read one that is being copied.
    if psutil.LINUX and (recent := {os.path.realpath(path): path for path in ages if ages[path] < _LONGEST_STALL}):
        for process in psutil.process_iter(["open_files"]):
            opened = (process.info["open_files"] or ()) if process.pid != os.getpid() else ()
            busy |= {recent[file.path] for file in opened if file.mode != "r" and file.path in recent}
    return busy


def share_of(files: Sequence[str], number: int, count: int) -> list[str]:
    """Share `number` of `count` (from 1): the same on every machine, and balanced by size."""
    sizes = {path: status.st_size if (status := file_status(path)) else 0 for path in files}
    loads, share = [(0, 0)] * count, []
    for path in sorted(files, key=lambda path: (-sizes[path], path)):
        lightest = loads.index(min(loads))
        loads[lightest] = loads[lightest][0] + sizes[path], loads[lightest][1] + 1
        if lightest == number - 1:
            share.append(path)
    return sorted(share)


def identify(
    workspace: WorkspaceFolder, files: Sequence[str], progress: Progress = SILENT, join: bool = True
) -> tuple[list[VideoFile], list[Failure]]:
    """Hash the files that are new or touched, and put them all on record.

    Without `join`, those that aren't in the library stay outside it, and so out of later searches.
    """
    known = workspace.manifest.entries("scan")
    outside = {path: not join and (path not in known or bool(known[path].details.get("outside"))) for path in files}
    id_of = {entry.fingerprint: entry.details["id"] for entry in known.values() if entry.state == "done"}
    statuses = {path: file_status(path) for path in files}
    marks = {path: file_mark(status) for path, status in statuses.items() if status}
    new = [path for path in files if marks.get(path) not in id_of]
    errors = {}
    if any(path in known and known[path].fingerprint != marks.get(path) for path in files):
        Labels(workspace).pin()
    if new:
        with progress.task("Reading videos", len(new), "files") as advance, ThreadPoolExecutor(4) as pool:
            try:
                for path, outcome in zip(new, pool.map(_content_id, new), strict=True):
                    if isinstance(outcome, Failure):
                        errors[path] = outcome
                        workspace.manifest.record("scan", path, "failed", error=outcome.error, outside=outside[path])
                    else:
                        id_of[marks.setdefault(path, outcome)] = outcome
                        record_video(workspace, path, outcome, marks[path], outside[path])
                    advance(1)
            finally:
                pool.shutdown(cancel_futures=True)
    videos = []
    for path, status in statuses.items():
        if path not in errors:
            videos.append(VideoFile(path, id_of[marks[path]], status.st_size if status else 0))
            entry = workspace.manifest.get("scan", path)
            if not entry or (entry.fingerprint, bool(entry.details.get("outside"))) != (marks[path], outside[path]):
                record_video(workspace, path, videos[-1].id, marks[path], outside[path])
    return videos, list(errors.values())


def record_video(workspace: WorkspaceFolder, path: str, video_id: str, mark: str, outside: bool) -> None:
    workspace.manifest.record(
        "scan", path, "done", mark, id=video_id, relative=workspace.relative(path), outside=outside
    )


@dataclass(frozen=True)
class Inventory:
    """The videos on record, by what has become of their files."""

    unchanged: list[VideoFile]
    # Written to, or only touched or moved, since they were hashed. Their ids are the old ones.
    touched: list[VideoFile]
    # Their features still serve. A video that has another copy on disk is not listed here.
    gone: list[VideoFile]
    # The paths of those that were only asked about once, or whose folder was forgotten.
    outside: set[str]

    @classmethod
    def of(cls, workspace: WorkspaceFolder) -> "Inventory":
        unchanged, touched, gone, outside = {}, {}, {}, {}
        # Earlier releases walked into system folders. What lies there counts only if it was named.
        named = tuple(path for path, _ in workspace.recall("sources") or [] if _SYSTEM_FOLDER.search(path))
        for recorded, entry in sorted(workspace.manifest.entries("scan").items(), key=lambda item: item[1].time):
            if entry.state != "done":
                continue
            path = workspace.find(recorded, entry.details["relative"])
            outside[path or recorded] = entry.details.get("outside") or (
                _SYSTEM_FOLDER.search(recorded) and not recorded.startswith(named)
            )
            if path is None or (status := file_status(path)) is None:
                gone[entry.details["id"]] = VideoFile(recorded, entry.details["id"])
            elif file_mark(status) == entry.fingerprint:
                unchanged[path] = VideoFile(path, entry.details["id"], status.st_size)
            else:
                touched[path] = VideoFile(path, entry.details["id"], status.st_size)
        others = [video for path, video in touched.items() if path not in unchanged]
        on_disk = {video.id for video in (*unchanged.values(), *touched.values())}
        lost = [video for video in gone.values() if video.id not in on_disk]
        return cls(list(unchanged.values()), others, lost, {path for path, is_outside in outside.items() if is_outside})


def _content_id(path: str) -> str | Failure:
    try:
        if not stat.S_ISREG(Path(path).stat().st_mode):
            return Failure(path, "It is a pipe or a device, not a file.")
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError as error:
        return Failure(path, f"It can't be read: {error.strerror}.")
