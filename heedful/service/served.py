"""The models that one worker serves, and the answer to a request's bytes."""

from __future__ import annotations

import asyncio
import codecs
import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import groupby
from threading import Lock
from typing import Any, NamedTuple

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

    def respond(self, requests: list[Request]) -> Iterator[Response]:
        for request in requests:
            request.model = None  # which has led here, and may name a version
        with self.lock:
            for answer in self.predictor.plain_answers(requests):
                self.monitor.record(answer)
                yield Response(dumped(answer), 422 if "error" in answer else 200, media_type="application/json")

    def look_up(self, lookups: list[Lookup]) -> Iterator[Response]:
        return (json_response(look_up(own, self.directory(own.among), self.predictor.scorer)) for own in lookups)

    def reports(self, requests: list[OfModel]) -> Iterator[Response]:
        return (json_response(self.report) for _ in requests)


Answering = Callable[[ServedModel, list[Any]], Iterator[Response]]


class Addressed(NamedTuple):
    body: bytes
    request: Any
    name: str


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

    def respond(self, task: str, bodies: list[bytes]) -> Iterator[Response]:
        return self._answers(bodies, task_named(task).request_type, self.names_of(task), ServedModel.respond)

    def look_up(self, bodies: list[bytes]) -> Iterator[Response]:
        return self._answers(bodies, Lookup, list(self.models), ServedModel.look_up)

    def report(self, bodies: list[bytes]) -> Iterator[Response]:
        return self._answers(bodies, OfModel, list(self.models), ServedModel.reports)

    def _answers(
        self, bodies: list[bytes], kind: type[Request | OfModel], names: list[str], answer: Answering
    ) -> Iterator[Response]:
        """In order. Neighbours that go to one model are answered together."""
        read = [addressed(body.removeprefix(codecs.BOM_UTF8), kind, names) for body in bodies]
        for name, run in groupby(read, lambda entry: entry.name if isinstance(entry, Addressed) else None):
            entries: list[Any] = list(run)
            yield from entries if name is None else isolated(partial(answer, self.models[name]), entries)


def addressed(body: bytes, kind: type[Request | OfModel], names: list[str]) -> Addressed | Response:
    try:
        request: Any = parse_request(body, kind)
    except Exception as error:
        return failure(body, error)
    name = request.model or (names[0] if len(names) == 1 else None)
    if name in names:
        return Addressed(body, request, name)
    served = f"Set `model` to one of: {', '.join(names)}." if names else "No model of this task is served."
    return refusal_response(422 if name is None and names else 404, Refusal.of(body, RequestError("/model", served)))


def isolated(answer: Callable[[list[Any]], Iterator[Response]], entries: list[Addressed]) -> Iterator[Response]:
    """If a batch fails, the rest of it is answered singly, so that the failure reaches only its own caller."""
    done = 0
    try:
        for response in answer([entry.request for entry in entries]):
            done += 1
            yield response
    except Exception as error:
        if len(entries) == 1:
            yield failure(entries[0].body, error)
        else:
            for entry in entries[done:]:
                yield from isolated(answer, [entry])


def failure(body: bytes, error: Exception) -> Response:
    if isinstance(error, RequestError):
        return refusal_response(422, Refusal.of(body, error))
    logger.error("A prediction failed with %s", without_values(error))
    return refuse(500, "The model failed on this request. The service's log says where.")
