import json

import numpy as np
import pandas as pd
import pytest

import heedful
from heedful.bundle import read_bundle
from heedful.errors import RequestError, UserError
from heedful.explain.messages import Response
from heedful.explain.overall import effects_in, largest_mean_effects
from heedful.features.splits import Part
from heedful.tasks.diagnoses.measurements.units import conversion
from tests.helpers import created, lines_of, reasons_of, scores_of, table, text_in

SETTINGS = {"labels": "outcomes", "width": 16, "learning_rate": 0.01, "epochs": 12, "refit": False}


def ward(n=600):
    """Lactate rises, from any level, in those who die. After the prediction, it gives every death away."""
    rng, rows = np.random.default_rng(0), []
    died = rng.random(n) < 0.3
    for patient, dies in enumerate(died):
        level, growth = rng.lognormal(0.5, 0.3), 1.25 if rng.random() < (0.9 if dies else 0.1) else 0.9
        rows += [
            (patient, hour, "Lactate", round(level * growth ** (hour / 8 - 2), 1), "mmol/L") for hour in (0, 8, 16, 24)
        ]
        rows += [(patient, 25, "Lactate", 9 if dies else 1, "mmol/L"), (patient, 30, "Comfort care", int(dies), "")]
        rows += [(patient, 3, "Troponin", rng.choice(["<0.01", "0.02", "0.4"]), "ng/mL")]
        rows += [(patient, 3, "Culture", rng.choice(["negative", "Positive"]), "")]
        rows += [(patient, 3, "BP", f"{rng.integers(90, 160)}/{rng.integers(50, 90)}", "mmHg")]
        rows += [(patient, 5, "Temperature", round(rng.normal(37, 0.6), 1), "Cel")]
    outcomes = pd.DataFrame({"patient_id": range(n), "time": 24, "outcome": "died", "value": died})
    return {
        "measurements": pd.DataFrame(rows, columns=["patient_id", "time", "name", "value", "unit"]),
        "outcomes": outcomes,
    }


