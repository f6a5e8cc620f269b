import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import heedful
from heedful.errors import UserError
from heedful.evaluation.calibration import Pairs, Recalibration
from heedful.features.vocabulary import Vocabulary
from heedful.pipelines.calibrate import rows_to_use
from heedful.pipelines.model_on_data import ModelOnData
from heedful.pipelines.registry.references import locate
from heedful.tables.dataset import Source
from heedful.tasks.clicks import sample as clicks
from heedful.tasks.diagnoses import sample
from tests.helpers import lines_of, scores_of
from tests.test_stored_formats import BUNDLES


def elsewhere(n_patients, seed):
    """Another hospital, which records only half of its readmissions."""
    data = sample.generate(n_patients, seed)
    data["outcomes"]["value"] *= np.random.default_rng(seed).random(len(data["outcomes"])) < 0.5
    return data | {"visits": data["visits"].assign(age=60, discharge="home")}


def drawn(rng, n, lines):
    labels, log_odds = rng.integers(len(lines), size=n), rng.normal(-1, 1.5, n)
    truth = rng.random(n) < expit(lines[labels, 0] * log_odds + lines[labels, 1])
    return Pairs(np.arange(n), np.arange(n), labels, expit(log_odds), truth * 1.0)


def test_each_label_gets_its_own_line_and_a_rare_one_stays_near_the_shared():
    lines = np.array([[0.5, -1], [1.2, 0.5], [1, 3]])
    pairs = drawn(np.random.default_rng(0), 90_000, lines)
    found = Recalibration.fit(Vocabulary("abc"), pairs.where((pairs.labels < 2) | (pairs.people < 6))).lines
    assert found[:2] == pytest.approx(lines[:2], abs=0.06)
    assert found[2] == pytest.approx(found[3], abs=0.6)


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_sets_cover_at_least_their_share_even_from_few_people(coverage):
    rng, wrong, shares = np.random.default_rng(0), np.array([[0.5, -1]]), []
    uncalibrated, new = Recalibration(Vocabulary([]), np.array([[1.0, 0]])), drawn(rng, 50_000, wrong)
    for _ in range(400):
        least = uncalibrated.covering(coverage, drawn(rng, 200, wrong)).least_in_set
        shares.append(np.mean(new.risks[new.truth > 0] >= least))
    assert coverage - 0.005 < np.mean(shares) < coverage + 0.03


@pytest.mark.xdist_group("dipole-outcomes")
def test_risks_fit_another_hospital_and_the_highest_are_flagged(trained, run, tmp_path):
    model, new = trained("dipole-outcomes"), elsewhere(600, seed=2)
    (tmp_path / "local").mkdir()
    for name, rows in elsewhere(1500, seed=1).items():
        rows.to_csv(tmp_path / "local" / f"{name}.csv", index=False)
    run("register", model.folder, "--name", "risk")
    result = json.loads(run("calibrate", "risk", "local", "--flag", "10%", "--json").out)
    assert (result["version"], result["champion"]) == (2, 1)
    assert result["risks"][0]["overall"]["points"][0]["rule"] == "Stored threshold"
    before, after = (heedful.evaluate(f"risk/{version}", new).risks[0].overall for version in (1, 2))
    assert before.predicted > 1.6 * before.observed
    assert after.predicted == pytest.approx(after.observed, rel=0.2)
    assert after.auroc.value == pytest.approx(before.auroc.value, abs=1e-3)

    heedful.score("risk/2", new["visits"], tmp_path / "risks.csv", per="visit", explain="none")
    risks = pd.read_csv(tmp_path / "risks.csv")
    assert risks["flag"].equals(risks["score"] >= result["calibration"]["thresholds"]["readmitted"])
    assert risks["flag"].mean() == pytest.approx(0.1, abs=0.025)
    predictor, probe = heedful.load("risk/2"), model.probes[2]
    (prediction,) = predictor.predict(probe).predictions
    (without,) = predictor.predict(probe | {"without": prediction.reasons[0].inputs}).predictions
    assert prediction.score - without.score == pytest.approx(prediction.reasons[0].effect, abs=1e-5)

    heedful.calibrate("risk/2", tmp_path / "local", flag=0.3, promote=True)
    assert heedful.load("risk").scorer.threshold_of("readmitted") == 0.3
    assert scores_of(heedful.load("risk").predict(probe)) == {"readmitted": pytest.approx(prediction.score)}


