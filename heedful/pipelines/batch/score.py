"""A batch job, from its input to one whole output file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from importlib.util import find_spec
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from heedful.bundle import check_outside_bundles, read_manifest
from heedful.errors import UserError, missing_extra
from heedful.explain.messages import Explain, Request, parse_request
from heedful.pipelines.batch.forms import form_of, is_output
from heedful.pipelines.batch.inputs import Input, as_place, places_of, tables_below
from heedful.pipelines.batch.journal import Journal
from heedful.pipelines.batch.partitions import Partition, RequestLines
from heedful.pipelines.batch.work import JobOptions, PartitionScorer, Scored
from heedful.pipelines.devices import cpu_threads
from heedful.pipelines.predictors import reading_settings
from heedful.pipelines.registry.references import Reference
from heedful.progress import Meter
from heedful.tables.dataset import TableSource
from heedful.tables.files import check_not_read
from heedful.tables.summary import Summary
from heedful.tasks.registry import model_named
from heedful.version import VERSION

AnyPath = str | PathLike[str]


class Tally(NamedTuple):
    scored: int
    refused: int
    model: str


def score(
    name: Reference,
    source: TableSource | Iterable[TableSource | int],
    output: AnyPath,
    *,
    k: int | None = None,
    explain: Explain | None = None,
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
    given = Input(places_of(source), format, columns or {}, {n: as_place(place) for n, place in (tables or {}).items()})
    journal, form = Journal(Path(output).resolve()), form_of(Path(output))
    defaults = {key: value for key, value in (("k", k), ("explain", explain)) if value is not None}
    parse_request(defaults, Request)
    if workers and scheduler:
        raise UserError("Give --workers for a cluster on this machine, or --scheduler for an existing one, not both.")
    if (workers or scheduler) and not find_spec("distributed"):
        raise missing_extra("A cluster", "dask")
    check_output(journal.output, given)
    identity = given.identity(journal.output) | {
        "options": [VERSION, str(name), defaults, {key: str(v) for key, v in (settings or {}).items()}]
    }
    with journal.held():
        model = journal.model_for(name, identity, restart)
        manifest = read_manifest(model.folder)
        reading = reading_settings(manifest, settings or {})
        partitions, side = given.open(model_named(manifest.model).TASK, reading, explain != "none", journal.scratch)
        options = JobOptions(model.name, model.version, side, defaults, form)
        with Meter("Scoring", partitions.size) as meter:
            sizes, finished = {}, journal.finished()

            def waiting() -> Iterator[Partition]:
                for partition in partitions:
                    if partition.number in finished:
                        meter.advance(partition.size)
                    else:
                        sizes[partition.number] = partition.size
                        yield partition

            for piece in scored(waiting(), model.folder, options, device, workers, scheduler):
                journal.add(piece)
                if piece.usage is not None:
                    meter.advance(sizes.pop(piece.number))
        # A request may leave out its dates, and its caller knows it.
        allowed = (*reading.allow_missing, *["time"] * isinstance(partitions, RequestLines))
        try:
            unusable = journal.usage().checked(reading.unusable_in_training(manifest.facts), allowed)
        except UserError:
            journal.clear()
            raise
        Summary(unusable=unusable).show(synthetic=False)
        return Tally(*journal.publish(form), str(model))


def check_output(output: Path, given: Input) -> None:
    """A format chooses its own files, so among the data only an earlier output may be replaced."""
    folders = [path if path.is_dir() else path.parent for path in given.paths if path.is_dir() or given.format]
    beside = [file for folder in folders for file in tables_below(folder)]
    check_not_read(output, [*given.paths, *(beside if output.exists() and not is_output(output) else ())])
    check_outside_bundles(output)


def scored(
    partitions: Iterable[Partition],
    bundle: Path,
    options: JobOptions,
    device: str,
    workers: int | None,
    scheduler: str | None,
) -> Iterator[Scored]:
    if workers or scheduler:
        from heedful.pipelines.batch.cluster import ScorerPlugin, connected, scored_on

        with connected(workers, scheduler) as client:
            yield from scored_on(client, ScorerPlugin(bundle, options, device), partitions)
    else:
        with cpu_threads():
            yield from chain.from_iterable(map(PartitionScorer(bundle, options, device).pieces, partitions))
