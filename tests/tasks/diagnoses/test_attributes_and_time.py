import numpy as np
import pandas as pd
import pytest

import heedful
from heedful.errors import RequestError, UserError
from heedful.explain.effects import walk
from heedful.features.splits import Part
from heedful.tasks.diagnoses import sample
from tests.helpers import created, examples_in, lines_of, nearly, quickly_trained, reasons_of, scores_of, table

CODES = ["I10", "E78.5", "K21.9", "E03.9", "D64.9"]


def stays(decider=None, n_patients=500):
    """Only the decider bears on the outcome."""
    rng, n = np.random.default_rng(0), 3 * n_patients
    gaps = np.where(rng.random(n) < 0.4, rng.integers(1, 20, n), rng.integers(60, 700, n))
    days = gaps.reshape(-1, 3).cumsum(1).ravel()
    rows = pd.DataFrame({"patient_id": [f"p{n // 3}" for n in range(n)], "code": rng.choice(CODES, n)})
    rows = rows.assign(time=pd.Timestamp("2015-01-01") + pd.to_timedelta(days, "D"), age=rng.integers(20, 95, n))
    rows["ward"] = rng.choice(["East", "West", "Renal"], n)
    high = {
        "gap": (gaps < 30) & (np.arange(n) % 3 > 0),
        "age": rows["age"] > 70,
        "ward": rows["ward"] == "Renal",
        None: False,
    }
    return rows.assign(back=(rng.random(n) < np.where(high[decider], 0.8, 0.1)).astype(int))


def visit(time, age=40, ward="East"):
    return {"time": time, "codes": ["I10"], "attributes": {"age": age, "ward": ward}}


@pytest.mark.parametrize("model", ["dipole", "gram"])
@pytest.mark.parametrize(
    ("decider", "last", "pointers"),
    [
        ("gap", visit("2020-01-06"), {"/history/0/time", "/history/1/time"}),
        ("age", visit("2020-09-01", age=85), {"/history/1/attributes/age"}),
        ("ward", visit("2020-09-01", ward="renal"), {"/history/1/attributes/ward"}),
    ],
)
def test_the_one_input_that_decides_is_found_and_its_effect_points_there(model, decider, last, pointers):
    settings = {"outcome": "back", "attributes": "age,ward", "epochs": 15, "width": 16, "learning_rate": 0.01}
    result, predictor = quickly_trained(model, stays(decider), **settings)
    assert min(result.metrics["auroc"], result.baselines["logistic_regression"]["auroc"]) > 0.75
    high, low = predictor.predict([{"history": [visit("2020-01-01"), v]} for v in (last, visit("2020-09-01"))])
    assert high.predictions[0].score > 0.55 > 0.25 > low.predictions[0].score
    parts = [node for node in walk(high.predictions[0].evidence) if node.kind in ("attribute", "gap")]
    assert min(n.effect for n in parts if n.input in pointers) > 3 * max(
        abs(n.effect) for n in parts if n.input not in pointers
    )


@pytest.fixture(scope="module")
def predictor():
    rows = stays("age", 60)
    rows.loc[0, "ward"] = "Only patient-4711 was here"
    return quickly_trained("gram", rows, outcome="back", attributes="age,ward")[1]


def test_what_is_missing_unknown_or_rare_is_listed_and_scores_as_absent(predictor):
    attributes = {"age": None, "Ward": "only patient-4711 was here", "height": 180}
    response = predictor.predict({"history": [{"codes": ["I10"], "attributes": attributes}]})
    assert list(reasons_of(response).values()) == [
        "missing",
        "not a value that training saw often enough",
        "not an attribute of this model",
    ]
    assert scores_of(response) == scores_of(predictor.predict({"history": [{"codes": ["I10"]}]}))
    assert "4711" not in str(predictor.scorer.task.described())


@pytest.mark.parametrize(
    ("history", "field"),
    [
        ([visit("9999-12-31")], "/history/0/time"),
        ([visit("2020-01-01", age=[1])], "/history/0/attributes/age"),
        ([visit("2021-01-01"), {"codes": ["I10"]}, visit("2020-01-01")], "/history/1/time"),
    ],
)
def test_an_unclear_request_is_refused(predictor, history, field):
    with pytest.raises(RequestError) as error:
        predictor.predict({"history": history})
    assert error.value.field == field


def test_only_gaps_matter_and_never_the_dates_themselves(predictor):
    pairs = (("2020-01-01", "2020-01-31"), ("1999-03-01", "1999-03-31"), (20200101, 20200131))
    first, *others = (scores_of(predictor.predict({"history": [*map(visit, pair)]})) for pair in pairs)
    assert others == [first, first]


