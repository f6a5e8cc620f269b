"""The one mapping between ids and row numbers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import repeat
from typing import Self

import numpy as np
import pandas as pd

from heedful.ragged import Ints, Objects, objects
from heedful.tables.cells import plain_id

UNKNOWN = -1


class Vocabulary:
    def __init__(self, ids: Iterable[str]) -> None:
        self.ids = list(ids)

    @cached_property
    def _rows(self) -> dict[str | None, int]:
        return {id_: row for row, id_ in enumerate(self.ids)}

    @classmethod
    def of(cls, ids: Iterable[str]) -> Self:
        """The distinct ids, sorted, so that row numbers do not depend on the order of a file."""
        return cls(sorted(set(ids.unique() if isinstance(ids, pd.Series) else ids)))

    @classmethod
    def with_rows(cls, ids: pd.Series) -> tuple[Self, Ints]:
        """`of` and `rows` in one pass over a long column."""
        rows, distinct = pd.factorize(ids, sort=True)
        return cls(distinct.tolist()), rows

    @cached_property
    def array(self) -> Objects:
        return objects(self.ids)

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    def __contains__(self, id_: object) -> bool:
        return id_ in self._rows

    def __getitem__(self, row: int | np.integer) -> str:
        return self.ids[row]

    def row(self, id_: str | None) -> int:
        return UNKNOWN if id_ is None else self._rows.get(id_, UNKNOWN)

    def rows(self, ids: Iterable[str | None]) -> Ints:
        if isinstance(ids, pd.Series):
            positions, distinct = pd.factorize(ids, use_na_sentinel=False)
            return self.rows(distinct.tolist())[positions]
        ids = ids if isinstance(ids, list) else list(ids)
        rows = np.fromiter(map(self._rows.get, ids, repeat(UNKNOWN)), np.int64, len(ids))
        for place in (rows == UNKNOWN).nonzero()[0].tolist():
            rows[place] = self.row(ids[place])
        return rows

    def rows_or_zero(self, ids: Sequence[str]) -> list[int]:
        return list(map(self._rows.get, ids, repeat(0)))

    def known_rows(self, ids: Iterable[str | None]) -> list[int]:
        return [row for row in map(self.row, ids) if row != UNKNOWN]


class Ids(Vocabulary):
    """A model's users or items. An id is also found in another of its spellings, as 105 is by 105.0."""

    @cached_property
    def _respelt(self) -> dict[str, int]:
        """A bundle of format 1 or 2 holds ids as its tables spelt them."""
        return {plain_id(id_): row for row, id_ in enumerate(self.ids) if not (id_[:1] + id_[-3:]).isalnum()}

    def __contains__(self, id_: object) -> bool:
        return isinstance(id_, str) and self.row(id_) != UNKNOWN

    def row(self, id_: str | None) -> int:
        if id_ is None or id_ in self._rows:
            return super().row(id_)
        return self._rows.get(plain := plain_id(id_), self._respelt.get(plain, UNKNOWN))

    def extended(self, others: Iterable[str]) -> Ids:
        return Ids([*self.ids, *(id_ for id_ in Vocabulary.of(others) if id_ not in self)])
