"""The routes. A video is only ever named by its id, so no request can reach another file."""

from fastapi import APIRouter

from pipeline._web.exports import Exports
from pipeline._web.jobs import Jobs
from pipeline._web.labelling import Labelling
from pipeline._web.media import Media
from pipeline._web.routes import exports, labels, runs, search, videos, work
from pipeline._web.state import ServerState


def api_routes(state: ServerState, jobs: Jobs, media: Media, files: Exports) -> APIRouter:
    router, labelling = APIRouter(prefix="/api"), Labelling(state.context.workspace, state.library)
    videos.add_routes(router, state, media)
    search.add_routes(router, state)
    exports.add_routes(router, state, media, files)
    labels.add_routes(router, state, media, labelling)
    runs.add_routes(router, state)
    work.add_routes(router, state, jobs, labelling)
    return router
