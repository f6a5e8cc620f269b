"""Predictions during a stay, several horizons, classes, comparisons, drugs, the refit and ensembles."""

import numpy as np
import pandas as pd
import pytest

import heedful
from heedful.bundle import read_before_refit, read_bundle
from heedful.errors import UserError
from heedful.features.splits import Part
from heedful.tasks.diagnoses import sample
from tests.helpers import QUICK, created, lines_of, quickly_trained, reasons_of, scores_of


def hospital(n=300):
    """Each second stay lasts 1 to 12 days. Its own code and attribute tell how it ended, and so does day 2."""
    rng, visits, stays, values = np.random.default_rng(0), [], [], []
    for patient in range(n):
        start, days, dies = (
            pd.Timestamp("2022-01-01 14:00") + pd.Timedelta(days=patient),
            1 + patient % 12,
            patient % 5 == 0,
        )
        end = start + pd.Timedelta(days=days, hours=-2)
        stays += [(patient, start, end, "died" if dies else "home")]
        # Every other patient's codes bear the date of the admission.
        visits += [(patient, start - pd.Timedelta(days=200), rng.choice(["I10", "E11.9"]), 3)]
        visits += [(patient, end if patient % 2 else start.normalize(), "R57.0" if dies else "J18.9", days)]
        values += [(patient, start + pd.Timedelta(hours=24), "pH", rng.normal(7.4, 0.05))]
        values += [(patient, start + pd.Timedelta(hours=25), "pH", 7.3 if dies else 7.45)]
    return {
        "visits": pd.DataFrame(visits, columns=["patient_id", "time", "code", "nights"]),
        "stays": pd.DataFrame(stays, columns=["patient_id", "admitted", "discharged", "ending"]),
        "measurements": pd.DataFrame(values, columns=["patient_id", "time", "name", "value"]),
    }


HOSPITAL = hospital()


def answers_of(model):
    examples, ids = model.examples, model.split.examples.cohort.patient_ids.array
    return pd.DataFrame(
        examples.truth(examples.labels), ids[examples.patients].astype(int), examples.labels.ids
    ).sort_index()


@pytest.mark.parametrize(
    ("settings", "label", "is_true"),
    [
        ({"labels": "mortality"}, "died", lambda patient: patient % 5 == 0),
        ({"labels": "long_stay"}, "long_stay", lambda patient: 1 + patient % 12 > 7),
        ({"outcome": "nights>=4", "predict_at": "admission+1d"}, "nights>=4", lambda patient: 1 + patient % 12 >= 4),
        ({"labels": "category", "predict_at": "admission+24h"}, "ICD10:R57", lambda patient: patient % 5 == 0),
    ],
)
def test_a_prediction_during_a_stay_sees_nothing_of_its_end(settings, label, is_true):
    model, _ = created("transformer", HOSPITAL, **settings)
    answers, cohort, examples = answers_of(model)[label], model.split.examples.cohort, model.examples
    staying = [patient for patient in range(300) if patient % 12]
    if "predict_at" not in settings:
        assert answers.index.tolist() == staying
    assert set(answers.index) <= set(staying) and len(answers) > 130
    assert answers.tolist() == list(map(is_true, answers.index))
    for example, (start, end) in enumerate(zip(examples.starts, examples.ends, strict=True)):
        (visit,) = cohort.entries(start, end)
        assert visit["codes"][0] in ("ICD10:I10", "ICD10:E11.9")
        assert len(model.series.entries(example)["pH"]) == 1


def test_scoring_a_table_stops_at_the_same_time_in_each_stay(tmp_path):
    settings = QUICK | {"labels": "mortality", "refit": False}
    result = heedful.train(
        "transformer", HOSPITAL, settings=settings, output=(bundle := tmp_path / "b"), predictions=tmp_path / "p.csv"
    )
    assert result.predicts == "It predicts death in hospital, from what is known 24 hours after admission."
    assert max(own["auroc"] for own in (result.metrics, *result.baselines.values())) < 0.8
    others = {"stays": HOSPITAL["stays"][["patient_id", "admitted"]], "measurements": HOSPITAL["measurements"]}
    heedful.score(bundle, HOSPITAL["visits"], tmp_path / "out.csv", tables=others, per="visit", explain="none")
    out, measured = (pd.read_csv(tmp_path / name, index_col="id") for name in ("out.csv", "p.csv"))
    assert (len(out), out["time"][0]) == (300, "2022-01-02T14:00:00")
    assert out["score"][measured.index].tolist() == pytest.approx(measured["score"].tolist(), abs=1e-5)
    with pytest.raises(UserError, match="no stays table"):
        heedful.score(bundle, HOSPITAL["visits"], tmp_path / "o.csv", tables={"measurements": others["measurements"]})
    history = [{"time": "2022-01-01", "codes": ["I10", "R57.0"]}, {"time": "2022-03-01", "codes": ["I10"]}]
    assert reasons_of(heedful.load(bundle).predict({"history": history, "at": "2022-02-01"})) == {
        "/history/1": "after `at`",
        "/history/0/codes/1": "not seen in training",
    }