def test_a_table_of_attributes_is_scored_as_its_requests_are(tmp_path):
    heedful.train(
        "gram",
        stays("age", 60),
        settings={"outcome": "back", "attributes": "age,ward", "epochs": 1},
        output=tmp_path / "m",
    )
    rows = (
        "patient_id;time;code;Age;ward\na;2020-01-01;I10;70,5;EAST\na;2020-01-01;E78.5;NA;EAST\nb;2020-01-01;I10;old;\n"
    )
    (tmp_path / "rows.csv").write_text(rows)
    heedful.score(tmp_path / "m", tmp_path / "rows.csv", tmp_path / "out.jsonl")
    good, bad = lines_of(tmp_path / "out.jsonl")
    expected = heedful.load(tmp_path / "m").predict(
        {"history": [visit("2020-01-01", 70.5) | {"codes": ["E78.5", "I10"]}]}
    )
    assert good["predictions"] == nearly(expected.model_dump()["predictions"])
    assert bad["ignored"] == [{"input": "/history/0/attributes/age", "reason": "not a number"}]


ROWS = stays("age", 200)


@pytest.mark.parametrize(
    ("column", "cells", "message"),
    [
        ("copy", ROWS["back"].map({0: "no", 1: "yes"}), "'copy' gives the answer away"),
        (
            "status",
            np.where(ROWS["back"], "<30", np.where(ROWS["age"] > 50, ">30", "NO")),
            "'status' gives the answer away",
        ),
        (
            "days_to_next",
            np.where(ROWS["back"], ROWS["age"] % 30, 31 + ROWS["age"]),
            "'days_to_next' gives the answer away",
        ),
        (
            "days_or_0",
            np.where(ROWS["back"], 1 + ROWS["age"] % 30, ROWS["age"].where(ROWS["age"] > 50, 0)),
            "'days_or_0' gives the answer away",
        ),
        ("mrn", 1000 + 7 * (ROWS.index // 3), "'mrn' gives each patient a whole number of their own"),
        ("next_cost", ROWS["age"].where(ROWS["back"] == 1), "'next_cost' gives the answer away"),
        ("back", ROWS["back"], "'back' is the outcome"),
        ("born", ROWS["time"], "'born' holds dates"),
        ("weight", ROWS["age"].astype(object).mask(ROWS.index == 4, "heavy"), "row 5: 'weight' is not a number"),
        ("time", ROWS["time"], "already has a meaning"),
    ],
)
def test_an_attribute_that_cannot_be_used_is_refused_by_name(column, cells, message):
    with pytest.raises(UserError, match=message):
        created("gram", ROWS.assign(**{column: cells}), outcome="back", attributes=f"age,{column}")


def test_bands_and_coded_categories_are_read_however_they_are_saved():
    rows = ROWS.assign(band=np.where(ROWS["age"] < 45, "18 thru 44", "45 thru 99"), adm_type=ROWS["age"] % 3 + 0.0)
    _, predictor = quickly_trained("gram", rows.astype({"adm_type": str}), outcome="back", attributes="band,adm_type")
    for value in (1, 1.0, "1", "1.0"):
        history = [{"codes": ["I10"], "attributes": {"band": "18 thru 44", "adm_type": value}}]
        assert not predictor.predict({"history": history}).ignored


def test_the_next_diagnosis_is_refused_as_an_attribute_unless_it_is_trusted():
    rows = ROWS.assign(later=ROWS.groupby("patient_id")["code"].shift(-1))
    with pytest.raises(UserError, match="'later' gives the answer away"):
        created("gram", rows, attributes="later")
    assert created("gram", rows, attributes="later", trusted="later")[0].settings.attributes == ("later:category",)


def answers_of(prepared):
    examples = prepared.examples
    return [
        (int(examples.ends[n] - examples.starts[n]), [examples.labels[row] for row in examples.positives[n]])
        for n in range(len(examples))
    ]


def test_a_horizon_takes_every_diagnosis_of_its_days_and_needs_them_all_observed():
    visits = [
        ("2020-01-01 09:00", "a"),
        ("2020-01-10 00:00", "b"),
        ("2020-01-31 23:00", "c"),
        ("2020-06-01 00:00", "d"),
    ]
    rows = pd.DataFrame([(p, *v) for p in range(6) for v in visits], columns=["patient_id", "time", "code"])
    prepared, summary = created("gram", rows, horizon_days=30)
    assert answers_of(prepared)[:3] == [(1, ["b", "c"]), (2, ["c"]), (3, [])]
    assert summary.left_out == {"examples with under 30 days of follow-up": 6}
    cut_short = {"visits": rows, "follow_up": table("patient_id,end\n0,2020-02-05")}
    assert answers_of(created("gram", cut_short, horizon_days=30)[0])[:2] == [(1, ["b", "c"])] * 2


@pytest.mark.parametrize(
    ("stray", "follow_up"),
    [
        ([("0", "2109-01-01", "a")], "patient_id,died\n0,"),
        ([], "patient_id,died\n" + "\n".join(f"{patient},2020-12-05" for patient in range(10))),
        ([], "patient_id,end\n0,9999-12-31"),
    ],
)
def test_no_stray_date_death_or_open_period_keeps_an_example_from_the_last_days(stray, follow_up):
    visits = [(str(patient), f"2020-{month:02}-01", "a") for patient in range(20) for month in range(1, 13)]
    rows = pd.DataFrame(visits + stray, columns=["patient_id", "time", "code"])
    prepared, _ = created("gram", {"visits": rows, "follow_up": table(follow_up)}, horizon_days=30)
    assert len(prepared.examples) == 20 * 11


def test_an_onset_that_would_miss_one_revision_of_icd_is_refused():
    rows = ROWS.assign(code=ROWS["code"].mask(ROWS.index % 9 == 1, "I50.9").mask(ROWS.index % 9 == 5, "428.0"))
    with pytest.raises(UserError, match=r"names no ICD9 code.*onset=CCS:108"):
        created("gram", rows, onset="I50")
    both, group, one = (
        created("gram", rows, onset=onset)[1].counts["patients with an onset"]
        for onset in ("I50,428", "CCS:108", "ICD10:I50")
    )
    assert (both, group, one) == (134, 134, 67)


@pytest.mark.parametrize(
    "settings", [{}, {"horizon_days": 90}, {"labels": "outcomes"}, {"onset": "CCS:108", "horizon_days": 90}]
)
def test_a_split_by_time_learns_nothing_from_the_test_period(settings):
    data = sample.generate(300)
    prepared, _ = created("gram", data, split="time", **settings)
    training, validation, test = (examples_in(prepared, part) for part in Part)
    start = test.times.min()
    assert max(training.times.max(), validation.times.max()) + 86_400 * settings.get("horizon_days", 0) < start
    assert prepared.split.examples.cohort.times[prepared.split.examples.training_visits].max() < start
    assert not set(training.patients) & set(validation.patients)
    assert bool(set(training.patients) & set(test.patients)) != (settings == {"labels": "outcomes"})


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (ROWS, {"split": "visit"}, "split=visit would give answers away"),
        (ROWS.assign(time=ROWS["time"] + pd.DateOffset(years=130)), {"split": "time"}, "shifted"),
        (ROWS.assign(time=ROWS.index), {"horizon_days": 30}, "horizon_days counts days"),
        (ROWS, {"labels": "readmission"}, "needs hospital stays"),
        (ROWS, {"onset": "CCS:108"}, "No diagnosis in the data is CCS:108"),
        (ROWS, {"outcome": "age"}, "outcome=age=VALUE"),
    ],
)
def test_a_target_or_split_that_the_data_cannot_give_is_refused(rows, settings, message):
    with pytest.raises(UserError, match=message):
        created("gram", rows, **settings)


def test_a_procedure_is_never_a_diagnosis():
    rows = pd.concat([ROWS.assign(system="icd9", code="002.9"), ROWS.assign(system="ICD-9-PCS", code="0029")])
    _, predictor = quickly_trained("gram", rows, labels="code")
    history = [
        {"codes": ["0029"], "system": "icd9proc"},
        {"codes": ["0029"], "system": "icd9"},
        {"codes": ["00.29", "002.9"]},
    ]
    (prediction,) = predictor.predict({"history": history}).predictions
    procedure, diagnosis = "ICD9PROC:00.29", "ICD9:002.9"
    assert prediction.label == diagnosis
    assert [node.id for node in walk(prediction.evidence) if node.kind == "code"] == [procedure, diagnosis] * 2
    assert [node.id for node in prediction.evidence[0].parts[0].parts] == [procedure, "ICD9PROC:00.2", "ICD9PROC:00"]
    with pytest.raises(RequestError, match="more than one system"):
        predictor.predict({"history": [{"codes": ["0029"]}]})
    assert (
        predictor.predict({"history": [{"codes": ["39.61"], "system": "icd9"}]}).ignored[0].reason
        == "not a known ICD-9 code"
    )
