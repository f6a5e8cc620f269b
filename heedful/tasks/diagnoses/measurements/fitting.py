"""What training makes of each measurement's name: its unit, its range and its text results."""

from __future__ import annotations

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.privacy import MIN_PATIENTS, count_patients
from heedful.ragged import Bools, Floats, Ints, sorted_set
from heedful.tables.epochs import DAY
from heedful.tables.summary import Summary
from heedful.tables.times import look_like_dates
from heedful.tasks.diagnoses.attribute_columns import MANY_PATIENTS, ONE_EACH
from heedful.tasks.diagnoses.attributes import knots_of
from heedful.tasks.diagnoses.measurements.measures import Column, Measure, Measures, converted, groups_of
from heedful.tasks.diagnoses.measurements.results import key_of
from heedful.tasks.diagnoses.measurements.summaries import MAX_CATEGORIES
from heedful.tasks.diagnoses.measurements.table import Measurements, spellings_in
from heedful.tasks.diagnoses.measurements.units import conversion, is_same, unit_key
from heedful.tasks.diagnoses.settings import DiagnosisSettings

MAX_FOR_KNOTS = 20_000
STRAY_UNITS = 0.01
FAR = 10  # times the range of the middle four fifths
NAMED = 20


def fit_measures(
    table: Measurements, patients: Ints, known_by: Floats, settings: DiagnosisSettings, summary: Summary
) -> Measures:
    """From the values that one of these training examples could see."""
    until = np.full(1 + max(table.patients.max(initial=0), patients.max(initial=0)), -np.inf)
    np.maximum.at(until, patients, known_by)
    patients = table.patients[owners := table.series.owners]
    name_rows = np.where(table.times <= until[patients], table.name_rows[owners], -1)
    holders = count_patients(name_rows[name_rows >= 0], patients[name_rows >= 0], len(table.names))
    rows_of = dict(groups_of(name_rows))
    measures, unreadable = list[Measure](), list[Measure]()
    common = [row for row in np.argsort(-holders, kind="stable").tolist() if holders[row] >= MIN_PATIENTS]
    for row in common[: settings.max_measurements]:
        measure = fit_measure(table, rows_of[row], patients[rows_of[row]], settings)
        (measures if measure.knots or measure.categories else unreadable).append(measure)
    summary.leave_out(f"measurement names that under {MIN_PATIENTS} training patients have", len(holders) - len(common))
    summary.leave_out(
        "rarer measurement names, beyond max_measurements", max(0, len(common) - settings.max_measurements)
    )
    if unreadable:
        names = listed([measure.name for measure in unreadable])
        summary.notes.append(
            f"Not used, as they hold ids, dates, mixed units, or nothing that {MIN_PATIENTS} patients share: {names}."
        )
    return Measures(measures, table.are_dates)


def listed(names: list[str]) -> str:
    return ", ".join(names[:NAMED]) + f" and {len(names) - NAMED:,} more" * (len(names) > NAMED)


