"""The `measurements` table as flat arrays. Training, evaluation and table scoring all cut their series from these."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from heedful.features.timeline import search_by_person, window_starts
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Bools, Floats, Ints, Ragged, run_starts, sorted_set
from heedful.tables.dataset import Dataset
from heedful.tables.glossary import Column, Kind
from heedful.tables.numbers import Style, check_number_style, number_style
from heedful.tables.summary import Summary
from heedful.tables.table import Table, TableSpec
from heedful.tables.times import Moment, Times
from heedful.tasks.columns import glossary_of
from heedful.tasks.diagnoses.columns import COLUMNS
from heedful.tasks.diagnoses.measurements.results import Result, key_of, result_order, results_in
from heedful.tasks.diagnoses.settings import DiagnosisSettings

MAX_ROWS = 50_000_000
OWN_COLUMNS = {
    "name": Column(
        Kind.PROSE, synonyms=(r"(lab|test|item|component|obs(ervation)?)_?(name|label)?|label|parameter|variable",)
    ),
    "value": Column(Kind.VALUE, synonyms=(r"(lab_?)?result(_?value)?|value_?(num|as_?number)|numeric_?value",)),
    "unit": Column(
        Kind.VALUE,
        alias=r"units|(value_?)?uom|units?_?of_?measure(ment)?|(result|value)_?units?",
        lookalike=r"(lab|test|measure(ment)?|obs(ervation)?|ref(erence)?).*(units?|uom)|units?_.*|.*uom",
    ),
}
MEASUREMENTS = TableSpec(
    "measurements",
    ("patient_id", "time", "name", "value"),
    ("unit",),
    decisive=("unit",),
    numbers=("value",),
    max_rows=MAX_ROWS,
    weight=10,
    glossary=glossary_of(COLUMNS | OWN_COLUMNS),
)


def are_chosen(names: pd.Series, patterns: Sequence[str]) -> Bools:
    """By the setting `measurements`, in which * matches any part of a name, and -NAME leaves out."""
    taken, left = (
        [key_of(p.removeprefix("-")).replace("[", "[[]") for p in patterns if p.startswith("-") == minus]
        for minus in (False, True)
    )
    rows, distinct = pd.factorize(names)

    def matches(name: str, among: Iterable[str]) -> bool:
        return any(fnmatchcase(key_of(name), pattern) for pattern in among)

    return np.array([matches(name, taken or "*") and not matches(name, left) for name in distinct], dtype=bool)[rows]


def spellings_in(cells: pd.Series) -> tuple[list[str], Ints]:
    """Each name in its commonest spelling, and each row's."""
    rows, distinct = pd.factorize(cells)
    keys = pd.factorize(pd.Series(list(map(key_of, distinct)), dtype=str), sort=True)[0]
    found = pd.DataFrame({"key": keys, "rarity": -np.bincount(rows, minlength=len(keys)), "cell": distinct})
    return found.sort_values(["key", "rarity", "cell"]).drop_duplicates("key")["cell"].tolist(), keys[rows]


def with_pressures_apart(table: Table) -> tuple[Table, Ints]:
    """A blood pressure of 120/80 is two measurements. Also the row that each comes from."""
    is_pair = table["value"].str.fullmatch(r"\d{2,3} ?/ ?\d{2,3}").to_numpy(copy=True)
    is_pair[is_pair] = table["name"][is_pair].str.contains(r"(?i)pressure|\b(?:ni?|a)?bp\b")
    pairs = table.frame[is_pair]
    halves = (
        pairs.assign(name=pairs["name"] + suffix, value=pairs["value"].str.replace(other, "", regex=True))
        for suffix, other in ((" systolic", " ?/.*"), (" diastolic", ".*/ ?"))
    )
    rows = np.concatenate([np.flatnonzero(own) for own in (~is_pair, is_pair, is_pair)])
    return replace(table, frame=pd.concat([table.frame[~is_pair], *halves])), rows


class Windows(NamedTuple):
    """For each pair of an example and one of its patient's names, the rows that count."""

    examples: Ints
    starts: Ints
    ends: Ints


