"""The median time of one HTTP request, and of one ranking, with the two sides of each ratio taken in turn."""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any

import torch

import heedful
from benchmarks.generated import TITLES, bundle_of, cases_of, interactions, requests_for
from benchmarks.processes import WORK, posted, serving
from benchmarks.table import Row
from heedful.explain.effects import walk
from heedful.explain.messages import Response
from heedful.tasks.registry import endpoint_of, models

REQUESTS = 200
SETTLING_SECONDS = 2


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
        print(f"The service of five models was ready in {ours.seconds_to_start:.1f} s.")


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
    yield from top_ten_rows()
