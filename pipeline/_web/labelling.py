"""Changes to the labels. Each can be undone and redone, for as long as nobody else has changed its label."""

import threading
from dataclasses import dataclass, replace

from fastapi import HTTPException

from grounding.errors import GroundingError
from pipeline import Label, Workspace
from pipeline._web import schemas
from workflows.workspace.videos import file_mark, file_status


@dataclass(frozen=True)
class _Change:
    label_id: str
    place: int
    before: Label | None
    after: Label | None


class Labelling:
    def __init__(self, workspace: Workspace) -> None:
        self._library, self._store = workspace.watch(), workspace.label_file()
        self._path = str(workspace.path / "labels.csv")
        self._lock = threading.RLock()
        # By the name that a tab gave each. The order in which they are undone is the tab's own.
        self._changes: dict[str, _Change] = {}
        self._last_read: tuple[str, list[schemas.Label], list[dict[str, str]]] | None = None

    @property
    def version(self) -> str:
        status = file_status(self._path)
        return f"{status and file_mark(status)} {self._library.listing.version}"

    def read(self) -> tuple[list[schemas.Label], list[dict[str, str]]]:
        """The labels, and the rows that can't be read."""
        with self._lock:
            if self._last_read is None or self._last_read[0] != self.version:
                version, (labels, table) = self.version, self._store.read()
                self._last_read = version, self._shown(labels), list(map(vars, table.bad_rows))
            return self._last_read[1:]

    def overview(self) -> schemas.Labelling:
        with self._lock:
            version, error = self.version, None
            try:
                labels, bad_rows = self.read()
            except GroundingError as unreadable:
                labels, bad_rows, error = [], [], str(unreadable)
            return schemas.Labelling(version=version, file=self._path, error=error, labels=labels, bad_rows=bad_rows)

    def add(self, new: Label, name: str | None) -> schemas.Label:
        """A label that is there already is not added twice."""
        with self._lock:
            with self._store.editing() as labels:
                same = next((label for label in labels if label.revision == new.revision), None)
                labels += [] if same else [new]
            self._note(name, _Change((same or new).id, len(labels), same, same or new))
            return self._shown([same or new])[0]

    def change(self, label_id: str, revision: str | None, new: Label | None, name: str | None) -> schemas.Label | None:
        """Replace a label, which keeps its id and its notes. Without a new one, delete it."""
        with self._lock:
            with self._store.editing() as labels:
                place, before = _find(labels, label_id, 0)
                if before is None:
                    raise HTTPException(404, "That label has been deleted meanwhile.")
                if revision not in (None, before.revision):
                    raise HTTPException(409, "That label has been changed meanwhile.")
                after = new and replace(new, id=label_id, extra=before.extra)
                labels[place : place + 1] = [after] if after else []
            self._note(name, _Change(label_id, place, before, after))
            return self._shown([after])[0] if after else None

    def turn(self, name: str, undo: bool) -> None:
        """Undo a change, or redo it."""
        with self._lock:
            if (change := self._changes.get(name)) is None:
                raise HTTPException(404, "The server has been restarted since that change.")
            expected, wanted = (change.after, change.before) if undo else (change.before, change.after)
            with self._store.editing() as labels:
                place, now = _find(labels, change.label_id, change.place)
                if (now and now.revision) != (expected and expected.revision):
                    raise HTTPException(409, "That label has been changed elsewhere since.")
                wanted = replace(wanted, extra=now.extra) if wanted and now else wanted
                labels[place : place + bool(now)] = [wanted] if wanted else []
            # With the notes that it has by now, so that the way back loses none.
            self._note(name, _Change(change.label_id, place, *((wanted, now) if undo else (now, wanted))))

    def _note(self, name: str | None, change: _Change) -> None:
        self._last_read = None
        self._changes |= {name: change} if name else {}

    def _shown(self, labels: list[Label]) -> list[schemas.Label]:
        videos, names = self._library.videos_of(labels), self._library.listing.names
        return [
            schemas.Label(
                id=label.id,
                revision=label.revision,
                video=video.id if video else None,
                name=names.get(video.id, label.video) if video else label.video,
                start=label.start_seconds,
                end=label.end_seconds,
                query=label.query,
                correct=label.correct,
                extra={title: cell for title, cell in label.extra if cell},
            )
            for label, video in zip(labels, videos, strict=True)
        ]


def _find(labels: list[Label], label_id: str, otherwise_at: int) -> tuple[int, Label | None]:
    return next(((place, label) for place, label in enumerate(labels) if label.id == label_id), (otherwise_at, None))
