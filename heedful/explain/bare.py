"""Many requests at once that want no explanation and hold nothing to ignore or refuse.

This is a faster way to the same answers. A request with anything irregular in it takes the ordinary way.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch

from heedful.explain.messages import DEFAULT_K
from heedful.explain.nodes import Answer
from heedful.ragged import Floats, Ints
from heedful.ranking import best_first

T = TypeVar("T")
Fields = dict[str, Any]
COMMON_FIELDS = frozenset({"id", "model", "k", "explain"})
SORTED_WHOLE = 64
MAX_K = 1_000


class Irregular(LookupError):
    pass


class BareScores(NamedTuple):
    places: list[int]  # of the requests that were regular
    scores: Floats  # those x labels, and -inf where a label is not asked for
    candidates: Ints | None  # each score's label, where requests name their own
    ids: Sequence[str]
    names: Sequence[str]
    ignored: Sequence[Sequence[dict[str, str]]] = ()  # for each, where a model lists unknown words


def is_bare(request: Any, own_fields: frozenset[str], model: str) -> bool:
    if type(request) is not dict or request.get("explain") != "none" or not request.keys() <= own_fields:
        return False
    k = request.get("k", 1)
    return (
        type(k) is int
        and 0 < k <= MAX_K
        and type(request.get("id", 0)) in (str, int)
        and request.get("model", model) == model
    )


def regular(requests: Sequence[Fields], read: Callable[[Fields], T]) -> dict[int, T]:
    """What `read` makes of each. It fails on an unknown id or a wrong type simply by looking it up."""
    found = {}
    for place, request in enumerate(requests):
        try:
            found[place] = read(request)
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
            continue
    return found


def distinct_rows(ids: Any, row_of: Callable[[str], int], most: int) -> list[int]:
    if type(ids) is not list or len(ids) > most or len(set(ids)) < len(ids):
        raise Irregular
    return list(map(row_of, ids))


def bare_answers(requests: Sequence[Fields], found: BareScores, model: dict[str, Any]) -> Iterator[tuple[int, Answer]]:
    scores, ids, names = found.scores, found.ids, found.names
    default_k = DEFAULT_K if found.candidates is None else scores.shape[1]
    ks: list[Any] = [requests[place].get("k", default_k) for place in found.places]
    columns = leading(scores, min(max(ks), scores.shape[1]))
    top = np.take_along_axis(scores, columns, 1)
    if not (top < np.inf).all():
        raise FloatingPointError("The model gave a score that is not a finite number.")
    labels = columns if found.candidates is None else np.take_along_axis(found.candidates, columns, 1)
    counts = (top > -np.inf).sum(1).tolist()
    parts = (found.places, ks, counts, labels.tolist(), top.tolist(), found.ignored or [()] * len(ks))
    for place, k, count, rows, values, ignored in zip(*parts, strict=True):
        predictions = [
            {"label": ids[row], "name": names[row], "score": score, "evidence": ()}
            for row, score in zip(rows[: min(k, count)], values, strict=False)
        ]
        yield place, {"id": requests[place].get("id"), "model": model, "predictions": predictions, "ignored": ignored}


def leading(scores: Floats, k: int) -> Ints:
    """`best_first` of every row."""
    if scores.shape[1] <= max(k, SORTED_WHOLE):
        return np.argsort(-np.nan_to_num(scores, nan=np.inf, neginf=-np.inf), axis=1, kind="stable")[:, :k]
    values, columns = (part.numpy() for part in torch.from_numpy(scores).topk(k + 1))
    for row in np.flatnonzero((values[:, 1:] == values[:, :-1]).any(1)):
        columns[row, :k] = best_first(scores[row], k)
    return columns[:, :k]
