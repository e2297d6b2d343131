"""Searching by a sentence, a picture or a moment."""

import hashlib
from pathlib import Path
from typing import Annotated

import numpy as np
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi import Path as InPath
from fastapi.concurrency import run_in_threadpool
from PIL import Image, ImageOps

from extractors.storage.atomic import publish
from grounding.annotations.predictions import moment_fields
from pipeline import InputError, Match
from pipeline._output.report import jpeg
from pipeline._web import schemas
from pipeline._web.state import ServerState
from pipeline._web.uploads import received

_MOST_CURVE_POINTS = 1200
_MOST_PICTURE_BYTES = 100 * 10**6


def add_routes(router: APIRouter, state: ServerState) -> None:
    pictures = state.media.pictures

    def picture_file(picture_id: str) -> Path:
        if not (path := pictures / picture_id).is_file():
            raise HTTPException(404, "That picture is no longer kept. Choose it again.")
        return path

    @router.post("/search")
    def search(request: schemas.SearchRequest) -> schemas.SearchResult:
        """Ranked moments in one video, or in all that are ready."""
        if (request.query is None and request.like is None) == (request.image is None):
            raise HTTPException(422, "Give either an image, or a query, a moment or both.")
        result, listing, warnings = state.search(request, picture_file(request.image) if request.image else None)
        if not result.matches and result.found is None and result.note:
            raise InputError(result.note)
        one = request.video and (request.video, listing.names[request.video])
        shown = {
            "query": "" if request.query is None else result.query,
            "moments": [
                _moment(match, *(one or listing.files[match.video]), request.image is not None)
                for match in result.matches[: request.count]
            ],
            "total": len(result.matches),
            "passed_over": [schemas.PassedOver(run=run, reason=reason) for run, reason in result.passed_over],
            "warnings": warnings,
        }
        return schemas.SearchResult.model_validate(vars(result) | shown)

    @router.post("/pictures", status_code=201)
    async def add_picture(request: Request) -> schemas.Picture:
        """Keep the picture that is the request's body, so that a search can name it."""

        def keep(temporary: Path) -> schemas.Picture:
            _small_jpeg(temporary)
            picture_id = hashlib.sha256(temporary.read_bytes()).hexdigest()[:32]
            publish(temporary, pictures / picture_id)
            return schemas.Picture(id=picture_id)

        state.workspace.create()
        async with received(request, pictures, _MOST_PICTURE_BYTES) as temporary:
            return await run_in_threadpool(keep, temporary)

    @router.get("/pictures/{picture_id}", response_class=Response)
    def picture(picture_id: Annotated[str, InPath(pattern=schemas.ID_PATTERN)]) -> Response:
        """A picture that was searched by, as a small JPEG."""
        return Response(_small_jpeg(picture_file(picture_id)), media_type="image/jpeg")


def _small_jpeg(path: Path) -> bytes:
    try:
        with Image.open(path, formats=("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")) as image:
            upright = ImageOps.exif_transpose(image).convert("RGB")
            width, height = (max(1, round(144 * side / max(upright.size))) for side in upright.size)
            return jpeg(np.asarray(upright.resize((width, height))))
    except (OSError, ValueError, KeyError, Image.DecompressionBombError) as error:
        raise InputError("That file is not a picture that can be read. Try a JPEG or a PNG.") from error


def _moment(match: Match, video_id: str, name: str, by_picture: bool) -> schemas.Moment:
    curve, own = None, moment_fields(match.moment)
    own["label_id"] = match.moment.label_id
    for full in match.curves[:1]:
        # The highest value of each segment, so that a short peak in a long video stays in the picture.
        firsts = np.arange(0, len(full.values), -(-len(full.values) // _MOST_CURVE_POINTS))
        times, values = np.take(full.times_seconds, firsts), np.maximum.reduceat(full.values, firsts)
        curve = schemas.Curve(name=full.name, times=times.tolist(), values=values.round(5).tolist())
        inside = [
            pair for pair in zip(full.values, full.times_seconds, strict=True) if own["start"] <= pair[1] <= own["end"]
        ]
        own["peak"] = max(inside, key=lambda pair: pair[0])[1] if by_picture and inside else None
    return schemas.Moment(video=video_id, name=name, duration=match.duration_seconds, curve=curve, **own)
