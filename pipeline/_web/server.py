"""Put the application together, and serve it."""

import json
import logging
import mimetypes
import secrets
import socket
from asyncio import CancelledError
from collections.abc import Callable
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

import uvicorn
from fastapi import APIRouter, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from extractors.errors import ExtractorError
from grounding.errors import GroundingError
from pipeline._output.report import html_table
from pipeline._web.guard import Guard, is_loopback
from pipeline._web.routes import coding, exports, labels, search, videos, work
from pipeline._web.state import ServerState
from pipeline._wording import as_page
from workflows.workspace.errors import InputError, PipelineError, public_errors


class _Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        """A file's name need not be valid Unicode, and JSON must be."""
        return json.dumps(content, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode(errors="replace")


def serve_page(
    workspace: Path,
    compute: dict[str, Any],
    vlm: dict[str, Any],
    announce: Callable[[str], None],
    host: str,
    port: int,
    token: str | None,
) -> None:
    token = token or (None if is_loopback(host) else secrets.token_urlsafe(24))
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(
            f"Can't listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from error
    with listener, closing(ServerState(workspace, compute, vlm)) as state:
        app = _application(state)
        app.add_middleware(Guard, token=token, only_loopback_hosts=is_loopback(host))
        shown = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        announce(f"http://{shown}:{listener.getsockname()[1]}/" + (f"?token={quote(token, safe='')}" if token else ""))
        config = uvicorn.Config(app, log_level="warning", proxy_headers=False, ws="none", timeout_graceful_shutdown=1)
        logging.getLogger("uvicorn.error").addFilter(_is_unexpected)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _is_unexpected(record: logging.LogRecord) -> bool:
    """Ctrl-C cuts off the requests that are under way, and uvicorn reports each of them as a crash."""
    is_cut_off = record.exc_info and isinstance(record.exc_info[1], CancelledError)
    return not is_cut_off and "graceful shutdown" not in str(record.msg)


def _application(state: ServerState) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from outside hosts.
    app = FastAPI(title="pipeline", version=version("moment-pipeline"), docs_url=None, redoc_url=None)
    router = APIRouter(prefix="/api", default_response_class=_Json)
    for routes in (videos, search, coding, exports, labels, work):
        routes.add_routes(router, state)
    app.include_router(router)
    for expected in (PipelineError, ExtractorError, GroundingError, OSError):
        app.add_exception_handler(expected, _explain)

    @app.exception_handler(RequestValidationError)
    def refuse(_: Request, error: RequestValidationError) -> JSONResponse:
        # FastAPI's own answer repeats the input, and fails on what JSON can't hold, such as NaN.
        problems = [{key: problem[key] for key in ("loc", "msg", "type")} for problem in error.errors()]
        return JSONResponse({"detail": problems}, 422)

    @app.get("/docs", include_in_schema=False)
    def documentation() -> HTMLResponse:
        return HTMLResponse(_documentation(app.openapi()))

    # The registry of Windows may call these plain text, which browsers refuse as modules and styles.
    for suffix, media_type in {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}.items():
        mimetypes.add_type(media_type, suffix)
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True))
    return app


def _explain(_: Request, error: Exception) -> JSONResponse:
    try:
        with public_errors(as_page):
            raise error
    except PipelineError as public:
        return _Json({"detail": str(public)}, 400 if isinstance(public, InputError) else 500)


def _documentation(schema: dict) -> str:
    def fields(content: object) -> str:
        names = [name for name in schema["components"]["schemas"] if f"/{name}'" in str(content)]
        return "; ".join(", ".join(schema["components"]["schemas"][name]["properties"]) for name in names)

    rows = [
        (f"{method.upper()} {path}", route.get("description", ""), fields(route.get("requestBody")), fields(answer))
        for path, methods in schema["paths"].items()
        for method, route in methods.items()
        for answer in [{code: body for code, body in route["responses"].items() if code.startswith("2")}]
    ]
    table = html_table([("Route", "What it does", "Takes", "Gives"), *rows])
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>pipeline API</title>'
        '<link rel="stylesheet" href="style.css"><main class="single"><section class="card"><h2>API</h2>'
        '<p>The full schema is at <a href="openapi.json">openapi.json</a>.</p>'
        f"{table}</section></main>"
    )
