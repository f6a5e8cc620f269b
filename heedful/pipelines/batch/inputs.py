"""What INPUT is: files of requests, or the task's own table in files, a DataFrame or a database."""

from __future__ import annotations

import hashlib
import json
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from heedful.errors import UserError
from heedful.pipelines.batch.grouping import GroupedRows, OnWorkers, Piece
from heedful.pipelines.batch.partitions import EXPLAINED_REQUESTS, UNEXPLAINED_REQUESTS, RequestLines
from heedful.progress import say
from heedful.tables.columns import ColumnFinder, Renames
from heedful.tables.databases import Database, Query, is_url
from heedful.tables.dataset import (
    Dataset,
    Layout,
    Source,
    TableSource,
    check_renames,
    check_renames_found,
    existing,
    read_dataset,
    readable,
)
from heedful.tables.delimited import SEPARATORS
from heedful.tables.files import TABLE_SUFFIXES, find_files, opened_text, plain_name
from heedful.tables.guesses import likely_columns
from heedful.tables.limits import bounded_lines
from heedful.tables.reader import JSON_SUFFIXES, Readable, find_table, read_chunks, read_headless, read_table
from heedful.tables.summary import Summary
from heedful.tables.table import CHUNK_ROWS, Table, TableSpec, content_hash
from heedful.tasks.rows import check_table_present
from heedful.tasks.settings import Settings
from heedful.tasks.task import AnyTask

Place: TypeAlias = Readable | Database


def places_of(source: Any) -> list[Place]:
    """A list is of files, unless nothing in it is or looks like one. Then it is of users' ids."""
    if isinstance(source, pd.DataFrame | str | PathLike):
        return [as_place(source)]
    if isinstance(source, Mapping) or not hasattr(source, "__iter__"):
        raise UserError("Give a path, a DataFrame, or a list of paths or of user ids. Other tables go in `tables`.")
    entries = list(source)
    if any(isinstance(entry, pd.DataFrame | PathLike) or is_file_name(str(entry)) for entry in entries):
        return list(map(as_place, entries))
    return [pd.DataFrame({"user_id": entries})]


def as_place(source: Any) -> Place:
    return source if isinstance(source, pd.DataFrame) else Database.at(source) if is_url(source) else Path(source)


def is_file_name(text: str) -> bool:
    return bool(text) and (is_url(text) or os.path.exists(text) or plain_name(Path(text)).suffix in TABLE_SUFFIXES)  # noqa: PTH110


