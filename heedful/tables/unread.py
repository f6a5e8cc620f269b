"""Optional columns that a table seems to have under a name that says nothing, told by their cells."""

from collections.abc import Callable

import pandas as pd

from heedful.tables.epochs import DAY
from heedful.tables.glossary import Kind
from heedful.tables.table import FLAGS
from heedful.tables.times import holds_dates, look_like_dates, time_style, times_of, unit_of

CELLS_EXAMINED = 1_000


def are_times(cells: pd.Series, heading: str) -> bool:
    """A spreadsheet's serial numbers are too like prices and postcodes to tell."""
    style = time_style(cells, heading)
    if holds_dates(style):
        return look_like_dates(cells) and pd.notna(times_of(cells, style, None).values).mean() > 0.9
    return (unit := unit_of(style, None)) is not None and unit.length < DAY


def are_flags(cells: pd.Series, heading: str) -> bool:
    return set(cells.str.lower().replace(FLAGS).str.removesuffix(".0")) == {"0", "1"}


SIGNS: dict[Kind, Callable[[pd.Series, str], bool]] = {Kind.TIME: are_times, Kind.FLAG: are_flags}


def column_like(kind: Kind, unread: pd.DataFrame) -> str | None:
    for heading, column in unread.items():
        cells = pd.Series(column[column != ""].unique()[:CELLS_EXAMINED], dtype=str)
        if len(cells) > 1 and cells.str.len().max() < 50 and SIGNS[kind](cells, str(heading)):
            return str(heading)
    return None
