"""The gradient-boosting baseline for outcomes: LightGBM on the regression's inputs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from heedful.bundle import Contents
from heedful.features.vocabulary import Vocabulary
from heedful.progress import progress
from heedful.ragged import Floats
from heedful.tasks.diagnoses.regression import LabelledRows

TABLE = "boosting"
MAX_OUTCOMES, OUTCOMES_FOR_TUNING = 100, 3
LEAVES = (4, 12, 36, 108)
MAX_TREES, PATIENCE = 2_000, 40
LEVELS = 64
FIXED = {
    "objective": "binary",
    "learning_rate": 0.05,
    "feature_fraction": 0.3,
    "min_data_in_leaf": 20,
    "lambda_l2": 5,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


def rounded(features: sparse.csr_array) -> sparse.csr_matrix:
    """The trees are stored, and a threshold between two patients' exact values would tell of both."""
    coarse = sparse.csr_matrix(features, copy=True)
    coarse.data = np.round(coarse.data * LEVELS) / LEVELS
    return coarse


@dataclass(frozen=True)
class Boosting:
    trees: dict[str, str]  # by outcome, in LightGBM's text format

    @classmethod
    def fit(cls, labels: Vocabulary, training: LabelledRows, validation: LabelledRows) -> Boosting:
        """The validation part chooses the size of the trees, and for each outcome their number."""
        outcomes = [label for label in training.learnable(labels) if len(validation.of(label)[1])][:MAX_OUTCOMES]
        tuning, best, least = outcomes[:OUTCOMES_FOR_TUNING], {}, np.inf
        for size in progress(LEAVES, "Gradient boosting"):
            tried = {label: boosted(training, validation, label, size) for label in tuning}
            if (loss := sum(booster.best_score["valid_0"]["binary_logloss"] for booster in tried.values())) >= least:
                break
            leaves, best, least = size, tried, loss
        best |= {label: boosted(training, validation, label, leaves) for label in outcomes if label not in best}
        return cls({label: booster.model_to_string() for label, booster in best.items()})

    @classmethod
    def load(cls, contents: Contents) -> Boosting | None:
        table = contents.store.tables.get(TABLE)
        return None if table is None else cls(dict(zip(table["outcome"], table["trees"], strict=True)))

    def save(self, contents: Contents) -> None:
        contents.store.tables[TABLE] = pd.DataFrame(self.trees.items(), columns=["outcome", "trees"], dtype=str)

    def risks(self, features: sparse.csr_array, labels: Vocabulary, others: Floats) -> Floats:
        """An outcome that has no trees gets its risk from `others`."""
        import lightgbm

        risks, features = others.copy(), rounded(features)
        for label, text in self.trees.items():
            booster = lightgbm.Booster(model_str=text)
            risks[:, labels.row(label)] = booster.predict(features, num_threads=torch.get_num_threads())
        return risks


def boosted(training: LabelledRows, validation: LabelledRows, label: str, leaves: int) -> Any:
    import lightgbm  # which serving does not need

    train, check = (
        lightgbm.Dataset(rounded(features), truth) for features, truth in (training.of(label), validation.of(label))
    )
    return lightgbm.train(
        FIXED | {"num_leaves": leaves, "num_threads": torch.get_num_threads()},
        train,
        MAX_TREES,
        valid_sets=[check],
        callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
    )
