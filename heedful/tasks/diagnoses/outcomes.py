"""Examples of outcomes: from the `outcomes` table, from a column of `visits`, and those that are cut from the data."""

from __future__ import annotations

import re
import unicodedata
from itertools import compress

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Bools, Floats, Ints, Ragged
from heedful.tables.dataset import Dataset
from heedful.tables.epochs import DAY
from heedful.tables.mapped import blocks, stacked
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tasks.diagnoses.codebook import Codebook
from heedful.tasks.diagnoses.cohort import Cohort
from heedful.tasks.diagnoses.examples import Examples, moments_of, outcomes_at, visits_until, with_whole_days
from heedful.tasks.diagnoses.follow_up import FollowUp
from heedful.tasks.diagnoses.formats.clinical import days_between
from heedful.tasks.diagnoses.settings import DiagnosisSettings

READMITTED, ONSET, DIED, LONG_STAY = "readmitted", "onset", "died", "long_stay"


def within_horizons(
    cohort: Cohort,
    name: str,
    moments: tuple[Ints, Floats],
    event_days: Floats,
    follow_up: FollowUp,
    horizons: tuple[int, ...],
    death_competes: bool = False,
) -> Examples:
    """Each horizon counts wherever it was followed to its end, so that the shorter ones use patients who left early."""
    names = [f"{name}_{days}d" for days in horizons] if len(horizons) > 1 else [name]

    def of_some(own: slice) -> Examples:
        patients, times = moments[0][own], moments[1][own]
        truth = np.full((len(patients), len(horizons)), np.nan)
        for column, days in zip(truth.T, horizons, strict=True):
            happens = event_days[own] <= times // DAY + days
            known = follow_up.known(patients, times, days, happens | (not death_competes))
            column[known] = happens[known]
        return outcomes_at(cohort, names, patients, times, truth)

    return stacked(map(of_some, blocks(len(event_days))))


def ended(episodes: pd.DataFrame, summary: Summary) -> pd.DataFrame:
    """Those whose end is known."""
    moved = episodes["moved"] & ~episodes["died"]
    summary.leave_out("stays that ended in a transfer", episodes["stays"].sum() - len(episodes) + moved.sum())
    return episodes[~moved & ~episodes["open"]]


