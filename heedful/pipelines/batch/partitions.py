"""An input as a stream of partitions: runs of request lines, or all the rows of some people."""

from __future__ import annotations

import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from heedful.errors import UserError
from heedful.pipelines.batch.forms import streams_in
from heedful.pipelines.prefetch import made_ahead
from heedful.ragged import Ints
from heedful.tables.files import opened, opened_text
from heedful.tables.limits import bounded_lines
from heedful.tables.numbers import Style, check_number_style
from heedful.tables.summary import Summary
from heedful.tables.table import Table, TableSpec
from heedful.tables.times import unit_of
from heedful.tasks.rows import Rows, add_styles, check_time_styles, of_people, with_row_ids
from heedful.tasks.settings import Settings
from heedful.tasks.task import AnyTask

# An explained answer is some twenty times the work and the bytes of an unexplained one.
UNEXPLAINED_REQUESTS = 10_000
EXPLAINED_REQUESTS = 500
CHUNKS_A_LOT = 5
MAX_CHARACTERS = 8 * 2**20
EXPLAIN = re.compile(r'"explain"\s*:\s*"(\w+)"')


@dataclass(frozen=True, repr=False)  # Dask logs the arguments of a task that fails
class Partition:
    number: int
    size: int  # in lines or people, for the progress bar
    lines: Sequence[str] = ()
    first_line: int = 1
    rows: Rows | None = None
    only: Ints | None = None  # the requests to answer, if not all
    scored: int = 0  # of its requests, in earlier pieces of its output
    refused: int = 0


class RequestLines:
    def __init__(self, files: Sequence[Path], explained: bool) -> None:
        self.files, self.explained = files, explained
        self.size = sum(map(count_lines, files))

    def __iter__(self) -> Iterator[Partition]:
        number = 0
        for path in self.files:
            first_line = 1
            for lines in self.runs_in(path):
                if number == 0 and lines[0].strip() in ("{", "["):
                    raise UserError(f"{path} spreads JSON over several lines. It needs one whole request on each line.")
                yield Partition(number, len(lines), lines, first_line)
                number, first_line = number + 1, first_line + len(lines)

    def runs_in(self, path: Path) -> Iterator[list[str]]:
        lines: list[str] = []
        share = characters = 0
        with opened_text(path) as text:
            for line in bounded_lines(text, str(path)):
                is_unexplained = asked[1] == "none" if (asked := EXPLAIN.search(line)) else not self.explained
                lines.append(line)
                share += 1 if is_unexplained else UNEXPLAINED_REQUESTS // EXPLAINED_REQUESTS
                characters += len(line)
                if share >= UNEXPLAINED_REQUESTS or characters >= MAX_CHARACTERS:
                    yield lines
                    lines, share, characters = [], 0, 0
        if lines:
            yield lines


def count_lines(path: Path) -> int:
    with opened(path) as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(2**20), b""))


class PersonNumbers:
    """Numbers people as they first appear, in 12 bytes each. Two ids with one hash merely share a partition."""

    def __init__(self) -> None:
        self.hashes, self.numbers = np.zeros(0, dtype=np.uint64), np.zeros(0, dtype=np.uint32)

    def __len__(self) -> int:
        return len(self.hashes)

    def of(self, ids: pd.Series) -> np.ndarray:
        rows, distinct = pd.factorize(ids)
        hashes = pd.util.hash_array(distinct.to_numpy(dtype=object), categorize=False)
        order = np.argsort(hashes)  # a search for sorted values stays in the processor's cache
        hashes = hashes[order]
        places = np.searchsorted(self.hashes, hashes)
        is_new = places == np.searchsorted(self.hashes, hashes, side="right")
        self.numbers = np.insert(self.numbers, places[is_new], len(self) + order[is_new].argsort().argsort())
        self.hashes = np.insert(self.hashes, places[is_new], hashes[is_new])
        numbers = np.empty(len(order), dtype=np.uint32)
        numbers[order] = self.numbers[np.searchsorted(self.hashes, hashes)]
        return numbers[rows]


