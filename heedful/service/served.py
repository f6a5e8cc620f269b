"""The models that one worker serves, and the answer to a request's bytes."""

from __future__ import annotations

import asyncio
import codecs
import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from threading import Lock
from typing import Any

from pydantic import BaseModel
from starlette.responses import Response

from heedful.bundle import read_bundle
from heedful.errors import RequestError, without_values
from heedful.evaluation.card import card_of
from heedful.evaluation.result import Record
from heedful.explain.messages import Refusal, Request, Searched, parse_request
from heedful.explain.nodes import dumped
from heedful.explain.schema import request_schema
from heedful.features.search import Directory
from heedful.pipelines.located import LOCATED_LIST, Located
from heedful.pipelines.package import packaged_models
from heedful.pipelines.predictors import ModelPredictor, predictor_of
from heedful.pipelines.registry.references import chosen_models
from heedful.service.environment import DEVICE, MODELS
from heedful.service.lookup import Lookup, OfModel, Report, look_up
from heedful.service.monitoring import Monitor
from heedful.service.queues import Queue
from heedful.service.refusals import refusal_response, refuse
from heedful.tasks.registry import endpoint_of, models, task_named

logger = logging.getLogger("bentoml.heedful")
NAMED_MODEL = re.compile(rb'"model"\s*:\s*"([\w./@-]+)"')


def json_response(message: BaseModel) -> Response:
    return Response(message.model_dump_json(), media_type="application/json")


@dataclass
class ServedModel:
    located: Located
    task: str
    predictor: ModelPredictor
    description: dict[str, Any]
    record: Record
    warning: str | None = None  # why this is not the version that its alias points at
    lock: Lock = field(default_factory=Lock)  # for its caches, since a request can reach it from another's queue

    @classmethod
    def load(cls, located: Located) -> ServedModel:
        """Also tries the model, so that one that cannot answer is never served, and no caller waits for imports."""
        bundle = read_bundle(located.folder)
        result = (record := Record.model_validate(bundle.record)).result
        result.name, result.version = located.name, located.version
        predictor = predictor_of(bundle, located, os.environ.get(DEVICE, "cpu"))
        manifest, task = bundle.manifest, models()[bundle.manifest.model]
        predictor.predict(example := predictor.scorer.example())
        own, result.predicts = predictor.scorer.task, predictor.scorer.task.predicts()
        description = {
            "name": located.name,
            "version": located.version,
            "served_as": located.key,
            "follows": located.alias,
            "task": task,
            "endpoint": endpoint_of(task),
            "settings": manifest.settings,
            **result.model_dump(
                include={"model", "synthetic", "headline", "metrics", "baselines", "verdict", "faithfulness"}
            ),
            "notes": result.notes(),
            "example": example,
            "predicts": result.predicts,
            "card": card_of(result).model_dump(),
            **record.model_dump(include={"mean_effects"}),
            "schema": request_schema(own.request_type, own.field_schemas()),
            **own.described(),
        }
        return cls(located, task, predictor, description, record)

    @cached_property
    def directory(self) -> Callable[[Searched], Directory]:
        return cache(self.predictor.scorer.task.directory)

    @cached_property
    def report(self) -> Report:
        from heedful.evaluation.report import report_page

        return Report(html=report_page(self.record))

    @cached_property
    def monitor(self) -> Monitor:
        return Monitor(self.predictor.model)

    def respond(self, request: Request) -> Response:
        request.model = None  # which has led here, and may name a version
        with self.lock:
            (answer,) = self.predictor.plain_answers([request])
        self.monitor.record(answer)
        return Response(dumped(answer), 422 if "error" in answer else 200, media_type="application/json")

    def look_up(self, lookup: Lookup) -> Response:
        return json_response(look_up(lookup, self.directory(lookup.among), self.predictor.scorer))


class ServedModels:
    def __init__(self, located: list[Located]) -> None:
        self.models = {model.key: ServedModel.load(model) for model in located}
        self.queues: dict[str | None, Queue] = defaultdict(partial(Queue, asyncio.Lock()))
        self.inspectors_queue = self.queues[""]  # so that no prediction waits while an index or a report is made

    @classmethod
    def from_environment(cls) -> ServedModels:
        """Those that the launcher chose, or that a bento holds, or else every champion."""
        if MODELS in os.environ:
            return cls(LOCATED_LIST.validate_json(os.environ[MODELS]))
        return cls(packaged_models() or chosen_models([]))

    def described(self) -> list[dict[str, Any]]:
        return [model.description | {"warning": model.warning} for model in self.models.values()]

    def names_of(self, task: str) -> list[str]:
        return [name for name, model in self.models.items() if model.task == task]

    def queue_for(self, body: bytes, names: list[str]) -> Queue:
        """From a glance at the body, since parsing a large one here would hold up every connection."""
        name = names[0] if len(names) == 1 else (named := NAMED_MODEL.search(body)) and named[1].decode()
        return self.queues[name if name in names else None]

    def respond(self, task: str, body: bytes) -> Response:
        return self._answer(body, task_named(task).request_type, self.names_of(task), ServedModel.respond)

    def look_up(self, body: bytes) -> Response:
        return self._answer(body, Lookup, list(self.models), ServedModel.look_up)

    def report(self, body: bytes) -> Response:
        return self._answer(body, OfModel, list(self.models), lambda model, _: json_response(model.report))

    def _answer(
        self,
        body: bytes,
        kind: type[Request | OfModel],
        names: list[str],
        answer: Callable[[ServedModel, Any], Response],
    ) -> Response:
        body = body.removeprefix(codecs.BOM_UTF8)
        try:
            request: Any = parse_request(body, kind)
            name = request.model or (names[0] if len(names) == 1 else None)
            if name not in names:
                served = f"Set `model` to one of: {', '.join(names)}." if names else "No model of this task is served."
                status = 422 if name is None and names else 404
                return refusal_response(status, Refusal.of(body, RequestError("/model", served)))
            return answer(self.models[name], request)
        except RequestError as error:
            return refusal_response(422, Refusal.of(body, error))
        except Exception as error:
            logger.error("A prediction failed with %s", without_values(error))
            return refuse(500, "The model failed on this request. The service's log says where.")
