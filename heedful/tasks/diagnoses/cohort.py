"""Patients' visits as flat arrays."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.icd import built_in_catalogue
from heedful.features.limits import MAX_VISITS_A_PATIENT, check_histories
from heedful.features.privacy import count_patients
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Bools, Floats, Ints, Ragged, offsets_of, sorted_set
from heedful.tables.dataset import Dataset
from heedful.tables.epochs import DAY
from heedful.tables.table import MISSING, Table
from heedful.tables.times import Moment, Times
from heedful.tasks.diagnoses.attribute_choice import chosen_kinds, other_columns
from heedful.tasks.diagnoses.attribute_columns import AttributeColumn, by_visit, read_column
from heedful.tasks.diagnoses.codebook import Codebook
from heedful.tasks.diagnoses.coding import with_code_ids
from heedful.tasks.diagnoses.histories import visit_order
from heedful.tasks.diagnoses.measurements.table import Measurements, measured_rows, measurements_in
from heedful.tasks.diagnoses.outcome_columns import outcome_column
from heedful.tasks.diagnoses.request import Visit
from heedful.tasks.diagnoses.settings import DiagnosisSettings
from heedful.tasks.diagnoses.spelling import CodeLetters, Spelling
from heedful.tasks.diagnoses.subgroups import read_subgroups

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
    """With what training and evaluation need besides."""

    patient_ids: Vocabulary
    systems: list[str]
    outcomes: AttributeColumn | None  # each visit's, where a column of `visits` holds them: 0 or 1, or its class
    subgroups: pd.DataFrame  # a row for each patient
    code_letters: CodeLetters | None
    invalid_codes: Ints  # how many each visit had besides
    measurements: Measurements

    @property
    def first_visits(self) -> Ints:
        return offsets_of(np.bincount(self.patients, minlength=len(self.patient_ids)))

    @property
    def has_shifted_dates(self) -> bool:
        times = self.times if len(self.times) else self.measurements.times
        return self.times_are_dates and bool(np.median(times) > SHIFTED_BEYOND)

    @property
    def has_times_of_day(self) -> bool:
        """Of visits."""
        return self.times_are_dates and bool((self.times % DAY).any())

    def require_dates(self, setting: str) -> None:
        if not self.times_are_dates:
            raise UserError(
                f"{setting} counts days, so the visits' `time` must hold dates, and it holds numbers. "
                "If those count seconds or days, say which with --set dates."
            )

    def patients_with_codes(self, visits: Ints) -> Ints:
        """How many patients have each code in these visits."""
        own = self.visits.take(visits)
        return count_patients(own.values, self.patients[visits][own.owners], len(self.codes))

    def visit_labels(self, code_labels: Ints) -> Ragged:
        return Ragged.from_pairs(self.visits.owners, code_labels[self.visits.values], len(self.visits))


def read_cohort(dataset: Dataset, settings: DiagnosisSettings, trained: Codebook | None = None) -> Cohort:
    """With a trained model's codebook, codes and attributes are read as that model reads them."""
    summary, measured = dataset.summary, measured_rows(dataset, settings)
    table = dataset.tables.get("visits") if settings.visits else None
    described = [*settings.attribute_kinds, *(other_columns(table, settings) if table else ()), settings.outcome_column]
    if measured and not (table and (table.has("code") or has_any(table, described).any())):
        return measured_cohort(dataset, *measured, settings)
    table = dataset.require("visits", "There is nothing to predict from: no visit, and no measurement that is in use.")
    table = replace(table, frame=table.frame.assign(code=table.frame.get("code", "")))
    table = summary.drop_incomplete(table, "visits", "patient_id")
    table = summary.drop(table, (table["code"] == "") & ~has_any(table, described), "visits rows with no code")
    table, times = summary.timed(table, "visits", settings.dates)
    spelling, was_coded = Spelling(settings, trained.systems if trained else ()), table["code"] != ""
    table = with_code_ids(table, settings.system, spelling, built_in_catalogue(), summary)
    # A row with an invalid code still bears on the time of its visit, as it does in scoring.
    is_kept = in_visit_with(table, times.values, ((table["code"] != "") | has_any(table, described)).to_numpy())
    if not is_kept.any():
        raise UserError(f"{table.origin} has no row with a valid code. Check `system` and --column.")
    table, times, was_coded = table.where(is_kept), times._replace(values=times.values[is_kept]), was_coded[is_kept]
    patient_ids, patients = Vocabulary.with_rows(
        pd.concat([table["patient_id"], *(own["patient_id"] for own in (measured or ())[:1])])
    )
    patients, measurements = patients[: len(table)], Measurements.none()
    if measured:
        if measured[1].are_dates != times.are_dates:
            raise UserError(
                f"{measured[0].origin}: 'time' must hold dates if the visits' does, and numbers if theirs does."
            )
        measurements = measurements_in(*measured, patient_ids, summary)
    codes, code_rows = Vocabulary.with_rows(table["code"].mask(table["code"] == ""))
    rows, patients, when = group_visits(table, patients, times.values)
    check_histories(table, "patient_id", patients, MAX_VISITS_A_PATIENT, "visits")
    visits = Ragged.from_pairs(rows, code_rows, len(patients))

    def of_visits(name: str, column: AttributeColumn) -> AttributeColumn:
        values, n_unclear = by_visit(column.values, rows, times.values, len(patients))
        summary.leave_out(f"values of {name} on which the rows of one visit disagree", n_unclear)
        return AttributeColumn(values, column.categories)

    kinds = settings.attribute_kinds if trained else chosen_kinds(table, settings, rows, times.values, summary)
    columns = {name: of_visits(name, read_column(table, name, kind)) for name, kind in kinds.items()}
    outcomes = None
    if settings.outcome_column:
        outcomes = of_visits(settings.outcome_column, outcome_column(table, settings))

    summary.count("patients", len(patient_ids))
    summary.count("patients with one visit", (np.bincount(patients) == 1).sum())
    if n_unvisited := len(patient_ids) - len(sorted_set(patients)):
        summary.count("patients with only measurements", n_unvisited)
    summary.count("visits", len(visits))
    if n_uncoded := (visits.lengths == 0).sum():
        summary.count("visits with no code", n_uncoded)
    summary.count("distinct codes", len(codes))
    summary.leave_out("codes that are repeated within their visit", (code_rows >= 0).sum() - len(visits.values))
    summary.note_times(times)
    return Cohort(
        codes,
        visits,
        patients,
        when,
        times.are_dates,
        columns,
        patient_ids,
        sorted(table["system"][code_rows >= 0].unique()),
        outcomes,
        read_subgroups(dataset, patient_ids),
        spelling.letters,
        np.bincount(rows[was_coded.to_numpy() & (code_rows < 0)], minlength=len(visits)),
        measurements,
    )


