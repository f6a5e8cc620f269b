"""What a model knows of each measurement's name, and how it reads a value. Tables and requests both come here."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from heedful.bundle import Contents
from heedful.ragged import Bools, Floats, Ints
from heedful.tables.epochs import DAY
from heedful.tasks.diagnoses.attributes import is_out_of_range
from heedful.tasks.diagnoses.measurements.results import Result, key_of
from heedful.tasks.diagnoses.measurements.units import Conversion, conversion

OTHER_UNIT = "in a unit that cannot be converted to the training data's"
IMPOSSIBLE = "impossibly far from the training data's values"
UNSEEN = "not a value that training saw often enough"


class Measure(BaseModel):
    name: str
    unit: str = ""
    knots: list[float] = []  # near quantiles, as an attribute's are
    categories: list[str] = []  # its text results, commonest first
    interval: float = 1  # the usual time from one value to the next
    is_dated: bool = False  # whether its values have a date but no time of day

    @cached_property
    def rows(self) -> dict[str, int]:
        return {key_of(category): row for row, category in enumerate(self.categories)}

    def ranks(self, numbers: Floats) -> Floats:
        """From 0 at the lowest knot to 1 at the highest."""
        return np.interp(numbers, self.knots, np.linspace(0, 1, len(self.knots)) if len(self.knots) > 1 else [0.5])

    def is_impossible(self, numbers: Floats) -> Bools:
        """Results such as troponin's span orders of magnitude, so a high one must be far out as a ratio too."""
        middle, high = self.knots[len(self.knots) // 2], self.knots[-1]
        may_be_high = (numbers > 0) & (numbers * middle <= 2 * high * high) & (self.knots[0] >= 0)
        return is_out_of_range(self.knots, numbers) & ~(may_be_high & (numbers > high))


class Values(NamedTuple):
    numbers: Floats  # in the model's unit; NaN for text and for one that is not used
    ranks: Floats
    categories: Ints  # -1 for a number and for one that is not used

    @property
    def is_usable(self) -> Bools:
        return ~np.isnan(self.ranks) | (self.categories >= 0)

    def take(self, rows: Ints | slice) -> Values:
        return Values(self.numbers[rows], self.ranks[rows], self.categories[rows])


class Column(NamedTuple):
    rows: Ints
    distinct: Sequence[Result]


def groups_of(keys: Ints) -> Iterator[tuple[int, Ints]]:
    """Each key but -1, with its positions."""
    order = keys.argsort(kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else ():
        if keys[own[0]] >= 0:
            yield int(keys[own[0]]), own


def converted(measure: Measure, numbers: Floats, units: Column) -> Floats:
    """NaN where a number's unit does not allow it."""
    present, rows = np.unique(units.rows, return_inverse=True)
    found = [conversion(measure.name, str(units.distinct[unit] or ""), measure.unit) for unit in present.tolist()]
    factors, offsets = np.array([own or Conversion(np.nan) for own in found]).reshape(-1, 2)[rows].T
    return numbers * factors + offsets


def cutoffs_of(times: Floats) -> Floats:
    """Each time, and its cutoff for values that have only a date. Those count once their day is over, unless the
    prediction has only a date too.
    """
    with np.errstate(invalid="ignore"):
        days = np.where(times % DAY == 0, times, (times + 0.002) // DAY * DAY - DAY)
    return np.column_stack([times, np.where(np.isfinite(times), days, times)])


class Measures:
    def __init__(self, measures: Sequence[Measure] = (), are_dates: bool = False) -> None:
        self.every, self.are_dates = list(measures), are_dates
        self.places = {key_of(measure.name): place for place, measure in enumerate(measures)}
        self.intervals = np.array([measure.interval for measure in measures])
        self.is_dated = np.array([*(measure.is_dated for measure in measures), False], dtype=np.int64)

    @classmethod
    def load(cls, contents: Contents) -> Measures:
        stored = contents.facts.get("measurements", [])
        return cls([Measure(**fields) for fields in stored], contents.facts.get("measurements_have_dates", False))

    def save(self, contents: Contents) -> None:
        contents.facts |= {
            "measurements": [measure.model_dump() for measure in self.every],
            "measurements_have_dates": self.are_dates,
        }

    def __len__(self) -> int:
        return len(self.every)

    def example(self) -> dict[str, list[dict[str, object]]]:
        """The commonest few, each with one value that is high or usual."""
        time = "2024-09-20" if self.are_dates else 1
        values = {m.name: m.knots[3 * len(m.knots) // 4] if m.knots else m.categories[0] for m in self.every[:6]}
        return {name: [{"time": time, "value": value}] for name, value in values.items()}

    def slots(self, names: Sequence[str]) -> Ints:
        """-1 for a name that the model does not use."""
        return np.array([self.places.get(key_of(name), -1) for name in names], dtype=np.int64)

    def read(self, slots: Ints, given: Floats, results: Column, units: Column) -> tuple[Values, dict[str, Bools]]:
        """`results` are needed only where `given` has no number. Also why each value with a slot is not used."""
        values = Values(np.full(len(slots), np.nan), np.full(len(slots), np.nan), np.full(len(slots), -1))
        faults = {reason: np.zeros(len(slots), dtype=bool) for reason in (OTHER_UNIT, IMPOSSIBLE)}
        for slot, own in groups_of(slots):
            measure, is_text = self.every[slot], np.isnan(given[own])
            if measure.categories:
                texts, rows = np.unique(results.rows[own[is_text]], return_inverse=True)
                found = [measure.rows.get(key_of(results.distinct[text]), -1) for text in texts.tolist()]
                values.categories[own[is_text]] = np.array(found, dtype=np.int64)[rows]
            if measure.knots:
                own = own[~is_text]
                numbers = converted(measure, given[own], units._replace(rows=units.rows[own]))
                faults[OTHER_UNIT][own], faults[IMPOSSIBLE][own] = np.isnan(numbers), measure.is_impossible(numbers)
                is_sound = ~faults[OTHER_UNIT][own] & ~faults[IMPOSSIBLE][own]
                values.numbers[own[is_sound]], values.ranks[own[is_sound]] = (
                    numbers[is_sound],
                    measure.ranks(numbers[is_sound]),
                )
        return values, faults | {UNSEEN: (slots >= 0) & ~values.is_usable & ~faults[OTHER_UNIT] & ~faults[IMPOSSIBLE]}
