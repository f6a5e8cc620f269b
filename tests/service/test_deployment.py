import json
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

import heedful
from heedful.pipelines.registry.references import chosen_models, locate
from heedful.service.follower import Follower
from heedful.service.served import ServedModels
from heedful.tasks.diagnoses.sample import REQUEST
from tests.helpers import nearly
from tests.service.servers import eventually, running
from tests.test_stored_formats import BUNDLES

GRAM, DIPOLE, ACF = (BUNDLES / "format-1" / name for name in ("gram", "dipole", "acf"))


def test_every_worker_follows_a_team_servers_alias_with_no_failed_request(run, tmp_path, monkeypatch, home):
    store = ["--backend-store-uri", f"sqlite:///{tmp_path}/team.db", "--artifacts-destination", tmp_path / "artifacts"]
    mlflow_server = running(
        tmp_path / "mlflow", "server", *store, "--host", "127.0.0.1", "--workers", 1,
        module="mlflow", probe="/health", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
    )  # fmt: skip
    with mlflow_server as (team, _):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", str(team.base_url))
        run("register", GRAM, "--name", "risk")
        visits = heedful.tasks.diagnoses.sample.generate(60)
        assert heedful.train("dipole", visits, name="risk", settings={"epochs": 1, "width": 8}).champion == 1
        expected = {n: heedful.load(f"risk/{n}").predict(REQUEST).model_dump() for n in (1, 2)}
        assert not (home / "mlflow.db").exists()
        elsewhere = str(tmp_path / "another-home")
        with running(tmp_path / "service", "serve", "--workers", 2, HEEDFUL_HOME=elsewhere) as (client, log):
            eventually(lambda: log.read_text().count("initialized") == 2)
            done, replies = threading.Event(), []

            def ask():
                while not done.wait(0.05):
                    replies.append(client.post("/v1/diagnoses", json=REQUEST, headers={"Connection": "close"}))

            with ThreadPoolExecutor(2) as pool:
                askers = [pool.submit(ask) for _ in range(2)]
                try:
                    for command, version in ((("promote", "risk", 2), 2), (("rollback", "risk"), 1)):
                        run(*command)
                        eventually(lambda version=version: log.read_text().count(f"Now serving risk/{version}") == 2)
                        assert client.post("/v1/diagnoses", json=REQUEST).json()["model"]["version"] == version
                finally:
                    done.set()
            assert [asker.result() for asker in askers] == [None, None]
    assert {reply.status_code for reply in replies} == {200}
    assert all(reply.json() == nearly(expected[reply.json()["model"]["version"]]) for reply in replies)


@pytest.mark.parametrize("fault", ["damaged", "another task"])
def test_a_version_that_cannot_serve_leaves_the_old_one(run, fault):
    from heedful.pipelines.registry.store import Store

    run("register", GRAM, "--name", "risk")
    served = ServedModels([locate("risk")])
    run("register", ACF if fault == "another task" else DIPOLE, "--name", "risk", "--promote")
    if fault == "damaged":
        (locate("risk/2").folder / "weights.safetensors").write_bytes(b"cut")
    Follower(served).follow(served.models["risk"], Store())
    (described,) = served.described()
    assert described["version"] == 1
    assert described["warning"].startswith("Still serving risk/1. Version 2 failed to load")
    assert ("weights.safetensors" if fault == "damaged" else "predicts recommendations") in described["warning"]
    run("rollback", "risk")
    Follower(served).follow(served.models["risk"], Store())
    assert served.described()[0]["warning"] is None
    assert locate("risk/1").alias is None


def test_a_further_version_of_a_name_is_served_as_it_was_named(run):
    from heedful.pipelines.registry.store import Store

    for bundle in (GRAM, DIPOLE):
        run("register", bundle, "--name", "risk")
    served = ServedModels(chosen_models(["risk/2", "risk", "risk/1"]))

    def versions():
        bodies = (json.dumps(REQUEST | {"model": name}).encode() for name in ("risk", "risk@champion", "risk/1"))
        return [json.loads(own.body)["model"]["version"] for own in served.respond("diagnoses", list(bodies))]

    assert versions() == [2, 1, 1]
    run("promote", "risk", 2)
    Follower(served).follow(served.models["risk@champion"], Store())
    assert versions() == [2, 2, 1]
    with pytest.raises(heedful.UserError, match="Two of these models"):
        chosen_models([GRAM, GRAM])


