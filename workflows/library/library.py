"""The user's videos: finding them, identifying them by content, listing them, and matching names to them."""

import os
from collections import Counter
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from extractors.errors import Remedy, Stage
from extractors.video.formats import BARE_STREAM_SUFFIXES
from workflows.features.store import FeatureFile, FeatureSet, feature_sets, key_of
from workflows.library import scan
from workflows.library.labels import Labels
from workflows.library.names import match_names
from workflows.library.scan import Inventory
from workflows.workspace.context import QUIET_SECONDS, Context
from workflows.workspace.errors import InputError
from workflows.workspace.progress import SILENT, Progress, some_of
from workflows.workspace.videos import Failure, VideoFile, file_mark, file_status, suffix_of


@dataclass(frozen=True)
class Folder:
    """A folder (or single file) that searches cover. It isn't `reachable` when it is missing or empty."""

    path: str
    videos: int
    reachable: bool


class Library:
    """It keeps no state of its own: every method reads the workspace and the disk as they are now."""

    def __init__(self, context: Context) -> None:
        self._workspace, self._progress = context.workspace, context.progress
        self._frame_rate, self._quiet_seconds = context.compute.frame_rate, QUIET_SECONDS * context.compute.watching

    @property
    def sources(self) -> list[Path]:
        """The files and folders that were added, and still exist."""
        return self._workspace.recall_paths("sources")

    def files_in(self, sources: Iterable[Path], progress: Progress = SILENT) -> tuple[list[str], list[Failure]]:
        """The video files, and what could not be listed. Audio files count while speech is switched on."""
        with_audio = bool((self._workspace.recall("tracks") or {}).get("speech"))
        return scan.find_videos(sources, progress, with_audio)

    def identify(self, files: Sequence[str], join: bool = True) -> tuple[list[VideoFile], list[Failure]]:
        """Hash the files that are new or changed. Without `join`, new ones stay out of later searches."""
        return scan.identify(self._workspace, files, self._progress, join)

    def add(
        self, sources: Sequence[Path], shard: tuple[int, int] | None = None
    ) -> tuple[list[VideoFile], list[Failure]]:
        """The videos in these files and folders, which the workspace remembers from now on."""
        files, unlisted = self.files_in(sources, self._progress)
        if not (files or self._quiet_seconds):
            cause = f" {unlisted[0].error}" if unlisted else ""
            raise InputError(f"There are no video files in {', '.join(map(str, sources))}.{cause}")
        self._workspace.create()
        self.remember(sources)
        files = scan.share_of(files, *shard) if shard else files
        videos, unreadable = self.identify(self._whole(files, named={*filter(None, map(file_at, sources))}))
        self.state_frame_rate(videos)
        return videos, [*unlisted, *unreadable]

    def remember(self, sources: Sequence[Path]) -> None:
        """What lies in one of the library's folders already is only a part of that."""
        known, named = self.sources, [source.resolve() for source in sources]
        new = [source for source in named if not any(scan.is_walked(source, folder) for folder in known)]
        self._workspace.remember_paths("sources", new, add=True)

    def being_written(self, files: Iterable[str]) -> set[str]:
        return scan.being_written(files, QUIET_SECONDS)

    def _whole(self, files: Sequence[str], named: Container[str] = ()) -> list[str]:
        """Without the copies that haven't ended."""

        def is_new(path: str) -> bool:
            entry, status = self._workspace.manifest.get("scan", path), file_status(path)
            return path not in named and not (entry and status and entry.fingerprint == file_mark(status))

        if busy := scan.being_written(files if self._quiet_seconds else filter(is_new, files), self._quiet_seconds):
            self._progress.say(f"Still being written, and left for later: {some_of(sorted(busy))}.")
        return [path for path in files if path not in busy]

    def rescan(self) -> list[Failure]:
        """Take in the files that have been added to the library's folders, or renamed there."""
        files, unlisted = self.files_in(self.sources)
        return [*unlisted, *self.identify(self._whole(files))[1]]

    def state_frame_rate(self, videos: Sequence[VideoFile]) -> None:
        """Remember the command's rate for these videos' bare streams, and drop what was made at another rate."""
        workspace, rate = self._workspace, self._frame_rate
        if rate is None:
            return
        if not (bare := {video.id for video in videos if suffix_of(video.path) in BARE_STREAM_SUFFIXES}):
            self._progress.warn("The frame rate is not used, since none of the videos is a bare stream.")
        known = workspace.recall("frame-rates") or {}
        if changed := sorted(id_ for id_ in bare if known.get(id_) != rate):
            for id_ in changed:
                (workspace.previews / f"{id_}.mp4").unlink(missing_ok=True)
            for features in feature_sets(workspace):
                for key in {key_of(id_, fast) for id_ in changed for fast in (False, True)} & features.keys():
                    features.remove(key)
            workspace.remember("frame-rates", known | dict.fromkeys(changed, rate))

    def inventory(self, listed: Mapping[FeatureSet, Mapping[str, FeatureFile]] | None = None) -> Inventory:
        """Hashes nothing. A caller that has listed the feature sets already may pass them as `listed`."""
        workspace = self._workspace
        if listed is None:
            listed = {features: features.stored() for features in feature_sets(workspace) if not features.kind.imported}
        # After the manifest was lost, only their feature files still name the videos.
        ids = {entry.details.get("id") for entry in workspace.manifest.entries("scan").values()}
        for stored in (each for features, own in listed.items() if not features.kind.imported for each in own.values()):
            if stored.video_id not in ids and workspace.manifest.get("scan", stored.video) is None:
                outside = bool(sources := self.sources) and not any(map(Path(stored.video).is_relative_to, sources))
                scan.record_video(workspace, stored.video, stored.video_id, "", outside)
                ids.add(stored.video_id)
        return Inventory.of(workspace)

    def videos(self, also_outside: bool = False) -> list[VideoFile]:
        """In order of their paths, each under the id of what its file holds now."""
        known = self.inventory()
        videos = [video for video in (*known.unchanged, *known.gone) if also_outside or video.path not in known.outside]
        doubtful = [] if also_outside else [*known.touched, *(videos if self._quiet_seconds else ())]
        busy = scan.being_written((video.path for video in doubtful), self._quiet_seconds)
        for join in (True, False) if also_outside else (True,):
            if touched := {video.path for video in known.touched if (video.path in known.outside) != join} - busy:
                videos += self.identify(sorted(touched), join)[0]
        return sorted((video for video in videos if video.path not in busy), key=lambda video: video.path)

    def folders(self) -> list[Folder]:
        """The folders that were added, and those of other videos, such as the ones that annotations brought in."""
        away = self._workspace.unreachable_sources()
        sources = [*self.sources, *map(Path, away)]
        counts = Counter(dict.fromkeys(sources, 0))
        for path in (Path(video.path) for video in self.videos()):
            counts.update({source for source in sources if path.is_relative_to(source)} or [path.parent])
        return [Folder(str(path), count, path.exists() and str(path) not in away) for path, count in counts.items()]

    def forget(self, folder: Path) -> None:
        """Take a folder's videos out. Their features and labels stay, so adding it again costs nothing."""
        workspace, folder, listed = self._workspace, folder.resolve(), self.folders()
        if around := [source for source in self.sources if source in folder.parents]:
            raise InputError(
                f"{folder} lies in {around[0]}, which would bring it back. Forget that, and name the others."
            )
        if not any(Path(each.path).is_relative_to(folder) for each in listed):
            raise InputError(f"{folder} is not in the library.", Remedy("{} lists what is.", Stage("library")))

        def is_inside(absolute: str, relative: str) -> bool:
            return Path(workspace.find(absolute, relative) or absolute).is_relative_to(folder)

        workspace.remember("sources", [pair for pair in workspace.recall("sources") or [] if not is_inside(*pair)])
        for path, entry in workspace.manifest.entries("scan").items():
            if is_inside(path, entry.details.get("relative", path)):
                self._take_out(path)

    def take_out_removed(self, paths: Collection[str]) -> None:
        """Except where a whole folder is missing or empty, since its drive may be unplugged."""
        away = self._workspace.unreachable_sources() if paths else []
        for source in (source for source in self.sources if str(source) not in away):
            for path in (path for path in paths if source in Path(path).parents):
                self._take_out(path)

    def _take_out(self, path: str) -> None:
        """Searches pass over this file until a scan finds it again."""
        if entry := self._workspace.manifest.get("scan", path):
            details = entry.details | {"outside": True}
            self._workspace.manifest.record("scan", path, entry.state, entry.fingerprint, entry.error, **details)

    def forget_missing(self, keep: set[str]) -> None:
        """Drop the records of missing files, except for these ids: labels may still use a renamed video's old name."""
        Labels(self._workspace).pin()
        for path, entry in self._workspace.manifest.entries("scan").items():
            is_missing = self._workspace.find(path, entry.details.get("relative", path)) is None
            if is_missing and entry.details.get("id") not in keep:
                self._workspace.manifest.record("scan", path, "removed")

    def match(self, names: Iterable[str], videos: Iterable[VideoFile], *roots: Path) -> dict[str, VideoFile]:
        """Which of `videos` each name means. A name also follows a video that has been renamed since."""
        names, videos, roots = list(names), list(videos), (*roots, *self.sources)
        by_id, paths = {video.id: video for video in videos}, {video.path for video in videos}
        former = {
            path: by_id[entry.details["id"]]
            for path, entry in self._workspace.manifest.entries("scan").items()
            if path not in paths and entry.details.get("id") in by_id
        }
        found = {name: former[name] for name in names if name in former}
        found |= match_names((name for name in names if name not in found), videos, roots=roots)
        old_names = [VideoFile(path, video.id) for path, video in former.items()]
        by_old_name = match_names((name for name in names if name not in found), old_names, roots=roots)
        return found | {name: by_id[video.id] for name, video in by_old_name.items()}

    def locate(self, names: Sequence[str], folder: Path) -> dict[str, VideoFile]:
        """By name: the file at that path from `folder`, else a known video, else one in `folder` or the sources."""
        paths = {name: path for name in names if (path := file_at(folder / name))}
        others = [name for name in names if name not in paths]
        found = self.match(others, self.videos(also_outside=True), folder) if others else {}
        if unplaced := [name for name in others if name not in found]:
            files, _ = scan.find_videos([*self.sources, folder])
            taken = {video.path for video in found.values()} | set(paths.values())
            candidates = [VideoFile(path, id=path) for path in files if path not in taken]
            placed = match_names(unplaced, candidates, roots=[folder, *self.sources])
            paths |= {name: video.path for name, video in placed.items()}
        at = {video.path: video for video in self.identify(sorted(set(paths.values())))[0]}
        return found | {name: at[path] for name, path in paths.items() if path in at}

    def paths_of_names(self, names: Sequence[str], folder: Path) -> dict[str, str]:
        """As `locate`, for an export's names. Those are as typed, so a path may start from the current folder too."""
        paths = {
            name: path
            for name in names
            # macOS stores an accent apart from its letter, and other systems with it.
            for spelling in (normalize("NFD", name), normalize("NFC", name), name)
            for start in (Path(), folder)
            if (path := file_at(start / spelling))
        }
        if others := [name for name in names if name not in paths]:
            for name, video in self.locate(others, folder).items():
                paths[name] = video.path
                if Path(name).name != name:
                    self._progress.warn(f"There is no file {name}, so {video.path} is taken for it.")
        return paths

    def paths_of_ids(self, ids: set[str], hints: Iterable[Path]) -> dict[str, str]:
        """Where each video is now. One that was renamed is looked for in the sources, and at the paths in `hints`."""
        videos = self.videos(also_outside=True)
        if ids - {video.id for video in videos if video.size_bytes}:
            self.identify(scan.find_videos([*self.sources, *filter(file_at, hints)])[0])
            videos = self.videos(also_outside=True)
        return {video.id: video.path for video in videos}


def file_at(path: Path) -> str | None:
    """The path under which the library knows this file, or None if there is no such file."""
    # Unlike Path's own test, this one accepts a table's cell that no file could be named.
    return str(path.parent.resolve() / path.name) if os.path.isfile(path) else None  # noqa: PTH113