def in_lots(chunks: Iterator[Table]) -> Iterator[Table]:
    """Several chunks as one, while a thread reads the next. No worker can begin until all the rows are dealt."""
    return map(Table.joined, made_ahead(iter(lambda: list(islice(chunks, CHUNKS_A_LOT)), []), 1))


class DealtTable:
    """One table's rows, in a file for each partition."""

    def __init__(self, folder: Path, spec: TableSpec) -> None:
        self.folder, self.spec = folder, spec
        self.styles = defaultdict[str, Style](Style)
        self.origin, self.stored_as_numbers, self.columns = "", frozenset[str](), list[str]()

    def append(self, table: Table, partitions: np.ndarray) -> None:
        self.origin, self.stored_as_numbers = table.origin, self.stored_as_numbers | table.stored_as_numbers
        self.columns = list(table.frame)
        add_styles(self.styles, table, self.spec)
        order = np.argsort(partitions, kind="stable")
        rows = pa.Table.from_pandas(table.frame.reset_index(names=""), preserve_index=False).replace_schema_metadata()
        rows = rows.take(order)
        for number, start, length in zip(
            *np.unique(partitions[order], return_index=True, return_counts=True), strict=True
        ):
            with self.file(number).open("ab") as file, pa.ipc.new_stream(file, rows.schema) as stream:
                stream.write_table(rows.slice(start, length))

    def file(self, number: int) -> Path:
        return self.folder / f"{self.spec.name}-{number}"

    def rows(self, number: int, settings: Settings) -> Rows:
        frame = pd.DataFrame(columns=self.columns, dtype=str)
        if self.file(number).exists():
            pieces = list(streams_in(self.file(number)))
            frame = pa.concat_tables(pieces, promote_options="default").combine_chunks().to_pandas().set_index("")
        return Rows(Table(frame.fillna(""), self.origin, self.stored_as_numbers), self.styles, settings)


class GroupedRows:
    """Tables' rows, dealt to partitions, so that a person's meet wherever they were."""

    def __init__(self, folder: Path, task: type[AnyTask], people: int, settings: Settings, summary: Summary) -> None:
        self.folder, self.task, self.people, self.settings, self.summary = folder, task, people, settings, summary
        self.tables: list[DealtTable] = []
        self.size = 0

    def deal(self, tables: Mapping[TableSpec, Iterable[Table]], is_format: bool = False) -> GroupedRows:
        """The task's own table comes first. A format's rows are not those of any file, so they are not counted."""
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        numbers, n_rows = PersonNumbers(), 0
        for spec, chunks in tables.items():
            self.tables.append(dealt := DealtTable(self.folder, spec))
            for chunk in in_lots(with_row_ids(chunks, spec.row_id)):
                table = of_people(chunk, self.task.PERSON, self.summary, self.task.NEEDS_PERSON)
                dealt.append(table, numbers.of(table[self.task.PERSON]) // self.people)
                n_rows += chunk.count_rows()
                self.summary.notes += [note for note in chunk.notes if note not in self.summary.notes]
            check_time_styles(dealt.styles, spec, dealt.origin, self.settings.dates)
            for column in spec.numbers:
                check_number_style(dealt.styles[column], f"{dealt.origin}: '{column}'")
        self.summary.note_unit(unit_of(self.tables[0].styles["time"], self.settings.dates))
        self.size = len(numbers)
        if not is_format:
            self.summary.count("rows", n_rows)
        self.summary.count(self.task.PEOPLE, self.size)
        return self

    def __iter__(self) -> Iterator[Partition]:
        first, *others = self.tables
        for number, start in enumerate(range(0, self.size, self.people)):
            own = {table.spec.name: table.rows(number, self.settings) for table in others}
            rows = replace(first.rows(number, self.settings), others=own)
            yield Partition(number, min(self.people, self.size - start), rows=rows)
