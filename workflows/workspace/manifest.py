"""What each stage has done with each item.

Every process appends JSON lines to a file of its own, so writers need no lock, even on NFS. The newest line about an
item counts. The manifest is a record of the files and never their master: what is lost from it is found again.
"""

import json
import os
import threading
import time
import uuid
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from extractors.errors import NewerFormatError
from extractors.storage.atomic import is_abandoned, this_process, write_bytes

FORMAT_VERSION = 1
_MOST_FILES = 24

State = Literal["running", "done", "failed", "removed"]


@dataclass(frozen=True)
class Entry:
    stage: str
    item: str
    state: State
    fingerprint: str = ""
    error: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
    time: float = 0.0


class Manifest:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._entries: defaultdict[str, dict[str, Entry]] = defaultdict(dict)
        self._bytes_read: dict[str, int] = {}
        self._lock = threading.RLock()
        self._own_file = self._new_file()
        self.refresh()

    def entries(self, stage: str) -> Mapping[str, Entry]:
        with self._lock:
            return {item: entry for item, entry in self._entries[stage].items() if entry.state != "removed"}

    def version(self, stage: str) -> int:
        """Differs whenever the stage's entries do."""
        return hash(tuple(entry.time for entry in self.entries(stage).values()))

    def get(self, stage: str, item: str) -> Entry | None:
        entry = self._entries[stage].get(item)
        return entry if entry and entry.state != "removed" else None

    def record(
        self, stage: str, item: str, state: State, fingerprint: str = "", error: str | None = None, **details: Any
    ) -> None:
        with self._lock:
            # Later than what it replaces, even where two machines' clocks disagree.
            previous = self._entries[stage].get(item)
            now = max(time.time(), previous.time + 1e-3 if previous else 0.0)
            entry = self._entries[stage][item] = Entry(stage, item, state, fingerprint, error, details, now)
            try:
                self._folder.mkdir(parents=True, exist_ok=True)
                with self._own_file.open("ab") as file:
                    file.write(_line(entry))
            except OSError:
                # On a read-only or full disk the work itself reports it. The next line must not follow half of one.
                self._own_file = self._new_file()

    def refresh(self) -> None:
        """Take in what other processes have written since."""
        with self._lock:
            # A file that vanishes was merged into a new one, which the next listing shows.
            while not all([self._read(name) for name in self._names()]):  # noqa: C419
                pass

    def compact(self, always: bool = False) -> None:
        """Merge the files of ended processes into one, once there are many."""
        with self._lock, suppress(OSError):
            if len(names := self._names()) > _MOST_FILES or always:
                ended = [self._folder / name for name in names if is_abandoned(self._folder / name)]
                self.refresh()
                if len(ended) > 1:
                    write_bytes(self._new_file(), b"".join(map(_line, self._all_entries())))
                    for path in ended:
                        path.unlink(missing_ok=True)

    def _all_entries(self) -> Iterable[Entry]:
        return (entry for entries in self._entries.values() for entry in entries.values())

    def _new_file(self) -> Path:
        return self._folder / f"{time.strftime('%Y%m%d-%H%M%S')}.{this_process()}.{uuid.uuid4().hex[:6]}.jsonl"

    def _names(self) -> list[str]:
        try:
            names = os.listdir(self._folder)  # noqa: PTH208
        except FileNotFoundError:
            return []
        return [name for name in names if name.endswith(".jsonl") and not name.startswith(".")]

    def _read(self, name: str) -> bool:
        path = self._folder / name
        try:
            with path.open("rb") as file:
                file.seek(self._bytes_read.get(name, 0))
                content = file.read()
        except FileNotFoundError:
            return path.is_symlink()
        whole_lines = content[: content.rfind(b"\n") + 1]
        for line in whole_lines.splitlines():
            if entry := _parse(path, line):
                previous = self._entries[entry.stage].get(entry.item)
                if previous is None or entry.time > previous.time:
                    self._entries[entry.stage][entry.item] = entry
        self._bytes_read[name] = self._bytes_read.get(name, 0) + len(whole_lines)
        return True


def _line(entry: Entry) -> bytes:
    body = json.dumps({"format_version": FORMAT_VERSION, **vars(entry)}, ensure_ascii=False).removesuffix("}")
    # A file name that isn't Unicode leaves lone surrogates, which this turns into JSON's own escapes.
    encoded = body.encode(errors="backslashreplace")
    return b'%s, "crc": %d}\n' % (encoded, zlib.crc32(encoded))


def _parse(path: Path, line: bytes) -> Entry | None:
    """The line's entry, or None if it is damaged."""
    try:
        fields = json.loads(line)
        if (version := fields.pop("format_version")) > FORMAT_VERSION:
            raise NewerFormatError(path, version, FORMAT_VERSION)
        return Entry(**fields) if fields.pop("crc") == zlib.crc32(line.rpartition(b', "crc": ')[0]) else None
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
