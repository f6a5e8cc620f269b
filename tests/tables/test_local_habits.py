"""Exports whose names, numbers and placeholders are one site's own."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import heedful
from heedful.errors import RequestError, UserError
from heedful.features.icd import ICD10, built_in_catalogue
from heedful.tables.reader import read_table
from heedful.tasks.clicks import sample as clicks
from heedful.tasks.diagnoses import sample as diagnoses
from heedful.tasks.diagnoses.columns import clinical_table
from heedful.tasks.recommendations import sample as recommendations
from heedful.tasks.recommendations.tags import separator_of, tags_in
from heedful.tasks.recommenders.columns import recommender_table
from tests.helpers import QUICK, created
from tests.test_stored_formats import BUNDLES

VISITS = diagnoses.generate(60)["visits"]


def hospital(**stay_columns):
    """Each of 120 patients has three stays, 200 days apart, and every third is readmitted after the first."""
    patients, number = np.arange(120).repeat(3), np.tile(np.arange(3), 120)
    days = 3 * patients + np.where((number == 1) & (patients % 3 == 0), 12, 200 * number)
    admitted = pd.Timestamp("2019-01-01") + pd.to_timedelta(days, "D")
    stays = pd.DataFrame(
        {"patient_id": patients + 1, "admitted": admitted, "discharged": admitted + pd.Timedelta(days=2)}
    )
    visits = stays[["patient_id"]].assign(time=stays["discharged"], code="I10")
    return {"visits": visits, "stays": stays.assign(**stay_columns)}


def left_out(data, **options):
    return heedful.check("dipole", data, settings={"labels": "readmission"}, **options).left_out


def for_last_stays(value, others):
    return np.where(np.arange(360) % 30 == 2, value, others)


@pytest.mark.parametrize(
    "end",
    [
        lambda last: last["discharged"] + pd.to_timedelta(np.arange(len(last)) % 28 + 1, "D"),
        lambda last: last["discharged"] + pd.offsets.MonthEnd(0),
        lambda last: last["admitted"],
    ],
)
def test_follow_up_that_ends_near_the_last_visit_censors_nobody(end):
    data = hospital()
    last = data["stays"].drop_duplicates("patient_id", keep="last")
    assert left_out(data | {"follow_up": last[["patient_id"]].assign(end=end(last))}) == left_out(data)


def test_a_column_that_holds_only_a_placeholder_is_empty():
    data = hospital()
    assert left_out(data | {"follow_up": data["stays"][["patient_id"]].assign(died="1900-01-01")}) == left_out(data)


@pytest.mark.parametrize(
    ("column", "date"), [("discharged", "2222-02-22"), ("discharged", "2090-09-09"), ("admitted", "1910-01-01")]
)
def test_a_sites_own_placeholder_makes_no_transfer(column, date):
    data = hospital()
    data["stays"].loc[::30, column] = pd.Timestamp(date)
    assert "stays that ended in a transfer" not in left_out(data)


def test_a_placeholder_in_a_request_is_refused():
    history = [{"time": time, "codes": ["I10"]} for time in ("2020-01-01", "2099-12-31")]
    with pytest.raises(RequestError, match="/history/1/time"):
        heedful.load(BUNDLES / "format-2" / "gram").predict([{"history": history, "explain": "none"}] * 2)


@pytest.mark.parametrize(
    ("name", "died", "home"),
    [("discharge_status", 20.0, 1.0), ("hospital_expire_flag", 1, 0), ("outcome", "died", "home")],
)
def test_deaths_are_found_in_statuses_and_flags(name, died, home):
    data = hospital(**{name: for_last_stays(died, home)})
    if name != "discharge_status":
        with pytest.raises(UserError, match=f"--column ending={name}"):
            left_out(data)
    assert left_out(data, columns={"ending": name})["stays that ended in death"] == 12


@pytest.mark.parametrize("name", ["discharge_status", "mortality"])
def test_a_hospitals_own_numbers_for_endings_are_not_taken_for_ub04s(name):
    with pytest.raises(UserError, match="may not be UB-04"):
        left_out(hospital(**{name: for_last_stays(2, 1)}), columns={"ending": name})


@pytest.mark.parametrize("word", ["None", "unknown", ".", "0", "-1"])
def test_a_word_for_missing_joins_no_visits(word):
    visits = hospital()["visits"].assign(visit_id=np.where(np.arange(360) < 180, word, np.arange(360).astype(str)))
    assert created("dipole", visits)[1].counts["visits"] == 360


def test_visits_may_be_numbered_from_zero():
    visits = hospital()["visits"].assign(visit_id=np.tile([0, 0, 1], 120))
    assert created("dipole", visits)[1].counts["visits"] == 240


@pytest.mark.parametrize("word", ["UNK", "n.a.", "#VALUE!", "Not available", "-1", "0"])
def test_other_words_and_numbers_for_nobody(word):
    ids = [word] * 100 + [str(1 + n // 3) for n in range(200)]
    read = read_table(
        pd.DataFrame({"user_id": ids, "item_id": "a"}), recommender_table("interactions", ("user_id", "item_id"))
    )
    assert (read["user_id"] == "").sum() == 100


@pytest.mark.parametrize(
    ("model", "data", "name", "ours", "theirs"),
    [
        ("acf", recommendations.generate(60), "interactions", "time", "t_dat"),
        ("dkn", clicks.generate(), "impressions", "clicked", "response"),
    ],
)
def test_a_column_is_recognised_by_its_cells(model, data, name, ours, theirs):
    with pytest.raises(UserError, match=f"--column {ours}={theirs}"):
        heedful.check(model, data | {name: data[name].rename(columns={ours: theirs})})


def test_encounter_numbers_are_an_order():
    visits = VISITS.assign(PAT_ENC_CSN=10**9 + pd.factorize(VISITS["time"], sort=True)[0]).drop(columns="time")
    assert not created("dipole", visits, columns={"time": "PAT_ENC_CSN"})[0].split.examples.cohort.times_are_dates


def test_value_labels_name_categories_and_leave_codes_alone(tmp_path):
    rows = pd.DataFrame({"code": ["I50.9", "I10"] * 4, "sex": [1, 2, 1, 2, 1, 2, 1, 9]})
    labels = {"code": {"I50.9": "Heart failure", "I10": "Hypertension"}, "sex": {1: "Female", 2: "Male"}}
    pyreadstat.write_sav(rows, tmp_path / "v.sav", variable_value_labels=labels)
    read = read_table(tmp_path / "v.sav", clinical_table("visits", ("code", "sex")))
    assert (set(read["code"]), set(read["sex"])) == ({"I50.9", "I10"}, {"Female", "Male", "9"})


@pytest.mark.parametrize(
    "cell", ["{red,big}", "[red, big]", 'c("red", "big")', "{'red', 'big'}", "('red', 'big')", "['red' 'big']"]
)
def test_lists_of_tags_as_other_programs_write_them(cell):
    assert tags_in(cell, None) == ["red", "big"]


def test_a_stray_semicolon_or_a_shared_word_decides_no_separator():
    words = ["red", "big", "old", "new", "soft"]
    assert separator_of([f"{a}, {b}" for a in words for b in words] + ["tl;dr"]) == ","
    assert separator_of([f"{who}'s {what}" for who in ("Men", "Women", "Kid") for what in words]) is None
    assert separator_of([f"{a}, {b}" for a in words for b in words] + ["old, big|new, red"]) == "|"
    assert tags_in("(no genres listed)", "|") == ["(no genres listed)"]


@pytest.mark.parametrize(
    ("labels", "codes"),
    [({1: "I10", 2: "not coded"}, ["I10", "not coded"]), ({4280: "CHF", 4019: "HTN"}, ["4280", "4019"])],
)
def test_codes_are_their_labels_only_where_stata_encoded_them(tmp_path, labels, codes):
    pyreadstat.write_dta(
        pd.DataFrame({"code": list(labels)}), tmp_path / "v.dta", variable_value_labels={"code": labels}
    )
    assert read_table(tmp_path / "v.dta", clinical_table("visits", ("code",)))["code"].tolist() == codes


def test_a_morphology_is_no_disease_of_bone():
    assert [built_in_catalogue().read(code, ICD10) for code in ("M81403", "M86151")] == [None, "ICD10:M86.151"]


def test_numbered_columns_are_alike_whatever_their_lengths_and_fillers():
    rows = hospital()["visits"].drop(columns="code").assign(DX1="250.01", DX2="428", DX3=["0000", "-", "486"] * 120)
    assert created("dipole", rows, columns={"code": "DX*"}, system="icd9")[1].counts["distinct codes"] == 3


@pytest.mark.parametrize("ages", [np.arange(360) * 20 + 7_000, -1])
def test_numbers_far_outside_trainings_range_stop_a_job(tmp_path, ages):
    visits = hospital()["visits"].assign(age=np.arange(360) // 6 + 20)
    heedful.train("dipole", visits, settings=QUICK | {"attributes": "age"}, output=tmp_path / "bundle")
    with pytest.raises(UserError, match="age in 100%"):
        heedful.score(tmp_path / "bundle", visits.assign(age=ages), tmp_path / "out.csv")
