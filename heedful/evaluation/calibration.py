"""Turning scores into probabilities."""

import numpy as np
from scipy.optimize import minimize

from heedful.evaluation.metrics import logistic_losses
from heedful.ragged import Floats

LEAST_SLOPE = 0.01


def platt_scaling(logits: Floats, truth: Floats) -> Floats:
    """The slope and intercept of the best sigmoid. The slope stays positive, so the ranking is never reversed."""
    clicks, others = truth.sum(), (1 - truth).sum()
    targets = np.where(truth > 0, (clicks + 1) / (clicks + 2), 1 / (others + 2))

    def loss(line: Floats) -> float:
        return float(np.mean(logistic_losses(line[0] * logits + line[1], targets)))

    return minimize(loss, [1.0, 0.0], method="L-BFGS-B", bounds=[(LEAST_SLOPE, None), (None, None)]).x
