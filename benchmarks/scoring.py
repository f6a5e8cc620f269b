"""`heedful score` without explanations, from file to file, beside the predictor and beside the network alone."""

import json
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import wraps
from typing import Any
from unittest.mock import patch

import heedful
from benchmarks.generated import TITLES, bundle_of, cases_of, write_lines
from benchmarks.processes import WORK
from benchmarks.table import Row
from heedful.explain.nodes import dumped
from heedful.explain.predictor import AnyPredictor
from heedful.models.acf import Acf
from heedful.models.dattn import Dattn, Tower
from heedful.models.dkn import Dkn
from heedful.models.visits import VisitNetwork
from heedful.tasks.recommendations.next_item import NextItemModel

REQUESTS, ALONE, VARIED = 100_000, 1_000, 5_000
BESIDE_NETWORK = {"dipole": 1.5, "gram": 1.5, "dkn": 2.5}
# All of the networks that scoring calls. What a model computes once, when it loads, is no part of it.
FORWARD = {
    VisitNetwork: ["predict"],
    Dkn: ["compare"],
    Acf: ["read"],
    NextItemModel: ["score_every_label"],
    Dattn: ["encode"],
    Tower: ["forward"],
}


class Stopwatch:
    seconds = 0.0

    def around(self, method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def timed(*arguments: Any, **options: Any) -> Any:
            start = time.perf_counter()
            result = method(*arguments, **options)
            self.seconds += time.perf_counter() - start
            return result

        return timed


def rows_of(model: str, title: str, requests: Iterator[dict[str, Any]]) -> Iterator[Row]:
    bundle, network = bundle_of(model, WORK), Stopwatch()
    if not (source := WORK / f"{title}.jsonl").exists():
        write_lines((request | {"explain": "none"} for request in requests), source)
    with ExitStack() as stack:
        for kind, names in FORWARD.items():
            for name in names:
                stack.enter_context(patch.object(kind, name, network.around(getattr(kind, name))))
        start = time.perf_counter()
        count = heedful.score(bundle, source, WORK / "scored.jsonl", device="cpu").scored
        seconds = time.perf_counter() - start
    predictor, lines = heedful.load(bundle), source.read_text().splitlines()[:ALONE]
    predictor.predict(lines)
    start = time.perf_counter()
    for line in lines:
        predictor.predict(line).model_dump_json()
    alone = ALONE / (time.perf_counter() - start)
    yield Row(f"{title}, `heedful score`", count / seconds, "One at a time", alone, "requests/s", 10)
    yield Row(
        f"{title}, file to file",
        1e6 * seconds / count,
        "The network alone",
        1e6 * network.seconds / count,
        "µs",
        BESIDE_NETWORK.get(model, 2),
    )
    yield from varied_rows(predictor, title, source.read_text().splitlines()[: min(VARIED, count // 10)])


def varied_rows(predictor: AnyPredictor, title: str, lines: list[str]) -> Iterator[Row]:
    """The same batch when every request excludes a label, removes an input, or holds one that is ignored."""
    requests = list(map(json.loads, lines))
    label = predictor.predict(requests[0]).predictions[0].label

    def with_unknown(request: dict[str, Any]) -> dict[str, Any]:
        if "candidates" in request:
            return request | {"candidates": [*request["candidates"], "unknown"]}
        *earlier, last = request["history"]
        more = [last, "unknown"] if isinstance(last, str) else [last | {"codes": [*last["codes"], "unknown"]}]
        return request | {"history": [*earlier, *more]}

    changes: dict[str, Callable[[dict[str, Any]], dict[str, Any]]] = {
        "": lambda request: request,
        "`exclude`": lambda request: request | {"exclude": [label]},
        "`without`": lambda request: (
            request | {"without": ["/history/0" if "history" in request else "/stored/history/0"]}
        ),
        "an ignored input": with_unknown,
    }
    batches = {name: [json.dumps(change(request)) for request in requests] for name, change in changes.items()}
    times = defaultdict(list)
    for name, batch in [*batches.items()] * 3:
        start = time.perf_counter()
        deque(map(dumped, predictor.plain_answers(batch)), maxlen=0)
        times[name].append(1e6 * (time.perf_counter() - start) / len(batch))
    plain = min(times.pop(""))
    yield from (Row(f"{title}, with {name}", min(own), "Without", plain, "µs", 1.5) for name, own in times.items())


def rows() -> Iterator[Row]:
    for model in TITLES:
        for title, requests in cases_of(model, REQUESTS):
            yield from rows_of(model, title, requests)
