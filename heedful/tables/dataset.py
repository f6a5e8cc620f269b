"""From what a user names (a folder, a file, DataFrames or a database, perhaps in a named format) to a task's tables."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heedful.errors import LacksColumns, UserError, unknown_name
from heedful.ragged import Ragged
from heedful.tables.columns import Renames, squeezed
from heedful.tables.databases import SELECT, Database, Query, is_url
from heedful.tables.files import WORKBOOK_SUFFIXES, find_file, find_files, plain_name
from heedful.tables.grouped import GroupedTable
from heedful.tables.guesses import likely_format_of_path
from heedful.tables.mapped import blocks, stacked
from heedful.tables.reader import Readable, read_chunks, read_table
from heedful.tables.summary import Summary
from heedful.tables.table import Table, TableSpec, content_hash
from heedful.tables.workbooks import sheet_names

TableSource: TypeAlias = str | PathLike[str] | pd.DataFrame | Query
Data: TypeAlias = TableSource | Mapping[str, TableSource] | Database
Tables: TypeAlias = Mapping[str, Table | GroupedTable]
Format = Callable[[Any, Summary], Tables]
TableReader = Callable[[Readable, TableSpec, Renames], Table]

SYNTHETIC_MARKER = "SYNTHETIC.md"


@dataclass(frozen=True)
class Layout:
    """A task's tables, with the one that cannot be missing first."""

    tables: Sequence[TableSpec]
    formats: Mapping[str, Format] = field(default_factory=dict)
    readers: Mapping[str, TableReader] = field(default_factory=dict)
    other_file_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    database_formats: tuple[str, ...] = ()  # the formats that can be given a database in place of a folder
    needs_first: bool = True  # an update may hold any of the tables
    stand_in: str | None = None  # a table with which the first is optional

    def format_named(self, name: str) -> Format:
        if name not in self.formats:
            raise unknown_name("format", name, self.formats)
        return self.formats[name]


@dataclass(frozen=True)
class Source:
    """Where the data is and how to read it. `tables` are given apart from `data`, and take the place of its own."""

    data: Data
    format: str | None = None
    columns: Renames = field(default_factory=dict)
    tables: Mapping[str, TableSource] = field(default_factory=dict)
    usual_columns: Renames = field(default_factory=dict)  # as `columns`, but no table need have them


class Prepared(NamedTuple):
    """What a task made of the grouped tables, in a form that can be kept."""

    arrays: dict[str, dict[str, Any]]  # in groups
    facts: dict[str, Any]  # for JSON


@dataclass
class Dataset:
    tables: dict[str, Table]
    summary: Summary
    grouped: dict[str, GroupedTable] = field(default_factory=dict)  # the tables that may be too long for memory
    prepared: Prepared | None = None  # with which those are no longer needed
    descriptions: dict[str, Table] = field(default_factory=dict)  # tables that only the report uses
    synthetic: bool = False
    format: str | None = None
    folder: Path = Path()  # where the files that tables name are
    device: str = "cpu"  # for features that a network computes
    is_only_checked: bool = False  # so those features are not needed
    file_digests: dict[str, str] = field(default_factory=dict)  # of what training read besides the tables

    @property
    def heads(self) -> dict[str, Table]:
        """Every table, but a grouped one without its rows."""
        return {name: table.head for name, table in self.grouped.items()} | self.tables

    def add(self, tables: Tables, layout: Layout) -> None:
        people = {spec.name: spec.grouped_by for spec in layout.tables}
        for name, table in tables.items():
            if isinstance(table, GroupedTable):
                self.grouped[name] = table
            elif person := people.get(name):
                self.grouped[name] = GroupedTable.by(person, [table])
            else:
                self.tables[name] = table

    def read(self, place: Readable, spec: TableSpec, renames: Renames, layout: Layout) -> None:
        if spec.grouped_by:
            self.grouped[spec.name] = GroupedTable.by(spec.grouped_by, read_chunks(place, spec, renames))
        else:
            self.tables[spec.name] = layout.readers.get(spec.name, read_table)(place, spec, renames)

    def chunks(self, name: str) -> Iterator[Table]:
        return self.grouped[name].chunks() if name in self.grouped else iter([self.tables[name]])

    def check_has(self, name: str, why: str) -> None:
        if name not in self.heads:
            advice = (table.advice[name] for table in self.heads.values() if name in table.advice)
            cure = next(advice, f"Put {name}.csv in the data folder, or name the file with --table {name}=FILE.")
            raise UserError(f"{why} {cure}")

    def require(self, name: str, why: str) -> Table:
        self.check_has(name, why)
        return self.tables[name]

    def digest(self) -> str:
        """Identifies the content, whatever the order of rows and the kind of file."""
        digest = hashlib.sha256()
        for name in sorted(self.heads):
            digest.update(name.encode())
            parts = self.grouped[name].parts() if name in self.grouped else [self.tables[name]]
            for hashes in in_order(content_hash(part.frame.sort_index(axis=1)) for part in parts):
                digest.update(hashes.tobytes())
        return digest.hexdigest()


