"""The demo, from an installed copy in an empty folder."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from heedful.pipelines.demo import demo_models
from heedful.tasks.registry import models
from tests.service.servers import running

PROJECT = Path(__file__).parents[2]


def installed(tmp_path):
    """Installs the working tree from git and from a wheel, which must give the same files."""
    source, pip = tmp_path / "source", [sys.executable, "-m", "pip", "--quiet"]
    shutil.copytree(
        PROJECT / "heedful", source / "heedful", symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md", "bentofile.yaml", ".gitignore"):
        shutil.copy(PROJECT / name, source)
    for step in ("init -q", "add .", "-c user.name=test -c user.email=test@localhost commit -q -m test"):
        subprocess.run(["git", *step.split()], cwd=source, check=True)
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source], check=True)
    for folder, origin in (("wheel", next(tmp_path.glob("*.whl"))), ("git", f"git+{source.as_uri()}")):
        subprocess.run(
            [*pip, "install", "--no-deps", "--no-compile", "--target", tmp_path / folder, origin], check=True
        )
    assert contents_of(tmp_path / "wheel") == contents_of(tmp_path / "git") == contents_of(source)
    return str(tmp_path / "wheel")


def contents_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in (folder / "heedful").rglob("*") if path.is_file()}


def test_the_demo_prints_requests_that_work_and_mlflow_shows_its_runs(tmp_path):
    environment = {"PYTHONPATH": installed(tmp_path), "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": ""}
    with running(tmp_path / "empty", "demo", **environment) as (client, log):
        assert list((tmp_path / "wheel/heedful/service/__pycache__").glob("app.*.pyc"))  # so this copy is what serves
        commands = [shlex.split(line) for line in log.read_text().splitlines() if line.startswith("curl ")]
        assert len(commands) == len(demo_models(every=False)) < len(demo_models(every=True)) == len(models())
        for command in commands:
            assert client.post(command[2], content=command[-1]).json()["predictions"][0]["evidence"]
        served = client.get("/v1/models").json()["models"]
        assert {(model["model"], model["synthetic"]) for model in served} == {
            (name, True) for name in demo_models(every=False)
        }
        assert client.post("/v1/diagnoses", json={"history": []}).json()["error"]["field"] == "/model"
        assert "<script>" in client.get("/").text
    with running(tmp_path / "empty", "ui", probe="/health") as (client, _):
        listed = client.get("/api/2.0/mlflow/registered-models/search").json()["registered_models"]
        assert len(listed) == len(commands)
