"""Keeps other sites and other machines out."""

import hashlib
import ipaddress
import secrets
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
}


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, only_loopback_hosts: bool) -> None:
        self._app, self._only_loopback_hosts = app, only_loopback_hosts
        self._proof = _proof(token) if token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                # Or a browser would mix the scripts of two releases.
                headers.setdefault("Cache-Control", "no-cache")
            await send(message)

        own_answer = self._intercept(Request(scope)) if scope["type"] == "http" else None
        await (own_answer or self._app)(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        # A hostile site can point its own name at this machine, but the browser still sends that name.
        if self._only_loopback_hosts and not is_loopback(_host_name(host)):
            return JSONResponse({"detail": "This server answers only as localhost."}, 403)
        is_foreign = (
            request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and request.scope["path"] != "/"
        )
        if is_foreign or origin not in (None, f"http://{host}", f"https://{host}"):
            return JSONResponse({"detail": "Requests from other sites are refused."}, 403)
        if self._proof is None:
            return None
        # Cookies don't tell ports apart, so each server names its own.
        cookie = f"pipeline-{request.scope['server'][1]}"
        if request.scope["path"] == "/" and self._matches(_proof(request.query_params.get("token", ""))):
            # Into a cookie and out of the address bar.
            response = RedirectResponse("/", 303)
            response.set_cookie(cookie, self._proof, httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._matches(request.cookies.get(cookie, "")) or self._matches(_proof(bearer)):
            return None
        return JSONResponse({"detail": "Open the address that `pipeline serve` printed, with its token."}, 401)

    def _matches(self, proof: str) -> bool:
        return secrets.compare_digest(proof.encode(errors="replace"), str(self._proof).encode())


def _proof(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _host_name(host: str) -> str:
    with suppress(ValueError):
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    return ""
