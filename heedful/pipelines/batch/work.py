"""The function that scores one partition, wherever it runs."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from heedful.bundle import read_bundle
from heedful.explain.messages import RawRequest
from heedful.explain.usage import Usage
from heedful.pipelines.batch.forms import encoded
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
    form: str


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
        self.task = self.predictor.scorer.task.with_side_tables(options.side)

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
        requests: list[RawRequest]
        if partition.rows:
            requests = list(self.task.requests(partition.rows))
            lines = [0] * len(requests)
        else:
            given = {n: line for n, line in enumerate(partition.lines, partition.first_line) if not line.isspace()}
            requests, lines = list(given.values()), list(given)
        start = done = partition.scored + partition.refused
        refused = partition.refused

        def answers() -> Iterator[tuple[dict[str, Any], int]]:
            nonlocal done, refused
            for answer in self.predictor.plain_answers(requests[start:], self.options.defaults):
                done, refused = done + 1, refused + ("error" in answer)
                yield answer, lines[done - 1]

        content, usage = encoded(answers(), self.options.form), None
        if done == len(requests):
            usage = self.predictor.usage(requests, COUNTED_IN_OTHERS if partition.number else COUNTED_IN_FIRST)
        return Scored(partition.number, content, done - refused, refused, start == 0, usage)

    def pieces(self, partition: Partition | None) -> Iterator[Scored]:
        while partition:
            yield (piece := self(partition))
            partition = piece.rest_of(partition)
