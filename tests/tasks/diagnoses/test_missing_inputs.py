"""Uncoded visits, and attributes that are constant, missing, unseen or unusable."""

import json

import numpy as np
import pandas as pd
import pytest

import heedful
from heedful.errors import UserError
from heedful.explain.effects import walk
from heedful.explain.terminal import title_of
from tests.helpers import created, lines_of, quickly_trained, reasons_of, scores_of
from tests.tasks.diagnoses.test_attributes_and_time import stays

pytestmark = pytest.mark.xdist_group("missing inputs")
LEARNS = {"outcome": "back", "epochs": 12, "width": 16, "learning_rate": 0.01, "refit": False}


def hospital():
    rows, rng = stays("age", 700), np.random.default_rng(1)
    return rows.assign(
        band=np.where(rows["age"] > 70, "[70-100)", "[0-70)"),
        change=rng.choice(["Ch", "No"], len(rows)),
        noise=np.where(rng.random(len(rows)) < 0.3, np.nan, rng.normal(size=len(rows))),
        smoker=rng.choice(["Yes", "No"], len(rows)),
        examide="No",
        weight=np.where(rng.random(len(rows)) < 0.9, np.nan, rng.integers(50, 90, len(rows))),
    ).drop(columns=["age", "ward"])


ROWS = hospital()
LATEST = ROWS.index % 3 == 2


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("attributes") / "model"
    return folder, heedful.train("gram", ROWS, settings=LEARNS | {"attributes": "*"}, output=folder)


def scored(model, rows, tmp_path, **options):
    tally = heedful.score(model[0], rows, tmp_path / "out.jsonl", **options)
    return tally, {answer["id"]: answer for answer in lines_of(tmp_path / "out.jsonl")}


def test_a_stay_with_no_codes_yet_is_scored_from_its_attributes(model, tmp_path):
    rows = ROWS.assign(code=ROWS["code"].mask(LATEST))
    rows = rows[LATEST | (rows.index < 900)]
    tally, answers = scored(model, rows, tmp_path, explain="none")
    assert (tally.scored, tally.refused) == (700, 0)
    risks = rows[rows["code"].isna()].assign(risk=[a["predictions"][0]["score"] for a in answers.values()])
    means = risks.groupby("band")["risk"].mean()
    assert means["[70-100)"] > 0.6 > 0.25 > means["[0-70)"]


def test_every_person_gets_a_score_or_an_error(model, tmp_path):
    rows = ROWS[:60].astype({"time": str})
    rows.loc[:2, "time"] = ["2015-01-01", "", "2016-01-01"]
    rows.loc[3, "time"] = "9999-12-31"
    rows.loc[6:8, rows.columns.drop(["patient_id", "time"])] = np.nan
    rows.loc[9:11, rows.columns.drop("patient_id")] = np.nan
    tally, answers = scored(model, rows, tmp_path)
    assert (list(answers), tally.refused) == (list(rows["patient_id"].unique()), 2)
    assert answers["p0"]["error"]["message"].startswith("Row 2 has no usable time")
    assert answers["p2"]["ignored"] == [{"input": "/history/0", "reason": "no usable code or attribute"}]
    assert answers["p3"]["predictions"][0]["evidence"] == []


def test_a_model_without_attributes_says_that_it_passed_over_an_uncoded_stay(tmp_path):
    heedful.train("gram", ROWS[:300], settings={"outcome": "back", "epochs": 1}, output=tmp_path / "m")
    _, answers = scored([tmp_path / "m"], ROWS[:4].assign(code=["I10", "", "", ""]), tmp_path)
    assert [answer["ignored"][0]["input"] for answer in answers.values()] == ["/history/1", "/history/0"]


@pytest.mark.parametrize("name", ["dipole", "gram"])
def test_a_table_with_no_code_column_trains_and_explains(name, tmp_path):
    rows = ROWS.drop(columns="code")
    result = heedful.train(name, rows, settings=LEARNS | {"attributes": "band,change"}, output=tmp_path / "m")
    assert result.metrics["auroc"] > 0.75
    predictor = heedful.load(tmp_path / "m")
    assert predictor.predict(predictor.scorer.example()).ignored == []
    (prediction,) = predictor.predict({"history": [{"attributes": {"band": "[70-100)"}}]}).predictions
    base_rate = predictor.predict({"history": []}).predictions[0].score
    assert prediction.evidence[0].parts[0].effect == pytest.approx(prediction.score - base_rate, abs=1e-4)
    assert scored([tmp_path / "m"], rows, tmp_path, explain="none")[0].scored == 700
    with pytest.raises(UserError, match="no diagnosis to predict"):
        heedful.check(name, rows, settings={"attributes": "band"})


