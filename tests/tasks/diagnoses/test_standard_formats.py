"""OMOP and MEDS as record systems and the standards' own tools write them."""

import numpy as np
import pandas as pd
import pytest

import heedful
from heedful.errors import UserError
from heedful.tasks.diagnoses.formats.meds_codes import NOT_GIVEN, OTHER, meaning_of
from tests.helpers import lines_of, table
from tests.tasks.diagnoses.test_hospital_formats import (
    PEOPLE,
    STAYS,
    codes_of,
    meds,
    mimic,
    omop,
    outcomes_of,
    read,
    write,
)


def edit(file, change):
    change(pd.read_csv(file, dtype=str, keep_default_na=False)).to_csv(file, index=False)


def readmissions(folder):
    cohort, _, examples, summary = read(folder, "omop", labels="readmission")
    return outcomes_of(cohort, examples), summary


def write_periods(folder, ends):
    write(
        folder,
        "OBSERVATION_PERIOD.csv",
        person_id=ends.index,
        observation_period_start_date="2013-01-01",
        observation_period_end_date=ends.array,
    )


def many_stays():
    """One patient in four comes back after ten days."""
    first = pd.DataFrame({"patient": range(80), "day": np.arange(80) * 9})
    rows = pd.concat([first, first[::4].assign(day=lambda rows: rows["day"] + 12)], ignore_index=True)
    dates = {
        name: pd.Timestamp("2014-01-01") + pd.to_timedelta(rows["day"] + n, "D")
        for name, n in (("admitted", 0), ("discharged", 2))
    }
    return rows.assign(stay=rows.index + 11, ending="HOME", code="4019", procedure="", **dates).astype(str)


@pytest.mark.parametrize("delay", [0, 14])
def test_periods_that_end_with_the_last_event_censor_nobody(tmp_path, delay):
    omop(tmp_path, stays=(stays := many_stays()), people=PEOPLE.assign(died=""))
    expected, last = readmissions(tmp_path)[0], stays.groupby("patient")["discharged"].max()
    ends = pd.to_datetime(last) + pd.Timedelta(days=delay)
    write_periods(tmp_path, ends)
    found, summary = readmissions(tmp_path)
    assert [outcome for outcome in found if outcome in expected] == expected
    assert "inferred from the visits" in " ".join(summary.notes)
    assert len(read(tmp_path, "omop", labels="readmission", extend_periods=False)[2]) < len(expected) / 3


def test_periods_that_end_by_themselves_still_censor(tmp_path):
    omop(tmp_path, stays=(stays := many_stays()), people=PEOPLE.assign(died=""))
    last = stays.groupby("patient")["discharged"].max()
    ends = pd.to_datetime(last) + pd.to_timedelta(np.arange(80), "D")
    write_periods(tmp_path, ends)
    assert readmissions(tmp_path)[1].left_out["examples with under 30 days of follow-up"] >= 30


def test_stays_under_the_inpatient_concepts_count_and_other_visits_are_counted(tmp_path):
    omop(tmp_path)
    expected = readmissions(tmp_path)[0]
    edit(tmp_path / "VISIT_OCCURRENCE.csv", lambda rows: rows.assign(visit_concept_id=["9201", "555"] * 4))
    assert "4 visits are not taken as hospital stays." in readmissions(tmp_path)[1].notes
    with (tmp_path / "CONCEPT_ANCESTOR.csv").open("a") as file:
        file.write("9201,555,2\n")
    assert readmissions(tmp_path)[0] == expected
    edit(tmp_path / "VISIT_OCCURRENCE.csv", lambda rows: rows.assign(visit_concept_id="9202"))
    with pytest.raises(UserError, match="VISIT_OCCURRENCE has no visit of concept 9201"):
        readmissions(tmp_path)


