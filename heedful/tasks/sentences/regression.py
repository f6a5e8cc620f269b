"""The tuned ridge regression on TF-IDF. It is every run's baseline, and the models' linear term is fitted as it is."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from heedful.bundle import Contents
from heedful.features.corpus import Corpus
from heedful.features.pieces import Pieces, normalised
from heedful.features.ridge import Ridge, fit_ridge
from heedful.ragged import Floats, Ints, Ragged

PENALTIES, LEADS = (0.5, 1.0, 2.0, 4.0, 8.0), (0.0, 0.7)
TUNED_TARGETS = 32


@dataclass(frozen=True)
class Problem:
    """Units are what is predicted: documents, or single sentences."""

    corpus: Corpus
    pieces: Pieces
    units: Ragged  # their sentences
    documents: Ints  # the row of each one's
    extras: sparse.csr_array  # units x other features, such as the day
    targets: Floats  # units x R

    @cached_property
    def tf_idf(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Of each unit, and of its first sentence."""
        spelt, sentences = self.pieces.spelt(self.corpus.spellings), self.corpus.sentences
        whole = self.pieces.tf_idf(spelt, sentences, self.units)
        is_short = self.units.lengths.max(initial=0) <= 1
        return whole, whole if is_short else self.pieces.tf_idf(
            spelt, sentences, self.units.where(self.units.places == 0)
        )

    def words(self, lead: float) -> sparse.csr_array:
        return normalised(self.tf_idf[0] + np.float32(lead) * self.tf_idf[1]) if lead else self.tf_idf[0]

    def features(self, lead: float, *dense: Floats) -> sparse.csr_array:
        return sparse.hstack([self.words(lead), *map(sparse.csr_array, dense), self.extras], "csr", np.float32)


class Tuned(NamedTuple):
    penalty: float
    lead: float  # the further weight of a document's first sentence, which is often its title


def tuned(training: Problem, validation: Problem) -> Tuned:
    """By the correlation with the validation part's targets, since the outputs are scaled afterwards."""
    targets, truth = training.targets[:, :TUNED_TARGETS], validation.targets[:, :TUNED_TARGETS]
    truth, fits = truth - targets.mean(0), {}
    for lead in LEADS if training.units.lengths.max() > 1 else LEADS[:1]:
        features, held_out = training.features(lead), validation.features(lead)
        for penalty in PENALTIES:
            outputs = fit_ridge(features, targets, penalty)(held_out) - targets.mean(0)
            fits[Tuned(penalty, lead)] = np.sum(outputs * truth) / max(1e-9, np.linalg.norm(outputs))
    return max(fits, key=fits.__getitem__)


@dataclass(frozen=True)
class Regression:
    tuned: Tuned
    ridge: Ridge

    @classmethod
    def fit(cls, training: Problem, chosen: Tuned) -> Regression:
        weights, intercepts = fit_ridge(training.features(chosen.lead), training.targets, chosen.penalty)
        return cls(chosen, Ridge(weights.astype(np.float16), intercepts))

    def __call__(self, problem: Problem) -> Floats:
        weights, intercepts = self.ridge
        return Ridge(weights.astype(np.float32), intercepts)(problem.features(self.tuned.lead))

    def save(self, contents: Contents) -> None:
        contents.store.arrays |= {f"regression.{name}": array for name, array in self.ridge._asdict().items()}
        contents.facts["regression"] = self.tuned._asdict()

    @classmethod
    def load(cls, contents: Contents) -> Regression:
        arrays = (contents.store.arrays[f"regression.{name}"] for name in Ridge._fields)
        return cls(Tuned(**contents.facts["regression"]), Ridge(*arrays))
