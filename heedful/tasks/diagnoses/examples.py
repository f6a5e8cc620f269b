"""Examples: a history of visits, and what is to be predicted from it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from heedful.features.timeline import search_by_person
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Bools, Floats, Ints, Ragged, run_starts, sorted_set
from heedful.tables.epochs import DAY
from heedful.tasks.diagnoses.cohort import Cohort


@dataclass(frozen=True)
class Examples:
    """Each is the history `visits[start:end]` and its answer."""

    patients: Ints
    starts: Ints
    ends: Ints
    times: Floats  # of the prediction, or of the visit that is predicted
    labels: Vocabulary
    positives: Ragged
    asked: Ragged | None  # the outcomes whose value is known; None where every label's is

    def __len__(self) -> int:
        return len(self.patients)

    def take(self, rows: Ints) -> Examples:
        columns = (column[rows] for column in (self.patients, self.starts, self.ends))
        asked = None if self.asked is None else self.asked.take(rows)
        return Examples(
            next(columns), next(columns), next(columns), self.times[rows], self.labels, self.positives.take(rows), asked
        )

    def truth(self, labels: Vocabulary) -> Floats:
        """Examples x the given labels: 1, 0, or NaN where an outcome is not known. Meant for a batch."""
        return self.truth_in(labels.rows(self.labels), len(labels))

    def truth_in(self, columns: Ints, n_columns: int) -> Floats:
        """`columns` has each of these examples' labels' column, or -1."""
        truth = np.full((len(self), n_columns + 1), 0 if self.asked is None else np.nan, dtype=np.float32)
        if self.asked is not None:
            truth[self.asked.owners, columns[self.asked.values]] = 0
        truth[self.positives.owners, columns[self.positives.values]] = 1
        return truth[:, :-1]


class CohortExamples(NamedTuple):
    cohort: Cohort
    examples: Examples
    training_visits: Ints  # the only ones that vocabularies and statistics may come from


def visits_until(cohort: Cohort, patients: Ints, times: Floats) -> Ints:
    """Where each history ends, with the visits at that very time in it."""
    return search_by_person(cohort.patients, cohort.times, patients, times, "right")


def moments_of(cohort: Cohort) -> tuple[Ints, Floats]:
    """Each distinct patient and time."""
    firsts = sorted_set(run_starts(cohort.patients, cohort.times))
    return cohort.patients[firsts], cohort.times[firsts]


def end_of_horizon(times: Floats, days: int) -> Floats:
    """The last moment of the calendar day that many days later."""
    return (times // DAY + days + 1) * DAY - 0.001


def next_visit_examples(cohort: Cohort, labels: Vocabulary, answers: Ragged) -> Examples:
    """A visit is predicted from strictly earlier ones: another at the same time was not yet known."""
    starts, ends = cohort.first_visits[cohort.patients], run_starts(cohort.patients, cohort.times)
    visits = np.flatnonzero((ends > starts) & (answers.lengths > 0))
    return Examples(
        cohort.patients[visits], starts[visits], ends[visits], cohort.times[visits], labels, answers.take(visits), None
    )


def horizon_examples(
    cohort: Cohort, labels: Vocabulary, answers: Ragged, patients: Ints, times: Floats, days: int
) -> Examples:
    """A period without any diagnosis is an example too, or the scores would not be probabilities."""
    ends, lasts = (visits_until(cohort, patients, until) for until in (times, end_of_horizon(times, days)))
    found = Ragged.from_ranges(ends, lasts).matrix(len(answers)) @ answers.matrix(len(labels))
    found.sort_indices()
    positives = Ragged(found.indices.astype(np.int64), found.indptr.astype(np.int64))
    return Examples(patients, cohort.first_visits[patients], ends, times, labels, positives, None)


def one_outcome(cohort: Cohort, name: str, patients: Ints, times: Floats, values: Bools) -> Examples:
    ends, starts = visits_until(cohort, patients, times), cohort.first_visits[patients]
    asked = Ragged(np.zeros(len(patients), dtype=np.int64), np.arange(len(patients) + 1))
    examples = Examples(patients, starts, ends, times, Vocabulary([name]), asked.where(values), asked)
    return examples.take(np.flatnonzero(ends > starts))
