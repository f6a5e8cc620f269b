"""A request's history: its entries, their order and the window, which every task reads alike."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from itertools import compress
from typing import Annotated, Any, Protocol, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field, StrictFloat, StrictInt

from heedful.errors import RequestError
from heedful.explain.bare import Fields, Irregular, distinct_rows
from heedful.explain.messages import Id, Request, Strict
from heedful.explain.scorer import Inputs
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Ragged
from heedful.tables.epochs import YEAR, plain_unit, unit_counts
from heedful.tables.placeholders import stand_apart
from heedful.tables.times import COMPACT_DATE, read_time

FAR_APART = 20 * YEAR  # in one person's history


def date_as_text(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date) else value


Time = Annotated[Id | StrictInt | StrictFloat | None, BeforeValidator(date_as_text)]


class ItemEntry(Strict):
    item_id: Id
    time: Time = Field(None, description="An ISO 8601 date or timestamp, or a number that puts entries in order.")


def id_as_entry(value: Any) -> Any:
    return {"item_id": value} if isinstance(value, str | int) else value


class UserRequest(Request):
    user_id: Id | None = Field(None, description="A known user's stored history is used unless `history` is given.")
    history: Sequence[Any] | None = None
    recent: Sequence[Any] = []


class OfItem(Protocol):
    @property
    def item_id(self) -> str: ...


T = TypeVar("T")
Item = TypeVar("Item", bound=OfItem)


def history_of(
    request: UserRequest, users: Vocabulary, stored: Callable[[int], Sequence[T]], inputs: Inputs
) -> list[tuple[str, T]]:
    """The given history or else the stored one, and then the recent entries."""
    if request.user_id is not None and request.user_id not in users:
        inputs.ignore("/user_id", "not a user that this model knows")
    if request.user_id is not None and request.history is None and not request.recent:  # so all rests on the id
        inputs.tally("user_id", 1, request.user_id in users)
    if request.history is not None:
        past = oldest_first("history", request.history)
    else:
        entries = stored(users.row(request.user_id)) if request.user_id in users else []
        past = [(f"/stored/history/{position}", entry) for position, entry in enumerate(entries)]
    return [*past, *oldest_first("recent", request.recent)]


def is_known_item(pointer: str, is_known: bool, otherwise: str, inputs: Inputs) -> bool:
    if not pointer.startswith("/stored/"):
        inputs.tally("item_id", 1, is_known)
    if not is_known:
        inputs.ignore(pointer, otherwise)
    return is_known


def bare_history(
    request: Fields, users: Vocabulary, stored: Ragged, items: Vocabulary, window: int
) -> tuple[int, list[int]]:
    """The user's row, or -1, and the rows of a history that is all plain ids in use."""
    user = users.lookup(request["user_id"]) if "user_id" in request else -1
    if "history" in request or user < 0:
        rows = distinct_rows(request.get("history", []), items.lookup, window)
        if "recent" not in request:
            return user, rows
    else:
        rows = stored[user][-window:].tolist()
    rows += distinct_rows(request.get("recent", []), items.lookup, window - len(rows))
    if len(set(rows)) < len(rows):
        raise Irregular
    return user, rows


def oldest_first(field: str, entries: Sequence[T]) -> list[tuple[str, T]]:
    """Each entry with its pointer. Entries at one time stay in the order given, whatever they hold."""
    pointed = [(f"/{field}/{position}", entry) for position, entry in enumerate(entries)]
    timed = {n: time for n, entry in enumerate(entries) if (time := getattr(entry, "time", None)) is not None}
    if not timed:
        return pointed
    for position in sorted(set(range(len(entries))) - timed.keys()):
        raise RequestError(f"/{field}/{position}/time", "Give a time for every entry or for none.")
    moments, _ = moments_of(field, timed)
    return [pointed[position] for position in sorted(moments, key=moments.__getitem__)]


def moments_of(field: str, times: Mapping[int, str | float]) -> tuple[dict[int, float], bool]:
    """Each position's time as a number, and whether they are dates. Numbers are, where a table's would be."""
    is_compact = all(isinstance(time, int) and re.fullmatch(COMPACT_DATE, str(time)) for time in times.values())
    moments, kinds = {}, set()
    for position, time in times.items():
        try:
            moments[position], is_date = read_time(str(time) if is_compact else time)
        except (ValueError, OverflowError):
            message = (
                "A time is a date like 2024-03-01, a timestamp or a number, and not a placeholder such as 9999-12-31."
            )
            raise RequestError(f"/{field}/{position}/time", message) from None
        kinds.add(is_date)
        if len(kinds) > 1:
            raise RequestError(f"/{field}/{position}/time", "Times must be all dates or all numbers.")
    if kinds == {False} and (unit := plain_unit(unit_counts(numbers := np.array(list(moments.values()))))):
        return dict(zip(moments, unit.seconds(numbers).tolist(), strict=True)), True
    if True in kinds and max(moments.values()) - min(moments.values()) > FAR_APART:
        for position in compress(moments, stand_apart(np.array(list(moments.values())), FAR_APART)):
            raise RequestError(
                f"/{field}/{position}/time", "This is a placeholder, far from the history's other dates."
            )
    return moments, True in kinds


def within_window(entries: list[tuple[str, T]], window: int, inputs: Inputs) -> list[tuple[str, T]]:
    for pointer, _ in entries[:-window]:
        inputs.ignore(pointer, f"beyond the history window of {window}")
    return entries[-window:]


def latest_of_each(entries: list[tuple[str, Item]], inputs: Inputs) -> list[tuple[str, Item]]:
    latest = {entry.item_id: pointer for pointer, entry in entries}
    for pointer, entry in entries:
        if latest[entry.item_id] != pointer:
            inputs.ignore(pointer, "repeated later")
    return [(pointer, entry) for pointer, entry in entries if latest[entry.item_id] == pointer]


def escaped(id_: str) -> str:
    """An id as one step of a JSON Pointer."""
    return id_.replace("~", "~0").replace("/", "~1")
