"""The attribute columns of `visits`: whether each holds numbers or categories, and its one value for each visit."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.ragged import Floats, Ints
from heedful.tables.numbers import Style, check_number_style, number_style, numbers_of
from heedful.tables.table import FLAGS, MISSING, Table
from heedful.tables.times import look_like_dates

MOSTLY = 0.9
CODED = r"(?i)(^|[\s_-])(id|code|cd|type)$|^(race|ethnicity|discharge|admitted_from)$"  # numbers there are categories
MAX_CATEGORIES = 1_000
MANY_PATIENTS, ONE_EACH = 30, 0.95
YES_OR_NO = {word: ("no", "yes")[int(flag)] for word, flag in (FLAGS | {"0": "0", "1": "1"}).items()}


class UnsuitableColumn(UserError):
    def __init__(self, table: Table, name: str, reason: str, cure: str) -> None:
        super().__init__(f"{table.origin}: the attribute '{name}' {reason}. {cure}")
        self.reason = reason


@dataclass(frozen=True)
class AttributeColumn:
    values: Floats  # numbers, or rows of `categories`; NaN where missing
    categories: list[str] | None  # each in its commonest spelling

    def take(self, rows: Ints) -> AttributeColumn:
        """Missing for a row of -1."""
        return replace(self, values=np.append(self.values, np.nan)[rows])


def category_key(text: str) -> str:
    """A column of whole numbers with a gap in it is often saved as 1.0 and 2.0."""
    key = " ".join(text.casefold().split())
    return key[:-2] if key.endswith(".0") and key[:-2].lstrip("-").isdecimal() else key


def given_in(cells: pd.Series) -> pd.Series:
    return cells[~cells.str.lower().isin(MISSING)]


def kind_of(table: Table, name: str, kind: str | None) -> str:
    """For training: `number` or `category`, if the column can be an attribute at all."""
    rows, cells = table.distinct(name)
    given = given_in(cells)
    if len(given) and look_like_dates(given):
        raise UnsuitableColumn(table, name, "holds dates, which no bundle may", "Give a number, such as an age.")
    is_text = np.isnan(numbers_in(cells, number_style(given))) & cells.index.isin(given.index)
    if kind is None:
        refuse_patient_numbers(table, name, given)
        is_coded = re.search(CODED, name) or given.str.fullmatch(r"0\d+").any()
        has_words = given.str.lower().isin(FLAGS).any() and is_yes_or_no(given)
        kind = "category" if is_coded or has_words or is_text.sum() > (1 - MOSTLY) * len(given) else "number"
    if len(given) > MAX_CATEGORIES and (kind == "category" or given.str.fullmatch(r"\d{7,}").all()):
        reason = f"has {len(given):,} different values, like an id or free text"
        raise UnsuitableColumn(table, name, reason, "Group them, or leave it out of `attributes`.")
    if kind == "number":
        problem = f"is not a number. Empty such cells, or give attributes={name}:category."
        table.refuse(is_text[rows], name, problem)
    return kind


def refuse_patient_numbers(table: Table, name: str, given: pd.Series) -> None:
    """A record number says who a patient is, and nothing of how they are."""
    if len(given) >= MANY_PATIENTS and given.str.fullmatch(r"\d+(?:\.0)?").all():
        pairs = table.frame.loc[table[name].isin(given), ["patient_id", name]].drop_duplicates()
        if min(len(given), pairs["patient_id"].nunique()) >= ONE_EACH * len(pairs):
            cure = f"Leave it out of `attributes`, or if it is a quantity, give attributes={name}:number."
            raise UnsuitableColumn(table, name, "gives each patient a whole number of their own, like an id", cure)


def read_column(table: Table, name: str, kind: str | None, style: Style | None = None) -> AttributeColumn:
    """A value for each row. `style` is how the whole column writes numbers, where this is only a part of it."""
    if name not in table.frame:
        return AttributeColumn(np.full(len(table), np.nan), [] if kind == "category" else None)
    rows, cells = table.distinct(name)
    if kind == "category":
        return categories_in(cells, np.bincount(rows, table.weights, len(cells))).take(rows)
    check_number_style(style := number_style(cells) if style is None else style, f"{table.origin}: '{name}'")
    return AttributeColumn(numbers_in(cells, style)[rows], None)


def numbers_in(cells: pd.Series, style: Style) -> Floats:
    return numbers_of(cells.str.lower().replace(FLAGS), style)


def is_yes_or_no(cells: pd.Series) -> bool:
    return all(category_key(cell) in YES_OR_NO for cell in cells.tolist())


def categories_in(cells: pd.Series, counts: Ints) -> AttributeColumn:
    keys = pd.Series([category_key(cell) for cell in cells.tolist()], dtype=str)
    keys = keys.replace(YES_OR_NO) if is_yes_or_no(given_in(cells)) else keys
    rows = pd.factorize(keys.mask(keys.isin(MISSING)), sort=True)[0]
    spellings = pd.DataFrame({"row": rows, "rarity": -counts, "cell": cells})[rows >= 0]
    commonest = spellings.sort_values(["row", "rarity", "cell"]).drop_duplicates("row")["cell"]
    written = commonest.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    return AttributeColumn(np.where(rows < 0, np.nan, rows), written.tolist())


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
