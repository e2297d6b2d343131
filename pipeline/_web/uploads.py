"""Files that a browser sends: streamed to disk, under a safe name, and never over another file."""

import itertools
import re
import unicodedata
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from extractors.storage.atomic import publish, temporary_beside
from workflows.workspace.errors import InputError

_MOST_STEM_BYTES = 200


def safe_name(name: str) -> Path:
    """The last part of a name, without what a file system refuses, hides or takes for a device."""
    stem, dot, suffix = unicodedata.normalize("NFC", re.split(r"[/\\]", name)[-1]).rpartition(".")
    stem, suffix = (stem, suffix) if dot else (suffix, "")
    stem = "".join(letter if letter.isprintable() and letter not in '<>:"|?*' else "_" for letter in stem)
    stem = stem.encode()[:_MOST_STEM_BYTES].decode(errors="ignore").strip(". ") or "video"
    is_device = re.fullmatch(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?", stem)
    return Path(f"{'_' if is_device else ''}{stem}{dot}{suffix.strip()}")


@asynccontextmanager
async def received(request: Request, folder: Path, most_bytes: float = float("inf")) -> AsyncIterator[Path]:
    """The request's body as a hidden file in `folder`, which is removed unless the block renames it."""
    temporary = temporary_beside(folder / "upload")
    try:
        with temporary.open("wb") as file:
            async for chunk in request.stream():
                await run_in_threadpool(file.write, chunk)
                if file.tell() > most_bytes:
                    raise InputError(f"The file is larger than the limit of {most_bytes / 1e6:,.0f} MB.")
        if not temporary.stat().st_size:
            raise InputError("The file is empty.")
        yield temporary
    except ClientDisconnect:
        raise InputError("The upload was cut off.") from None
    finally:
        temporary.unlink(missing_ok=True)


def publish_beside(temporary: Path, name: Path) -> Path:
    """Rename it to `name`, or to "name (2)" and so on where that is taken."""
    for number in itertools.count(1):
        path = temporary.parent / (name if number == 1 else name.with_stem(f"{name.stem} ({number})"))
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
            break
    publish(temporary, path)
    return path
