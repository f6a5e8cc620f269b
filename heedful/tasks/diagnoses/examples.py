"""Examples: a history of visits, and what is to be predicted from it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from heedful.features.privacy import count_patients
from heedful.features.splits import Part
from heedful.features.timeline import search_by_person
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Floats, Ints, Ragged, offsets_of, run_starts, sorted_set
from heedful.tables.epochs import DAY
from heedful.tables.mapped import blocks, blocks_by, stacked, taken
from heedful.tasks.diagnoses.cohort import Cohort


@dataclass(frozen=True)
class Examples:
    """Each is the history `visits[start:end]` and its answer. They are in order of patient."""

    patients: Ints
    starts: Ints
    ends: Ints
    times: Floats  # of the prediction, or of the visit that is predicted
    known_by: Floats  # the latest time of a measurement that counts
    labels: Vocabulary
    positives: Ragged
    asked: Ragged | None  # the outcomes whose value is known; None where every label's is

    def __len__(self) -> int:
        return len(self.patients)

    @property
    def latest(self) -> Ints:
        """Each one's last visit, or -1."""
        return np.where(self.ends > self.starts, self.ends - 1, -1)

    def take(self, rows: Ints) -> Examples:
        return stacked(self.take_block(rows[own]) for own in blocks(len(rows)))

    def take_block(self, rows: Ints) -> Examples:
        people = (self.patients[rows], self.starts[rows], self.ends[rows], self.times[rows], self.known_by[rows])
        return Examples(
            *people, self.labels, self.positives.take(rows), None if self.asked is None else self.asked.take(rows)
        )

    def patients_with(self, labels: Ragged) -> Ints:
        """How many patients have each label among these, which are `positives` or `asked`."""
        counts = np.zeros(len(self.labels), dtype=np.int64)
        for block in blocks_by(self.patients, len(labels.values) / max(1, len(self))):
            own = labels.take(np.arange(block.start, block.stop))
            counts += count_patients(own.values, self.patients[block][own.owners], len(self.labels))
        return counts

    @property
    def n_patients(self) -> int:
        return int(np.count_nonzero(np.bincount(self.patients)))

    def truth(self, labels: Vocabulary) -> Floats:
        """Examples x the given labels: 1, 0, or NaN where an outcome is not known. Meant for a batch."""
        return self.truth_in(np.arange(len(self)), labels.rows(self.labels), len(labels))

    def truth_in(self, rows: Ints, columns: Ints, n_columns: int) -> Floats:
        """For these rows. `columns` has each of the examples' labels' column, or -1."""
        truth = np.full((len(rows), n_columns + 1), 0 if self.asked is None else np.nan, dtype=np.float32)
        for value, labels in enumerate((self.asked, self.positives)):
            if labels is not None:
                own = labels.take(rows)
                truth[own.owners, columns[own.values]] = value
        return truth[:, :-1]


class CohortExamples(NamedTuple):
    cohort: Cohort
    examples: Examples
    training_visits: Ints  # the only ones that vocabularies and statistics may come from

    def with_visits_in_use(self) -> CohortExamples:
        """A stay's own visit is not in its history. If it is in no other, the network never learns its codes."""
        last = np.zeros(len(self.cohort.patient_ids), dtype=np.int64)
        np.maximum.at(last, self.examples.patients, self.examples.ends)
        visits = self.training_visits
        return self._replace(training_visits=visits[visits < last[self.cohort.patients[visits]]])

    def of_patients(self, patients: Ints, rows: Ints) -> CohortExamples:
        """A cohort of these patients alone, who are in ascending order, with these of their examples."""
        whole, cohort, examples = self.cohort, self.cohort.of_patients(patients), self.examples.take(rows)
        places, shifts = np.full(len(whole.patient_ids), -1), whole.first_visits[patients] - cohort.first_visits[:-1]
        places[patients] = np.arange(len(patients))
        owners = places[examples.patients]
        starts, ends = examples.starts - shifts[owners], examples.ends - shifts[owners]
        visits = Ragged.from_ranges(
            *(self.training_visits.searchsorted(whole.first_visits[patients + n]) for n in (0, 1))
        )
        return CohortExamples(
            cohort,
            replace(examples, patients=owners, starts=starts, ends=ends),
            self.training_visits[visits.values] - shifts[visits.owners],
        )

    def sample(self, share: float, parts: dict[Part, Ints]) -> tuple[CohortExamples, dict[Part, Ints]]:
        """That share of the patients, and the rows of each part that are theirs."""
        if share >= 1:
            return self, parts
        n_patients = math.ceil(share * len(self.cohort.patient_ids))
        n_examples = self.examples.patients.searchsorted(n_patients)
        own = {part: rows[: rows.searchsorted(n_examples)] for part, rows in parts.items()}
        return self.of_patients(np.arange(n_patients), np.arange(n_examples)), own


