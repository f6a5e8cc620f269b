"""Dates that are written as a count from some day, such as seconds since 1970."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from heedful.ragged import Floats
from heedful.tables.numbers import Style

DAY = 86_400
YEAR = 365.25 * DAY
# Zero, and 9999-12-31 in a spreadsheet and in seconds. They say nothing of the unit.
NO_COUNT = (-1, 0, 2_958_465, 253_402_214_400, 253_402_300_799)


class Unit(NamedTuple):
    title: str
    length: float  # in seconds
    count_at_1970: int = 0
    plain_from: int | None = None  # the year from which counts are too large to be a mere order

    def seconds(self, counts: Floats) -> Floats:
        # A spreadsheet's fractions of a day are not exact.
        with np.errstate(over="ignore"):
            seconds = (counts - self.count_at_1970) * self.length
        return seconds.round() if self.length == DAY else seconds

    def covers(self, counts: Floats) -> np.ndarray:
        seconds = self.seconds(counts)
        return ((self.plain_from or np.inf) <= 1970 + seconds / YEAR) & (seconds <= time.time() + YEAR)


UNITS = {
    "unix_seconds": Unit("seconds since 1970", 1, plain_from=1990),
    "unix_milliseconds": Unit("milliseconds since 1970", 1e-3, plain_from=1990),
    "unix_microseconds": Unit("microseconds since 1970", 1e-6, plain_from=1990),
    "unix_nanoseconds": Unit("nanoseconds since 1970", 1e-9, plain_from=1990),
    "spreadsheet": Unit("a spreadsheet's serial numbers", DAY, 25_569, plain_from=1980),
    "sas_days": Unit("days since 1960", DAY, 3_653),
}
LEAST_PLAIN_COUNT = min(
    unit.count_at_1970 + (unit.plain_from - 1970) * YEAR / unit.length for unit in UNITS.values() if unit.plain_from
)


def unit_counts(numbers: Floats) -> Style:
    numbers = numbers[~np.isin(numbers, NO_COUNT)]
    return Style({"counts": len(numbers)} | {name: int(unit.covers(numbers).sum()) for name, unit in UNITS.items()})


def plain_unit(style: Style) -> Unit | None:
    """The unit in which all the numbers are recent dates, but for a slip in a hundred."""
    return next((unit for name, unit in UNITS.items() if style[name] and style[name] >= 0.99 * style["counts"]), None)


def unit_of_all(numbers: Sequence[float]) -> Unit | None:
    """For a request's few numbers. Most are far too small to count from any day, which is quick to see."""
    return plain_unit(unit_counts(np.array(numbers))) if max(numbers) >= LEAST_PLAIN_COUNT else None
