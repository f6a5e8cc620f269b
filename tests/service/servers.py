import contextlib
import os
import signal
import socket
import subprocess
import sys
import time

import httpx


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextlib.contextmanager
def running(folder, *arguments, probe="/readyz", module="heedful", **environment):
    """Runs a command on a free loopback port. Yields a client, which has the `process`, and the log's path."""
    port = free_port()
    folder.mkdir(exist_ok=True)
    log = folder / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", module, *map(str, arguments), "--port", str(port)],
            cwd=folder,
            env={**os.environ, "BENTOML_HOME": str(folder / "bentoml"), **environment},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client:
            deadline = time.monotonic() + 400
            while not is_ready(client, probe):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.3)
            client.process = process
            yield client, log
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(20)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def is_ready(client, probe):
    try:
        return client.get(probe).status_code == 200
    except httpx.TransportError:
        return False