@pytest.mark.parametrize("layout", [mimic, meds, omop])
def test_a_death_that_only_the_discharge_records_ends_follow_up(tmp_path, layout):
    def left_out(people, folder):
        format_, settings = layout(folder, people=people)
        return read(folder, format_, horizon_days=30, **settings)[3].left_out[
            "examples of patients who died within 30 days"
        ]

    assert (
        left_out(PEOPLE.assign(died=""), tmp_path / "a")
        == left_out(PEOPLE.assign(died=["2014-03-10", "", "", ""]), tmp_path / "b")
        == 1
    )


def test_omops_discharge_concepts_by_name_and_zero_for_home(tmp_path):
    omop(tmp_path)
    expected = readmissions(tmp_path)[0]
    edit(
        tmp_path / "VISIT_OCCURRENCE.csv",
        lambda rows: rows.replace({"discharged_to_concept_id": {"8536": "0", "4216643": "77"}}),
    )
    with (tmp_path / "CONCEPT.csv").open("a") as file:
        file.write("\n77\tExpired in a medical facility\tUB04 Pt dis status\t41")
    assert readmissions(tmp_path)[0] == expected
    assert readmissions(tmp_path)[1].left_out["stays that ended in death"] == 1
    assert read(tmp_path, "omop", attributes="discharge")[0].entries(0, 1)[0]["attributes"]["discharge"] == "home"


def test_a_placeholder_end_makes_no_later_stay_a_transfer(tmp_path):
    omop(tmp_path, stays=STAYS.assign(discharged=STAYS["discharged"].mask(STAYS.index == 0, "9999-12-31")))
    outcomes, summary = readmissions(tmp_path)
    assert outcomes == [("1", 2, 0), ("4", 1, 0)]
    assert (summary.left_out["stays with no discharge"], summary.left_out["stays that ended in a transfer"]) == (1, 2)


def test_source_codes_without_their_vocabulary_ask_for_concept(tmp_path):
    omop(tmp_path, stays=STAYS.assign(code=["4019", "I10", "E8490", "486"] * 2))
    with pytest.raises(UserError, match="Put CONCEPT in the folder"):
        read(tmp_path, "omop", omop_codes="source")


@pytest.mark.parametrize(("layout", "file"), [(mimic, "hosp/diagnoses_icd.csv"), (omop, "CONDITION_OCCURRENCE.csv")])
def test_a_format_keeps_uncoded_stays_and_scores_everyone(tmp_path, layout, file):
    people = pd.DataFrame({"patient": range(81), "sex": "F", "born": 1930 + np.arange(81) % 40, "died": ""}).astype(str)
    format_, settings = layout(data := tmp_path / "data", stays=many_stays(), people=people)
    edit(data / file, lambda rows: rows[:70])
    settings |= {"labels": "readmission", "attributes": "age", "epochs": 1, "procedures_and_drugs": False}
    result = heedful.train("gram", data, format=format_, settings=settings, output=tmp_path / "m")
    assert (result.data.counts["visits"], result.data.counts["visits with no code"]) == (100, 30)
    heedful.score(tmp_path / "m", data, tmp_path / "out.jsonl", format=format_)
    lengths = {a["id"]: len(a["predictions"][0]["evidence"]) for a in lines_of(tmp_path / "out.jsonl")}
    assert lengths == {str(n): (1 + (n % 4 == 0)) * (n < 80) for n in range(81)}


