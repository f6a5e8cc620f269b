"""A table as read: named columns of text, with the row numbers that a message needs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heedful.errors import UserError
from heedful.ragged import Bools, Floats, Ints
from heedful.tables.glossary import NO_GLOSSARY, Glossary
from heedful.tables.mapped import blocks
from heedful.tables.numbers import check_number_style, number_style, numbers_of

CHUNK_ROWS = 50_000
MISSING = ("", "na", "n/a", "#n/a", "null", "nan", "<na>", "?", "\\n")  # in lower case. Ids may be spelt like these
FLAGS = dict.fromkeys(("true", "t", "yes", "y"), "1") | dict.fromkeys(("false", "f", "no", "n"), "0")


@dataclass(frozen=True)
class TableSpec:
    name: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    extra: tuple[str, ...] = ()  # named by a setting, and required
    optional_extra: tuple[str, ...] = ()
    if_extra_is_absent: str = ""  # another cure than naming it
    decisive: tuple[str, ...] = ()  # optional, but the result is wrong if the table has one under another name
    numbers: tuple[str, ...] = ()  # besides the extra ones, which batch scoring reads in the whole column's style
    times: tuple[str, ...] = ("time",)  # and likewise
    keeps_others: bool = False  # its other columns are read too, under the file's own names
    row_id: str | None = None  # without this column a row is known by its number, so an empty one is kept
    wide: str | None = None  # a column that --column may spread over several
    max_rows: int | None = None
    grouped_by: str | None = None  # the column of people, in a table that may be too long for memory
    weight: int = 1  # a person has about this many times as many rows as in other tables, so batches hold fewer people
    describes: bool = False  # all its columns are read, for the report or for words, and none reaches a model
    may_be_other: bool = False  # its name is so common that one without its columns is taken for another table
    glossary: Glossary = NO_GLOSSARY

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.required, *self.optional, *self.attributes)

    @property
    def attributes(self) -> tuple[str, ...]:
        return (*self.extra, *self.optional_extra)


@dataclass(frozen=True)
class Table:
    """Cells are stripped text, and a missing one is empty. The index holds each row's number in its file."""

    frame: pd.DataFrame
    origin: str
    stored_as_numbers: frozenset[str] = frozenset()
    renamed: frozenset[str] = frozenset()  # the columns that were found under a name that the user gave
    headings: Mapping[str, str] = field(default_factory=dict)  # the file's own name for each column
    notes: tuple[str, ...] = ()  # on how it was read, for the summary
    advice: Mapping[str, str] = field(default_factory=dict)  # from a format: how to supply a column or table
    weights: Ints | None = None  # how many of the file's rows each stands for, if these are only the distinct ones
    is_part: bool = False  # whether the file has other people's rows too

    @classmethod
    def joined(cls, parts: Sequence[Table]) -> Table:
        """A column that some parts lack is empty there."""
        frame = pd.concat([part.frame for part in parts])
        if any(len(part.frame.columns) < len(frame.columns) for part in parts):
            frame = frame.fillna("")
        numeric = frozenset[str]().union(*(part.stored_as_numbers for part in parts))
        return cls(
            frame,
            parts[0].origin,
            numeric,
            frozenset[str]().union(*(part.renamed for part in parts)),
            parts[-1].headings,
            tuple(dict.fromkeys(note for part in parts for note in part.notes)),
            parts[0].advice,
        )

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, column: str) -> pd.Series:
        return self.frame[column]

    def has(self, column: str) -> bool:
        return column in self.frame and bool((self.frame[column] != "").any())

    def where(self, keep: Bools | pd.Series) -> Table:
        if (keep := np.asarray(keep)).all():
            return self
        return replace(self, frame=self.frame[keep], weights=None if self.weights is None else self.weights[keep])

    def distinct(self, column: str) -> tuple[Ints, pd.Series]:
        """Each row's place among the column's distinct cells, and those cells."""
        rows, cells = pd.factorize(self[column])
        return rows, pd.Series(cells, dtype=str)

    def count_rows(self, rows: Bools | pd.Series | None = None) -> int:
        """How many of the file's rows these come from. One with a column for each code became several neighbours."""
        chosen = slice(None) if rows is None else np.asarray(rows)
        if self.weights is not None:
            return int(self.weights[chosen].sum())
        numbers = self.frame.index.to_numpy()[chosen]
        return int(np.count_nonzero(np.diff(numbers))) + bool(len(numbers))

    def first_row(self, rows: Bools | pd.Series) -> int:
        return int(self.frame.index[np.asarray(rows)].min())

    def refuse(self, rows: Bools | pd.Series, column: str, problem: str) -> None:
        """Stops at the first of these rows, if there is one."""
        if count := self.count_rows(rows):
            others = f" (and {'at least ' * self.is_part}{count - 1:,} more)" if count > 1 else ""
            raise UserError(f"{self.origin}, row {self.first_row(rows)}{others}: '{column}' {problem}")

    def indexed_by(self, column: str) -> pd.DataFrame:
        """One row for each id. A repeated row counts once, and rows that disagree are refused."""
        distinct = self.where(~self.frame.duplicated())
        distinct.refuse(distinct[column].duplicated(), column, "is on an earlier row too, with other values. Keep one.")
        return distinct.frame.set_index(column)

    def flags(self, column: str, hint: str = "") -> Bools:
        rows, cells = self.distinct(column)
        values = pd.to_numeric(cells.str.lower().replace(FLAGS).str.replace(",", "."), errors="coerce").iloc[rows]
        self.refuse(~values.isin([0, 1]), column, f"must be 0 or 1, true or false, or yes or no.{hint}")
        return values.to_numpy(dtype=bool)

    def numbers(self, column: str) -> Floats:
        rows, distinct = self.distinct(column)
        check_number_style(style := number_style(distinct), f"{self.origin}: '{column}'")
        values = numbers_of(distinct, style)[rows]
        self.refuse(np.isnan(values), column, "is not a number.")
        return values

    def vectors(self, column: str) -> Floats:
        """Cells such as `[0.1, 0.2]` or `0.1 0.2`, all of one length."""
        text = self[column]
        if (
            text.str.fullmatch(r"[\[(]?\s*(?:[+-]?\d+(?:,\d+)?(?:[eE][+-]?\d+)?(?:[;\s]+|[\])]?$))+").all()
            and text.str.contains(r"[;\s]").all()
        ):
            text = text.str.replace(",", ".")  # decimal commas, as in 0,1 0,2
        text = text.str.replace(r"[\[\](),;\s]+", " ", regex=True).str.strip().str.replace('"', "")
        lengths = text.str.count(" ") + 1
        usual = int(lengths.mode()[0])
        self.refuse(lengths != usual, column, f"does not hold {usual} numbers, as most rows do.")
        vectors = np.full((len(text), usual), np.nan, dtype=np.float32)
        for row, cell in zip(vectors, text, strict=True):
            with suppress(ValueError):
                row[:] = cell.split(" ")
        self.refuse(~np.isfinite(vectors).all(1), column, "is not a list of numbers, like [0.1, 0.2].")
        return vectors


def without_empty_rows(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[(frame != "").any(axis=1)]


def content_hash(rows: pd.DataFrame | pd.Series, seed: int = 0) -> NDArray[np.uint64]:
    def hashes(block: pd.DataFrame | pd.Series) -> NDArray[np.uint64]:
        return pd.util.hash_pandas_object(block, index=False, hash_key=f"{seed:016d}").to_numpy()

    return np.concatenate([hashes(rows.iloc[block]) for block in blocks(len(rows))])
