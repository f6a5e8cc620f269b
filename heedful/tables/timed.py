"""The usable rows of a grouped table with their times, a part at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd

from heedful.ragged import Bools, Floats, sorted_set
from heedful.tables.epochs import DAY
from heedful.tables.grouped import GroupedTable
from heedful.tables.mapped import stacked
from heedful.tables.numbers import Style
from heedful.tables.placeholders import stand_apart
from heedful.tables.summary import Summary, incomplete_rows, no_usable_rows, untimed_rows
from heedful.tables.table import Table
from heedful.tables.times import DateOrder, Times, check_time_style, holds_dates, styled_times, time_style, unit_of

Faults = Callable[[Table], Mapping[str, Bools | pd.Series]]  # the rows to leave out, by what the summary calls them


class TimedRows:
    """How times are written, and which are placeholders, is decided by the whole column."""

    def __init__(
        self, table: GroupedTable, n_parts: int, name: str, faults: Faults, order: DateOrder | None, summary: Summary
    ) -> None:
        self.head, self.parts, self.summary = table.head, partial(table.parts, n_parts), summary
        self.usable = [np.ones(0, dtype=bool)] * n_parts
        style = Style()
        for part in self.without(lambda _, part: {**faults(part), **incomplete_rows(part, name, "time")}):
            style += time_style(part.distinct("time")[1], part.headings.get("time"))
        check_time_style(style, order, f"{self.head.origin}: 'time'")
        self.unit = unit_of(style, order)
        self.are_dates, days = bool(holds_dates(style) or self.unit), list[Floats]()

        def times_of(part: Table, usable: Bools) -> Floats:
            times = np.full(len(part), np.nan)
            times[usable] = styled_times(part.where(usable), "time", style, order).values
            days.append(sorted_set(times[~np.isnan(times)] // DAY) if self.are_dates else times[:0])
            return times

        self.times = stacked(map(times_of, self.parts(), self.usable))
        self.offsets, every = np.cumsum([0, *map(len, self.usable)]), sorted_set(*days)
        apart = every[stand_apart(every * DAY)]

        def placeholders(number: int, part: Table) -> dict[str, Bools]:
            times = self.times_in(number)
            return {untimed_rows(name): np.isnan(times) | np.isin(times // DAY, apart)}

        for _ in self.without(placeholders):
            pass

    def without(self, faults: Callable[[int, Table], Mapping[str, Bools | pd.Series]]) -> Iterator[Table]:
        """Leaves out these rows of each part too, and gives what remains."""
        counts, remaining = Counter[str](), Counter[str]()
        for number, part in enumerate(self.parts()):
            usable = self.usable[number] if len(self.usable[number]) else np.ones(len(part), dtype=bool)
            for what, rows in faults(number, part).items():
                counts[what] += part.count_rows(usable & np.asarray(rows))
                remaining[what] += int((usable := usable & ~np.asarray(rows)).sum())
            self.usable[number] = usable
            yield part.where(usable)
        for what, count in counts.items():
            self.summary.leave_out(what, count)
            if not remaining[what]:
                raise no_usable_rows(self.head.origin, what if count else None)

    def times_in(self, number: int) -> Floats:
        return self.times[self.offsets[number] : self.offsets[number + 1]]

    def tables(self) -> Iterator[Table]:
        return map(Table.where, self.parts(), self.usable)

    def __iter__(self) -> Iterator[tuple[Table, Times]]:
        for number, table in enumerate(self.tables()):
            yield table, Times(self.times_in(number)[self.usable[number]], self.are_dates, self.unit)
