"""The `measurements` table as flat arrays. Training, evaluation and table scoring all cut their series from these."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from heedful.features.timeline import search_within, window_starts
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Bools, Floats, Ints, Ragged, run_starts, sorted_set
from heedful.tables.glossary import Column, Kind
from heedful.tables.mapped import blocks, blocks_by, stacked, taken
from heedful.tables.numbers import Style
from heedful.tables.table import Table, TableSpec
from heedful.tables.times import Moment, Times
from heedful.tasks.columns import glossary_of
from heedful.tasks.diagnoses.columns import COLUMNS
from heedful.tasks.diagnoses.measurements.results import key_of, numbers_in, result_order, results_in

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
    grouped_by="patient_id",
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


def spellings_in(cells: pd.Series, weights: Ints | None = None) -> tuple[list[str], Ints]:
    """Each name in its commonest spelling, and each row's."""
    rows, distinct = pd.factorize(cells)
    keys = pd.factorize(pd.Series(list(map(key_of, distinct)), dtype=str), sort=True)[0]
    found = pd.DataFrame({"key": keys, "rarity": -np.bincount(rows, weights, len(keys)), "cell": distinct})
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
    return replace(table, frame=pd.concat([table.where(~is_pair).frame, *halves])), rows


class Windows(NamedTuple):
    """For each pair of an example and one of its patient's series, the positions that count."""

    examples: Ints
    name_rows: Ints
    starts: Ints
    ends: Ints

    def where(self, keep: Bools) -> Windows:
        return Windows(*(column[keep] for column in self))


class Results(NamedTuple):
    """Distinct results, each with its name and unit. They are far fewer than the rows, and a model reads each once."""

    name_rows: Ints
    numbers: Floats  # a bound's limit, and NaN for other text
    text_rows: Ints  # -1 for a plain number
    unit_rows: Ints

    def take(self, rows: Ints | slice) -> Results:
        return Results(self.name_rows[rows], self.numbers[rows], self.text_rows[rows], self.unit_rows[rows])


