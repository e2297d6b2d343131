"""The library: its videos' states, their pictures and words, and uploads."""

from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from extractors.video.formats import AUDIO_SUFFIXES, SUBTITLE_SUFFIXES, VIDEO_SUFFIXES
from pipeline import InputError, LibraryState, PipelineError
from pipeline._output.report import jpeg
from pipeline._web import schemas
from pipeline._web.state import ServerState
from pipeline._web.uploads import publish_beside, received, safe_name


def add_routes(router: APIRouter, state: ServerState) -> None:
    library, workspace = state.library, state.workspace
    small_jpeg = lru_cache(maxsize=1024)(lambda video, time: jpeg(state.media.thumbnail(video, time)))

    @router.get("/videos")
    def list_videos(request: Annotated[schemas.LibraryRequest, Query()]) -> LibraryState:
        """The workspace's videos and their states, after a new look at its folders."""
        state.check_run(request.run)
        return workspace.videos(open_new=False, **request.model_dump())

    @router.post("/videos", status_code=201)
    async def upload(name: str, request: Request) -> schemas.Uploaded:
        """Add the video that is the request's body. It never replaces a file, and a copy of a video is dropped."""

        def keep(temporary: Path) -> schemas.Uploaded:
            video_id, is_new = library.add_upload(partial(publish_beside, temporary, file_name))
            return schemas.Uploaded(id=video_id, name=library.refresh().names[video_id], is_new=is_new)

        if (file_name := safe_name(name)).suffix.lower() not in VIDEO_SUFFIXES | AUDIO_SUFFIXES:
            raise InputError(f"{file_name} is not a video, going by its suffix.")
        workspace.create()
        async with received(request, library.uploads) as temporary:
            return await run_in_threadpool(keep, temporary)

    @router.post("/videos/{video_id}/subtitles", status_code=201)
    async def upload_subtitles(video_id: str, ending: str, request: Request) -> schemas.Uploaded:
        """Put the body beside an uploaded video. `ending` follows the video's stem, as in ".en.srt"."""
        video = await run_in_threadpool(state.video, video_id)
        if (name := safe_name(f"video{ending}")).suffix.lower() not in SUBTITLE_SUFFIXES:
            raise InputError(f"{ending} is not the suffix of subtitles.")
        async with received(request, library.uploads) as temporary:
            path, is_new = await run_in_threadpool(
                library.add_subtitles, video, name.name.removeprefix("video"), temporary
            )
        return schemas.Uploaded(id=video_id, name=path.name, is_new=is_new)

    @router.delete("/uploads/{name}", status_code=204)
    def remove_upload(name: str) -> None:
        """Delete an uploaded file for good, and with a video its subtitles. The labels stay."""
        library.remove_upload(name)

    @router.get("/videos/{video_id}/file", response_class=FileResponse)
    def video_file(video_id: str) -> FileResponse:
        """The video, or a copy that browsers can play. Takes ranges."""
        path, media_type = state.media.playable(state.video(video_id))
        return FileResponse(path, media_type=media_type)

    @router.get("/videos/{video_id}/thumbnail", response_class=Response)
    def thumbnail(video_id: str, time: Annotated[float, Query(ge=0, le=1e7)] = 0) -> Response:
        """The frame at a time, as a small JPEG."""
        picture = small_jpeg(state.video(video_id), round(time, 1))
        return Response(picture, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})

    @router.get("/videos/{video_id}/transcript")
    def transcript(video_id: str) -> list[schemas.Cue]:
        """What is said in the video. Empty until it has been transcribed, or its subtitles read."""
        with suppress(PipelineError):
            cues = workspace.transcript(state.video(video_id).path)
            return [schemas.Cue(start=cue.start_seconds, end=cue.end_seconds, text=cue.text) for cue in cues]
        return []
