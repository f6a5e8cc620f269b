"""Metrics as functions of how often each example counts, so that any of them can be resampled by person."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from heedful.evaluation.sections import Section
from heedful.explain.messages import Requests
from heedful.ragged import Bools, Floats, Ints


@dataclass(frozen=True)
class Metric:
    """`under` maps draws x examples weights to one value a draw, or NaN where there is nothing to measure."""

    under: Callable[[Floats], Floats]
    lower_is_better: bool = False
    aim: float | None = None  # where the best value is neither the lowest nor the highest

    def merit(self, values: Floats) -> Floats:
        """Higher is better."""
        return -np.abs(values - self.aim) if self.aim is not None else -values if self.lower_is_better else values


Metrics = dict[str, Metric]


class Truth(NamedTuple):
    """Whose one measured request was, and its right answer."""

    id: str
    values: dict[str, float]  # by label
    others: float | None = None  # the truth of any other label, where that is known
    time: str | None = None


@dataclass(frozen=True)
class Evaluation:
    """A model and its baselines, measured on the same examples. Each metric needs one baseline that has it."""

    people: Ints  # whose each example is
    unit: str  # what a person is called
    headline: str
    model: Metrics
    baselines: dict[str, Metrics]
    requests: Requests  # those that the model was measured on
    truth: Callable[[int], Truth]  # of each of those
    names: Mapping[str, str] = field(default_factory=dict)  # patterns that turn its own metrics' keys into words
    sections: Sequence[Section] = ()
    risks: Sequence[Any] = ()  # RiskFigures, for the labels that have a section
    figures: Mapping[str, float] = field(default_factory=dict)  # that have no baseline


def resampled_weights(people: Ints, rng: np.random.Generator) -> Ints:
    """How often each example counts in one draw of as many people as there are, with replacement."""
    n_people = people.max() + 1
    return np.bincount(rng.integers(n_people, size=n_people), minlength=n_people)[people]


def ratio(top: Floats, bottom: Floats | Ints) -> Floats:
    return np.divide(top, bottom, out=np.full(np.broadcast(top, bottom).shape, np.nan), where=bottom > 0)


def mean_of_known(values: Floats, axis: int) -> Floats:
    return ratio(np.nansum(values, axis), np.count_nonzero(~np.isnan(values), axis))


def mean(values: Floats, lower_is_better: bool = False) -> Metric:
    """The mean over the examples whose value is not NaN."""
    counted, filled = (~np.isnan(values)).astype(np.float64), np.nan_to_num(values)
    return Metric(lambda weights: ratio(weights @ filled, weights @ counted), lower_is_better)


def macro_average(metrics: list[Metric]) -> Metric:
    def under(weights: Floats) -> Floats:
        return mean_of_known(np.array([metric.under(weights) for metric in metrics]), axis=0)

    return Metric(under, metrics[0].lower_is_better)


def recall(hits: Bools, n_true: Ints, k: int) -> Floats:
    """`hits` is examples x ranks. An example with nothing to find gets NaN, here and below."""
    return ratio(hits[:, :k].sum(1, dtype=np.float64), n_true.astype(np.float64))


def precision(hits: Bools, n_true: Ints, k: int) -> Floats:
    return np.where(n_true > 0, hits[:, :k].sum(1) / k, np.nan)


def ndcg(hits: Bools, n_true: Ints, k: int) -> Floats:
    discounts = 1 / np.log2(np.arange(k) + 2)
    ideal = np.concatenate([[0], np.cumsum(discounts)])[np.minimum(n_true, k)]
    return ratio(hits[:, :k] @ discounts[: hits.shape[1]], ideal)


def counts_by_score(scores: Floats, truth: Floats) -> Callable[[Floats], tuple[Floats, Floats]]:
    """The weight of positives and of negatives at each distinct score, highest first. NaN truth counts as neither."""
    distinct, levels = np.unique(-scores, return_inverse=True)
    positives, negatives = (
        sparse.csr_array(
            ((truth == value).astype(np.float64), (levels, np.arange(len(scores)))), (len(distinct), len(scores))
        )
        for value in (1, 0)
    )
    return lambda weights: ((positives @ weights.T).T, (negatives @ weights.T).T)


def auroc(scores: Floats, truth: Floats) -> Metric:
    counts = counts_by_score(scores, truth)

    def under(weights: Floats) -> Floats:
        positives, negatives = counts(weights)
        wins = negatives * (positives.cumsum(1) - positives / 2)
        return ratio(wins.sum(1), positives.sum(1) * negatives.sum(1))

    return Metric(under)


def auprc(scores: Floats, truth: Floats) -> Metric:
    """Average precision, without interpolation."""
    counts = counts_by_score(scores, truth)

    def under(weights: Floats) -> Floats:
        positives, negatives = counts(weights)
        precisions = np.nan_to_num(ratio(positives.cumsum(1), (positives + negatives).cumsum(1)))
        return ratio((positives * precisions).sum(1), positives.sum(1))

    return Metric(under)


def logistic_losses(log_odds: Floats, truth: Floats | Bools) -> Floats:
    return np.logaddexp(0, log_odds) - truth * log_odds


def log_loss(risks: Floats, truth: Floats) -> Metric:
    risks = np.clip(risks.astype(np.float64), 1e-7, 1 - 1e-7)
    return mean(-(truth * np.log(risks) + (1 - truth) * np.log1p(-risks)), lower_is_better=True)


def brier_score(risks: Floats, truth: Floats) -> Metric:
    return mean((risks - truth) ** 2, lower_is_better=True)
