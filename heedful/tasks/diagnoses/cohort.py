"""Patients' visits as flat arrays, and the examples that are cut from them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.dataset import Dataset
from heedful.features.icd import built_in_catalogue
from heedful.features.ragged import Floats, Ints, Ragged, offsets_of, run_starts
from heedful.features.splits import content_hash
from heedful.features.table import Table, TableSpec
from heedful.features.timeline import search_by_person
from heedful.features.times import DAY, read_times
from heedful.features.vocabulary import Vocabulary
from heedful.tasks.diagnoses.codebook import Codebook, LabelKind
from heedful.tasks.diagnoses.coding import with_code_ids
from heedful.tasks.diagnoses.request import DiagnosisRequest, Visit
from heedful.tasks.diagnoses.settings import DiagnosisSettings
from heedful.tasks.diagnoses.subgroups import read_subgroups

VISITS = TableSpec("visits", ("patient_id", "time", "code"), ("visit_id", "system"))


@dataclass(frozen=True)
class Cohort:
    """Visits in order of patient and time."""

    patient_ids: Vocabulary
    codes: Vocabulary
    systems: list[str]
    visits: Ragged  # each visit's codes
    patients: Ints  # each visit's patient
    times: Floats
    times_are_dates: bool
    subgroups: pd.DataFrame  # a row for each patient

    @property
    def first_visits(self) -> Ints:
        return offsets_of(np.bincount(self.patients))

    def request(self, visits: Iterable[int], **fields: Any) -> DiagnosisRequest:
        """Built unchecked, since a request's limits do not bind a table."""
        codes = ([self.codes[row] for row in self.visits[visit].tolist()] for visit in visits)
        history = [Visit.model_construct(codes=own, time=None, system=None) for own in codes]
        return DiagnosisRequest.model_construct(history=history, recent=[], without=[], exclude=[], **fields)

    def visit_labels(self, code_labels: Ints) -> Ragged:
        return Ragged.from_pairs(self.visits.owners, code_labels[self.visits.values], len(self.visits))


@dataclass(frozen=True)
class Examples:
    """Each is the history `visits[start:end]` and its answer."""

    patients: Ints
    starts: Ints
    ends: Ints
    labels: Vocabulary
    positives: Ragged
    asked: Ragged | None  # the outcomes whose value is known; None where every label's is

    def __len__(self) -> int:
        return len(self.patients)

    def take(self, rows: Ints) -> Examples:
        asked = None if self.asked is None else self.asked.take(rows)
        return Examples(
            self.patients[rows], self.starts[rows], self.ends[rows], self.labels, self.positives.take(rows), asked
        )

    def truth(self, labels: Vocabulary) -> Floats:
        """Examples x the given labels: 1, 0, or NaN where an outcome is not known. Meant for a batch."""
        columns = labels.rows(self.labels)
        truth = np.full((len(self), len(labels) + 1), 0 if self.asked is None else np.nan, dtype=np.float32)
        if self.asked is not None:
            truth[self.asked.owners, columns[self.asked.values]] = 0
        truth[self.positives.owners, columns[self.positives.values]] = 1
        return truth[:, :-1]


def read_cohort(dataset: Dataset, settings: DiagnosisSettings) -> Cohort:
    summary = dataset.summary
    table = summary.drop_incomplete(dataset.tables["visits"], "visits", "patient_id", "time", "code")
    table = with_code_ids(table, settings.system, built_in_catalogue(), summary)
    times = read_times(table, "time", settings.dates)
    patient_ids, codes = Vocabulary.of(table["patient_id"]), Vocabulary.of(table["code"])
    rows = pd.DataFrame({"patient": patient_ids.rows(table["patient_id"]), "time": times.values})
    if table.has("visit_id"):
        has_id = (table["visit_id"] != "").to_numpy()
        rows["key"] = np.where(has_id, pd.factorize(table["visit_id"])[0], -1 - pd.factorize(times.values)[0])
    groups = rows.groupby(["patient", "key" if "key" in rows else "time"], sort=False)
    # A visit's codes were all known only at its last time.
    heads = groups.agg(whose=("patient", "first"), when=("time", "max"))
    visits = Ragged.from_pairs(groups.ngroup().to_numpy(), codes.rows(table["code"]), len(heads))
    hashes = np.add.reduceat(content_hash(pd.Series(codes.ids))[visits.values], visits.offsets[:-1])
    patients, when = heads["whose"].to_numpy(), heads["when"].to_numpy()
    order = np.lexsort((hashes, when, patients))

    summary.count("patients", len(patient_ids))
    summary.count("patients with one visit", (np.bincount(patients) == 1).sum())
    summary.count("visits", len(visits))
    summary.count("distinct codes", len(codes))
    summary.leave_out("visits rows that repeat a code of their visit", len(table) - len(visits.values))
    systems = sorted(table["system"].unique())
    return Cohort(
        patient_ids,
        codes,
        systems,
        visits.take(order),
        patients[order],
        when[order],
        times.are_dates,
        read_subgroups(dataset, patient_ids),
    )


