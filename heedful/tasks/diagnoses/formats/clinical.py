"""What the clinical formats share: what is asked of them, and the tables that they give besides `visits`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from heedful.errors import UserError, unknown_name
from heedful.ragged import Floats
from heedful.tables.columns import column_key
from heedful.tables.epochs import DAY
from heedful.tables.guesses import guess_key
from heedful.tables.placeholders import are_all_placeholders
from heedful.tables.table import Table
from heedful.tables.times import DateOrder, Times, read_times, written
from heedful.tasks.diagnoses.columns import DEATH_FLAG, clinical_table

STAYS = clinical_table(
    "stays",
    ("patient_id", "admitted", "discharged"),
    ("ending",),
    decisive=("ending",),
    times=("admitted", "discharged"),
)
FOLLOW_UP = clinical_table("follow_up", ("patient_id",), ("start", "end", "died"), decisive=("start", "end", "died"))
# The numbers are UB-04's discharge statuses. A nursing home, rehabilitation or long-term care is a discharge.
DIED = r"(?i)\b(?:died|dead|death|deceased|expired|exp|verstorben)\b|^(?:20|4[012])$"
TRANSFERRED = (
    r"(?i)^(?:transfer(?:red)?(?: out)?|0?2|82)$|^acute (?:care )?hosp|short.term (?:\w+ )?hosp"
    r"|transfer\w* to (?:an? )?(?:(?:another|other|acute|care) )+hosp"
)
UB04_STATUSES = {*range(1, 10), 20, 21, 30, 40, 41, 42, 43, 50, 51, *range(61, 67), 69, 70, *range(81, 96)}


@dataclass(frozen=True)
class Wanted:
    attributes: tuple[str, ...] = ()
    optional_attributes: tuple[str, ...] = ()
    every_attribute: bool = False
    procedures_and_drugs: bool = True
    stays: bool = False
    follow_up: bool = False
    source_codes: bool = False
    dates: DateOrder | None = None
    measurements: tuple[str, ...] = ()  # the setting
    at_admission: bool = False  # whether what is known of a stay at its start is wanted, as measurements
    split_column: str | None = None

    @property
    def any_attribute(self) -> bool:
        return bool(self.attributes or self.optional_attributes or self.every_attribute)

    def seconds(self, table: Table, column: str, births: bool = False) -> Floats:
        """NaN for an empty cell, for a placeholder, and for a column that the table lacks."""
        if not table.has(column):
            return np.full(len(table), np.nan)
        times = read_times(table, column, self.dates, births)
        problem = "is not a date. Write dates like 2024-03-01, or say what it counts with --set dates."
        table.refuse((table[column] != "") & (not times.are_dates), column, problem)
        return np.full(len(table), np.nan) if not births and are_all_placeholders(times.values) else times.values

    def chosen(
        self, offered: Mapping[str, pd.Series], format_: str, repeats: Iterable[str] = ()
    ) -> dict[str, pd.Series]:
        """`repeats` are offered only by name, since they repeat an id or another attribute."""
        for name in self.attributes:
            if column_key(name) not in offered:
                raise unknown_name(f"attribute in --format {format_} called", name, offered)
        named = {column_key(name): name for name in (*self.attributes, *self.optional_attributes)}
        keys = named.keys() | (offered.keys() - set(repeats) if self.every_attribute else set())
        return {named.get(key, key): cells for key, cells in offered.items() if key in keys}


def with_everyone(visits: pd.DataFrame, people: pd.Series) -> pd.DataFrame:
    """With an empty row for each person who has no other, so that scoring answers for them too."""
    absent = pd.DataFrame({"patient_id": people[~people.isin(visits["patient_id"].unique())].drop_duplicates()})
    return pd.concat([visits, absent]).fillna("").astype(str) if len(absent) else visits


def endings_in(stays: Table) -> pd.Series:
    """A hospital's own numbers for how a stay ended would be misread as UB-04's."""
    endings, heading = (
        stays.frame.get("ending", pd.Series("", stays.frame.index, dtype=str)),
        stays.headings.get("ending"),
    )
    if heading and re.fullmatch(DEATH_FLAG, guess_key(heading)) and not endings.str.match("[2-9]").any():
        endings = endings.mask(endings.str.fullmatch(r"(?i)1(?:\.0)?|t(?:rue)?|y(?:es)?"), "died")
    endings = endings.str.replace("_", " ").str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    written = endings[endings.str.fullmatch(r"[0-9]{1,4}")].drop_duplicates()
    numbers = set(map(int, written)) - {0, 99}  # which stand for unknown
    is_ub04 = numbers <= UB04_STATUSES and (written.str.match("0[1-9]").any() or max(numbers, default=0) >= 20)
    if heading and len(numbers) > 1 and not is_ub04:
        raise UserError(
            f"{stays.origin}: '{heading}' holds numbers that may not be UB-04's discharge statuses, so deaths and "
            "transfers cannot be told. Write `died` or `transferred` there, or UB-04's two digits, like 02."
        )
    return endings


def is_death(endings: pd.Series) -> pd.Series:
    return endings.str.replace("_", " ").str.contains(DIED)


def as_dates(seconds: Floats | pd.Series) -> pd.api.extensions.ExtensionArray:
    rows, distinct = pd.factorize(np.asarray(seconds), use_na_sentinel=False)
    return pd.array(written(Times(distinct, True)), dtype="str")[rows]


def as_whole_numbers(values: Floats | pd.Series, index: pd.Index) -> pd.Series:
    whole = pd.Series(np.floor(np.asarray(values, dtype=float)), index)
    return whole.where(whole.abs() < 2**53).astype("Int64").astype("str").fillna("")


def days_between(start: Floats, end: Floats) -> Floats:
    """Nights, as hospitals count a stay."""
    return end // DAY - start // DAY
