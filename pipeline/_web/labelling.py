"""Changes to the labels, and their history. It is the server's, so all tabs undo in one order, also after a reload."""

import secrets
import threading
from dataclasses import dataclass, replace

from fastapi import HTTPException

from grounding.errors import GroundingError
from pipeline import Label, Workspace
from pipeline._web import schemas
from workflows.workspace.videos import file_mark, file_status


@dataclass(frozen=True)
class _Change:
    id: str
    place: int
    key: str
    before: Label | None
    after: Label | None


class Labelling:
    def __init__(self, workspace: Workspace) -> None:
        self._library, self._store = workspace.watch(), workspace.label_file()
        self._path = str(workspace.path / "labels.csv")
        self._lock = threading.RLock()
        self._history: list[_Change] = []
        # A label's id changes with its content. Its key stays, so that a tab can follow what another one did to it.
        self._keys: dict[str, str] = {}
        self._last_read: tuple[str, list[schemas.Label], list[dict[str, str]]] | None = None

    @property
    def version(self) -> str:
        status = file_status(self._path)
        return f"{status and file_mark(status)} {self._library.listing.version} {len(self._history)}"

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
            return schemas.Labelling(
                version=version,
                file=self._path,
                error=error,
                labels=labels,
                bad_rows=bad_rows,
                last_change=_described(self._history[-1]) if self._history else None,
            )

    def change(self, label_id: str | None, new: Label | None) -> schemas.Label | None:
        """Add a label (no id), delete one (nothing new), or replace one, which keeps its notes."""
        with self._lock:
            with self._store.editing() as labels:
                ids = [label.id for label in labels]
                if label_id and label_id not in ids:
                    raise HTTPException(404, "That label has been changed or deleted meanwhile.")
                place = ids.index(label_id) if label_id else len(labels)
                before = labels[place] if label_id else None
                # A label that is there already is not added twice.
                after = None if new is None or (new.id in ids and new.id != label_id) else new
                after = replace(after, extra=before.extra) if after and before else after
                labels[place : place + 1] = [after] if after else []
            if (before and before.id) != (after and after.id):
                key = self._keys.get(before.id, before.id) if before else secrets.token_hex(8)
                self._history.append(_Change(secrets.token_hex(8), place, key, before, after))
                self._keys |= {after.id: key} if after else {}
            return self._shown([new])[0] if new else None

    def undo(self, change_id: str) -> None:
        with self._lock:
            if not self._history or (change := self._history[-1]).id != change_id:
                raise HTTPException(409, "That is no longer the last change, so it was not undone.")
            with self._store.editing() as labels:
                ids, restored, place = [label.id for label in labels], change.before, change.place
                if change.after and change.after.id in ids:
                    undone = labels.pop(place := ids.index(change.after.id))
                    restored = restored and replace(restored, extra=undone.extra)
                labels[place:place] = [restored] if restored else []
            self._history.pop()
            self._keys |= {restored.id: change.key} if restored else {}

    def _shown(self, labels: list[Label]) -> list[schemas.Label]:
        videos, names = self._library.videos_of(labels), self._library.listing.names
        return [
            schemas.Label(
                id=(label_id := label.id),
                key=self._keys.get(label_id, label_id),
                video=video.id if video else None,
                name=names.get(video.id, label.video) if video else label.video,
                start=label.start_seconds,
                end=label.end_seconds,
                query=label.query,
                extra={title: cell for title, cell in label.extra if cell},
            )
            for label, video in zip(labels, videos, strict=True)
        ]


def _described(change: _Change) -> schemas.Change:
    label = change.after or change.before
    assert label is not None, "a change has a label on one side at least"
    kind = "change" if change.before and change.after else "save" if change.after else "delete"
    return schemas.Change(id=change.id, kind=kind, query=label.query)
