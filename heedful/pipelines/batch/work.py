"""The function that scores one partition, wherever it runs."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from heedful.bundle import read_bundle
from heedful.errors import UserError
from heedful.explain.messages import RawRequest
from heedful.explain.usage import Usage
from heedful.pipelines.batch.forms import Entry
from heedful.pipelines.batch.partitions import Partition
from heedful.pipelines.located import Located
from heedful.pipelines.predictors import predictor_of
from heedful.tables.dataset import Dataset

# How many of a partition's requests have their inputs counted, for which they are read again.
COUNTED_IN_FIRST, COUNTED_IN_OTHERS = 2_000, 50


@dataclass(frozen=True, repr=False)
class JobOptions:
    """All that a worker needs besides the bundle."""

    name: str
    version: int | None
    side: Dataset
    defaults: dict[str, Any]
    encode: Callable[[Iterable[Entry]], bytes]  # as many as fill one piece
    per: str | None = None
    details: tuple[str, ...] = ()
    needs_input: bool = False


class Scored(NamedTuple):
    """One piece of a partition's output. The counts include the pieces before it."""

    number: int
    content: bytes
    scored: int
    refused: int
    is_first: bool
    usage: Usage | None  # in the last piece

    def rest_of(self, partition: Partition) -> Partition | None:
        return replace(partition, scored=self.scored, refused=self.refused) if self.usage is None else None


class PartitionScorer:
    def __init__(self, folder: Path, options: JobOptions, device: str) -> None:
        bundle, self.options = read_bundle(folder), options
        self.predictor = predictor_of(
            bundle, Located(folder=folder, name=options.name, version=options.version), device
        )
        for label in options.defaults.get("candidates", ()):
            self.check_label(label)
        self.task = self.predictor.scorer.task.with_side_tables(options.side)

    def check_label(self, label: str) -> None:
        (answer,) = self.predictor.plain_answers([self.predictor.scorer.example() | {"candidates": [label]}])
        if not answer.get("predictions"):
            raise UserError(f"--label {label} is not one that this model can predict.")

    def __call__(self, partition: Partition) -> Scored:
        # The collector would walk every library's objects again and again, among requests that hold no cycle.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return self.score(partition)
        finally:
            if was_collecting:
                gc.enable()

    def score(self, partition: Partition) -> Scored:
        requests, lines, details = self.requests_of(partition)
        wanted = range(len(requests)) if partition.only is None else partition.only.tolist()
        start = done = partition.scored + partition.refused
        refused = partition.refused

        def entries() -> Iterator[Entry]:
            nonlocal done, refused
            own = (requests[n] for n in wanted[start:])
            for answer in self.predictor.plain_answers(own, self.options.defaults, self.options.needs_input):
                n, done, refused = wanted[done], done + 1, refused + ("error" in answer)
                yield Entry({"id": None} | details[n] | answer if details else answer, lines[n])

        content, usage = self.options.encode(entries()), None
        if done == len(wanted):
            usage = self.predictor.usage(requests, COUNTED_IN_OTHERS if partition.number else COUNTED_IN_FIRST)
        return Scored(partition.number, content, done - refused, refused, start == 0, usage)

    def requests_of(self, partition: Partition) -> tuple[list[RawRequest], list[int], list[dict[str, Any]]]:
        """With each one's line and details, where it has those."""
        if not partition.rows:
            given = {n: line for n, line in enumerate(partition.lines, partition.first_line) if not line.isspace()}
            return list(given.values()), list(given), []
        if not self.options.details:
            return (requests := list(self.task.requests(partition.rows))), [0] * len(requests), []
        pairs = list(self.task.detailed_requests(partition.rows, self.options.per))
        return [request for request, _ in pairs], [0] * len(pairs), [details for _, details in pairs]

    def pieces(self, partition: Partition | None) -> Iterator[Scored]:
        while partition:
            yield (piece := self(partition))
            partition = piece.rest_of(partition)