def measured_cohort(dataset: Dataset, table: Table, times: Times, settings: DiagnosisSettings) -> Cohort:
    """Of data that has no visits."""
    if settings.attributes or settings.outcome:
        dataset.require("visits", "The settings attributes and outcome name columns of a visits table.")
    patient_ids, none = Vocabulary.of(table["patient_id"]), np.zeros(0, dtype=np.int64)
    dataset.summary.count("patients", len(patient_ids))
    dataset.summary.note_times(times)
    dataset.summary.notes.append("There are no visits, so only measurements are used.")
    visits = (Vocabulary([]), Ragged.empty(0), none, np.zeros(0), times.are_dates)
    subgroups, measurements = (
        read_subgroups(dataset, patient_ids),
        measurements_in(table, times, patient_ids, dataset.summary),
    )
    return Cohort(*visits, {}, patient_ids, [], None, subgroups, None, none, measurements)


def has_any(table: Table, columns: Iterable[str | None]) -> Bools:
    found = np.zeros(len(table), dtype=bool)
    for name in columns:
        if name in table.frame and not found.all():
            found |= ~table[str(name)].str.lower().isin(MISSING).to_numpy()
    return found


def group_visits(table: Table, patients: Ints, times: Floats) -> tuple[Ints, Ints, Floats]:
    """Each row's visit, and in order each visit's patient and time. Its codes were all known only at its last row's."""
    keys, ids = pd.factorize(times)[0], pd.Series([], dtype=str)
    n_times = keys.max(initial=0) + 1
    if table.has("visit_id"):
        id_rows, ids = table.distinct("visit_id")
        keys = np.where(table["visit_id"] != "", n_times + id_rows, keys)
    rows, pairs = pd.factorize(patients * (width := n_times + len(ids)) + keys)
    when = np.full(len(pairs), -np.inf)
    np.maximum.at(when, rows, times)
    order = visit_order(pairs // width, when, lambda tied: ids.reindex(pairs[tied] % width - n_times, fill_value=""))
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places[rows], (pairs // width)[order], when[order]


def in_visit_with(table: Table, times: Floats, chosen: Bools) -> Bools:
    """The rows whose visit has a chosen one."""
    if chosen.all():
        return chosen
    visits = group_visits(table, table.distinct("patient_id")[0], times)[0]
    return np.bincount(visits, chosen)[visits] > 0
