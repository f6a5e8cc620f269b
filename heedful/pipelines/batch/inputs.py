"""What INPUT is: files of requests, or the task's own table in one file or many."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from heedful.errors import UserError
from heedful.features.columns import ColumnFinder, Renames
from heedful.features.dataset import Dataset, Layout, Source, check_renames, check_renames_found, existing, read_dataset
from heedful.features.files import find_file, find_files, opened_text, plain_name
from heedful.features.limits import bounded_lines
from heedful.features.reader import JSON_SUFFIXES, read_chunks, read_table
from heedful.features.summary import Summary
from heedful.features.table import Table, TableSpec
from heedful.pipelines.batch.journal import Journal
from heedful.pipelines.batch.partitions import BARE_REQUESTS, EXPLAINED_REQUESTS, GroupedRows, RequestLines
from heedful.progress import progress, say
from heedful.tasks.settings import Settings
from heedful.tasks.task import Task


@dataclass(frozen=True)
class Input:
    paths: Sequence[Path]
    format: str | None = None
    columns: Renames = field(default_factory=dict)
    tables: Mapping[str, Path] = field(default_factory=dict)

    def identity(self, output: Path) -> dict[str, object]:
        """Changes when the input does, or its order. A folder stands for every table below it."""
        named = [*(("", path) for path in self.paths), *sorted(self.tables.items())]
        stamps = [
            [table, str(file), file.stat().st_size, file.stat().st_mtime_ns]
            for table, path in named
            for file in tables_below(existing(path).resolve())
            if file != output
        ]
        return {"files": stamps, "format": self.format, "columns": dict(self.columns)}

    def open(
        self, task: Task, settings: Settings, explained: bool, journal: Journal
    ) -> tuple[RequestLines | GroupedRows, Dataset]:
        """The partitions, and the other tables that a worker needs to make requests of them."""
        spec, side = task.tabulator.spec(settings), Dataset({}, Summary())
        layout = task.layout(settings.for_scoring())
        files = self.paths if self.format else [file for path in self.paths for file in files_of(path, layout)]
        if journal.output in {file.resolve() for file in (*files, *self.tables.values())}:
            raise UserError(f"{journal.output} is an input too. Name another output file.")
        if self.format:
            if len(self.paths) > 1:
                raise UserError("--format reads one folder or file.")
            dataset = read_dataset(Source(self.paths[0], self.format, self.columns, self.tables), layout)
            side.tables = {name: dataset.tables[name] for name in task.tabulator.SIDE_TABLES if name in dataset.tables}
            chunks, summary = iter([dataset.tables[spec.name]]), dataset.summary
        else:
            if all(self.holds_requests(file, spec) for file in files):
                return RequestLines(files, explained), side
            if len(files) > 1:
                say(f"Reading {len(files):,} files as one table, from {files[0].name} to {files[-1].name}.")
            check_renames(self.columns, layout)
            side.tables = self.side_tables(task, layout)
            chunks, summary = self.chunks(files, spec, layout.tables[0], side), Summary()
        rows = GroupedRows(
            journal.scratch,
            spec,
            task.tabulator.PERSON,
            EXPLAINED_REQUESTS if explained else BARE_REQUESTS // 2,
            summary,
        )
        rows.deal(progress(chunks, "Grouping rows"), settings.dates)
        summary.show(synthetic=False)
        return rows, side

    def holds_requests(self, file: Path, spec: TableSpec) -> bool:
        """A table's rows have two or more of the columns that it requires, and a request at most one."""
        if plain_name(file).suffix not in JSON_SUFFIXES:
            return False
        with opened_text(file) as text, suppress(ValueError, RecursionError):
            first = json.loads(next((line for line in bounded_lines(text, str(file)) if line.strip()), ""))
            if isinstance(first, dict):
                return ColumnFinder(spec, self.columns, "").count_required(list(first)) < 2
        return True

    def side_tables(self, task: Task, layout: Layout) -> dict[str, Table]:
        specs = [spec for spec in layout.tables if spec.name in task.tabulator.SIDE_TABLES]
        for name in self.tables.keys() - {spec.name for spec in specs}:
            raise UserError(f"Scoring {task.name} has no use for a table called '{name}'.")
        files = {spec: self.tables.get(spec.name) or find_file(self.paths[0], spec.name) for spec in specs}
        return {spec.name: read_table(file, spec, self.columns) for spec, file in files.items() if file}

    def chunks(self, files: Sequence[Path], spec: TableSpec, for_training: TableSpec, side: Dataset) -> Iterator[Table]:
        needless = set(for_training.columns) - set(spec.columns)
        renames = {ours: theirs for ours, theirs in self.columns.items() if ours.rpartition(".")[2] not in needless}
        for file in files:
            for chunk in read_chunks(file, spec, self.columns):
                yield chunk
            check_renames_found(renames, side.tables | {spec.name: chunk})


def files_of(path: Path, layout: Layout) -> list[Path]:
    """In a folder: those named after the table, or in a folder of that name, or else all but its other tables."""
    if not existing(path).is_dir() or path.suffix == ".parquet":
        return [path]
    name, *others = (spec.name for spec in layout.tables)
    named = find_files(path, f"{name}*") or (find_files(path / name, "*") if (path / name).is_dir() else [])
    if files := named or [file for file in find_files(path, "*") if file not in find_files(path, *others)]:
        return files
    raise UserError(f"{path} holds no table. Name a file, or give a --format.")


def tables_below(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for folder, below, _ in os.walk(path, followlinks=True):
        below[:] = sorted(name for name in below if not name.startswith("."))
        yield from filter(Path.is_file, find_files(Path(folder), "*"))
