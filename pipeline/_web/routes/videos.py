"""The library: its videos' states, their pictures and words, and uploads."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from extractors.video.formats import AUDIO_SUFFIXES, VIDEO_SUFFIXES
from pipeline._web import schemas
from pipeline._web.media import Media
from pipeline._web.state import ServerState
from pipeline._web.uploads import publish_beside, received, safe_name
from pipeline._web.video_states import describe_library
from workflows.extraction.tracks.recipe import TrackChoice
from workflows.extraction.tracks.registry import remember_track_choice, remembered_choice
from workflows.library.library import Library
from workflows.workspace.context import Context
from workflows.workspace.errors import InputError


def add_routes(router: APIRouter, state: ServerState, media: Media) -> None:
    library, workspace = state.library, state.context.workspace

    @router.get("/videos")
    def list_videos(request: Annotated[schemas.LibraryRequest, Query()]) -> schemas.Library:
        """The workspace's videos and their states, after a new look at its folders."""
        listing = library.refresh() if request.rescan else library.listing
        return describe_library(state.context, listing, *state.ready(request.choice))

    @router.post("/videos", status_code=201)
    async def upload(name: str, request: Request) -> schemas.Uploaded:
        """Add the video that is the request's body. It never replaces a file, and a copy of a video is dropped."""

        def keep(temporary: Path) -> schemas.Uploaded:
            earlier, path = library.current(), publish_beside(temporary, file_name)
            workspace.remember_paths("sources", [library.uploads], add=True)
            if path.suffix.lower() in AUDIO_SUFFIXES and remembered_choice(workspace).speech is None:
                # Until a workspace has a choice about speech, it takes a file without a picture for a mistake.
                remember_track_choice(workspace, TrackChoice(speech=False))
            videos, failures = Library(Context(workspace)).identify([str(path)])
            if failures:
                raise InputError(str(failures[0]))
            video_id = videos[0].id
            if is_copy := video_id in earlier.videos and library.is_unchanged([earlier.videos[video_id].path]):
                path.unlink()
                workspace.manifest.record("scan", str(path), "removed")
            return schemas.Uploaded(id=video_id, name=library.refresh().names[video_id], is_new=not is_copy)

        if (file_name := safe_name(name)).suffix.lower() not in VIDEO_SUFFIXES | AUDIO_SUFFIXES:
            raise InputError(f"{file_name} is not a video, going by its suffix.")
        workspace.create()
        async with received(request, library.uploads) as temporary:
            return await run_in_threadpool(keep, temporary)

    @router.get("/videos/{video_id}/file", response_class=FileResponse)
    def video_file(video_id: str) -> FileResponse:
        """The video, or a copy that browsers can play. Takes ranges."""
        path, media_type = media.playable(library.video(video_id))
        return FileResponse(path, media_type=media_type)

    @router.get("/videos/{video_id}/thumbnail", response_class=Response)
    def thumbnail(video_id: str, time: Annotated[float, Query(ge=0, le=1e7)] = 0) -> Response:
        """The frame at a time, as a small JPEG."""
        picture = media.thumbnail(library.video(video_id), round(time, 1))
        return Response(picture, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})

    @router.get("/videos/{video_id}/transcript")
    def transcript(video_id: str) -> list[schemas.Cue]:
        """What is said in the video. Empty until it has been transcribed, or its subtitles read."""
        cues = state.transcript(library.video(video_id))
        return [schemas.Cue(start=cue.start_seconds, end=cue.end_seconds, text=cue.text) for cue in cues]
