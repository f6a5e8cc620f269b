import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import heedful
from heedful.errors import UserError
from heedful.evaluation.head_to_head import HeadToHead, Paired
from heedful.pipelines.registry.store import Store
from heedful.tasks.clicks import sample as clicks
from heedful.tasks.diagnoses import sample as diagnoses
from heedful.tasks.ratings import sample as ratings
from heedful.tasks.recommendations import sample as shop
from tests.helpers import QUICK
from tests.test_stored_formats import BUNDLES

OUTCOMES = QUICK | {"labels": "outcomes"}
BY_COLUMN = {"split": "column:fold"}
PATIENTS = diagnoses.generate(400)


def with_folds(data, folds):
    name, rows = next(iter(data.items()))
    return data | {name: rows.assign(fold=folds(rows))}


def last_of_each_user(rows):
    return np.where(rows["time"] == rows.groupby("user_id")["time"].transform("max"), "Test", "train")


def test_a_column_splits_patients_and_the_predictions_give_the_metric(tmp_path):
    data = with_folds(PATIENTS, lambda rows: rows["patient_id"].str[-1].map({"0": "test", "1": "val"}).fillna("train"))
    settings, file = OUTCOMES | BY_COLUMN | {"attributes": "*"}, tmp_path / "test.csv"
    result = heedful.train("gram", data, settings=settings, output=tmp_path / "m", predictions=file)
    rows, outcomes = pd.read_csv(file), data["outcomes"][data["outcomes"]["patient_id"].str.endswith("0")]
    assert rows[["id", "time", "label", "truth"]].to_numpy().tolist() == outcomes.to_numpy().tolist()
    assert roc_auc_score(rows["truth"], rows["score"]) == pytest.approx(result.metrics["auroc"])
    assert (heedful.load(tmp_path / "m").scorer.settings.attributes, file.stat().st_mode & 0o777) == ((), 0o600)
    assert heedful.evaluate(tmp_path / "m", data, predictions=tmp_path / "again.parquet").metrics == result.metrics
    assert pd.read_parquet(tmp_path / "again.parquet")["score"].tolist() == pytest.approx(rows["score"].tolist())


@pytest.mark.parametrize(
    ("model", "data", "folds"),
    [
        ("sasrec", shop.generate(60), last_of_each_user),
        ("dattn", ratings.generate(60), last_of_each_user),
        ("dkn", clicks.generate(30), lambda rows: np.where(rows["time"] > "2024-02-04", "Test", "train")),
    ],
)
def test_a_column_splits_a_recommenders_rows(model, data, folds, tmp_path):
    data, settings = with_folds(data, folds), QUICK | BY_COLUMN | {"refit": False}
    result = heedful.train(model, data, settings=settings, output=tmp_path / "m", predictions=tmp_path / "test.csv")
    rows, given = pd.read_csv(tmp_path / "test.csv"), next(iter(data.values())).query("fold == 'Test'")
    answers = rows[rows["truth"] > 0] if model == "sasrec" else rows
    assert set(zip(answers["id"], answers["label"], strict=True)) <= set(
        zip(given["user_id"], given["item_id"], strict=True)
    )
    assert len(answers) > 0.9 * len(given)
    if model == "dattn":
        assert ((rows["truth"] - rows["score"]) ** 2).mean() == pytest.approx(result.metrics["mse"])


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        ("gram", PATIENTS, "differs from that patient's other rows"),
        ("acf", shop.generate(60), "would give away"),
        ("dkn", clicks.generate(30), "must follow the time"),
    ],
)
def test_a_split_that_gives_answers_away_is_refused(model, data, message):
    with pytest.raises(UserError, match=message):
        heedful.check(model, with_folds(data, lambda rows: np.resize(["train", "test"], len(rows))), settings=BY_COLUMN)
    with pytest.raises(UserError, match="must be train, validation or test"):
        heedful.check(model, with_folds(data, lambda rows: 3), settings=BY_COLUMN)
    with pytest.raises(UserError, match="no column 'fold'"):
        heedful.check(model, data, settings=BY_COLUMN)


def test_a_url_is_no_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="cannot be a URL"):
        heedful.train("gram", PATIENTS, output="postgresql://analyst:secret@127.0.0.1/ehr")


def test_predictions_replace_no_other_file(tmp_path):
    PATIENTS["visits"].to_csv(tmp_path / "visits.csv", index=False)
    with pytest.raises(UserError, match="is not replaced"):
        heedful.train("gram", tmp_path, predictions=tmp_path / "visits.csv")


