"""The attribute columns of `visits`: whether each holds numbers or categories, and its one value for each visit."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.numbers import Style, check_number_style, number_style, numbers_of
from heedful.features.ragged import Floats, Ints
from heedful.features.table import FLAGS, MISSING, Table
from heedful.features.times import look_like_dates

MOSTLY = 0.9
MAX_CATEGORIES = 1_000
MANY_PATIENTS, ONE_EACH = 30, 0.95


@dataclass(frozen=True)
class AttributeColumn:
    values: Floats  # numbers, or rows of `categories`; NaN where missing
    categories: list[str] | None

    def take(self, rows: Ints) -> AttributeColumn:
        return AttributeColumn(self.values[rows], self.categories)

    def value(self, row: int) -> str | float | None:
        if np.isnan(value := float(self.values[row])):
            return None
        return value if self.categories is None else self.categories[int(value)]


def category_key(text: str) -> str:
    """A column of whole numbers with a gap in it is often saved as 1.0 and 2.0."""
    key = " ".join(text.casefold().split())
    return key[:-2] if key.endswith(".0") and key[:-2].lstrip("-").isdecimal() else key


def read_column(table: Table, name: str, kind: str | None) -> AttributeColumn:
    """A value for each row."""
    rows, cells = table.distinct(name)
    given = cells[~cells.str.lower().isin(MISSING)]
    if given.empty:
        raise UserError(f"{table.origin}: the attribute '{name}' is always empty. Leave it out of `attributes`.")
    if look_like_dates(given):
        raise UserError(
            f"{table.origin}: the attribute '{name}' holds dates, which no bundle may. Give a number, such as an age."
        )
    style = number_style(given)
    numbers = numbers_in(cells, style)
    is_text = np.isnan(numbers) & cells.index.isin(given.index)
    if kind is None:
        refuse_patient_numbers(table, name, given)
        is_coded = re.search(r"(?i)(^|[\s_-])(id|code|cd|type)$", name) or given.str.fullmatch(r"0\d+").any()
        kind = "category" if is_coded or is_text.sum() > (1 - MOSTLY) * len(given) else "number"
    if len(given) > MAX_CATEGORIES and (kind == "category" or given.str.fullmatch(r"\d{7,}").all()):
        raise UserError(
            f"{table.origin}: the attribute '{name}' has {len(given):,} different values, like an id or free text. "
            "Group them, or leave it out of `attributes`."
        )
    if kind == "category":
        return categories_in(cells).take(rows)
    check_number_style(style, f"{table.origin}: '{name}'")
    table.refuse(is_text[rows], name, f"is not a number. Empty such cells, or give attributes={name}:category.")
    return AttributeColumn(numbers[rows], None)


def refuse_patient_numbers(table: Table, name: str, given: pd.Series) -> None:
    """A number's quantiles are stored, and those of a record number would be some patients' own."""
    if len(given) >= MANY_PATIENTS and given.str.fullmatch(r"\d+(?:\.0)?").all():
        pairs = table.frame.loc[table[name].isin(given), ["patient_id", name]].drop_duplicates()
        if min(len(given), pairs["patient_id"].nunique()) >= ONE_EACH * len(pairs):
            raise UserError(
                f"{table.origin}: the attribute '{name}' gives each patient a whole number of their own, like an id. "
                f"Leave it out of `attributes`, or if it is a quantity, give attributes={name}:number."
            )


def numbers_in(cells: pd.Series, style: Style) -> Floats:
    return numbers_of(cells.str.lower().replace(FLAGS), style)


def categories_in(cells: pd.Series) -> AttributeColumn:
    keys = pd.Series([category_key(cell) for cell in cells.tolist()], dtype=str)
    rows, categories = pd.factorize(keys.mask(keys.isin(MISSING)), sort=True)
    return AttributeColumn(np.where(rows < 0, np.nan, rows), categories.tolist())


def by_visit(values: Floats, visits: Ints, times: Floats, n_visits: int) -> tuple[Floats, int]:
    """Each visit's latest value, and how many visits have none because their latest rows disagree."""
    given = ~np.isnan(values)
    values, visits, times = values[given], visits[given], times[given]
    latest, low, high = (np.full(n_visits, np.nan) for _ in range(3))
    np.fmax.at(latest, visits, times)
    is_latest = times == latest[visits]
    np.fmin.at(low, visits[is_latest], values[is_latest])
    np.fmax.at(high, visits[is_latest], values[is_latest])
    return np.where(low == high, low, np.nan), int(np.sum(low < high))
