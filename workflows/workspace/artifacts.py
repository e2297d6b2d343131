"""The one store of what is computed from each video: features, partial features and timed text."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Container
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from extractors.errors import DamagedFileError
from workflows.workspace.errors import is_read_only
from workflows.workspace.folder import WorkspaceFolder, stamp
from workflows.workspace.videos import file_status

T = TypeVar("T")
ABOUT = "about.json"
# Part of each file's "computed_with". It changes when a correction to the reading of videos makes stored files wrong.
READING = {"reading": "3"}


class ArtifactFolder:
    """A file for each key. A key is a video's id, which may be followed by a dot and more.

    What a read-only workspace can't keep may go to a temporary folder, and is found there while the workspace is open.
    """

    suffix: ClassVar[str]

    def __init__(self, workspace: WorkspaceFolder, folder: Path) -> None:
        self.workspace = workspace
        # Where this object writes. `or_temporarily` may change it.
        self.folder = self._home = folder

    @property
    def is_temporary(self) -> bool:
        return self.folder != self._home

    def path(self, key: str) -> Path:
        return Path(self._file(key))

    def keys(self) -> set[str]:
        names: list[str] = []
        for folder in {self.folder, self.workspace.temporary.get(self._home, self.folder)}:
            with suppress(FileNotFoundError):
                names += os.listdir(folder)  # noqa: PTH208
        own = (name for name in names if name.endswith(self.suffix) and name[0] != "." and name != ABOUT)
        return {name.removesuffix(self.suffix) for name in own}

    def or_temporarily(self, write: Callable[[], T], on_read_only: Callable[[], object] = lambda: None) -> T:
        """Call `write`. If the workspace is read-only, turn to the temporary folder and call it again."""
        try:
            return write()
        except OSError as error:
            if self.is_temporary or not is_read_only(error):
                raise
        on_read_only()
        self.folder = self.workspace.temporary_for(self._home)
        return write()

    def _create_workspace(self) -> None:
        if not self.is_temporary:
            self.workspace.create()

    def _file(self, key: str) -> str:
        """A string, since Path is slow by the ten thousand."""
        name = f"{os.sep}{key}{self.suffix}"
        temporary = self.workspace.temporary.get(self._home) if self.workspace.temporary else None
        is_there = temporary and os.path.exists(f"{temporary}{name}")  # noqa: PTH110
        return f"{temporary if is_there else self.folder}{name}"


class ArtifactStore(ArtifactFolder, ABC):
    """A folder whose files and failures are in the manifest, so that a file is opened only for its content."""

    def __init__(self, workspace: WorkspaceFolder, folder: Path, stage: str) -> None:
        super().__init__(workspace, folder)
        self.stage, self.id = stage, folder.name
        self._opened_at = time.time()

    @abstractmethod
    def _read_record(self, key: str) -> tuple[str, dict[str, Any]]:
        """Check the whole file, and return its fingerprint and details for the manifest. Raises DamagedFileError."""

    @property
    def claims(self) -> Path:
        """The folder in which workers claim this store's videos."""
        return self.folder / "claims" if self.is_temporary else self.workspace.claims

    def item(self, key: str) -> str:
        return f"{self.id}/{key}"

    def error(self, key: str, made_from: str) -> str | None:
        """Why it failed, if that was with the same inputs."""
        entry = self.workspace.manifest.get(self.stage, self.item(key))
        # A file that was renamed or unplugged meanwhile is not at fault, so only that one command gives it up.
        if entry is None or (entry.details.get("absent") and entry.time < self._opened_at):
            return None
        return entry.error if entry.fingerprint == made_from else None

    def fail(self, key: str, video: str, made_from: str, error: str) -> None:
        about = {"video": video, "absent": file_status(video) is None}
        self.workspace.manifest.record(self.stage, self.item(key), "failed", made_from, error, **about)

    def forget(self, key: str) -> None:
        """Remove it from the manifest, so that a failure is tried again and a file is checked again."""
        if self.workspace.manifest.get(self.stage, self.item(key)):
            self.workspace.manifest.record(self.stage, self.item(key), "removed")

    def remove(self, key: str) -> None:
        self.forget(key)
        self.path(key).unlink(missing_ok=True)

    def read_earlier(self, video_ids: Container[str]) -> dict[str, dict[str, Any]]:
        """By key, the details of these videos' files that date from before `READING`, and aren't confirmed."""

        def is_earlier(details: dict[str, Any]) -> bool:
            return not READING.items() <= details.get("computed_with", {}).items()

        own = (key for key in self.keys() if key.partition(".")[0] in video_ids)
        entries = ((key, self.workspace.manifest.get(self.stage, self.item(key))) for key in own)
        found = ((key, self._details(key)) for key, entry in entries if not entry or is_earlier(entry.details))
        return {key: details for key, details in found if details and is_earlier(details)}

    def confirm(self, key: str) -> None:
        """Record that an earlier file is what this release would make."""
        if (entry := self.workspace.manifest.get(self.stage, self.item(key))) and entry.state == "done":
            details = entry.details | {"computed_with": entry.details.get("computed_with", {}) | READING}
            self.workspace.manifest.record(self.stage, entry.item, "done", entry.fingerprint, **details)

    def _details(self, key: str) -> dict[str, Any] | None:
        """Of an undamaged file. One that the manifest doesn't know in its present state is checked and recorded."""
        if (status := file_status(self._file(key))) is None:
            return None
        entry = self.workspace.manifest.get(self.stage, self.item(key))
        if entry and entry.details.get("stamp") == stamp(status):
            return entry.details
        with suppress(DamagedFileError, FileNotFoundError):
            fingerprint, details = self._read_record(key)
            # A failure to replace this file is the later news.
            if not (entry and entry.error and entry.time > status.st_mtime):
                self._record(key, fingerprint, details)
            return details
        return None

    def _record(self, key: str, fingerprint: str, details: dict[str, Any]) -> None:
        state = stamp(self.path(key).stat())
        self.workspace.manifest.record(self.stage, self.item(key), "done", fingerprint, **details, stamp=state)
