"""Weights and word vectors from the network: fetched once, resumed when cut off, and checked by hash."""

import hashlib
import os
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from extractors.errors import DownloadError
from extractors.files import publish, write_bytes

if TYPE_CHECKING:
    from http.client import HTTPResponse

_CONNECT_SECONDS = 5.0
_SILENCE_SECONDS = 30.0
_ATTEMPTS = 5
_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Download:
    """A public file. `sha256` may be the start of a hash, or None where its makers published none."""

    name: str
    urls: tuple[str, ...]
    sha256: str | None
    # Hashes of other editions that are published under the same name.
    other_sha256: tuple[str, ...] = ()

    def accepts(self, sha256: str) -> bool:
        return self.sha256 is None or sha256.startswith((self.sha256, *self.other_sha256))


def cache_folder() -> Path:
    """Where downloads, and what is derived from them, are kept for all of a user's workspaces."""
    if chosen := os.environ.get("PIPELINE_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "moment-pipeline"


def file_sha256(path: Path) -> str:
    """The hash of a large file, remembered for as long as the file is untouched."""
    status = path.stat()
    state = repr((str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    note = cache_folder() / "hashes" / hashlib.sha256(state.encode()).hexdigest()[:32]
    with suppress(OSError, ValueError):
        if len(remembered := bytes.fromhex(note.read_text())) == hashlib.sha256().digest_size:
            return remembered.hex()
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    with suppress(OSError):  # A read-only cache only costs time.
        write_bytes(note, digest.encode())
    return digest


def cached(download: Download) -> Path | None:
    """The file, if it is here already and whole."""
    path = cache_folder() / "downloads" / download.name
    return path if path.is_file() and download.accepts(file_sha256(path)) else None


def fetch(download: Download) -> Path:
    """The file, downloaded if need be. `PIPELINE_MIRROR` replaces every address."""
    if path := cached(download):
        return path
    from http.client import HTTPException
    from urllib.parse import quote

    from filelock import FileLock

    path = cache_folder() / "downloads" / download.name
    path.parent.mkdir(parents=True, exist_ok=True)
    mirror = os.environ.get("PIPELINE_MIRROR")
    causes = []
    with FileLock(path.with_name(f"{path.name}.lock")):
        if cached(download):
            return path
        for url in (f"{mirror.rstrip('/')}/{quote(download.name)}",) if mirror else download.urls:
            try:
                _fetch_from(url, download, path)
                return path
            except (OSError, HTTPException, ValueError) as error:
                causes.append(f"{url}: {getattr(error, 'reason', None) or error}")
    raise DownloadError(f"Could not download {download.name} ({'; '.join(causes)}).")


def _fetch_from(url: str, download: Download, path: Path) -> None:
    part = path.with_name(f"{path.name}.part")
    resumed = _size(part) > 0
    _receive_with_retries(url, part)
    digest = file_sha256(part)
    if download.accepts(digest):
        publish(part, path)
        return
    part.unlink()
    if not resumed:
        raise ValueError(f"it arrived damaged, with SHA-256 {digest[:12]} in place of {str(download.sha256)[:12]}")
    # The part from an earlier attempt may have been the bad one.
    _fetch_from(url, download, path)


def _receive_with_retries(url: str, part: Path) -> None:
    from http.client import HTTPException

    for attempt in range(1, _ATTEMPTS + 1):
        before = _size(part)
        try:
            _receive(url, part)
            return
        except (OSError, HTTPException):
            # Only a connection that brought something is worth another try.
            if _size(part) <= before or attempt == _ATTEMPTS:
                raise


def _receive(url: str, part: Path) -> None:
    from urllib.error import HTTPError

    try:
        response = _open(url, _size(part))
    except HTTPError as error:
        if error.code == 416:  # Nothing lies past the part: the hash will tell whether it is the file.
            return
        raise
    with response, part.open("ab" if response.status == 206 else "wb") as file:
        if response.headers.get_content_type() == "text/html":
            raise ValueError("it answered with a web page in place of the file")
        length = response.headers.get("Content-Length")
        total = file.tell() + int(length) if length else None
        reported_at = time.monotonic()
        while chunk := response.read1(_CHUNK_BYTES):
            file.write(chunk)
            if time.monotonic() - reported_at > 5:
                reported_at = time.monotonic()
                of_total = f" of {total / 1e6:,.0f}" if total else ""
                print(f"Downloading {part.stem}: {file.tell() / 1e6:,.0f}{of_total} MB", file=sys.stderr)
        if total is not None and file.tell() < total:
            raise ConnectionError(f"the connection ended after {file.tell():,} of {total:,} bytes")


def _open(url: str, offset: int) -> "HTTPResponse":
    """Connects in a thread, since a name lookup on a closed network can outlast any socket timeout."""
    from urllib.request import Request, urlopen

    if not url.startswith(("http://", "https://")):
        raise ValueError("not an http or https address")
    request = Request(url, headers={"Range": f"bytes={offset}-"} if offset else {})
    outcome: Future[HTTPResponse] = Future()

    def connect() -> None:
        try:
            outcome.set_result(urlopen(request, timeout=_SILENCE_SECONDS))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=connect, daemon=True).start()
    try:
        return outcome.result(_CONNECT_SECONDS)
    except TimeoutError:
        raise TimeoutError(f"no answer in {_CONNECT_SECONDS:g} s") from None


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
