"""From the `visits` and `measurements` tables to a cohort, a part of the patients at a time.

What depends on a whole column, such as the system of its codes, is decided first, from the column's distinct cells.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import repeat
from typing import NamedTuple

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.limits import MAX_VISITS_A_PATIENT, check_histories
from heedful.features.splits import Part, check_parts_named, named_parts
from heedful.features.vocabulary import Vocabulary
from heedful.progress import progress
from heedful.ragged import Bools, Floats, Ints, Ragged
from heedful.tables import mapped
from heedful.tables.dataset import Dataset
from heedful.tables.distinct import Distinct
from heedful.tables.grouped import GroupedTable, parts_needed
from heedful.tables.numbers import Style, check_number_style, number_style
from heedful.tables.summary import Summary, incomplete_rows
from heedful.tables.table import Table
from heedful.tables.timed import TimedRows
from heedful.tables.times import Times
from heedful.tasks.diagnoses.attribute_choice import chosen_kinds, other_columns
from heedful.tasks.diagnoses.attribute_columns import by_visit, kind_of, read_column
from heedful.tasks.diagnoses.codebook import Codebook
from heedful.tasks.diagnoses.coding import read_codes
from heedful.tasks.diagnoses.cohort import Cohort
from heedful.tasks.diagnoses.measurements.table import MEASUREMENTS, MeasuredParts, Measurements, are_chosen
from heedful.tasks.diagnoses.outcome_columns import outcome_column
from heedful.tasks.diagnoses.settings import DiagnosisSettings
from heedful.tasks.diagnoses.spelling import Spelling
from heedful.tasks.diagnoses.subgroups import read_subgroups
from heedful.tasks.diagnoses.visit_rows import group_visits, has_any, in_visit_with, is_coded

NO_ROWS = np.zeros(0, dtype=np.int64)


class VisitArrays(NamedTuple):
    codes: Ragged = Ragged.empty(0)
    patients: Ints = NO_ROWS
    times: Floats = np.zeros(0)
    invalid_codes: Ints = NO_ROWS
    values: dict[str, Floats] = {}  # noqa: RUF012, by column


class Arrays(NamedTuple):
    visits: VisitArrays
    measurements: Measurements


class VisitTable:
    """With a trained model's codebook, codes and attributes are read as that model reads them."""

    def __init__(
        self, table: GroupedTable, n_parts: int, settings: DiagnosisSettings, trained: Codebook | None, summary: Summary
    ) -> None:
        self.settings, self.summary = settings, summary
        self.rows = rows = TimedRows(table, n_parts, "visits", self.faults, settings.dates, summary)
        self.spelling = Spelling(settings, trained.systems if trained else ())
        (self.spellings,) = Distinct.each(rows.tables(), [["system", "code"]])
        ids, self.systems = read_codes(self.spellings, rows.tables, settings.system, self.spelling, summary)
        self.codes, self.code_rows = Vocabulary.with_rows(ids.mask(ids == ""))
        kinds = settings.attribute_kinds if trained else self.chosen_kinds()
        names = [*kinds, *filter(None, [settings.outcome_column])]
        self.cells = dict(zip(names, Distinct.each(rows.tables(), [[name] for name in names]), strict=True))
        for name in () if trained else kinds:
            kind_of(self.cells[name].table, name, kinds[name])
        self.columns = {name: read_column(self.cells[name].table, name, kind) for name, kind in kinds.items()}
        if outcome := settings.outcome_column:
            self.columns[outcome] = outcome_column(self.cells[outcome], rows.tables, settings)

    def faults(self, table: Table) -> dict[str, Bools | pd.Series]:
        no_code = ~has_content(table, self.settings)
        return {**incomplete_rows(table, "visits", "patient_id"), "visits rows with no code": no_code}

    def __iter__(self) -> Iterator[tuple[Table, Floats, Ints]]:
        """Each part's rows, their times, and their codes or -1."""
        for table, times in self.rows:
            codes = self.code_rows[self.spellings.rows(table)]
            # A row with an invalid code still bears on the time of its visit, as it does in scoring.
            is_kept = in_visit_with(table, times.values, (codes >= 0) | has_any(table, described(table, self.settings)))
            yield table.where(is_kept), times.values[is_kept], codes[is_kept]

    def chosen_kinds(self) -> dict[str, str | None]:
        """From the first block of rows."""
        tables, times = list[Table](), list[Floats]()
        for table, own, _ in self if self.settings.attributes else ():
            tables, times = [*tables, table], [*times, own]
            if sum(map(len, tables)) > mapped.BLOCK_ROWS / 2:
                break
        if not sum(map(len, tables)):
            return {}
        table, moments = Table.joined(tables), np.concatenate(times)
        visits = group_visits(table, table.distinct("patient_id")[0], moments)[0]
        return chosen_kinds(table, self.settings, visits, moments, self.summary)

    def arrays(self, table: Table, times: Floats, codes: Ints, patients: Ints) -> VisitArrays:
        rows, patients, when = group_visits(table, patients, times)
        check_histories(table, "patient_id", patients, MAX_VISITS_A_PATIENT, "visits")
        visits, values = Ragged.from_pairs(rows, codes, len(patients)), {}
        for name, column in self.columns.items():
            values[name], n_unclear = by_visit(column.values[self.cells[name].rows(table)], rows, times, len(patients))
            self.summary.leave_out(f"values of {name} on which the rows of one visit disagree", n_unclear)
        self.summary.leave_out("codes that are repeated within their visit", (codes >= 0).sum() - len(visits.values))
        invalid = np.bincount(rows[is_coded(table) & (codes < 0)], minlength=len(visits))
        return VisitArrays(visits, patients, when, invalid, values)


