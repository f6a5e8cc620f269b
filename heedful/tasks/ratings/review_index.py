"""The reviews of each user or item, and which of them a prediction may see."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from heedful.features.timeline import window_starts
from heedful.ragged import Bools, Floats, Ints, Ragged

NO_KEY = 0


class ReviewSets(NamedTuple):
    """For E users or items: the newest reviews one by one, and the older ones' ratings as a sum."""

    newest: Ragged
    older: Floats  # [E, 2]: the sum of their residuals, and their count


def visible(reviews: Ragged, keys: Ints, hidden_keys: Ints) -> Ragged:
    """Without the reviews that have one of each row's [E, K] hidden keys. None takes a hidden one's place."""
    if (hidden_keys == NO_KEY).all():
        return reviews
    return reviews.where((keys[reviews.values, None] != hidden_keys[reviews.owners]).all(1))


class Totals:
    """The sum and count of each owner's residuals, in all and for each key."""

    def __init__(self, owners: Ints, keys: Ints, residuals: Floats, n_owners: int) -> None:
        self.keys, places = np.unique(keys, return_inverse=True)
        self.pairs, pair_of = np.unique(owners * len(self.keys) + places, return_inverse=True)
        self.by_owner, self.by_pair = (
            np.column_stack([np.bincount(groups, residuals, size), np.bincount(groups, minlength=size)]).astype(float)
            for groups, size in ((owners, n_owners), (pair_of, len(self.pairs)))
        )

    def without(self, owners: Ints, hidden_keys: Ints) -> Floats:
        """[E, 2], less the reviews that have one of each owner's [E, K] keys."""
        if not len(self.keys) or (hidden_keys == NO_KEY).all():
            return self.by_owner[owners]
        hidden = np.sort(hidden_keys, 1)
        places = np.searchsorted(self.keys, hidden) % len(self.keys)
        pairs = owners[:, None] * len(self.keys) + places
        rows = np.searchsorted(self.pairs, pairs) % len(self.pairs)
        is_held = (self.keys[places] == hidden) & (self.pairs[rows] == pairs)
        is_held[:, 1:] &= hidden[:, 1:] != hidden[:, :-1]
        return self.by_owner[owners] - (self.by_pair[rows] * is_held[..., None]).sum(1)


@dataclass(frozen=True)
class ReviewIndex:
    """The reviews of each user, or of each item, oldest first. An extra empty row stands for an unknown one, or -1."""

    reviews: Ragged
    keys: Ints
    residuals: Floats
    window: int

    def sets(self, owners: Ints, hidden_keys: Ints) -> ReviewSets:
        owners, offsets = owners % len(self.reviews), self.reviews.offsets
        starts, ends = offsets[owners], offsets[owners + 1]
        newest = Ragged.from_slices(self.reviews.values, window_starts(starts, ends, self.window), ends)
        return ReviewSets(visible(newest, self.keys, hidden_keys), self.older.without(owners, hidden_keys))

    @cached_property
    def older(self) -> Totals:
        rows, owners = self.reviews.values[~self.is_in_window], self.reviews.owners[~self.is_in_window]
        return Totals(owners, self.keys[rows], self.residuals[rows], len(self.reviews))

    @property
    def is_in_window(self) -> Bools:
        return self.reviews.places >= (self.reviews.lengths - self.window)[self.reviews.owners]

    @property
    def in_windows(self) -> Ints:
        return self.reviews.values[self.is_in_window]
