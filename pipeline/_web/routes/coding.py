"""A video's coded events, and those of the library that most need a verdict."""

from fastapi import APIRouter

from pipeline import Coding, Event
from pipeline._web import schemas
from pipeline._web.state import ServerState


def add_routes(router: APIRouter, state: ServerState) -> None:
    def shown(coding: Coding, events: list[Event]) -> schemas.Coding:
        # Imported features have no file to play.
        files, durations = state.library.current().files, coding.durations_seconds
        rows = [
            vars(event)
            | dict(zip(("video", "name"), files[event.video], strict=True))
            | {"start": event.start_seconds, "end": event.end_seconds, "duration": durations[event.video]}
            for event in events
            if event.video in files
        ]
        return schemas.Coding.model_validate(vars(coding) | {"covered": len(durations), "events": rows})

    @router.post("/videos/{video_id}/events")
    def events(video_id: str, request: schemas.CodingRequest) -> schemas.Coding:
        """Every occurrence of each code in the video, predicted or confirmed."""
        coding = state.code(request, video=state.video(video_id).path)
        return shown(coding, coding.events)

    @router.post("/to-check")
    def to_check(request: schemas.CodingRequest) -> schemas.Coding:
        """The predicted events whose verdict would teach the most, in that order."""
        coding = state.code(request)
        return shown(coding, coding.to_check)
