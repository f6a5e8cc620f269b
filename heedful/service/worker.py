"""A worker of the service: one endpoint for each task, behind the guards."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import heedful  # isort: skip  # turns BentoML's usage data off before it is imported

import bentoml
import torch
from pydantic import create_model
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from threadpoolctl import threadpool_limits

from heedful.explain import messages
from heedful.inspector.pages import inspector_page
from heedful.pipelines.devices import default_threads
from heedful.service.environment import n_workers
from heedful.service.follower import Follower
from heedful.service.guards import CALL, FRONT_PAGE, Guards
from heedful.service.lookup import Findings, Lookup, OfModel, Report
from heedful.service.served import ServedModels
from heedful.tasks.registry import TASKS, endpoint_of, task_named

LOOKUP, REPORT = "/v1/lookup", "/v1/report"
PAGE_HEADERS = {"Content-Security-Policy": "frame-ancestors 'none'", "Referrer-Policy": "no-referrer"}


class RawBody(bentoml.IODescriptor):
    """Publishes a request type's schema, but leaves parsing to us: BentoML would log what it refuses."""

    __root_input__ = True

    @classmethod
    async def from_http_request(cls, request: Request, serde: Any) -> Any:
        return request.scope[CALL]


def endpoint_for(task: str) -> Any:
    request_type = task_named(task).request_type

    async def predict(self: Any, call: Any, /) -> Response:
        queue = self.served.queue_for(call.body, self.served.names_of(task))
        return await queue.answer(call, self.responders[task])

    predict.__name__, predict.__doc__ = task, f"Predicts {task}, and explains each prediction."
    schema = create_model(request_type.__name__, __base__=(request_type, RawBody))
    return bentoml.api(predict, route=endpoint_of(task), input_spec=schema, output_spec=messages.Response)


class Worker:
    """Predictions that explain themselves."""

    current: ServedModels

    def __init__(self) -> None:
        threadpool_limits(threads := max(1, default_threads() // n_workers()))
        torch.set_num_threads(threads)
        Worker.current = self.served = ServedModels.from_environment()
        self.responders = {task: partial(self.served.respond, task) for task in TASKS}
        self.follower = Follower(self.served)
        self.follower.start()
        sys.setswitchinterval(0.001)  # the event loop waits this long for each busy model, at every step
        gc.freeze()  # or a request would now and then wait for the collector to walk every library's objects

    @bentoml.on_shutdown
    def stop_following(self) -> None:
        self.follower.stop.set()

    @bentoml.api(route=LOOKUP, input_spec=create_model("Lookup", __base__=(Lookup, RawBody)), output_spec=Findings)
    async def lookup(self, call: Any, /) -> Response:
        """Finds a model's codes or items by name."""
        return await self.served.inspectors_queue.answer(call, self.served.look_up)

    @bentoml.api(route=REPORT, input_spec=create_model("OfModel", __base__=(OfModel, RawBody)), output_spec=Report)
    async def report(self, call: Any, /) -> Response:
        """A model's report."""
        return await self.served.inspectors_queue.answer(call, self.served.report)


def front_page() -> Response:
    """The inspector, in place of BentoML's page, which loads a tracker."""
    return HTMLResponse(inspector_page(), headers=PAGE_HEADERS)


def model_list() -> Response:
    return JSONResponse({"heedful_version": heedful.__version__, "models": Worker.current.described()})


class GuardedService(bentoml.Service):
    def to_asgi(self, is_main: bool = True) -> Any:
        """`add_asgi_middleware` would put the guards inside BentoML's metrics, which keep every path as a label."""
        pages: dict[str, Callable[[], Response]] = {FRONT_PAGE: front_page, "/v1/models": model_list}
        return Guards(super().to_asgi(is_main), [LOOKUP, REPORT, *map(endpoint_of, TASKS)], pages)


ENDPOINTS = {task: endpoint_for(task) for task in TASKS}
