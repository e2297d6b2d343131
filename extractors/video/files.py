"""Writing a file made from videos: whole or not at all, and never over one of them."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from extractors.errors import VideoError


@contextmanager
def replacing(destination: Path, sources: Iterable[Path] = ()) -> Iterator[Path]:
    """A hidden path beside `destination`, which takes its place if the block ends well."""
    refuse_overwriting(destination, sources)
    destination.parent.mkdir(parents=True, exist_ok=True)
    temporary = destination.with_name(f".{secrets.token_hex(6)}.partial")
    # Made here, so that a folder that can't be written fails before the work and not after it.
    temporary.touch()
    try:
        yield temporary
        temporary.replace(destination)
    finally:
        temporary.unlink(missing_ok=True)


def refuse_overwriting(destination: Path, sources: Iterable[Path]) -> None:
    for source in sources:
        with suppress(OSError):  # One of the two isn't there, so they differ.
            if destination.samefile(source):
                raise VideoError(f"{destination} is the video itself, and would be lost. Choose another name.")
