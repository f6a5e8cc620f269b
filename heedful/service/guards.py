"""The outermost layer of the service. What it refuses never reaches BentoML's logs or metric labels."""

from __future__ import annotations

import hmac
from collections.abc import Callable, Collection, Mapping

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from heedful.service.environment import API_KEY, api_key, is_loopback
from heedful.service.refusals import refuse
from heedful.service.transfers import Answers, Call, Uploads

CALL = "heedful.call"  # its key in the scope
PROBES = ("/readyz", "/livez", "/healthz")
BENTOML_PAGES = (*PROBES, "/metrics", "/docs.json", "/schema.json")
FRONT_PAGE = "/"


class Guards:
    def __init__(self, app: ASGIApp, endpoints: Collection[str], pages: Mapping[str, Callable[[], Response]]) -> None:
        self.app, self.pages, self.key = app, pages, api_key()
        self.uploads, self.answers = Uploads(), Answers()
        self.methods = dict.fromkeys([*BENTOML_PAGES, *pages], ("GET", "HEAD")) | dict.fromkeys(endpoints, ("POST",))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        elif scope["type"] != "http":
            await send({"type": "websocket.close"})
        else:
            with self.uploads.call(receive) as call:
                await self.handle(scope, call, self.answers.sender(send, call))

    async def handle(self, scope: Scope, call: Call, send: Send) -> None:
        if refusal := self.refusal(scope) or await self.uploads.read(scope, call):
            await refusal(scope, call.receive, send)
        elif scope["path"] in self.pages:
            await self.pages[scope["path"]]()(scope, call.receive, send)
        else:
            # Any other content type would choose another of BentoML's parsers, one of which is pickle.
            headers = [header for header in scope["headers"] if header[0] != b"content-type"]
            await self.app({**scope, "headers": headers, "query_string": b"", CALL: call}, call.receive, send)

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
