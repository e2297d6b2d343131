"""Who is working on what, so that processes on a shared file system don't do one thing twice.

A claim is a file made with O_EXCL, which NFS supports, unlike most locks. Its owner rewrites it every second. It
lapses when the owner is seen to have ended, or falls silent. That suits work that is merely repeated if two do it.
Where two would lose data, `locked` adds a lock of the operating system.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from extractors.storage.atomic import despite_readers, process_has_ended, this_process

_BEAT_SECONDS = 1.0
# Longer than NFS keeps a file's attributes cached, which is a minute by default.
_SILENCE_SECONDS = 90.0
_UNSIGNED_SECONDS = 2.0


class Claims:
    """One owner's claims, each with how far the work on it has come. Leaving the block gives them all up."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: dict[str, float] = {}
        self._lock = threading.Lock()
        self._stopped = threading.Event()

    def __enter__(self) -> Self:
        self._folder.mkdir(parents=True, exist_ok=True)
        threading.Thread(target=self._beat, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        for name in list(self._held):
            self.release(name)

    def take(self, name: str) -> bool:
        path = self._folder / name
        with self._lock:
            if self._stopped.is_set():
                return False
            if has_lapsed(path):
                # Checked again under a lock, or a second taker would remove the first one's new claim.
                with _file_lock(self._folder, "takeover"):
                    if has_lapsed(path):
                        _remove(path)
            try:
                path.touch(exist_ok=False)
            except FileExistsError:
                return False
            self._held[name] = 0.0
            self._sign(name)
            return True

    def report(self, name: str, amount_done: float) -> None:
        with self._lock:
            if name in self._held:
                self._held[name] = amount_done

    def release(self, name: str) -> None:
        with self._lock:
            if self._held.pop(name, None) is not None:
                _remove(self._folder / name)

    def _beat(self) -> None:
        while not self._stopped.wait(_BEAT_SECONDS):
            with self._lock:
                for name in self._held:
                    self._sign(name)

    def _sign(self, name: str) -> None:
        # In place and at one width, so that a reader never finds it empty.
        with suppress(OSError), (self._folder / name).open("r+") as file:
            file.write(f"{this_process()} {self._held[name]:15.1f}\n")


@contextmanager
def locked(folder: Path, name: str, wait: bool = True) -> Iterator[None]:
    """Be the only one in the block, however long it takes. Without `wait`, raises TimeoutError if another is."""
    with Claims(folder) as claims, _file_lock(folder, name).acquire(blocking=wait):
        # The claim only shows `status` and `clean` that somebody is at work.
        _remove(folder / name)
        claims.take(name)
        try:
            yield
        finally:
            claims.release(name)


def claim_files(folder: Path) -> Iterator[Path]:
    return folder.glob("[!.]*")


def _file_lock(folder: Path, name: str) -> Any:
    from filelock import FileLock

    return FileLock(folder / f".{name}.lock")


def _remove(path: Path) -> None:
    despite_readers(lambda: path.unlink(missing_ok=True))


def has_lapsed(path: Path) -> bool:
    try:
        owner, silent_seconds = path.read_text(errors="replace").partition(" ")[0], time.time() - path.stat().st_mtime
    except FileNotFoundError:
        return False
    return bool(process_has_ended(owner)) or silent_seconds > (_SILENCE_SECONDS if owner else _UNSIGNED_SECONDS)


def live_claims(folder: Path) -> dict[str, float]:
    """Everybody's claims, and how far each has come."""
    found = {}
    for path in claim_files(folder):
        with suppress(OSError, ValueError):
            if not has_lapsed(path):
                found[path.name] = float(path.read_text().partition(" ")[2] or 0)
    return found
