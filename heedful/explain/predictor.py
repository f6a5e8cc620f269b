"""The one way to predict. HTTP, batch jobs, Python, MLflow and the reported metrics all come through here."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, overload

import orjson

from heedful.errors import RequestError
from heedful.explain.bare import COMMON_FIELDS, bare_answers, is_bare
from heedful.explain.effects import finite, keep_mask, with_effects
from heedful.explain.messages import (
    MAX_ANSWER_BYTES,
    ModelVersion,
    RawRequest,
    Refusal,
    Request,
    Response,
    parse_request,
)
from heedful.explain.nodes import Answer, dumped, settled
from heedful.explain.scorer import AnyScorer, Trial
from heedful.explain.usage import Usage
from heedful.ragged import Floats

BATCH_SIZE = 256
# Roughly what an input or a prediction takes, in memory or as JSON, and how much of that is scored together.
BYTES_AN_ENTRY, BYTES_A_GROUP = 150, 64 * 2**20
Accepted = tuple[Request, Trial[Any]]


class Predictor:
    def __init__(self, scorer: AnyScorer, name: str, version: int | None = None) -> None:
        self.scorer = scorer
        self.model = ModelVersion(name=name, version=version)
        self._model, self._bare_fields = self.model.model_dump(), COMMON_FIELDS | scorer.BARE_FIELDS

    @overload
    def predict(self, requests: RawRequest) -> Response: ...  # type: ignore[overload-overlap]

    @overload
    def predict(self, requests: Iterable[RawRequest]) -> list[Response]: ...

    def predict(self, requests: RawRequest | Iterable[RawRequest]) -> Response | list[Response]:
        """A response for one request, or a list for several. Raises RequestError at the first bad one."""
        if isinstance(requests, Request | Refusal | Mapping | str | bytes):
            return self.predict([requests])[0]
        responses = []
        for answer in self.answer(requests):
            if isinstance(answer, Refusal):
                raise RequestError(answer.error.field or "", answer.error.message)
            responses.append(answer)
        return responses

    def answer(self, requests: Iterable[RawRequest]) -> Iterator[Response | Refusal]:
        """Streams answers in order. A bad request gets a refusal and leaves the others untouched."""
        for answer in self.plain_answers(requests):
            if "error" in answer:
                yield Refusal.model_validate(answer)
                continue
            response = Response.model_validate_json(dumped(answer))
            if response.predictions and (evidence := response.predictions[0].evidence):
                response._pictures = self.scorer.pictures(node.id for node in evidence if node.id)
            yield response

    def plain_answers(
        self, requests: Iterable[RawRequest], defaults: Mapping[str, Any] | None = None
    ) -> Iterator[Answer]:
        """The same answers, for `dumped` to write. `defaults` fill in what a request leaves out."""
        remaining = iter(requests)
        while batch := list(islice(remaining, BATCH_SIZE)):
            if defaults:
                batch = [with_defaults(raw, defaults) for raw in batch]
            answers = self._answer_bare(batch) if len(batch) > 1 else {}
            others = self._answer_each(raw for place, raw in enumerate(batch) if place not in answers)
            yield from (answers.get(place) or next(others) for place in range(len(batch)))

    def scores(self, requests: Sequence[RawRequest]) -> list[Floats]:
        """For each request, the score of every label that it asks about, before ranking."""
        return [finite(row) for (row,) in self.scorer.score([self._accept(raw)[1] for raw in requests])]

    def usage(self, requests: Sequence[RawRequest], most: int) -> Usage:
        """From evenly spaced requests, if there are more than `most`."""
        usage, stride = Usage(), max(1, -(-len(requests) // most))
        for raw in requests[::stride]:
            with suppress(RequestError):
                usage.add(self.scorer.read(parse_request(raw, self.scorer.request_type)).inputs.tallies, stride)
        return usage

    def _answer_bare(self, batch: Sequence[RawRequest]) -> dict[int, Answer]:
        fields, name = [as_fields(raw) for raw in batch], self.model.name
        places = [place for place, request in enumerate(fields) if is_bare(request, self._bare_fields, name)]
        requests = [fields[place] for place in places]
        if not (found := self.scorer.score_bare(requests) if requests else None):
            return {}
        return {places[n]: answer for n, answer in bare_answers(requests, found, self._model)}

    def _answer_each(self, batch: Iterable[RawRequest]) -> Iterator[Answer]:
        """Requests are scored in groups, and each answer is made only when it is wanted, since it may be large."""
        group: list[Accepted | Refusal] = []
        size = 0
        for raw in batch:
            try:
                # A table's rows that make no request arrive as a refusal.
                group.append(entry := raw if isinstance(raw, Refusal) else self._accept(raw))
            except RequestError as error:
                group.append(entry := Refusal.of(raw, error))
            if not isinstance(entry, Refusal):
                inputs, labels = entry[1].reading.inputs, entry[1].labels
                size += BYTES_AN_ENTRY * (len(inputs.pointers) + len(inputs.ignored)) + labels.nbytes
            if size > BYTES_A_GROUP:
                yield from self._answer_group(group)
                group, size = [], 0
        yield from self._answer_group(group)

    def _answer_group(self, group: Sequence[Accepted | Refusal]) -> Iterator[Answer]:
        trials = [entry[1] for entry in group if not isinstance(entry, Refusal)]
        scores = iter(self.scorer.score(trials) if trials else [])
        for entry in group:
            if isinstance(entry, Refusal):
                yield entry.model_dump()
                continue
            try:
                yield self._respond(*entry, finite(next(scores)[0]))
            except RequestError as error:
                yield Refusal.of(entry[0], error).model_dump()

    def _accept(self, raw: RawRequest) -> Accepted:
        request = parse_request(raw, self.scorer.request_type)
        if request.model not in (None, self.model.name):
            raise RequestError("/model", f"The request names another model than '{self.model.name}'.")
        reading = self.scorer.read(request)
        return request, Trial(reading, keep_mask(reading.inputs, request.without), reading.labels)

    def _respond(self, request: Request, trial: Trial[Any], scores: Floats) -> Answer:
        best = trial.reading.best(scores, request.k or trial.reading.default_k)
        rows = trial.labels[best]
        room = MAX_ANSWER_BYTES - BYTES_AN_ENTRY * len(rows)
        check_room(room, "/k", "Lower `k`.")
        trees = self._explain(request, Trial(trial.reading, trial.keep, rows[: request.explain_top]), room)
        predictions = []
        for rank, (row, score) in enumerate(zip(rows.tolist(), scores[best].tolist(), strict=True)):
            label, name = self.scorer.label(trial.reading, row)
            evidence = trees[rank] if rank < len(trees) else []
            predictions.append({"label": label, "name": name, "score": score, "evidence": evidence})
        return {
            "id": request.id,
            "model": self._model,
            "predictions": predictions,
            "ignored": trial.reading.inputs.ignored,
        }

    def _explain(self, request: Request, trial: Trial[Any], room: int) -> list[Any]:
        """Each label's evidence, written as JSON. Its size is checked before effects, which are most of the work."""
        if request.explain == "none" or not len(trial.labels):
            return []
        trees = self.scorer.evidence(trial)
        sizes: dict[int, int] = {}  # several labels may share one tree
        for tree in trees:
            if id(tree) not in sizes:
                sizes[id(tree)] = len(dumped(tree))
            room -= sizes[id(tree)]
            check_room(room, "/explain_top", "Lower `explain_top`, or send a shorter history.")
        explained = with_effects(self.scorer, trial, trees) if request.explain == "effects" else trees
        return [settled(tree) or [] for tree in explained]


def check_room(room: int, field: str, cure: str) -> None:
    if room < 0:
        raise RequestError(field, f"The answer would be larger than the limit of {MAX_ANSWER_BYTES >> 20} MiB. {cure}")


def as_fields(raw: RawRequest) -> Any:
    try:
        return orjson.loads(raw) if isinstance(raw, str | bytes) else raw
    except ValueError:
        return None


def with_defaults(raw: RawRequest, defaults: Mapping[str, Any]) -> RawRequest:
    """orjson would round an id of more than 64 bits."""
    fields = as_fields(raw)
    if not isinstance(fields, dict):
        return raw
    if isinstance(fields.get("id"), float) and isinstance(raw, str | bytes):
        fields = json.loads(raw)
    return fields | {key: value for key, value in defaults.items() if fields.get(key) is None}
