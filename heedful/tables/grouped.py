"""A table of any length, of which some people's rows can be read without the others'."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from heedful.ragged import Ints
from heedful.tables import mapped
from heedful.tables.table import Table, content_hash

BUCKETS, RUNS_AT_ONCE = 4_096, 4
ROW, PLACE = "\0row", "\0place"


class Run(NamedTuple):
    """Neighbouring rows of a table as an Arrow stream, sorted by their keys."""

    stream: pa.Buffer
    keys: Ints  # the distinct ones
    offsets: Ints

    @classmethod
    def of(cls, table: Table, keys: Ints) -> Run:
        order, sink = np.argsort(keys, kind="stable"), pa.BufferOutputStream()
        cells = {name: pa.array(own) for name, own in table.frame.items()}
        rows = pa.table(cells | {ROW: table.frame.index.to_numpy(np.int64)}).combine_chunks().take(order)
        rows = rows.append_column(PLACE, pa.array(order, pa.int32()))
        with pa.ipc.new_stream(sink, rows.schema) as stream:
            stream.write_table(rows)
        distinct, firsts = np.unique(keys[order], return_index=True)
        return cls(sink.getvalue(), distinct, np.append(firsts, len(keys)))


def joined(pieces: Sequence[pa.Table]) -> pa.Table:
    return pa.concat_tables(pieces, promote_options="default").combine_chunks()


def buckets_of(person: str) -> Callable[[Table], Ints]:
    return lambda table: (content_hash(table[person]) % BUCKETS).astype(np.int16)


class GroupedTable:
    """An external sort. A table of under one block stays in memory, and a longer one goes to a file in runs."""

    def __init__(self, keys_of: Callable[[Table], Ints], folder: Path | None = None) -> None:
        self.keys_of, self.folder = keys_of, folder
        self.head = Table(pd.DataFrame(), "")  # what is known of the table, with its columns and no row
        self.length = self.file_rows = 0
        self.pending: list[Table] = []
        self.runs: list[tuple[int, Run]] = []  # each with its place in the file
        self.file: IO[bytes] | None = None
        self.rows: list[pa.Table] = []

    @classmethod
    def by(cls, person: str, chunks: Iterable[Table] = ()) -> GroupedTable:
        """In buckets by a hash of that column, so that any range of keys is a random sample of people."""
        table = cls(buckets_of(person))
        for chunk in chunks:
            table.add(chunk)
        return table

    def add(self, chunk: Table) -> None:
        empty = replace(chunk, frame=chunk.frame.iloc[[]])
        self.head = Table.joined([self.head, empty]) if self.head.origin else empty
        self.length, self.file_rows = self.length + len(chunk), self.file_rows + chunk.count_rows()
        self.pending.append(chunk)
        if sum(map(len, self.pending)) > mapped.BLOCK_ROWS:
            self.flush()

    def flush(self) -> None:
        if self.pending and len(table := Table.joined(self.pending)):
            run, self.file = Run.of(table, self.keys_of(table)), self.file or mapped.unnamed_file(self.folder)
            self.runs.append((self.file.tell(), run._replace(stream=None)))
            self.file.write(run.stream)
        self.pending = []

    def sorted_runs(self) -> Iterator[tuple[Run, pa.Table]]:
        self.flush()
        if self.file and len(self.rows) < len(self.runs):
            whole = pa.py_buffer(mapped.mapped(self.file))
            runs = (self.runs[own] for own in mapped.blocks(len(self.runs), mapped.BLOCK_ROWS / RUNS_AT_ONCE))
            self.rows = [pa.ipc.open_stream(whole[start:]).read_all() for some in runs for start, _ in some]
        return zip((run for _, run in self.runs), self.rows, strict=True)

    def table_of(self, pieces: Sequence[pa.Table]) -> Table:
        if not pieces:
            return self.head
        # Reading a few rows of a run may map megabytes of it, so each block of runs is copied and then released.
        copies = [joined(pieces[own]) for own in mapped.blocks(len(pieces), mapped.BLOCK_ROWS / RUNS_AT_ONCE)]
        frame = joined(copies).drop_columns(PLACE).to_pandas().set_index(ROW).rename_axis(None)
        mapped.release()
        return replace(self.head, frame=frame.reindex(columns=self.head.frame.columns, fill_value="").fillna(""))

    def between(self, low: int, high: int) -> Table:
        """The rows whose keys are from `low` to under `high`. Each key's are in the order of the file."""
        spans = ((rows, *run.offsets[run.keys.searchsorted([low, high])]) for run, rows in self.sorted_runs())
        return self.table_of([rows.slice(start, end - start) for rows, start, end in spans if end > start])

    def parts(self, n_parts: int | None = None) -> Iterator[Table]:
        """For one that is in buckets. Tables that are cut into as many parts have the same people in each."""
        if (n_parts := n_parts or parts_needed([self])) == 1:
            yield Table.joined(list(self.chunks()))
            return
        for low, high in pairwise(np.linspace(0, BUCKETS, n_parts + 1).astype(int)):
            yield replace(self.between(low, high), is_part=True)

    def chunks(self) -> Iterator[Table]:
        """At least one, in the order of the file."""
        if self.runs:
            yield from (self.table_of([rows.take(np.argsort(rows[PLACE]))]) for _, rows in self.sorted_runs())
        else:
            self.pending = [Table.joined([self.head, *self.pending])]
            yield replace(self.head, frame=self.pending[0].frame)

    def with_columns(self, names: Iterable[str | None]) -> GroupedTable:
        """With only those of these that it has."""
        other = copy.copy(self)
        other.head = replace(self.head, frame=self.head.frame.filter(list(names)))
        other.pending = [replace(chunk, frame=chunk.frame.filter(list(other.head.frame))) for chunk in self.pending]
        return other


def parts_needed(tables: Iterable[GroupedTable]) -> int:
    return min(BUCKETS, max(1, math.ceil(sum(table.length for table in tables) / mapped.BLOCK_ROWS)))
