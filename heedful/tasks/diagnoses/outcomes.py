"""Examples of outcomes: from the `outcomes` table, from a column of `visits`, readmission, and first onset."""

from __future__ import annotations

import re
import unicodedata
from itertools import compress

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Bools, Ragged
from heedful.tables.dataset import Dataset
from heedful.tables.epochs import DAY
from heedful.tables.table import Table
from heedful.tasks.diagnoses.codebook import Codebook
from heedful.tasks.diagnoses.cohort import Cohort
from heedful.tasks.diagnoses.examples import Examples, end_of_horizon, moments_of, one_outcome, visits_until
from heedful.tasks.diagnoses.follow_up import FollowUp
from heedful.tasks.diagnoses.formats.clinical import DIED, TRANSFERRED, Wanted, endings_in
from heedful.tasks.diagnoses.settings import DiagnosisSettings

READMITTED, ONSET = "readmitted", "onset"


def readmission_examples(cohort: Cohort, dataset: Dataset, settings: DiagnosisSettings, days: int) -> Examples:
    """Stays that overlap, or meet on one day, are one episode: all but the last to end are transfers."""
    summary = dataset.summary
    table = dataset.require("stays", "labels=readmission needs hospital stays: patient_id, admitted and discharged.")
    table = summary.drop_incomplete(table, "stays", "patient_id", "admitted")
    table = summary.drop(table, cohort.patient_ids.rows(table["patient_id"]) < 0, "stays of patients with no visit")
    read = Wanted(dates=settings.dates).seconds
    table = summary.drop(table, np.isnan(read(table, "admitted")), "stays whose admission is a placeholder date")
    admitted, discharged = read(table, "admitted"), read(table, "discharged")
    summary.drop(table, np.isnan(discharged), "stays with no discharge")
    summary.drop(table, discharged // DAY < admitted // DAY, "stays that end before they begin")
    is_open = ~(discharged // DAY >= admitted // DAY)  # such a stay is a readmission all the same
    discharged = np.where(is_open, admitted, discharged)
    if not (discharged[~is_open] % DAY).any() and (cohort.times % DAY).any():
        discharged = end_of_horizon(discharged, 0)
    stays = pd.DataFrame(
        {"patient": cohort.patient_ids.rows(table["patient_id"]), "first": admitted // DAY, "time": discharged}
    )
    ending = endings_in(table)
    stays["died"], stays["moved"] = (ending.str.contains(pattern).to_numpy() for pattern in (DIED, TRANSFERRED))
    if table.has("ending") and not (stays["died"] | stays["moved"]).any():
        summary.notes.append("No stay's `ending` was read as a death or a transfer. Write `died` or `transferred`.")
    stays = stays.assign(open=is_open).drop_duplicates().sort_values(["patient", "first", "time"])
    earlier_end = (stays["time"] // DAY).groupby(stays["patient"]).cummax().groupby(stays["patient"]).shift()
    stays["episode"] = (~(stays["first"] <= earlier_end)).cumsum()
    by_episode = stays.sort_values(["episode", "time", "moved", "open"]).groupby("episode")
    episodes = by_episode.agg(
        {"patient": "first", "first": "min", "time": "max", "died": "any", "moved": "last", "open": "last"}
    )
    episodes["again"] = episodes.groupby("patient")["first"].shift(-1) <= episodes["time"] // DAY + days
    summary.count("stays", len(stays))
    summary.leave_out("stays that ended in death", episodes["died"].sum())
    summary.leave_out(
        "stays that ended in a transfer", len(stays) - len(episodes) + (episodes["moved"] & ~episodes["died"]).sum()
    )
    episodes = episodes[~episodes["died"] & ~episodes["moved"] & ~episodes["open"]]
    patients, times, again = (episodes[name].to_numpy() for name in ("patient", "time", "again"))
    known = FollowUp.read(dataset, cohort, settings).known(patients, times, days, again)
    examples = one_outcome(cohort, READMITTED, patients[known], times[known], again[known])
    summary.leave_out("stays from before the patient's first code", known.sum() - len(examples))
    return examples


def onset_examples(
    cohort: Cohort, dataset: Dataset, codebook: Codebook, settings: DiagnosisSettings, days: int
) -> Examples:
    """One for each visit before the first of the group's codes, so no history holds any of them."""
    has_it = in_group(cohort, codebook, settings.onset)[cohort.visits.values]
    onsets, visits = np.full(len(cohort.patient_ids), np.inf), cohort.visits.owners[has_it]
    np.minimum.at(onsets, cohort.patients[visits], cohort.times[visits])
    patients, times = moments_of(cohort)
    before = times // DAY < np.where(np.isfinite(onsets), onsets, 1e18)[patients] // DAY
    dataset.summary.count("patients with an onset", np.isfinite(onsets).sum())
    dataset.summary.leave_out("visits on or after the day of onset", np.sum(~before))
    patients, times = patients[before], times[before]
    soon = onsets[patients] <= end_of_horizon(times, days)
    known = FollowUp.read(dataset, cohort, settings).known(patients, times, days)
    return one_outcome(cohort, ONSET, patients[known], times[known], soon[known])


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


def column_examples(cohort: Cohort, name: str) -> Examples:
    assert cohort.outcomes is not None
    known = ~np.isnan(cohort.outcomes)
    rows = pd.DataFrame({"patient": cohort.patients, "time": cohort.times, "value": cohort.outcomes == 1})[known]
    rows = rows.groupby(["patient", "time"], as_index=False).any()
    return one_outcome(cohort, name, *(rows[column].to_numpy() for column in ("patient", "time", "value")))


def outcome_examples(cohort: Cohort, dataset: Dataset, settings: DiagnosisSettings) -> Examples:
    summary = dataset.summary
    table = dataset.require("outcomes", "labels=outcomes needs an outcomes table: patient_id, time, outcome and value.")
    table = summary.drop_incomplete(table, "outcomes", "patient_id", "outcome", "value")
    table = summary.drop(table, cohort.patient_ids.rows(table["patient_id"]) < 0, "outcomes of patients with no visit")
    table, (times, are_dates, _) = summary.timed(table, "outcomes", settings.dates)
    if are_dates != cohort.times_are_dates:
        raise UserError(f"{table.origin}: 'time' must hold dates if the visits' does, and numbers if theirs does.")
    if are_dates and not (times % DAY).any() and (cohort.times % DAY).any():
        summary.notes.append("Outcomes have dates and visits have times of day, so an outcome's whole day counts.")
        times = end_of_horizon(times, 0)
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
    rows["end"] = visits_until(cohort, rows["patient"].to_numpy(), times)
    too_early = rows["end"].to_numpy() == cohort.first_visits[rows["patient"]]
    summary.drop(table, too_early, "outcomes from before the patient's first visit")
    rows = rows[~too_early]
    groups = rows.groupby(["patient", "time"])
    example, label, heads = groups.ngroup().to_numpy(), rows["label"].to_numpy(), groups["end"].first().reset_index()
    patients = heads["patient"].to_numpy()
    positives = Ragged.from_pairs(example, np.where(rows["value"], label, -1), len(heads))
    asked = Ragged.from_pairs(example, label, len(heads))
    ends, times = heads["end"].to_numpy(), heads["time"].to_numpy()
    return Examples(patients, cohort.first_visits[patients], ends, times, labels, positives, asked)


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
