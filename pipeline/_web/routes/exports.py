"""Taking moments away as clips, one video, a table or a timeline."""

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

from pipeline import InputError, Match, Moment
from pipeline._output.exports import EXPORT_SUFFIXES
from pipeline._web import schemas
from pipeline._web.state import ServerState

_FORMATS = ("clips", "joined", *(suffix.removeprefix(".") for suffix in EXPORT_SUFFIXES))


def add_routes(router: APIRouter, state: ServerState) -> None:
    def as_match(rank: int, span: schemas.CollectedMoment) -> Match:
        video = state.video(span.video)
        moment = Moment(*state.media.span_within(video, span.start, span.end), span.score, span.track, span.words)
        duration = state.media.duration_seconds(video) or 0.0
        return Match(video=video.path, moment=moment, query=span.query, rank=rank, duration_seconds=duration)

    @router.post("/exports", status_code=201)
    def export(request: schemas.ExportRequest) -> schemas.Export:
        """Write moments to a file, in the order given. Several clips come as a zip."""
        if request.format not in _FORMATS:
            raise InputError(f"There is no format {request.format!r}. Choose from {', '.join(_FORMATS)}.")
        matches = [as_match(rank, span) for rank, span in enumerate(request.moments, 1)]
        return state.exports.write(matches, request.format, request.pad, request.stream_copy)

    @router.get("/exports/{export_id}", response_class=FileResponse)
    def exported_file(export_id: str) -> FileResponse:
        """One of the last few exports."""
        if (path := state.exports.files.get(export_id)) is None:
            raise HTTPException(404, "That export is no longer kept. Export it again.")
        return FileResponse(path, filename=path.name)
