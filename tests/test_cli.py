import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import heedful
from heedful.tasks.diagnoses import sample
from tests.helpers import scores_of

pytestmark = pytest.mark.xdist_group("gram")
QUICK = ["--set", "epochs=1", "--set", "width=8"]


@pytest.fixture
def visits(tmp_path):
    sample.generate(60)["visits"].to_csv(tmp_path / "visits.csv", index=False)
    return tmp_path / "visits.csv"


def test_from_a_table_to_versions_and_champions(run, visits, home, tmp_path, monkeypatch):
    import mlflow

    (tmp_path / "settings.yaml").write_text("epochs: 9\nwindow: 7\n")
    trained = run("train", "gram", visits, "--json", "--config", "settings.yaml", *QUICK)
    first = json.loads(trained.out)
    assert (first["name"], first["version"], first["champion"]) == ("gram", 1, 1)
    assert first["metrics"].keys() == first["baselines"]["most_frequent"].keys()

    client = mlflow.MlflowClient(heedful.tracking_uri())
    logged = client.get_run(first["run_id"]).data
    assert (logged.params["epochs"], logged.params["window"], logged.params["labels"]) == ("1", "7", "ccs")
    assert logged.metrics["recall_at_20"] == first["metrics"]["recall_at_20"]
    assert [point.step for point in client.get_metric_history(first["run_id"], "validation_loss")] == [1]
    assert len(logged.tags["heedful.data_digest"]) == 64
    assert logged.metrics["faithfulness/raised_share"] == first["faithfulness"]["raised_share"]
    evaluated = run("evaluate", "gram", visits, "--json")
    for result, messages in ((first, trained.err), (json.loads(evaluated.out), evaluated.err)):
        assert "report.html" in [artifact.path for artifact in client.list_artifacts(result["run_id"])]
        assert Path(result["report"]).as_uri() in messages
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert b"synthetic-0" not in stored + trained.err.encode()

    run("train", "gram", visits, "--seed", 1, "--output", "second", *QUICK)
    assert "Version 1 stays the champion" in run("register", "second").out
    assert [heedful.load(name).model.version for name in ("gram", "gram/2", "gram@champion")] == [1, 2, 1]
    assert "has no version 5" in run("promote", "gram", 5, status=2).err
    assert "starts with ./" in run("explain", "second", "{}", status=2).err
    run("promote", "gram", 2)
    assert [(v["version"], v["aliases"]) for v in json.loads(run("models", "--json").out)] == [
        (1, []),
        (2, ["champion"]),
    ]

    assert "Version 1 is the champion" in run("rollback", "gram").out
    assert "no champion before version 1" in run("rollback", "gram", status=2).err
    run("promote", "gram", 2)

    expected = scores_of(heedful.load("./second").predict(sample.REQUEST))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", heedful.tracking_uri())
    (response,) = mlflow.pyfunc.load_model("models:/gram@champion").predict([sample.REQUEST])
    assert {p["label"]: p["score"] for p in response["predictions"]} == pytest.approx(expected)

    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    monkeypatch.setenv("HEEDFUL_HOME", str(shutil.move(home, tmp_path / "moved")))
    assert scores_of(heedful.load("gram").predict(sample.REQUEST)) == expected
    run("register", "second", "--promote")
    assert heedful.load("gram").model.version == 3
    assert not home.exists()


def test_evaluate_measures_new_data_whole_and_training_data_on_its_test_part(run, trained, visits):
    gram = trained("gram")
    assert heedful.evaluate(gram.folder, gram.data).metrics == pytest.approx(gram.result.metrics)
    sample.generate(200, seed=1)["visits"].to_csv(visits, index=False)
    result = json.loads(run("evaluate", gram.folder, visits, "--json").out)
    assert result["data"]["counts"]["examples"] == result["data"]["counts"]["visits"] - 200
    assert result["baselines"]["logistic_regression"]["ndcg_at_10"] > result["baselines"]["most_frequent"]["ndcg_at_10"]


def test_score_keeps_order_and_reports_bad_lines(run, trained, tmp_path):
    lines = [json.dumps(sample.REQUEST), "", '{"id": "bad", "history": 1}', "{broken", '{"id": "007", "history": []}']
    (tmp_path / "in.jsonl").write_text("\r\n".join(lines), encoding="utf-16")
    run("score", trained("gram").folder, "in.jsonl", "--output", "out.jsonl", "--k", 1, status=1)
    first, bad, broken, last = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert (len(first["predictions"]), len(last["predictions"]), last["id"]) == (3, 1, "007")
    assert (bad["id"], bad["error"]["field"], broken["id"]) == ("bad", "/history", None)


def test_a_failed_job_leaves_no_output(run, trained, tmp_path, monkeypatch):
    (tmp_path / "in.jsonl").write_text(json.dumps(sample.REQUEST))
    monkeypatch.setattr("heedful.tasks.diagnoses.gram.GramModel.score_every_label", lambda *_: np.full((1, 99), np.nan))
    with pytest.raises(FloatingPointError):
        run("score", trained("gram").folder, "in.jsonl", "--output", "out.jsonl")
    assert not list(tmp_path.glob("*out*"))


