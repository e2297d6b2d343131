"""A video as every stage sees it: a file, known by its content."""

import os
from dataclasses import dataclass
from pathlib import Path

from workflows.workspace.folder import fingerprint


@dataclass(frozen=True)
class VideoFile:
    """A file, and the hash of its content. The path is a string because Path is slow by the ten thousand."""

    path: str
    id: str
    # 0 when the file has gone.
    size_bytes: int = 0
    # A video that is known only by its name in imported features.
    only_named: bool = False

    @classmethod
    def named(cls, name: str) -> "VideoFile":
        return cls(name, fingerprint(name), only_named=True)

    @property
    def file(self) -> Path | None:
        return Path(self.path) if self.size_bytes else None

    @property
    def is_on_disk(self) -> bool:
        """Whether there is a file to extract from, even an empty one."""
        return not self.only_named and (self.size_bytes > 0 or Path(self.path).exists())


@dataclass(frozen=True)
class Failure:
    """A video that could not be used, and why."""

    video: str
    error: str

    def __str__(self) -> str:
        return self.error if self.video in self.error else f"{self.video}: {self.error}"


def suffix_of(name: str) -> str:
    return "." + name.rpartition(".")[2].lower()


def file_status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116
    except OSError:
        return None


def file_mark(status: os.stat_result) -> str:
    """Changes with a file's content, also when a program puts the old modification time back."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"
