"""What the networks and the baselines see of a series: a few figures, each from 0 to 1."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from heedful.ragged import Floats, Ints, Ragged
from heedful.tasks.diagnoses.measurements.measures import Column, Measures, Values
from heedful.tasks.diagnoses.measurements.table import Measurements, Windows

OF_NUMBERS = ("latest", "recent", "mean", "first", "lowest", "highest", "spread", "change")
FIGURES = (*OF_NUMBERS, "age", "count")
MAX_CATEGORIES = 16
RECENT = 4  # a value this many usual intervals before the latest has a quarter of its weight
OLDEST, MOST = 1_000, 200  # intervals and values, beyond which more make no difference


class Summaries(NamedTuple):
    """T series, example after example."""

    examples: Ints
    slots: Ints
    figures: Floats  # T x FIGURES; NaN for those of numbers where a series has only text
    texts: Floats  # T x 2 MAX_CATEGORIES: whether the latest value is each category, and whether any is


@dataclass(frozen=True)
class Series:
    """Examples' series. Each has at least one value, and they are positions in `values` and `times`, oldest first."""

    examples: Ints
    slots: Ints
    positions: Ragged
    values: Values
    times: Floats

    @classmethod
    def of(cls, examples: Ints, slots: Ints, positions: Ragged, values: Values, times: Floats) -> Series:
        kept = positions.lengths.nonzero()[0]
        return cls(
            examples[kept],
            slots[kept],
            Ragged(positions.values, np.append(0, positions.offsets[kept + 1])),
            values,
            times,
        )

    def summaries(self, measures: Measures, visit_times: Floats) -> Summaries:
        """Ages count back from an example's latest value, or from its latest visit's time if that is later."""
        positions, intervals = self.positions, measures.intervals[self.slots]
        lasts = positions.values[positions.offsets[1:] - 1]
        now = visit_times.copy()
        np.fmax.at(now, self.examples, self.times[lasts])
        figures = np.full((len(lasts), len(FIGURES)), np.nan, dtype=np.float32)
        figures[:, -2] = np.log1p((now[self.examples] - self.times[lasts]) / intervals) / np.log1p(OLDEST)
        figures[:, -1] = np.log(positions.lengths) / np.log(MOST)
        is_text = (categories := self.values.categories[positions.values]) >= 0
        texts = np.zeros((len(lasts), 2, MAX_CATEGORIES), dtype=np.float32)
        texts[:, 0] = self.values.categories[lasts, None] == np.arange(MAX_CATEGORIES)
        texts[positions.owners[is_text], 1, categories[is_text]] = 1
        numbers = positions.where(~is_text)
        if len(own := numbers.lengths.nonzero()[0]):
            figures[own, :-2] = self.of_numbers(
                numbers.values, numbers.offsets[own], numbers.lengths[own], intervals[own]
            )
        return Summaries(self.examples, self.slots, figures.clip(0, 1), texts.reshape(-1, 2 * MAX_CATEGORIES))

    def of_numbers(self, positions: Ints, firsts: Ints, counts: Ints, intervals: Floats) -> Floats:
        ranks, times, lasts = self.values.ranks[positions], self.times[positions], firsts + counts - 1
        weights = (1 + (times[lasts].repeat(counts) - times) / (RECENT * intervals).repeat(counts)) ** -2
        totals, squares, weighted, total_weights = (
            np.add.reduceat(terms, firsts) for terms in (ranks, ranks * ranks, weights * ranks, weights)
        )
        latest, means = ranks[lasts], totals / counts
        lowest, highest = (end.reduceat(ranks, firsts) for end in (np.minimum, np.maximum))
        spread = 3 * np.sqrt(np.maximum(0, squares / counts - means * means))
        change = 0.5 + (latest - means) * counts / np.maximum(1, counts - 1)  # from the mean of the earlier ones
        return np.column_stack(
            [latest, weighted / total_weights, means, ranks[firsts], lowest, highest, spread, change]
        )


class ExampleSeries:
    """A table's measurements as one model reads them, with each example's windows."""

    def __init__(self, table: Measurements, measures: Measures, patients: Ints, cutoffs: Floats, window: int) -> None:
        self.table, self.measures, self.slots = table, measures, measures.slots(table.names)
        self.values, self.faults = measures.read(
            self.slots[table.name_rows], Column(table.result_rows, table.results), Column(table.unit_rows, table.units)
        )
        self.is_usable = self.values.is_usable
        windows = table.windows(patients, cutoffs, measures.is_dated[self.slots], window)
        usable_before = np.append(0, self.is_usable.cumsum())
        self.windows = Windows(
            *(column[usable_before[windows.ends] > usable_before[windows.starts]] for column in windows)
        )
        self.by_example = Ragged.from_owners(self.windows.examples, np.arange(len(self.windows.starts)), len(patients))

    def of(self, examples: Ints) -> Series:
        own = self.by_example.take(examples)
        starts, ends = self.windows.starts[own.values], self.windows.ends[own.values]
        positions = Ragged.from_ranges(starts, ends)
        slots = self.slots[self.table.name_rows[starts]]
        return Series(
            own.owners, slots, positions.where(self.is_usable[positions.values]), self.values, self.table.times
        )

    def n_unseen(self) -> int:
        """Usable values that lie in no example's window."""
        opened, closed = (np.bincount(ends, minlength=len(self.table) + 1) for ends in self.windows[1:])
        return int(np.sum(self.is_usable & ((opened - closed).cumsum()[:-1] == 0)))

    def entries(self, example: int) -> dict[str, list[dict[str, object]]]:
        own = self.by_example[example]
        return self.table.entries(self.windows.starts[own], self.windows.ends[own])
