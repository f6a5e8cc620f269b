"""Turning scores into probabilities, and probabilities into flags and label sets."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from heedful.bundle import Contents, Manifest
from heedful.errors import UserError
from heedful.evaluation.metrics import logistic_losses
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Bools, Floats, Ints, sorted_set

LEAST_SLOPE = 0.01
PAIRS_FOR_SHARED_LINE = 1_000_000
SLOPE_SPREAD, INTERCEPT_SPREAD = 0.2, 0.7  # of the prior that holds a label's line near the shared one
NEWTON_STEPS = 12
TABLE, HAS_THRESHOLDS, HAS_SETS, LEAST_IN_SET = "local", "has_thresholds", "has_label_sets", "least_in_set"


def platt_scaling(logits: Floats, truth: Floats) -> Floats:
    """The slope and intercept of the best sigmoid. The slope stays positive, so the ranking is never reversed."""
    from scipy.optimize import minimize  # which serving does not need

    clicks, others = truth.sum(), (1 - truth).sum()
    targets = np.where(truth > 0, (clicks + 1) / (clicks + 2), 1 / (others + 2))

    def loss(line: Floats) -> float:
        return float(np.mean(logistic_losses(line[0] * logits + line[1], targets)))

    return minimize(loss, [1.0, 0.0], method="L-BFGS-B", bounds=[(LEAST_SLOPE, None), (None, None)]).x


def log_odds_of(risks: Floats) -> Floats:
    return logit(np.clip(risks.astype(np.float64), 1e-12, 1 - 1e-7))


class Pairs(NamedTuple):
    """Of an example and a label whose truth is known."""

    people: Ints
    examples: Ints
    labels: Ints  # -1 for those that share one line
    risks: Floats  # 0 for a label that the model lacks
    truth: Floats

    def where(self, keep: Bools) -> Pairs:
        return Pairs(*(column[keep] for column in self))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Recalibration:
    """Fitted on local data after training. The last row of each array is for any label that is not listed."""

    labels: Vocabulary
    lines: Floats  # a slope and an intercept, on the log-odds
    thresholds: Floats | None = None
    least_in_set: float | None = None

    @classmethod
    def fit(cls, labels: Vocabulary, pairs: Pairs) -> Recalibration:
        """One line for all labels, from which each departs as far as its own examples warrant."""
        pairs = pairs.where(pairs.risks > 0)
        log_odds, some = (
            log_odds_of(pairs.risks),
            np.random.default_rng(0).permutation(len(pairs.risks))[:PAIRS_FOR_SHARED_LINE],
        )
        shared, own = platt_scaling(log_odds[some], pairs.truth[some]), pairs.labels >= 0
        lines = own_lines(shared, pairs.labels[own], log_odds[own], pairs.truth[own], len(labels))
        return cls(labels, np.vstack([lines, shared]))

    def applied(self, pairs: Pairs) -> Pairs:
        slopes, intercepts = self.lines[pairs.labels].T
        return pairs._replace(risks=expit(slopes * log_odds_of(pairs.risks) + intercepts) * (pairs.risks > 0))

    def flagging_from(self, risk: float) -> Recalibration:
        return replace(self, thresholds=np.full(len(self.lines), risk))

    def flagging_share(self, share: float, pairs: Pairs) -> Recalibration:
        risks = pd.Series(self.applied(pairs).risks)
        own = risks.groupby(pairs.labels).quantile(1 - share, interpolation="higher").reindex(range(len(self.lines)))
        thresholds = own.fillna(risks.quantile(1 - share, interpolation="higher"))
        return replace(self, thresholds=thresholds.map(rounded_down).to_numpy())

    def covering(self, coverage: float, pairs: Pairs) -> Recalibration:
        """Split conformal prediction, on pairs that fitted no line. Its allowance for chance counts people."""
        true = self.applied(pairs.where(pairs.truth > 0))
        n_people = len(sorted_set(true.people))
        if (n_missed := math.floor((1 - coverage) * (n_people + 1) + 1e-9)) < 1:
            raise UserError(f"Only {n_people} people here have a true label, too few for a coverage of {coverage:.1%}.")
        least = np.sort(true.risks)[min(n_people - 1, n_missed - 1) * len(true.risks) // n_people]
        if least == 0:
            unknown = np.mean(true.risks == 0)
            raise UserError(f"The model lacks {unknown:.1%} of the true labels here. Ask for a lower --coverage.")
        return replace(self, least_in_set=rounded_down(least))

    def lines_of(self, labels: Iterable[str]) -> Floats:
        return self.lines[self.labels.rows(labels)]

    def threshold_of(self, label: str) -> float:
        assert self.thresholds is not None
        return self.thresholds.item(self.labels.row(label))

    def save(self, contents: Contents) -> None:
        columns = {"slope": self.lines[:, 0], "intercept": self.lines[:, 1]}
        columns |= {} if self.thresholds is None else {"threshold": self.thresholds}
        contents.calibration.tables[TABLE] = pd.DataFrame({"id": [*self.labels, ""], **columns})
        has_sets, has_thresholds = self.least_in_set is not None, self.thresholds is not None
        contents.facts |= {HAS_THRESHOLDS: has_thresholds, HAS_SETS: has_sets, LEAST_IN_SET: self.least_in_set}

    @classmethod
    def load(cls, contents: Contents) -> Recalibration | None:
        if (table := contents.calibration.tables.get(TABLE)) is None:
            return None
        lines, thresholds = table[["slope", "intercept"]].to_numpy(), table.get("threshold")
        return cls(
            Vocabulary(table["id"][:-1]),
            lines,
            thresholds if thresholds is None else thresholds.to_numpy(),
            contents.facts[LEAST_IN_SET],
        )


def is_recalibrated(manifest: Manifest) -> bool:
    return HAS_THRESHOLDS in manifest.facts


def own_lines(shared: Floats, labels: Ints, log_odds: Floats, truth: Floats, n_labels: int) -> Floats:
    """Each label's, by Newton's method. A slope turns about the label's mean, so that it leaves the rate alone."""

    def total(values: Floats) -> Floats:
        return np.bincount(labels, values, n_labels).astype(float)

    means = total(log_odds) / np.maximum(1, np.bincount(labels, minlength=n_labels))
    centred, start = log_odds - means[labels], shared[0] * log_odds + shared[1]
    changes, precision = np.zeros((n_labels, 2)), np.array([SLOPE_SPREAD, INTERCEPT_SPREAD]) ** -2
    for _ in range(NEWTON_STEPS):
        risks = expit(start + changes[labels, 0] * centred + changes[labels, 1])
        errors, weights = truth - risks, risks * (1 - risks)
        gradients = np.column_stack([total(errors * centred), total(errors)]) - precision * changes
        both = total(weights * centred)
        hessians = np.array([[total(weights * centred**2), both], [both, total(weights)]]).T + np.diag(precision)
        changes += np.linalg.solve(hessians, gradients[..., None])[..., 0].clip(-1, 1)
        changes[:, 0] = changes[:, 0].clip(LEAST_SLOPE - shared[0])
    return shared + np.column_stack([changes[:, 0], changes[:, 1] - changes[:, 0] * means])


def rounded_down(risk: float) -> float:
    """To four digits, so that it is nobody's own risk, and a last bit's difference does not unflag those at it."""
    unit = 10.0 ** (math.floor(math.log10(risk or 1)) - 3)
    return float(f"{math.floor(risk / unit - 0.01) * unit:.4g}")
