"""The columns of the users table, as values that enough users share for a network to learn them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from heedful.bundle import Contents
from heedful.explain.schema import Schema, object_of, value_among
from heedful.features.text import fold
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Ints, Ragged
from heedful.tables.cells import plain_id
from heedful.tables.columns import column_key
from heedful.tables.numbers import check_number_style, number_style, numbers_of
from heedful.tables.summary import Summary
from heedful.tables.table import FLAGS, MISSING, Table
from heedful.tasks.moments import moment_of

TABLE = "user_attributes"
MIN_USERS = 10  # so that no name or address is learnt, or kept
MAX_PLAIN_NUMBERS, BANDS, MAX_CHARACTERS = 12, 5, 100


def key_of(value: Any) -> str:
    return FLAGS.get(text := fold(plain_id(str(value).strip())), text)


@dataclass(frozen=True)
class UserAttributes:
    """A value is a category, or a band of numbers that starts at its `edge`."""

    values: pd.DataFrame
    rows: Ragged  # each user's

    @classmethod
    def none(cls, n_users: int) -> UserAttributes:
        return cls(pd.DataFrame({"column": [], "name": [], "edge": []}), Ragged.empty(n_users))

    @classmethod
    def fit(cls, table: Table | None, users: Vocabulary, summary: Summary) -> UserAttributes:
        if not table:
            return cls.none(len(users))
        frame = table.where(table["user_id"] != "").indexed_by("user_id")
        columns = {
            column_key(heading): values_in(frame[heading], f"{table.origin}: '{heading}'") for heading in sorted(frame)
        }
        if unused := [name for name, values in columns.items() if len(values) < 2]:
            summary.notes.append(
                f"Not used, as they lack two values that {MIN_USERS} users share: {', '.join(unused)}."
            )
        rows = [(name, *value) for name, values in columns.items() if name not in unused for value in values]
        summary.count("attributes of users", len(columns) - len(unused))
        return cls(pd.DataFrame(rows, columns=["column", "name", "edge"]), Ragged.empty(0)).updated(table, users)

    @cached_property
    def listed(self) -> list[tuple[str, str]]:
        """Each value's column and name."""
        return list(zip(self.values["column"].tolist(), self.values["name"].tolist(), strict=True))

    @cached_property
    def columns(self) -> dict[str, tuple[dict[str, int], list[float]]]:
        """Each one's rows by key, and the edges of its bands if it has any."""
        return {
            str(name): (
                dict(zip(map(key_of, own["name"]), own.index.tolist(), strict=True)),
                own["edge"].dropna().tolist(),
            )
            for name, own in self.values.groupby("column")
        }

    def row_of(self, column: str, value: Any) -> int:
        """Or -1."""
        rows, edges = self.columns[column]
        if not edges:
            return rows.get(key_of(value), -1)
        number = moment_of(value)
        return min(rows.values()) + bisect_right(edges, number[0]) - 1 if number and not number[1] else -1

    def updated(self, table: Table | None, users: Vocabulary) -> UserAttributes:
        """An empty cell changes nothing."""
        rows = self.rows.resized(len(users))
        for heading in table.frame if table else ():
            if table and (column := column_key(heading)) in self.columns:
                given = replace(table, frame=table.frame[["user_id", heading]]).where(
                    (table["user_id"] != "") & (table[heading] != "")
                )
                given.indexed_by("user_id")  # refuses rows that disagree
                (places, cells), who = given.distinct(heading), users.rows(given["user_id"])
                if self.columns[column][1]:
                    check_number_style(number_style(cells), f"{table.origin}: '{heading}'")
                values = numbers_of(cells, number_style(cells)).tolist() if self.columns[column][1] else cells.tolist()
                found = np.array([self.row_of(column, value) for value in values], dtype=np.int64)[places]
                kept = rows.where(
                    ~(np.isin(rows.owners, who) & (self.values["column"] == column).to_numpy()[rows.values])
                )
                rows = Ragged.from_pairs(np.append(kept.owners, who), np.append(kept.values, found), len(users))
        return replace(self, rows=rows)

    def only(self, users: Ints) -> UserAttributes:
        return replace(self, rows=self.rows.take(users))

    def described(self) -> Mapping[str, list[str]]:
        return {column: [name for own, name in self.listed if own == column] for column in self.columns}

    def schema(self) -> Schema | None:
        names = self.described()
        return object_of({own: value_among(None if edges else names[own]) for own, (_, edges) in self.columns.items()})

    def save(self, contents: Contents) -> None:
        if len(self.values):
            contents.encoders.tables[TABLE] = self.values
            contents.store.put_ragged(TABLE, self.rows)

    @classmethod
    def load(cls, contents: Contents, n_users: int) -> UserAttributes:
        values = contents.encoders.tables.get(TABLE)
        return cls.none(n_users) if values is None else cls(values, contents.store.ragged(TABLE))


def values_in(cells: pd.Series, where: str) -> list[tuple[str, float]]:
    """Each one's name and edge."""
    known = cells[~cells.str.lower().isin(MISSING)]
    numbers = numbers_of(known, style := number_style(pd.Series(known.unique(), dtype=str)))
    if known.nunique() > MAX_PLAIN_NUMBERS and np.isfinite(numbers).mean() > 0.95:
        check_number_style(style, where)
        quantiles = np.nanquantile(numbers, np.arange(1, BANDS) / BANDS, method="higher")
        edges = sorted({float(f"{edge:.2g}") for edge in quantiles})
        names = [
            f"under {edges[0]:g}",
            *(f"{a:g} to under {b:g}" for a, b in pairwise(edges)),
            f"{edges[-1]:g} or more",
        ]
        return list(zip(names, [-np.inf, *edges], strict=True)) if len(known) >= BANDS * MIN_USERS else []
    counts = cells[(cells != "") & (cells.str.len() <= MAX_CHARACTERS)].value_counts().sort_index()
    by_key = counts.groupby(counts.index.map(key_of))
    return [(name, np.nan) for name in by_key.idxmax()[by_key.sum() >= MIN_USERS]]
