"""The logistic regression baseline: one model a label, on what a history has ever held and last held."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from heedful.bundle import Contents
from heedful.evaluation.metrics import logistic_losses
from heedful.features.timeline import window_starts
from heedful.features.vocabulary import Vocabulary
from heedful.progress import progress
from heedful.ragged import Floats, Ints, Ragged
from heedful.ranking import best_first
from heedful.tasks.diagnoses.attributes import gaps_of
from heedful.tasks.diagnoses.cohort import Cohort
from heedful.tasks.diagnoses.encoder import Encoder, storable_codes
from heedful.tasks.diagnoses.examples import Examples

MAX_CONCEPTS = 3_000
MAX_LABELS = 1_000
MIN_CASES = 5
STRENGTHS = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
LABELS_FOR_TUNING = 12
EXAMPLES_A_PASS = 4_096


def concepts_by_visit(encoder: Encoder, cohort: Cohort, concepts: Vocabulary) -> sparse.csr_array:
    members = Ragged.from_lists(concepts.known_rows(encoder.codebook.rolled_up(code)) for code in cohort.codes)
    return (cohort.visits.matrix(len(cohort.codes)) @ members.matrix(len(concepts))).sign()


def history_features(encoder: Encoder, cohort: Cohort, concepts: Vocabulary, examples: Examples) -> sparse.csr_array:
    """For codes, categories and CCS groups: ever in the window, and in the last visit. Then the log visit count, and
    as the network has them, the last visit's attributes and gap, and each measurement's summary.
    """
    by_visit, values = concepts_by_visit(encoder, cohort, concepts), encoder.values_of(cohort)
    values[:, -1] = gaps_of(values[:, -1], cohort.history_starts)
    starts, latest = window_starts(examples.starts, examples.ends, encoder.settings.window), examples.latest
    in_history, in_last = (
        Ragged.from_ranges(first, examples.ends).matrix(by_visit.shape[0]) @ by_visit
        for first in (starts, np.maximum(starts, examples.ends - 1))
    )
    own = np.vstack([values, np.full(values.shape[1], np.nan)])[latest]
    blocks = [
        in_history.sign(),
        in_last,
        np.log(np.maximum(0.5, examples.ends - starts))[:, None],
        encoder.attributes.features(own[:, :-1], own[:, -1], centred=False),
        series_features(encoder, cohort, examples),
    ]
    stacked = sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr", dtype=np.float32)
    indices, offsets = sparse.safely_cast_index_arrays(stacked, np.int32)
    return sparse.csr_array((stacked.data, indices, offsets), stacked.shape)


def series_features(encoder: Encoder, cohort: Cohort, examples: Examples) -> sparse.csr_array:
    """For each name: that it is there, its figures, how far each is from the middle, and its text results."""
    series, histories, parts = encoder.series(cohort, examples), encoder.histories(cohort, examples), []
    for rows in np.array_split(np.arange(len(examples)), 1 + len(examples) // EXAMPLES_A_PASS):
        own = encoder.summaries(series.of(rows), histories.take(rows))
        figures = np.nan_to_num(own.figures - 0.5)
        features = np.column_stack([np.ones(len(figures)), figures, np.abs(figures), own.texts]).astype(np.float32)
        (owners, columns), width = features.nonzero(), features.shape[1]
        places = (own.examples[owners], own.slots[owners] * width + columns)
        parts.append(sparse.csr_array((features[owners, columns], places), (len(rows), len(encoder.measures) * width)))
    return sparse.vstack(parts, format="csr")


@dataclass(frozen=True)
class Regression:
    """Labels with too few cases for a model of their own keep their base rate."""

    concepts: Vocabulary
    fitted: Ints  # label rows
    weights: Floats  # features x fitted labels
    intercepts: Floats  # every label

    @classmethod
    def fit(
        cls, encoder: Encoder, concepts: Vocabulary, train: LabelledRows, check: LabelledRows, rates: Floats
    ) -> Regression:
        labels = train.learnable(encoder.labels)[:MAX_LABELS]
        strength = best_strength(train, check, labels[:: -(-len(labels) // LABELS_FOR_TUNING) or 1])
        fitted, intercepts = encoder.labels.rows(labels), logit(rates)
        weights = np.zeros((train.features.shape[1], len(labels)), dtype=np.float32)
        for column, label in enumerate(progress(labels, "Logistic regression")):
            weights[:, column], intercepts[fitted[column]] = train.fit(label, strength)
        return cls(concepts, fitted, weights, intercepts)

    @classmethod
    def load(cls, contents: Contents) -> Regression:
        fitted, weights, intercepts = (
            contents.store.arrays[f"regression.{n}"] for n in ("fitted", "weights", "intercepts")
        )
        return cls(contents.store.vocabulary("regression"), fitted, weights, intercepts)

    def save(self, contents: Contents) -> None:
        contents.store.put_vocabulary("regression", self.concepts)
        contents.store.arrays |= {f"regression.{n}": getattr(self, n) for n in ("fitted", "weights", "intercepts")}

    def risks(self, features: sparse.csr_array) -> Floats:
        log_odds = np.tile(self.intercepts, (features.shape[0], 1))
        log_odds[:, self.fitted] += features @ self.weights
        return expit(log_odds)


class LabelledRows:
    def __init__(self, features: sparse.csr_array, examples: Examples) -> None:
        self.features, self.labels = features, examples.labels
        self.positives = examples.positives.matrix(len(self.labels)).tocsc()
        self.asked = None if examples.asked is None else examples.asked.matrix(len(self.labels)).tocsc()

    def learnable(self, labels: Vocabulary) -> list[str]:
        """Those with enough cases, the most first."""
        return sorted(
            (label for label in labels if self.rarer_class(label) >= MIN_CASES), key=self.rarer_class, reverse=True
        )

    def rarer_class(self, label: str) -> int:
        row = self.labels.row(label)
        positive = np.diff(self.positives.indptr[row : row + 2])[0]
        asked = self.features.shape[0] if self.asked is None else np.diff(self.asked.indptr[row : row + 2])[0]
        return int(min(positive, asked - positive))

    def of(self, label: str) -> tuple[sparse.csr_array, Floats]:
        row = [self.labels.row(label)]
        truth = self.positives[:, row].toarray()[:, 0]
        if self.asked is None:
            return self.features, truth
        known = self.asked[:, row].toarray()[:, 0] > 0
        return self.features[known], truth[known]

    def fit(self, label: str, strength: float) -> tuple[Floats, float]:
        # Serving needs no scikit-learn, and importing it takes a second.
        from sklearn.linear_model import LogisticRegression

        features, truth = self.of(label)
        model = LogisticRegression(C=strength, solver="newton-cg", tol=2e-5, max_iter=200, warm_start=True)
        # Starting at the base rate saves most of the Newton steps for a rare label.
        model.coef_, model.intercept_ = np.zeros((1, features.shape[1])), logit(truth.mean(keepdims=True))
        model.fit(features, truth)
        return model.coef_[0], model.intercept_[0]

    def loss(self, label: str, weights: Floats, intercept: float) -> float:
        features, truth = self.of(label)
        return float(np.sum(logistic_losses(features @ weights + intercept, truth)))


def best_strength(training: LabelledRows, validation: LabelledRows, labels: list[str]) -> float:
    """scikit-learn's C, raised for as long as the validation loss of these labels falls."""
    best, least = STRENGTHS[0], np.inf
    for strength in STRENGTHS:
        loss = sum(validation.loss(label, *training.fit(label, strength)) for label in labels)
        if loss >= least:
            break
        best, least = strength, loss
    return best


def common_concepts(encoder: Encoder, cohort: Cohort, visits: Ints) -> Vocabulary:
    rows = storable_codes(encoder.codebook, cohort, visits, cohort.patients_with_codes(visits))
    codes = (cohort.codes[row] for row in rows)
    concepts = Vocabulary.of(concept for code in codes for concept in encoder.codebook.rolled_up(code))
    counts = concepts_by_visit(encoder, cohort, concepts)[visits].sum(0)
    rows = best_first(counts, MAX_CONCEPTS)
    return Vocabulary.of(concepts[row] for row in rows if counts[row] >= MIN_CASES)
