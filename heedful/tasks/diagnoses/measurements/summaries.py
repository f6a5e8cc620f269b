"""What the networks and the baselines see of a series: a few figures, each from 0 to 1."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from heedful.ragged import Bools, Floats, Ints, Ragged
from heedful.tables.mapped import blocks, stacked
from heedful.tasks.diagnoses.measurements.measures import Column, Measures, Values, cutoffs_of
from heedful.tasks.diagnoses.measurements.table import Measurements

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


class ReadResults(NamedTuple):
    values: Values
    faults: dict[str, Bools]
    is_usable: Bools


class ExampleWindows(NamedTuple):
    name_rows: Ragged  # each example's
    starts: Ints
    ends: Ints


class ExampleSeries:
    """A table's measurements as one model reads them, with each example's windows."""

    def __init__(self, table: Measurements, measures: Measures, patients: Ints, known_by: Floats, window: int) -> None:
        self.table, self.measures, self.slots = table, measures, measures.slots(table.names)
        self.values, self.faults, self.is_usable = stacked(map(self.read, blocks(len(table.results.numbers))))
        unusable = stacked(np.flatnonzero(self.are_unusable(span)) + span.start for span in table.spans())

        def windows_of(own: slice) -> ExampleWindows:
            found = table.windows(patients[own], cutoffs_of(known_by[own]), measures.is_dated[self.slots], window)
            n_unusable = unusable.searchsorted(found.ends) - unusable.searchsorted(found.starts)
            found = found.where((self.slots[found.name_rows] >= 0) & (n_unusable < found.ends - found.starts))
            return ExampleWindows(Ragged.from_owners(found.examples, found.name_rows, len(patients[own])), *found[2:])

        self.by_example, self.starts, self.ends = stacked(map(windows_of, blocks(len(patients), len(table.names))))

    def read(self, block: slice) -> ReadResults:
        table, (name_rows, numbers, text_rows, unit_rows) = self.table, self.table.results.take(block)
        values, faults = self.measures.read(
            self.slots[name_rows], numbers, Column(text_rows, table.texts), Column(unit_rows, table.units)
        )
        return ReadResults(values, faults, values.is_usable)

    def are_unusable(self, span: slice) -> Bools:
        """Of the names that the model uses."""
        rows = self.table.series.values[span]
        return ~self.is_usable[rows] & (self.slots[self.table.results.name_rows[rows]] >= 0)

    def of(self, examples: Ints) -> Series:
        own, table = self.by_example.positions(examples), self.table
        positions = Ragged.from_ranges(self.starts[own.values], self.ends[own.values])
        positions = positions.where(self.is_usable[table.series.values[positions.values]])
        return Series(
            own.owners,
            self.slots[self.by_example.values[own.values]],
            Ragged(np.arange(len(positions.values)), positions.offsets),
            self.values.take(table.series.values[positions.values]),
            table.times[positions.values],
        )

    def in_blocks(self) -> Iterator[Ints]:
        """The examples, as many at a time as `of` has memory for."""
        n_examples, n_values = len(self.by_example), self.ends.sum() - self.starts.sum()
        return (np.arange(own.start, own.stop) for own in blocks(n_examples, n_values / max(1, n_examples)))

    def left_out(self) -> tuple[Counter[str], int]:
        """How many values have each fault, and how many usable ones lie in no window. Examples go by patient."""
        faults, n_unseen = Counter[str](), 0
        for span in self.table.spans():
            rows, own = self.table.series.values[span], slice(*self.starts.searchsorted([span.start, span.stop]))
            faults.update({reason: int(holds[rows].sum()) for reason, holds in self.faults.items()})
            opened, closed = (
                np.bincount(x[own] - span.start, minlength=len(rows) + 1) for x in (self.starts, self.ends)
            )
            n_unseen += int(np.sum(self.is_usable[rows] & ((opened - closed).cumsum()[:-1] == 0)))
        return faults, n_unseen

    def entries(self, example: int) -> dict[str, list[dict[str, object]]]:
        own = slice(*self.by_example.offsets[example : example + 2])
        return self.table.entries(self.by_example.values[own], self.starts[own], self.ends[own])
