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
        return Label(video.path, start, end, clean_query(request.query), video.id)

    @router.get("/labels")
    def list_labels() -> list[schemas.Label]:
        """The labels made here, oldest first."""
        return state.labelling.read()[0]

    @router.get("/labelling")
    def labelling_overview() -> schemas.Labelling:
        """The labels, the rows of their file that can't be read, and the last change."""
        return state.labelling.overview()

    @router.post("/labels", status_code=201, response_model=schemas.Label)
    def add_label(request: schemas.LabelRequest) -> schemas.Label | None:
        """Save a label. It is on disk when this answers."""
        return state.labelling.change(None, checked(request))

    @router.put("/labels/{label_id}", response_model=schemas.Label)
    def change_label(label_id: str, request: schemas.LabelRequest) -> schemas.Label | None:
        """Replace a label, which gives it a new id."""
        return state.labelling.change(label_id, checked(request))

    @router.delete("/labels/{label_id}", status_code=204)
    def delete_label(label_id: str) -> None:
        """Delete a label."""
        state.labelling.change(label_id, None)

    @router.delete("/labelling/changes/{change_id}", status_code=204)
    def undo(change_id: str) -> None:
        """Undo the last change. The one before it is then the last."""
        state.labelling.undo(change_id)
