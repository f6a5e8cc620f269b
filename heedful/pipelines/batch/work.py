"""The function that scores one partition, wherever it runs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json

from heedful.bundle import read_bundle
from heedful.explain.messages import RawRequest
from heedful.features.dataset import Dataset
from heedful.pipelines.batch.forms import encoded
from heedful.pipelines.batch.partitions import Partition
from heedful.pipelines.load import predictor_of
from heedful.pipelines.references import Located
from heedful.tasks.registry import task_of
from heedful.tasks.settings import Settings


@dataclass(frozen=True, repr=False)
class Orders:
    """All that a worker needs besides the bundle."""

    name: str
    version: int | None
    settings: Settings
    side: Dataset
    defaults: dict[str, Any]
    form: str


class Scored(NamedTuple):
    number: int
    content: bytes
    scored: int
    refused: int


class PartitionScorer:
    def __init__(self, folder: Path, orders: Orders, device: str) -> None:
        bundle, self.orders = read_bundle(folder), orders
        self.predictor = predictor_of(bundle, Located(folder=folder, name=orders.name, version=orders.version), device)
        self.tabulator = task_of(bundle.manifest.model).tabulator(self.predictor.scorer, orders.settings, orders.side)

    def __call__(self, partition: Partition) -> Scored:
        requests: list[RawRequest]
        if partition.rows:
            requests = [request | self.orders.defaults for request in self.tabulator.requests(partition.rows)]
            lines = [0] * len(requests)
        else:
            given = {n: line for n, line in enumerate(partition.lines, partition.first_line) if not line.isspace()}
            requests, lines = [with_defaults(line, self.orders.defaults) for line in given.values()], list(given)
        refused = 0

        def answers() -> Iterator[dict[str, Any]]:
            nonlocal refused
            for answer in self.predictor.plain_answers(requests):
                refused += "error" in answer
                yield answer

        content = encoded(answers(), lines, self.orders.form)
        return Scored(partition.number, content, len(requests) - refused, refused)


def with_defaults(line: str, defaults: dict[str, Any]) -> RawRequest:
    with suppress(ValueError):
        if defaults and isinstance(fields := from_json(line), dict):
            return fields | {key: value for key, value in defaults.items() if fields.get(key) is None}
    return line
