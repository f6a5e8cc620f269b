"""The median time of one HTTP request, and of one ranking, with the two sides of each ratio taken in turn."""

import asyncio
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any

import torch

import heedful
from benchmarks.generated import TITLES, bundle_of, cases_of, interactions, requests_for
from benchmarks.processes import WORK, Server, cost_of, posted, serving
from benchmarks.table import Row
from heedful.explain.effects import walk
from heedful.explain.messages import Response
from heedful.tasks.registry import endpoint_of, models

REQUESTS = 200
SETTLING_SECONDS = CALLING_SECONDS = 2
CALLERS, STARTS = 32, 3


def medians(count: int, *sides: Callable[[int], object]) -> list[float]:
    """In milliseconds. The first tenth warms up."""
    times: list[list[float]] = [[] for _ in sides]
    for number in range(count):
        for own, side in zip(times, sides, strict=True):
            start = time.perf_counter()
            side(number)
            own.append(1e3 * (time.perf_counter() - start))
    return [median(own[count // 10 :]) for own in times]


def nothing(connection: Any, number: int) -> None:
    if number == 0:
        connection.close()  # the server has dropped it if it was idle, and the next request opens another
    posted(connection, "/nothing", b"{}")


def http_rows() -> Iterator[Row]:
    bundles = [bundle_of(model, WORK) for model in TITLES]
    with (
        serving("bentoml", "serve", "benchmarks.empty_service:Empty", "--host", "127.0.0.1") as empty,
        serving("heedful", "serve", *bundles) as ours,
    ):
        time.sleep(SETTLING_SECONDS)
        for model in TITLES:
            connection, idle = ours.connect(), empty.connect()

            def ask(body: bytes, connection: Any = connection, path: str = endpoint_of(models()[model])) -> bytes:
                status, reply = posted(connection, path, body)
                assert status == 200, reply
                return reply

            for title, requests in cases_of(model, REQUESTS):
                yield from rows_of(model, title, list(requests), ask, partial(nothing, idle))


def rows_of(
    model: str, title: str, requests: list[Any], ask: Callable[[bytes], bytes], nothing: Callable[[int], object]
) -> Iterator[Row]:
    requests = [request | {"model": model} for request in requests]

    def asker(**fields: Any) -> Callable[[int], bytes]:
        bodies = [json.dumps(request | fields).encode() for request in requests]
        return lambda number: ask(bodies[number])

    list(map(asker(), range(REQUESTS)))  # a service that has run for a while has read its codes and stored reviews
    ours, theirs = medians(REQUESTS, asker(explain="none"), nothing)
    yield Row(f"{title} over HTTP, `explain=none`", ours, "An empty endpoint", theirs, "ms", 2)
    ours, theirs = medians(REQUESTS, asker(explain="reasons"), asker())
    yield Row(f"{title} over HTTP, reasons", ours, "With effects", theirs, "ms", 1)
    if model in ("dipole", "gram"):
        ours, theirs = medians(REQUESTS, asker(explain="reasons"), nothing)
        yield Row(f"{title} over HTTP, reasons", ours, "An empty endpoint", theirs, "ms", 4)
        evidence = Response.model_validate_json(asker()(0)).predictions[0].evidence
        inputs = [node.input for node in walk(evidence) if node.input]
        bodies = [json.dumps(requests[0] | {"explain": "none", "without": [i]}).encode() for i in inputs]
        ours, theirs = medians(30, asker(), lambda _: list(map(ask, bodies)))
        yield Row(
            f"{title} over HTTP, effects",
            1e3 / ours,
            f"{len(inputs)} requests, one a removal",
            1e3 / theirs,
            "requests/s",
            10,
        )
    else:
        ours, theirs = medians(REQUESTS, asker(), nothing)
        yield Row(f"{title} over HTTP, effects", ours, "An empty endpoint", theirs, "ms", 4)


def start_rows() -> Iterator[Row]:
    """From a bundle's folder, and from the registry, for which MLflow is imported too."""
    os.environ["HEEDFUL_HOME"], bundle = str(WORK / "registry"), bundle_of("gram", WORK)
    if not (WORK / "registry").exists():
        cost_of("heedful", "register", bundle)
    for title, reference in (("a bundle", bundle), ("a registered model", "gram")):
        ours, theirs = [], []
        for _ in range(STARTS):
            start = time.perf_counter()
            subprocess.run([sys.executable, "-c", "import os, torch, bentoml, pandas; os._exit(0)"], check=True)
            theirs.append(time.perf_counter() - start)
            with serving("heedful", "serve", reference) as server:
                ours.append(server.seconds_to_start)
        yield Row(
            f"A service of {title} is ready", min(ours), "Importing torch, BentoML and pandas", min(theirs), "s", 2
        )


async def requests_a_second(server: Server, path: str, bodies: list[bytes], n_callers: int) -> float:
    """Each caller sends its next request as soon as it has an answer. They share one thread, and cost little."""
    head, count = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n".encode(), 0
    start = time.perf_counter()

    async def call() -> None:
        nonlocal count
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        while time.perf_counter() - start < CALLING_SECONDS:
            body, count = bodies[count % len(bodies)], count + 1
            writer.write(head % len(body) + body)
            reply = await reader.readuntil(b"\r\n\r\n")
            assert reply.startswith(b"HTTP/1.1 200"), reply
            await reader.readexactly(int(reply.partition(b"content-length: ")[2].split()[0]))
        writer.close()

    await asyncio.gather(*(call() for _ in range(n_callers)))
    return count / (time.perf_counter() - start)


def caller_rows() -> Iterator[Row]:
    with serving("heedful", "serve", bundle_of("gram", WORK)) as server:
        for explain in ("none", "reasons"):
            bodies = [json.dumps(own | {"explain": explain}).encode() for own in requests_for("gram", REQUESTS)]
            rates = [asyncio.run(requests_a_second(server, "/v1/diagnoses", bodies, n)) for n in (CALLERS, 1) * 3]
            title = f"GRAM with {CALLERS} callers, `explain={explain}`"
            yield Row(title, max(rates[::2]), "One caller", max(rates[1::2]), "requests/s", 2)


def top_ten_rows() -> Iterator[Row]:
    predictor = heedful.load(bundle_of("acf", WORK, interactions(1, n_items=100_000), "acf-large"))
    requests = [request | {"explain": "none"} for request in requests_for("acf", REQUESTS)]
    items, user = torch.randn(100_000, 64), torch.randn(64)
    ours, theirs = medians(REQUESTS, lambda n: predictor.predict(requests[n]), lambda _: (items @ user).topk(10))
    yield Row("ACF's top 10 of 100,000", ours, "One product and `topk`", theirs, "ms", 1.5)
    for title, filter_of in {
        "a price": lambda n: {"price": {"max": n / 2}},
        "a price and two tags": lambda n: {"price": {"max": n / 2}, "tag": [f"t{n}", f"t{n + 1}"]},
    }.items():
        filtered = [request | {"filter": filter_of(n)} for n, request in enumerate(requests)]
        ours, theirs = medians(
            REQUESTS, *(lambda n, own=own: predictor.predict(own[n]) for own in (filtered, requests))
        )
        yield Row(f"The same, filtered by {title}", ours, "Unfiltered", theirs, "ms", 1.5)


def rows() -> Iterator[Row]:
    yield from http_rows()
    yield from caller_rows()
    yield from start_rows()
    yield from top_ten_rows()
