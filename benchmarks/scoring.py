"""`heedful score` without explanations, from file to file, beside the predictor and beside the network alone."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import wraps
from typing import Any
from unittest.mock import patch

import heedful
from benchmarks.generated import bundle_of, cases_of, write_lines
from benchmarks.processes import WORK
from benchmarks.table import Row
from heedful.models.acf import Acf
from heedful.models.dattn import Dattn, Tower
from heedful.models.dkn import Dkn
from heedful.models.visits import VisitNetwork
from heedful.tasks.recommendations.scorer import RecommendationScorer
from heedful.tasks.registry import MODELS

REQUESTS, ALONE = 100_000, 1_000
# All of the networks that scoring calls. What a model computes once, when it loads, is no part of it.
FORWARD = {
    VisitNetwork: ["predict"],
    Dkn: ["compare_rows"],
    Acf: ["user_vectors", "entries", "profiles"],
    RecommendationScorer: ["against_catalogue"],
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
        f"{title}, file to file", 1e6 * seconds / count, "The network alone", 1e6 * network.seconds / count, "µs", 2
    )


def rows() -> Iterator[Row]:
    for model in MODELS:
        for title, requests in cases_of(model, REQUESTS):
            yield from rows_of(model, title, requests)
