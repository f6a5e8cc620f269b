"""A table that is to be scored, some people's rows at a time."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from heedful.errors import UserError
from heedful.explain.messages import Problem, Refusal
from heedful.tables.numbers import Style, number_style
from heedful.tables.summary import Summary
from heedful.tables.table import Table, TableSpec
from heedful.tables.times import DateOrder, Times, check_time_style, time_style, times_of

UNTIMED = "has no usable time: it is empty, a placeholder, or not written like the others."


@dataclass(frozen=True)
class Rows:
    """All the rows of some people, how the whole input writes its times and numbers, and how to read them."""

    table: Table
    styles: Mapping[str, Style]
    settings: Any
    others: Mapping[str, Rows] = field(default_factory=dict)  # the same people's rows of other tables

    @property
    def has_times(self) -> bool:
        return bool(self.styles["time"]["cells"])

    def times(self, column: str = "time") -> Times:
        """NaN where a row's is empty, a placeholder or unreadable."""
        rows, cells = pd.factorize(self.cells(column))
        times = times_of(pd.Series(cells, dtype=str), self.styles[column], self.settings.dates)
        return times._replace(values=times.values[rows])

    def cells(self, column: str) -> pd.Series:
        """Empty where the table lacks the column."""
        return self.table.frame.get(column, pd.Series("", index=self.table.frame.index, dtype=str))


def refusal(id_: str, row: int, problem: str) -> Refusal:
    return Refusal(id=id_, error=Problem(field=None, message=f"Row {row} {problem}"))


def untimed(id_: str, row: int) -> Refusal:
    """Without that row the score might be stale, and with it the order is unknown."""
    return refusal(id_, row, UNTIMED)


def check_present(table: Table, column: str, may_be_missing: Collection[str]) -> None:
    """For a column that training had, and without which rows mean something else."""
    if column not in table.frame and column not in may_be_missing:
        raise UserError(
            f"{table.origin} has no column '{column}', and the training data had. Name it with "
            f"--column {column}=NAME, or go on without it with --set allow_missing={column}."
        )


def numbered(ids: pd.Series | None, rows: pd.Index) -> pd.Series:
    """Where ids are optional. Among ids, a bare number could be another row's."""
    numbers = pd.Series(rows.astype(str), index=rows, dtype=str)
    return numbers if ids is None else ids.mask(ids == "", "row " + numbers)


def with_row_ids(chunks: Iterable[Table], column: str | None, file: int = 1) -> Iterator[Table]:
    """For a table's `row_id`. Each file numbers its rows afresh, so after the first an id also says which file."""
    if not column:
        yield from chunks
        return
    for chunk in chunks:
        rows, ids = chunk.frame.index, chunk.frame.get(column)
        if file > 1:
            names = pd.Series(f"file {file} row " + rows.astype(str), index=rows, dtype=str)
            ids = names if ids is None else ids.mask(ids == "", names)
        yield replace(chunk, frame=chunk.frame.assign(**{column: numbered(ids, rows)}))


def of_people(table: Table, person: str, summary: Summary, is_needed: bool) -> Table:
    """Any other cell may be empty, and its person still gets an answer."""
    if not is_needed:
        return table
    summary.leave_out(f"rows with no {person}", table.count_rows(table[person] == ""))
    return table.where(table[person] != "")


def styles_of(table: Table, spec: TableSpec) -> dict[str, Style]:
    """How the table writes its times, and each column that may hold numbers."""
    numbers = (*spec.attributes, *spec.numbers)
    cells = {column: table.distinct(column)[1] for column in (*spec.times, *numbers) if column in table.frame}
    styles = {column: number_style(cells[column]) if column in cells else Style() for column in numbers}
    return styles | {
        column: time_style(cells[column], table.headings.get(column)) if column in cells else Style()
        for column in spec.times
    }


def check_time_styles(styles: Mapping[str, Style], spec: TableSpec, origin: str, order: DateOrder | None) -> None:
    for column in spec.times:
        check_time_style(styles[column], order, f"{origin}: '{column}'")


def check_table_present(name: str, is_there: bool, may_be_missing: Collection[str]) -> None:
    if not is_there and name not in may_be_missing:
        raise UserError(
            f"There is no {name} table, and the training data had one. Give the folder that holds both, or "
            f"--table {name}=FILE, or go on without it with --set allow_missing={name}."
        )
