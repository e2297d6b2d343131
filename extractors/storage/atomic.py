"""Atomic writes: a file is written under a temporary name and then renamed, so a crash never leaves half of it."""

import os
import re
import socket
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

TEMPORARY_PATTERN = ".*.partial"
_ABANDONED_AFTER_SECONDS = 24 * 3600


def this_process() -> str:
    """A name for this process that is unique on a shared file system, and safe in a file's name."""
    return f"{_host()}-{os.getpid()}"


def process_has_ended(name: str) -> bool | None:
    """Whether the process that `this_process` named is gone; None when that can't be seen from here."""
    import psutil

    host, _, pid = name.rpartition("-")
    if host != _host() or not pid.isdigit():
        return None
    try:
        # A killed process that its parent has not yet waited for is still listed.
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def _host() -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", socket.gethostname())


def temporary_beside(path: Path) -> Path:
    """An unused name in `path`'s folder, which is made if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{this_process()}.{uuid.uuid4().hex[:8]}.partial")


def is_abandoned(temporary: Path) -> bool:
    """Whether the process that was writing this temporary file has ended."""
    ended = process_has_ended(temporary.name.split(".")[1])
    return time.time() - temporary.stat().st_mtime > _ABANDONED_AFTER_SECONDS if ended is None else ended


def publish(temporary: Path, path: Path) -> None:
    """Flush a finished temporary file to disk, then rename it to `path`."""
    with temporary.open("r+b") as file:
        os.fsync(file.fileno())
    despite_readers(lambda: temporary.replace(path))


def despite_readers(change: Callable[[], object]) -> None:
    """Replace or delete a file. Windows refuses that while a reader or a virus scanner has it open, so retry."""
    for pause_seconds in (0.01, 0.05, 0.2, 0.5, 1, 2) if sys.platform == "win32" else ():
        with suppress(PermissionError):
            change()
            return
        time.sleep(pause_seconds)
    change()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file to write, which becomes `path` if the block ends well and is removed if not."""
    temporary = temporary_beside(path)
    try:
        yield temporary
        publish(temporary, path)
    except OSError as error:
        # Report the error under the final name, which is the one that the user knows.
        if error.errno and error.filename in (None, str(temporary)):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        if temporary.exists():
            temporary.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content)
