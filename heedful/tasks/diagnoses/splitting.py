"""The training, validation and test parts of a cohort: by patient, by a column, or by time."""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from heedful.errors import UserError
from heedful.features.splits import (
    Part,
    hash_shares,
    next_monday,
    rounded_up,
    rows_by_part,
    split_by_time,
    split_people,
)
from heedful.ragged import Bools, Ints, sorted_set
from heedful.tables.dataset import Dataset
from heedful.tables.epochs import DAY
from heedful.tables.mapped import stacked
from heedful.tables.summary import Summary
from heedful.tables.table import content_hash
from heedful.tasks.diagnoses.cohort import Cohort
from heedful.tasks.diagnoses.examples import CohortExamples, Examples, end_of_horizon
from heedful.tasks.diagnoses.settings import DiagnosisSettings
from heedful.tasks.task import Split

MIN_PATIENTS = 5
MAX_HELD_OUT = 250_000


class HeldOut(BaseModel):
    """Which examples, of any data, a model was not trained on. It is stored, so it is coarse and names nobody."""

    seed: int
    hashes_from: float = 0  # patients are split in the order of their ids' hashes
    times_from: float | None = None
    one_third: bool = False

    def holds(self, cohort: Cohort, examples: Examples) -> Bools:
        ids = pd.Series(cohort.patient_ids.ids)
        if self.times_from is None:
            return (hash_shares(ids, self.seed) >= self.hashes_from)[examples.patients]
        return (examples.times >= self.times_from) & (
            tested_third(ids, self.seed)[examples.patients] | (not self.one_third)
        )


def with_bounded_shares(settings: DiagnosisSettings, n_examples: int) -> DiagnosisSettings:
    """By default a held-out part stops growing where more would change no decision, and the rest go to training."""
    most = float(f"{MAX_HELD_OUT / max(1, n_examples):.2g}")
    unset = {"validation_share", "test_share"} - settings.model_fields_set
    return settings.model_copy(update={name: min(most, getattr(settings, name)) for name in unset})


def split_cohort(
    cohort: Cohort, examples: Examples, settings: DiagnosisSettings, seed: int, dataset: Dataset
) -> tuple[Split[CohortExamples], HeldOut | None]:
    if settings.split == "time":
        return by_time(cohort, examples, settings, seed, dataset.summary)
    sentence, held_out = "By patient: nobody is in two parts.", None
    if settings.split_column:
        parts = by_column(cohort, examples.patients, settings, seed)
        sentence = f"By patient, as the column {settings.split_column} gives it."
    else:
        parts = by_patient(cohort, examples.patients, settings, seed, settings.test_share)
        is_trained = (np.bincount(examples.patients, minlength=len(parts)) > 0) & (parts != Part.TEST)
        shares = hash_shares(pd.Series(cohort.patient_ids.ids), seed)
        held_out = HeldOut(seed=seed, hashes_from=rounded_up(shares[is_trained].max()))
    parts = parts.astype(np.int8)
    visits = stacked(own[parts[cohort.patients[own]] == Part.TRAINING] for own in cohort.blocks())
    return Split(CohortExamples(cohort, examples, visits), rows_by_part(parts[examples.patients]), sentence), held_out


def tested_third(ids: pd.Series, seed: int) -> Bools:
    return content_hash(ids, seed + 1) % 3 == 0


def by_column(cohort: Cohort, patients: Ints, settings: DiagnosisSettings, seed: int) -> Ints:
    """Without validation patients, some of the training patients become them."""
    column, parts = settings.split_column, cohort.parts
    assert parts is not None
    if Part.VALIDATION not in parts:
        training = patients[parts[patients] == Part.TRAINING]
        parts = np.where(parts == Part.TEST, parts, by_patient(cohort, training, settings, seed, test_share=0))
    for part in set(Part) - set(np.unique(parts[patients]).tolist()):
        raise UserError(f"No patient whom '{column}' puts in the {part.name.lower()} part has anything to predict.")
    return parts


def by_patient(cohort: Cohort, patients: Ints, settings: DiagnosisSettings, seed: int, test_share: float) -> Ints:
    has_examples: Bools = np.bincount(patients, minlength=len(cohort.patient_ids)) > 0
    ids = pd.Series(cohort.patient_ids.ids)
    parts = split_people(ids, has_examples, seed, settings.validation_share, test_share)
    if has_examples.sum() < MIN_PATIENTS or not (has_examples & (parts == Part.TRAINING)).any():
        needed = "visits at two different times"
        if settings.predicts_outcomes or settings.looks_ahead:
            needed = "an outcome" if settings.predicts_outcomes else f"{settings.horizons[0]} days of follow-up"
        needed += "" if test_share else " before the test period"
        raise UserError(
            f"Only {has_examples.sum()} of {len(ids):,} patients have {needed}, "
            f"too few for a training, a validation and a test part. At least {MIN_PATIENTS} are needed. "
            "Are `patient_id` and `time` the right columns?"
        )
    return parts


def by_time(
    cohort: Cohort, examples: Examples, settings: DiagnosisSettings, seed: int, summary: Summary
) -> tuple[Split[CohortExamples], HeldOut]:
    """Training and validation share the earlier period by patient, and hold only answers known before it ends."""
    if cohort.has_shifted_dates:
        raise UserError(
            "split=time cannot tell which patients came later: these dates lie in the future, so each patient's were "
            "shifted, as in MIMIC. Use split=patient."
        )
    if len(sorted_set(examples.times)) < len(Part):
        raise UserError("split=time needs examples at three or more different times. Check `time`.")
    is_test = split_by_time(examples.times, 0, settings.test_share) == Part.TEST
    start, days = examples.times[is_test].min(), max(settings.horizons, default=0)
    is_earlier = (end_of_horizon(examples.times, days) if days else examples.times) < start
    summary.leave_out("earlier examples whose answer lies in the test period", np.sum(~is_test & ~is_earlier))
    length = f", of {(examples.times.max() - start) / DAY + 1:,.0f} days" if cohort.times_are_dates else ""
    sentence = f"By time: the test part is the latest period{length}. Earlier answers train and validate, by patient."
    if one_third := settings.predicts_outcomes and not days:
        # An earlier outcome may reach any distance into the test period, and so give away its patient's later one.
        is_tested = tested_third(pd.Series(cohort.patient_ids.ids), seed)[examples.patients]
        summary.leave_out(
            "examples, so that no patient is in both periods", np.sum(np.where(is_tested, is_earlier, is_test))
        )
        summary.notes.append(
            "To use every patient in both periods, say how far an outcome looks ahead with --set horizon_days=N."
        )
        sentence += " A random third of the patients are tested, and only the others train."
        is_test, is_earlier = is_test & is_tested, is_earlier & ~is_tested
        if not is_test.any():
            raise UserError("The latest period has too few patients to test on. Raise --set test_share.")
    parts = by_patient(cohort, examples.patients[is_earlier], settings, seed, test_share=0)
    rows = {part: np.flatnonzero(is_earlier & (parts[examples.patients] == part)) for part in Part}
    visits = np.flatnonzero((parts[cohort.patients] == Part.TRAINING) & (cohort.times < start))
    held_out = HeldOut(
        seed=seed, times_from=(next_monday if cohort.times_are_dates else rounded_up)(start), one_third=one_third
    )
    return Split(
        CohortExamples(cohort, examples, visits), rows | {Part.TEST: np.flatnonzero(is_test)}, sentence
    ), held_out
