"""A real MLflow server on loopback, behind a proxy that can fail as real ones do."""

import json
import re
import shlex
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import mlflow
import pytest
from mlflow.pyfunc import scoring_server

import heedful
from heedful.pipelines.registry.runs import Run
from heedful.pipelines.registry.store import Store
from heedful.tasks.diagnoses import sample
from tests.helpers import QUICK, nearly, text_in
from tests.service.servers import running
from tests.test_stored_formats import BUNDLES

pytestmark = pytest.mark.xdist_group("team")
GRAM, ACF = (BUNDLES / "format-2" / name for name in ("gram", "acf"))
VISITS = sample.generate(60)["visits"]


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    store = ["--backend-store-uri", f"sqlite:///{folder}/team.db", "--artifacts-destination", folder / "artifacts"]
    with running(
        folder, "server", *store, "--host", "127.0.0.1", "--workers", 1,
        module="mlflow", probe="/health", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
    ) as (client, _):  # fmt: skip
        yield client


@pytest.fixture
def proxy(team, monkeypatch):
    """Its `fault` takes a path and a function that forwards the call, and may give a status in place of the reply."""

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path = re.sub(r"max_results=\d+", "max_results=2", self.path)

            def forward():
                return team.request(self.command, path, content=body, headers={"Content-Type": "application/json"})

            status = server.fault(path, forward)
            reply = None if status else forward()
            self.send_response(status or reply.status_code)
            self.end_headers()
            self.wfile.write(b"<html>The proxy failed</html>" if status else reply.content)

        do_GET = do_POST = do_PUT = do_DELETE = do_PATCH = relay

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.fault = lambda *_: None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "0")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_JITTER", "0")
        yield server
        server.shutdown()


def test_json_is_json_and_the_experiment_and_long_names_are_the_teams(proxy, run, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "/Shared/risk models")
    name = "clinical_analytics_production.readmission_and_deterioration.next_visit_diagnoses"
    result, client = json.loads(run("register", GRAM, "--name", name, "--json").out), mlflow.MlflowClient()
    assert client.get_experiment(client.get_run(result["run_id"]).info.experiment_id).name == "/Shared/risk models"
    assert heedful.load(name).model.version == 1


def test_versions_go_to_the_registry_that_is_named(proxy, run, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", registry := f"sqlite:///{tmp_path}/registry.db")
    run("register", GRAM, "--name", "apart")
    assert [model.name for model in mlflow.MlflowClient(None, registry).search_registered_models()] == ["apart"]
    assert heedful.load("apart").model.version == 1


def test_every_page_of_a_reply_is_read(proxy, run):
    for _ in range(3):
        run("register", ACF, "--name", "paged")
    assert [v["version"] for v in json.loads(run("models", "--json").out) if v["name"] == "paged"] == [1, 2, 3]
    assert heedful.load("paged/1").model.version == 1


def test_a_deleted_version_leaves_no_bundle_on_the_server_or_here(proxy, run):
    _, second = (json.loads(run("register", ACF, "--name", "deleted", "--json").out) for _ in range(2))
    downloaded = Store().locate("deleted", 2).folder
    run("delete", "deleted/2")
    assert [file.path for file in mlflow.MlflowClient().list_artifacts(second["run_id"]) if not file.is_dir] == [
        "report.html"
    ]
    assert (mlflow.MlflowClient().list_artifacts(second["run_id"], "model/data/model/bundle"), downloaded.exists()) == (
        [],
        False,
    )
    assert "has no version 2" in run("promote", "deleted", 2, status=2).err


def test_a_forgotten_user_leaves_the_server_and_every_machines_copy(proxy, run, monkeypatch, tmp_path):
    run_id = json.loads(run("register", ACF, "--name", "erased", "--json").out)["run_id"]
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("HEEDFUL_HOME", str(tmp_path / "other"))
        assert "shopper-399" in text_in(Store().locate("erased").folder)
    proxy.fault = lambda path, _: 413 if "store.users.parquet" in path else None
    assert "erased/1 may still hold them" in run("forget", "erased", "--user", "shopper-399", status=2).err
    proxy.fault = lambda *_: None
    run("forget", "erased", "--user", "shopper-399")
    assert "shopper-399" not in text_in(tmp_path / "home")
    monkeypatch.setenv("HEEDFUL_HOME", str(tmp_path / "other"))
    assert "shopper-398" in heedful.load("erased").scorer.task.stored_users()
    mlflow.MlflowClient().download_artifacts(run_id, "model", str(tmp_path))
    assert "shopper-399" not in text_in(tmp_path)


def test_a_failed_upload_keeps_the_bundle_and_says_how_to_register_it(proxy, run):
    proxy.fault = lambda path, _: 413 if "icd.parquet" in path else None
    with pytest.raises(heedful.UserError, match="413") as failure:
        heedful.train("dipole", VISITS, name="large", settings=QUICK, promote=True)
    proxy.fault = lambda *_: None
    run(*shlex.split(str(failure.value).partition("run: heedful ")[2]))
    assert heedful.load("large").model.version == 1


def test_a_version_that_was_made_behind_a_timeout_is_made_once_and_is_the_champion(proxy, run):
    proxy.fault = lambda path, forward: forward() and 504 if "model-versions/create" in path else None
    run("register", ACF, "--name", "late")
    assert [(v.version, v.aliases) for v in Store().versions() if v.name == "late"] == [(1, ["champion"])]


def test_epochs_do_not_wait_for_a_server_that_is_down(proxy, monkeypatch, capsys):
    watch, log_record, epochs, trained = Run.watch, Run.log_record, [], threading.Event()

    def hanging(path, _):
        is_down = epochs and "log-batch" in path and not trained.is_set()
        return 503 if is_down and trained.wait(60) else None

    def watching(run, curve):
        epochs.append(time.monotonic())
        watch(run, curve)

    def recording(run, record):
        trained.set()
        log_record(run, record)

    proxy.fault = hanging
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setattr(Run, "watch", watching)
    monkeypatch.setattr(Run, "log_record", recording)
    result = heedful.train("dipole", VISITS, name="patient", settings=QUICK | {"epochs": 3})
    assert epochs[-1] - epochs[0] < 60
    assert "Training goes on" in capsys.readouterr().err
    assert sorted(p.step for p in mlflow.MlflowClient().get_metric_history(result.run_id, "validation_loss")) == [
        1,
        2,
        3,
    ]


@pytest.mark.parametrize(
    ("bundle", "asked"),
    [
        (GRAM, sample.REQUEST | {"id": 7, "k": 2}),
        (GRAM, {"history": [{"codes": ["I10"]}]}),
        (ACF, {"history": ["a", "b"]}),
        (ACF, {"user_id": "someone"}),
    ],
)
def test_mlflows_own_server_takes_every_payload(run, bundle, asked):
    run("register", bundle, "--name", "served")
    mlflow.set_tracking_uri(heedful.tracking_uri())
    try:
        model = mlflow.pyfunc.load_model("models:/served@champion")
    finally:
        mlflow.set_tracking_uri(None)
    expected = json.loads(heedful.load("served").predict(asked).model_dump_json())
    expected["model"]["version"] = None
    lists = [{key: [asked] * n} for key in ("inputs", "instances", "dataframe_records") for n in (1, 2)]
    for payload in ({"inputs": asked}, {"inputs": [json.dumps(asked)]}, *lists):
        reply = scoring_server.invocations(json.dumps(payload), "application/json", model, None)
        (given,) = payload.values()
        assert json.loads(reply.response)["predictions"] == nearly(
            [expected] * (len(given) if given is not asked else 1)
        )