def described(table: Table, settings: DiagnosisSettings) -> list[str | None]:
    return [*settings.attribute_kinds, *other_columns(table, settings), settings.outcome_column]


def has_content(table: Table, settings: DiagnosisSettings) -> Bools:
    return is_coded(table) | has_any(table, described(table, settings))


def measured_faults(settings: DiagnosisSettings, table: Table) -> dict[str, Bools | pd.Series]:
    unchosen = ~are_chosen(table["name"], settings.measurements)
    return {
        **incomplete_rows(table, MEASUREMENTS.name, "patient_id", "name", "value"),
        "measurements that the setting `measurements` does not name": unchosen,
    }


def read_cohort(dataset: Dataset, settings: DiagnosisSettings, trained: Codebook | None = None) -> Cohort:
    summary, n_parts = dataset.summary, parts_needed(dataset.grouped.values())
    visits = measured = None
    if settings.measurements and (table := dataset.grouped.get(MEASUREMENTS.name)) and table.length:
        faults = partial(measured_faults, settings)
        measured = TimedRows(table, n_parts, MEASUREMENTS.name, faults, settings.dates, summary)
    table = dataset.grouped.get("visits") if settings.visits else None
    if not measured or (table and any(has_content(part, settings).any() for part in table.parts(n_parts))):
        dataset.check_has("visits", "There is nothing to predict from: no visit, and no measurement that is in use.")
        visits = VisitTable(dataset.grouped["visits"], n_parts, settings, trained, summary)
    elif settings.attributes or settings.outcome:
        dataset.check_has("visits", "The settings attributes and outcome name columns of a visits table.")
    if visits and measured and measured.are_dates != visits.rows.are_dates:
        raise UserError(
            f"{measured.head.origin}: 'time' must hold dates if the visits' does, and numbers if theirs does."
        )
    patient_ids, arrays, measurements = joined(visits, measured, n_parts)
    if visits and not len(arrays.times):
        raise UserError(f"{visits.rows.head.origin} has no row with a valid code. Check `system` and --column.")
    main = visits.rows if visits else measured
    assert main
    columns = {name: replace(visits.columns[name], values=own) for name, own in arrays.values.items()} if visits else {}
    cohort = Cohort(
        codes=visits.codes if visits else Vocabulary([]),
        visits=arrays.codes,
        patients=arrays.patients,
        times=arrays.times,
        times_are_dates=main.are_dates,
        outcomes=columns.pop(settings.outcome_column or "", None),
        attributes=columns,
        patient_ids=patient_ids,
        systems=visits.systems if visits else [],
        columns=list(dataset.grouped["visits"].head.frame) if "visits" in dataset.grouped else [],
        subgroups=pd.DataFrame(),
        parts=None if trained else given_parts(dataset, patient_ids, settings.split_column),
        code_letters=visits.spelling.letters if visits else None,
        invalid_codes=arrays.invalid_codes,
        measurements=measurements,
    )
    describe(cohort, main, summary)
    return cohort


