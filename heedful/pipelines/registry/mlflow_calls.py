"""What every call to MLflow needs: failures as messages, and all the pages of a reply."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from mlflow.exceptions import MlflowException
from mlflow.store.entities import PagedList
from requests import RequestException
from sqlalchemy.exc import SQLAlchemyError

from heedful.errors import UserError
from heedful.home import embedded_store, registry_uri, team_server, tracking_uri

T = TypeVar("T")
FAILURES: tuple[type[Exception], ...] = (MlflowException, RequestException, SQLAlchemyError, sqlite3.Error)


def all_pages(search: Callable[..., PagedList[T]], *arguments: Any) -> Iterator[T]:
    yield from (page := search(*arguments))
    while page.token:
        yield from (page := search(*arguments, page_token=page.token))


@contextmanager
def already_there() -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise


@contextmanager
def reporting_failures(*others: type[Exception]) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except FAILURES + others as error:
        where = "the server that MLFLOW_TRACKING_URI names" if team_server() else str(embedded_store())
        if registry_uri() != tracking_uri():
            where += ", or the registry that MLFLOW_REGISTRY_URI names"
        cause = str(error).partition("\n")[0][:300].rstrip(".")
        is_damaged = "not a database" in cause or "malformed" in cause
        cure = " The file is damaged. Restore it from a backup, or move it away to start a new store." * is_damaged
        raise UserError(f"MLflow failed at {where}: {cause}.{cure}") from None
