"""The files that the page hands out. They wait in a temporary folder until the browser has fetched them."""

import os
import secrets
import shutil
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pipeline import Match, Workspace
from pipeline._web import schemas
from pipeline._web.reporting import Reported

_MOST_KEPT = 8


class Exports:
    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._folder = tempfile.TemporaryDirectory(prefix="pipeline-", ignore_cleanup_errors=True)
        self.files: dict[str, Path] = {}
        # Later exports don't push these out, since a job's card offers them for as long as it is shown.
        self.of_jobs: dict[str, Path] = {}
        self.activity: schemas.Activity | None = None

    def close(self) -> None:
        self._folder.cleanup()

    def place(self, name: str) -> Path:
        """For a file that a job will write. Its folder's name is the export's id."""
        self.of_jobs[export_id] = path = Path(self._folder.name, export_id := secrets.token_hex(8), name)
        return path

    def write(self, matches: Sequence[Match], kind: str, pad: float, copy: bool) -> schemas.Export:
        export_id, notes = secrets.token_hex(8), list[str]()
        (folder := Path(self._folder.name) / export_id).mkdir()

        def note(log: str = "", **task: Any) -> None:
            if not log:
                self.activity = schemas.Activity(**task) if task["task"] else None
            # The browser shows what it saved, and the temporary folder means nothing to the user.
            elif not log.startswith("Wrote "):
                notes.append(log.replace(f"{folder}{os.sep}", ""))

        outputs: dict[str, dict[str, Any]] = {
            "clips": {"clip": folder / "clips", "copy": copy},
            "joined": {"join": folder / "moments.mp4", "copy": copy},
        }
        output = outputs.get(kind) or {"export": folder / f"moments.{kind}"}
        try:
            written = [*map(Path, Workspace(self._workspace, progress=Reported(note)).save(matches, pad=pad, **output))]
            path = written[0] if len(written) == 1 else _zipped(written, folder / f"{kind}.zip")
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        self.files[export_id] = path
        for old in list(self.files)[:-_MOST_KEPT]:
            self.files.pop(old, None)
            shutil.rmtree(folder.with_name(old), ignore_errors=True)
        return schemas.Export(id=export_id, name=path.name, notes=notes)


def _zipped(paths: Sequence[Path], destination: Path) -> Path:
    with zipfile.ZipFile(destination, "w") as archive:
        for path in paths:
            archive.write(path, path.name)
            path.unlink()
    return destination