EVENTS = table("""
    subject_id,time,code,table,visit_id,end,numeric_value
    1,1950-01-01 00:00:00,SNOMED/184099003,person,,,
    1,1950-01-01 00:00:00,Gender/F,person,,,
    1,2014-01-01 09:00:00,Visit/IP,visit,11,2014-01-05 12:00:00,
    1,2014-01-02 10:00:00,RxNorm/4603,drug_exposure,11,,
    1,2014-01-03 10:00:00,SNOMED/1234,measurement,11,,7
    1,2014-01-03 11:00:00,SNOMED/5678,procedure,11,,
    1,2014-01-05 23:59:59,ICD10CM/I50.9,condition,11,,
    1,2014-01-20 23:59:59,Visit/OP,visit,12,,
    1,2014-01-20 23:59:59,SNOMED/84114007,condition,12,,
    1,2014-02-01 09:00:00,Visit/ERIP,visit,13,2014-02-03 08:00:00,
    1,2014-02-01 23:59:59,ICD10CM/J18.9,condition,13,,
    1,2014-02-02 09:00:00,Visit/IP,visit_detail,13,,
    1,2014-02-02 10:00:00,RxNorm/7,drug_exposure,13,,
    1,2014-02-03 08:00:00,SNOMED/371828006,visit,13,2014-02-03 08:00:00,
    2,2015-01-01 00:00:00,ICD10CM/I10,condition,,,
""")
HISTORY = [
    ["ICD10:I50.9", "PROCEDURE:5678", "RXNORM:4603"],
    ["SNOMED:84114007"],
    ["ICD10:J18.9", "RXNORM:7"],
    ["ICD10:I10"],
]


def read_events(folder, events, **settings):
    events.to_parquet(folder / "events.parquet")
    return read(folder / "events.parquet", "meds", **settings)


@pytest.mark.parametrize("absent", [[], ["end"], ["visit_id"]])
def test_meds_etl_gives_one_visit_a_stay_and_only_diagnoses_as_labels(tmp_path, absent):
    cohort, _, examples, _ = read_events(tmp_path, EVENTS.drop(columns=absent), labels="code", attributes="age,sex")
    assert codes_of(cohort) == HISTORY
    assert examples.labels.ids == ["ICD10:I10", "ICD10:I50.9", "ICD10:J18.9", "SNOMED:84114007"]
    assert [cohort.entries(0, 1)[0]["attributes"][name] for name in ("age", "sex")] == [64, "F"]


def test_meds_etls_stays_give_readmissions_and_deaths(tmp_path):
    cohort, _, examples, summary = read_events(tmp_path, EVENTS, labels="readmission")
    assert (outcomes_of(cohort, examples), summary.left_out["stays that ended in death"]) == ([("1", 1, 1)], 1)


def test_meds_without_ends_or_visit_ids_is_refused_where_stays_are_unclear(tmp_path):
    with pytest.raises(UserError, match="stays cannot be told apart"):
        read_events(tmp_path, EVENTS[["subject_id", "time", "code"]])


def test_bare_snomed_codes_beside_icd_diagnoses_are_never_labels(tmp_path):
    _, _, examples, _ = read_events(
        tmp_path, EVENTS.query("table != 'visit_detail'").drop(columns="table"), labels="code"
    )
    assert examples.labels.ids == ["ICD10:I10", "ICD10:I50.9", "ICD10:J18.9"]


@pytest.mark.parametrize(
    ("code", "system", "name"),
    [
        ("MEDICATION//Heparin//Administered", "DRUG", "Heparin"),
        ("MEDICATION//START//Sulfameth/Trimethoprim DS", "DRUG", "Sulfameth/Trimethoprim DS"),
        ("MEDICATION//Heparin//Not Given", NOT_GIVEN, None),
        ("MEDICATION//Heparin//NOT_GIVEN", NOT_GIVEN, None),
        ("MEDICATION//Heparin//entered-in-error", NOT_GIVEN, None),
        ("ADMISSION//EMERGENCY", "admission", "EMERGENCY"),
        ("MEDICATION//Insulin//Hold Dose", NOT_GIVEN, None),
        ("MEDICATION//STOP//Heparin", NOT_GIVEN, None),
        ("MEDICATION//UNK//Administered", OTHER, None),
        ("SNOMED/271649006", OTHER, None),
        ("MIMIC_IV_Drug/Senna", "DRUG", "Senna"),
        ("MIMIC_IV_Admission_Location/ER", OTHER, None),
    ],
)
def test_what_a_meds_code_means(code, system, name):
    assert meaning_of(code)[0] == system
    assert name in (None, meaning_of(code)[1])