@pytest.mark.parametrize("split", ["patient", "time"])
def test_diagnosis_models_are_compared_on_what_both_held_out(split, tmp_path):
    data, tested = diagnoses.generate(900), []
    fewer = {name: rows[rows["patient_id"] < "synthetic-00600"] for name, rows in data.items()}
    for name, own, share in (("a", data, 0.3), ("b", fewer, 0.15)):
        settings = OUTCOMES | {"split": split, "test_share": share}
        heedful.train("gram", own, settings=settings, output=tmp_path / name, predictions=tmp_path / f"{name}.csv")
        tested.append(pd.read_csv(tmp_path / f"{name}.csv").set_index(["id", "time"]))
    found = heedful.compare(tmp_path / "a", tmp_path / "b", fewer)
    common = tested[0].join(tested[1], how="inner", rsuffix="_b")
    assert 0.7 * len(common) < found.examples <= len(common)
    if split == "patient":
        expected = [roc_auc_score(common["truth"], common[column]) for column in ("score", "score_b")]
        assert [found.metrics["auroc"].a, found.metrics["auroc"].b] == pytest.approx(expected)
        assert found.examples < heedful.compare(tmp_path / "a", tmp_path / "b", data).examples < len(tested[0])


def test_models_that_do_not_know_their_rows_or_answer_other_questions(tmp_path):
    gram, dipole, acf = (BUNDLES / "format-1" / model for model in ("gram", "dipole", "acf"))
    data = diagnoses.generate(100, seed=5)
    with pytest.raises(UserError, match=r"No rows are known.*--unseen"):
        heedful.compare(gram, dipole, data)
    assert heedful.compare(gram, dipole, data, unseen=True).people > 70
    heedful.train("gram", PATIENTS, settings=QUICK | {"labels": "category"}, output=tmp_path)
    with pytest.raises(UserError, match="do not predict the same thing"):
        heedful.compare(gram, tmp_path, data, unseen=True)
    with pytest.raises(UserError, match="different tasks"):
        heedful.compare(gram, acf, data)


def test_a_worse_model_never_becomes_the_champion_and_can_be_deleted(run, tmp_path, home):
    rows = shop.generate()["interactions"]
    rows[rows["time"] < "2024-07-12"].to_csv(tmp_path / "yesterday.csv", index=False)
    rows.to_csv(tmp_path / "today.csv", index=False)

    def nightly(file, *settings):
        options = [part for setting in ("width=16", *settings) for part in ("--set", setting)]
        return json.loads(run("train", "acf", file, "--promote-if-better", "--json", *options).out)

    first, bad = (
        nightly("yesterday.csv", "epochs=3"),
        nightly("today.csv", "epochs=1", "learning_rate=0.00001", "links=false"),
    )
    assert (first["champion"], first["promotion"]["why"]) == (1, "There was no champion.")
    assert (bad["version"], bad["champion"], bad["promotion"]["promoted"]) == (2, 1, False)
    assert "acf/2 is worse than acf/1 on nDCG in the top 20" in bad["promotion"]["why"]
    good = nightly("today.csv")
    assert (good["champion"], "before the refit" in good["promotion"]["why"]) == (3, True)
    assert good["promotion"]["comparison"]["metrics"]["ndcg_at_20"]["a"] == pytest.approx(good["metrics"]["ndcg_at_20"])

    assert "is the champion" in run("delete", "acf/3", status=2).err
    assert "as in gram/3" in run("delete", "acf", status=2).err
    folder = Store().locate("acf", 1).folder
    run("delete", "acf/1")
    assert ([version.version for version in Store().versions()], folder.exists()) == ([2, 3], False)
    assert "had no champion before" in run("rollback", "acf", status=2).err


def test_no_promotion_without_fair_rows_or_at_the_cost_of_calibration(run):
    run("register", BUNDLES / "format-1" / "gram")
    result = heedful.train("gram", PATIENTS, settings=QUICK, promote_if_better=True)
    assert (result.champion, "could not be compared" in result.promotion.why) == (1, True)
    heedful.calibrate("gram/2", diagnoses.generate(200, seed=1), promote=True)
    result = heedful.train("gram", PATIENTS, settings=QUICK | {"epochs": 6}, promote_if_better=True)
    assert (result.champion, result.promotion.comparison.is_no_worse) == (3, True)
    assert "heedful calibrate gram/4" in result.promotion.why


@pytest.mark.parametrize(
    ("gain", "high", "is_no_worse"), [(0.01, 0.1, True), (-0.01, 0.1, True), (-0.01, -0.001, False), (-0.2, 0.1, False)]
)
def test_only_a_small_loss_that_may_be_chance_is_forgiven(gain, high, is_no_worse):
    paired = Paired(a=0.5 + gain, b=0.5, gain=gain, low=-1, high=high)
    found = HeadToHead(a="a", b="b", headline="m", metrics={"m": paired}, people=30, examples=30, verdict="")
    assert found.is_no_worse == is_no_worse
