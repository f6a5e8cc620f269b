"""One queue and one thread for each model, so that a costly request holds up no other model."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from threading import Event

from starlette.responses import Response

from heedful.explain.cancellation import UNWANTED
from heedful.service.environment import MAX_PENDING
from heedful.service.refusals import hung_up, overloaded
from heedful.service.transfers import SECONDS_TO_ANSWER, Call

DEFAULT_MAX_PENDING = 64
LARGE_BODY_BYTES = 256 * 2**10


class Queue:
    def __init__(self, large_turn: asyncio.Lock) -> None:
        """All queues share `large_turn`, because a body takes forty times its size while it is read."""
        self.thread, self.turn, self.large_turn = ThreadPoolExecutor(1), asyncio.Lock(), large_turn
        self.pending, self.max_pending = 0, int(os.environ.get(MAX_PENDING) or DEFAULT_MAX_PENDING)

    async def answer(self, call: Call, respond: Callable[[bytes], Response]) -> Response:
        """A call leaves the queue, or its work stops, as soon as its caller hangs up or its time is over."""
        if self.pending >= self.max_pending:
            return overloaded()
        self.pending += 1
        work, hang_up = asyncio.ensure_future(self.in_turn(call.body, respond)), asyncio.ensure_future(call.receive())
        try:
            left = call.began + SECONDS_TO_ANSWER - asyncio.get_running_loop().time()
            await asyncio.wait([work, hang_up], timeout=left, return_when=asyncio.FIRST_COMPLETED)
            if work.done():
                return work.result()
            if hang_up.done():
                return hung_up()
            return overloaded(
                503, f"There was no answer within {SECONDS_TO_ANSWER} seconds. Try again, or ask for less."
            )
        finally:
            self.pending -= 1
            work.cancel()
            hang_up.cancel()

    async def in_turn(self, body: bytes, respond: Callable[[bytes], Response]) -> Response:
        """Calls wait at the lock, because the thread's own queue would keep the body of one that has left."""
        unwanted = Event()

        def work() -> Response:
            UNWANTED.set(unwanted)
            return respond(body)

        try:
            async with self.large_turn if len(body) > LARGE_BODY_BYTES else nullcontext(), self.turn:
                return await asyncio.get_running_loop().run_in_executor(self.thread, work)
        finally:
            unwanted.set()