@dataclass(frozen=True)
class Measurements:
    """One patient's values of one name are a series. The series are in order of patient and name."""

    names: list[str]
    texts: list[str]
    units: list[str]
    results: Results
    patients: Ints  # each series'
    name_rows: Ints
    series: Ragged  # rows of `results`, oldest first
    times: Floats  # of each of those
    are_dates: bool

    @classmethod
    def of(cls, table: Table, patients: Ints, times: Times, style: Style) -> Measurements:
        """A row that is repeated counts once."""
        table, rows = with_pressures_apart(table)
        patients, moments = patients[rows], times.values[rows]
        (names, name_rows), (cell_rows, cells) = spellings_in(table["name"]), table.distinct("value")
        value_rows, values = pd.factorize(pd.Series(results_in(cells, style), dtype=object))
        values, ranks = np.asarray(values), result_order(values.tolist())
        values, value_rows = values[ranks.argsort()], ranks[value_rows][cell_rows]
        unit_rows, units = pd.factorize(table.frame.get("unit", pd.Series("", table.frame.index, dtype=str)), sort=True)
        sizes = [max(1, len(own)) for own in (names, values, units)]
        result_rows, keys = pd.factorize(np.ravel_multi_index((name_rows, value_rows, unit_rows), sizes), sort=True)
        order = np.lexsort((result_rows, moments, name_rows, patients))
        order = order[sorted_set(run_starts(*(column[order] for column in (patients, moments, result_rows))))]
        firsts = sorted_set(run_starts(patients[order], name_rows[order]))
        named, valued, united = np.unravel_index(keys, sizes)
        is_text = np.array([isinstance(value, str) for value in values], dtype=bool)
        text_rows = np.where(is_text, is_text.cumsum() - 1, -1)
        return cls(
            names,
            values[is_text].tolist(),
            units.tolist(),
            Results(named, numbers_in(values.tolist())[valued], text_rows[valued], united),
            patients[order[firsts]],
            name_rows[order[firsts]],
            Ragged(result_rows[order], np.append(firsts, len(order))),
            moments[order],
            times.are_dates,
        )

    @classmethod
    def none(cls) -> Measurements:
        rows, numbers = np.zeros(0, dtype=np.int64), np.zeros(0)
        return cls([], [], [], Results(rows, numbers, rows, rows), rows, rows, Ragged.empty(0), numbers, False)

    def __len__(self) -> int:
        return len(self.times)

    def series_of(self, patients: Ints) -> Ragged:
        return Ragged.from_ranges(self.patients.searchsorted(patients), self.patients.searchsorted(patients, "right"))

    def of_patients(self, patients: Ints) -> Measurements:
        """These are in ascending order, and are numbered afresh."""

        def of_some(block: slice) -> Measurements:
            own = self.series_of(patients[block])
            positions = self.series.positions(own.values)
            columns = {"patients": own.owners + block.start, "name_rows": self.name_rows[own.values]}
            series, times = positions.mapped(self.series.values), self.times[positions.values]
            return replace(self, results=self.results.take(slice(0)), series=series, times=times, **columns)

        return replace(stacked(map(of_some, blocks(len(patients), self.values_a_patient))), results=self.results)

    @property
    def values_a_patient(self) -> float:
        return len(self) / (1 + self.patients.max(initial=0))

    def spans(self) -> Iterator[slice]:
        """Blocks of positions, each with all the values of some patients."""
        for block in blocks_by(self.patients, len(self) / max(1, len(self.patients))):
            yield slice(self.series.offsets[block.start], self.series.offsets[block.stop])

    def first_times(self, n_patients: int) -> Floats:
        times = np.full(n_patients, np.inf)
        np.minimum.at(times, self.patients, taken(self.times, self.series.offsets[:-1]))
        return times

    def last_times(self, n_patients: int) -> Floats:
        times = np.full(n_patients, -np.inf)
        np.maximum.at(times, self.patients, taken(self.times, self.series.offsets[1:] - 1))
        return times

    def windows(self, patients: Ints, cutoffs: Floats, is_dated: Ints, window: int) -> Windows:
        """The newest values that were known in time. `is_dated` says which of an example's cutoffs is a name's."""
        own = self.series_of(patients)
        examples, name_rows, firsts = own.owners, self.name_rows[own.values], self.series.offsets[own.values]
        until = cutoffs[examples, is_dated[name_rows]]
        ends = search_within(self.times, firsts, self.series.offsets[own.values + 1], until, "right")
        return Windows(examples, name_rows, window_starts(firsts, ends, window), ends).where(ends > firsts)

    def entries(self, name_rows: Ints, starts: Ints, ends: Ints) -> dict[str, list[Any]]:
        """As a request gives them."""
        positions = Ragged.from_ranges(starts, ends)
        columns = (self.times[positions.values], *self.results.take(self.series.values[positions.values])[1:])
        entries = [
            {
                "time": Moment(time, self.are_dates),
                "value": number if text < 0 else self.texts[text],
                "unit": self.units[unit],
            }
            for time, number, text, unit in zip(*(column.tolist() for column in columns), strict=True)
        ]
        spans = pairwise(positions.offsets.tolist())
        return {self.names[row]: entries[start:end] for row, (start, end) in zip(name_rows, spans, strict=True)}


class MeasuredParts:
    """Joins the measurements of parts of the patients, each of which has names, texts and units of its own."""

    def __init__(self) -> None:
        self.names, self.texts, self.units, self.counts = list[str](), list[str](), list[str](), list[Ints]()
        self.n_results = 0

    def shifted(self, part: Measurements) -> Measurements:
        """To follow the earlier parts."""
        name_rows, numbers, text_rows, unit_rows = part.results
        text_rows = np.where(text_rows < 0, -1, text_rows + len(self.texts))
        results = Results(name_rows + len(self.names), numbers, text_rows, unit_rows + len(self.units))
        series = replace(part.series, values=part.series.values + self.n_results)
        shifted = replace(part, results=results, name_rows=part.name_rows + len(self.names), series=series)
        self.counts.append(np.bincount(part.name_rows, part.series.lengths, len(part.names)))
        self.n_results += len(numbers)
        for every, own in ((self.names, part.names), (self.texts, part.texts), (self.units, part.units)):
            every += own
        return shifted

    def joined(self, whole: Measurements) -> Measurements:
        """`whole` has the shifted parts, end to end."""
        names, name_rows = spellings_in(pd.Series(self.names, dtype=str), np.concatenate(self.counts))
        units, unit_rows = Vocabulary.with_rows(pd.Series(self.units, dtype=str))
        results = whole.results._replace(
            name_rows=taken(name_rows, whole.results.name_rows), unit_rows=taken(unit_rows, whole.results.unit_rows)
        )
        named = taken(name_rows, whole.name_rows)
        return replace(whole, names=names, texts=self.texts, units=units.ids, results=results, name_rows=named)