def cut_examples(cohort: Cohort, dataset: Dataset, codebook: Codebook, settings: DiagnosisSettings) -> Examples:
    assert settings.labels is not None
    if settings.labels == "outcomes":
        return outcome_examples(cohort, dataset, settings)
    return next_visit_examples(cohort, codebook, settings.labels)


def next_visit_examples(cohort: Cohort, codebook: Codebook, kind: LabelKind) -> Examples:
    """A visit is predicted from strictly earlier ones: another at the same time was not yet known."""
    code_labels = [codebook.label(code, kind) for code in cohort.codes]
    labels = Vocabulary.of(filter(None, code_labels))
    answers = cohort.visit_labels(labels.rows(code_labels))
    starts, ends = cohort.first_visits[cohort.patients], run_starts(cohort.patients, cohort.times)
    visits = np.flatnonzero((ends > starts) & (answers.lengths > 0))
    return Examples(cohort.patients[visits], starts[visits], ends[visits], labels, answers.take(visits), None)


def outcome_examples(cohort: Cohort, dataset: Dataset, settings: DiagnosisSettings) -> Examples:
    summary = dataset.summary
    table = dataset.require("outcomes", "labels=outcomes needs an outcomes table: patient_id, time, outcome and value.")
    table = summary.drop_incomplete(table, "outcomes", "patient_id", "time", "outcome", "value")
    table = summary.drop(table, cohort.patient_ids.rows(table["patient_id"]) < 0, "outcomes of patients with no visit")
    times, are_dates = read_times(table, "time", settings.dates)
    if are_dates != cohort.times_are_dates:
        raise UserError(f"{table.origin}: 'time' must hold dates if the visits' does, and numbers if theirs does.")
    if are_dates and not (times % DAY).any() and (cohort.times % DAY).any():
        summary.notes.append("Outcomes have dates and visits have times of day, so an outcome's whole day counts.")
        times = times + DAY - 0.001
    labels = outcome_names(table)
    rows = pd.DataFrame(
        {
            "patient": cohort.patient_ids.rows(table["patient_id"]),
            "time": times,
            "label": labels.rows(table["outcome"]),
            "value": table.flags("value"),
        }
    )
    contradicts = rows.duplicated(["patient", "time", "label"]) & ~rows.duplicated()
    table.refuse(contradicts, "value", "contradicts an earlier row for the same patient, time and outcome.")
    rows["end"] = search_by_person(cohort.patients, cohort.times, rows["patient"].to_numpy(), times, "right")
    too_early = rows["end"].to_numpy() == cohort.first_visits[rows["patient"]]
    summary.drop(table, too_early, "outcomes from before the patient's first visit")
    rows = rows[~too_early]
    groups = rows.groupby(["patient", "time"])
    example, label, heads = groups.ngroup().to_numpy(), rows["label"].to_numpy(), groups["end"].first().reset_index()
    patients = heads["patient"].to_numpy()
    positives = Ragged.from_pairs(example, np.where(rows["value"], label, -1), len(heads))
    asked = Ragged.from_pairs(example, label, len(heads))
    return Examples(patients, cohort.first_visits[patients], heads["end"].to_numpy(), labels, positives, asked)


def outcome_names(table: Table) -> Vocabulary:
    """Two spellings of one name would be learnt, in silence, as two outcomes."""
    names = Vocabulary.of(table["outcome"])
    spellings: dict[str, str] = {}
    for name in names:
        key = re.sub(r"[\s_.-]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()
        if (other := spellings.setdefault(key, name)) != name:
            table.refuse(table["outcome"] == name, "outcome", f"is spelt both '{other}' and '{name}'. Choose one.")
    return names
