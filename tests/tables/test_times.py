from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from heedful.errors import UserError
from heedful.tables.table import Table
from heedful.tables.times import read_times

APRIL_3, APRIL_13 = (datetime(2020, 4, day, tzinfo=UTC).timestamp() for day in (3, 13))


def read(*cells, order=None):
    return read_times(Table(pd.DataFrame({"time": cells}, index=range(2, len(cells) + 2)), "visits.csv"), "time", order)


@pytest.mark.parametrize(
    "cells",
    [
        ("2020-04-03", "2020-04-13 00:00:00"),
        ("20200403", "20200413"),
        ("20200403.0", "20200413.0"),
        ("202004030000", "20200413000000"),
        ("04032020", "04132020"),
        ("4032020", "4132020"),
        ("3042020", "13042020"),
        ("03/04/2020", "13/04/2020"),
        ("4/3/20 12:00 AM", "4/13/20 0:00"),
        ("03.04.2020", "13.04.2020"),
        ("2020/04/03", "2020/4/13"),
        ("3 Apr 2020", "April 13, 2020"),
        ("Fri Apr 03 2020 02:00:00 GMT+0200 (CEST)", "2020-04-13T02:00+02:00[Europe/Paris]"),
        ("03APR2020", "13-Apr-20"),
        ("1585872000", "1586736000.0"),
        ("1585872000000", "1586736000000"),
        ("43924", "43934,0"),
        ("2020-04-03T02:00:00+02:00", "2020-04-13T00:00:00Z"),
    ],
)
def test_spellings_of_dates(cells):
    values, are_dates, _ = read(*cells)
    assert (values.tolist(), are_dates) == ([APRIL_3, APRIL_13], True)


def test_numbers_stay_numbers_even_where_one_looks_like_a_date():
    values, are_dates, _ = read("20200403", "2020", "-1,5")
    assert (values.tolist(), are_dates) == ([20200403, 2020, -1.5], False)


def test_ambiguous_dates_ask_which_comes_first():
    with pytest.raises(UserError, match=r"day and month are ambiguous.*dates=day_first"):
        read("03/04/2020", "04/05/2020")
    assert (
        read("03/04/2020", order="day_first").values[0] == read("04/03/2020", order="month_first").values[0] == APRIL_3
    )


@pytest.mark.parametrize("bad", ["March", "2020-13-01", "2020-02-30", "10:30", "17", "04/13/2020"])
def test_a_bad_date_is_named_by_row_and_never_quoted(bad):
    with pytest.raises(UserError, match="row 4: 'time' is not a date") as error:
        read("2020-04-03", "2020-04-13", bad, order="day_first")
    assert bad not in str(error.value)


def test_two_digits_at_both_ends_ask_which_is_the_year():
    with pytest.raises(UserError, match="day and year are ambiguous"):
        read("20-04-03", "20-04-13")
    assert read("20-04-03", order="year_first").values[0] == APRIL_3


def test_a_bad_date_among_compact_ones_does_not_turn_them_into_numbers():
    with pytest.raises(UserError, match="row 22: 'time' is not a date"):
        read(*(f"202004{day:02}" for day in range(1, 21)), "20201301")


@pytest.mark.parametrize("cell", ["13/03/55", "13-Mar-55", "13MAR55:00:00:00", "13 March 55 00:00"])
def test_a_two_digit_year_is_not_put_in_the_future(cell):
    assert read(cell).values[0] == datetime(1955, 3, 13, tzinfo=UTC).timestamp()


def test_a_setting_overrules_what_numbers_count():
    assert read("43924", order="numbers")[:2] == ([43924], False)
    assert read("22008", order="sas_days").values[0] == read("1585872000", order="unix_seconds").values[0] == APRIL_3
    assert not read("22008").are_dates
    assert not read("12522", "43924", "443867222").are_dates


def test_numbers_under_the_heading_of_an_id_give_only_an_order():
    table = Table(pd.DataFrame({"time": ["43924", "43934"]}), "visits.csv", headings={"time": "encounter_id"})
    assert not read_times(table, "time").are_dates


@pytest.mark.parametrize(
    ("real", "placeholder"),
    [
        *(("2020-04-03", date) for date in ("9999-12-31", "1800-01-01", "1900-01-01", "1970-01-01", "2099-12-31")),
        *(("2020-04-03", date) for date in ("0001-01-01T00:00:00", "0000-00-00", "1753-01-01", "2999-01-01")),
        ("20200403", "99991231"),
        ("20200403", "00000000"),
        ("03APR2020", "31DEC9999"),
        ("3 Apr 2020", "12/31/9999"),
        ("1585872000", "0"),
        ("43924", "2958465"),
    ],
)
def test_a_placeholder_is_no_date(real, placeholder):
    assert np.array_equal(read(real, placeholder).values, [APRIL_3, np.nan], equal_nan=True)


@pytest.mark.parametrize("cells", [("1970-01-01", "1970-03-05"), ("2150-12-31", "2180-06-01"), ("1900-01-01",)])
def test_a_round_date_among_its_neighbours_is_real(cells):
    assert not np.isnan(read(*cells).values).any()
