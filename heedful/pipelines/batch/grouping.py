"""Tables' rows, grouped into partitions so that a person's rows meet wherever they were in the input."""

from __future__ import annotations

import pickle
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heedful.pipelines.batch.partitions import Partition
from heedful.pipelines.prefetch import made_ahead
from heedful.progress import progress
from heedful.ragged import Ints
from heedful.tables.grouped import GroupedTable
from heedful.tables.numbers import Style, check_number_style
from heedful.tables.summary import Summary
from heedful.tables.table import Table, TableSpec, content_hash
from heedful.tables.times import unit_of
from heedful.tasks.rows import Rows, check_time_styles, of_people, styles_of, with_row_ids
from heedful.tasks.settings import Settings
from heedful.tasks.task import AnyTask

CHUNKS_A_LOT = 5
ROWS_A_READ = 250_000
PARTITION = "\0partition"
OnWorkers = Callable[[Sequence[Callable[[], Any]]], Iterator[Any]]  # runs these, and gives their results in order


class Piece(NamedTuple):
    """A table, or one of its files."""

    chunks: Callable[[], Iterable[Table]]
    is_file: bool = False


class Lot(NamedTuple):
    """Several chunks as one, with all that can be found out about them without the others."""

    table: Table
    people: NDArray[np.uint64]  # hashes. Two ids with one hash merely share a partition
    styles: dict[str, Style]
    summary: Summary
    n_rows: int


def lots_of(piece: Piece, number: int, spec: TableSpec, person: str, needs_person: bool) -> Iterator[Lot]:
    """A thread reads the next chunks meanwhile."""
    chunks = with_row_ids(piece.chunks(), spec.row_id, number)
    for whole in map(Table.joined, made_ahead(iter(lambda: list(islice(chunks, CHUNKS_A_LOT)), []), 1)):
        table = of_people(whole, person, summary := Summary(), needs_person)
        yield Lot(table, content_hash(table[person]), styles_of(table, spec), summary, whole.count_rows())


def spool(lots: Callable[[], Iterable[Lot]], path: Path) -> Path:
    with path.open("wb") as file:
        for lot in lots():
            pickle.dump(lot, file)
    return path


def unspooled(path: Path) -> Iterator[Lot]:
    """Of a file that this job's own worker has just written, in its private folder."""
    with path.open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)
    path.unlink()


class PersonNumbers:
    """Numbers people as they first appear, in 12 bytes each."""

    def __init__(self) -> None:
        self.hashes, self.numbers = np.zeros(0, dtype=np.uint64), np.zeros(0, dtype=np.uint32)

    def __len__(self) -> int:
        return len(self.hashes)

    def of(self, people: NDArray[np.uint64]) -> np.ndarray:
        rows, hashes = pd.factorize(people)
        order = np.argsort(hashes)  # a search for sorted values stays in the processor's cache
        hashes = hashes[order]
        places = np.searchsorted(self.hashes, hashes)
        is_new = places == np.searchsorted(self.hashes, hashes, side="right")
        self.numbers = np.insert(self.numbers, places[is_new], len(self) + order[is_new].argsort().argsort())
        self.hashes = np.insert(self.hashes, places[is_new], hashes[is_new])
        numbers = np.empty(len(order), dtype=np.uint32)
        numbers[order] = self.numbers[np.searchsorted(self.hashes, hashes)]
        return numbers[rows]


def partitions_of(table: Table) -> Ints:
    return table[PARTITION].to_numpy()


class GroupedRows:
    def __init__(self, folder: Path, task: type[AnyTask], people: int, settings: Settings, summary: Summary) -> None:
        self.folder, self.task, self.people, self.settings, self.summary = folder, task, people, settings, summary
        self.tables: dict[str, tuple[GroupedTable, dict[str, Style]]] = {}
        self.numbers, self.n_rows = PersonNumbers(), 0

    @property
    def size(self) -> int:
        return len(self.numbers)

    def group(self, tables: Mapping[TableSpec, Sequence[Piece]], on_workers: OnWorkers | None, is_format: bool) -> None:
        """The task's own table comes first. A format's rows are not those of any file, so they are not counted."""
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        readers = [
            partial(lots_of, piece, number, spec, self.task.PERSON, self.task.NEEDS_PERSON)
            for spec, pieces in tables.items()
            for number, piece in enumerate(pieces, 1)
        ]
        streams: Iterator[Iterator[Lot]] = (reader() for reader in readers)
        if on_workers and len(readers) > 1 and all(piece.is_file for piece in chain(*tables.values())):
            jobs = [partial(spool, reader, self.folder.resolve() / str(n)) for n, reader in enumerate(readers)]
            streams = map(unspooled, on_workers(jobs))
        for spec, pieces in tables.items():
            self.add(spec, progress(chain.from_iterable(islice(streams, len(pieces))), "Grouping rows"))
        self.summary.note_unit(unit_of(next(iter(self.tables.values()))[1]["time"], self.settings.dates))
        if not is_format:
            self.summary.count("rows", self.n_rows)
        self.summary.count(self.task.PEOPLE, self.size)

    def add(self, spec: TableSpec, lots: Iterable[Lot]) -> None:
        table, styles = self.tables[spec.name] = GroupedTable(partitions_of, self.folder), defaultdict(Style)
        for lot in lots:
            partitions = self.numbers.of(lot.people) // self.people
            table.add(replace(lot.table, frame=lot.table.frame.assign(**{PARTITION: partitions})))
            table.flush()
            self.n_rows += lot.n_rows
            for column, style in lot.styles.items():
                styles[column] += style
            for what, count in lot.summary.left_out.items():
                self.summary.leave_out(what, count)
            self.summary.notes += [note for note in lot.table.notes if note not in self.summary.notes]
        check_time_styles(styles, spec, table.head.origin, self.settings.dates)
        for column in spec.numbers:
            check_number_style(styles[column], f"{table.head.origin}: '{column}'")

    def __iter__(self) -> Iterator[Partition]:
        """Several partitions are read at once, since a shuffled table has a few rows of each in every run."""
        n_partitions = -(-self.size // self.people)
        together = max(1, n_partitions * ROWS_A_READ // max(1, self.n_rows))
        for low in range(0, n_partitions, together):
            read = {name: table.between(low, low + together) for name, (table, _) in self.tables.items()}
            for number in range(low, min(n_partitions, low + together)):
                rows = {name: self.rows_of(name, table, number) for name, table in read.items()}
                size = min(self.people, self.size - number * self.people)
                yield Partition(number, size, rows=replace(rows.pop(next(iter(rows))), others=rows))

    def rows_of(self, name: str, table: Table, number: int) -> Rows:
        frame = table.frame[partitions_of(table) == number].drop(columns=PARTITION)
        return Rows(replace(table, frame=frame), self.tables[name][1], self.settings)
