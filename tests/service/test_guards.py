import pytest

from heedful.pipelines.registry.references import locate
from heedful.service.guards import Guards
from heedful.service.served import ServedModels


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
    assert served.respond("diagnoses", b'{"id": "patient-4711", "history": []}').status_code == 500
    assert "KeyError" in logged[0]
    assert "patient-4711" not in logged[0]
