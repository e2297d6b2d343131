"""The folder that holds everything the stages make."""

import hashlib
import json
import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from extractors.errors import NewerFormatError, Option, Remedy
from extractors.storage.atomic import write_bytes
from workflows.workspace.errors import InputError
from workflows.workspace.manifest import Manifest
from workflows.workspace.progress import some_of

FORMAT_VERSION = 1
_SIGNS_OF_A_WORKSPACE = ("workspace.json", "manifest/*.jsonl", "features/*/about.json")


class WorkspaceFolder:
    """Opening one writes nothing. It appears on disk with the first thing that is stored in it."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.root = Path(folder or os.environ.get("PIPELINE_WORKSPACE") or ".pipeline").expanduser().resolve()
        remedy = Remedy("Name another folder with {}.", Option("workspace"))
        if self.root.exists() and not self.root.is_dir():
            raise InputError(f"The workspace {self.root} is a file.", remedy)
        read_json(self.root / "workspace.json", FORMAT_VERSION)
        self.features = self.root / "features"
        self.tracks = self.root / "tracks"
        self.prepared = self.root / "prepared"
        self.runs = self.root / "runs"
        self.index = self.root / "index"
        self.previews = self.root / "previews"
        self.claims = self.root / "claims"
        self.labels = self.root / "labels.csv"
        # For each folder that could not be written to, the one that stands in for it.
        self.temporary: dict[Path, Path] = {}
        # `clean` empties these, so they must not be somebody's own folders of the same names.
        taken = [path.name for path in (self.prepared, self.index, self.previews, self.claims) if path.exists()]
        if taken and not any(any(self.root.glob(sign)) for sign in _SIGNS_OF_A_WORKSPACE):
            raise InputError(f"{self.root} is not a workspace, and has its own {taken[0]}.", remedy)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker in another process opens the folder anew."""
        return WorkspaceFolder, (self.root,)

    def temporary_for(self, folder: Path) -> Path:
        """A stand-in for a read-only folder. It is removed with this object."""
        if folder not in self.temporary:
            self.temporary[folder] = Path(tempfile.mkdtemp(prefix="pipeline-"))
            weakref.finalize(self, shutil.rmtree, self.temporary[folder], ignore_errors=True)
        return self.temporary[folder]

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest(self.root / "manifest")

    def create(self) -> None:
        if read_json(self.root / "workspace.json", FORMAT_VERSION) is None:
            write_json(self.root / "workspace.json", FORMAT_VERSION, {})
        self.manifest.compact()

    def remember(self, name: str, value: Any) -> None:
        """Keep a choice for later commands that leave it out."""
        if self.recall(name) != value:
            with suppress(OSError):  # A read-only workspace still answers.
                write_json(self.root / "choices" / f"{name}.json", FORMAT_VERSION, {"value": value})

    def recall(self, name: str) -> Any:
        return (read_json(self.root / "choices" / f"{name}.json", FORMAT_VERSION) or {}).get("value")

    def remember_paths(self, name: str, paths: Sequence[Path], add: bool = False) -> None:
        """With `add` the earlier ones stay, also those that can't be reached just now."""
        earlier = [self.find(*pair) or pair[0] for pair in self.recall(name) or []] if add else []
        unique = dict.fromkeys([*earlier, *(str(path.absolute()) for path in paths)])
        self.remember(name, [[path, self.relative(path)] for path in unique])

    def recall_paths(self, name: str) -> list[Path]:
        """The remembered paths that still exist."""
        found = (self.find(absolute, relative) for absolute, relative in self.recall(name) or [])
        return list(dict.fromkeys(Path(path) for path in found if path))

    def lost_paths_note(self, *names: str) -> str:
        """For an error's first line: the remembered paths that exist no more, if there are any."""
        lost = [pair[0] for name in names for pair in self.recall(name) or [] if not self.find(*pair)]
        return f"Moved or gone since the last command: {some_of(lost)}.\n" if lost else ""

    def unreachable_sources(self) -> list[str]:
        """The remembered folders that are missing or empty, as when their drive is not mounted."""
        places = [(pair[0], self.find(*pair)) for pair in self.recall("sources") or []]
        return [found or path for path, found in places if not found or (Path(found).is_dir() and not _holds(found))]

    def frame_rates(self) -> dict[str, float]:
        """By path, the rates that the user has stated for bare streams."""
        by_id = self.recall("frame-rates") or {}
        scanned = self.manifest.entries("scan") if by_id else {}
        return {path: by_id[id_] for path, entry in scanned.items() if (id_ := entry.details.get("id")) in by_id}

    def relative(self, path: str | Path) -> str:
        """The way from here to `path`, which still holds when the two are moved together."""
        try:
            return os.path.relpath(path, self.root)
        except ValueError:  # On another drive.
            return str(path)

    def find(self, absolute: str, relative: str) -> str | None:
        """Where a stored path is now. On strings, since it runs for each of thousands of videos."""
        moved = os.path.normpath(os.path.join(self.root, relative))  # noqa: PTH118
        if moved == absolute or self._came_with_its_videos == "no":
            places = [absolute, moved]
        else:
            # What lay beside the workspace went with it, and what is left at the old place is another project's.
            is_beside = self._came_with_its_videos == "yes" and not relative.replace("\\", "/").startswith("../../")
            places = [moved] if is_beside else [moved, absolute]
        return next(filter(os.path.exists, places), None)

    @cached_property
    def _came_with_its_videos(self) -> Literal["yes", "no", "it has none"]:
        """Whether it was moved or copied together with videos. A like-named folder at its new place doesn't count."""
        scanned = [(path, entry) for path, entry in self.manifest.entries("scan").items() if entry.state == "done"]
        for path, entry in scanned:
            moved = Path(os.path.normpath(self.root / entry.details["relative"]))
            with suppress(OSError):
                if str(moved) != path and entry.fingerprint.startswith(f"{moved.stat().st_size}:"):
                    return "yes"
        return "no" if scanned else "it has none"


def _holds(folder: str) -> bool:
    with suppress(OSError):
        return any(Path(folder).iterdir())
    return False


def read_json(path: Path, version: int) -> dict[str, Any] | None:
    """A versioned JSON file's fields, or None if it is missing or damaged."""
    try:
        fields = json.loads(path.read_bytes())
        if (stored := fields.pop("format_version")) > version:
            raise NewerFormatError(path, stored, version)
        return fields
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError, AttributeError):
        return None


def write_json(path: Path, version: int, fields: Mapping[str, Any]) -> None:
    write_bytes(path, json.dumps({"format_version": version, **fields}, indent=2).encode() + b"\n")


def fingerprint(*inputs: Any) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:20]


def stamp(status: os.stat_result) -> str:
    """Changes whenever a file of the workspace is written again, by whomever."""
    return f"{status.st_size}:{status.st_mtime_ns}"


def check_name(name: str, what: str) -> str:
    """A name that a user gave, once it is known to be safe as a folder's."""
    if (
        not 0 < len(name.encode(errors="replace")) <= 100
        or not name[0].isalnum()
        or not all(letter.isalnum() or letter in "-_." for letter in name)
    ):
        raise InputError(
            f"{name!r} can't name {what}: use up to 100 letters, digits, '-', '_' and '.',"
            " starting with a letter or digit."
        )
    return name
