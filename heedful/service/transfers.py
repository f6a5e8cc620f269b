"""Bodies on their way in and out, each with a deadline, and all within a budget of memory."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from heedful.service.refusals import hung_up, overloaded, refuse

# From a request's first byte. The last is within the 30 seconds that an orchestrator allows after SIGTERM.
SECONDS_TO_UPLOAD, SECONDS_TO_ANSWER, SECONDS_TO_READ = 10, 20, 25
MAX_BODY_BYTES = 4 * 2**20
SMALL_BODY_BYTES = 64 * 2**10
UPLOADS_BYTES, ANSWERS_BYTES = 32 * 2**20, 48 * 2**20
CHUNK_BYTES = 256 * 2**10
CLOSE = {"Connection": "close"}


@dataclass(eq=False)
class Call:
    receive: Receive
    began: float = field(default_factory=lambda: asyncio.get_running_loop().time())
    body: bytes = b""
    size: int = 0


class Uploads:
    def __init__(self) -> None:
        self.held = 0

    @contextmanager
    def call(self, receive: Receive) -> Iterator[Call]:
        call = Call(receive)
        try:
            yield call
        finally:
            self.held -= call.size

    async def read(self, scope: Scope, call: Call) -> Response | None:
        """Fills in the body, or gives the refusal. Large bodies keep out only other large ones."""
        chunks, has_more = [], True
        announced = int(Headers(scope=scope).get("content-length", 0))
        try:
            async with asyncio.timeout_at(call.began + SECONDS_TO_UPLOAD):
                while has_more and announced <= MAX_BODY_BYTES and call.size <= MAX_BODY_BYTES:
                    if call.size > SMALL_BODY_BYTES and self.held > UPLOADS_BYTES:
                        return overloaded()
                    if (message := await call.receive())["type"] == "http.disconnect":
                        return hung_up()
                    chunks.append(chunk := message.get("body", b""))
                    has_more = message.get("more_body", False)
                    call.size += len(chunk)
                    self.held += len(chunk)
        except TimeoutError:
            return refuse(408, f"A request must arrive within {SECONDS_TO_UPLOAD} seconds.", CLOSE)
        if max(announced, call.size) > MAX_BODY_BYTES:
            return refuse(413, f"A request may have at most {MAX_BODY_BYTES:,} bytes.")
        call.body = b"".join(chunks)
        return None


class Answers:
    """Those that callers have not yet read. ASGI cannot drop a connection, so this asks uvicorn for its transport."""

    def __init__(self) -> None:
        self.unread: dict[Any, int] = {}

    def sender(self, send: Any, call: Call) -> Send:
        transport = send.__self__.transport
        transport.set_write_buffer_limits(0)  # so that `send` waits until the system has taken all that went before

        async def send_in_time(message: Message) -> None:
            body = message.get("body", b"")
            self.make_room(len(body))
            self.unread[transport] = len(body)
            alarm = asyncio.get_running_loop().call_at(call.began + SECONDS_TO_READ, transport.abort)
            try:
                for start in range(0, len(body), CHUNK_BYTES):
                    await send({**message, "body": body[start : start + CHUNK_BYTES], "more_body": True})
                await send({**message, "body": b""})
            finally:
                alarm.cancel()
                self.unread.pop(transport, None)

        return send_in_time

    def make_room(self, size: int) -> None:
        """The caller who has been reading for longest is dropped first."""
        while size > SMALL_BODY_BYTES and self.unread and size + sum(self.unread.values()) > ANSWERS_BYTES:
            del self.unread[oldest := next(iter(self.unread))]
            oldest.abort()