DATA = ward()
ROWS = DATA["measurements"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    private = table(
        "patient_id,time,name,value,unit\n1,2,Secret test,4,\n1,2,Culture,Zebrafish,\n2,2,Lactate,3.14159,furlongs"
    )
    data = DATA | {"measurements": pd.concat([ROWS, private]), "labels": table("column,label\nCulture,Blood culture")}
    heedful.train("transformer", data, settings=SETTINGS, output=(folder := tmp_path_factory.mktemp("ward")))
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return heedful.load(folder)


def lactate(*values, **fields):
    return {"measurements": {"Lactate": [{"time": 8 * n, "value": own, **fields} for n, own in enumerate(values)]}}


def risk(model, request):
    return scores_of(model.predict(request))["died"]


def with_rows(rows):
    return DATA | {"measurements": rows}


def test_a_trend_is_learnt_and_named_and_a_later_value_is_not_seen(model, folder):
    result = read_bundle(folder).record["result"]
    for figures in (
        result["metrics"],
        *(result["baselines"][name] for name in ("gradient_boosting", "logistic_regression")),
    ):
        assert 0.8 < figures["auroc"] < 0.97
    rising, falling = model.predict([lactate(1.2, 1.6, 2.0, 2.4), lactate(3.6, 3.1, 2.7, 1.9)])
    assert rising.predictions[0].score > 0.35 > 0.15 > falling.predictions[0].score
    assert rising.predictions[0].reasons[0].text == "Lactate, rising to 2.4 mmol/L"
    assert falling.predictions[0].reasons[0].text == "Lactate, falling to 1.9 mmol/L (lowers the score)"
    assert "Comfort care" not in text_in(folder)


def test_a_value_after_the_prediction_changes_no_step_of_training():
    steps = []
    for rows in (ROWS, ROWS[ROWS["time"] <= 24]):
        prepared, rng = created("dipole", with_rows(rows), **SETTINGS)[0], np.random.default_rng(0)
        steps.append(prepared.collate(prepared.split.parts[Part.TRAINING], rng).patients.series)
    for with_later, without in zip(*steps, strict=True):
        np.testing.assert_array_equal(with_later, without)


def test_at_leaves_out_later_values_and_says_so(model):
    response = model.predict(lactate(1.2, 1.6, 9) | {"at": 8})
    assert scores_of(response)["died"] == pytest.approx(risk(model, lactate(1.2, 1.6)))
    assert reasons_of(response) == {"/measurements/Lactate/2": "after `at`"}


def test_bounds_text_and_units_are_read_and_the_rest_is_listed(model):
    given = {
        "troponin": [{"time": 1, "value": "<0.01"}],
        "Culture": [{"time": 1, "value": "POSITIVE"}, {"time": 2, "value": "maybe"}],
        "Temperature": [
            {"time": 1, "value": 98.6, "unit": "\u00b0F"},
            {"time": 2, "value": 370},
            {"time": 3, "value": None},
        ],
        "Lactate": [{"time": 1, "value": 2, "unit": "g"}],
        "BP systolic": [{"time": 1, "value": 120}],
        "Shoe size": [{"time": 1, "value": 9}],
    }
    response = model.predict({"measurements": given, "reasons": 20})
    names = [node.name for node in response.predictions[0].evidence]
    assert names == ["Troponin: <0.01 ng/mL", "Culture: Positive", "Temperature: 37 Cel", "BP systolic: 120 mmHg"]
    assert any(reason.text.startswith("Blood culture: Positive") for reason in response.predictions[0].reasons)
    assert {pointer.removeprefix("/measurements/"): why[:12] for pointer, why in reasons_of(response).items()} == {
        "Culture/1": "not a value ",
        "Temperature/1": "impossibly f",
        "Temperature/2": "missing",
        "Lactate/0": "in a unit th",
        "Lactate": "no usable va",
        "Shoe size": "not a measur",
    }
    assert risk(model, lactate(18.016, 27.024, unit="mg/dL")) == pytest.approx(risk(model, lactate(2, 3)), abs=1e-5)


@pytest.mark.parametrize(
    ("request_", "field"),
    [
        ({}, "/history"),
        ({"measurements": {"Lactate": [{"value": 1}]}}, "/measurements/Lactate/0/time"),
        (
            {"measurements": {"a/b": [], "Lactate": [{"time": 1, "value": 1}, {"time": "x", "value": 1}]}},
            "/measurements/Lactate/1/time",
        ),
        ({"measurements": {"Lactate": [{"time": "2024-01-01", "value": 1}]}}, "/measurements/Lactate/0/time"),
        (lactate(1) | {"at": "2024-01-01"}, "/at"),
        ({"measurements": {str(n): [{"time": 1, "value": 1}] * 10_000 for n in range(11)}}, "/measurements"),
    ],
)
def test_bad_requests(model, request_, field):
    with pytest.raises(RequestError) as error:
        model.predict(request_)
    assert error.value.field == field


def test_nothing_that_few_patients_have_is_stored(folder):
    assert not [word for word in ("Secret test", "Zebrafish", "furlongs", "3.14159") if word in text_in(folder)]


@pytest.mark.parametrize(
    ("name", "given", "wanted", "value", "expected"),
    [
        ("Weight", "[lb_av]", "kg", 220.46, 100),
        ("Temp", "degF", "\u00b0C", 212, 100),
        ("Serum creatinine", "\u00b5mol/L", "mg/dL", 88.4, 1),
        ("Calcium", "mEq/L", "mmol/L", 5, 2.5),
        ("WBC", "K/uL", "10*9/L", 7, 7),
        ("Digoxin", "mcg/L", "ng/mL", 1, 1),
        ("pO2", "kPa", "mm[Hg]", 10, 75),
        ("Pulse", "bpm", "{beats}/min", 60, 60),
        ("Albumin", "g/L", "mmol/L", 1, None),
        ("Lactate dehydrogenase", "U/L", "mmol/L", 1, None),
        ("HbA1c", "%", "mmol/mol", 6, None),
    ],
)
def test_conversions(name, given, wanted, value, expected):
    found = conversion(name, given, wanted)
    assert (found and value * found.factor + found.offset) == (expected and pytest.approx(expected, rel=1e-3))


def measures_of(rows, **settings):
    prepared, summary = created("gram", with_rows(rows), **SETTINGS, **settings)
    return {measure.name: measure for measure in prepared.task.encoder.measures.every}, summary


def test_one_name_in_two_units_is_converted_or_refused():
    some = (ROWS["name"] == "Lactate") & (ROWS["patient_id"] % 3 == 0)
    other = ROWS.assign(
        value=ROWS["value"].mask(some, ROWS["value"][some] * 9.008), unit=ROWS["unit"].mask(some, "mg/dL")
    )
    clean = measures_of(ROWS)[0]["Lactate"]
    assert measures_of(other)[0]["Lactate"].knots == pytest.approx(clean.knots, abs=0.11)
    unknown = other.replace("mg/dL", "U/L")
    with pytest.raises(UserError, match="'Lactate' has values in mmol/L and in U/L, which cannot be converted"):
        measures_of(unknown)
    measures, summary = measures_of(unknown, other_units="ignore")
    assert measures["Lactate"].knots[-1] < 1.2 * clean.knots[-1]
    assert some.sum() in summary.left_out.values()
    with pytest.raises(UserError, match="others with no unit"):
        measures_of(other.assign(unit=other["unit"].mask(other["patient_id"] % 3 == 1, "")))


def test_a_common_stand_in_for_unknown_does_not_stretch_the_range():
    is_unknown = (ROWS["name"] == "Temperature") & (ROWS["patient_id"] % 20 == 0)
    measures, summary = measures_of(ROWS.assign(value=ROWS["value"].mask(is_unknown, 999)))
    assert measures["Temperature"].knots[-1] < 40
    assert is_unknown.sum() <= summary.left_out["measured values, each impossibly far from the training data's values"]


def test_names_are_chosen_and_one_that_gives_the_answer_away_is_dropped():
    assert list(measures_of(ROWS, measurements="t*,-temp*")[0]) == ["Troponin"]
    early = ROWS.assign(time=ROWS["time"].replace(30, 20))
    measures, summary = measures_of(early)
    assert "Comfort care" not in measures
    assert any("gives the answer away" in note and "Comfort care" in note for note in summary.notes)
    assert "Comfort care" in measures_of(early, trusted="comfort care")[0]


def test_ids_and_dates_are_not_measurements():
    first = ROWS[ROWS["name"] == "Culture"]
    given = {
        "Record": first["patient_id"] + 5_000,
        "Born": 19_500_301 + first["patient_id"] % 9,
        "Scanned": "2020-03-01",
    }
    rows = pd.concat([ROWS, *(first.assign(name=name, value=cells) for name, cells in given.items())])
    assert measures_of(rows)[0].keys() == measures_of(ROWS)[0].keys()


def test_a_value_with_only_a_date_counts_once_its_day_is_over():
    day = np.where(ROWS["time"] > 24, "2024-03-02", "2024-03-01")
    for time, n_lactates in (("2024-03-02T09:00", 4), ("2024-03-02", 5), ("2024-03-03T09:00", 5)):
        data = {"measurements": ROWS.assign(time=day), "outcomes": DATA["outcomes"].assign(time=time)}
        prepared, _ = created("gram", data, **SETTINGS, trusted="Lactate", measurements="Lactate")
        assert len(prepared.series.entries(0)["Lactate"]) == n_lactates


def test_a_table_is_scored_as_requests_are_however_it_is_saved(folder, model, tmp_path):
    rows = ROWS[(ROWS["patient_id"] < 30) & (ROWS["time"] <= 24)].astype(str)
    local = rows.assign(value=rows["value"].str.replace(".", ","), name=rows["name"].str.upper()).sample(frac=1)
    local.rename(columns={"value": "Result", "unit": "Units"}).to_csv(tmp_path / "labs.csv", sep=";", index=False)
    heedful.score(folder, tmp_path / "labs.csv", tmp_path / "local.jsonl", columns={"value": "Result"}, explain="none")
    heedful.score(folder, rows, tmp_path / "clean.jsonl")
    local, clean = (
        {a["id"]: a["predictions"][0]["score"] for a in lines_of(tmp_path / f"{n}.jsonl")} for n in ("local", "clean")
    )
    assert (len(clean), local) == (30, pytest.approx(clean))
    effects = effects_in(map(Response.model_validate, lines_of(tmp_path / "clean.jsonl")))
    effects = largest_mean_effects(model.scorer.task.regroup(effects), 30)
    assert {"Culture: Positive", "Troponin: 0.01"} <= set(effects["input_name"])
    with pytest.raises(UserError, match="measurements in 100% of this data"):
        heedful.score(folder, rows.assign(name="lab " + rows["name"]), tmp_path / "renamed.jsonl")


def test_scoring_needs_the_measurements_that_training_had_and_loses_nobody(tmp_path):
    visits = pd.DataFrame({"patient_id": range(0, 600, 2), "time": 1, "code": ["I10", "I50.9", "E11.9"] * 100})
    settings = SETTINGS | {"epochs": 1, "ensemble": 2}
    heedful.train("dipole", DATA | {"visits": visits}, settings=settings, output=(bundle := tmp_path / "bundle"))
    with pytest.raises(UserError, match="allow_missing=measurements"):
        heedful.score(bundle, visits, tmp_path / "out.csv")
    assert (
        heedful.score(
            bundle, visits, tmp_path / "out.csv", explain="none", settings={"allow_missing": "measurements"}
        ).scored
        == 300
    )
    measured = {"measurements": ROWS[ROWS["patient_id"].isin([0, 1])]}
    heedful.score(bundle, visits[:2], tmp_path / "out.csv", tables=measured, per="visit", explain="attention")
    out = pd.read_csv(tmp_path / "out.csv", index_col="id")
    kinds = {id_: [node["kind"] for node in json.loads(cell)] for id_, cell in out["evidence"].items()}
    assert (kinds[0], kinds[2], set(kinds[1])) == (["visit", "measurement"], ["visit"], {"measurement"})
    assert (out["spread"] > 0).all()
