"""The other columns of the items table, which requests can filter by."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Floats, is_among
from heedful.tables.cells import WORDS_FOR_NO_CODE
from heedful.tables.columns import column_key
from heedful.tables.numbers import check_number_style, number_style, numbers_of
from heedful.tables.summary import Summary
from heedful.tables.table import FLAGS, MISSING, Table
from heedful.tables.times import DateOrder, check_time_style, look_like_dates, parsed_times, time_style
from heedful.tasks.recommendations.tags import listed_in

TABLE = "item_columns"
KEPT_ELSEWHERE = ("item_id", "title", "image", "available")
MAX_CHARACTERS = 200
TYPES = {"item": "int64", "column": "str", "text": "str", "number": "float64"}


@dataclass(frozen=True)
class ItemColumns:
    """A row for each value. An item has several in one column if its cell is a list, or it is on several rows."""

    values: pd.DataFrame

    @classmethod
    def none(cls) -> ItemColumns:
        return cls(pd.DataFrame(columns=list(TYPES)).astype(TYPES))

    @property
    def names(self) -> list[str]:
        return sorted(self.values["column"].unique())

    def updated(self, table: Table | None, items: Vocabulary, order: DateOrder | None, summary: Summary) -> ItemColumns:
        """An empty cell changes nothing."""
        if not table:
            return self
        table, kept, added = table.where(table["item_id"] != ""), np.ones(len(self.values), dtype=bool), []
        rows = items.rows(table["item_id"])
        for heading in sorted(set(table.frame).difference(KEPT_ELSEWHERE)):
            name, cells = column_key(heading), pd.Series(table[heading].array, index=rows)
            if (cells := cells[~cells.isin(WORDS_FOR_NO_CODE)]).str.len().mean() > MAX_CHARACTERS:
                summary.notes.append(f"The column {heading} of items holds long texts, so it is not kept to filter by.")
                continue
            if cells.str.match(r"[\[{]").any():
                lists = cells.astype(object).map({cell: values_in(cell) for cell in cells.unique()})
                cells = lists.explode().dropna().astype(str)
            places, distinct = pd.factorize(cells)
            numbers = numbers_in(pd.Series(distinct, dtype=str), order, f"The column {heading} of items", summary)
            own = pd.DataFrame({"item": cells.index, "column": name, "text": cells.array, "number": numbers[places]})
            added.append(own.drop_duplicates().sort_values(["item", "text"]))
            is_own = (self.values["column"] == name).to_numpy()
            kept[is_own] &= ~is_among(self.values["item"].to_numpy()[is_own], cells.index.to_numpy())
        return ItemColumns(pd.concat([self.values[kept], *added], ignore_index=True).astype(TYPES))

    def save(self, contents: Contents) -> None:
        if len(self.values):
            contents.store.tables[TABLE] = self.values

    @classmethod
    def load(cls, contents: Contents) -> ItemColumns:
        return cls(contents.store.tables[TABLE]) if TABLE in contents.store.tables else cls.none()


def values_in(cell: str) -> list[str]:
    members = None if cell.startswith("{") and ":" in cell else listed_in(cell)
    return [cell] if members is None else members


def as_written(numbers: Floats) -> Floats:
    """A price of 49.99 that was kept in single precision arrives as 49.9900016."""
    single = np.where(np.abs(numbers) < 2**24, numbers, 0).astype(np.float32)
    return np.where(single == numbers, single.astype(str).astype(float), numbers)


def numbers_in(cells: pd.Series, order: DateOrder | None, where: str, summary: Summary) -> Floats:
    """Of a column's distinct cells: a flag's 0 or 1, a date's seconds, and NaN for text."""
    if (words := cells.str.lower()).isin([*FLAGS, *MISSING]).all():
        return words.map(FLAGS).astype(float).to_numpy()
    try:
        if look_like_dates(cells) and not cells.str.isdecimal().all():
            check_time_style(style := time_style(cells), order, where)
            return parsed_times(cells, style, order).values
        amounts = cells.str.strip("$€£¥￥ ")
        check_number_style(style := number_style(amounts), where)
        return as_written(numbers_of(amounts, style))
    except UserError as error:
        summary.notes.append(f"{error} Until then, `min` and `max` leave these items out.")
        return np.full(len(cells), np.nan)
