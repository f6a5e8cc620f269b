"""Times as numbers that sort: seconds since 1970 for dates, and the number itself otherwise."""

from __future__ import annotations

import math
import re
from datetime import UTC, date, datetime, timedelta
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.ragged import Bools, Floats, sorted_set
from heedful.tables.epochs import UNITS, Unit, plain_unit, unit_counts
from heedful.tables.numbers import Style, check_number_style, number_style, numbers_of
from heedful.tables.placeholders import NO_DATE, is_impossible, stand_apart
from heedful.tables.table import Table

DateOrder = Literal[
    "day_first", "month_first", "year_first", "numbers", "unix_seconds", "unix_milliseconds", "spreadsheet", "sas_days"
]

ORDERS = ("day_first", "month_first", "year_first")
STRAY_SHARE = 0.1
NUMBER = r"[+-]?(?:\d[\d.,]*|\.\d+)(?:[eE][+-]?\d+)?"
DOTTED_DATE = r"\d{1,2}\.\d{1,2}\.\d{2,4}|\d{4}\.\d{1,2}\.\d{1,2}"
MONTH, DAY_OF_MONTH = r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
COMPACT_DATE = rf"(?:1[89]|2\d)\d\d{MONTH}{DAY_OF_MONTH}"
COMPACT_CLOCK = r"(?:[01]\d|2[0-3])(?:[0-5]\d){1,2}"
# As a number, 03012024 loses its first zero.
COMPACT_YEAR_LAST = rf"(?:(?:[1-9]|{MONTH}){DAY_OF_MONTH}|{DAY_OF_MONTH}{MONTH})(?:19|2[01])\d\d"
COMPACT = rf"(?:{COMPACT_DATE}(?:{COMPACT_CLOCK})?|{COMPACT_YEAR_LAST})(?:\.0)?"
MONTH_NAME = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
SHORT_YEAR = rf"^(\d{{1,2}}\w{{0,2}}\W*{MONTH_NAME}\W*)(\d\d)(\s.*)?$"
YEAR_LAST = r"^(\d{1,2})[./-] ?(\d{1,2})[./-] ?(\d{4}|\d{2})(?:[ T,]+(.*))?$"
# Without a day, a month and a year, the parser of last resort would fill in today's.
WHOLE_DATE = (
    r"\d{4}[./-]\d{1,2}[./-]\d{1,2}|\d{1,2}\w{0,2}\W*[A-Za-z]{3,}\W*\d{4}|[A-Za-z]{3,}\W+\d{1,2}\w*\W+\d{4}"
    rf"|\d{{1,2}}\w{{0,2}}\W*{MONTH_NAME}\W*\d\d"
)


class Times(NamedTuple):
    values: Floats  # NaN where there is none
    are_dates: bool
    unit: Unit | None = None  # where the dates were written as numbers


def read_times(table: Table, column: str, order: DateOrder | None = None, births: bool = False) -> Times:
    """A timestamp without a zone is taken as UTC. An empty cell or a placeholder has no time."""
    style = time_style(table.distinct(column)[1], table.headings.get(column))
    check_time_style(style, order, f"{table.origin}: '{column}'")
    times = styled_times(table, column, style, order)
    return times if births else without_distant_placeholders(times)


def styled_times(table: Table, column: str, style: Style, order: DateOrder | None) -> Times:
    """In the style of the whole column, of which this may be a part. Only impossible dates count as placeholders."""
    rows, cells = table.distinct(column)
    times = parsed_times(cells, style, order)
    is_none = (cells == "").to_numpy() | are_impossible(cells, times)
    problem = "is not a date. Write dates like 2024-03-01, or use numbers alone."
    if not holds_dates(style):
        problem = "is not a number, though most of the column is."
    table.refuse((np.isnan(times.values) & ~is_none)[rows], column, problem)
    return times._replace(values=np.where(is_none, np.nan, times.values)[rows])


def times_of(cells: pd.Series, style: Style, order: DateOrder | None) -> Times:
    """As `read_times`, in the style of a longer column, and with no time for a cell that cannot be read."""
    times = parsed_times(cells, style, order)
    values = np.where(are_impossible(cells, times), np.nan, times.values)
    return without_distant_placeholders(times._replace(values=values))