@dataclass(frozen=True)
class Input:
    places: Sequence[Place]
    format: str | None = None
    columns: Renames = field(default_factory=dict)
    tables: Mapping[str, Readable] = field(default_factory=dict)

    @classmethod
    def of(cls, source: Any, format_: str | None, columns: Renames, tables: Mapping[str, TableSource]) -> Input:
        places = places_of(source)
        database = next((place for place in places if isinstance(place, Database)), None)
        return cls(places, format_, columns, {name: readable(name, place, database) for name, place in tables.items()})

    @property
    def paths(self) -> list[Path]:
        return [place for place in (*self.places, *self.tables.values()) if isinstance(place, Path)]

    @property
    def folder(self) -> Path:
        """From which the paths in its rows start: its own, or that which holds all its files."""
        paths = [place.absolute() for place in self.places if isinstance(place, Path)]
        return Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths] or [Path.cwd()]))

    @property
    def can_resume(self) -> bool:
        """Nothing tells whether a database's rows have changed."""
        return not any(isinstance(place, Database | Query) for place in (*self.places, *self.tables.values()))

    def identity(self, output: Path | None) -> dict[str, object]:
        """Changes when the input does, or its order. A folder stands for every table below it."""
        named = [*(("", place) for place in self.places), *sorted(self.tables.items(), key=lambda pair: pair[0])]
        stamps = [[table, *stamp] for table, place in named for stamp in stamps_of(place, output)]
        return {"files": stamps, "format": self.format, "columns": dict(self.columns)}

    def open(
        self, task: type[AnyTask], settings: Settings, explained: bool, scratch: Path, on_workers: OnWorkers | None
    ) -> tuple[RequestLines | GroupedRows, Dataset]:
        """The partitions, and the other tables that a worker needs to make requests of them."""
        spec, side, layout = task.scoring_table(settings), Dataset({}, Summary()), task.layout(settings.for_scoring())
        side.folder = self.folder
        others, grouped = task.person_tables(settings), dict[TableSpec, list[Piece]]()
        if self.format:
            if len(self.places) > 1:
                raise UserError("--format reads one folder or file.")
            dataset = read_dataset(Source(self.places[0], self.format, self.columns, self.tables), layout)
            side.tables = {name: dataset.tables[name] for name in task.SIDE_TABLES if name in dataset.tables}
            dataset.check_has(spec.name, f"The training data had a {spec.name} table.")
            grouped = {
                own: [Piece(partial(dataset.chunks, own.name))] for own in (spec, *others) if own.name in dataset.heads
            }
            summary = dataset.summary
        else:
            places = [found for place in self.places for found in self.tables_at(place, layout)]
            files = [place for place in places if isinstance(place, Path)]
            if len(files) == len(places) and all(self.holds_requests(file, layout.tables[0], task) for file in files):
                return RequestLines(files, explained), side
            if len(files) > 1:
                say(f"Reading {len(files):,} files as one table, from {files[0].name} to {files[-1].name}.")
            check_renames(self.columns, layout)
            beside = self.beside([*(own for own in layout.tables if own.name in task.SIDE_TABLES), *others], layout)
            side.tables = {own.name: read_table(beside[own], own, self.columns) for own in beside if own not in others}
            grouped = {
                own: [Piece(partial(read_chunks, place, own, self.columns), isinstance(place, Path))]
                for own, place in beside.items()
                if own in others
            }
            starts = {own.name: next(read_chunks(beside[own], own, self.columns)) for own in grouped}
            pieces = [self.piece(place, spec, layout, side.tables | starts) for place in places]
            grouped, summary = {spec: pieces} | grouped, Summary()
        for own in others:
            check_table_present(own.name, own in grouped, settings.allow_missing)
        people = EXPLAINED_REQUESTS if explained else UNEXPLAINED_REQUESTS // 2
        rows = GroupedRows(scratch, task, max(1, people // max(own.weight for own in grouped)), settings, summary)
        rows.group(grouped, on_workers, bool(self.format))
        summary.show(synthetic=False)
        return rows, side

    def tables_at(self, place: Place, layout: Layout) -> list[Readable]:
        name = layout.tables[0].name
        return (
            [self.tables[name] if name in self.tables else place.query(name, name)]
            if isinstance(place, Database)
            else tables_in(place, layout)
        )

    def holds_requests(self, file: Path, spec: TableSpec, task: type[AnyTask]) -> bool:
        """A table's rows have two or more of its columns, and not only the fields of a request."""
        if plain_name(file).suffix not in JSON_SUFFIXES:
            return False
        with suppress(ValueError, RecursionError):
            if isinstance(first := json.loads(first_line(file)), dict):
                is_request = first.keys() <= task.request_type.model_fields.keys()
                return is_request or len(ColumnFinder(spec, self.columns, "").match(list(first))) < 2
        return True

    def is_plain_list(self, place: Path, spec: TableSpec) -> bool:
        """Whether it has an id on each line and no header, where the table needs no other column."""
        if len(spec.required) > 1 or plain_name(place).suffix not in ("", ".txt", ".csv"):
            return False
        first, (person,) = first_line(place).strip(), spec.required
        is_header = ColumnFinder(spec, self.columns, "").match([first]) or (
            first.replace("_", "").isalpha() and likely_columns({person: person}, [first], spec)
        )
        with opened_text(place) as text:
            return not is_header and set(SEPARATORS).isdisjoint(text.read(100_000))

    def beside(self, specs: Sequence[TableSpec], layout: Layout) -> dict[TableSpec, Readable]:
        """Those of these tables that were named, or that are where the task's own is."""
        folder = self.places[0]
        known = [*specs, *layout.tables[: isinstance(folder, Database)]]
        for name in self.tables.keys() - {spec.name for spec in known}:
            raise UserError(f"Scoring with this model has no use for a table called '{name}'.")
        beside = {spec.name: find_table(folder, spec.name) for spec in specs if isinstance(folder, Path | Database)}
        found = {spec: (beside | dict(self.tables)).get(spec.name) for spec in specs}
        return {spec: place for spec, place in found.items() if place is not None}

    def piece(self, place: Readable, spec: TableSpec, layout: Layout, others: Mapping[str, Table]) -> Piece:
        if isinstance(place, Path) and self.is_plain_list(place, spec):
            return Piece(lambda: [read_headless(place, spec.required, spec.glossary)])
        needless = set(layout.tables[0].columns) - set(spec.columns)
        needed = {ours: theirs for ours, theirs in self.columns.items() if ours.rpartition(".")[2] not in needless}
        heads = {name: replace(table, frame=pd.DataFrame()) for name, table in others.items()}
        return Piece(partial(checked_chunks, place, spec, self.columns, needed, heads), isinstance(place, Path))


def checked_chunks(
    place: Readable, spec: TableSpec, columns: Renames, needed: Renames, others: Mapping[str, Table]
) -> Iterator[Table]:
    for chunk in read_chunks(place, spec, columns):
        yield chunk
    check_renames_found(needed, {**others, spec.name: chunk})


def first_line(file: Path) -> str:
    with opened_text(file) as text:
        return next((line for line in bounded_lines(text, str(file)) if line.strip()), "")


def tables_in(place: Readable, layout: Layout) -> list[Readable]:
    """In a folder: those named after the table, or in a folder of that name, or else all but its other tables."""
    if not isinstance(place, Path) or not existing(place).is_dir() or place.suffix == ".parquet":
        return [place]
    name, *others = (spec.name for spec in layout.tables)
    named = find_files(place, f"{name}*") or (find_files(place / name, "*") if (place / name).is_dir() else [])
    if files := named or [file for file in find_files(place, "*") if file not in find_files(place, *others)]:
        return [*files]
    raise UserError(f"{place} holds no table. Name a file, or give a --format.")


def stamps_of(place: Place, output: Path | None) -> list[list[object]]:
    if isinstance(place, Database | Query):  # so that even a job that was killed outright begins again
        return [[uuid.uuid4().hex]]
    if isinstance(place, pd.DataFrame):
        parts = (place.iloc[start : start + CHUNK_ROWS] for start in range(0, len(place), CHUNK_ROWS))
        hashes = (content_hash(part.reset_index(allow_duplicates=True).astype(str)).tobytes() for part in parts)
        return [[str(list(place.columns)), hashlib.sha256(b"".join(hashes)).hexdigest()]]
    files = (file for file in tables_below(existing(place).resolve()) if file != output)
    return [[str(file), file.stat().st_size, file.stat().st_mtime_ns] for file in files]


def tables_below(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for folder, below, _ in os.walk(path, followlinks=True):
        below[:] = sorted(name for name in below if not name.startswith("."))
        yield from filter(Path.is_file, find_files(Path(folder), "*"))