def readmission_examples(
    cohort: Cohort, episodes: pd.DataFrame, follow_up: FollowUp, horizons: tuple[int, ...]
) -> Examples:
    """A stay with no discharge is a readmission all the same."""
    episodes = ended(episodes.assign(again=episodes.groupby("patient")["admitted"].shift(-1) // DAY), follow_up.summary)
    follow_up.summary.leave_out("stays that ended in death", episodes["died"].sum())
    patients, times, again = (
        episodes[name][~episodes["died"]].to_numpy() for name in ("patient", "discharged", "again")
    )
    examples = within_horizons(cohort, READMITTED, (patients, times), again, follow_up, horizons, death_competes=True)
    return with_whole_days(cohort, examples) if cohort.has_times_of_day and not (times % DAY).any() else examples


def stay_examples(cohort: Cohort, episodes: pd.DataFrame, settings: DiagnosisSettings, summary: Summary) -> Examples:
    """Death in hospital, or a long stay."""
    episodes = ended(episodes, summary)
    patients, admitted, discharged = (episodes[name].to_numpy() for name in ("patient", "admitted", "discharged"))
    name, truth = DIED, episodes["died"].to_numpy()
    if settings.labels == "long_stay":
        name, truth = LONG_STAY, days_between(admitted, discharged) > settings.long_stay_days
    return outcomes_at(cohort, [name], patients, discharged, truth[:, None] * 1.0)


def death_examples(
    cohort: Cohort, episodes: pd.DataFrame | None, follow_up: FollowUp, settings: DiagnosisSettings
) -> Examples:
    """Within some days of each visit, or of the prediction time of each stay."""
    patients, times = moments_of(cohort)
    if episodes is not None:
        dead = episodes[episodes["died"]]
        np.fmin.at(follow_up.deaths, dead["patient"], dead["discharged"] // DAY)
        if settings.after_admission is not None:
            patients, times = episodes["patient"].to_numpy(), episodes["admitted"].to_numpy() + settings.after_admission
    return within_horizons(cohort, DIED, (patients, times), follow_up.deaths[patients], follow_up, settings.horizons)


def onset_examples(cohort: Cohort, codebook: Codebook, follow_up: FollowUp, settings: DiagnosisSettings) -> Examples:
    """One for each visit before the first of the group's codes, so no history holds any of them."""
    is_inside, onsets = in_group(cohort, codebook, settings.onset), np.full(len(cohort.patient_ids), np.inf)
    for block in cohort.blocks():
        own = cohort.visits.take(block)
        visits = block[own.owners[is_inside[own.values]]]
        np.minimum.at(onsets, cohort.patients[visits], cohort.times[visits])
    patients, times = moments_of(cohort)
    days = np.floor(onsets / DAY)[patients]
    before = times // DAY < days
    follow_up.summary.count("patients with an onset", np.isfinite(onsets).sum())
    follow_up.summary.leave_out("visits on or after the day of onset", np.sum(~before))
    return within_horizons(cohort, ONSET, (patients[before], times[before]), days[before], follow_up, settings.horizons)


def in_group(cohort: Cohort, codebook: Codebook, names: tuple[str, ...]) -> Bools:
    """Which codes are one of these codes or groups, or lie under one."""
    above = [
        {*codebook.lineage(code), *codebook.rolled_up(code)} if codebook.is_diagnosis(code) else set()
        for code in cohort.codes
    ]
    present, group = set[str]().union(*above), set[str]()
    for name in names:
        meanings = {name, name.upper(), *codebook.readings(name, None).values()} & present
        if len(meanings) > 1:
            raise UserError(f"onset={name} could be {' or '.join(sorted(meanings))}. Write it with its system.")
        if not meanings:
            raise UserError(
                f"No diagnosis in the data is {name} or lies under it. `onset` takes ids like CCS:108 or ICD10:I50."
            )
        group |= meanings
    inside = np.array([not group.isdisjoint(nodes) for nodes in above])
    if not any(":" in name for name in names):
        refuse_one_revision(cohort, codebook, inside, ",".join(names))
    return inside


def refuse_one_revision(cohort: Cohort, codebook: Codebook, inside: Bools, onset: str) -> None:
    """Otherwise a patient who had the illness under the other revision of ICD would count as never having had it."""
    pairs = [(code.partition(":")[0], codebook.catalogue.group(code)) for code in cohort.codes]
    systems, groups = map(set, zip(*compress(pairs, inside), strict=True))
    if missed := sorted(
        {(system, group) for system, group in pairs if group and group in groups and system not in systems}
    ):
        system, group = missed[0]
        raise UserError(
            f"onset={onset} names no {system} code, and the data has some of {codebook.name(group)}. Give "
            f"onset={group}, or list codes of both revisions. For one alone, give its system, as in ICD10:I50."
        )


def column_examples(cohort: Cohort, name: str, visits: Ints) -> Examples:
    """Visits at one time are one example. It has an outcome if any of them does, and no class if theirs differ."""
    assert cohort.outcomes is not None
    columns = {"patient": cohort.patients, "time": cohort.times, "value": cohort.outcomes.values}
    rows = pd.DataFrame({key: column[visits] for key, column in columns.items()}).dropna()
    rows = rows.groupby(["patient", "time"], as_index=False)["value"].agg(["min", "max"])
    names, truth = [name], rows[["max"]].to_numpy()
    if classes := cohort.outcomes.categories:
        names = [f"{name}={own}" for own in classes]
        truth = np.where(truth == rows[["min"]].to_numpy(), truth == np.arange(len(classes)), np.nan)
    return outcomes_at(cohort, names, rows["patient"].to_numpy(), rows["time"].to_numpy(), truth)


def outcome_examples(cohort: Cohort, dataset: Dataset, settings: DiagnosisSettings) -> Examples:
    summary = dataset.summary
    table = dataset.require("outcomes", "labels=outcomes needs an outcomes table: patient_id, time, outcome and value.")
    table = summary.drop_incomplete(table, "outcomes", "patient_id", "outcome", "value")
    table = summary.drop(table, cohort.patient_ids.rows(table["patient_id"]) < 0, "outcomes of patients with no visit")
    table, (times, are_dates, _) = summary.timed(table, "outcomes", settings.dates)
    if are_dates != cohort.times_are_dates:
        raise UserError(
            f"{table.origin}: 'time' must hold dates if the other tables' does, and numbers if theirs does."
        )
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
    groups = rows.groupby(["patient", "time"])
    example, label, heads = groups.ngroup().to_numpy(), rows["label"].to_numpy(), groups.size().reset_index()
    patients = heads["patient"].to_numpy()
    positives = Ragged.from_pairs(example, np.where(rows["value"], label, -1), len(heads))
    asked = Ragged.from_pairs(example, label, len(heads))
    starts, times = cohort.first_visits[patients], heads["time"].to_numpy()
    examples = Examples(patients, starts, visits_until(cohort, patients, times), times, times, labels, positives, asked)
    if cohort.has_times_of_day and not (times % DAY).any():
        summary.notes.append("Outcomes have dates and visits have times of day, so an outcome's whole day counts.")
        return with_whole_days(cohort, examples)
    return examples


def outcome_names(table: Table) -> Vocabulary:
    """Two spellings of one name would be learnt, in silence, as two outcomes."""
    names = Vocabulary.of(table["outcome"])
    spellings: dict[str, str] = {}
    for name in names:
        key = re.sub(r"[\s_.-]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()
        if spellings.setdefault(key, name) != name:
            table.refuse(
                table["outcome"] == name, "outcome", "is spelt in two ways, by case or punctuation. Choose one."
            )
    return names
