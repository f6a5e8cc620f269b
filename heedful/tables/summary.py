"""What was understood from the data: counts and sentences, never an id, a date or a row."""

from typing import SupportsInt

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from heedful.errors import UserError
from heedful.progress import say
from heedful.ragged import Bools
from heedful.tables.epochs import Unit
from heedful.tables.table import Table
from heedful.tables.times import DateOrder, Times, read_times, written


class Unusable(BaseModel):
    """The share of an input that was missing, unknown or unreadable."""

    here: float
    training: float


class Summary(BaseModel):
    columns: dict[str, dict[str, str]] = {}  # for each table, our names and the file's
    counts: dict[str, int] = {}
    left_out: dict[str, int] = {}
    notes: list[str] = []
    unusable: dict[str, Unusable] = {}  # for each input of a trained model
    period: str | None = Field(None, exclude=True)  # only `check` shows it, as these are people's dates

    def count(self, what: str, number: SupportsInt) -> None:
        self.counts[what] = int(number)

    def leave_out(self, what: str, number: SupportsInt) -> None:
        if number:
            self.left_out[what] = self.left_out.get(what, 0) + int(number)

    def timed(self, table: Table, name: str, order: DateOrder | None) -> tuple[Table, Times]:
        """The rows that have a `time`, and their times."""
        table = self.drop_incomplete(table, name, "time")
        times = read_times(table, "time", order)
        known = ~np.isnan(times.values)
        table = self.drop(table, ~known, untimed_rows(name))
        return table, times._replace(values=times.values[known])

    def note_unit(self, unit: Unit | None) -> None:
        if unit:
            self.notes.append(f"Times were read as {unit.title}. If they give only an order, give --set dates=numbers.")

    def note_times(self, times: Times) -> None:
        self.note_unit(times.unit)
        if times.are_dates:
            first, last = written(Times(np.array([times.values.min(), times.values.max()]), True))
            self.notes.append(f"Times are dates, from {first[:4]} to {last[:4]}.")
            self.period = f"The first date is {first[:10]}, and the last {last[:10]}."
        else:
            self.notes.append(
                "Times are numbers, which give only an order. If they count seconds or days, see --set dates."
            )

    def drop(self, table: Table, rows: Bools | pd.Series, what: str) -> Table:
        """The table without these rows, which are counted."""
        self.leave_out(what, table.count_rows(rows))
        if np.all(rows):
            raise no_usable_rows(table.origin, what if len(table) else None)
        return table.where(~np.asarray(rows))

    def drop_incomplete(self, table: Table, name: str, *columns: str) -> Table:
        for column in columns:
            ((what, rows),) = incomplete_rows(table, name, column).items()
            table = self.drop(table, rows, what)
        return table

    def lines(self) -> list[str]:
        counts = ", ".join(
            f"{n:,} {what.removesuffix('s' * (n == 1 and what != 'series'))}" for what, n in self.counts.items()
        )
        return [
            *(f"Columns of {table}: {listed(names)}." for table, names in self.columns.items()),
            *[f"Read {counts}."] * bool(counts),
            *(f"Left out {number:,} {what}." for what, number in self.left_out.items()),
            *self.notes,
            *self.unusable_lines(),
        ]

    def unusable_lines(self) -> list[str]:
        return [
            f"Could not use {name} in {share.here:.1%} of this data, and in {share.training:.1%} of the training data."
            for name, share in self.unusable.items()
            if max(share.here, share.training) >= 0.0005
        ]

    def show(self, synthetic: bool) -> None:
        for line in ["This data is synthetic."] * synthetic + self.lines():
            say(line)


def incomplete_rows(table: Table, name: str, *columns: str) -> dict[str, pd.Series]:
    return {f"{name} rows with no {column}": table[column] == "" for column in columns}


def untimed_rows(name: str) -> str:
    return f"{name} rows whose time is a placeholder, such as 9999-12-31 or 1900-01-01"


def no_usable_rows(origin: str, what: str | None) -> UserError:
    return UserError(f"{origin} has no usable rows" + (f": all are {what}." if what else "."))


def listed(names: dict[str, str]) -> str:
    return ", ".join(ours if ours == theirs else f"{ours}={theirs}" for ours, theirs in names.items())
