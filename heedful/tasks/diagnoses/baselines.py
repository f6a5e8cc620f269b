"""What a model has to beat. Fitted on the training part and kept in the bundle, so that `evaluate` has them too."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from heedful.bundle import Contents
from heedful.features.privacy import MIN_PATIENTS, count_patients, enough_patients
from heedful.features.splits import Part
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Bools, Floats, Ints
from heedful.tasks.diagnoses.boosting import Boosting
from heedful.tasks.diagnoses.encoder import Encoder
from heedful.tasks.diagnoses.examples import CohortExamples, Examples
from heedful.tasks.diagnoses.regression import LabelledRows, Regression, common_concepts, history_features
from heedful.tasks.task import Split

VISIT_COUNT_BANDS = (2, 3, 4, 6, 10, 20)
PRIOR_EXAMPLES = 10
MAX_EXAMPLES, MAX_SERIES = 1_000_000, 4_000_000


def label_counts(examples: Examples, labels: Vocabulary) -> tuple[Floats, Floats]:
    """For each label, how many examples have it, and for how many that is known."""
    rows, size = examples.labels.rows(labels), len(examples.labels)
    asked = (
        np.full(size, len(examples)) if examples.asked is None else np.bincount(examples.asked.values, minlength=size)
    )
    return np.bincount(examples.positives.values, minlength=size)[rows].astype(float), asked[rows].astype(float)


def patients_with(examples: Examples, labels: Vocabulary) -> tuple[Ints, Bools]:
    """How many have each label, and whether that is too few for a figure of its own."""
    patients = examples.patients_with(examples.positives)[examples.labels.rows(labels)]
    return patients, patients < enough_patients(examples.n_patients)


def pooled_counts(examples: Examples, labels: Vocabulary) -> tuple[Floats, Floats]:
    """These are stored, so labels that few patients have share one count."""
    positive, asked = label_counts(examples, labels)
    patients, is_rare = patients_with(examples, labels)
    pooled = positive[is_rare].mean() if patients[is_rare].sum() >= MIN_PATIENTS else 1.0
    return np.where(is_rare, np.minimum(pooled, asked), positive), asked


def base_rates(examples: Examples, labels: Vocabulary) -> Floats:
    positive, asked = pooled_counts(examples, labels)
    return (positive + 0.5) / (asked + 1)


def visit_count_bands(examples: Examples) -> Ints:
    return np.searchsorted(VISIT_COUNT_BANDS, examples.ends - examples.starts, side="right")


def share_for_baselines(split: Split[CohortExamples]) -> float:
    """Of the patients. The regression and the trees hold their inputs in memory."""
    n_series = len(split.examples.cohort.measurements.patients) / len(split.examples.cohort.patient_ids)
    return min(MAX_EXAMPLES, MAX_SERIES / max(1, n_series)) / len(split.parts[Part.TRAINING])


@dataclass(frozen=True)
class Baselines:
    counts: Floats
    rates: Floats
    rates_by_visit_count: Floats  # bands x labels
    regression: Regression
    boosting: Boosting | None  # for outcomes

    @classmethod
    def fit(cls, encoder: Encoder, split: Split[CohortExamples]) -> Baselines:
        (cohort, examples, visits), parts = split.examples.sample(share_for_baselines(split), split.parts)
        training, validation = (examples.take(parts[part]) for part in (Part.TRAINING, Part.VALIDATION))
        rates, bands = base_rates(training, encoder.labels), visit_count_bands(training)
        is_populous = count_patients(bands, training.patients, len(VISIT_COUNT_BANDS) + 1) >= MIN_PATIENTS
        by_band = [
            label_counts(training.take(np.flatnonzero((bands == band) & is_populous[band])), encoder.labels)
            for band in range(len(VISIT_COUNT_BANDS) + 1)
        ]
        shrunk = np.array(
            [(positive + PRIOR_EXAMPLES * rates) / (asked + PRIOR_EXAMPLES) for positive, asked in by_band]
        )
        shrunk = np.where(patients_with(training, encoder.labels)[1], rates, shrunk)
        concepts = common_concepts(encoder, cohort, visits)
        train, check = (
            LabelledRows(history_features(encoder, cohort, concepts, own), own) for own in (training, validation)
        )
        regression = Regression.fit(encoder, concepts, train, check, rates)
        boosting = None if training.asked is None else Boosting.fit(encoder.labels, train, check)
        return cls(pooled_counts(training, encoder.labels)[0], rates, shrunk, regression, boosting)

    @classmethod
    def load(cls, contents: Contents) -> Baselines:
        counts, rates, by_visit_count = (
            contents.store.arrays[name] for name in ("counts", "rates", "rates_by_visit_count")
        )
        return cls(counts, rates, by_visit_count, Regression.load(contents), Boosting.load(contents))

    def save(self, contents: Contents) -> None:
        contents.store.arrays |= {
            "counts": self.counts,
            "rates": self.rates,
            "rates_by_visit_count": self.rates_by_visit_count,
        }
        self.regression.save(contents)
        if self.boosting:
            self.boosting.save(contents)