def are_impossible(cells: pd.Series, times: Times) -> Bools:
    if not times.are_dates:
        return np.zeros(len(cells), dtype=bool)
    return cells.str.fullmatch(NO_DATE).to_numpy() | is_impossible(times.values)


def without_distant_placeholders(times: Times) -> Times:
    moments = sorted_set(times.values[: None if times.are_dates else 0])
    return times._replace(values=np.where(np.isin(times.values, moments[stand_apart(moments)]), np.nan, times.values))


def time_style(cells: pd.Series, heading: str | None = None) -> Style:
    cells = cells[~cells.str.fullmatch(NO_DATE)]
    is_number, is_compact = is_a_number(cells), cells.str.fullmatch(COMPACT)
    numbers = number_style(cells[is_number])
    is_id = re.search(r"(?i)(?:id|nbr|num|number|no|key|csn|seq|sequence|index|idx|order|rank)$", heading or "")
    units = Style() if is_id else unit_counts(numbers_of(cells[is_number], numbers))
    first, second, third = (part.astype(int) for part in year_last_parts(with_separators(cells))[:3])
    dashed = cells.str.match(r"\d\d-\d\d-\d\d(?:\D|$)")[first.index]
    return (
        numbers
        + units
        + Style(
            cells=(cells != "").sum(),
            compact_dates=is_compact.sum(),
            numbers=(is_number & ~is_compact).sum(),
            year_last=len(first),
            day_first=(first > 12).sum(),
            month_first=(second > 12).sum(),
            not_year_first=(~dashed | (second > 12) | ~third.between(1, 31)).sum(),
        )
    )


def look_like_dates(cells: pd.Series) -> bool:
    """Whether any cell holds a date, or all are like 20240301."""
    written_out = cells.str.contains(rf"^(?:{WHOLE_DATE})|^\d{{1,2}}[./-]\d{{1,2}}[./-]\d{{2}}").any()
    return bool(written_out or cells.str.fullmatch(COMPACT).all())


def is_a_number(cells: pd.Series) -> pd.Series:
    return cells.str.fullmatch(NUMBER) & ~cells.str.fullmatch(DOTTED_DATE)


def holds_dates(style: Style) -> bool:
    """A few numbers that look like dates are numbers, and a few that do not, among many that do, are bad dates."""
    return style["numbers"] <= style["cells"] * (STRAY_SHARE if style["compact_dates"] else 0.5)


def check_time_style(style: Style, order: DateOrder | None, where: str) -> None:
    if not holds_dates(style):
        check_number_style(style, where)
    elif order not in ORDERS and style["year_last"]:
        if bool(style["day_first"]) == bool(style["month_first"]):
            mixes = "mixes dates with the day first and the month first"
            raise UserError(
                f"{where} {mixes if style['day_first'] else 'has dates like 03/04/2020'}, so day and month are "
                "ambiguous. Say which with --set dates=day_first or --set dates=month_first, or write dates like "
                "2020-04-03."
            )
        if not style["not_year_first"]:
            raise UserError(
                f"{where} has dates like 20-04-03, so day and year are ambiguous. Say which with "
                "--set dates=day_first or --set dates=year_first, or write dates like 2020-04-03."
            )


def unit_of(style: Style, order: DateOrder | None) -> Unit | None:
    """What a column of numbers counts, if they are dates."""
    return None if order == "numbers" or holds_dates(style) else UNITS.get(order or "") or plain_unit(style)


def parsed_times(cells: pd.Series, style: Style, order: DateOrder | None) -> Times:
    """NaN for a cell that is not a time of the column's style."""
    if not holds_dates(style):
        numbers, unit = numbers_of(cells, style), unit_of(style, order)
        return Times(unit.seconds(numbers), True, unit) if unit else Times(numbers, are_dates=False)
    text = with_separators(cells.mask(is_a_number(cells) & ~cells.str.fullmatch(COMPACT), ""))
    shown = "day_first" if style["day_first"] else "month_first"
    return Times(parse_dates(with_year_first(text, order if order and order in ORDERS else shown)), True)


