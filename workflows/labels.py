"""The labels that people make on the web page: one CSV in the project's annotation format, replaced whole each time."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from extractors.files import write_bytes
from grounding.annotations import read_annotations
from grounding.annotations.table import as_spreadsheet_text
from workflows.claims import locked
from workflows.errors import InputError
from workflows.workspace import Workspace, fingerprint

_HEADER = ("video", "start", "end", "query")


@dataclass(frozen=True)
class Label:
    video: str
    start_seconds: float
    end_seconds: float
    query: str

    @property
    def id(self) -> str:
        """From the content, so that the file needs no column of ids, and people can edit it."""
        return fingerprint(self.video, self.start_seconds, self.end_seconds, self.query)


class Labels:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def all(self) -> list[Label]:
        if not self._workspace.labels.is_file():
            return []
        rows = read_annotations(self._workspace.labels, may_be_empty=True).rows
        return [Label(row.video, *row.windows[0], row.query) for row in rows]

    @contextmanager
    def editing(self) -> Iterator[list[Label]]:
        """The labels, to change in place. Other editors wait, and the file is replaced when the block ends well."""
        self._workspace.create()
        with locked(self._workspace.claims, "labels"):
            labels = self.all()
            as_read = _csv(labels)
            yield labels
            content, path = _csv(list(dict.fromkeys(labels))), self._workspace.labels
            # A file that someone has edited may hold more than was read from it, such as a column of notes.
            if path.is_file() and (edited := path.read_bytes()) != as_read:
                write_bytes(path.with_stem(f"labels-as-edited-{fingerprint(edited.hex())[:8]}"), edited)
            write_bytes(path, content)


def _csv(labels: list[Label]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_HEADER)
    for label in labels:
        video, query = as_spreadsheet_text(label.video), as_spreadsheet_text(label.query)
        writer.writerow((video, label.start_seconds, label.end_seconds, query))
    # With a byte order mark, without which Excel takes UTF-8 for a Windows code page.
    try:
        return text.getvalue().encode("utf-8-sig")
    except UnicodeEncodeError as error:
        raise InputError("A label can't name a video whose file name is not valid Unicode. Rename it.") from error
