"""What the formats share in giving a `measurements` table."""

from collections.abc import Iterable, Mapping

import pandas as pd

from heedful.tables.grouped import GroupedTable
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tasks.diagnoses.formats.clinical import Wanted
from heedful.tasks.diagnoses.measurements.results import BOUND
from heedful.tasks.diagnoses.measurements.table import MEASUREMENTS, are_chosen

MAX_RESULT = 100  # characters. Anything longer is a note


class Collector:
    """Keeps only the rows that are wanted, since they may be most of a data set."""

    def __init__(self, origin: object, summary: Summary, wanted: Wanted) -> None:
        self.origin, self.summary, self.patterns = str(origin), summary, wanted.measurements
        self.table, self.n_rows = GroupedTable.by("patient_id"), 0

    def add(self, rows: pd.DataFrame) -> None:
        rows = rows.reindex(columns=list(MEASUREMENTS.columns)).astype(str).fillna("")
        rows = rows[are_chosen(rows["name"], self.patterns) & bool(self.patterns)]
        is_whole = (rows[list(MEASUREMENTS.required)] != "").all(axis=1) & (rows["value"].str.len() <= MAX_RESULT)
        self.summary.leave_out("measurements with no result or no time", (~is_whole).sum())
        first, self.n_rows = self.n_rows, self.n_rows + int(is_whole.sum())
        self.table.add(Table(rows[is_whole].set_axis(range(first, self.n_rows)), f"The measurements of {self.origin}"))

    def add_each(self, parts: Iterable[pd.DataFrame]) -> None:
        for rows in parts if self.patterns else ():
            self.add(rows)

    def add_admissions(self, patients: pd.Series, times: Iterable[str], facts: Mapping[str, pd.Series]) -> None:
        """A stay's attributes arrive with its discharge. Those that were known at its start are also given then."""
        stays = pd.DataFrame({"patient_id": patients, "time": times})
        self.add_each(stays.assign(name=name, value=cells)[cells.fillna("") != ""] for name, cells in facts.items())

    def tables(self) -> dict[str, GroupedTable]:
        return {MEASUREMENTS.name: self.table} if self.n_rows else {}


def result_of(numbers: pd.Series, texts: pd.Series) -> pd.Series:
    """Where a result is given both ways, only the text may say that the number is a bound."""
    return numbers.mask((numbers == "") | texts.str.match(BOUND + r"[\d.]+$"), texts)
