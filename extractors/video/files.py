"""Writes an output file atomically, and refuses to overwrite a video that it is made from."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from extractors.errors import VideoError
from extractors.storage import atomic


@contextmanager
def replacing(destination: Path, sources: Iterable[Path] = ()) -> Iterator[Path]:
    """`extractors.storage.atomic.replacing`, for a destination that a user chose."""
    refuse_overwriting(destination, sources)
    with atomic.replacing(destination) as temporary:
        # Made here, so that a folder that can't be written fails before the work and not after it.
        temporary.touch()
        yield temporary


def refuse_overwriting(destination: Path, sources: Iterable[Path]) -> None:
    for source in sources:
        with suppress(OSError):  # One of the two isn't there, so they differ.
            if destination.samefile(source):
                raise VideoError(f"{destination} is the video itself, and would be lost. Choose another name.")