def with_separators(cells: pd.Series) -> pd.Series:
    is_compact = cells.str.fullmatch(COMPACT)
    digits = cells[is_compact].str.removesuffix(".0").str.zfill(8)
    year_first = digits.str.replace(r"^(\d{8})(\d+)$", r"\1T\2", regex=True)
    year_last = digits.str.replace(r"^(\d\d)(\d\d)", r"\1/\2/", regex=True)
    return cells.mask(is_compact, year_first.where(digits.str.match(COMPACT_DATE), year_last))


def with_century(years: pd.Series) -> pd.Series:
    """Two digits stand for one of the hundred years that end with the next."""
    last = datetime.now(UTC).year + 1
    return years.replace({f"{year % 100:02}": str(year) for year in range(last - 99, last + 1)})


def year_last_parts(cells: pd.Series) -> list[pd.Series]:
    """The three numbers and the clock of each cell like 03/04/2020 10:00."""
    matching = cells[cells.str.fullmatch(YEAR_LAST)]
    return [matching.str.replace(YEAR_LAST, rf"\{group}", regex=True) for group in range(1, 5)]


def with_year_first(text: pd.Series, order: str) -> pd.Series:
    first, second, third, clock = year_last_parts(text)
    year, month, day = {
        "day_first": (third, second, first),
        "month_first": (third, first, second),
        "year_first": (first, second, third),
    }[order]
    rewritten = (with_century(year) + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + " " + clock).str.strip()
    return text.mask(text.index.isin(first.index), rewritten.mask(month.astype(int) > 12, ""))


def parse_dates(text: pd.Series) -> Floats:
    year_first = text.where(text.str.match(r"\d{4}"))
    seconds = seconds_of(pd.to_datetime(year_first, format="ISO8601", utc=True, errors="coerce"))
    other: Bools = np.isnan(seconds) & text.str.contains(WHOLE_DATE).to_numpy()
    other &= ~text.str.match(r"\d{4}[./-](?:1[3-9]|[2-9]\d)").to_numpy()
    # SAS joins the clock with a colon. The parser would take GMT+2 to be two hours behind.
    spelt = text[other].str.replace(r"^(\d+[A-Za-z]{3}\d+):", r"\1 ", regex=True)
    spelt = spelt.str.replace(r"(?:GMT|UTC)([+-])", r"\1", regex=True).str.replace(r"\s*[(\[].*[)\]]$", "", regex=True)
    short = spelt[spelt.str.fullmatch(SHORT_YEAR)]
    head, year, clock = (short.str.replace(SHORT_YEAR, rf"\{group}", regex=True) for group in range(1, 4))
    spelt = spelt.mask(spelt.index.isin(short.index), head + with_century(year) + clock)
    seconds[other] = seconds_of(pd.to_datetime(spelt, format="mixed", utc=True, errors="coerce"))
    return seconds


def seconds_of(dates: pd.Series) -> Floats:
    return (dates - pd.Timestamp(0, unit="s", tz=UTC)).dt.total_seconds().to_numpy(dtype=np.float64, copy=True)


class Moment(NamedTuple):
    """One time, once it has been read."""

    value: float
    is_date: bool

    def __str__(self) -> str:
        if not self.is_date:
            return str(int(self.value) if self.value.is_integer() else self.value)
        return (datetime(1970, 1, 1) + timedelta(seconds=self.value)).isoformat().removesuffix("T00:00:00")


def read_time(value: str | float | date) -> Moment:
    """One request's time. Raises ValueError unless it is ISO 8601 or a number."""
    value = value.isoformat() if isinstance(value, date) else value
    if isinstance(value, str) and (re.fullmatch(COMPACT_DATE, value) or not re.fullmatch(NUMBER, value)):
        moment = datetime.fromisoformat(value.strip())
        if is_impossible(seconds := (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()):
            raise ValueError("a placeholder")
        return Moment(seconds, True)
    if not math.isfinite(number := float(value)):
        raise ValueError("not finite")
    return Moment(number, False)


def written(times: Times) -> list[str]:
    """As a request gives them, and empty for NaN."""
    return ["" if math.isnan(value) else str(Moment(value, times.are_dates)) for value in times.values.tolist()]
