"""Patients' visits as flat arrays."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.privacy import count_patients
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Floats, Ints, Ragged
from heedful.tables.epochs import DAY
from heedful.tables.mapped import blocks, blocks_by, stacked, taken
from heedful.tables.times import Moment
from heedful.tasks.diagnoses.attribute_columns import AttributeColumn
from heedful.tasks.diagnoses.measurements.table import Measurements
from heedful.tasks.diagnoses.request import Visit
from heedful.tasks.diagnoses.spelling import CodeLetters

# De-identified data such as MIMIC moves each patient's dates, by their own amount, to beyond this.
SHIFTED_BEYOND = datetime(2090, 1, 1, tzinfo=UTC).timestamp()


@dataclass(frozen=True)
class Visits:
    """In order of patient and time. Training, evaluation and table scoring all cut their histories from these."""

    codes: Vocabulary
    visits: Ragged  # each visit's codes
    patients: Ints  # each visit's patient
    times: Floats
    times_are_dates: bool
    attributes: dict[str, AttributeColumn]

    def entries(self, start: int, end: int) -> list[Visit]:
        """As a request gives them."""
        offsets = (self.visits.offsets[start : end + 1] - self.visits.offsets[start]).tolist()
        codes = self.codes.array[self.visits.values[self.visits.offsets[start] : self.visits.offsets[end]]].tolist()
        entries: list[Any] = [
            {"codes": codes[first:last], "time": Moment(time, self.times_are_dates) if time > -np.inf else None}
            for first, last, time in zip(offsets, offsets[1:], self.times[start:end].tolist(), strict=False)
        ]
        for name, column in self.attributes.items():
            for entry, value in zip(entries, column.values[start:end].tolist(), strict=True):
                if not math.isnan(value):
                    shown = value if column.categories is None else column.categories[int(value)]
                    entry.setdefault("attributes", {})[name] = shown
        return entries


@dataclass(frozen=True)
class Cohort(Visits):
    """With what training and evaluation need besides. A large one's arrays are memory-mapped, and the order of its
    patients is then random, so that the first of them are a fair sample.
    """

    patient_ids: Vocabulary
    systems: list[str]
    columns: list[str]  # of the visits table
    outcomes: AttributeColumn | None  # each visit's, where a column of `visits` holds them: 0 or 1, or its class
    subgroups: pd.DataFrame  # a row for each patient
    parts: Ints | None  # each patient's, where a column gives the split
    code_letters: CodeLetters | None
    invalid_codes: Ints  # how many each visit had besides
    measurements: Measurements

    @cached_property
    def first_visits(self) -> Ints:
        return self.patients.searchsorted(np.arange(len(self.patient_ids) + 1))

    @property
    def history_starts(self) -> Ints:
        """The first visit of each patient who has any."""
        return self.first_visits[:-1][np.diff(self.first_visits) > 0]

    @property
    def has_shifted_dates(self) -> bool:
        times = self.times if len(self.times) else self.measurements.times
        return self.times_are_dates and bool(np.median(times[next(blocks(len(times)))]) > SHIFTED_BEYOND)

    @property
    def has_times_of_day(self) -> bool:
        """Of visits."""
        return self.times_are_dates and any((self.times[own] % DAY).any() for own in blocks(len(self.times)))

    def require_dates(self, setting: str) -> None:
        if not self.times_are_dates:
            raise UserError(
                f"{setting} counts days, so the visits' `time` must hold dates, and it holds numbers. "
                "If those count seconds or days, say which with --set dates."
            )

    def blocks(self, visits: Ints | None = None) -> Iterator[Ints]:
        """These visits, or all, some whole patients' at a time. They are in ascending order."""
        for own in blocks_by(self.patients, len(self.visits.values) / max(1, len(self.visits)), visits):
            yield np.arange(own.start, own.stop) if visits is None else visits[own]

    @cached_property
    def code_counts(self) -> Ints:
        rows = self.visits.values
        return np.sum([np.bincount(rows[own], minlength=len(self.codes)) for own in blocks(len(rows))], axis=0)

    def patients_with_codes(self, visits: Ints) -> Ints:
        """How many patients have each code in these visits."""
        counts = np.zeros(len(self.codes), dtype=np.int64)
        for rows in self.blocks(visits):
            own = self.visits.take(rows)
            counts += count_patients(own.values, self.patients[rows][own.owners], len(self.codes))
        return counts

    def visit_labels(self, code_labels: Ints) -> Ragged:
        parts = map(self.visits.take, self.blocks())
        return stacked(Ragged.from_pairs(own.owners, code_labels[own.values], len(own)) for own in parts)

    def of_patients(self, patients: Ints) -> Cohort:
        """These are in ascending order, and are numbered afresh."""
        visits = Ragged.from_ranges(self.first_visits[patients], self.first_visits[patients + 1])

        def of_visits(column: AttributeColumn) -> AttributeColumn:
            return replace(column, values=taken(column.values, visits.values))

        return replace(
            self,
            visits=taken(self.visits, visits.values),
            patients=visits.owners,
            times=taken(self.times, visits.values),
            attributes={name: of_visits(column) for name, column in self.attributes.items()},
            patient_ids=Vocabulary(map(self.patient_ids.ids.__getitem__, patients.tolist())),
            outcomes=self.outcomes and of_visits(self.outcomes),
            subgroups=self.subgroups.iloc[patients].reset_index(drop=True),
            parts=None if self.parts is None else self.parts[patients],
            invalid_codes=taken(self.invalid_codes, visits.values),
            measurements=self.measurements.of_patients(patients),
        )
