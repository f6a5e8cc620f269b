"""The reviews of each user or item, and which of them a prediction may see."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from heedful.models.dattn import Side
from heedful.ragged import Bools, Floats, Ints, Ragged, offsets_of, spans


class Hand(NamedTuple):
    """For E users or items: the newest reviews one by one, and the older ones' ratings as a sum."""

    rows: Ints  # [E, W]
    mask: Bools
    older_residuals: Floats
    older_counts: Floats

    def side(self, residuals: Floats, rows: Ints) -> Side:
        """`residuals` are [E, W], and `rows` are where the network has encoded these reviews."""
        sums = ((residuals * self.mask).sum(1) + self.older_residuals, self.mask.sum(1) + self.older_counts)
        return Side(torch.from_numpy(rows), torch.from_numpy(self.mask), *(torch.from_numpy(s).float() for s in sums))


class Older:
    """The sum and count of the residuals beyond each owner's window, in all and for each key."""

    def __init__(self, owners: Ints, keys: Ints, residuals: Floats, n_owners: int) -> None:
        self.keys, places = np.unique(keys, return_inverse=True)
        self.pairs, pair_of = np.unique(owners * len(self.keys) + places, return_inverse=True)
        self.by_owner, self.by_pair = (
            np.column_stack([np.bincount(groups, residuals, size), np.bincount(groups, minlength=size)]).astype(float)
            for groups, size in ((owners, n_owners), (pair_of, len(self.pairs)))
        )

    def without(self, owners: Ints, hidden_keys: Ints) -> Floats:
        """[E, 2], less the reviews that have one of each owner's [E, K] keys."""
        if not len(self.keys):
            return self.by_owner[owners]
        hidden = np.sort(hidden_keys, 1)
        places = np.searchsorted(self.keys, hidden) % len(self.keys)
        pairs = owners[:, None] * len(self.keys) + places
        rows = np.searchsorted(self.pairs, pairs) % len(self.pairs)
        is_held = (self.keys[places] == hidden) & (self.pairs[rows] == pairs)
        is_held[:, 1:] &= hidden[:, 1:] != hidden[:, :-1]
        return self.by_owner[owners] - (self.by_pair[rows] * is_held[..., None]).sum(1)


@dataclass(frozen=True)
class Shelf:
    """The reviews of each user, or of each item, oldest first. An extra empty row stands for an unknown one."""

    reviews: Ragged
    keys: Ints
    residuals: Floats
    window: int

    def hand(self, owners: Ints, hidden_keys: Ints) -> Hand:
        """Without the reviews that have one of each owner's [E, K] hidden keys. None takes a hidden one's place."""
        owners, offsets = owners % len(self.reviews), self.reviews.offsets
        starts, ends = np.maximum(offsets[owners], offsets[owners + 1] - self.window), offsets[owners + 1]
        newest = Ragged(self.reviews.values[spans(starts, ends)[1]], offsets_of(ends - starts))
        visible = (self.keys[newest.values, None] != hidden_keys[newest.owners]).all(1)
        return Hand(*newest.where(visible).padded(), *self.older.without(owners, hidden_keys).T)

    @cached_property
    def older(self) -> Older:
        rows, owners = self.reviews.values[~self.is_in_window], self.reviews.owners[~self.is_in_window]
        return Older(owners, self.keys[rows], self.residuals[rows], len(self.reviews))

    @property
    def is_in_window(self) -> Bools:
        return self.reviews.places >= (self.reviews.lengths - self.window)[self.reviews.owners]

    @property
    def in_windows(self) -> Ints:
        return self.reviews.values[self.is_in_window]