def fit_measure(table: Measurements, rows: Ints, patients: Ints, settings: DiagnosisSettings) -> Measure:
    name_rows, numbers, text_rows, unit_rows = table.results.take(table.series.values[rows])
    name, times, is_text = table.names[name_rows[0]], table.times[rows], np.isnan(numbers)
    measure = Measure(
        name=name,
        categories=common_texts(Column(text_rows[is_text], table.texts), patients[is_text]),
        interval=usual_interval(times, patients, DAY if table.are_dates else 1),
        is_dated=table.are_dates and not (times % DAY).any(),
    )
    units, patients = Column(unit_rows[~is_text], table.units), patients[~is_text]
    is_private = key_of(name) not in map(key_of, settings.trusted) and are_ids_or_dates(numbers[~is_text], patients)
    if not is_private and (unit := usual_unit(name, units, patients, settings.other_units == "refuse")) is not None:
        measure.unit = unit
        numbers = converted(measure, numbers[~is_text], units)
        sound = np.flatnonzero(is_plausible(numbers))
        sound = sound[:: 1 + len(sound) // MAX_FOR_KNOTS]
        measure.knots = knots_of(numbers[sound], patients[sound])
    return measure


def are_ids_or_dates(numbers: Floats, patients: Ints) -> bool:
    """Whole numbers that are all of seven digits or more, such as 20240301, or of which each patient has their own."""
    if not len(numbers) or (numbers % 1).any():
        return False
    pairs = pd.DataFrame({"patient": patients, "number": numbers}).drop_duplicates()
    is_one_each = len(pairs) >= MANY_PATIENTS and pairs.nunique().min() >= ONE_EACH * len(pairs)
    return bool(is_one_each or (numbers.min() >= 1e6 and (numbers % 1_000).any()))


def is_plausible(numbers: Floats) -> Bools:
    """A stand-in for unknown, such as 9999 or -999, may be too common for the outer knots to leave it out."""
    if not (is_known := ~np.isnan(numbers)).any():
        return is_known
    low, middle, high = np.quantile(numbers[is_known], (0.1, 0.5, 0.9))
    is_far = np.abs(numbers - middle) > FAR * (high - low)
    may_be_real = (low == high) | (low >= 0) & (numbers > 0) & (numbers * middle**7 <= high**8)  # in a long tail
    return is_known & (may_be_real | ~is_far)


def usual_unit(name: str, units: Column, patients: Ints, refuses: bool) -> str | None:
    """The commonest that several patients have. None where the numbers could not be used without mixing units."""
    counts, texts = np.bincount(units.rows, minlength=len(units.distinct)), list(map(str, units.distinct))
    stated = [row for row in np.argsort(-counts, kind="stable") if counts[row] and unit_key(texts[row])]
    holders = count_patients(units.rows, patients, len(texts))
    if not (shared := [row for row in stated if holders[row] >= MIN_PATIENTS]):
        return None if counts[stated].sum() > STRAY_UNITS * counts.sum() and len(stated) > 1 else ""
    usual, few = texts[shared[0]], STRAY_UNITS * counts.sum()
    found = {row: conversion(name, texts[row], usual) for row in stated}
    others, unlike = [row for row in stated if not found[row]], [row for row in stated if not is_same(found[row])]
    is_unclear = min(counts.sum() - counts[stated].sum(), counts[unlike].sum()) > few
    if refuses and (is_unclear or counts[others].sum() > few):
        other = next((texts[row] for row in others if row in shared), "another unit")
        problem = (
            "several units, and others with no unit. Give every row its unit"
            if is_unclear
            else f"{usual} and in {other}, which cannot be converted. Convert them, or give each unit a name of its own"
        )
        raise UserError(
            f"The measurement '{name}' has values in {problem}. To go without them: --set other_units=ignore."
        )
    return None if is_unclear else usual


def common_texts(results: Column, patients: Ints) -> list[str]:
    distinct, rows = np.unique(results.rows, return_inverse=True)
    texts, rows = spellings_in(pd.Series([results.distinct[row] for row in distinct], dtype=str).iloc[rows])
    holders = count_patients(rows, patients, len(texts))
    common = [
        texts[row] for row in np.argsort(-holders, kind="stable")[:MAX_CATEGORIES] if holders[row] >= MIN_PATIENTS
    ]
    return [text for text in common if not look_like_dates(pd.Series([text], dtype=str))]


def usual_interval(times: Floats, patients: Ints, otherwise: float) -> float:
    """It is stored, so it has one digit, and several patients stand behind it."""
    gaps = np.diff(times)
    is_gap = (gaps > 0) & (np.diff(patients) == 0)
    return (
        float(f"{np.median(gaps[is_gap]):.1g}") if len(sorted_set(patients[1:][is_gap])) >= MIN_PATIENTS else otherwise
    )
