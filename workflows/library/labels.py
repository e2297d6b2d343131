"""The labels that people make on the web page: one CSV in the project's annotation format, replaced whole each time."""

import csv
import io
import math
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from extractors.storage.atomic import write_bytes
from extractors.video.editing import describe_media
from grounding.annotations import Annotation
from grounding.annotations.table import as_spreadsheet_text
from grounding.errors import GroundingError
from grounding.queries import clean_query
from workflows.library.label_table import COLUMNS, ID_COLUMN, LabelTable, is_own_column, read_label_table
from workflows.workspace.claims import locked
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError
from workflows.workspace.folder import WorkspaceFolder, fingerprint
from workflows.workspace.videos import VideoFile


@dataclass(frozen=True)
class Label:
    # The video's path when the label was made. It only counts where there is no `video_id`.
    video: str
    start_seconds: float
    end_seconds: float
    query: str
    video_id: str | None = None
    # The header and the cell of each column that somebody has added, such as notes.
    extra: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    # It lasts through every edit. The letter keeps a spreadsheet from taking the digits for a number.
    id: str = field(default_factory=lambda: f"L{secrets.token_hex(6)}", compare=False)
    # A verdict on a hit: True for right and False for wrong. None is a plain label.
    correct: bool | None = None

    @property
    def revision(self) -> str:
        """The same for labels that say the same, so it tells whether one has been edited."""
        return fingerprint(self.video_id or self.video, self.start_seconds, self.end_seconds, self.query, self.correct)


class Labels:
    def __init__(self, workspace: WorkspaceFolder) -> None:
        self._workspace = workspace

    def all(self) -> list[Label]:
        return self.read()[0]

    def read(self) -> tuple[list[Label], LabelTable]:
        """The labels, and the table that they come from, which also has the rows that can't be read."""
        table = read_label_table(self._workspace.labels)
        return _with_unique_ids([self._label(row) for row in table.rows]), table

    def _label(self, row: Annotation) -> Label:
        stored_id = next((cell.strip() for title, cell in row.extra if is_own_column(title, [ID_COLUMN])), "")
        extra = tuple(pair for pair in row.extra if not is_own_column(pair[0]))
        video_id = labelled_id(self._workspace, row)
        return Label(row.video, *row.as_typed(row.windows[0]), row.query, video_id, extra, stored_id, row.correct)

    @contextmanager
    def editing(self) -> Iterator[list[Label]]:
        """The labels, to change in place. Other editors wait, and the file is replaced when the block ends well."""
        self._workspace.create()
        with locked(self._workspace.claims, "labels"):
            labels, table = self.read()
            as_read = _csv(labels, table)
            yield labels
            content, path = _csv(_with_unique_ids(labels), table), self._workspace.labels
            # A file that someone has edited may hold more than was read from it, such as a title.
            if path.is_file() and (edited := path.read_bytes()) != as_read:
                write_bytes(path.with_stem(f"labels-as-edited-{fingerprint(edited.hex())[:8]}"), edited)
            write_bytes(path, content)

    def pin(self) -> None:
        """Add the content's id to labels that only have a path, before that path comes to mean another video."""
        with suppress(GroundingError, OSError):  # Whoever reads or saves the labels reports that.
            rows = read_label_table(self._workspace.labels).rows
            if any(labelled_id(self._workspace, row) != row.video_id for row in rows):
                with self.editing():
                    pass


def edit_labels(context: Context, added: Sequence[tuple[Label, VideoFile]], removed: Sequence[Label]) -> list[Label]:
    """All labels after these changes. An error undoes them all.

    A label that is there already is not added again. One that is both removed and added keeps its id. A verdict takes
    the place of the opposite one.
    """
    store, new = Labels(context.workspace), [_checked(context, label, video) for label, video in added]
    if new or removed:
        with store.editing() as labels:
            gone = {label.id for label in removed}
            if not gone <= {label.id for label in labels}:
                raise InputError("A label that is to be removed is not there. Take it from the current labels.")
            kept = [label for label in labels if label.id not in gone]
            opposed = {replace(label, correct=not label.correct).revision for label in new if label.correct is not None}
            labels[:] = [label for label in kept if label.revision not in opposed]
            known = {label.revision for label in labels}
            for label in new:
                labels += [] if label.revision in known else [label]
                known.add(label.revision)
    return store.all()


def _checked(context: Context, label: Label, video: VideoFile) -> Label:
    """As it is stored: with its video's path and id, and its query in the clean form."""
    start, end = float(label.start_seconds), float(label.end_seconds)
    if not 0 <= start <= end < math.inf:
        raise InputError(f"A label can't last from {start:g} s to {end:g} s.")
    if video.file:
        with context.decoder() as decoder:
            if start >= (duration := describe_media(decoder, video.path).duration_seconds):
                raise InputError(f"{video.path} ends at {duration:g} s, before the label starts.")
    video_id = None if video.only_named else video.id
    return Label(video.path, start, end, clean_query(label.query), video_id, label.extra, label.id, label.correct)


def _with_unique_ids(labels: list[Label]) -> list[Label]:
    """A row that was typed or copied gets an id from its cells, so all readers agree on it until it is saved."""
    firsts = {label.id: place for place, label in reversed(list(enumerate(labels)))}
    taken, unique = set(firsts), list(labels)
    for place, label in enumerate(labels):
        if firsts[label.id] != place or not re.fullmatch(r"\w[\w-]*", label.id):
            id_ = label.id
            while id_ in taken:
                id_ = f"L{fingerprint(id_, label.video, label.start_seconds, label.end_seconds, label.query)[:12]}"
            taken.add(id_)
            unique[place] = replace(label, id=id_)
    return unique


def labelled_id(workspace: WorkspaceFolder, row: Annotation) -> str | None:
    """The content that a label of the page was made on. A row without an id has what its path last held."""
    entry = None if row.video_id else workspace.manifest.get("scan", row.video)
    return entry.details.get("id") if entry else row.video_id


def _csv(labels: list[Label], table: LabelTable) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    added = list(table.added_columns)
    for titles in dict.fromkeys(tuple(title for title, _ in label.extra) for label in labels):
        added += [title for title in titles if title not in added]
    writer.writerow((*COLUMNS, *added))
    for label in labels:
        video, query = as_spreadsheet_text(label.video), as_spreadsheet_text(label.query)
        content_id, cells = label.video_id and f"sha256:{label.video_id}", _in_order(label.extra, added)
        verdict = {True: "yes", False: "no", None: ""}[label.correct]
        writer.writerow((video, label.start_seconds, label.end_seconds, query, content_id, label.id, verdict, *cells))
    text.writelines(f"{row.text}\r\n" for row in table.bad_rows)
    # With a byte order mark, without which Excel takes UTF-8 for a Windows code page.
    try:
        return text.getvalue().encode("utf-8-sig")
    except UnicodeEncodeError as error:
        raise InputError("A label can't name a video whose file name is not valid Unicode. Rename it.") from error


def _in_order(extra: tuple[tuple[str, str], ...], titles: list[str]) -> Iterator[str]:
    """A label's cell under each title. Two columns may have the same one."""
    left = list(extra)
    for title in titles:
        place = next((place for place, pair in enumerate(left) if pair[0] == title), None)
        yield "" if place is None else left.pop(place)[1]
