"""Starts the service or MLflow's pages in place of this process, so that signals reach them."""

import errno
import os
import socket
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from heedful.errors import UserError
from heedful.home import ARTIFACTS, embedded_store, home, private_folder, team_server, tracking_uri
from heedful.pipelines.located import LOCATED_LIST
from heedful.pipelines.registry.references import chosen_models
from heedful.progress import say
from heedful.service.environment import API_KEY, DEVICE, MODELS, SUPERVISOR, WORKERS, api_key, is_loopback

LOOPBACK = "127.0.0.1"


def url_of(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def checked_address(host: str, port: int) -> str:
    """The IP address to listen on, once it is known to be allowed and free."""
    if not is_loopback(host) and not api_key():
        raise UserError(f"Other machines could reach {host}. Set {API_KEY} to a secret first, or leave out --host.")
    address = LOOPBACK if host.lower() == "localhost" else host.strip("[]")
    try:
        family, *_ = socket.getaddrinfo(address, port, flags=socket.AI_NUMERICHOST)[0]
        socket.create_server((address, port), family=family).close()
    except OSError as error:
        if error.errno in (errno.EADDRINUSE, errno.EACCES):
            raise UserError(f"Port {port} is in use or not allowed. Choose another with --port.") from None
        raise UserError(f"Cannot listen on {host}. --host takes an IP address of this machine.") from None
    return address


def serve(references: Sequence[str], host: str, port: int, workers: int, device: str = "cpu") -> NoReturn:
    if device != "cpu":
        from heedful.pipelines.devices import choose_device

        choose_device(device)
    address, models = checked_address(host, port), chosen_models(references)
    served = ", ".join(map(str, models))
    say(f"Serving {served} and the inspector at {url_of(address, port)} in a few seconds. Ctrl+C stops it.")
    os.environ.update({MODELS: LOCATED_LIST.dump_json(models).decode(), WORKERS: str(workers), DEVICE: device})
    os.environ[SUPERVISOR] = str(os.getpid())
    # glibc would give each model's thread a heap of its own, which stays as large as its costliest request.
    os.environ.setdefault("MALLOC_ARENA_MAX", "1")
    # BentoML would import from the working directory, and read a bentofile that it finds there.
    here = str(Path(__file__).parents[2])
    become(
        "bentoml", "serve", "heedful.service.app:Heedful", "--host", address, "--port", str(port), "--working-dir", here
    )


def open_ui(port: int) -> NoReturn:
    if team_server():
        raise UserError("MLFLOW_TRACKING_URI names a server, which has its own pages. Open that address, or unset it.")
    if not embedded_store().exists():
        raise UserError(f"No model has been trained in {home()}. Run `heedful train`, or set HEEDFUL_HOME.")
    address = checked_address(LOOPBACK, port)
    say(f"MLflow's pages will be at {url_of(address, port)} in a few seconds. Ctrl+C stops them.")
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    store = ["--backend-store-uri", tracking_uri(), "--artifacts-destination", private_folder(ARTIFACTS).as_uri()]
    become("mlflow", "server", *store, "--host", address, "--port", str(port), "--workers", "1")


def become(module: str, *arguments: str) -> NoReturn:
    sys.stdout.flush()
    os.execv(sys.executable, [sys.executable, "-P", "-m", module, *arguments])
