"""Lists of different lengths as one flat array with offsets, so that memory follows the number of entries."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Ints = NDArray[np.int64]
Floats = NDArray[np.floating]
Bools = NDArray[np.bool_]


def offsets_of(lengths: Ints | Sequence[int]) -> Ints:
    offsets = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.add.accumulate(lengths, out=offsets[1:], dtype=np.int64)
    return offsets


def sorted_set(*parts: NDArray) -> NDArray:
    """`np.unique` of all their values. Its hash table is ten to twenty times slower than this sort."""
    values = np.concatenate(parts, axis=None)
    values.sort()
    is_first = np.ones(len(values), dtype=bool)
    is_first[1:] = values[1:] != values[:-1]
    return values[is_first]


def spans(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Every position in each range [start, end), as (which range, position)."""
    lengths = ends - starts
    owners = np.arange(len(lengths)).repeat(lengths)
    return owners, np.arange(len(owners)) + (starts - offsets_of(lengths)[:-1])[owners]


def padded_spans(starts: Ints, ends: Ints) -> tuple[Ints, Bools]:
    """Each range [start, end) as a row of positions, padded with 0 to at least one column, and where it is real."""
    positions = starts[:, None] + np.arange(max(1, (ends - starts).max(initial=0)))
    real = positions < ends[:, None]
    return np.where(real, positions, 0), real


def run_starts(*sorted_keys: NDArray) -> Ints:
    """For each row, the first row of the run that has the same keys."""
    is_first = np.ones(len(sorted_keys[0]), dtype=bool)
    is_first[1:] = np.any([key[1:] != key[:-1] for key in sorted_keys], axis=0)
    return np.maximum.accumulate(np.where(is_first, np.arange(len(is_first)), 0))


@dataclass(frozen=True)
class Ragged:
    values: Ints
    offsets: Ints

    @classmethod
    def from_lists(cls, lists: Iterable[Sequence[int]]) -> Ragged:
        lists = list(lists)
        return cls(np.fromiter(chain.from_iterable(lists), np.int64), offsets_of(list(map(len, lists))))

    @classmethod
    def from_pairs(cls, rows: Ints, values: Ints, n_rows: int) -> Ragged:
        """Each row's distinct values in ascending order. Negative values are left out."""
        rows, values = rows[values >= 0], values[values >= 0]
        width = int(values.max(initial=0)) + 1
        rows, values = np.divmod(sorted_set(rows.astype(np.int64) * width + values), width)
        return cls(values, offsets_of(np.bincount(rows, minlength=n_rows)))

    @classmethod
    def from_slices(cls, values: Ints, starts: Ints, ends: Ints) -> Ragged:
        """A row for each `values[start:end]`."""
        return cls(values[spans(starts, ends)[1]], offsets_of(ends - starts))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int | np.integer) -> Ints:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def owners(self) -> Ints:
        """The row of each value."""
        return np.arange(len(self)).repeat(self.lengths)

    @property
    def places(self) -> Ints:
        """Each value's position in its row."""
        return np.arange(len(self.values)) - self.offsets[self.owners]

    def padded(self) -> tuple[Ints, Bools]:
        """Rows of equal length, padded with 0, and where they are real."""
        positions, real = padded_spans(self.offsets[:-1], self.offsets[1:])
        return np.where(real, np.append(self.values, 0)[positions], 0), real

    def latest_of_each(self) -> Ragged:
        """Of a value that is repeated in a row, only the last."""
        keys = self.owners * (int(self.values.max(initial=0)) + 1) + self.values
        keep = np.zeros(len(keys), dtype=bool)
        keep[len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]] = True
        return self.where(keep)

    def take(self, rows: Ints) -> Ragged:
        return Ragged.from_slices(self.values, self.offsets[rows], self.offsets[rows + 1])

    def where(self, keep: Bools) -> Ragged:
        """The same rows with only the kept values."""
        return Ragged(self.values[keep], offsets_of(keep.astype(np.int64))[self.offsets])

    def matrix(self, n_columns: int) -> sparse.csr_array:
        """How often each row holds each value."""
        ones = np.ones(len(self.values), dtype=np.float32)
        return sparse.csr_array((ones, (self.owners, self.values)), shape=(len(self), n_columns))