def visits_until(cohort: Cohort, patients: Ints, times: Floats) -> Ints:
    """Where each history ends, with the visits at that very time in it."""
    return search_by_person(cohort.patients, cohort.times, patients, times, "right")


def moments_of(cohort: Cohort) -> tuple[Ints, Floats]:
    """Each distinct patient and time."""
    firsts = stacked(own[sorted_set(run_starts(cohort.patients[own], cohort.times[own]))] for own in cohort.blocks())
    return taken(cohort.patients, firsts), taken(cohort.times, firsts)


def end_of_horizon(times: Floats, days: int) -> Floats:
    """The last moment of the calendar day that many days later."""
    return (times // DAY + days + 1) * DAY - 0.001


def next_visit_examples(cohort: Cohort, labels: Vocabulary, answers: Ragged) -> Examples:
    """A visit is predicted from what was known at the last strictly earlier one. Another at its own time was not."""

    def of_some(visits: Ints) -> Examples:
        ends, own = visits[run_starts(cohort.patients[visits], cohort.times[visits])], answers.take(visits)
        visits, ends = visits[own.lengths > 0], ends[own.lengths > 0]
        starts = cohort.first_visits[patients := cohort.patients[visits]]
        known_by = np.where(ends > starts, cohort.times[ends - 1], -np.inf)
        return Examples(
            patients, starts, ends, cohort.times[visits], known_by, labels, answers.take(visits).compact(), None
        )

    return stacked(map(of_some, cohort.blocks()))


def horizon_examples(
    cohort: Cohort, labels: Vocabulary, answers: Ragged, patients: Ints, times: Floats, days: int
) -> Examples:
    """A period without any diagnosis is an example too, or the scores would not be probabilities."""
    ends, lasts = (visits_until(cohort, patients, until) for until in (times, end_of_horizon(times, days)))
    visits = Ragged.from_ranges(ends, lasts)
    distinct, rows = np.unique(visits.values, return_inverse=True)
    found = replace(visits, values=rows).matrix(len(distinct)) @ answers.take(distinct).matrix(len(labels))
    found.sort_indices()
    positives = Ragged(found.indices.astype(np.int64), found.indptr.astype(np.int64))
    return Examples(patients, cohort.first_visits[patients], ends, times, times, labels, positives, None)


def outcomes_at(cohort: Cohort, names: list[str], patients: Ints, times: Floats, truth: Floats) -> Examples:
    """`truth` is examples x names, and NaN where it is not known. An example with none known is left out."""
    kept = ~np.isnan(truth).all(1)
    patients, times, truth = patients[kept], times[kept], truth[kept]
    positives, asked = (
        Ragged(holds.nonzero()[1], offsets_of(holds.sum(1))) for holds in (truth == 1, ~np.isnan(truth))
    )
    starts, ends = cohort.first_visits[patients], visits_until(cohort, patients, times)
    return Examples(patients, starts, ends, times, times, Vocabulary(names), positives, asked)


def with_whole_days(cohort: Cohort, examples: Examples) -> Examples:
    """For examples that have only dates: the day's visits count. Its timed measurements may have come later."""
    times = end_of_horizon(examples.times, 0)
    return replace(examples, times=times, ends=visits_until(cohort, examples.patients, times))