def test_noise_has_no_effect_on_average_and_a_constant_is_dropped_by_name(model, tmp_path):
    assert "Not used, as it is constant in training: examide." in model[1].data.notes
    answers = scored(model, ROWS, tmp_path)[1].values()
    effects = pd.DataFrame([part for a in answers for part in a["predictions"][0]["evidence"][-1]["parts"]])
    assert effects.groupby("id")["effect"].mean()[["change", "noise", "smoker", "weight"]].abs().max() < 0.005
    assert effects.query("id == 'change'").groupby("name")["effect"].mean().prod() < 0
    assert "examide" not in set(effects["id"])


def test_an_absence_that_says_something_is_learnt():
    rows = ROWS.assign(lactate=np.where(ROWS["band"] == "[70-100)", ROWS.index % 7, np.nan))
    result, _ = quickly_trained("gram", rows, **LEARNS, attributes="lactate")
    assert result.metrics["auroc"] > 0.75


def test_values_are_shown_as_written_and_an_unseen_one_costs_nothing(model):
    predictor = heedful.load(model[0])

    def answer(**attributes):
        return predictor.predict({"history": [{"codes": ["I10"], "attributes": attributes}]})

    nodes = [
        node for node in walk(answer(smoker="no", change="CH").predictions[0].evidence) if node.kind == "attribute"
    ]
    assert [title_of(node.id, node.name) for node in nodes] == ["change: Ch", "smoker: No"]
    assert scores_of(answer(smoker=True)) == scores_of(answer(smoker=1)) == scores_of(answer(smoker="Yes"))
    unseen = answer(smoker="Former", examide="Steady", weight="heavy")
    assert (len(reasons_of(unseen)), scores_of(unseen)) == (3, scores_of(answer()))


def test_all_columns_are_the_suitable_ones_and_training_data_is_still_recognised(model):
    rows = ROWS.assign(
        stay=ROWS.index + 10_000, born=ROWS["time"], mrn=ROWS.index // 3 * 7, copy=ROWS["back"], race="x"
    )
    prepared, summary = created("gram", rows, outcome="back", attributes="*,-race,-noise")
    assert prepared.settings.attributes == ("band:category", "change:category", "smoker:category", "weight:number")
    unused = " ".join(note for note in summary.notes if note.startswith("Not used"))
    assert all(f": {name}." in unused for name in ("stay", "born", "mrn", "copy", "examide"))
    assert heedful.evaluate(model[0], ROWS).metrics == pytest.approx(model[1].metrics)


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"band": "70 or more"}, "band"),
        ({"band": ""}, "band"),
        ({"code": "Z99.89"}, "code"),
        ({"time": range(300)}, "time"),
    ],
)
def test_an_input_that_is_nearly_never_usable_stops_score_and_evaluate(model, tmp_path, change, name):
    rows = ROWS[:300].assign(**change)
    for run in (
        lambda **more: scored(model, rows, tmp_path, **more),
        lambda **more: heedful.evaluate(model[0], rows, **more),
    ):
        with pytest.raises(UserError, match=f"{name} in 100% of this data.*allow_missing={name}"):
            run()
        assert not list(tmp_path.glob(".*"))
        run(settings={"allow_missing": name})


def test_unusable_shares_are_reported_beside_trainings(model, tmp_path, capsys):
    rows = ROWS[:300].assign(band=ROWS["band"].mask(LATEST, "other")).drop(columns=["weight", "examide"])
    result = heedful.evaluate(model[0], rows)
    assert dict(result.data.unusable["band"]) == {"here": pytest.approx(1 / 3), "training": 0}
    with open(result.report, encoding="utf-8") as report:  # noqa: PTH123
        assert "<th>band</th><td>33.3%</td><td>0.0%</td>" in report.read()
    capsys.readouterr()
    scored(model, rows, tmp_path)
    assert "Could not use band in 33.3% of this data, and in 0.0% of the training data." in capsys.readouterr().err
    with pytest.raises(UserError, match=r"no column 'band'.*allow_missing"):
        scored(model, rows.drop(columns="band"), tmp_path)


def test_requests_are_counted_too(model, tmp_path):
    request = {
        "history": [{"codes": ["I10"], "attributes": {"band": "old", "change": "Ch", "smoker": "No", "noise": 0}}]
    }
    (tmp_path / "in.jsonl").write_text((json.dumps(request) + "\n") * 20)
    with pytest.raises(UserError, match=r"allow_missing=band\."):
        scored(model, tmp_path / "in.jsonl", tmp_path)


def test_an_attribute_that_gives_away_a_rare_outcome_is_refused_and_chance_is_not():
    rows = ROWS[:300].assign(died=(ROWS.index[:300] % 33 == 2).astype(int))
    with pytest.raises(UserError, match="'discharge' gives the answer away"):
        created(
            "gram",
            rows.assign(discharge=np.where(rows["died"], "Died", "Home")),
            outcome="died",
            attributes="discharge",
        )
    few = rows[:90].assign(
        died=(rows.index[:90] == 2).astype(int), size=lambda rows: 0.5 + rows.index % 50 + 99 * rows["died"]
    )
    created("gram", few, outcome="died", attributes="size")
