"""What holds people's data is not overwritten, published, left readable or left behind."""

import json
import re
import shutil
import stat
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import heedful
from heedful.bundle import read_bundle
from heedful.errors import UserError
from heedful.tasks.diagnoses import sample
from tests.helpers import QUICK, created
from tests.test_stored_formats import BUNDLES

GRAM, ACF = (BUNDLES / "format-2" / name for name in ("gram", "acf"))


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def stored_text(folder):
    tables = (pd.read_parquet(path).to_csv() for path in folder.glob("*.parquet") if path.stem != "encoders.icd")
    return "".join([*tables, *(path.read_text() for path in (*folder.glob("*.json"), folder / "report.html"))])


@pytest.mark.parametrize(
    ("command", "victim"),
    [
        (("score", ACF, "data", "--output"), "data/items.csv"),
        (("score", ACF, "ml", "--format", "movielens", "--output"), "ml/ratings.csv"),
        (("score", GRAM, "r.jsonl", "--output"), "link.jsonl"),
        (("score", "./model", "r.jsonl", "--output"), "model/labels.parquet"),
        (("explain", GRAM, "r.jsonl", "--html"), "r.jsonl"),
        (("explain", "./model", "r.jsonl", "--html"), "model/manifest.json"),
    ],
)
def test_no_command_writes_over_what_it_reads(run, tmp_path, command, victim):
    files = {
        "data/interactions.csv": "user_id,item_id\nu,i\n",
        "data/items.csv": "item_id,title\ni,Title\n",
        "ml/ratings.csv": "userId,movieId,rating,timestamp\n1,1,5,1000000000\n",
        "r.jsonl": json.dumps(sample.REQUEST),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "link.jsonl").symlink_to(tmp_path / "r.jsonl")
    shutil.copytree(GRAM, tmp_path / "model")
    before = (tmp_path / victim).read_bytes()
    assert "Name another output file" in run(*command, victim, status=2).err
    assert (tmp_path / victim).read_bytes() == before


def test_a_new_output_is_private_and_one_that_is_replaced_keeps_its_mode(run, tmp_path):
    (tmp_path / "r.jsonl").write_text(json.dumps(sample.REQUEST))
    for command in (("score", GRAM, "r.jsonl", "--output", "o.csv"), ("explain", GRAM, "r.jsonl", "--html", "o.html")):
        run(*command)
        output = tmp_path / command[-1]
        assert mode_of(output) == 0o600
        output.chmod(0o640)
        run(*command)
        assert mode_of(output) == 0o640


def test_a_page_is_written_through_a_link(run, tmp_path):
    (tmp_path / "link.html").symlink_to(tmp_path / "page.html")
    run("explain", GRAM, json.dumps(sample.REQUEST), "--html", "link.html")
    assert ((tmp_path / "link.html").is_symlink(), (tmp_path / "page.html").exists()) == (True, True)


def test_nothing_that_few_patients_have_is_stored(tmp_path):
    visits = sample.generate(80)["visits"].assign(viral_load=np.nan)
    for patient, value in zip(visits["patient_id"].unique(), [48213.7, 91377.3, 60551.9] * 2, strict=False):
        visits.loc[visits["patient_id"] == patient, "viral_load"] = value
    notes = visits.drop_duplicates(["patient_id", "time"]).assign(code=lambda v: "see " + v["patient_id"], system="own")
    notes = pd.concat([notes, notes[:20].assign(system="atc"), notes.assign(code="C09AA05", system="atc")])
    settings = QUICK | {"attributes": "viral_load", "labels": "code"}
    heedful.train("gram", pd.concat([visits, notes]), settings=settings, output=tmp_path / "bundle")
    published = stored_text(tmp_path / "bundle") + json.dumps(heedful.load(tmp_path / "bundle").scorer.example())
    assert not re.search(r"(?<!\d)(48213|91377|60551)|synthetic-0", published.lower())


def test_labels_that_few_patients_have_share_one_stored_count(tmp_path):
    visits = sample.generate(80)["visits"]
    lasts = visits.sort_values("time").drop_duplicates("patient_id", keep="last").sort_values("patient_id")
    rare = np.repeat(["A00.0", "A01.00", "A02.0", "A03.0", "A04.0"], [1, 2, 3, 4, 4])
    data = pd.concat([visits, lasts[: len(rare)].assign(code=rare, system="icd10")])
    heedful.train("dipole", data, settings=QUICK | {"labels": "code"}, output=tmp_path / "bundle")
    contents = read_bundle(tmp_path / "bundle").contents
    is_rare = contents.encoders.tables["labels"]["id"].str.startswith("ICD10:A0").to_numpy()
    assert is_rare.sum() > 2
    assert [
        len(np.unique(contents.store.arrays[name][..., is_rare])) for name in ("counts", "rates_by_visit_count")
    ] == [
        1,
        1,
    ]


@pytest.mark.parametrize(("table", "column"), [("outcomes", "outcome"), ("visits", "system")])
def test_ids_in_a_column_of_names_are_refused_and_not_quoted(table, column):
    data = sample.generate(80)
    data[table][column] = data[table]["patient_id"]
    with pytest.raises(UserError, match="--column") as refusal:
        created("gram", data, labels="outcomes")
    assert "synthetic-0" not in str(refusal.value).lower()


def test_a_home_that_already_exists_becomes_private_once(run, home):
    home.mkdir(0o755)
    run("register", ACF)
    assert (mode_of(home), (home / ".gitignore").read_text()) == (0o700, "*\n")
    home.chmod(0o750)
    run("register", ACF)
    assert mode_of(home) == 0o750


def test_in_a_home_that_holds_other_things_only_our_folders_change(run, home):
    home.mkdir(0o755)
    (home / "notes.txt").touch()
    run("register", ACF)
    assert (mode_of(home), (home / ".gitignore").exists()) == (0o755, False)
    assert (mode_of(home / "artifacts"), (home / "artifacts" / ".gitignore").read_text()) == (0o700, "*\n")


@pytest.mark.xdist_group("acf")
def test_a_recommenders_bundle_is_readable_by_its_owner_alone(trained):
    assert {mode_of(path) for path in trained("acf").folder.iterdir() if path.suffix != ".html"} == {0o600}


def test_what_a_killed_registration_leaves_is_in_the_home_and_is_cleared(run, home, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    script = (
        "import os, heedful.cli, mlflow; mlflow.MlflowClient.log_artifacts = lambda *_: os._exit(9); heedful.cli.main()"
    )
    assert subprocess.run([sys.executable, "-c", script, "register", ACF]).returncode == 9
    assert (list(temporary.rglob("*.parquet")), bool(list(home.rglob("users.parquet")))) == ([], True)
    run("models")
    assert not list(home.rglob("users.parquet"))
