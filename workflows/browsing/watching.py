"""A list of the library's videos that follows their folders."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from extractors.storage.atomic import publish
from extractors.video.formats import AUDIO_SUFFIXES, SUBTITLE_SUFFIXES
from workflows.extraction.tracks import TrackChoice, remember_track_choice
from workflows.extraction.tracks.registry import takes_audio
from workflows.library.labels import Label
from workflows.library.library import Folder, Library
from workflows.library.sidecars import find_sidecars
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.folder import fingerprint, stamp
from workflows.workspace.videos import Failure, VideoFile, file_mark, file_status, suffix_of

# However large the library or slow its disk, watching it takes at most this share of the time.
_MOST_SHARE_OF_TIME = 0.05
# A network drive may report no changes (see "Known Problems" in the docs of notify, on which watchfiles is built).
_POLL_SECONDS = 10.0
_WATCHED = ("manifest/*", "features/*", "features/*/partial", "runs/*", "choices/*", "calibration/*")


@dataclass(frozen=True, eq=False)
class Listing:
    """The library at one moment. It is replaced whole, so a request never sees half of a rescan."""

    videos: dict[str, VideoFile] = field(default_factory=dict)
    # By id, each video's path from the folder that they all share.
    names: dict[str, str] = field(default_factory=dict)
    # By id, the path and the name of each further file with the same content.
    copies: dict[str, dict[str, str]] = field(default_factory=dict)
    # By id, the names in `uploads` of a video and then of its subtitles.
    uploaded: dict[str, list[str]] = field(default_factory=dict)
    # Folders that had videos, and are now missing or empty.
    unreachable: tuple[Folder, ...] = ()
    # Files that have no content to know them by, and folders that can't be listed.
    unreadable: tuple[Failure, ...] = ()
    # By path, what changes when a file or a folder does.
    file_marks: dict[str, str | None] = field(default_factory=dict)
    folder_marks: dict[str, str | None] = field(default_factory=dict)
    recorded: int = 0
    version: str = ""

    @cached_property
    def files(self) -> dict[str, tuple[str, str]]:
        """By path, the id and the name of every file. A copy counts, since it may have subtitles of its own."""
        firsts = {video.path: (id_, self.names[id_]) for id_, video in self.videos.items()}
        return firsts | {path: (id_, name) for id_, own in self.copies.items() for path, name in own.items()}


def add_sources(context: Context, sources: Sequence[Path]) -> None:
    """An empty folder is no mistake here: the videos that are put into it later are noticed."""
    if all(source.is_dir() for source in sources) and Library(context).files_in(sources) == ([], []):
        context.workspace.create()
        Library(context).remember(sources)
        return
    for failure in Library(context).add(sources)[1]:
        context.progress.warn(str(failure))


class WatchedLibrary:
    """Any thread may use it."""

    def __init__(self, context: Context) -> None:
        self._context, self._library, self._lock = context, Library(context), threading.RLock()
        # Beside the labels, since neither can be made again. `clean` leaves both alone.
        self.uploads = context.workspace.root / "uploads"
        self.listing = Listing(recorded=-1)
        self.refresh()

    @property
    def version(self) -> str:
        """Changes with the library's videos, their features and the runs."""
        stamps, root = {}, self._context.workspace.root
        for path in (path for pattern in _WATCHED for path in root.glob(pattern)):
            with suppress(FileNotFoundError):
                stamps[str(path)] = stamp(path.stat())
        return fingerprint(self.listing.version, stamps)

    def refresh(self) -> Listing:
        """Take in new, changed and removed files."""
        with self._lock:
            files, folders = self._look()
            if self._differs(files, folders):
                self.listing = self._scan(files, folders)
            return self.listing

    def follow(self, stop: threading.Event | None = None, from_nothing: bool = False) -> Iterator[bool]:
        """Keep the listing current until `stop`. About every second, whether new or changed files are now whole.

        With `from_nothing`, those that are there already count as new.
        """
        seen = self.listing.file_marks
        taken, looked, cost, is_due = {} if from_nothing else seen, time.monotonic(), 0.0, True
        for has_events in self._events(stop or threading.Event()):
            is_due, started, arrived = is_due or has_events, time.monotonic(), False
            if started - looked >= max(cost / _MOST_SHARE_OF_TIME, 0 if is_due else _POLL_SECONDS):
                with suppress(OSError, InputError):  # A drive went during the look. The next one does without it.
                    files, folders = self._look()
                    looked, cost = time.monotonic(), time.monotonic() - started
                    changed = {path for path, mark in files.items() if taken.get(path) != mark}
                    # Two looks must agree as well, since a file server's clock may be behind.
                    busy = {path for path in changed if seen.get(path) != files[path]}
                    busy |= self._library.being_written(changed - busy)
                    self._library.take_out_removed(removed := seen.keys() - files.keys())
                    if changed - busy or removed or (not busy and self._differs(files, folders)):
                        self.refresh()
                    seen, taken = files, {path: files[path] for path in files.keys() - busy}
                    arrived, is_due = bool(changed - busy), bool(busy)
            yield arrived

    def _events(self, stop: threading.Event) -> Iterator[bool]:
        """Whether the system has reported a change in the library's folders, about every second."""
        import watchfiles

        own = f"{self._context.workspace.root}{os.sep}"
        while not stop.is_set():
            # It fails when there are more folders than the system will watch, or one goes. The polls remain.
            with suppress(OSError, RuntimeError):
                sources = self._library.sources
                for changes in watchfiles.watch(
                    *sources,
                    watch_filter=None,
                    stop_event=stop,
                    rust_timeout=1000,
                    yield_on_timeout=True,
                    force_polling=False,
                    ignore_permission_denied=True,
                ):
                    yield any(not path.startswith(own) or path.startswith(str(self.uploads)) for _, path in changes)
                    if sources != self._library.sources:
                        break
                continue
            if not stop.wait(_POLL_SECONDS):
                yield True

    def current(self) -> Listing:
        """The listing, refreshed only if a folder says that files came or went. No file is looked at otherwise."""
        listing = self.listing
        return listing if _marks(listing.folder_marks) == listing.folder_marks else self.refresh()

    def recorded(self) -> Listing:
        """The listing, refreshed only if a command has added videos or forgotten some."""
        return self.listing if self.listing.recorded == self._recorded() else self.refresh()

    def is_unchanged(self, paths: Iterable[str]) -> bool:
        return _marks(paths).items() <= self.listing.file_marks.items()

    def video(self, video_id: str) -> VideoFile | None:
        """The file that holds this content now. Another video that took its place is never given for it."""
        video = self.listing.videos.get(video_id)
        if video is None or not self.is_unchanged([video.path]):
            video = (self.refresh() if video else self.current()).videos.get(video_id)
        return video

    def videos_of(self, labels: Sequence[Label]) -> list[VideoFile | None]:
        """Each label's video, or None where its file has gone."""
        videos, by_name = self.recorded().videos, {label.video for label in labels if not label.video_id}
        named = self._library.match(by_name, videos.values()) if by_name else {}
        return [videos.get(label.video_id) if label.video_id else named.get(label.video) for label in labels]

    def add_upload(self, store: Callable[[], Path]) -> tuple[str, bool]:
        """Take in the file that `store` puts into `uploads`. Returns its id, and False for a copy, which goes."""
        workspace, earlier, path = self._context.workspace, self.current().videos, store()
        workspace.remember_paths("sources", [self.uploads], add=True)
        if path.suffix.lower() in AUDIO_SUFFIXES and not takes_audio(workspace):
            # Until a workspace has a choice about speech, it takes a file without a picture for a mistake.
            remember_track_choice(workspace, TrackChoice(speech=False))
        videos, failures = self._library.identify([str(path)])
        if failures:
            raise InputError(str(failures[0]))
        video_id = videos[0].id
        if is_copy := video_id in earlier and self.is_unchanged([earlier[video_id].path]):
            path.unlink()
            workspace.manifest.record("scan", str(path), "removed")
        return video_id, not is_copy

    def add_subtitles(self, video: VideoFile, ending: str, temporary: Path) -> tuple[Path, bool]:
        """Make a file in `uploads` the subtitles of a video there. Returns its path, and False if it had just these."""
        path = Path(video.path).with_name(Path(video.path).stem + ending)
        if path.parent != self.uploads:
            raise InputError(f"Only an uploaded video takes subtitles here. Put these beside {video.path}.")
        if path.exists():
            if path.read_bytes() != temporary.read_bytes():
                raise InputError(f"There are other subtitles called {path.name}. Remove those first.")
            return path, False
        publish(temporary, path)
        if str(path) not in find_sidecars([video]).get(video.path, ()):
            path.unlink()
            raise InputError(f"Subtitles called {path.name} would not be read. Give them the video's name.")
        self.refresh()
        return path, True

    def remove_upload(self, name: str) -> None:
        """Delete a file of `Listing.uploaded`. A video takes along the subtitles that no other one shares."""
        uploaded = self.refresh().uploaded.values()
        if (own := next((names for names in uploaded if name in names), None)) is None:
            raise InputError(f"There is no upload {name}.")
        shared = {each for names in uploaded if names is not own for each in names}
        for each in set(own) - shared if name == own[0] else [name]:
            (self.uploads / each).unlink()
        if name == own[0]:
            self._context.workspace.manifest.record("scan", str(self.uploads / name), "removed")
        self.refresh()

    def _differs(self, files: dict[str, str | None], folders: dict[str, str | None]) -> bool:
        listing = self.listing
        return (files, folders, self._recorded()) != (listing.file_marks, listing.folder_marks, listing.recorded)

    def _look(self) -> tuple[dict[str, str | None], dict[str, str | None]]:
        found, _ = self._library.files_in(sources := self._library.sources)
        files = {*found, *(video.path for video in self.listing.videos.values())}
        files |= {path for paths in find_sidecars(VideoFile(path, "") for path in files).values() for path in paths}
        folders = {path.rpartition(os.sep)[0] for path in files} | set(map(str, sources))
        return {path: mark for path, mark in _marks(files).items() if mark}, _marks(folders)

    def _recorded(self) -> int:
        """Changes when another command adds videos to the library, or forgets some."""
        manifest = self._context.workspace.manifest
        manifest.refresh()
        return manifest.version("scan")

    def _scan(self, files: dict[str, str | None], folders: dict[str, str | None]) -> Listing:
        unreadable, known = self._library.rescan(), self._library.videos()
        on_disk, entries = [video for video in known if video.file], self._context.workspace.manifest.entries("scan")
        videos: dict[str, VideoFile] = {}
        # Of several files with one content, the one that was known first stands for it.
        for video in sorted(on_disk, key=lambda video: entries[video.path].time if video.path in entries else 0):
            videos.setdefault(video.id, video)
        videos = {video.id: video for video in on_disk if videos[video.id] is video}
        sizeless = _marks(video.path for video in known if not video.file)
        unreadable += [Failure(path, "The file is empty.") for path, mark in sizeless.items() if mark]
        # The marks from before the scan stand, so that a change during it is seen the next time.
        files = _marks(video.path for video in videos.values() if video.path not in files) | files
        # One that was left for later must count as a change, even if it is closed without another byte.
        met = {video.path for video in known} | {failure.video for failure in unreadable}
        late = {path for path in files.keys() - met if suffix_of(path) not in SUBTITLE_SUFFIXES}
        files = {path: mark for path, mark in files.items() if path not in late}
        version = fingerprint(sorted(files.items()), list(videos))
        name_of = self._names([*(video.path for video in on_disk), *(each.video for each in unreadable)])
        names = {id_: name_of[video.path] for id_, video in videos.items()}
        failures = tuple(Failure(name_of[each.video], each.error) for each in unreadable)
        copies: dict[str, dict[str, str]] = {}
        for video in (video for video in on_disk if videos[video.id] is not video):
            copies.setdefault(video.id, {})[video.path] = name_of[video.path]
        sent = [video for video in videos.values() if video.path.rpartition(os.sep)[0] == str(self.uploads)]
        beside = find_sidecars(sent)
        uploaded = {video.id: [Path(path).name for path in (video.path, *beside.get(video.path, ()))] for video in sent}
        folders_now = self._library.folders() if self._context.workspace.unreachable_sources() else []
        away = tuple(
            folder
            for folder in folders_now
            if folder.videos and not folder.reachable and Path(folder.path) != self.uploads
        )
        return Listing(videos, names, copies, uploaded, away, failures, files, folders, self._recorded(), version)

    def _names(self, paths: list[str]) -> dict[str, str]:
        uploads, shared = f"{self.uploads}{os.sep}", ""
        with suppress(ValueError):  # There are no videos, or they lie on several drives.
            shared = (
                os.path.commonpath({path.rpartition(os.sep)[0] for path in paths if not path.startswith(uploads)})
                + os.sep
            )
        beside = f"{self.uploads.parent}{os.sep}"
        return {path: path.removeprefix(beside if path.startswith(uploads) else shared) for path in paths}


def _marks(paths: Iterable[str]) -> dict[str, str | None]:
    return {path: file_mark(status) if (status := file_status(path)) else None for path in paths}
