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
Objects = NDArray[np.object_]


def objects(values: Iterable[object]) -> Objects:
    return np.fromiter(values, object)


def offsets_of(lengths: Ints | Bools | Sequence[int]) -> Ints:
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
    ranges = Ragged.from_ranges(starts, ends)
    return ranges.owners, ranges.values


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


def is_repeat(owners: Ints, values: Ints) -> Bools:
    """Whether an earlier row has the same owner and value. A value of -1 is none, and repeats nothing."""
    known, repeats = (values >= 0).nonzero()[0], np.zeros(len(values), dtype=bool)
    keys = (owners * (int(values.max(initial=0)) + 1) + values)[known]
    in_order = np.sort(keys)
    if (follows_equal := in_order[1:] == in_order[:-1]).any():
        repeats[known[keys.argsort(kind="stable")[1:]]] = follows_equal
    return repeats


def grown(array: NDArray, n_rows: int, value: float = 0) -> NDArray:
    return np.pad(array, [(0, n_rows - len(array))] + [(0, 0)] * (array.ndim - 1), constant_values=value)


def positions_in(keys: Ints, wanted: Ints) -> Ints:
    """Where each wanted key last is, or -1."""
    if not (len(keys) and len(wanted)):
        return np.full(len(wanted), -1)
    order = keys.argsort(kind="stable")
    positions = order[keys[order].searchsorted(wanted, side="right") - 1]
    return np.where(keys[positions] == wanted, positions, -1)


def is_among(wanted: Ints, keys: Ints) -> Bools:
    """`np.isin`, which is ten times slower on small arrays."""
    return positions_in(keys, wanted) >= 0


@dataclass(frozen=True)
class Ragged:
    values: Ints
    offsets: Ints

    @classmethod
    def from_lists(cls, lists: Iterable[Sequence[int]]) -> Ragged:
        lists = list(lists)
        return cls(np.fromiter(chain.from_iterable(lists), np.int64), offsets_of(list(map(len, lists))))

    @classmethod
    def empty(cls, n_rows: int) -> Ragged:
        return cls(np.zeros(0, dtype=np.int64), np.zeros(n_rows + 1, dtype=np.int64))

    @classmethod
    def singly(cls, values: Ints) -> Ragged:
        return cls(values, np.arange(len(values) + 1))

    @classmethod
    def from_pairs(cls, rows: Ints, values: Ints, n_rows: int) -> Ragged:
        """Each row's distinct values in ascending order. Negative values are left out."""
        rows, values = rows[values >= 0], values[values >= 0]
        width = int(values.max(initial=0)) + 1
        rows, values = np.divmod(sorted_set(rows.astype(np.int64) * width + values), width)
        return cls(values, offsets_of(np.bincount(rows, minlength=n_rows)))

    @classmethod
    def from_owners(cls, owners: Ints, values: Ints, n_rows: int) -> Ragged:
        """`owners` are in ascending order."""
        return cls(values, owners.searchsorted(np.arange(n_rows + 1)))

    @classmethod
    def from_ranges(cls, starts: Ints, ends: Ints) -> Ragged:
        """A row of positions for each range [start, end)."""
        offsets = offsets_of(lengths := ends - starts)
        return cls(np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(lengths), offsets)

    @classmethod
    def from_slices(cls, values: Ints, starts: Ints, ends: Ints) -> Ragged:
        """A row for each `values[start:end]`."""
        return cls.from_ranges(starts, ends).mapped(values)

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
        offsets = self.offsets
        return np.arange(len(offsets) - 1).repeat(offsets[1:] - offsets[:-1])

    @property
    def places(self) -> Ints:
        """Each value's position in its row."""
        return np.arange(len(self.values)) - self.offsets[:-1].repeat(self.lengths)

    def padded(self) -> tuple[Ints, Bools]:
        """Rows of equal length, padded with 0, and where they are real."""
        lengths = self.lengths
        is_real = np.arange(lengths.max(initial=1)) < lengths[:, None]
        padded = np.zeros(is_real.shape, dtype=self.values.dtype)
        padded[is_real] = self.values
        return padded, is_real

    def grid(self) -> Ints:
        """Rows of equal length, padded with -1."""
        padded, is_real = self.padded()
        return np.where(is_real, padded, -1)

    def positions(self, rows: Ints) -> Ragged:
        """Where these rows' values are."""
        return Ragged.from_ranges(self.offsets[rows], self.offsets[rows + 1])

    def mapped(self, table: Ints) -> Ragged:
        return Ragged(table[self.values], self.offsets)

    def find(self, rows: Ints, values: Ints) -> Ints:
        """The last position of that value in each of these rows, or -1."""
        if not (len(self.values) and len(rows)):
            return np.full(len(rows), -1)
        width = 1 + int(max(self.values.max(initial=0), values.max(initial=0)))
        return positions_in(
            self.owners * width + self.values, np.where((rows < 0) | (values < 0), -1, rows * width + values)
        )

    def holds(self, rows: Ints, values: Ints) -> Bools:
        return self.find(rows, values) >= 0

    def take_known(self, rows: Ints) -> Ragged:
        """Where -1 is an empty row."""
        return Ragged.from_slices(self.values, self.offsets[rows] * (rows >= 0), self.offsets[rows + 1])

    def take(self, rows: Ints) -> Ragged:
        return Ragged.from_slices(self.values, self.offsets[rows], self.offsets[rows + 1])

    def where(self, keep: Bools) -> Ragged:
        """The same rows with only the kept values."""
        return Ragged(self.values[keep], offsets_of(keep)[self.offsets])

    def compact(self) -> Ragged:
        """In half the memory, for values that are rows of a vocabulary."""
        return Ragged(self.values.astype(np.int32), self.offsets)

    def resized(self, n_rows: int) -> Ragged:
        """With empty rows at the end."""
        return Ragged(self.values, np.pad(self.offsets, (0, n_rows - len(self)), mode="edge"))

    def followed_by(self, other: Ragged) -> Ragged:
        """Each row and then the other's, which may have more rows."""
        owners = np.concatenate([self.owners, other.owners])
        order = owners.argsort(kind="stable")
        return Ragged.from_owners(owners[order], np.concatenate([self.values, other.values])[order], len(other))

    def overridden_by(self, other: Ragged) -> Ragged:
        """The other's row wherever that is not empty. It may have more rows."""
        return self.where(other.lengths[self.owners] == 0).followed_by(other)

    def matrix(self, n_columns: int) -> sparse.csr_array:
        """How often each row holds each value."""
        ones = np.ones(len(self.values), dtype=np.float32)
        return sparse.csr_array((ones, (self.owners, self.values)), shape=(len(self), n_columns))
