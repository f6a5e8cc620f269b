"""A batch job, from its input to one whole output."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from heedful.bundle import Manifest, read_manifest
from heedful.errors import UserError, missing_extra
from heedful.evaluation.calibration import HAS_SETS, HAS_THRESHOLDS
from heedful.explain.messages import DEFAULT_REASONS, Explain, Request, parse_request
from heedful.explain.scorer import ASKS_BACK, HAS_SPREADS
from heedful.pipelines.batch.forms import Form
from heedful.pipelines.batch.grouping import GroupedRows, OnWorkers
from heedful.pipelines.batch.inputs import Input
from heedful.pipelines.batch.journal import Journal
from heedful.pipelines.batch.outputs import output_at
from heedful.pipelines.batch.partitions import Partition, RequestLines
from heedful.pipelines.batch.top import Top, as_entries, as_scores, write_sorted
from heedful.pipelines.batch.work import JobOptions, PartitionScorer, Scored
from heedful.pipelines.devices import cpu_threads, keep_freed_memory
from heedful.pipelines.predictors import reading_settings
from heedful.pipelines.registry.references import Reference
from heedful.progress import Meter
from heedful.ragged import Ints
from heedful.tables.dataset import TableSource
from heedful.tables.summary import Summary
from heedful.tasks.registry import model_named
from heedful.tasks.settings import Settings
from heedful.version import VERSION

EXTRAS = {"spread": HAS_SPREADS, "flag": HAS_THRESHOLDS, "asks": ASKS_BACK}  # a column, and the fact that gives it


class Tally(NamedTuple):
    scored: int
    refused: int
    model: str


def score(
    name: Reference,
    source: TableSource | Iterable[TableSource | int],
    output: str | PathLike[str],
    *,
    k: int | None = None,
    explain: Explain | None = None,
    reasons: int | None = None,
    label: str | None = None,
    per: str | None = None,
    top: str | int | None = None,
    output_table: str | None = None,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    tables: Mapping[str, TableSource] | None = None,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "auto",
    restart: bool = False,
) -> Tally:
    """Scores files of requests, or the task's own table, or a list of user ids.

    The same call resumes a job that was cut short.
    """
    given, destination = Input.of(source, format, columns or {}, tables or {}), output_at(output, output_table)
    highest, is_list = None if top is None else Top.of(top), per is not None or top is not None
    defaults: dict[str, Any] = ({"explain": "reasons"} if is_list else {}) | ({"k": 1} if highest else {})
    defaults |= {
        key: value for key, value in (("k", k), ("explain", explain), ("reasons", reasons)) if value is not None
    }
    parse_request(defaults, Request)
    defaults |= {} if label is None else {"candidates": [label]}
    if workers and scheduler:
        raise UserError("Give --workers for a cluster on this machine, or --scheduler for an existing one, not both.")
    if (workers or scheduler) and not find_spec("distributed"):
        raise missing_extra("A cluster", "dask")
    destination.check(given)
    identity = given.identity(destination.path) | {
        "options": [VERSION, str(name), defaults, per, str(top), {key: str(v) for key, v in (settings or {}).items()}]
    }
    with (journal := Journal(destination)).held(given.can_resume), ExitStack() as stack:
        model = journal.model_for(name, identity, restart)
        manifest = read_manifest(model.folder)
        reading, task = reading_settings(manifest, settings or {}), model_named(manifest.model).TASK
        if per not in (None, *task.UNITS):
            choices = f"--per takes {' or '.join(task.UNITS)}" if task.UNITS else "--per does not apply to this model"
            raise UserError(f"{choices}.")
        cluster = Cluster(stack, workers, scheduler)
        is_explained = defaults.get("explain") != "none"
        partitions, side = given.open(task, reading, is_explained, journal.scratch, cluster.on_local_workers)
        is_table = isinstance(partitions, GroupedRows)
        if per and not is_table:
            raise UserError("--per needs the task's table. A file of requests gets one answer for each request.")
        has_reasons = not is_table or defaults.get("explain") not in ("none", "attention")
        form = Form(
            destination.suffix,
            task.DETAILS * (is_list and is_table),
            tuple(name for name, fact in EXTRAS.items() if manifest.facts.get(fact)),
            defaults.get("reasons", DEFAULT_REASONS) * has_reasons,
            manifest.facts.get(HAS_SETS, False),
            task.RESPONSE_COLUMNS,
        )
        options = JobOptions(model.name, model.version, side, defaults, form.encoded, per, form.details, bool(highest))
        job = Job(partitions, model.folder, options, device, cluster)
        for piece in job.of_highest(highest, journal.finished()) if highest else job.pieces(journal.finished()):
            journal.add(piece)
        stack.close()
        check_usage(journal, reading, manifest, is_table)
        parts = list(journal.finished().values())
        if highest:
            write_sorted(parts, form, in_order := journal.parts / "sorted")
            parts = [in_order]
        destination.write(parts, form)
        return Tally(*journal.finish(), str(model))


def check_usage(journal: Journal, reading: Settings, manifest: Manifest, is_table: bool) -> None:
    # A request may leave out its dates, and its caller knows it.
    allowed = (*reading.allow_missing, *["time"] * (not is_table))
    try:
        unusable = journal.usage().checked(reading.unusable_in_training(manifest.facts), allowed)
    except UserError:
        journal.clear()
        raise
    Summary(unusable=unusable).show(synthetic=False)


@dataclass
class Cluster:
    """It is started, or connected to, when it is first needed, and stays until the stack closes."""

    stack: ExitStack
    workers: int | None
    scheduler: str | None

    @cached_property
    def client(self) -> Any:
        from heedful.pipelines.batch.cluster import connected

        return self.stack.enter_context(connected(self.workers, self.scheduler))

    @property
    def on_local_workers(self) -> OnWorkers | None:
        """Only they can see the input's files."""
        return self.results if (self.workers or 0) > 1 else None

    def results(self, jobs: Sequence[Callable[[], Any]]) -> Iterator[Any]:
        from heedful.pipelines.batch.cluster import results_on

        return results_on(self.client, jobs)


