"""Measures a predictor and the baselines on the same documents."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, log_softmax, softmax

from heedful.evaluation import metrics
from heedful.evaluation.metrics import Metric, Metrics
from heedful.ragged import Floats, Ints, Ragged
from heedful.tasks.sentences.labels import Labels

NAMES = {
    "^(micro|macro)_f1": r"\1-averaged F1",
    "^daily_precision": "the precision of each day's top picks",
}
SCORES_FOR_CALIBRATION = 2_000_000


def baseline_logits(outputs: Floats, labels: Labels, line: Floats) -> Floats:
    spreads = (labels.shares * (1 - labels.shares)) ** 0.5
    return line[0] * outputs + line[1] * (outputs - labels.shares) / spreads + line[2] * labels.priors + line[3]


def probabilities_of(logits: Floats, labels: Labels) -> Floats:
    return softmax(logits, axis=1) if labels.is_single else expit(logits)


def fitted_line(outputs: Callable[[slice], Floats], truth: Ragged, labels: Labels) -> Floats:
    """What turns the regression's outputs into log-odds, from the validation part."""
    some = slice(min(len(truth), max(1, SCORES_FOR_CALIBRATION // len(labels))))
    given, flags, start = outputs(some), truth.matrix(len(labels))[some].toarray(), np.array([0.0, 1.0, 1.0, 0.0])

    def loss(line: Floats) -> float:
        logits = baseline_logits(given, labels, line)
        losses = -flags * log_softmax(logits, axis=1) if labels.is_single else metrics.logistic_losses(logits, flags)
        return float(losses.sum() + 0.01 * np.sum((line - start) ** 2))

    from scipy.optimize import minimize  # which serving does not need

    return minimize(loss, start, method="L-BFGS-B").x


@dataclass(frozen=True)
class Judged:
    """One method's predictions, less what no figure needs."""

    chosen: sparse.csr_array  # documents x labels: the best one, or each with a probability of a half or more
    precisions: Floats  # each document's average precision
    losses: Floats
    confidences: Floats  # the highest probability, and whether that label is right
    are_right: Floats
    rarest: Floats  # the probability of the rarest label

    @classmethod
    def of(cls, chunks: Iterable[tuple[Floats, Floats, Ints]], labels: Labels) -> Judged:
        """From probabilities, truths, and how many true labels there are, with those that the model lacks."""
        parts = []
        for scores, truth, n_true in chunks:
            rows, best, clipped = np.arange(len(scores)), scores.argmax(1), scores.clip(1e-7, 1 - 1e-7)
            hits = np.take_along_axis(truth, np.argsort(-scores, axis=1, kind="stable"), 1)
            precisions = metrics.ratio((hits * hits.cumsum(1) / np.arange(1, len(labels) + 1)).sum(1), n_true)
            if labels.is_single:
                chosen, losses = np.eye(len(labels), dtype=bool)[best], -np.log((clipped * truth).sum(1).clip(1e-7))
            else:
                chosen, losses = scores >= 0.5, -np.log(np.where(truth > 0, clipped, 1 - clipped)).sum(1)
            figures = (precisions, losses, scores[rows, best], truth[rows, best], scores[:, labels.shares.argmin()])
            parts.append((sparse.csr_array(chosen, dtype=np.float64), *figures))
        chosen, *columns = zip(*parts, strict=True)
        return cls(sparse.vstack(chosen, format="csr"), *map(np.concatenate, columns))

    def metrics(self, truth: sparse.csr_array, n_true: Ints, labels: Labels, days: Floats | None) -> Metrics:
        hits, rarest = self.chosen.multiply(truth).tocsr(), truth[:, [labels.shares.argmin()]].toarray()[:, 0]
        n_hits, n_chosen, either = hits.sum(1), self.chosen.sum(1), (self.chosen + truth).T.tocsr()

        def macro_f1(weights: Floats) -> Floats:
            return metrics.mean_of_known(metrics.ratio(2 * (hits.T @ weights.T), either @ weights.T), axis=0)

        found = {
            "accuracy": metrics.mean(((n_hits == n_true) & (n_hits == n_chosen)) * 1.0),
            "micro_f1": Metric(lambda weights: metrics.ratio(2 * weights @ n_hits, weights @ (n_chosen + n_true))),
            "macro_f1": Metric(macro_f1),
            "average_precision": metrics.mean(self.precisions),
            "log_loss": metrics.mean(self.losses, lower_is_better=True),
        }
        if len(labels) == 1 + labels.is_single:  # then ranking the labels says nothing, and ranking the documents does
            found |= {
                "average_precision": metrics.auprc(self.rarest, rarest),
                "auroc": metrics.auroc(self.rarest, rarest),
            }
        if days is not None:
            found["daily_precision"] = daily_precision(self.rarest, rarest, days)
        return found


def daily_precision(scores: Floats, truth: Floats, days: Floats) -> Metric:
    """Of each day's highest scores, as many as it had picks. Ties fall at random."""
    order = np.random.default_rng(0).permutation(len(days))
    by_day = pd.DataFrame({"score": scores[order], "truth": truth[order]}, index=order).groupby(days[order])
    is_top = (by_day["score"].rank(method="first", ascending=False) <= by_day["truth"].transform("sum")).sort_index()
    return metrics.mean(np.where(is_top, truth, np.nan))
