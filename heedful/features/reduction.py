"""Bringing pretrained vectors down to a model's width."""

from typing import NamedTuple

import numpy as np

from heedful.ragged import Floats


class Projection(NamedTuple):
    mean: Floats
    axes: Floats

    def __call__(self, vectors: Floats) -> Floats:
        return (vectors - self.mean) @ self.axes


def principal_axes(sample: Floats, width: int) -> Projection:
    """To `width` columns of mean variance 1."""
    mean = sample.mean(0, dtype=np.float64)
    centred = sample - mean.astype(np.float32)
    variances, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64) / len(sample))
    leading = axes[:, ::-1][:, :width] / np.sqrt(max(variances[-width:].sum() / width, 1e-12))
    return Projection(
        mean.astype(np.float32), np.pad(leading, ((0, 0), (0, width - leading.shape[1]))).astype(np.float32)
    )
