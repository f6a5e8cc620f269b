"""What acting on a risk would catch and cost, with intervals. These figures go into the report and into JSON."""

from __future__ import annotations

import numpy as np
from pydantic import BaseModel
from scipy.special import expit

from heedful.evaluation import metrics
from heedful.evaluation.calibration import log_odds_of
from heedful.evaluation.comparison import resampled, values_under
from heedful.evaluation.metrics import Metric, Metrics
from heedful.ragged import Bools, Floats, Ints

DRAWS = 200
NEWTON_STEPS = 25


class Estimate(BaseModel):
    """With a 95% interval, from resampling people."""

    value: float
    low: float
    high: float

    def written(self, style: str) -> str:
        return f"{self.value:{style}} ({self.low:{style}} to {self.high:{style}})"


class OperatingPoint(BaseModel):
    rule: str
    threshold: float
    flagged: Estimate
    sensitivity: Estimate
    ppv: Estimate


class GroupFigures(BaseModel):
    group: str
    patients: int
    observed: float
    predicted: float
    auroc: Estimate
    points: list[OperatingPoint]


class RiskFigures(BaseModel):
    label: str
    overall: GroupFigures
    calibration_slope: Estimate | None
    calibration_intercept: Estimate | None
    subgroups: dict[str, list[GroupFigures]]


def estimates(wanted: Metrics, people: Ints) -> dict[str, Estimate]:
    """Those that the data can give."""
    people = np.unique(people, return_inverse=True)[1]
    values, (draws,) = values_under(wanted, np.ones((1, len(people)))), resampled([wanted], people, DRAWS)
    intervals = {name: np.nanpercentile(draws[name], [2.5, 97.5]) for name in wanted if np.isfinite(values[name][0])}
    return {name: Estimate(value=values[name][0], low=low, high=high) for name, (low, high) in intervals.items()}


def flag_metrics(flagged: Bools, truth: Floats) -> Metrics:
    return {
        "flagged": metrics.mean(flagged * 1.0),
        "sensitivity": metrics.mean(np.where(truth > 0, flagged, np.nan)),
        "ppv": metrics.mean(np.where(flagged, truth, np.nan)),
    }


def calibration_metrics(risks: Floats, truth: Floats) -> Metrics:
    """The slope of a logistic fit to the log-odds, and the intercept of one whose slope is held at 1."""
    log_odds, ones = log_odds_of(risks), np.ones(len(risks))
    intercept = {"intercept": first_coefficient(ones[:, None], log_odds, truth)}
    if log_odds.std() < 1e-3:
        return intercept
    return intercept | {"slope": first_coefficient(np.column_stack([log_odds, ones]), 0 * ones, truth)}


def first_coefficient(inputs: Floats, offsets: Floats, truth: Floats) -> Metric:
    """Of a logistic regression. A resample's is one step of Newton's method from that of all the data."""

    def step(coefficients: Floats, weights: Floats) -> Floats:
        risks, width = expit(inputs @ coefficients + offsets), len(coefficients)
        curvatures = (risks * (1 - risks))[:, None, None] * inputs[:, :, None] * inputs[:, None, :]
        hessians = (weights @ curvatures.reshape(len(risks), -1)).reshape(-1, width, width) + 1e-6 * np.eye(width)
        return np.linalg.solve(hessians, (weights @ ((truth - risks)[:, None] * inputs))[..., None])[..., 0]

    fitted = np.zeros(inputs.shape[1])
    for _ in range(NEWTON_STEPS):
        change = step(fitted, np.ones((1, len(truth))))[0]
        fitted += change / max(1, np.abs(inputs @ change).mean())
    return Metric(lambda weights: fitted[0] + step(fitted, weights)[:, 0])