def with_subgroups(cohort: Cohort, dataset: Dataset) -> Cohort:
    return replace(cohort, subgroups=read_subgroups(dataset, cohort.patient_ids))


def joined(
    visits: VisitTable | None, measured: TimedRows | None, n_parts: int
) -> tuple[Vocabulary, VisitArrays, Measurements]:
    style, patient_ids, measured_parts = Style(), list[str](), MeasuredParts()
    for table in measured.tables() if measured else ():
        style += number_style(table.distinct("value")[1])
    check_number_style(style, f"{measured and measured.head.origin}: 'value'")

    def of_part(visited: tuple[Table, Floats, Ints] | None, values: tuple[Table, Times] | None) -> Arrays:
        ids, patients = Vocabulary.with_rows(pd.concat([own[0]["patient_id"] for own in (visited, values) if own]))
        first, n_rows = len(patient_ids), len(visited[0]) if visited else 0
        patient_ids.extend(ids)
        own = visits.arrays(*visited, patients[:n_rows]) if visits and visited else VisitArrays()
        series = Measurements.none()
        if values:
            series = Measurements.of(values[0], first + patients[n_rows:], values[1], style)
        return Arrays(own._replace(patients=first + own.patients), measured_parts.shifted(series))

    parts = map(of_part, visits or repeat(None), measured or repeat(None))
    whole = mapped.stacked(progress(parts, "Making histories", n_parts) if n_parts > 1 else parts)
    return Vocabulary(patient_ids), whole.visits, measured_parts.joined(whole.measurements)


def given_parts(dataset: Dataset, patient_ids: Vocabulary, column: str | None) -> Ints | None:
    if not column:
        return None
    table, parts = dataset.grouped.get("visits") or dataset.grouped[MEASUREMENTS.name], np.zeros(len(patient_ids), int)
    problem = (
        "differs from that patient's other rows, which would give answers away. For a later period, use split=time."
    )
    named = set[Part]()
    for rows in table.parts():
        owners = patient_ids.rows(rows["patient_id"])
        rows, owners = rows.where(owners >= 0), owners[owners >= 0]
        parts[owners] = given = named_parts(rows, column)
        rows.refuse(parts[owners] != given, column, problem)
        named.update(map(Part, np.unique(given)))
    check_parts_named(named, table.head.origin, column)
    return parts


def describe(cohort: Cohort, main: TimedRows, summary: Summary) -> None:
    if len(cohort.measurements):
        summary.count("distinct measured values", len(cohort.measurements))
    summary.count("patients", len(cohort.patient_ids))
    if has_visits := len(cohort.times) > 0:
        n_visits = np.diff(cohort.first_visits)
        summary.count("patients with one visit", (n_visits == 1).sum())
        if n_unvisited := (n_visits == 0).sum():
            summary.count("patients with only measurements", n_unvisited)
        summary.count("visits", len(cohort.visits))
        if n_uncoded := (cohort.visits.lengths == 0).sum():
            summary.count("visits with no code", n_uncoded)
        summary.count("distinct codes", len(cohort.codes))
    summary.note_times(Times(cohort.times if has_visits else cohort.measurements.times, main.are_dates, main.unit))
    if not has_visits:
        summary.notes.append("There are no visits, so only measurements are used.")
