"""The times of a request's entries, which every task reads alike."""

import re
from collections.abc import Callable, Sequence
from datetime import date
from typing import Annotated, Any

import numpy as np
from pydantic import InstanceOf, StrictFloat, StrictInt, Tag
from pydantic.json_schema import SkipJsonSchema

from heedful.errors import RequestError
from heedful.explain.messages import FIRST_THAT_FITS, Id
from heedful.features.caching import text_cache
from heedful.tables.epochs import YEAR, unit_of_all
from heedful.tables.placeholders import stand_apart
from heedful.tables.times import COMPACT_DATE, Moment, read_time

FAR_APART = 20 * YEAR  # in one person's history
NOT_A_TIME = "A time is a date like 2024-03-01, a timestamp or a number, and not a placeholder such as 9999-12-31."

PythonDate = Annotated[SkipJsonSchema[InstanceOf[date]], Tag("<date>")]
GivenTime = Annotated[Id | StrictInt | StrictFloat | PythonDate, FIRST_THAT_FITS]
Time = GivenTime | None


def moment_of(time: Any) -> tuple[float, bool] | None:
    try:
        value, is_date = read_time(time)
        return value, is_date
    except (ValueError, OverflowError):
        return None


cached_moment_of = text_cache(moment_of, 100_000)


def moments_of(
    field: str, times: Sequence[Any], place: Callable[[int], object], wants_dates: bool
) -> tuple[Sequence[float], bool]:
    """The times of some entries, as numbers, and whether they are dates, as a table's would be.

    For a model that does not want dates, 26670708 is a number and no day of the year 2667. `place` says
    where the nth is in the field.
    """
    if type(times[0]) is Moment:  # from a table, whose whole column has settled what they are
        return [moment.value for moment in times], times[0].is_date

    def refusal(n: int, message: str) -> RequestError:
        return RequestError(f"/{field}/{place(n)}/time", message)

    if not wants_dates:
        are_digits = all(type(time) is not str or time.isdecimal() for time in times)
        times = [float(time) if type(time) is str else time for time in times] if are_digits else times
    elif type(times[0]) is int and all(type(time) is int and re.fullmatch(COMPACT_DATE, str(time)) for time in times):
        times = list(map(str, times))
    moments: list[Any] = list(map(cached_moment_of, times))
    if not all(moments):
        raise refusal(moments.index(None), NOT_A_TIME)
    values, kinds = zip(*moments, strict=True)
    if (not kinds[0]) in kinds:
        raise refusal(kinds.index(not kinds[0]), "Times must be all dates or all numbers.")
    if wants_dates and not kinds[0] and (unit := unit_of_all(values)):
        return unit.seconds(np.array(values)).tolist(), True
    if kinds[0] and max(values) - min(values) > FAR_APART and (apart := stand_apart(np.array(values), FAR_APART)).any():
        raise refusal(int(apart.argmax()), "This is a placeholder, far from the history's other dates.")
    return values, kinds[0]


def moment_at(at: Any, wants_dates: bool) -> tuple[float, bool]:
    """A request's own `at`."""
    try:
        (time,), is_date = moments_of("at", [at], str, wants_dates)
    except RequestError as error:
        raise RequestError("/at", error.message) from None
    return time, is_date
