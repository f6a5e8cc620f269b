"""Tables in a database, by a SQLAlchemy URL. The URL is never shown or stored, since it may hold a password."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from heedful.errors import UserError, missing_extra
from heedful.tables.columns import ColumnFinder
from heedful.tables.records import from_frame, wanted_names
from heedful.tables.table import CHUNK_ROWS, Table

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection, Engine

SELECT = re.compile(r"\s*(--|/\*|\(*\s*(select|with)\s)", re.IGNORECASE)
ROWS_AN_INSERT = 5_000


def is_url(text: object) -> bool:
    return isinstance(text, str) and bool(re.match(r"[\w+]{2,}://", text))


@dataclass(frozen=True)
class Database:
    url: URL = field(repr=False)

    @classmethod
    def at(cls, text: str) -> Database:
        import sqlalchemy

        try:
            url = sqlalchemy.make_url(text)
        except (sqlalchemy.exc.ArgumentError, ValueError):
            url = None
        # The rest of a password with an @ in it would be taken for the host, and be shown as that.
        if url is None or (url.password and "@" in text.partition("@")[2]):
            raise UserError(
                "This is not a URL like postgresql://USER:PASSWORD@HOST/NAME. In a password, write @ as %40."
            )
        if url.get_backend_name() == "sqlite" and url.database in (None, "", ":memory:"):
            raise UserError("A SQLite URL must name a file, as in sqlite:///ehr.db.")
        return cls(url.set(drivername="postgresql") if url.drivername == "postgres" else url)

    def __str__(self) -> str:
        return " ".join(filter(None, ("the", self.url.get_backend_name(), "database", self.url.database)))

    @property
    def file(self) -> Path | None:
        is_file = self.url.get_backend_name() == "sqlite" and "uri" not in self.url.query
        return Path(self.url.database or "") if is_file else None

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """It is rolled back unless the caller commits it."""
        import sqlalchemy

        if self.file and not self.file.is_file():  # SQLite would make one
            raise UserError(f"There is no SQLite file {self.file}. Write sqlite:///RELATIVE or sqlite:////ABSOLUTE.")
        try:
            with self.engine().connect() as connection:
                if connection.dialect.name == "sqlite":  # whose driver begins none before a CREATE or a DROP
                    connection.exec_driver_sql("BEGIN")
                yield connection
        except ImportError as error:
            if error.name == "psycopg":
                raise missing_extra("PostgreSQL", "postgres") from None
            raise UserError(f"Install the Python package {error.name}, the driver for {self}.") from None
        except sqlalchemy.exc.SQLAlchemyError as error:
            raise UserError(f"Cannot use {self}: {self.cause_of(error)}.") from None

    def engine(self) -> Engine:
        import sqlalchemy

        try:
            return sqlalchemy.create_engine(self.url, poolclass=sqlalchemy.NullPool, hide_parameters=True)
        except ValueError:
            raise UserError(f"An option at the end of the URL of {self} has a wrong value.") from None

    def cause_of(self, error: Exception) -> str:
        from sqlalchemy.exc import DataError, IntegrityError

        cause: Any = getattr(error, "orig", None) or error
        if isinstance(error, DataError | IntegrityError):  # whose messages quote a value
            return type(cause).__name__
        text = str(cause).strip().partition("\n")[0]
        text = (
            text if cause is error else re.sub(r"(?<!\w)'.*", "'...", text)
        )  # a query's literal may be a patient's id
        secrets = [
            self.url.password,
            *(v for key, v in self.url.query.items() if re.search("(?i)pass|pwd|secret|token|odbc", key)),
        ]
        for secret in filter(None, secrets):
            text = text.replace(str(secret), "***")
        return text[:300].rstrip(".")

    def find(self, name: str) -> Query | None:
        """A table or view, as NAME or SCHEMA.NAME, in any case."""
        import sqlalchemy

        schema, _, name = name.rpartition(".")
        with self.transaction() as connection:
            inspector = sqlalchemy.inspect(connection)
            names = [*inspector.get_table_names(schema or None), *inspector.get_view_names(schema or None)]
            with suppress(NotImplementedError):
                names += inspector.get_materialized_view_names(schema or None)
        found = next((own for own in sorted(names, key=name.__ne__) if own.casefold() == name.casefold()), None)
        return Query(self, found, schema or None) if found else None

    def query(self, name: str, text: str) -> Query:
        """`text` is a SELECT, or another table's name."""
        if SELECT.match(text):
            return Query(self, name, sql=text.strip().removesuffix(";"))
        if found := self.find(text):
            return found
        raise UserError(
            f"There is no table {text} in {self}. Give --table {name}=TABLE, or --table '{name}=SELECT ...'."
        )

    def columns_of(self, name: str) -> list[str]:
        """Empty if there is no such table."""
        found = self.find(name)
        with self.transaction() as connection:
            return found.columns(connection) if found else []

    def replace(self, name: str, schema: pa.Schema, pieces: Iterable[pa.Table]) -> None:
        """In one transaction. A table with the same columns is emptied, so that its grants and views stay."""
        import sqlalchemy as sa

        kinds = {pa.int32(): sa.Integer, pa.float64(): sa.Double, pa.bool_(): sa.Boolean, pa.large_string(): sa.Text}
        old, (owner, _, name) = self.find(name), name.rpartition(".")
        columns = (sa.Column(column.name, kinds[column.type]) for column in schema)
        table = sa.Table(old.name if old else name, sa.MetaData(), *columns, schema=owner or None)
        with self.transaction() as connection:
            if old and old.columns(connection) == schema.names:
                connection.execute(table.delete())
            else:
                table.drop(connection, checkfirst=True)
                table.create(connection)
            for batch in (batch for piece in pieces for batch in piece.to_batches(ROWS_AN_INSERT) if len(batch)):
                connection.execute(table.insert(), batch.to_pylist())
            connection.commit()


@dataclass(frozen=True)
class Query:
    database: Database
    name: str
    schema: str | None = None
    sql: str | None = field(default=None, repr=False)  # which may name a patient

    def __str__(self) -> str:
        return f"The {'query for' if self.sql else 'table'} {self.name} of {self.database}"

    def select(self, *columns: Any) -> Any:
        import sqlalchemy as sa

        wanted: list[Any] = list(map(sa.column, columns)) or [sa.text("*")]
        return sa.select(*wanted).select_from(sa.table(self.name, schema=self.schema))

    def columns(self, connection: Connection) -> list[str]:
        return list(connection.execute(self.select().limit(0)).keys())

    def chunks(self, columns: ColumnFinder) -> Iterator[Table]:
        """Through a cursor on the server. Of a table, only the columns that are wanted leave the database."""
        with self.database.transaction() as connection:
            options = {"stream_results": True, "max_row_buffer": CHUNK_ROWS}
            if self.sql:
                result = connection.exec_driver_sql(self.sql, execution_options=options | {"no_parameters": True})
            else:
                wanted = wanted_names(self.columns(connection), columns)
                result = connection.execute(self.select(*wanted), execution_options=options)
            with result:
                names, first_row = list(result.keys()), 1
                while (rows := result.fetchmany(CHUNK_ROWS)) or first_row == 1:
                    yield from_frame(
                        pd.DataFrame(list(map(tuple, rows)), columns=names, dtype=object), columns, first_row
                    )
                    first_row += CHUNK_ROWS
