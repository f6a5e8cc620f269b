"""How much of each input a model could use in some data, beside how much it could in training."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np
from pydantic import BaseModel

from heedful.errors import UserError
from heedful.explain.inputs import Inputs
from heedful.tables.columns import squeezed
from heedful.tables.summary import Unusable

NEARLY_ALL = 0.9
MIN_REQUESTS = 10


class Usage(BaseModel):
    """By the name of the input's column."""

    requests: Counter[str] = Counter()
    values: Counter[str] = Counter()
    unusable: Counter[str] = Counter()

    def add(self, inputs: Inputs, weight: int = 1) -> None:
        """From the requests of a batch that were not refused."""
        for name in dict.fromkeys(name for name, _, _ in inputs.tallies):
            parts = zip(*(cases for column, *cases in inputs.tallies if column == name), strict=True)
            given, usable = (np.bincount(np.concatenate(cases), minlength=inputs.n_cases) for cases in parts)
            given[list(inputs.refusals)] = usable[list(inputs.refusals)] = 0
            if given.any():
                self.requests[name] += weight * int(np.count_nonzero(given))
                self.values[name] += weight * int(given.sum())
                self.unusable[name] += weight * int((given - usable).sum())

    def __add__(self, other: Usage) -> Usage:
        return Usage(**{field: counts + getattr(other, field) for field, counts in self})

    def checked(self, in_training: Mapping[str, float], allowed: Collection[str]) -> dict[str, Unusable]:
        """Each input's share. Stops where scores would rest on next to nothing of one that the model counts on."""
        shares = {
            name: Unusable(here=self.unusable[name] / total, training=in_training.get(name, 0))
            for name, total in self.values.items()
        }
        lost = {
            name: share
            for name, share in shares.items()
            if share.here >= NEARLY_ALL
            and self.requests[name] >= MIN_REQUESTS
            and squeezed(name) not in map(squeezed, allowed)
        }
        if lost:
            figures = "; ".join(
                f"{name} in {share.here:.0%} of this data, against {share.training:.0%} in training"
                for name, share in lost.items()
            )
            raise UserError(
                f"The model counts on inputs that are missing, unknown or out of range here: {figures}. Write them as "
                f"the training data did. To go on without them, give --set allow_missing={','.join(lost)}."
            )
        return shares
