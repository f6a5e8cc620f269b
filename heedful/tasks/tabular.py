"""How a task's own table becomes requests, some people's rows at a time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from heedful.explain.messages import Problem, RawRequest, Refusal
from heedful.ragged import Ints
from heedful.tables.dataset import Dataset
from heedful.tables.numbers import Style, number_style
from heedful.tables.summary import Summary
from heedful.tables.table import Table, TableSpec
from heedful.tables.times import DateOrder, Times, time_style, times_of, written


@dataclass(frozen=True)
class Rows:
    """All the rows of some people, and how the whole input writes its times and numbers."""

    table: Table
    styles: Mapping[str, Style]

    @property
    def has_times(self) -> bool:
        return bool(self.styles["time"]["cells"])

    def times(self, order: DateOrder | None) -> tuple[Times, list[Any]]:
        """Also as a request gives them. NaN and None where a row's is empty, a placeholder or unreadable."""
        rows, cells = pd.factorize(self.cells("time"))
        times = times_of(pd.Series(cells, dtype=str), self.styles["time"], order)
        return times._replace(values=times.values[rows]), np.array(written(times), dtype=object)[rows].tolist()

    def cells(self, column: str) -> pd.Series:
        """Empty where the table lacks the column."""
        return self.table.frame.get(column, pd.Series("", index=self.table.frame.index, dtype=str))


def refusal(id_: str, row: int, problem: str) -> Refusal:
    return Refusal(id=id_, error=Problem(field=None, message=f"Row {row} {problem}"))


def untimed(id_: str, row: int) -> Refusal:
    """Without that row the score might be stale, and with it the order is unknown."""
    return refusal(id_, row, "has no usable time: it is empty, a placeholder, or not written like the others.")


def of_people(table: Table, person: str, summary: Summary) -> Table:
    """Any other cell may be empty, and its person still gets an answer."""
    summary.leave_out(f"rows with no {person}", table.count_rows(table[person] == ""))
    return table.where(table[person] != "")


def styles_of(table: Table, spec: TableSpec) -> dict[str, Style]:
    """How the table writes its times, and each column that may hold numbers."""
    cells = {column: table.distinct(column)[1] for column in ("time", *spec.attributes) if column in table.frame}
    styles = {column: number_style(cells[column]) if column in cells else Style() for column in spec.attributes}
    return styles | {"time": time_style(cells["time"], table.headings.get("time")) if "time" in cells else Style()}


class Tabulator(ABC):
    PERSON: ClassVar[str] = "user_id"
    SIDE_TABLES: ClassVar[tuple[str, ...]] = ()  # read whole, and sent to every worker

    def __init__(self, scorer: Any, settings: Any, side: Dataset) -> None:
        self.scorer, self.settings, self.side = scorer, settings, side

    @staticmethod
    @abstractmethod
    def spec(settings: Any) -> TableSpec:
        """The table's columns, less those that only training needs."""

    @abstractmethod
    def requests(self, rows: Rows) -> Iterator[RawRequest]:
        """At least one request or refusal for every person, in the order in which they first appear."""


def runs_of(order: Ints, *keys: np.ndarray) -> Iterator[list[int]]:
    """`order`, cut wherever a key changes."""
    changes = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
    rows, bounds = order.tolist(), [0, *(np.flatnonzero(changes) + 1).tolist(), len(order)]
    return (rows[start:end] for start, end in pairwise(bounds) if end > start)
