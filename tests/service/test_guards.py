import json

import pytest

from heedful.pipelines.registry.references import locate
from heedful.service.guards import Guards
from heedful.service.served import ServedModels
from tests.helpers import nearly


@pytest.mark.parametrize(
    ("socket", "host", "status"),
    [
        ("127.0.0.1", "localhost:3000", None),
        ("::1", "[::1]:3000", None),
        ("127.0.0.1", "rebound.example:3000", 403),
        ("192.0.2.1", "localhost", 403),
    ],
)
def test_without_a_key_only_local_requests_pass(socket, host, status):
    scope = {"path": "/v1/x", "method": "POST", "server": (socket, 3000), "headers": [(b"host", host.encode())]}
    refusal = Guards(None, ["/v1/x"], {}).refusal(scope)
    assert (refusal and refusal.status_code) == status


@pytest.mark.xdist_group("gram")
def test_a_failure_logs_no_request_values(trained, monkeypatch):
    served, logged = ServedModels([locate(trained("gram").folder)]), []
    monkeypatch.setattr(served.models["gram"].predictor.scorer, "read", lambda requests: {}[requests[0].id])
    monkeypatch.setattr("heedful.service.served.logger.error", lambda text, *values: logged.append(text % values))
    assert next(served.respond("diagnoses", [b'{"id": "patient-4711", "history": []}'])).status_code == 500
    assert "KeyError" in logged[0]
    assert "patient-4711" not in logged[0]


@pytest.mark.xdist_group("gram")
def test_requests_that_are_answered_together_get_their_own_answers_and_failures(trained, monkeypatch):
    served = ServedModels([locate(trained("gram").folder)])
    scorer, sizes = served.models["gram"].predictor.scorer, []
    read, example = scorer.read, scorer.example()
    requests = [example | {"id": str(n), "history": example["history"][: n + 1]} for n in range(3)]
    bodies = [json.dumps(request).encode() for request in (*requests, {"model": "other"}, {"k": 0}, *requests)]
    alone = [json.loads(next(served.respond("diagnoses", [body])).body) for body in bodies]
    monkeypatch.setattr(scorer, "read", lambda requests: sizes.append(len(requests)) or read(requests))
    assert [json.loads(own.body) for own in served.respond("diagnoses", bodies)] == nearly(alone)
    assert sizes == [3, 3]
    monkeypatch.setattr(scorer, "read", lambda own: 1 / 0 if any(one.id == "1" for one in own) else read(own))
    assert [own.status_code for own in served.respond("diagnoses", bodies)] == [200, 500, 200, 404, 422, 200, 500, 200]
