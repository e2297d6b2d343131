"""Saving, changing and deleting labels, and undoing that."""

from fastapi import APIRouter

from grounding.queries import clean_query
from pipeline import Label
from pipeline._web import schemas
from pipeline._web.state import ServerState


def add_routes(router: APIRouter, state: ServerState) -> None:
    def checked(request: schemas.LabelRequest) -> Label:
        video = state.video(request.video)
        start, end = state.media.span_within(video, request.start, request.end)
        return Label(video.path, start, end, clean_query(request.query), video.id, correct=request.correct)

    @router.get("/labels")
    def list_labels() -> list[schemas.Label]:
        """The labels made here, oldest first."""
        return state.labelling.read()[0]

    @router.get("/labelling")
    def labelling_overview() -> schemas.Labelling:
        """The labels, and the rows of their file that can't be read."""
        return state.labelling.overview()

    @router.post("/labels", status_code=201)
    def add_label(request: schemas.LabelRequest, change: str | None = None) -> schemas.Label:
        """Add a label. It is on disk when this answers. `change` is a name of your choice to undo this by."""
        return state.labelling.add(checked(request), change)

    @router.put("/labels/{label_id}", response_model=schemas.Label)
    def change_label(
        label_id: str, request: schemas.LabelRequest, revision: str | None = None, change: str | None = None
    ) -> schemas.Label | None:
        """Correct a label. With a `revision`, only if it still has that."""
        return state.labelling.change(label_id, revision, checked(request), change)

    @router.delete("/labels/{label_id}", status_code=204)
    def delete_label(label_id: str, revision: str | None = None, change: str | None = None) -> None:
        """Delete a label. With a `revision`, only if it still has that."""
        state.labelling.change(label_id, revision, None, change)

    @router.delete("/labelling/changes/{change}", status_code=204)
    def undo(change: str) -> None:
        """Undo a change, unless its label has been changed again since."""
        state.labelling.turn(change, undo=True)

    @router.put("/labelling/changes/{change}", status_code=204)
    def redo(change: str) -> None:
        """Redo a change that was undone, on the same condition."""
        state.labelling.turn(change, undo=False)
