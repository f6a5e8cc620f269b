"""The outermost layer of the service. What it refuses never reaches BentoML's logs or metric labels."""

from __future__ import annotations

import hmac
import os
from collections.abc import Awaitable, Callable, Collection, Mapping

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from heedful.explain.messages import Problem, Refusal
from heedful.service.environment import API_KEY, MAX_PENDING, api_key, is_loopback
from heedful.service.monitoring import OVERLOADS

MAX_BODY_BYTES = 4 * 2**20
DEFAULT_MAX_PENDING = 64
PROBES = ("/readyz", "/livez", "/healthz")
BENTOML_PAGES = (*PROBES, "/metrics", "/docs.json", "/schema.json")
FRONT_PAGE = "/"


def refusal_response(status: int, refusal: Refusal, headers: Mapping[str, str] | None = None) -> Response:
    return Response(refusal.model_dump_json(), status, headers, "application/json")


def refuse(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return refusal_response(status, Refusal(error=Problem(field=None, message=message)), headers)


class Guards:
    def __init__(self, app: ASGIApp, endpoints: Collection[str], pages: Mapping[str, Callable[[], Response]]) -> None:
        self.app, self.pages, self.key = app, pages, api_key()
        self.pending, self.max_pending = 0, int(os.environ.get(MAX_PENDING) or DEFAULT_MAX_PENDING)
        self.methods = dict.fromkeys([*BENTOML_PAGES, *pages], ("GET", "HEAD")) | dict.fromkeys(endpoints, ("POST",))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        elif scope["type"] != "http":
            await send({"type": "websocket.close"})
        elif refusal := self.refusal(scope):
            await refusal(scope, receive, send)
        elif scope["path"] in self.pages:
            await self.pages[scope["path"]]()(scope, receive, send)
        else:
            await self.admit(scope, receive, send)

    async def admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A request counts as pending once it has all arrived, so that slow senders keep nobody out."""
        body, is_work = await limited_body(scope, receive), scope["method"] == "POST"
        if body is None:
            await refuse(413, f"A request may have at most {MAX_BODY_BYTES:,} bytes.")(scope, receive, send)
        elif is_work and self.pending >= self.max_pending:
            OVERLOADS.inc()
            await refuse(429, "Too many requests are waiting. Try again shortly.", {"Retry-After": "1"})(
                scope, receive, send
            )
        else:
            # Any other content type would choose another of BentoML's parsers, one of which is pickle.
            headers = [header for header in scope["headers"] if header[0] != b"content-type"]
            self.pending += is_work
            try:
                await self.app({**scope, "headers": headers, "query_string": b""}, replaying(body, receive), send)
            finally:
                self.pending -= is_work

    def refusal(self, scope: Scope) -> Response | None:
        path, headers = scope["path"], Headers(scope=scope)
        if path not in PROBES and not self.key and not is_local(scope, headers):
            return refuse(403, f"Without {API_KEY}, this service answers only on localhost.")
        if path not in (*PROBES, FRONT_PAGE) and self.key and not has_key(headers, self.key):
            return refuse(401, "Send the API key as 'Authorization: Bearer KEY'.", {"WWW-Authenticate": "Bearer"})
        if path not in self.methods:
            return refuse(404, f"There is no such path. The paths are: {', '.join(sorted(self.methods))}.")
        if scope["method"] not in self.methods[path]:
            return refuse(405, f"This path takes {self.methods[path][0]}.", {"Allow": ", ".join(self.methods[path])})
        return None


def is_local(scope: Scope, headers: Headers) -> bool:
    """The socket, in case BentoML was started by hand; the Host header, against DNS rebinding."""
    host = headers.get("host", "localhost")
    name = host if host.endswith("]") else host.rsplit(":", 1)[0]
    return is_loopback((scope.get("server") or ("",))[0]) and is_loopback(name)


def has_key(headers: Headers, key: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode("latin-1"), key.encode())


async def limited_body(scope: Scope, receive: Receive) -> bytes | None:
    """None once it is too long, whether it says so or is streamed."""
    if int(Headers(scope=scope).get("content-length", 0)) > MAX_BODY_BYTES:
        return None
    body = bytearray()
    while len(body) <= MAX_BODY_BYTES:
        message = await receive()
        body += message.get("body", b"")
        if not message.get("more_body"):
            break
    return bytes(body) if len(body) <= MAX_BODY_BYTES else None


def replaying(body: bytes, receive: Receive) -> Callable[[], Awaitable[Message]]:
    pending = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return pending.pop() if pending else await receive()

    return replay
