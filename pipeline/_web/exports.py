"""The files that the page hands out. They wait in a temporary folder until the browser has fetched them."""

import os
import secrets
import shutil
import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline._output.files import OutputFiles
from pipeline._web import schemas
from pipeline._web.reporting import Reported
from workflows.retrieval.results import Match
from workflows.workspace.context import Context

_MOST_KEPT = 8


class Exports:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._folder = tempfile.TemporaryDirectory(prefix="pipeline-", ignore_cleanup_errors=True)
        self.files: dict[str, Path] = {}

    def close(self) -> None:
        self._folder.cleanup()

    def write(self, matches: Sequence[Match], kind: str, pad: float, copy: bool) -> schemas.Export:
        export_id, notes = secrets.token_hex(8), list[str]()
        (folder := Path(self._folder.name) / export_id).mkdir()

        def note(log: str = "", **_: Any) -> None:
            # The browser shows what it saved, and the temporary folder means nothing to the user.
            if log and not log.startswith("Wrote "):
                notes.append(log.replace(f"{folder}{os.sep}", ""))

        if kind == "clips":
            files = OutputFiles(clip=folder / "clips", pad=pad, copy=copy)
        elif kind == "joined":
            files = OutputFiles(join=folder / "moments.mp4", pad=pad, copy=copy)
        else:
            files = OutputFiles(export=folder / f"moments.{kind}", pad=pad)
        try:
            written = [Path(path) for path in files.write(replace(self._context, progress=Reported(note)), matches)]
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
