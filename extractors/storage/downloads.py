"""Weights and word vectors from the network: fetched once, resumed when cut off, and checked by hash."""

import hashlib
import json
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import platformdirs
import xxhash

from extractors.errors import DownloadError, Remedy
from extractors.storage.atomic import publish, write_bytes

if TYPE_CHECKING:
    from requests import Session

# Takes a task's name, total and unit. Yields a function to call with each amount done.
ShowTask = Callable[[str, float, str], AbstractContextManager[Callable[[float], object]]]

# How long a host may take to accept a connection, or stay silent afterwards.
TIMEOUT_SECONDS = 15.0
_PROGRAM = "moment-pipeline"
_CHUNK_BYTES = 1 << 14


@dataclass(frozen=True)
class Download:
    """A public file. `sha256` may be the start of a hash, or empty where its makers published none."""

    name: str
    urls: tuple[str, ...]
    sha256: str
    # Hashes of other editions that are published under the same name.
    other_sha256: tuple[str, ...] = ()
    # What messages call it, as in "the C3D weights". By default its name.
    title: str = ""

    def is_at(self, path: Path) -> bool:
        return path.is_file() and file_sha256(path).startswith((self.sha256, *self.other_sha256))


def cache_folder() -> Path:
    """Where downloads, and what is derived from them, are kept for all of a user's workspaces."""
    if chosen := os.environ.get("PIPELINE_CACHE"):
        return Path(chosen)
    # Release 0.1 used the Linux location on every system.
    existing = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / _PROGRAM
    return existing if existing.is_dir() else platformdirs.user_cache_path(_PROGRAM, appauthor=False)


def read_note(path: Path) -> dict[str, str]:
    """A small JSON file in the cache; empty if it is missing or damaged."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def write_note(path: Path, facts: dict[str, str]) -> None:
    with suppress(OSError):  # Notes only save time, so a read-only cache is not an error.
        write_bytes(path, json.dumps(facts).encode())


def file_sha256(path: Path, by_xxh3: Mapping[str, str] = {}) -> str:
    """The hash of a large file, remembered for as long as the file is untouched.

    `by_xxh3` has the hashes of expected files under their XXH3, which shows damage as surely and is far quicker.
    """
    status = path.stat()
    state = repr((str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    note = cache_folder() / "hashes" / hashlib.sha256(state.encode()).hexdigest()[:32]
    if remembered := read_note(note).get("sha256"):
        return remembered
    expected = by_xxh3.get(_digest(path, xxhash.xxh3_128)) if by_xxh3 else None
    digest = expected or _digest(path, hashlib.sha256)
    write_note(note, {"sha256": digest})
    return digest


def _digest(path: Path, algorithm: Callable[[], Any]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def fetch(download: Download, remedy: Remedy | None = None) -> Path:
    """The file, downloaded if need be. `PIPELINE_MIRROR` replaces every address. `remedy` is for a failure."""
    path = cache_folder() / "downloads" / download.name
    if download.is_at(path):
        return path
    from filelock import FileLock
    from requests import RequestException

    path.parent.mkdir(parents=True, exist_ok=True)
    mirror = os.environ.get("PIPELINE_MIRROR")
    failures = []
    with FileLock(path.with_name(f"{path.name}.lock")), _session() as session:
        if download.is_at(path):
            return path
        for url in (f"{mirror.rstrip('/')}/{quote(download.name)}",) if mirror else download.urls:
            try:
                _fetch_from(session, url, download, path)
                return path
            except (RequestException, ValueError) as error:
                failures.append(describe_failure(url, error))
    raise DownloadError(f"Could not download {download.title or download.name} {', nor '.join(failures)}.", remedy)


def describe_failure(url: str, error: BaseException) -> str:
    """The words "from HOST: CAUSE", without the layers of errors that HTTP libraries wrap around the cause."""
    while getattr(error, "response", None) is None and (inner := error.__cause__ or error.__context__):
        error = inner
    if (response := getattr(error, "response", None)) is not None:
        said = getattr(error, "server_message", None)
        cause = f"the server answered with status {response.status_code}" + (f", {said[:200]!r}" if said else "")
    else:
        cause = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    host = url.partition("://")[2].partition("/")[0].rpartition("@")[2] or url
    return f"from {host}: {cause.splitlines()[0].rstrip('.')}"


@contextmanager
def _tqdm_task(name: str, total: float, unit: str) -> Iterator[Callable[[float], object]]:
    from tqdm import tqdm

    with tqdm(desc=name, total=total or None, unit=unit, unit_scale=True, delay=5, mininterval=5) as bar:
        yield bar.update


_show_task: ContextVar[ShowTask] = ContextVar("show_task", default=_tqdm_task)


@contextmanager
def downloads_as_tasks(show_task: ShowTask) -> Iterator[None]:
    """Show the downloads in the block this way, in place of a tqdm bar on stderr."""
    earlier = _show_task.set(show_task)
    try:
        yield
    finally:
        _show_task.reset(earlier)


@contextmanager
def download_progress(title: str, size_bytes: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the bytes so far, from any thread. A size of 0 stands for an unknown one."""
    lock, shown_bytes = threading.Lock(), 0

    def reach(done_bytes: int) -> None:
        nonlocal shown_bytes
        with lock:
            if done_bytes >= shown_bytes + 10**6 or shown_bytes < done_bytes == size_bytes:
                advance((done_bytes - shown_bytes) / 1e6)
                shown_bytes = done_bytes

    size = f" ({size_bytes / 1e6:,.0f} MB)" if size_bytes >= 1e6 else ""
    with _show_task.get()(f"Downloading {title}{size}", size_bytes / 1e6, "MB") as advance:
        yield reach


def _session() -> "Session":
    from requests import Session
    from requests.adapters import HTTPAdapter, Retry

    retry = Retry(total=3, connect=0, read=1, backoff_factor=0.5, status_forcelist=(429, 500, 502, 503, 504))
    session = Session()
    # Byte ranges refer to the file as it is stored, so it must not be compressed on the way.
    session.headers.update(
        {"User-Agent": f"{_PROGRAM} {session.headers['User-Agent']!s}", "Accept-Encoding": "identity"}
    )
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session


def _fetch_from(session: "Session", url: str, download: Download, path: Path) -> None:
    from requests import RequestException

    part = path.with_name(f"{path.name}.part")
    for _ in range(2):  # A damaged file is fetched once more.
        while True:
            before = _size(part)
            try:
                _append(session, url, part, download.title or download.name)
                break
            except RequestException:
                if _size(part) <= before:  # A dropped connection is resumed for as long as the file grows.
                    raise
        if download.is_at(part):
            publish(part, path)
            return
        digest = file_sha256(part)
        part.unlink()
    raise ValueError(f"it arrived damaged, with SHA-256 {digest[:12]} in place of {download.sha256[:12]}")


def _append(session: "Session", url: str, part: Path, title: str) -> None:
    headers = {"Range": f"bytes={_size(part)}-"} if _size(part) else {}
    with session.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if headers and response.status_code == 416:  # Nothing is left to fetch. The hash tells if the part is right.
            return
        response.raise_for_status()
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise ValueError("it answered with a web page in place of the file")
        with part.open("ab" if response.status_code == 206 else "wb") as file:
            length = response.headers.get("Content-Length")
            with download_progress(title, file.tell() + int(length) if length else 0) as reach:
                for chunk in response.iter_content(_CHUNK_BYTES):
                    file.write(chunk)
                    reach(file.tell())


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
