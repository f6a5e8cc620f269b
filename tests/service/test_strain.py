"""Callers who stall, hang up or never read, against the guards and queues under uvicorn on loopback."""

import asyncio
import socket
import threading
from types import SimpleNamespace

import httpx
import pytest
import uvicorn
from starlette.responses import Response

from heedful.explain.cancellation import stop_if_unwanted
from heedful.service.guards import CALL, Guards
from heedful.service.queues import Queue
from tests.service.servers import eventually


@pytest.fixture
def service(monkeypatch):
    """A body of digits gets so many bytes, and `endless` works until nobody wants it."""
    monkeypatch.setenv("HEEDFUL_MAX_PENDING", "3")
    queues, begun = {path: Queue(asyncio.Lock()) for path in ("/a", "/b")}, []

    batches = []

    def respond(bodies):
        batches.append([body[:10] for body in bodies])
        for body in bodies:
            begun.append(body[:10])
            while body == b"endless":
                stop_if_unwanted()
                threading.Event().wait(0.01)
            yield Response(b"x" * int(body) if body.isdigit() else b"")

    async def app(scope, receive, send):
        await (await queues[scope["path"]].answer(scope[CALL], respond))(scope, receive, send)

    guards, sockets = Guards(app, list(queues), {}), []
    server = uvicorn.Server(uvicorn.Config(guards, lifespan="off", log_level="warning"))
    listener = socket.create_server(("127.0.0.1", 0))
    address = listener.getsockname()
    (thread := threading.Thread(target=lambda: asyncio.run(server.serve([listener])), daemon=True)).start()

    def sent(body, path="/a", length=None):
        sockets.append(caller := socket.create_connection(address, timeout=30))
        caller.sendall(
            b"POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % (path.encode(), length or len(body))
        )
        caller.sendall(body)
        return caller

    def stops():
        server.should_exit = True
        thread.join(20)
        return not thread.is_alive()

    with httpx.Client(base_url=f"http://127.0.0.1:{address[1]}", trust_env=False, timeout=30) as client:
        yield SimpleNamespace(
            client=client, sent=sent, stops=stops, guards=guards, queues=queues, begun=begun, batches=batches
        )
    for caller in sockets:
        caller.close()
    assert stops()


def test_a_stalled_upload_is_refused_at_its_deadline(service, monkeypatch):
    monkeypatch.setattr("heedful.service.transfers.SECONDS_TO_UPLOAD", 0.3)
    assert service.sent(b"{", length=100).recv(12) == b"HTTP/1.1 408"
    assert service.stops()


def test_stalled_uploads_keep_out_only_large_bodies(service, monkeypatch):
    monkeypatch.setattr("heedful.service.transfers.UPLOADS_BYTES", 2**20)
    stalled = service.sent(b" " * 2**20, length=2**21)
    eventually(lambda: service.guards.uploads.held == 2**20)
    assert [service.client.post("/a", content=b" " * size).status_code for size in (2**20, 100)] == [429, 200]
    stalled.close()
    eventually(lambda: service.guards.uploads.held == 0)
    assert service.begun == [b" " * 10]


def test_a_costly_request_and_a_full_queue_hold_up_no_other_model(service):
    for _ in range(3):
        service.sent(b"endless")
    eventually(lambda: service.queues["/a"].pending == 3)
    assert [service.client.post(path, content=b"1").status_code for path in ("/a", "/b")] == [429, 200]


def test_callers_who_hang_up_leave_the_queue_and_their_work_stops(service):
    running = service.sent(b"endless")
    eventually(lambda: service.begun)
    waiting = service.sent(b"dropped")
    eventually(lambda: service.queues["/a"].pending == 2)
    waiting.close()
    eventually(lambda: service.queues["/a"].pending == 1)
    running.close()
    assert (service.client.post("/a", content=b"1").text, service.begun) == ("x", [b"endless", b"1"])


@pytest.mark.parametrize(("seconds", "together"), [(1_000, [b"endless", b"3"]), (0.001, [b"endless"])])
def test_quick_calls_that_waited_are_one_batch_which_outlives_a_caller_who_leaves(
    service, monkeypatch, seconds, together
):
    monkeypatch.setattr("heedful.service.queues.SECONDS_A_BATCH", seconds)
    first = service.sent(b"endless")
    eventually(lambda: service.begun)
    second = service.sent(b"endless")
    eventually(lambda: service.queues["/a"].pending == 2)
    third = service.sent(b"3")
    eventually(lambda: len(service.queues["/a"].waiting) == 2)
    first.close()
    eventually(lambda: len(service.batches) == 2)
    second.close()
    assert third.recv(12) == b"HTTP/1.1 200"
    assert service.batches == [[b"endless"], together, [b"3"]]


def test_work_stops_at_its_deadline(service, monkeypatch):
    monkeypatch.setattr("heedful.service.queues.SECONDS_TO_ANSWER", 1)
    assert [service.client.post("/a", content=body).status_code for body in (b"endless", b"1")] == [503, 200]


def test_unread_answers_are_dropped_oldest_first_and_at_their_deadline(service, monkeypatch):
    monkeypatch.setattr("heedful.service.transfers.SECONDS_TO_READ", 5)
    for count in range(1, 5):
        assert service.sent(b"20000000").recv(12) == b"HTTP/1.1 200"
        eventually(lambda count=count: sum(service.guards.answers.unread.values()) == min(2, count) * 20_000_000, 4)
    assert len(service.client.post("/a", content=b"30000000").content) == 30_000_000
    assert service.stops()
