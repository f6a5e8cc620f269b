"""The BentoML service."""

import gc
from typing import Any

import heedful  # isort: skip  # turns BentoML's usage data off before it is imported

import bentoml

from heedful.service.environment import is_supervisor, n_workers


def service_of(bases: tuple[type, ...], members: dict[str, Any], service_class: type[bentoml.Service]) -> Any:
    return bentoml.service(
        name="heedful",
        description=heedful.__doc__,
        service_class=service_class,
        workers=n_workers(),
        http={"host": "127.0.0.1"},
        traffic={"timeout": 30},  # just past our own deadlines: BentoML keeps a timer for each request this long
        tracing={"excluded_urls": "/v1/"},
        logging={"access": {"enabled": False}},
    )(type("Heedful", bases, {"__module__": __name__} | members))


# The supervisor reads only the settings, and its workers would wait for it to import torch.
if is_supervisor():
    Heedful = service_of((), {}, bentoml.Service)
else:
    gc.disable()  # or a quarter of the start goes on searching the libraries' new objects for garbage
    from heedful.service.worker import ENDPOINTS, GuardedService, Worker

    gc.freeze()
    gc.enable()
    Heedful = service_of((Worker,), {"__doc__": Worker.__doc__} | ENDPOINTS, GuardedService)