def test_explain_shows_codes_and_ancestors_by_name(run, trained):
    shown = run("explain", trained("gram").folder, json.dumps(sample.REQUEST)).out
    assert "Subendocardial infarction" in shown
    assert "ancestor CCS:100 Acute myocardial infarction" in shown


def test_sample_is_called_synthetic_and_overwrites_nothing_else(run, tmp_path):
    run("sample", "mine")
    assert "on synthetic data" in run("train", "dipole", "mine/diagnoses", "--output", "bundle", *QUICK).out
    (tmp_path / "mine/diagnoses/SYNTHETIC.md").unlink()
    assert "not Heedful's sample" in run("sample", "mine", status=2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train grm visits.csv", "Did you mean 'gram'"),
        ("train gram missing.csv", "no file or folder missing.csv"),
        ("train gram visits.csv --set epoch=2", "Did you mean 'epochs'"),
        ("train gram visits.csv --set epochs=many", "epochs=many is not valid"),
        ("train gram visits.csv --set epochs", "KEY=VALUE"),
        ("train gram visits.csv --name a/b", "cannot name a model"),
        ("train gram visits.csv --column code=time", "'code' is not an ICD-10"),
        ("train gram visits.csv --config visits.csv", "must hold settings"),
        ("register .", "not a bundle"),
        ("explain gram {}", "No model has been trained"),
        ("score gram visits.csv --output out.xlsx", ".parquet or .csv"),
        ("score gram visits.csv --output out.csv --workers 2 --scheduler x", "not both"),
        ("serve --host 0.0.0.0", "HEEDFUL_API_KEY"),
    ],
)
def test_a_mistake_gets_a_message_and_registers_nothing(run, visits, home, arguments, message):
    assert message in run(*arguments.split(), status=2).err
    assert not home.exists()


def test_help_imports_nothing_heavy():
    script = "import sys, heedful.cli; print({'torch', 'pandas', 'mlflow', 'bentoml'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


def test_usage_data_is_off_outside_tests_too(tmp_path):
    script = """
import heedful.pipelines.registry.store, heedful.service.app
from bentoml._internal.utils.analytics.usage_stats import do_not_track
from mlflow.telemetry import get_telemetry_client
print(do_not_track(), get_telemetry_client())
"""
    clean = subprocess.run([sys.executable, "-c", script], env={"HOME": str(tmp_path)}, capture_output=True, text=True)
    assert clean.stdout == "True None\n", clean.stderr


def test_explain_writes_a_page_tabulates_mean_effects_and_exports_embeddings(run, trained, visits, tmp_path):
    gram = trained("gram")
    run("explain", gram.folder, json.dumps(sample.REQUEST), "--html", "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "Subendocardial infarction" in page
    assert "chance" in page

    gram.data["visits"].to_csv(visits, index=False)
    rows = json.loads(run("explain", gram.folder, "--global", visits, "--sample", 200, "--export", "out", "--json").out)
    leader = next(row for row in rows if row["label"] == "CCS:108")
    assert leader["input"].startswith(("ICD9:410", "ICD10:I21"))
    assert leader["mean_effect"] > 0.2
    weights, codes = (
        pd.read_parquet(tmp_path / "out" / f"{n}.parquet") for n in ("ancestor_weights", "code_embeddings")
    )
    assert weights.groupby("code")["attention"].sum().to_numpy() == pytest.approx(1, abs=1e-5)
    assert codes.set_index("code")["embedding"]["ICD9:428.0"].shape == (32,)


def test_the_report_has_the_clinical_figures_and_no_patient(trained):
    gram = trained("gram")
    report = Path(gram.result.report).read_text(encoding="utf-8")
    for expected in (
        "not a validated medical device",
        "Decision curve",
        "calibration slope",
        "By sex",
        "Validation loss",
    ):
        assert expected in report
    assert not any(value in report for value in {*gram.data["visits"]["patient_id"], *gram.data["visits"]["time"]})


def test_check_shows_what_training_prints_and_writes_nothing(run, tmp_path, home):
    tables = sample.generate(60)
    with pd.ExcelWriter(tmp_path / "export.xlsx") as book:
        tables["visits"].rename(columns={"patient_id": "MRN"}).to_excel(book, sheet_name="Visits", index=False)
        tables["outcomes"].to_excel(book, sheet_name="Outcomes", index=False)
    assert "Perhaps you need --column patient_id=MRN" in run("check", "gram", "export.xlsx", status=2).err
    options = ["gram", "export.xlsx", "--column", "patient_id=MRN", "--set", "labels=outcomes"]
    *summary, period, verdict = run("check", *options).out.splitlines()
    assert (tables["visits"]["time"].min() in period, verdict, home.exists()) == (
        True,
        "This data can train gram.",
        False,
    )
    assert all(part in "".join(summary) for part in ("patient_id=MRN", "60 patients", "ICD10 (", "ontology places"))
    assert run("train", *options, *QUICK, "--output", "bundle").err.splitlines()[: len(summary)] == summary


def test_a_column_or_table_that_is_named_twice_is_refused(run):
    twice = run("check", "gram", "visits.csv", "--column", "code=dx1", "--column", "code=dx2", status=2)
    assert "--column names 'code' twice" in twice.err and "--column code=A,B" in twice.err
    assert "twice" in run("check", "acf", "in.csv", "--table", "items=a.csv", "--table", "items=b.csv", status=2).err
