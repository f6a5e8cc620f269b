"""Hospital stays, joined into episodes, and predictions that are made during one."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from heedful.features.timeline import search_by_person
from heedful.ragged import Floats, Ints
from heedful.tables.dataset import Dataset
from heedful.tables.epochs import DAY
from heedful.tables.summary import Summary
from heedful.tasks.diagnoses.cohort import Cohort, Visits
from heedful.tasks.diagnoses.examples import Examples
from heedful.tasks.diagnoses.formats.clinical import DIED, TRANSFERRED, Wanted, endings_in
from heedful.tasks.diagnoses.settings import STAY_LABELS, DiagnosisSettings


def read_episodes(cohort: Cohort, dataset: Dataset, settings: DiagnosisSettings) -> pd.DataFrame:
    summary, why = dataset.summary, f"labels={settings.labels}" if settings.labels in STAY_LABELS else "predict_at"
    cohort.require_dates(why)
    table = dataset.require("stays", f"{why} needs hospital stays: patient_id, admitted and discharged.")
    table = summary.drop_incomplete(table, "stays", "patient_id", "admitted")
    table = summary.drop(table, cohort.patient_ids.rows(table["patient_id"]) < 0, "stays of patients with no visit")
    read = Wanted(dates=settings.dates).seconds
    table = summary.drop(table, np.isnan(read(table, "admitted")), "stays whose admission is a placeholder date")
    admitted, discharged, ending = read(table, "admitted"), read(table, "discharged"), endings_in(table)
    summary.leave_out("stays with no discharge", np.isnan(discharged).sum())
    summary.leave_out("stays that end before they begin", np.sum(discharged // DAY < admitted // DAY))
    died, moved = (ending.str.contains(pattern).to_numpy() for pattern in (DIED, TRANSFERRED))
    if table.has("ending") and not (died | moved).any():
        summary.notes.append("No stay's `ending` was read as a death or a transfer. Write `died` or `transferred`.")
    episodes = episodes_of(cohort.patient_ids.rows(table["patient_id"]), admitted, discharged, died, moved)
    summary.count("stays", episodes["stays"].sum())
    return episodes


def episodes_of(
    patients: Ints,
    admitted: Floats,
    discharged: Floats,
    died: np.ndarray | bool = False,
    moved: np.ndarray | bool = False,
) -> pd.DataFrame:
    """Stays that overlap, or meet on one day, are one episode: all but the last to end are transfers.

    One with no discharge is `open`, and is taken to end as it begins. They come in order of patient and time.
    """
    is_open = ~(discharged // DAY >= admitted // DAY)
    columns = {"patient": patients, "admitted": admitted, "discharged": np.where(is_open, admitted, discharged)}
    stays = pd.DataFrame(columns).assign(died=died, moved=moved, open=is_open).drop_duplicates().sort_values([*columns])
    earlier_end = (stays["discharged"] // DAY).groupby(stays["patient"]).cummax().groupby(stays["patient"]).shift()
    stays = stays.assign(episode=(~(stays["admitted"] // DAY <= earlier_end)).cumsum(), stays=1)
    ways = {"patient": "first", "admitted": "min", "discharged": "max", "died": "any", "moved": "last", "open": "last"}
    return stays.sort_values(["episode", "discharged", "moved", "open"]).groupby("episode").agg(ways | {"stays": "sum"})


def prediction_times(admitted: Floats, delay: float) -> Floats:
    """An admission that has only a date may have been at any hour, so nothing dated on the next day is known yet."""
    return admitted + delay - 0.001 * (admitted % DAY == 0)


def visits_before(visits: Visits, patients: Ints, admitted: Floats) -> Ints:
    """Where each history ends. A stay's own visit may bear the date of its admission, so that whole day is left out."""
    return search_by_person(visits.patients, visits.times, patients, admitted // DAY * DAY, "left")


def during_stays(
    cohort: Cohort, examples: Examples, episodes: pd.DataFrame, delay: float, summary: Summary
) -> Examples:
    """The same answers, from what was known that long after the admission of the stay in which each one's time lies."""
    patients, admitted, discharged = (episodes[name].to_numpy() for name in ("patient", "admitted", "discharged"))
    days = examples.times // DAY
    own = search_by_person(patients, admitted // DAY, examples.patients, days, "right") - 1
    is_in_stay = (own >= 0) & (patients[own] == examples.patients) & (days <= discharged[own] // DAY)
    is_staying = is_in_stay & (discharged[own] > admitted[own] + delay)
    summary.leave_out("examples of patients who were not in hospital at predict_at", np.sum(~is_staying))
    ends = visits_before(cohort, examples.patients, admitted[own])
    return replace(examples, ends=ends, known_by=prediction_times(admitted[own], delay)).take(is_staying.nonzero()[0])
