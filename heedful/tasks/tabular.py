"""How a task's own table becomes requests, some people's rows at a time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from heedful.features.dataset import Dataset
from heedful.features.numbers import Style, number_style
from heedful.features.ragged import Ints
from heedful.features.summary import Summary
from heedful.features.table import Table, TableSpec
from heedful.features.times import DateOrder, Times, time_style, times_of, written

UNREADABLE = "unreadable"


@dataclass(frozen=True)
class Rows:
    """All the rows of some people, and how the whole input writes its times and numbers."""

    table: Table
    styles: Mapping[str, Style]

    @property
    def has_times(self) -> bool:
        return bool(self.styles["time"]["cells"])

    def times(self, order: DateOrder | None) -> tuple[Times, list[Any]]:
        """Also as a request gives them. One that cannot be read is UNREADABLE there, so that only its request fails."""
        if not self.has_times:
            return Times(np.zeros(len(self.table)), False), [None] * len(self.table)
        rows, cells = pd.factorize(self.cells("time"))
        times = times_of(pd.Series(cells, dtype=str), self.styles["time"], order)
        shown = np.array([UNREADABLE if time is None else time for time in written(times)], dtype=object)
        return Times(np.nan_to_num(times.values)[rows], times.are_dates), shown[rows].tolist()

    def cells(self, column: str) -> pd.Series:
        """Empty where the table lacks the column."""
        return self.table.frame.get(column, pd.Series("", index=self.table.frame.index, dtype=str))


def complete(table: Table, spec: TableSpec, summary: Summary) -> Table:
    for column in spec.required:
        summary.leave_out(f"rows with no {column}", (table[column] == "").sum())
        table = table.where(table[column] != "")
    return table


def styles_of(table: Table, spec: TableSpec) -> dict[str, Style]:
    """How the table writes each column of times or numbers."""
    return {
        column: (time_style if column == "time" else number_style)(table.distinct(column)[1])
        if column in table.frame
        else Style()
        for column in ("time", *spec.extra)
    }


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
    def requests(self, rows: Rows) -> Iterator[dict[str, Any]]:
        """In the order in which their people first appear."""


def runs_of(order: Ints, *keys: np.ndarray) -> Iterator[list[int]]:
    """`order`, cut wherever a key changes."""
    changes = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
    rows, bounds = order.tolist(), [0, *(np.flatnonzero(changes) + 1).tolist(), len(order)]
    return (rows[start:end] for start, end in pairwise(bounds) if end > start)
