"""SQLite, and a real PostgreSQL on loopback."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy as sa

import heedful
from heedful.errors import UserError
from heedful.pipelines.batch import outputs
from heedful.tables.databases import Database
from heedful.tables.reader import read_chunks
from heedful.tables.table import TableSpec
from heedful.tasks.diagnoses import sample
from tests.service.servers import free_port
from tests.tasks.diagnoses import test_hospital_formats as formats
from tests.test_stored_formats import BUNDLES

pytestmark = pytest.mark.xdist_group("databases")
PASSWORD = "s3cret-of-the-ward"
GRAM, DATA = BUNDLES / "format-2" / "gram", sample.generate(120)
QUICK = ["--set", "epochs=1", "--set", "width=8", "--set", "labels=outcomes"]


@pytest.fixture(scope="module")
def postgres():
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb and not os.environ.get("CI"):
        pytest.skip("needs PostgreSQL's initdb")
    user, port = "postgres" if os.geteuid() == 0 else None, free_port()  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:

        def call(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, capture_output=True)

        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(PASSWORD)
        call("initdb", "-U", "analyst", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync")
        call("pg_ctl", "start", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k '' -F")
        try:
            yield f"postgresql://analyst:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            call("pg_ctl", "stop", "-m", "immediate")


def execute(url, *statements):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    """With dates as dates and flags as booleans, and a table that is named in capitals."""
    url = f"sqlite:///{tmp_path}/ehr.db" if request.param == "sqlite" else request.getfixturevalue("postgres")
    if request.param == "postgres":
        execute(url, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    DATA["visits"].assign(time=lambda rows: pd.to_datetime(rows["time"]).dt.date).to_sql("visits", url, index=False)
    DATA["outcomes"].astype({"value": bool}).to_sql("OUTCOMES", url, index=False)
    return url


def written(url, name="predictions"):
    return pd.read_sql(f"SELECT * FROM {name}", url)


def test_every_command_reads_a_database_and_no_password_is_kept(url, run, home):
    tables = {name: DATA[name] for name in ("visits", "outcomes")}
    expected = heedful.train("gram", tables, settings={"epochs": 1, "width": 8, "labels": "outcomes"})
    said = [
        trained := run("train", "gram", url, "--json", "--promote-if-better", *QUICK),
        run("check", "gram", url, *QUICK),
        evaluated := run("evaluate", "gram/2", url, "--json"),
        run("compare", "gram/1", "gram/2", url, "--unseen", status=2),
        run("explain", "gram", "--global", url, "--sample", 20),
        run("score", "gram", url, "--output", url),
    ]
    assert json.loads(trained.out)["metrics"] == json.loads(evaluated.out)["metrics"] == expected.metrics
    assert PASSWORD not in str(said)
    assert not any(PASSWORD.encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())


def test_a_query_is_scored_into_a_table_as_a_file_would_be(url, run, tmp_path):
    query = "visits=select patient_id, time, code, system FROM visits WHERE patient_id LIKE '%1' AND code <> ':a';"
    run("score", GRAM, url, "--table", query, "--output", url, "--output-table", "calls", "--top", 5)
    heedful.score(GRAM, DATA["visits"].query("patient_id.str.endswith('1')"), tmp_path / "calls.parquet", top=5)
    columns = ["id", "time", "score", "reason_1"]
    assert written(url, "calls")[columns].equals(pd.read_parquet(tmp_path / "calls.parquet")[columns])


@pytest.mark.parametrize("explain", ["none", "reasons"])
def test_a_table_is_replaced_whole_or_not_at_all(url, monkeypatch, explain, home):
    heedful.score(GRAM, url, url, k=1, explain="none")
    before, streams_in = written(url), outputs.streams_in

    def cut_short(path):
        yield from streams_in(path)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(outputs, "streams_in", cut_short)
        heedful.score(GRAM, url, url, k=2, explain=explain)
    assert (written(url).equals(before), list(home.glob("jobs/*/"))) == (True, [])
    execute(url, "DELETE FROM visits WHERE patient_id > 'synthetic-00009'")
    heedful.score(GRAM, url, url, k=2, explain=explain)
    assert len(written(url)) == 20
    with pytest.raises(UserError, match="did not write the table Visits"):
        heedful.score(GRAM, url, url, output_table="Visits")


def test_rows_come_a_chunk_at_a_time_and_nothing_is_changed(url, monkeypatch):
    monkeypatch.setattr("heedful.tables.databases.CHUNK_ROWS", 100)
    endless = "WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n) SELECT id FROM n"
    chunks = read_chunks(Database.at(url).query("ids", endless), TableSpec("ids", ("id",)))
    assert [next(chunks)["id"].iloc[-1] for _ in range(2)] == ["100", "200"]
    chunks.close()
    with pytest.raises(UserError):
        heedful.check("gram", url, tables={"visits": "WITH t AS (SELECT 1) DELETE FROM visits"})
    assert len(written(url, "visits")) == len(DATA["visits"])


@pytest.mark.parametrize("layout", ["mimic", "omop"])
def test_a_published_layout_is_read_from_a_database(url, tmp_path, layout):
    (folder := tmp_path / layout).mkdir()
    _, settings = getattr(formats, layout)(folder)
    execute(url, "DROP TABLE visits")
    for file in folder.rglob("*.csv*"):
        pd.read_csv(
            file, dtype=str, sep=r"[,\t]" if file.stem.lower().startswith("concept") else ",", engine="python"
        ).to_sql(file.name.partition(".")[0].lower(), url, index=False)
    ours, theirs = (formats.read(place, layout, labels="readmission", **settings) for place in (url, folder))
    assert formats.codes_of(ours[0]) == formats.codes_of(theirs[0])
    assert formats.outcomes_of(ours[0], ours[2]) == formats.outcomes_of(theirs[0], theirs[2])


def test_mistakes_are_named_without_the_password(postgres, run, tmp_path):
    closed = f"postgresql://analyst:{PASSWORD}@127.0.0.1:{free_port()}/ehr"
    casting = "visits=SELECT CAST(note AS integer) AS patient_id FROM (VALUES ('Mrs Private')) AS t(note)"
    for arguments, message in [
        ([postgres.replace(PASSWORD, PASSWORD + "x")], "password authentication failed"),
        ([closed], "Cannot use the postgresql database ehr"),
        ([closed.replace(PASSWORD, f"a@{PASSWORD}")], "write @ as %40"),
        ([closed.replace("://", ":/")], "no file or folder"),
        ([closed.replace("postgresql", "nothing")], "Can't load plugin"),
        ([postgres.replace("postgresql", "postgres"), "--table", "visits=SELECT 'Private"], "unterminated"),
        (["sqlite:///:memory:"], "must name a file"),
        ([postgres, "--table", "visits=stays"], "There is no table stays"),
        ([postgres, "--table", "visits=SELECT nothing"], "does not exist"),
        ([postgres, "--table", casting], "InvalidTextRepresentation"),
        ([postgres, "--format", "meds"], "reads files"),
        ([postgres, closed], "extra argument"),
        ([f"sqlite:///{tmp_path}/absent.db"], "no SQLite file"),
    ]:
        error = run("check", "gram", *arguments, status=2).err
        assert (message in " ".join(error.split()), PASSWORD in error, "Private" in error) == (True, False, False), (
            error
        )
    assert not (tmp_path / "absent.db").exists()
