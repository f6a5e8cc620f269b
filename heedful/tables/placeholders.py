"""Dates that programs write where there is none."""

import time
from typing import Any

import numpy as np

from heedful.ragged import Bools, Floats
from heedful.tables.epochs import DAY, YEAR

NO_YEAR = "(?:9999|000[01]|1753|4712)"
NO_DATE = rf"(?:{NO_YEAR}[./-]?\d\d[./-]?\d\d|\d\d?[./-]?(?:\d\d?[./-]|[A-Za-z]{{3}}[./-]?){NO_YEAR})(?:\D.*)?"


def days_of(*dates: str) -> Floats:
    return np.array(dates, dtype="datetime64[D]").astype(float)


EARLIEST, LONG_AGO, FAR_AHEAD, LATEST = (days_of("1800-01-02", "1930-01-01", "2049-01-01", "2262-01-01") * DAY).tolist()
FEW_DAYS = 3
# The zeros of MUMPS, VMS, spreadsheets, SQL Server, SAS and Unix.
ZEROS = days_of("1840-12-31", "1858-11-17", "1899-12-30", "1899-12-31", "1900-01-01", "1901-01-01", "1904-01-01")
ZEROS = np.append(ZEROS, days_of("1960-01-01", "1969-12-31", "1970-01-01"))
# The last days of SQL Server and Unix, and round dates far ahead.
ENDS = days_of(
    "2079-06-06", "2038-01-19", *(f"{year}-{day}" for year in range(2049, 2262) for day in ("01-01", "12-31"))
)
YEAR_ENDS = days_of(*(f"{year}-12-31" for year in range(2025, 2049)))


def is_impossible(seconds: Any) -> Any:
    """For a number or an array. Shifted dates, such as MIMIC's, reach the year 2215."""
    return (seconds < EARLIEST) | (seconds >= LATEST)


def stand_apart(seconds: Floats, distance: float = YEAR) -> Bools:
    """A day such as 1900-01-01 or 2099-12-31 is real only if it is near the range of the others."""
    days = seconds // DAY
    is_zero = np.isin(days, ZEROS) | among_few(days, seconds < LONG_AGO)
    is_end = np.isin(days, ENDS) | (np.isin(days, YEAR_ENDS) & (seconds > time.time() + YEAR))
    is_end |= among_few(days, seconds > FAR_AHEAD)
    others = seconds[~is_zero & ~is_end & ~np.isnan(seconds)]
    if not len(others):
        return np.zeros(len(seconds), dtype=bool)
    return (is_zero & (seconds < others.min() - distance)) | (is_end & (seconds > others.max() + distance))


def among_few(days: Floats, is_unlikely: Bools) -> Bools:
    """Where many different days are long ago or far ahead, the dates were shifted."""
    return is_unlikely & (len(np.unique(days[is_unlikely])) <= FEW_DAYS)


def are_all_placeholders(seconds: Floats) -> bool:
    return bool(np.isin(seconds[~np.isnan(seconds)] // DAY, [*ZEROS, *ENDS]).all())
