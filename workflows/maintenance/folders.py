"""The folders that make up the library: listing them, and forgetting one."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from extractors.errors import Remedy, Stage
from workflows.features.store import library_videos
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError


@dataclass(frozen=True)
class Folder:
    """A folder (or single file) that searches cover. It isn't `reachable` when it is missing or empty."""

    path: str
    videos: int
    reachable: bool


def list_folders(context: Context) -> list[Folder]:
    """The folders that were named, and those of other videos, such as the ones that annotations brought in."""
    workspace = context.workspace
    unreachable = workspace.unreachable_sources()
    sources = [*workspace.recall_paths("sources"), *map(Path, unreachable)]
    counts = Counter(dict.fromkeys(sources, 0))
    for path in (Path(video.path) for video in library_videos(context)):
        counts.update({source for source in sources if path.is_relative_to(source)} or [path.parent])
    return [Folder(str(path), count, path.exists() and str(path) not in unreachable) for path, count in counts.items()]


def forget_folder(context: Context, folder: Path) -> None:
    """Take a folder's videos out of the library. Their features and labels stay, so naming it again costs nothing."""
    workspace, folder = context.workspace, folder.resolve()
    listed = [Path(each.path) for each in list_folders(context)]
    if around := [source for source in workspace.recall_paths("sources") if source in folder.parents]:
        raise InputError(f"{folder} lies in {around[0]}, which would bring it back. Forget that, and name the others.")
    if not any(path.is_relative_to(folder) for path in listed):
        raise InputError(f"{folder} is not in the library.", Remedy("{} lists what is.", Stage("library")))

    def is_inside(absolute: str, relative: str) -> bool:
        return Path(workspace.find(absolute, relative) or absolute).is_relative_to(folder)

    workspace.remember("sources", [pair for pair in workspace.recall("sources") or [] if not is_inside(*pair)])
    for path, entry in workspace.manifest.entries("scan").items():
        if is_inside(path, entry.details.get("relative", path)):
            details = entry.details | {"outside": True}
            workspace.manifest.record("scan", path, entry.state, entry.fingerprint, entry.error, **details)
