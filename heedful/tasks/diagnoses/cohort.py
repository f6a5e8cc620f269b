"""Patients' visits as flat arrays."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.dataset import Dataset
from heedful.features.icd import built_in_catalogue
from heedful.features.limits import MAX_VISITS_A_PATIENT, check_histories
from heedful.features.ragged import Floats, Ints, Ragged, offsets_of
from heedful.features.splits import content_hash
from heedful.features.table import MISSING, Table
from heedful.features.times import read_times
from heedful.features.vocabulary import Vocabulary
from heedful.tasks.diagnoses.attribute_columns import AttributeColumn, by_visit, category_key, read_column
from heedful.tasks.diagnoses.coding import with_code_ids
from heedful.tasks.diagnoses.request import DiagnosisRequest, Visit
from heedful.tasks.diagnoses.settings import DiagnosisSettings
from heedful.tasks.diagnoses.subgroups import read_subgroups

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# De-identified data such as MIMIC moves each patient's dates, by their own amount, to beyond this.
SHIFTED_BEYOND = datetime(2090, 1, 1, tzinfo=UTC).timestamp()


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
    attributes: dict[str, AttributeColumn]
    outcomes: Floats | None  # each visit's, where a column of `visits` holds them
    subgroups: pd.DataFrame  # a row for each patient

    @property
    def first_visits(self) -> Ints:
        return offsets_of(np.bincount(self.patients))

    @property
    def has_shifted_dates(self) -> bool:
        return self.times_are_dates and bool(np.median(self.times) > SHIFTED_BEYOND)

    def require_dates(self, setting: str) -> None:
        if not self.times_are_dates:
            raise UserError(f"{setting} counts days, so the visits' `time` must hold dates, and it holds numbers.")

    def request(self, visits: Iterable[int], **fields: Any) -> DiagnosisRequest:
        """Built unchecked, since a request's limits do not bind a table."""
        history = [
            Visit.model_construct(
                codes=[self.codes[row] for row in self.visits[visit].tolist()],
                time=(EPOCH + timedelta(seconds=self.times[visit])).isoformat() if self.times_are_dates else None,
                system=None,
                attributes={name: column.value(visit) for name, column in self.attributes.items()},
            )
            for visit in visits
        ]
        return DiagnosisRequest.model_construct(history=history, recent=[], without=[], exclude=[], **fields)

    def visit_labels(self, code_labels: Ints) -> Ragged:
        return Ragged.from_pairs(self.visits.owners, code_labels[self.visits.values], len(self.visits))


def read_cohort(dataset: Dataset, settings: DiagnosisSettings) -> Cohort:
    summary = dataset.summary
    table = summary.drop_incomplete(dataset.tables["visits"], "visits", "patient_id", "time", "code")
    table = with_code_ids(table, settings, built_in_catalogue(), summary)
    times = read_times(table, "time", settings.dates)
    (patient_ids, patients), (codes, code_rows) = (Vocabulary.with_rows(table[name]) for name in ("patient_id", "code"))
    rows, patients, when = group_visits(table, patients, times.values)
    check_histories(table, "patient_id", patients, MAX_VISITS_A_PATIENT, "visits")
    visits = Ragged.from_pairs(rows, code_rows, len(patients))

    def of_visits(name: str, column: AttributeColumn) -> AttributeColumn:
        values, n_unclear = by_visit(column.values, rows, times.values, len(patients))
        summary.leave_out(f"values of {name} on which the rows of one visit disagree", n_unclear)
        return AttributeColumn(values, column.categories)

    columns = {name: of_visits(name, read_column(table, name, kind)) for name, kind in settings.attribute_kinds.items()}
    ties = [column.values for column in columns.values()]
    outcomes = None
    if settings.outcome_column:
        outcomes = of_visits(settings.outcome_column, outcome_column(table, str(settings.outcome))).values
    hashes = np.add.reduceat(content_hash(pd.Series(codes.ids))[visits.values], visits.offsets[:-1])
    order = np.lexsort((*ties, hashes, when, patients))

    summary.count("patients", len(patient_ids))
    summary.count("patients with one visit", (np.bincount(patients) == 1).sum())
    summary.count("visits", len(visits))
    summary.count("distinct codes", len(codes))
    summary.leave_out("visits rows that repeat a code of their visit", len(table) - len(visits.values))
    summary.note_times(times)
    return Cohort(
        patient_ids,
        codes,
        sorted(table["system"].unique()),
        visits.take(order),
        patients[order],
        when[order],
        times.are_dates,
        {name: column.take(order) for name, column in columns.items()},
        None if outcomes is None else outcomes[order],
        read_subgroups(dataset, patient_ids),
    )


def group_visits(table: Table, patients: Ints, times: Floats) -> tuple[Ints, Ints, Floats]:
    """Each row's visit, and each visit's patient and time. Its codes were all known only at its last row's."""
    keys = pd.factorize(times)[0]
    if table.has("visit_id"):
        keys = np.where(table["visit_id"] != "", keys.max() + 1 + pd.factorize(table["visit_id"])[0], keys)
    width = keys.max(initial=0) + 1
    rows, pairs = pd.factorize(patients * width + keys)
    when = np.full(len(pairs), -np.inf)
    np.maximum.at(when, rows, times)
    return rows, pairs // width, when


def outcome_column(table: Table, setting: str) -> AttributeColumn:
    """`COLUMN` holds flags, and `COLUMN=VALUE` is 1 where it has that value."""
    name, _, positive = (part.strip() for part in setting.partition("="))
    given, values = ~table[name].str.lower().isin(MISSING).to_numpy(), np.full(len(table), np.nan)
    if positive:
        rows, cells = table.where(given).distinct(name)
        values[given] = np.array([category_key(cell) == category_key(positive) for cell in cells.tolist()])[rows]
    else:
        values[given] = table.where(given).flags(name, f" Or name the value that counts, as in outcome={name}=VALUE.")
    return AttributeColumn(values, None)
