"""The one way to predict. HTTP, batch jobs, Python, MLflow and the reported metrics all come through here."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, overload

import numpy as np

from heedful.errors import RequestError
from heedful.explain.effects import finite, keep_mask, with_effects
from heedful.explain.messages import (
    Evidence,
    ModelVersion,
    Prediction,
    RawRequest,
    Refusal,
    Request,
    Response,
    parse_request,
)
from heedful.explain.scorer import AnyScorer, Trial
from heedful.features.ragged import Floats, Ints

BATCH_SIZE = 256


class Predictor:
    def __init__(self, scorer: AnyScorer, name: str, version: int | None = None) -> None:
        self.scorer = scorer
        self.model = ModelVersion(name=name, version=version)

    @overload
    def predict(self, requests: RawRequest) -> Response: ...  # type: ignore[overload-overlap]

    @overload
    def predict(self, requests: Iterable[RawRequest]) -> list[Response]: ...

    def predict(self, requests: RawRequest | Iterable[RawRequest]) -> Response | list[Response]:
        """A response for one request, or a list for several. Raises RequestError at the first bad one."""
        if isinstance(requests, Request | Mapping | str | bytes):
            return self.predict([requests])[0]
        responses = []
        for answer in self.answer(requests):
            if isinstance(answer, Refusal):
                raise RequestError(answer.error.field or "", answer.error.message)
            responses.append(answer)
        return responses

    def answer(self, requests: Iterable[RawRequest]) -> Iterator[Response | Refusal]:
        """Streams answers in order. A bad request gets a refusal and leaves the others untouched."""
        remaining = iter(requests)
        while batch := list(islice(remaining, BATCH_SIZE)):
            yield from self._answer_batch(batch)

    def plain_answers(self, requests: Iterable[RawRequest]) -> Iterator[dict[str, Any]]:
        """The same answers in their JSON form."""
        return (answer.model_dump() for answer in self.answer(requests))

    def scores(self, requests: Sequence[RawRequest]) -> list[Floats]:
        """For each request, the score of every label that it asks about, before ranking."""
        return [finite(row) for (row,) in self.scorer.score([self._accept(raw)[1] for raw in requests])]

    def _answer_batch(self, batch: Sequence[RawRequest]) -> list[Response | Refusal]:
        answers: dict[int, Response | Refusal] = {}
        accepted: dict[int, tuple[Request, Trial[Any]]] = {}
        for position, raw in enumerate(batch):
            try:
                accepted[position] = self._accept(raw)
            except RequestError as error:
                answers[position] = Refusal.of(raw, error)
        scores = self.scorer.score([trial for _, trial in accepted.values()]) if accepted else []
        for (position, (request, trial)), (row,) in zip(accepted.items(), scores, strict=True):
            try:
                answers[position] = self._respond(request, trial, finite(row))
            except RequestError as error:
                answers[position] = Refusal.of(request, error)
        return [answers[position] for position in range(len(batch))]

    def _accept(self, raw: RawRequest) -> tuple[Request, Trial[Any]]:
        request = parse_request(raw, self.scorer.request_type)
        if request.model not in (None, self.model.name):
            raise RequestError("/model", f"The request names another model than '{self.model.name}'.")
        reading = self.scorer.read(request)
        return request, Trial(reading, keep_mask(reading.inputs, request.without), reading.labels)

    def _respond(self, request: Request, trial: Trial[Any], scores: Floats) -> Response:
        best = best_first(scores, request.k or trial.reading.default_k)
        rows = trial.labels[best]
        trees = self._explain(request, Trial(trial.reading, trial.keep, rows[: request.explain_top]))
        predictions = []
        for rank, (row, score) in enumerate(zip(rows.tolist(), scores[best].tolist(), strict=True)):
            label, name = self.scorer.label(trial.reading, row)
            evidence = trees[rank] if rank < len(trees) else []
            predictions.append(Prediction(label=label, name=name, score=score, evidence=evidence))
        ignored = trial.reading.inputs.ignored
        response = Response(id=request.id, model=self.model, predictions=predictions, ignored=ignored)
        if trees:
            response._pictures = self.scorer.pictures(node.id for node in trees[0] if node.id)
        return response

    def _explain(self, request: Request, trial: Trial[Any]) -> list[list[Evidence]]:
        if request.explain == "none" or not len(trial.labels):
            return []
        trees = self.scorer.evidence(trial)
        return with_effects(self.scorer, trial, trees) if request.explain == "effects" else trees


def best_first(scores: Floats | Ints, k: int) -> Ints:
    """The positions of the k highest scores. Equal scores keep their order."""
    contenders = np.arange(len(scores))
    if 0 < k < len(scores):
        contenders = np.flatnonzero(scores >= np.partition(scores, -k)[-k])
    return contenders[np.argsort(-scores[contenders], kind="stable")[:k]]