@dataclass(frozen=True)
class Measurements:
    """In order of patient, name and time. One patient's values of one name are a series."""

    names: list[str]
    results: list[Result]
    units: list[str]
    patients: Ints
    name_rows: Ints
    times: Floats
    result_rows: Ints
    unit_rows: Ints
    are_dates: bool

    @classmethod
    def of(cls, table: Table, patients: Ints, times: Times, style: Style) -> Measurements:
        """A row that is repeated counts once."""
        table, rows = with_pressures_apart(table)
        patients, times = patients[rows], times._replace(values=times.values[rows])
        (names, name_rows), (result_rows, cells) = spellings_in(table["name"]), table.distinct("value")
        numbers, distinct = pd.factorize(pd.Series(results_in(cells, style), dtype=object))
        results, result_rows = distinct.tolist(), numbers[result_rows]
        unit_rows, units = pd.factorize(table.frame.get("unit", pd.Series("", table.frame.index, dtype=str)), sort=True)
        columns = (patients, name_rows, times.values, result_rows, unit_rows)
        order = np.lexsort((unit_rows, result_order(results)[result_rows], times.values, name_rows, patients))
        order = order[sorted_set(run_starts(*(column[order] for column in columns)))]
        own: list[Any] = [column[order] for column in columns]
        return cls(names, results, units.tolist(), own[0], own[1], own[2], own[3], own[4], times.are_dates)

    @classmethod
    def none(cls) -> Measurements:
        rows = np.zeros(0, dtype=np.int64)
        return cls([], [], [], rows, rows, np.zeros(0), rows, rows, False)

    def __len__(self) -> int:
        return len(self.times)

    @cached_property
    def series(self) -> Ragged:
        firsts = sorted_set(run_starts(self.patients, self.name_rows))
        return Ragged(np.arange(len(self)), np.append(firsts, len(self)))

    def series_of(self, patients: Ints) -> Ragged:
        owners = self.patients[self.series.offsets[:-1]]
        return Ragged.from_ranges(owners.searchsorted(patients), owners.searchsorted(patients, "right"))

    def first_times(self, n_patients: int) -> Floats:
        times, firsts = np.full(n_patients, np.inf), self.series.offsets[:-1]
        np.minimum.at(times, self.patients[firsts], self.times[firsts])
        return times

    def windows(self, patients: Ints, cutoffs: Floats, is_dated: Ints, window: int) -> Windows:
        """The newest values that were known in time. `is_dated` says which of an example's cutoffs is a name's."""
        own = self.series_of(patients)
        examples, firsts = own.owners, self.series.offsets[own.values]
        until = cutoffs[examples, is_dated[self.name_rows[firsts]]]
        ends = search_by_person(self.series.owners, self.times, own.values, until, "right")
        return Windows(*(column[ends > firsts] for column in (examples, window_starts(firsts, ends, window), ends)))

    def entries(self, starts: Ints, ends: Ints) -> dict[str, list[Any]]:
        """As a request gives them."""
        entries = {}
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            columns = (column[start:end].tolist() for column in (self.times, self.result_rows, self.unit_rows))
            entries[self.names[self.name_rows[start]]] = [
                {"time": Moment(time, self.are_dates), "value": self.results[result], "unit": self.units[unit]}
                for time, result, unit in zip(*columns, strict=True)
            ]
        return entries


def measured_rows(dataset: Dataset, settings: DiagnosisSettings) -> tuple[Table, Times] | None:
    """The whole rows of the names that are in use, and their times."""
    summary, table = dataset.summary, dataset.tables.get(MEASUREMENTS.name)
    if not (table and settings.measurements):
        return None
    table = summary.drop_incomplete(table, "measurements", "patient_id", "name", "value")
    unchosen = ~are_chosen(table["name"], settings.measurements)
    table = summary.drop(table, unchosen, "measurements that the setting `measurements` does not name")
    return summary.timed(table, "measurements", settings.dates)


def measurements_in(table: Table, times: Times, patient_ids: Vocabulary, summary: Summary) -> Measurements:
    check_number_style(style := number_style(table.distinct("value")[1]), f"{table.origin}: 'value'")
    measurements = Measurements.of(table, patient_ids.rows(table["patient_id"]), times, style)
    summary.count("distinct measured values", len(measurements))
    return measurements
