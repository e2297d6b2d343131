"""Where results may be written. They replace only earlier results that nobody has changed since."""

from collections.abc import Sequence
from pathlib import Path

from extractors.storage.atomic import write_bytes
from extractors.storage.downloads import cache_folder, file_sha256, read_note, write_note
from workflows.workspace.errors import InputError
from workflows.workspace.folder import fingerprint


def check_destination(destination: Path, suffixes: Sequence[str], what: str) -> None:
    if destination.suffix.lower() not in suffixes:
        raise InputError(f"{destination}: the name of {what} must end in one of {', '.join(suffixes)}.")
    if destination.is_dir():
        raise InputError(f"{destination} is a folder. Give the name of a file.")


def is_replaceable(destination: Path) -> bool:
    if not destination.is_file() or not destination.stat().st_size:
        return True
    written = read_note(_note_of(destination)).get("sha256")
    return written is not None and written == file_sha256(destination)


def check_replaceable(destination: Path, what: str) -> None:
    if not is_replaceable(destination):
        written = read_note(_note_of(destination))
        cause = "has been changed since it was written" if written else f"exists and is not {what}"
        raise InputError(f"{destination} {cause}, so it is kept. Choose another name, or remove it.")


def note_written(destination: Path) -> None:
    """In the user's cache, since the next export to this name may come from another workspace."""
    write_note(_note_of(destination), {"sha256": file_sha256(destination)})


def write_result(destination: Path, content: bytes) -> None:
    write_bytes(destination, content)
    note_written(destination)


def _note_of(destination: Path) -> Path:
    return cache_folder() / "written" / fingerprint(str(destination.resolve()))