def in_order(parts: Iterable[NDArray[np.uint64]]) -> Iterator[NDArray[np.uint64]]:
    """All these hashes, sorted, a block at a time. They are spread evenly, so equal ranges hold equally many."""
    runs = stacked(Ragged(np.sort(hashes), np.array([0, len(hashes)])) for hashes in parts)
    total, firsts = len(runs.values), [0] * len(runs)
    for block in blocks(total):
        highest = np.uint64((2**64 - 1) * block.stop // max(1, total))
        ends = [int(runs[n].searchsorted(highest, "right")) for n in range(len(runs))]
        yield np.sort(np.concatenate([runs[n][firsts[n] : end] for n, end in enumerate(ends)]))
        firsts = ends


def read_dataset(source: Source, layout: Layout) -> Dataset:
    specs = {spec.name: spec for spec in layout.tables}
    first, glossary = layout.tables[0].name, layout.tables[0].glossary
    check_renames(source.columns, layout)
    dataset, data = (
        Dataset({}, Summary(), format=source.format),
        Database.at(str(source.data)) if is_url(source.data) else source.data,
    )
    named: dict[str, TableSource]
    if database := data if isinstance(data, Database) else None:
        named = tables_of_database(database, source, layout, dataset)
    elif isinstance(data, Mapping | pd.DataFrame):
        if source.format:
            raise UserError("A format reads files, so give it a path.")
        named = dict(data) if isinstance(data, Mapping) else {first: data}
    else:
        named = tables_at_path(existing(data), source, layout, dataset)
    for name, place in (named | dict(source.tables)).items():
        if name not in specs:
            raise unknown_name("table", name, specs)
        table = readable(name, place, database)
        try:
            dataset.read(table, specs[name], {**source.usual_columns, **source.columns}, layout)
        except LacksColumns as error:
            if name == first and not layout.needs_first and name not in source.tables:
                raise LacksColumns(
                    f"{error} If this is another table, name its file after it: {', '.join(specs)}."
                ) from None
            if name in source.tables or not specs[name].may_be_other:
                raise
            dataset.summary.notes.append(f"The table {name} is not read: it lacks {' or '.join(specs[name].required)}.")
    formats = f" For a known layout, give --format ({' or '.join(layout.formats)})." * bool(layout.formats)
    if not {first, layout.stand_in} & dataset.heads.keys() and (layout.needs_first or not dataset.heads):
        if isinstance(source.data, str | PathLike) and (likely := likely_format_of_path(Path(source.data), glossary)):
            formats = (
                f" It looks like data for --format {likely}{', and another model' * (likely not in layout.formats)}."
            )
        raise UserError(f"The data has no {first} table. Give that file itself, or name it {first}.csv.{formats}")
    check_renames_found(source.columns, heads := dataset.heads)
    if not source.format and first in heads:
        long = dataset.grouped.get(first)
        dataset.summary.count("rows", long.file_rows if long else heads[first].count_rows())
    dataset.summary.columns = {name: dict(table.headings) for name, table in heads.items() if table.headings}
    dataset.summary.notes += [note for table in heads.values() for note in table.notes]
    dataset.descriptions = {
        name: dataset.tables.pop(name) for name in list(dataset.tables) if name in specs and specs[name].describes
    }
    return dataset


def tables_of_database(database: Database, source: Source, layout: Layout, dataset: Dataset) -> dict[str, TableSource]:
    """Reads a format's tables into the dataset, and says where the others are."""
    first = layout.tables[0].name
    if source.format:
        read = layout.format_named(source.format)
        if source.format not in layout.database_formats:
            raise UserError(
                f"--format {source.format} reads files. From a database, give --table '{first}=SELECT ...'."
            )
        dataset.add(read(database, dataset.summary), layout)
    missing = [spec.name for spec in layout.tables if spec.name not in {*dataset.heads, *source.tables}]
    found = {name: database.find(name) for name in missing}
    has_stand_in = layout.stand_in in {*source.tables, *filter(found.get, found)}
    if first in missing and layout.needs_first and not has_stand_in:
        found[first] = database.query(first, first)
    return {name: query for name, query in found.items() if query}


def tables_at_path(path: Path, source: Source, layout: Layout, dataset: Dataset) -> dict[str, TableSource]:
    """The same, for a folder or a file."""
    names, first = [spec.name for spec in layout.tables], layout.tables[0]
    dataset.folder = path if path.is_dir() else path.parent
    dataset.synthetic = (dataset.folder / SYNTHETIC_MARKER).exists()
    if source.format:
        dataset.add(layout.format_named(source.format)(path, dataset.summary), layout)
    if not path.is_dir() or path.suffix == ".parquet":
        if source.format:
            return {}
        sheets = sheet_names(path) if plain_name(path).suffix in WORKBOOK_SUFFIXES else set()
        own = [name for name in names if squeezed(name) in {*sheets, squeezed(plain_name(path).stem)}]
        if own and (not layout.needs_first or (layout.stand_in in own and first.name not in own)):
            return dict.fromkeys(own, path)
        return {name: path for name in names if name == first.name or squeezed(name) in sheets}
    missing = [name for name in names if name not in {*dataset.heads, *source.tables}]
    found = {name: find_file(path, name, *layout.other_file_names.get(name, ())) for name in missing}
    is_lone = first.name in missing and not any(found.values()) and len(files := find_files(path, "*")) == 1
    if is_lone and not likely_format_of_path(path, first.glossary):
        return {first.name: files[0]}
    if not (layout.needs_first or source.format):
        read = {
            Path(place).name
            for place in (*found.values(), *source.tables.values())
            if isinstance(place, str | PathLike)
        }
        if others := [file.name for file in find_files(path, "*") if file.name not in read]:
            dataset.summary.notes.append(f"Not read: {', '.join(others[:10])}. To read one, give --table NAME=FILE.")
    return {name: file for name, file in found.items() if file}


def readable(name: str, place: TableSource, database: Database | None) -> Readable:
    """Text is a file or a URL or else, where the data is a database, a SELECT or a table's name."""
    if isinstance(place, pd.DataFrame | Query):
        return place
    if is_url(place):
        return Database.at(str(place)).query(name, name)
    if isinstance(place, str) and not os.path.exists(place):  # noqa: PTH110, as a query is too long for Path
        if database:
            return database.query(name, place)
        if SELECT.match(place):
            raise UserError(f"The table {name} is given as a query, so give the database's URL as the data.")
    return existing(place)


def existing(path: Any) -> Path:
    if not isinstance(path, str | PathLike):
        raise UserError(
            f"Data is a path, a DataFrame, or a dict of them by table name, and not a {type(path).__name__}."
        )
    if not Path(path).exists():
        raise UserError(f"There is no file or folder {path}.")
    return Path(path)


def check_renames(renames: Renames, layout: Layout) -> None:
    known = {column for spec in layout.tables for column in spec.columns}
    qualified = {f"{spec.name}.{column}" for spec in layout.tables for column in spec.columns}
    for ours in renames.keys() - known - qualified:
        raise unknown_name("column to give with --column OURS=THEIRS called", ours, known)


def check_renames_found(renames: Renames, tables: Mapping[str, Table]) -> None:
    """A misspelt name would otherwise change the result in silence."""
    found = {key for name, table in tables.items() for c in table.renamed for key in (c, f"{name}.{c}")}
    for ours in renames.keys() - found:
        raise UserError(
            f"No table has the column '{renames[ours]}' that --column names for '{ours}', among the tables that take "
            f"'{ours}'. Check its spelling, or name the table that it belongs in with --table NAME=FILE."
        )