@pytest.mark.xdist_group("gram")
def test_label_sets_cover_new_patients_diagnoses(trained, tmp_path):
    result = heedful.calibrate(trained("gram").folder, sample.generate(1200, 1), coverage="80%", output=tmp_path / "m")
    assert result.calibration.figures["coverage"].value == pytest.approx(0.8, abs=0.05)
    visits = sample.generate(900, seed=2)["visits"]
    is_last = visits["time"] == visits.groupby("patient_id")["time"].transform("max")
    heedful.score(tmp_path / "m", visits[~is_last], tmp_path / "sets.jsonl", k=1, explain="none")
    sets = {answer["id"]: answer["label_set"] for answer in lines_of(tmp_path / "sets.jsonl")}
    meanings = heedful.load(tmp_path / "m").scorer.task.meanings
    truths = {
        (row.patient_id, meanings.encoder.label_of(meanings.of_code(row.code, row.system).code))
        for row in visits[is_last & visits["patient_id"].isin(sets)].itertuples()
    }
    assert np.mean([label in sets[patient] for patient, label in truths]) == pytest.approx(0.8, abs=0.04)
    assert np.mean(list(map(len, sets.values()))) < 0.6 * len(meanings.encoder.labels)


@pytest.mark.xdist_group("dipole-outcomes")
def test_training_patients_are_left_out_where_enough_others_are_known(trained, monkeypatch):
    monkeypatch.setattr("heedful.pipelines.calibrate.ENOUGH_UNSEEN", 100)
    dipole = trained("dipole-outcomes")
    data = dipole.data | {"visits": pd.concat([dipole.data["visits"], dipole.data["visits"][:1]])}
    served = ModelOnData.read(locate(dipole.folder), Source(data), {}, "cpu")
    earlier, n_tested = served.before_refit(), dipole.result.data.counts["test examples"]
    (judge, _, known), (other_judge, _, every) = (rows_to_use(served, earlier, own) for own in (False, True))
    assert judge is earlier and other_judge is served
    assert 0.95 * n_tested < len(known) <= n_tested < len(every) / 5


def test_a_click_model_of_an_earlier_format_is_calibrated_and_stays_private(tmp_path):
    old, later = BUNDLES / "format-2" / "dkn", clicks.generate(seed=1)
    later["impressions"]["time"] = later["impressions"]["time"].str.replace("2024", "2026")
    result = heedful.calibrate(old, later, flag="20%", output=tmp_path)
    assert result.calibration.figures["flagged"].value == pytest.approx(0.2, abs=0.06)
    before, after = (heedful.load(folder).predict(clicks.REQUEST) for folder in (old, tmp_path))
    assert list(scores_of(before)) == list(scores_of(after))
    assert scores_of(before) != pytest.approx(scores_of(after), abs=1e-3)
    assert {type(prediction.flag) for prediction in after.predictions} == {bool}
    assert (tmp_path / "store.users.parquet").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("gram", {"flag": "10"}, "--flag takes a share"),
        ("gram", {"coverage": "100%"}, "--coverage takes a share"),
        ("gram", {}, "needs 11 people"),
        ("acf", {}, "not probabilities"),
    ],
)
def test_what_cannot_be_calibrated(model, options, message):
    data = sample.generate(12)["visits"].assign(user_id="a", item_id="b")
    with pytest.raises(UserError, match=message):
        heedful.calibrate(BUNDLES / "format-2" / model, data, **options)
