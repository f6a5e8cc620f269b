import json
import pickle

import pytest

from heedful.service.transfers import MAX_BODY_BYTES
from heedful.tasks.diagnoses.sample import REQUEST
from heedful.tasks.registry import TASKS
from tests.service.servers import running

pytestmark = pytest.mark.xdist_group("gram")
KEY, SECRET = "test-key", "patient-4711"


@pytest.fixture(scope="module")
def server(trained, tmp_path_factory):
    with running(tmp_path_factory.mktemp("service"), "serve", trained("gram").folder, HEEDFUL_API_KEY=KEY) as running_:
        running_[0].headers["Authorization"] = f"Bearer {KEY}"
        yield running_


@pytest.fixture
def client(server):
    return server[0]


def test_http_gives_what_python_gives(client, trained):
    expected = trained("gram").predictor.predict(REQUEST).model_dump()
    assert client.post("/v1/diagnoses", json=REQUEST).json() == expected
    as_curl_sends_it = {"Content-Type": "application/x-www-form-urlencoded"}
    assert client.post("/v1/diagnoses", content=json.dumps(REQUEST), headers=as_curl_sends_it).json() == expected


def test_models_are_listed_with_their_metrics(client, trained):
    (model,) = client.get("/v1/models").json()["models"]
    assert (model["name"], model["endpoint"]) == ("gram", "/v1/diagnoses")
    assert model["metrics"] == trained("gram").result.metrics
    assert model["faithfulness"] == trained("gram").result.faithfulness.model_dump()


def test_refusals_have_one_shape_and_reach_neither_log_nor_metrics(server):
    client, log = server
    replies = [
        (client.post("/v1/diagnoses", json={"id": "r", "history": SECRET}), 422, "r", "/history"),
        (client.post("/v1/diagnoses", json={**REQUEST, "id": 1, SECRET: 1}), 422, 1, f"/{SECRET}"),
        (client.post("/v1/diagnoses", json={"history": [], "model": SECRET}), 404, None, "/model"),
        (client.post(f"/v1/diagnoses?who={SECRET}", content='{"history": ["' + SECRET), 422, None, None),
        (client.post("/v1/diagnoses", content="[" * 50_000), 422, None, None),
        (client.get(f"/patients/{SECRET}"), 404, None, None),
        (client.get("/v1/diagnoses"), 405, None, None),
    ]
    for reply, status, id_, field in replies:
        assert (reply.status_code, reply.json()["id"], reply.json()["error"]["field"]) == (status, id_, field)
    metrics = client.get("/metrics").text
    assert 'endpoint="/v1/diagnoses"' in metrics
    assert SECRET not in metrics + log.read_text()


def test_a_pickle_is_never_loaded(client):
    headers = {"Content-Type": "application/vnd.bentoml+pickle"}
    assert client.post("/v1/diagnoses", content=pickle.dumps(REQUEST), headers=headers).status_code == 422


def test_the_key_guards_all_but_probes_and_the_front_page(client):
    wrong = {"Authorization": "Bearer wrong"}
    statuses = {
        path: client.get(path, headers=wrong).status_code for path in ("/", "/readyz", "/metrics", "/v1/models")
    }
    assert statuses == {"/": 200, "/readyz": 200, "/metrics": 401, "/v1/models": 401}
    assert client.post("/v1/diagnoses", json=REQUEST, headers=wrong).status_code == 401


def test_a_long_body_is_refused_whether_declared_or_streamed(client):
    body = b" " * MAX_BODY_BYTES + json.dumps(REQUEST).encode()
    assert [client.post("/v1/diagnoses", content=c).status_code for c in (body, iter([body]))] == [413, 413]


def test_the_front_page_may_load_nothing_from_another_host(client):
    assert "default-src 'none'" in client.get("/").text
    assert "googletagmanager" not in client.get("/").text


def test_openapi_describes_the_request(client):
    assert "history" in client.get("/docs.json").json()["components"]["schemas"]["DiagnosisRequest"]["properties"]
    assert len(client.get("/schema.json").json()["routes"]) == len(TASKS) + 2
