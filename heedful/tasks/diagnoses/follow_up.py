"""For how long each patient was observed, and so which predictions have a known answer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from heedful.features.timeline import search_by_person
from heedful.ragged import Bools, Floats, Ints, offsets_of, sorted_set
from heedful.tables.dataset import Dataset
from heedful.tables.epochs import DAY
from heedful.tables.summary import Summary
from heedful.tasks.diagnoses.cohort import Cohort
from heedful.tasks.diagnoses.formats.clinical import Wanted
from heedful.tasks.diagnoses.settings import DiagnosisSettings

OPEN_ENDED_DAYS = 365
SOME, MOST, MIN_ENDS = 0.1, 0.5, 10
SOON_DAYS = 35
STRAY_SHARE, STRAY_GAP_DAYS = 0.01, 90


class Contacts(NamedTuple):
    """When patients were seen, in order: at their visits or, if they have none, at their latest measurement."""

    patients: Ints
    times: Floats
    firsts: Ints

    @classmethod
    def of(cls, cohort: Cohort) -> Contacts:
        latest = cohort.measurements.last_times(len(cohort.patient_ids))
        others = np.flatnonzero(np.diff(cohort.first_visits) == 0)
        places = cohort.first_visits[others]
        patients = np.insert(cohort.patients, places, others)
        return cls(patients, np.insert(cohort.times, places, latest[others]), offsets_of(np.bincount(patients)))


@dataclass(frozen=True)
class FollowUp:
    """In whole days since 1970."""

    periods: pd.DataFrame  # patient, start, end
    deaths: Floats  # for each patient; infinite if none is known
    last_day: float  # of anyone
    summary: Summary

    @classmethod
    def read(cls, dataset: Dataset, cohort: Cohort, settings: DiagnosisSettings) -> FollowUp:
        """A patient with no period of their own is observed until the data ends."""
        n_patients, contacts = len(cohort.patient_ids), Contacts.of(cohort)
        rows = pd.DataFrame({"patient": np.zeros(0, dtype=np.int64), "start": [], "end": [], "died": []})
        if table := dataset.tables.get("follow_up"):
            days = {name: Wanted(dates=settings.dates).seconds(table, name) // DAY for name in ("start", "end", "died")}
            rows = pd.DataFrame({"patient": cohort.patient_ids.rows(table["patient_id"]), **days}).query("patient >= 0")
        deaths = np.full(n_patients, np.inf)
        np.fmin.at(deaths, rows["patient"], rows["died"])
        periods = rows.dropna(subset=["start", "end"], how="all").fillna({"start": -np.inf, "end": np.inf})
        periods = periods.drop(columns="died")
        if settings.extend_periods:
            periods = with_inferred_ends_open(periods, contacts, deaths, dataset.summary)
        others = pd.DataFrame({"patient": np.setdiff1d(np.arange(n_patients), periods["patient"]), "start": -np.inf})
        others["end"] = last_visit = np.inf if cohort.has_shifted_dates else last_day_of(contacts, dataset.summary)
        # No end, or one long after the data's, stands for "still enrolled".
        periods["end"] = periods["end"].mask(periods["end"] > last_visit + OPEN_ENDED_DAYS, last_visit)
        if len(others):
            until = (
                "for good, since shifted dates hide when the data ends"
                if cohort.has_shifted_dates
                else "until the last visit in the data"
            )
            dataset.summary.notes.append(
                f"{len(others):,} patients with no end of follow-up are taken as observed {until}."
            )
        return cls(
            pd.concat([periods, others]), deaths, periods["end"].to_numpy().max(initial=last_visit), dataset.summary
        )

    def known(self, patients: Ints, times: Floats, days: int, if_dead: Bools | bool = True) -> Bools:
        """Whether the next days were all observed, whatever happened in them, or cases would be over-counted.

        A death in those days ends them, so nothing is unobserved. `if_dead` says which such examples to keep.
        None is kept where the data ends too soon for a survivor's, or the latest period would hold only the dead.
        """
        today = times // DAY
        pairs = pd.DataFrame({"patient": patients, "today": today}).reset_index().merge(self.periods, on="patient")
        pairs = pairs[pairs["start"] <= pairs["today"]]
        until = np.full(len(patients), -np.inf)
        np.maximum.at(until, pairs["index"], pairs["end"])
        deaths = self.deaths[patients]
        dies = (deaths <= today + days) & (today + days <= self.last_day)
        known = np.where(dies, if_dead & (deaths > today) & (until >= deaths), until >= today + days)
        self.summary.leave_out(f"examples of patients who died within {days} days", np.sum(dies & ~known))
        self.summary.leave_out(f"examples with under {days} days of follow-up", np.sum(~dies & ~known))
        return known


def with_inferred_ends_open(
    periods: pd.DataFrame, contacts: Contacts, deaths: Floats, summary: Summary
) -> pd.DataFrame:
    """Record systems do not know when a patient leaves, so they end a period at its last event, or a fixed time after.

    Censoring there would drop every patient who stayed well, and keep those who came back.
    """
    patients, ends = periods["patient"].to_numpy(), periods["end"].to_numpy()
    lasts = search_by_person(contacts.patients, contacts.times // DAY, patients, ends, "right") - 1
    delays = ends - contacts.times[np.maximum(lasts, contacts.firsts[patients])] // DAY
    is_telling = np.isfinite(delays) & np.isinf(deaths[patients]) & (ends < contacts.times.max() // DAY)
    if not is_telling.any():
        return periods
    is_inferred = delays == (delay := pd.Series(delays[is_telling]).mode()[0])
    when = f"{delay:.0f} days after" if delay else "on the day of"
    is_near, by_chance = near_a_last_visit(patients, ends, contacts)
    if is_inferred[is_telling].mean() <= MOST and is_near[is_telling].mean() > (1 + by_chance) / 2:
        is_inferred, when = is_near, f"within {SOON_DAYS} days of"
    share = is_inferred[is_telling].mean()
    if share < SOME or len(sorted_set(ends[is_inferred & is_telling])) < MIN_ENDS:
        return periods
    is_inferred |= share > MOST  # the others then end at events that are not read
    summary.notes.append(
        f"{share:.0%} of the follow-up periods end {when} their last visit, so they were inferred from the visits. "
        f"{is_inferred.sum():,} periods are taken to run until the data ends. See --set extend_periods."
    )
    return periods.assign(end=np.where(is_inferred, np.inf, ends))


def near_a_last_visit(patients: Ints, ends: Floats, contacts: Contacts) -> tuple[Bools, float]:
    """Which of these days are near a visit, and what share of the days between a patient's visits are."""
    days = contacts.times // DAY
    lasts = search_by_person(contacts.patients, days, patients, ends + SOON_DAYS, "right") - 1
    is_near = (lasts >= contacts.firsts[patients]) & (ends - days[lasts] <= SOON_DAYS)
    gaps = np.diff(days)[np.diff(contacts.patients) == 0]
    return is_near, float(np.minimum(gaps, 2 * SOON_DAYS).sum() / max(1, gaps.sum()))


def last_day_of(contacts: Contacts, summary: Summary) -> float:
    """A few visits long after all the others are slips or bookings, and do not show that everyone was observed."""
    days = np.sort(contacts.times // DAY)[-1 - int(STRAY_SHARE * len(contacts.times)) :]
    gaps = np.flatnonzero(np.diff(days) > STRAY_GAP_DAYS)
    if not len(gaps):
        return float(days[-1])
    summary.notes.append(
        f"{len(days) - 1 - gaps[0]:,} visits come over {STRAY_GAP_DAYS} days after all the others, "
        "so the data is taken to end before them."
    )
    return float(days[gaps[0]])
