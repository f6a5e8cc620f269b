"""The costliest requests, stalled uploads, unread answers and callers who hang up, all at once, and then SIGTERM."""

import contextlib
import http.client
import json
import os
import random
import signal
import socket
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any

import numpy as np
import psutil

from benchmarks.generated import TITLES, codes, requests_for, texts
from benchmarks.processes import Server, is_ready, megabytes_of, posted
from heedful.features.icd import built_in_catalogue
from heedful.tasks.registry import endpoint_of, models

Body = tuple[str, bytes]
EVERYTHING = {"k": 100, "explain_top": 100}


def costly_requests() -> Iterator[tuple[str, dict[str, Any]]]:
    """At or just past each limit."""
    rng, known, items = np.random.default_rng(0), codes().tolist(), [f"i{n}" for n in range(10_000)]
    listed = [id_ for id_ in built_in_catalogue().table["id"] if id_.startswith("ICD10:")]
    for model in ("dipole", "gram"):
        yield model, {"history": [{"codes": known[n : n + 78]} for n in range(50)], **EVERYTHING}
        yield model, {"history": [{"codes": known[n : n + 78]} for n in range(50)], "explain_top": 8}
        yield model, {"history": [{"codes": known[:20]}] * 10_000}
        yield model, {"history": [{"codes": ["x"] * 1_000}] * 99}
        for _ in range(4):
            unseen = rng.choice(listed, (10, 1_000)).tolist()
            yield model, {"history": [{"codes": own} for own in unseen], "explain": "attention", "k": 1}
    articles = [{"item_id": f"new{n}", "title": title} for n, title in enumerate(texts(rng, 10_000, 32))]
    yield "dkn", {"history": items[:50], "candidates": articles, "explain_top": 100}
    linked = [article | {"mentions": [{"entity_id": f"e{n}"} for n in range(39)]} for article in articles[:3_500]]
    for count in (1_000, 3_500):
        yield "dkn", {"history": items[:50], "candidates": linked[:count], **EVERYTHING}
    yield "acf", {"history": items[:50], "k": 10_000, "explain_top": 100}
    yield "acf", {"history": items, "exclude": items * 10}
    yield "acf", {"exclude": [0] * 2_000_000}
    yield "acf", dict.fromkeys(map(str, range(380_000)), 0)
    for written in (texts(rng, 60, 8_000), [f"\xe9{n}" + "w" * 49_000 for n in range(60)]):
        reviews = [{"item_id": f"other{n}", "rating": 3, "text": text} for n, text in enumerate(written)]
        yield "dattn", {"history": reviews, "candidates": items, **EVERYTHING}


def body_of(model: str, request: dict[str, Any]) -> Body:
    return endpoint_of(models()[model]), json.dumps({"model": model} | request, separators=(",", ":")).encode()


def head_of(path: str, body: bytes) -> bytes:
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n".encode()


class Callers:
    def __init__(self, server: Server) -> None:
        self.server, self.done = server, Event()
        self.costly = [body_of(*case) for case in costly_requests()]
        self.ordinary = [body_of(model, request) for model in TITLES for request in requests_for(model, 5, 8)]

    def repeat(self, act: Callable[[], str]) -> Counter[str]:
        seen = Counter[str]()
        while not self.done.wait(0.05):
            with contextlib.suppress(OSError, http.client.HTTPException):
                seen[act()] += 1
        return seen

    def asks(self, bodies: list[Body], kind: str) -> str:
        with contextlib.closing(self.server.connect()) as connection:
            return f"{kind} {posted(connection, *random.choice(bodies))[0]}"

    def leaves(self, seconds: float, missing: int = 0) -> str:
        """Sends a request, less some bytes, and after a wait hangs up without reading."""
        path, body = random.choice(self.costly)
        with socket.create_connection(("127.0.0.1", self.server.port), timeout=60) as caller:
            caller.sendall(head_of(path, body) + body[: len(body) - missing])
            self.done.wait(seconds)
        return "stalled" if missing else "never read"

    def acts(self) -> list[Callable[[], str]]:
        return [
            *[lambda: self.asks(self.costly, "costly")] * 8,
            *[lambda: self.asks(self.ordinary, "ordinary")] * 2,
            *[lambda: self.leaves(random.uniform(20, 40))] * 70,
            *[lambda: self.leaves(random.uniform(0.5, 3))] * 8,
            *[lambda: self.leaves(random.uniform(20, 40), missing=1)] * 30,
        ]


def strain(server: Server, seconds: float) -> None:
    """Ends the server."""
    callers, idle = Callers(server), megabytes_of(server.pid)
    peak, probes, process = idle, [], psutil.Process(server.pid)
    with ThreadPoolExecutor(len(acts := callers.acts())) as pool:
        running, until = [pool.submit(callers.repeat, act) for act in acts], time.monotonic() + seconds
        try:
            while (start := time.monotonic()) < until:
                probes.append(time.monotonic() - start if is_ready(server) else np.inf)
                peak = max(peak, megabytes_of(server.pid))
                time.sleep(0.1)
            os.kill(server.pid, signal.SIGTERM)
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < start + 60:
                time.sleep(0.1)
            stopping = time.monotonic() - start
        finally:
            callers.done.set()
    print(f"Under strain: {dict(sorted(sum((caller.result() for caller in running), Counter()).items()))}")
    print(f"Megabytes: {idle:.0f} when idle, and at most {peak - idle:.0f} more")
    print(f"Seconds for a probe: median {np.median(probes):.2f}, slowest {max(probes):.2f}. To stop: {stopping:.0f}")