def test_a_bento_serves_without_the_home_sheds_load_and_drains(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HEEDFUL_HOME", str(home := tmp_path / ".heedful"))
    (tmp_path / "visits.csv").write_text("patient-4711")
    for bundle in (DIPOLE, ACF):
        run("register", bundle)
    expected = heedful.load("dipole").predict(REQUEST).model_dump()
    monkeypatch.setenv("BENTOML_HOME", str(tmp_path / "bentoml"))
    built = subprocess.run(
        [sys.executable, "-m", "heedful", "build", "dipole", "--json"], capture_output=True, text=True
    )
    assert built.returncode == 0, built.stderr
    bento, store = Path(json.loads(built.stdout)["path"]), {"BENTOML_HOME": str(tmp_path / "bentoml")}
    with running(tmp_path / "by tag", "serve", ":".join(bento.parts[-2:]), module="bentoml", **store) as (client, _):
        assert client.post("/v1/diagnoses", json=REQUEST).json() == nearly(expected)
    bento = shutil.move(bento, tmp_path / "shipped")
    shutil.rmtree(home)
    assert {path.name for path in Path(bento, "src").iterdir()} <= {
        "heedful",
        "bundles",
        "bentofile.yaml",
        "constraints.txt",
    }
    pins = Path(bento, "env/python/requirements.txt").read_text()
    assert ("torch==" in pins, "+cpu" in pins, "mlflow" in pins) == (True, False, False)
    assert "UV_TORCH_BACKEND=cpu" in Path(bento, "env/docker/Dockerfile").read_text().partition("install.sh")[0]
    assert "cudnn" not in pins
    (blockers := tmp_path / "blockers").mkdir()
    for absent in ("mlflow", "sklearn", "sqlalchemy"):
        (blockers / f"{absent}.py").write_text("raise ImportError")

    service = running(
        tmp_path / "elsewhere", "serve", bento, module="bentoml", HEEDFUL_MAX_PENDING="2", PYTHONPATH=str(blockers)
    )
    with service as (client, _):
        assert client.post("/v1/diagnoses", json=REQUEST).json() == nearly(expected)
        assert [(m["name"], m["version"], m["follows"]) for m in client.get("/v1/models").json()["models"]] == [
            ("dipole", 1, None)
        ]
        assert "<svg" in client.post("/v1/report", json={"model": "dipole"}).json()["html"]
        assert "matplotlib==" in pins
        heavy = {"history": [{"codes": [f"I{n}" for n in (10, 21, 48, 50)] + ["nonsense"]}] * 50}
        with ThreadPoolExecutor(12) as pool:
            replies = list(pool.map(lambda _: client.post("/v1/diagnoses", json=heavy), range(12)))
        assert {(reply.status_code, reply.headers.get("Retry-After")) for reply in replies} == {(200, None), (429, "1")}
        n_heavy, metrics = sum(reply.is_success for reply in replies), client.get("/metrics").text
        assert f'heedful_top_score_count{{model="dipole",version="1"}} {n_heavy + 1}.0' in metrics
        assert f'reason="not a known ICD-9 or ICD-10 code",version="1"}} {50 * n_heavy}.0' in metrics

        body = json.dumps(REQUEST).encode()
        with socket.create_connection(("127.0.0.1", client.base_url.port)) as slow:
            slow.sendall(b"POST /v1/diagnoses HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n{" % len(body))
            client.get("/readyz")
            client.process.send_signal(signal.SIGTERM)
            eventually(lambda: has_stopped_accepting(client))
            slow.sendall(body[1:])
            assert slow.recv(15) == b"HTTP/1.1 200 OK"
        assert client.process.wait(30) == 0
    assert not home.exists()


def has_stopped_accepting(client):
    try:
        return not client.get("/readyz", timeout=1).is_success
    except httpx.TransportError:
        return True
