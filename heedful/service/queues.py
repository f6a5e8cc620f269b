"""One queue and one thread for each model, so that a costly request holds up no other model."""

from __future__ import annotations

import asyncio
import os
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from threading import Event

from starlette.responses import Response

from heedful.explain.cancellation import UNWANTED, Cancelled
from heedful.service.environment import MAX_PENDING
from heedful.service.refusals import hung_up, overloaded
from heedful.service.transfers import SECONDS_TO_ANSWER, Call

DEFAULT_MAX_PENDING = 64
LARGE_BODY_BYTES = 256 * 2**10
SECONDS_A_BATCH = 0.1
Respond = Callable[[list[bytes]], Iterable[Response]]  # gives each response as soon as it is made


@dataclass
class Job:
    body: bytes
    respond: Respond
    unwanted: Event = field(default_factory=Event)
    response: Future[Response] = field(default_factory=Future)


class Queue:
    """The thread takes the calls that are waiting as one batch, and never waits for more."""

    def __init__(self, large_turn: asyncio.Lock) -> None:
        """All queues share `large_turn`, because a body takes forty times its size while it is read."""
        self.thread, self.waiting, self.large_turn = ThreadPoolExecutor(1), deque[Job](), large_turn
        self.pending, self.max_pending = 0, int(os.environ.get(MAX_PENDING) or DEFAULT_MAX_PENDING)
        self.most_at_once = 1.0

    async def answer(self, call: Call, respond: Respond) -> Response:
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

    async def in_turn(self, body: bytes, respond: Respond) -> Response:
        async with self.large_turn if len(body) > LARGE_BODY_BYTES else nullcontext():
            self.waiting.append(job := Job(body, respond))
            try:
                self.thread.submit(self.work)
                return await asyncio.wrap_future(job.response)
            finally:
                job.unwanted.set()
                job.body = b""

    def next_batch(self) -> deque[Job]:
        batch, size = deque[Job](), 0
        while self.waiting and len(batch) < self.most_at_once:
            size += len((job := self.waiting[0]).body)
            if batch and (size > LARGE_BODY_BYTES or job.respond != batch[0].respond):
                break
            if not self.waiting.popleft().unwanted.is_set():
                batch.append(job)
        return batch

    def work(self) -> None:
        """Costly calls go singly: a batch would save them nothing, and would make the first wait for the last."""
        while batch := self.next_batch():
            start, size = time.perf_counter(), len(batch)
            answer_in_order(batch)
            seconds_each = (time.perf_counter() - start) / max(1, size - len(batch))
            self.most_at_once = max(1, SECONDS_A_BATCH / seconds_each)
            self.waiting.extendleft(reversed(batch))


def answer_in_order(batch: deque[Job]) -> None:
    """Takes each job out as it is answered. It stops early if the next one's caller leaves."""
    try:
        UNWANTED.set(batch[0].unwanted)
        for response in batch[0].respond([job.body for job in batch]):
            with suppress(InvalidStateError):  # its caller has just left
                batch.popleft().response.set_result(response)
            UNWANTED.set(batch[0].unwanted if batch else None)
    except Cancelled:
        pass
    except Exception as error:
        with suppress(InvalidStateError):
            batch.popleft().response.set_exception(error)
