"""The routes. A video is only ever named by its id, so no request can reach another file."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import FileResponse

from grounding.annotations.predictions import moment_fields
from grounding.queries import clean_query
from grounding.timecodes import format_clock
from pipeline._web import schemas
from pipeline._web.jobs import Jobs
from pipeline._web.media import Media
from pipeline._web.state import ServerState
from workflows.answering.results import Match, SearchResult
from workflows.library.labels import Label, Labels
from workflows.library.names import match_labelled
from workflows.library.scan import VideoFile
from workflows.maintenance.status import run_status
from workflows.runs.checkpoints import list_runs
from workflows.workspace.errors import InputError

_MOST_CURVE_POINTS = 1200
_SHORTEST_LABEL_SECONDS = 0.01


def api_routes(state: ServerState, jobs: Jobs, media: Media) -> APIRouter:
    router = APIRouter(prefix="/api")
    _add_videos(router, state, media)
    _add_labels(router, state, media)
    _add_work(router, state, jobs)
    return router


def _add_videos(router: APIRouter, state: ServerState, media: Media) -> None:
    @router.get("/videos")
    def list_videos(choice: Annotated[schemas.ModelChoice, Query()]) -> schemas.Library:
        """The workspace's videos, after a new look at its folders."""
        state.rescan()
        selection, ready = state.ready(choice.choice)
        videos = [schemas.LibraryVideo(id=id_, name=name, ready=id_ in ready) for id_, name in _names(state).items()]
        return schemas.Library(model=selection.name, videos=videos)

    @router.get("/videos/{video_id}/file", response_class=FileResponse)
    def video_file(video_id: str) -> FileResponse:
        """The video, or a copy that browsers can play. Takes ranges."""
        path, media_type = media.playable(_video(state, video_id))
        return FileResponse(path, media_type=media_type)

    @router.get("/videos/{video_id}/thumbnail", response_class=Response)
    def thumbnail(video_id: str, time: Annotated[float, Query(ge=0, le=1e7)] = 0) -> Response:
        """The frame at a time, as a small JPEG."""
        picture = media.thumbnail(_video(state, video_id), round(time, 1))
        return Response(picture, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})

    @router.post("/search")
    def search(request: schemas.SearchRequest) -> schemas.SearchResult:
        """Ranked moments in one video, or in all that are ready."""
        video = None if request.video is None else _video(state, request.video)
        result = state.search(request.query, video, request.choice, request.top)
        if not result.matches:
            raise InputError(str(result.note))
        ids, names = {video.path: id_ for id_, video in state.videos.items()}, _names(state)
        left_out = result.left_out if isinstance(result, SearchResult) else ()
        return schemas.SearchResult(
            query=result.query,
            model=result.model,
            found=result.found,
            note=result.note,
            moments=[_moment(match, ids[match.video], names) for match in result.matches],
            covered=result.covered if isinstance(result, SearchResult) else 1,
            left_out=[schemas.LeftOut(video=failure.video, error=failure.error) for failure in left_out],
            passed_over=[schemas.PassedOver(run=run, reason=reason) for run, reason in result.passed_over],
        )


