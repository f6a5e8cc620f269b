"""Where a job's answers go: a file, or a table of a database. Either appears whole or not at all."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from itertools import chain
from os import PathLike
from pathlib import Path

from heedful import home
from heedful.bundle import check_outside_bundles
from heedful.errors import UserError
from heedful.pipelines.batch.forms import Form, are_output_columns, is_output, streams_in, suffix_of
from heedful.pipelines.batch.inputs import Input, tables_below
from heedful.tables.databases import Database, is_url
from heedful.tables.files import check_not_read, whole_or_absent

DEFAULT_TABLE = "predictions"


class FileOutput:
    def __init__(self, path: Path) -> None:
        self.suffix, self.given, self.path = suffix_of(path), path, path.resolve()
        self.job_folder = self.path.with_name(f".{self.path.name}.job")

    def __str__(self) -> str:
        return str(self.given)

    def check(self, given: Input) -> None:
        """A format chooses its own files, so among the data only an earlier output may be replaced."""
        folders = [path if path.is_dir() else path.parent for path in given.paths if path.is_dir() or given.format]
        beside = [file for folder in folders for file in tables_below(folder)]
        check_not_read(self.path, [*given.paths, *(beside if self.path.exists() and not is_output(self.path) else ())])
        check_outside_bundles(self.path)

    def write(self, parts: Iterable[Path], form: Form) -> None:
        with whole_or_absent(self.path, drafts=self.job_folder) as file:
            form.join(parts, file)


class TableOutput:
    suffix, path = ".parquet", None

    def __init__(self, database: Database, name: str) -> None:
        self.database, self.name, url = database, name, database.url
        key = hashlib.sha256(repr((url.host, url.port, url.database, name)).encode()).hexdigest()
        self.job_folder = home.private_folder(home.JOBS) / key[:32]

    def __str__(self) -> str:
        return f"the table {self.name} of {self.database}"

    def check(self, given: Input) -> None:
        if (file := self.database.file) and not file.exists():
            file.touch(0o600)
        if (columns := self.database.columns_of(self.name)) and not are_output_columns(columns):
            raise UserError(f"Heedful did not write {self}, and will not replace it. Name another with --output-table.")

    def write(self, parts: Iterable[Path], form: Form) -> None:
        self.database.replace(self.name, form.schema, chain.from_iterable(map(streams_in, parts)))


Output = FileOutput | TableOutput


def output_at(place: str | PathLike[str], table: str | None) -> Output:
    if is_url(place):
        return TableOutput(Database.at(str(place)), table or DEFAULT_TABLE)
    if table:
        raise UserError(
            "--output-table names a table of a database, so give --output a URL such as sqlite:///risks.db."
        )
    return FileOutput(Path(place))