@dataclass(frozen=True)
class Job:
    partitions: RequestLines | GroupedRows
    bundle: Path
    options: JobOptions
    device: str
    cluster: Cluster

    def pieces(
        self, finished: Collection[int], only: Callable[[int], Ints | None] = lambda _: None
    ) -> Iterator[Scored]:
        """`only` gives the requests of a partition that are to be answered, if not all."""
        with Meter("Scoring", self.partitions.size) as meter:
            sizes = {}

            def waiting() -> Iterator[Partition]:
                for partition in self.partitions:
                    if partition.number in finished:
                        meter.advance(partition.size)
                    else:
                        sizes[partition.number] = partition.size
                        yield replace(partition, only=only(partition.number))

            for piece in self.scored(waiting()):
                yield piece
                if piece.usage is not None:
                    meter.advance(sizes.pop(piece.number))

    def of_highest(self, highest: Top, finished: Collection[int]) -> Iterator[Scored]:
        quick = replace(self.options, defaults=self.options.defaults | {"explain": "none"}, encode=as_scores)
        scores = {piece.number: np.frombuffer(piece.content) for piece in replace(self, options=quick).pieces(())}
        chosen = highest.chosen([scores[number] for number in sorted(scores)])
        return replace(self, options=replace(self.options, encode=as_entries)).pieces(finished, chosen.__getitem__)

    def scored(self, partitions: Iterable[Partition]) -> Iterator[Scored]:
        if self.cluster.workers or self.cluster.scheduler:
            from heedful.pipelines.batch.cluster import ScorerPlugin, scored_on

            plugin = ScorerPlugin(self.bundle, self.options, self.device)
            yield from self.cluster.stack.enter_context(closing(scored_on(self.cluster.client, plugin, partitions)))
        else:
            keep_freed_memory()
            with cpu_threads():
                scorer = PartitionScorer(self.bundle, self.options, self.device)
                yield from chain.from_iterable(map(scorer.pieces, partitions))
