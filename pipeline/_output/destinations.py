"""Where results may be written. They replace earlier results, and never a user's own videos or labels."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from extractors.errors import VideoError
from grounding.errors import GroundingError
from workflows.workspace.errors import InputError


def check_destination(destination: Path, suffixes: Sequence[str], what: str) -> None:
    if destination.suffix.lower() not in suffixes:
        raise InputError(f"{destination}: the name of {what} must end in one of {', '.join(suffixes)}.")
    if destination.is_dir():
        raise InputError(f"{destination} is a folder. Give the name of a file.")


def check_replaceable(destination: Path, is_earlier_result: Callable[[Path], object], what: str) -> None:
    """`is_earlier_result` reads the file, and may fail on one of another kind."""
    if not destination.is_file() or not destination.stat().st_size:
        return
    with suppress(VideoError, GroundingError):
        if is_earlier_result(destination):
            return
    raise InputError(f"{destination} exists and is not {what}, so it is kept. Choose another name, or remove it.")
