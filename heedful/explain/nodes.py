"""Answers in their JSON form, which is how they are built. Only Python's callers pay for objects."""

from collections.abc import Sequence
from typing import Any

import orjson

Node = dict[str, Any]  # the fields of `Evidence`
Answer = dict[str, Any]  # those of `Response` or `Refusal`


def node(kind: str, *, name: str | None, attention: float | None = None, parts: Any = None, **fields: Any) -> Node:
    """`parts` is a list of nodes that can be removed, or what `serialised` made of others."""
    made = {"kind": kind, **fields, "name": name, "attention": attention}
    if parts is not None:
        made["parts"] = parts
    return made


def serialised(parts: Sequence[Node]) -> orjson.Fragment | None:
    """Nodes that will not change, written once for all the predictions and requests that hold them."""
    # orjson's own buffer takes 4 KiB at least, so what may be cached is copied out of it.
    return orjson.Fragment(bytes(memoryview(orjson.dumps(parts)))) if parts else None


def dumped(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:  # an id of more than 64 bits
        return orjson.dumps(value | {"id": orjson.Fragment(str(int(value["id"])))})