def test_a_model_of_first_stays_has_learnt_no_code_and_says_so():
    data = HOSPITAL | {"visits": HOSPITAL["visits"][1::2]}
    model = quickly_trained("dipole", data, labels="mortality", attributes="nights")[1]
    assert list(model.scorer.example()) == ["measurements"]
    assert "/history/0/codes/0" in reasons_of(model.predict({"history": [{"codes": ["R57.0"]}]}))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"labels": "mortality", "predict_at": "discharge"}, "known already"),
        ({"labels": "long_stay", "predict_at": "admission+8d"}, "before long_stay_days"),
        ({"predict_at": "24h"}, "admission\\+24h"),
        ({"horizon_days": "30,90"}, "Several horizon_days"),
        ({"outcome": "nights>long"}, "needs a number"),
        ({"outcome": "nights>7", "attributes": "nights"}, "is the outcome"),
        ({"labels": "drugs"}, "labels=drugs needs"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(UserError, match=message):
        heedful.check("gram", HOSPITAL["visits"], settings=settings)


def followed(n=400):
    """A quarter each die on day 20 and on day 60. A third of all are followed for only 45 days."""
    patients, start = np.arange(n), pd.Timestamp("2020-01-01")
    visits = pd.DataFrame(
        {"patient_id": patients, "time": start, "code": np.array(["C34.90", "I50.9", "I10", "I10"])[patients % 4]}
    )
    died = start + pd.to_timedelta(np.array([20, 60, np.nan, np.nan])[patients % 4], "D")
    end = start + pd.to_timedelta(np.where(patients % 3 == 0, 45, 300), "D")
    return {
        "visits": visits,
        "follow_up": pd.DataFrame({"patient_id": patients, "end": end, "died": died.where(died < end)}),
    }


def test_each_horizon_uses_patients_as_far_as_they_were_followed_and_risks_never_fall():
    settings = {"labels": "mortality", "horizon_days": "100,7,30", "extend_periods": False}
    with pytest.raises(UserError, match="'died_7d' is never 1"):
        created("dipole", followed(), **settings)
    settings["horizon_days"] = "100,30"
    answers = answers_of(created("dipole", followed(), **settings)[0])
    expected = [[1, 1], [0, 1], [0, 0], [0, np.nan], [1, 1], [0, 1], [0, np.nan], [0, 0], [1, 1], [0, np.nan]]
    assert list(answers) == ["died_30d", "died_100d"]
    np.testing.assert_array_equal(answers[:10], expected)
    model = quickly_trained("dipole", followed(), **settings, epochs=12, learning_rate=0.02, refit=False)[1]
    histories = [["C34.90"], ["I50.9"], ["I10"], [], ["I10", "C34.90", "I50.9"]]
    responses = model.predict([{"history": [{"codes": [code]} for code in own]} for own in histories])
    risks = np.array([[scores_of(response)[label] for label in answers] for response in responses])
    assert (risks[:, 1] >= risks[:, 0]).all()
    assert (risks[:3] > 0.5).tolist() == [[True, True], [False, True], [False, False]]
    assert [sum(node.attention for node in p.evidence) for p in responses[-1].predictions] == pytest.approx(
        [1, 1], abs=1e-4
    )


def test_an_outcome_with_several_classes(tmp_path):
    places = {"I10": "home", "I50.9": "Nursing home", "C34.90": "hospice"}
    visits = followed()["visits"].assign(to=lambda rows: rows["code"].map(places))
    settings = QUICK | {"outcome": "to", "epochs": 8, "learning_rate": 0.02, "refit": False}
    heedful.train("gram", visits, settings=settings, output=tmp_path)
    scores = scores_of(heedful.load(tmp_path).predict({"history": [{"codes": ["I50.9"]}]}))
    assert (next(iter(scores)), len(scores), sum(scores.values())) == ("to=Nursing home", 3, pytest.approx(1, abs=1e-5))
    assert heedful.evaluate(tmp_path, visits[visits["to"] != "hospice"]).metrics["auroc_to_home"] == 1
    with pytest.raises(UserError, match="under 5 patients have"):
        heedful.check(
            "gram", visits.assign(to=visits["to"].mask(visits.index == 7, "12 Elm Street")), settings=settings
        )


def test_the_drugs_of_the_next_visit_are_predicted_and_no_diagnosis():
    visits = sample.generate(100)["visits"]
    drugs = visits.assign(code=np.where(visits.index % 2, "aspirin", "metformin"), system="drug")
    model, _ = created("transformer", pd.concat([visits, drugs]), labels="drugs")
    assert model.task.encoder.labels.ids == ["DRUG:ASPIRIN", "DRUG:METFORMIN"]
    assert len(model.examples) == len(visits.drop_duplicates(["patient_id", "time"])) - 100


def test_the_kept_model_learns_from_everyone_and_the_measured_one_still_gives_honest_figures(tmp_path):
    data, settings = sample.generate(400), QUICK | {"labels": "outcomes"}
    prepared, _ = created("gram", data, **settings)
    assert len(prepared.refitting().usable(Part.TRAINING)) == len(prepared.examples)
    result = heedful.train("gram", data, settings=settings, output=(folder := tmp_path / "a"))
    bundle = read_bundle(folder)
    kept, measured = (own.contents.weights["output.weight"] for own in (bundle, read_before_refit(folder, bundle)))
    assert result.refitted and not np.allclose(kept, measured)
    again = heedful.evaluate(folder, data)
    assert (again.metrics, again.baselines["gradient_boosting"]) == (
        result.metrics,
        result.baselines["gradient_boosting"],
    )
    calibrated = heedful.calibrate(folder, data, flag="20%", output=tmp_path / "b")
    assert "It is scored by the model as it was before its refit." in calibrated.data.notes
    assert np.array_equal(read_bundle(tmp_path / "b").contents.weights["output.weight"], kept)
    heedful.score(tmp_path / "b", data["visits"], tmp_path / "out.jsonl", explain="none")
    assert 0.05 < np.mean([answer["predictions"][0]["flag"] for answer in lines_of(tmp_path / "out.jsonl")]) < 0.45
