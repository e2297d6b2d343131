"""Taking moments away as clips, one video, a table or a timeline."""

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

from extractors.errors import VideoError
from grounding.timecodes import format_clock
from pipeline import InputError, Match, Moment
from pipeline._output.exports import EXPORT_SUFFIXES
from pipeline._web import schemas
from pipeline._web.state import ServerState

_FORMATS = ("clips", "joined", *(suffix.removeprefix(".") for suffix in EXPORT_SUFFIXES))


def add_routes(router: APIRouter, state: ServerState) -> None:
    def as_match(rank: int, span: schemas.CollectedMoment) -> Match:
        if (video := state.library.video(span.video)) is None:
            raise InputError("Its file has changed or gone.")
        moment = Moment(*state.media.span_within(video, span.start, span.end), span.score, span.track, span.words)
        duration = state.media.duration_seconds(video)
        return Match(video=video.path, moment=moment, query=span.query, rank=rank, duration_seconds=duration)

    @router.post("/exports", status_code=201)
    def export(request: schemas.ExportRequest) -> schemas.Export:
        """Write moments to a file, in the order given. Several clips come as a zip. `notes` names those left out."""
        if request.format not in _FORMATS:
            raise InputError(f"There is no format {request.format!r}. Choose from {', '.join(_FORMATS)}.")
        matches, left_out = list[Match](), []
        for span in request.moments:
            try:
                matches.append(as_match(len(matches) + 1, span))
            except (InputError, VideoError) as error:
                left_out.append(f"{span.name} at {format_clock(span.start)} is left out. {error.reason}")
        if not matches:
            raise InputError("\n".join(left_out))
        written = state.exports.write(matches, request.format, request.pad, request.stream_copy)
        written.notes[:0] = left_out
        return written

    @router.get("/exports/{export_id}", response_class=FileResponse)
    def exported_file(export_id: str) -> FileResponse:
        """One of the last few exports, or a job's."""
        if (path := (state.exports.files | state.exports.of_jobs).get(export_id)) is None or not path.exists():
            raise HTTPException(404, "That export is no longer kept. Export it again.")
        return FileResponse(path, filename=path.name)
