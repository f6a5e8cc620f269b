"""Ridge regression on sparse features, for all the targets at once."""

import numpy as np
from scipy import sparse

from heedful.ragged import Floats

TOLERANCE, MAX_STEPS = 0.01, 100


def fit_ridge(features: sparse.csr_array, targets: Floats, penalty: float) -> Floats:
    """The weights of the centred features, for each target.

    By conjugate gradients on the dual. scikit-learn would pass over the features once for each target.
    """
    means, transposed = features.mean(0).astype(np.float32), features.T.tocsr()

    def weights_of(duals: Floats) -> Floats:
        return transposed @ duals - np.outer(means, duals.sum(0))

    residuals = (targets - targets.mean(0)).astype(np.float32)
    duals, direction = np.zeros_like(residuals), residuals.copy()
    size = first = np.square(residuals).sum(0)
    for _ in range(MAX_STEPS):
        if (size <= TOLERANCE**2 * first).all():
            break
        weights = weights_of(direction)
        image = features @ weights - means @ weights + penalty * direction
        step = size / (direction * image).sum(0).clip(1e-20)
        duals += step * direction
        residuals -= step * image
        size, before = np.square(residuals).sum(0), size
        direction = residuals + size / before.clip(1e-20) * direction
    return weights_of(duals)
