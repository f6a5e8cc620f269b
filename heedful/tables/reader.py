"""The one table reader: any kind of file, a DataFrame or a database's table in, and text out."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from heedful.errors import UserError
from heedful.tables.cells import CellCleaner
from heedful.tables.columns import ColumnFinder, Renames
from heedful.tables.databases import Database, Query
from heedful.tables.delimited import Dialect, cell_chunks, delimited_chunks
from heedful.tables.files import STATISTICAL_SUFFIXES, WORKBOOK_SUFFIXES, find_file, opened_text, plain_name, read_text
from heedful.tables.glossary import Glossary
from heedful.tables.records import from_frame, json_chunks, parquet_chunks
from heedful.tables.statistical import read_statistical
from heedful.tables.table import Table, TableSpec
from heedful.tables.unread import SIGNS, column_like
from heedful.tables.wide import narrowed
from heedful.tables.workbooks import read_sheet

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
Readable: TypeAlias = Path | pd.DataFrame | Query
Folder: TypeAlias = Path | Database


def find_table(folder: Folder, *names: str) -> Path | Query | None:
    """A file may have any of these names, and a database's table the first."""
    return folder.find(names[0]) if isinstance(folder, Database) else find_file(folder, *names)


def read_table(source: Readable, spec: TableSpec, renames: Renames | None = None) -> Table:
    return Table.joined(list(read_chunks(source, spec, renames)))


def read_chunks(source: Readable, spec: TableSpec, renames: Renames | None = None) -> Iterator[Table]:
    """At least one chunk, in memory that does not grow with the file."""
    columns = ColumnFinder(
        spec, renames or {}, f"The {spec.name} table" if isinstance(source, pd.DataFrame) else str(source)
    )
    n_rows, cleaned = 0, CellCleaner(spec.glossary, spec.row_id)
    for number, chunk in enumerate(map(columns.without_repeats, chunks_of(source, columns))):
        if number == 0:
            check_unread(source, columns, renames or {})
        if spec.max_rows and (n_rows := n_rows + len(chunk)) > spec.max_rows:
            raise UserError(f"{columns.origin} has more than {spec.max_rows:,} rows, the limit for {spec.name}.")
        chunk = cleaned(narrowed(chunk, spec, columns.slots) if columns.slots else chunk)
        yield replace(chunk, renamed=columns.renamed, headings=columns.headings, notes=tuple(columns.notes.values()))


def check_unread(source: Readable, columns: ColumnFinder, renames: Renames) -> None:
    spec = columns.spec
    kinds = {ours: spec.glossary[ours].kind for ours in columns.absent(columns.headings) if ours in spec.decisive}
    if not (absent := [ours for ours, kind in kinds.items() if kind in SIGNS]):
        return
    everything = ColumnFinder(replace(spec, keeps_others=True), renames, columns.origin)
    try:
        start = everything.without_repeats(next(chunks_of(source, everything))).frame
    except UserError:  # in a column that is not wanted
        return
    for ours in absent:
        if theirs := column_like(kinds[ours], start.drop(columns=[*spec.columns, *everything.slots], errors="ignore")):
            raise columns.overlooked(ours, theirs)


def chunks_of(source: Readable, columns: ColumnFinder) -> Iterator[Table]:
    if isinstance(source, pd.DataFrame):
        yield from_frame(source, columns)
    elif isinstance(source, Query):
        yield from source.chunks(columns)
    elif (suffix := plain_name(source).suffix) == ".parquet":
        yield from parquet_chunks(source, columns)
    elif suffix in WORKBOOK_SUFFIXES:
        yield read_sheet(source, columns)
    elif suffix in STATISTICAL_SUFFIXES:
        yield read_statistical(source, columns)
    else:
        with opened_text(source) as text:
            yield from json_chunks(text, columns) if suffix in JSON_SUFFIXES else delimited_chunks(text, columns)


def read_headless(path: Path, columns: Sequence[str], glossary: Glossary, separator: str = "\t") -> Table:
    """A file with no header line and no quoting, whose columns a format fixes."""
    positions = {column: position for position, column in enumerate(columns)}
    text, dialect = read_text(path).replace(separator, "\t"), Dialect("\t", False, len(columns))
    return Table.joined(
        list(map(CellCleaner(glossary), cell_chunks(text, io.StringIO(), str(path), dialect, positions, first_row=1)))
    )


def read_named(file: Path, columns: Renames, glossary: Glossary) -> Table:
    """A file of a named format, all of whose columns are required."""
    return read_table(file, TableSpec(file.name, tuple(columns), glossary=glossary), columns)
