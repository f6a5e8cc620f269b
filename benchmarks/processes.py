"""Commands and servers, timed from outside."""

import contextlib
import http.client
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

WORK = Path(os.environ.get("BENCH_FOLDER", "build/benchmarks")).resolve()


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak, summed over the process and its children

    def __str__(self) -> str:
        return f"{self.seconds:,.1f} s, {self.megabytes:,.0f} MB"


def megabytes_of(pid: int) -> float:
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        return sum(member.memory_info().rss for member in (process, *process.children(recursive=True))) / 1e6
    return 0


def cost_of(*arguments: object) -> Cost:
    """Of `python -m ARGUMENTS`."""
    start, peak = time.perf_counter(), 0.0
    with subprocess.Popen([sys.executable, "-m", *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, megabytes_of(process.pid))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
    if process.returncode:
        raise SystemExit(f"{arguments} failed.")
    return Cost(time.perf_counter() - start, peak)


class Server(NamedTuple):
    port: int
    pid: int
    seconds_to_start: float

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)


def posted(connection: http.client.HTTPConnection, path: str, body: bytes) -> tuple[int, bytes]:
    connection.request("POST", path, body, {"Content-Type": "application/json"})
    reply = connection.getresponse()
    return reply.status, reply.read()


@contextlib.contextmanager
def serving(*arguments: object) -> Iterator[Server]:
    """Runs `python -m ARGUMENTS --port FREE` until it is ready."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    start, command = time.perf_counter(), [sys.executable, "-m", *map(str, arguments), "--port", str(port)]
    with (WORK / f"{arguments[0]}.log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            while not is_ready(Server(port, 0, 0)):
                if process.poll() is not None:
                    raise SystemExit(f"The server stopped. See {log.name}.")
                time.sleep(0.03)
            yield Server(port, process.pid, time.perf_counter() - start)
        finally:
            process.terminate()


def is_ready(server: Server) -> bool:
    with contextlib.suppress(OSError), contextlib.closing(server.connect()) as connection:
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200
    return False
