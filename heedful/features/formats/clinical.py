"""What the clinical formats share: what is asked of them, and the tables that they give besides `visits`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from heedful.errors import unknown_name
from heedful.features.columns import column_key
from heedful.features.files import find_file
from heedful.features.ragged import Floats
from heedful.features.table import Table, TableSpec
from heedful.features.times import DAY, DateOrder, Times, read_times, written

STAYS = TableSpec("stays", ("patient_id", "admitted", "discharged"), ("ending",))
FOLLOW_UP = TableSpec("follow_up", ("patient_id",), ("start", "end", "died"))
# Names and parents for codes that are not ICD. Unlike an `ontology` table, it leaves the built-in graph in place.
CONCEPTS = "concepts"
# The numbers are UB-04's discharge statuses. A nursing home, rehabilitation or long-term care is a discharge.
DIED = r"(?i)\b(?:died|dead|death|deceased|expired)\b|^(?:20|4[012])$"
TRANSFERRED = (
    r"(?i)^(?:transfer(?:red)?(?: out)?|0?2|82)$|^acute (?:care )?hosp|short.term (?:\w+ )?hosp"
    r"|transfer\w* to (?:an? )?(?:(?:another|other|acute|care) )+hosp"
)
YEAR = 365.25 * DAY


@dataclass(frozen=True)
class Wanted:
    attributes: tuple[str, ...] = ()
    procedures_and_drugs: bool = True
    stays: bool = False
    follow_up: bool = False
    source_codes: bool = False
    dates: DateOrder | None = None

    def seconds(self, table: Table, column: str) -> Floats:
        """NaN for an empty cell, or for a column that the table lacks."""
        seconds = np.full(len(table), np.nan)
        if table.has(column):
            given = (table[column] != "").to_numpy()
            times = read_times(table.where(given), column, self.dates)
            table.refuse(given & (not times.are_dates), column, "is not a date. Write dates like 2024-03-01.")
            seconds[given] = times.values
        return seconds

    def chosen(self, offered: Mapping[str, pd.Series], format_: str) -> dict[str, pd.Series]:
        for name in self.attributes:
            if column_key(name) not in offered:
                raise unknown_name(f"attribute in --format {format_} called", name, offered)
        return {name: offered[column_key(name)] for name in self.attributes}


def as_dates(seconds: Floats | pd.Series) -> pd.api.extensions.ExtensionArray:
    rows, distinct = pd.factorize(np.asarray(seconds), use_na_sentinel=False)
    return pd.array([time or "" for time in written(Times(distinct, True))], dtype="str")[rows]


def as_whole_numbers(values: Floats | pd.Series, index: pd.Index) -> pd.Series:
    whole = pd.Series(np.floor(np.asarray(values, dtype=float)), index)
    return whole.where(whole.abs() < 2**53).astype("Int64").astype("str").fillna("")


def days_between(start: Floats, end: Floats) -> Floats:
    """Nights, as hospitals count a stay."""
    return end // DAY - start // DAY


def first_file(folders: Iterable[Path], name: str) -> Path | None:
    return next(filter(None, (find_file(folder, name) for folder in folders)), None)
