"""An article's category, day of the week and hour."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from heedful.errors import RequestError
from heedful.explain.inputs import InputGroup, Inputs, Pointers
from heedful.features.privacy import MIN_PATIENTS, count_patients
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Floats, Ints, Ragged, objects
from heedful.tables.epochs import DAY
from heedful.tasks.documents.request import DocumentRequest
from heedful.tasks.moments import moment_at
from heedful.tasks.sentences.labels import Keyed, commonest_spellings
from heedful.tasks.sentences.table import Documents

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
HOURS_A_STEP, STEPS = 3, 8


class Fields(NamedTuple):
    """-1 where one is not known."""

    categories: Ints
    days: Ints
    hours: Ints  # in steps

    @classmethod
    def of(cls, categories: Ints, times: Floats) -> Fields:
        """In UTC. A time at midnight is taken for a date alone."""
        days, seconds = np.divmod(np.nan_to_num(times), DAY)
        weekdays, hours = np.where(np.isnan(times), -1, (days + 3) % 7), seconds // (3_600 * HOURS_A_STEP)
        return cls(categories, weekdays.astype(np.int64), np.where(seconds > 0, hours, -1).astype(np.int64))

    def take(self, rows: Ints) -> Fields:
        return Fields(*(column[rows] for column in self))

    def flags(self, n_categories: int) -> sparse.csr_array:
        sizes = zip(self, (n_categories, len(DAYS), STEPS), strict=True)
        return sparse.hstack([Ragged.singly(own).where(own >= 0).matrix(size) for own, size in sizes], "csr")

    def time_in_words(self, row: int) -> str:
        start = HOURS_A_STEP * self.hours[row]
        return f"on a {DAYS[self.days[row]]}" + f", from {start}:00 to {start + HOURS_A_STEP}:00" * bool(start >= 0)


class FieldInputs(NamedTuple):
    fields: Fields
    categories: InputGroup
    times: InputGroup


def common_categories(documents: Documents, rows: Ints) -> Keyed:
    every, own = Vocabulary.with_rows(commonest_spellings(documents.frame["category"].iloc[rows]))
    is_common = count_patients(own, documents.authors[rows], len(every)) >= MIN_PATIENTS
    return Keyed(filter(None, every.array[is_common]))


def read_fields(requests: Sequence[DocumentRequest], categories: Keyed | None, inputs: Inputs) -> FieldInputs:
    """Without categories, the model reads neither field."""

    def time_of(request: DocumentRequest) -> float:
        try:
            time, is_date = (np.nan, True) if request.time is None else moment_at(request.time, wants_dates=True)
        except RequestError as error:
            raise RequestError("/time", error.message) from None
        if not is_date:
            raise RequestError("/time", "Give a date or a timestamp, such as 2024-03-01T08:30.")
        return time

    is_read, groups = categories is not None, []
    times = np.array(inputs.each(time_of, requests, np.nan)) if is_read else np.full(len(requests), np.nan)
    fields = Fields.of((categories or Keyed([])).rows([request.category for request in requests]), times)
    for name, known in (("category", fields.categories), ("time", fields.days)):
        cases = np.flatnonzero([getattr(request, name) is not None for request in requests])
        pointers = Pointers.under("", cases, objects([name] * len(cases)))
        used = inputs.ignore(
            pointers, {f"not a {name if is_read else 'field'} that this model knows": known[cases] < 0}
        )
        groups.append(inputs.use(pointers.take(used)))
        if is_read and (name == "time" or len(categories or ())):
            inputs.tally(name, np.arange(len(requests)), cases[used])
    return FieldInputs(fields, *groups)
