"""A batch job, from its input to one whole output file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import heedful
from heedful.bundle import read_manifest
from heedful.errors import UserError, missing_extra
from heedful.explain.messages import Explain, Request, parse_request
from heedful.pipelines.batch.forms import form_of
from heedful.pipelines.batch.inputs import Input
from heedful.pipelines.batch.journal import Journal
from heedful.pipelines.batch.partitions import Partition
from heedful.pipelines.batch.work import Orders, PartitionScorer, Scored
from heedful.pipelines.devices import cpu_threads
from heedful.pipelines.load import reading_settings
from heedful.pipelines.references import Reference
from heedful.progress import Meter
from heedful.tasks.registry import task_of

AnyPath = str | PathLike[str]


class Tally(NamedTuple):
    scored: int
    refused: int
    model: str


def score(
    name: Reference,
    source: AnyPath | Sequence[AnyPath],
    output: AnyPath,
    *,
    k: int | None = None,
    explain: Explain | None = None,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    tables: Mapping[str, AnyPath] | None = None,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "auto",
    restart: bool = False,
) -> Tally:
    """Scores files of requests, or the task's own table. The same call resumes a job that was cut short."""
    paths = [Path(source)] if isinstance(source, str | PathLike) else list(map(Path, source))
    given = Input(paths, format, columns or {}, {table: Path(path) for table, path in (tables or {}).items()})
    journal, form = Journal(Path(output).resolve()), form_of(Path(output))
    defaults = {key: value for key, value in (("k", k), ("explain", explain)) if value is not None}
    parse_request(defaults, Request)
    if workers and scheduler:
        raise UserError("Give --workers for a cluster on this machine, or --scheduler for an existing one, not both.")
    if (workers or scheduler) and not find_spec("distributed"):
        raise missing_extra("A cluster", "dask")
    identity = given.identity(journal.output) | {
        "options": [heedful.__version__, str(name), defaults, {key: str(v) for key, v in (settings or {}).items()}]
    }
    with journal.held():
        model = journal.model_for(name, identity, restart)
        manifest = read_manifest(model.folder)
        reading = reading_settings(manifest, settings or {})
        partitions, side = given.open(task_of(manifest.model), reading, explain != "none", journal)
        orders = Orders(model.name, model.version, reading, side, defaults, form)
        with Meter("Scoring", partitions.size) as meter:
            sizes, finished = {}, journal.finished()

            def waiting() -> Iterator[Partition]:
                for partition in partitions:
                    if partition.number in finished:
                        meter.advance(partition.size)
                    else:
                        sizes[partition.number] = partition.size
                        yield partition

            for part in scored(waiting(), model.folder, orders, device, workers, scheduler):
                journal.add(part)
                meter.advance(sizes.pop(part.number))
        return Tally(*journal.publish(form), str(model))


def scored(
    partitions: Iterable[Partition],
    bundle: Path,
    orders: Orders,
    device: str,
    workers: int | None,
    scheduler: str | None,
) -> Iterator[Scored]:
    if workers or scheduler:
        from heedful.pipelines.batch.cluster import Kit, connected, scored_on

        with connected(workers, scheduler) as client:
            yield from scored_on(client, Kit(bundle, orders, device), partitions)
    else:
        with cpu_threads():
            yield from map(PartitionScorer(bundle, orders, device), partitions)
