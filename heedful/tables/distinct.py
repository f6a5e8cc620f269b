"""The distinct cells of a table that is read in parts. What only a whole column can decide is decided from these."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from heedful.ragged import Ints
from heedful.tables.table import Table

Parts = Callable[[], Iterable[Table]]  # reads a table again
FIRST, COUNT = "\0first", "\0count"


def grouped_rows(part: Table, columns: list[str]) -> tuple[Ints, pd.DataFrame]:
    """Each row's place among the distinct ones, and those. A column that the table lacks is empty."""
    frame = part.frame.reindex(columns=columns, fill_value="").astype(str)
    groups = frame.groupby(columns, sort=False)
    return groups.ngroup().to_numpy(), groups.size().index.to_frame(index=False)


def counted(part: Table, columns: list[str]) -> pd.DataFrame:
    (rows, distinct), numbers = grouped_rows(part, columns), part.frame.index.to_numpy()
    is_new = (np.diff(numbers, prepend=-1) != 0) | (np.diff(rows, prepend=-1) != 0)  # a wide row became several
    firsts = np.full(len(distinct), np.iinfo(np.int64).max)
    np.minimum.at(firsts, rows, numbers)
    return distinct.assign(**{FIRST: firsts, COUNT: np.bincount(rows[is_new], minlength=len(distinct))})


class Distinct:
    """`table` has the distinct rows of some columns, sorted, each weighted and under the number of its first row."""

    def __init__(self, like: Table, columns: list[str], counts: list[pd.DataFrame]) -> None:
        frame = pd.concat(counts).groupby(columns).agg({FIRST: "min", COUNT: "sum"}).reset_index()
        self.columns, self.index = columns, pd.MultiIndex.from_frame(frame[columns])
        self.table = replace(
            like, frame=frame[columns].set_axis(frame[FIRST].to_numpy()), weights=frame[COUNT].to_numpy(), is_part=False
        )

    @classmethod
    def each(cls, parts: Iterable[Table], wanted: Sequence[list[str]]) -> list[Distinct]:
        """For each list of columns, in one pass over the parts."""
        counts = list[list[pd.DataFrame]]()
        for part in parts if wanted else ():
            counts.append([counted(part, columns) for columns in wanted])
        return [cls(part, columns, list(own)) for columns, own in zip(wanted, zip(*counts, strict=True), strict=True)]

    def rows(self, part: Table) -> Ints:
        """Where each of a part's rows is in `table`."""
        rows, distinct = grouped_rows(part, self.columns)
        return self.index.get_indexer(pd.MultiIndex.from_frame(distinct))[rows]
