"""When each item can be had, from `available`, `available_from` and `available_until` in the items table."""

from __future__ import annotations

import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Bools, Floats, Ints, grown
from heedful.tables.numbers import number_style, numbers_of
from heedful.tables.table import FLAGS, Table
from heedful.tables.times import DateOrder, Times, read_times
from heedful.tasks.recommenders.store import Period

COLUMNS = ("available", "available_from", "available_until")
STOCK_WORDS = FLAGS | {"instock": "1", "available": "1", "outofstock": "0", "soldout": "0", "unavailable": "0"}
REST_OF_THE_DAY = 86_400 - 1e-3


@dataclass(frozen=True)
class Availability:
    in_stock: Bools  # today, which says nothing of the past
    starts: Floats
    ends: Floats  # the last moment
    are_dates: bool | None  # None until there is a time to go by

    @classmethod
    def always(cls, n_items: int, are_dates: bool | None) -> Availability:
        return cls(np.ones(n_items, dtype=bool), np.full(n_items, -np.inf), np.full(n_items, np.inf), are_dates)

    def updated(self, table: Table | None, items: Vocabulary, order: DateOrder | None) -> Availability:
        """An empty cell changes nothing. An item on several rows, as for its sizes, has the widest of their values."""
        count, are_dates = len(items), self.are_dates
        values = grown(self.in_stock, count, True), grown(self.starts, count, -np.inf), grown(self.ends, count, np.inf)
        for column, own in zip(COLUMNS, values, strict=True):
            if not (table and table.has(column)):
                continue
            given = table.where((table[column] != "") & (items.rows(table["item_id"]) >= 0))
            if column == "available":
                found = pd.Series(stock_in(given))
            else:
                times = read_times(given, column, order or ("numbers" if are_dates is False else None), births=True)
                if not np.isnan(times.values).all():
                    if are_dates not in (None, times.are_dates):
                        raise UserError(f"{table.origin}: '{column}' must hold dates if `time` does, and else numbers.")
                    are_dates = times.are_dates
                found = pd.Series(starts_in(given[column], times) if column == "available_from" else ends_in(times))
            widest = found.groupby(items.rows(given["item_id"])).agg("min" if column == "available_from" else "max")
            own[widest.index] = widest
        return Availability(*values, are_dates)

    @cached_property
    def has_times(self) -> bool:
        return bool((self.starts > -np.inf).any() or (self.ends < np.inf).any())

    @cached_property
    def is_limited(self) -> bool:
        return self.has_times or not self.in_stock.all()

    def now(self, period: Period | None) -> float:
        """Where times are numbers, the latest that the model has seen."""
        return time.time() if self.are_dates else period.stored_until if period else np.inf

    def holds(self, items: Ints | slice, times: Floats | float | None) -> Bools:
        if times is None or not self.has_times:
            return self.in_stock[items]
        return self.in_stock[items] & (self.starts[items] <= times) & (times <= self.ends[items])

    def in_the_past(self, items: Ints, times: Floats | None) -> Availability:
        """For training on these events. What is out of stock today could be had until its last one.

        If it were never a negative, it would outrank everything once it was back.
        """
        last = np.full(len(self.ends), -np.inf)
        np.maximum.at(last, items, np.inf if times is None else times)
        starts, ends = (np.full_like(last, -np.inf), np.inf) if times is None else (self.starts, self.ends)
        return Availability(
            np.ones_like(self.in_stock), starts, np.minimum(ends, np.where(self.in_stock, np.inf, last)), self.are_dates
        )

    def save(self, contents: Contents) -> None:
        if self.is_limited:
            contents.store.arrays |= dict(zip(COLUMNS, (self.in_stock, self.starts, self.ends), strict=True))
            contents.facts["availability_is_dated"] = self.are_dates

    @classmethod
    def load(cls, contents: Contents, n_items: int, period: Period | None) -> Availability:
        if COLUMNS[0] not in contents.store.arrays:
            return cls.always(n_items, period.times_are_dates if period else None)
        in_stock, starts, ends = (contents.store.arrays[column] for column in COLUMNS)
        return cls(in_stock, starts, ends, contents.facts["availability_is_dated"])


def starts_in(cells: pd.Series, times: Times) -> Floats:
    """A placeholder such as 9999-12-31 is never, and one such as 1900-01-01 is always."""
    is_far_ahead = cells.str.contains(r"(?:2[1-9]|[3-9]\d)\d\d") & ~cells.str.contains(r"^(?:0|1[789])\d\d")
    return np.where(np.isnan(times.values), np.where(is_far_ahead, np.inf, -np.inf), times.values)


def ends_in(times: Times) -> Floats:
    is_day = times.are_dates & (times.values % 86_400 == 0)
    return np.where(np.isnan(times.values), np.inf, times.values + REST_OF_THE_DAY * is_day)


def stock_in(table: Table) -> Bools:
    """A flag, or how many there are."""
    rows, cells = table.distinct("available")
    words = cells.str.lower().str.replace(r"[\s_-]", "", regex=True).map(STOCK_WORDS)
    cells = pd.Series(words.fillna(cells), dtype=str)
    counts = numbers_of(cells, number_style(cells))[rows]
    table.refuse(np.isnan(counts), "available", "must be true or false, yes or no, or the number in stock.")
    return counts > 0