def _add_labels(router: APIRouter, state: ServerState, media: Media) -> None:
    store = Labels(state.context.workspace)

    def checked(request: schemas.LabelRequest) -> Label:
        video = _video(state, request.video)
        duration = media.info(video).duration_seconds or request.end
        start, end = round(request.start, 3), round(min(request.end, duration), 3)
        if end - start < _SHORTEST_LABEL_SECONDS:
            raise InputError(f"A label must end after it starts, and the video ends at {format_clock(duration)}.")
        return Label(video.path, start, end, clean_query(request.query), video.id)

    def shown(labels: list[Label]) -> list[schemas.Label]:
        by_name = {label.video for label in labels if not label.video_id}
        named, names = match_labelled(state.context.workspace, by_name, state.videos.values()), _names(state)
        videos = [state.videos.get(label.video_id) if label.video_id else named.get(label.video) for label in labels]
        return [
            schemas.Label(
                id=label.id,
                video=video.id if video else None,
                name=names[video.id] if video else label.video,
                start=label.start_seconds,
                end=label.end_seconds,
                query=label.query,
            )
            for label, video in zip(labels, videos, strict=True)
        ]

    def place_of(label_id: str, labels: list[Label]) -> int:
        ids = [label.id for label in labels]
        if label_id not in ids:
            raise HTTPException(404, "That label has been changed or deleted meanwhile.")
        return ids.index(label_id)

    @router.get("/labels")
    def list_labels() -> list[schemas.Label]:
        """The labels made here, oldest first."""
        return shown(store.all())

    @router.post("/labels", status_code=201)
    def add_label(request: schemas.LabelRequest) -> schemas.Label:
        """Save a label. It is on disk when this answers."""
        label = checked(request)
        with store.editing() as labels:
            labels += [label] if label.id not in {other.id for other in labels} else []
        return shown([label])[0]

    @router.put("/labels/{label_id}")
    def change_label(label_id: str, request: schemas.LabelRequest) -> schemas.Label:
        """Replace a label, which gives it a new id."""
        label = checked(request)
        with store.editing() as labels:
            place = place_of(label_id, labels)
            labels[place] = replace(label, extra=labels[place].extra)
        return shown([label])[0]

    @router.delete("/labels/{label_id}", status_code=204)
    def delete_label(label_id: str) -> None:
        """Delete a label."""
        with store.editing() as labels:
            del labels[place_of(label_id, labels)]


def _add_work(router: APIRouter, state: ServerState, jobs: Jobs) -> None:
    @router.get("/runs")
    def finished_runs() -> list[schemas.Run]:
        """The finished runs, newest first, each with its validation beside the baselines'."""
        runs, _ = list_runs(state.context.workspace)
        return [schemas.Run(**run_status(run)) for run in runs if run.metadata.finished_at]

    @router.post("/job", status_code=202)
    def start_job(request: schemas.JobRequest) -> schemas.Job:
        """Extract the features that the chosen model reads, or train on them as a bare `pipeline train` does."""
        selection, ready = state.ready(request.choice)
        if request.kind == "extract":
            return jobs.start("extract", run=selection.run and selection.name, zero_shot=selection.run is None)
        sets = [own.feature_set.kind.id for own in ready.values()]
        return jobs.start("train", features=max(set(sets), key=sets.count, default=None))

    @router.get("/job")
    def latest_job() -> schemas.Job | None:
        """The job that is running, or else the last one."""
        return jobs.latest

    @router.delete("/job", status_code=204)
    def stop_job() -> None:
        """Stop the job. What it has finished is kept."""
        jobs.close()


def _video(state: ServerState, video_id: str) -> VideoFile:
    video = state.videos.get(video_id)
    if video is None or not Path(video.path).is_file():
        raise HTTPException(404, "The workspace has no such video.")
    return video


def _names(state: ServerState) -> dict[str, str]:
    """By id, each video's path from the folder that they all share."""
    videos = state.videos
    shared = ""
    with suppress(ValueError):  # There are no videos, or they lie on several drives.
        shared = os.path.commonpath({video.path.rpartition(os.sep)[0] for video in videos.values()}) + os.sep
    return {id_: video.path.removeprefix(shared) for id_, video in videos.items()}


def _moment(match: Match, video_id: str, names: dict[str, str]) -> schemas.Moment:
    curve = None
    for full in match.curves[:1]:
        # The highest value of each stretch, so that a short peak in a long video stays in the picture.
        firsts = np.arange(0, len(full.values), -(-len(full.values) // _MOST_CURVE_POINTS))
        times, values = np.take(full.times_seconds, firsts), np.maximum.reduceat(full.values, firsts)
        curve = schemas.Curve(name=full.name, times=times.tolist(), values=values.round(5).tolist())
    fields: dict[str, Any] = moment_fields(match.moment)
    return schemas.Moment(video=video_id, name=names[video_id], duration=match.duration_seconds, curve=curve, **fields)
