"""Which items a request rules out, by its `filter` and by what is available `at` its time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from heedful.errors import RequestError
from heedful.explain.inputs import escaped
from heedful.explain.schema import Schema, object_of
from heedful.features.text import fold
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Bools, Floats, Ints, Ragged
from heedful.tables.cells import plain_id
from heedful.tables.columns import column_key
from heedful.tasks.moments import moment_at, moment_of
from heedful.tasks.recommendations.catalogue import Catalogue
from heedful.tasks.recommenders.availability import REST_OF_THE_DAY
from heedful.tasks.recommenders.store import UserStore

SUGGESTED_VALUES = 100
NO_ITEMS = np.zeros(0, dtype=np.int64)


def key_of(text: str) -> str:
    return fold(plain_id(text.strip()))


class ValueIndex:
    """One column's items, by their text and in order of their number."""

    def __init__(self, items: Ints, texts: pd.Series, numbers: Floats) -> None:
        places, distinct = pd.factorize(texts)
        self.keys, rows = Vocabulary.with_rows(pd.Series(map(key_of, distinct.tolist()), dtype=str))
        self.by_key = Ragged.from_pairs(rows[places], items, len(self.keys))
        order = np.argsort(numbers, kind="stable")[: np.sum(~np.isnan(numbers))]
        self.numbers, self.by_number = numbers[order], items[order]

    def between(self, low: float, high: float) -> Ints:
        return self.by_number[self.numbers.searchsorted(low) : self.numbers.searchsorted(high, side="right")]

    def having(self, value: Any) -> Ints:
        if not isinstance(value, str) and len(self.numbers):
            return self.between(value, value)
        return self.by_key[row] if (row := self.keys.row(key_of(str(value)))) >= 0 else NO_ITEMS


class Rule(NamedTuple):
    items: list[Ints]
    is_wanted: bool  # whether an item must be among them, or must not


class Restriction(NamedTuple):
    barred: Callable[[], Bools] | None  # for each item
    unmatched: list[str]  # the pointers of values that no item has


class Filters:
    def __init__(self, store: UserStore, catalogue: Catalogue) -> None:
        self.store, self.catalogue, self.index = store, catalogue, cache(self._index)

    @cached_property
    def names(self) -> list[str]:
        return sorted(
            {
                "item_id",
                "title",
                "available",
                *["tag"] * bool(len(self.catalogue.tags.names)),
                *self.catalogue.columns.names,
            }
        )

    def schema(self) -> Schema | None:
        """A column of numbers or dates takes bounds, and any other a list, with its commonest values to choose from."""
        tags, values = self.catalogue.tags, self.catalogue.columns.values
        bounds = {"type": "object", "properties": {end: {"type": ["number", "string"]} for end in ("min", "max")}}

        def one_of(texts: pd.Series) -> Schema:
            examples = sorted(texts.value_counts().index[:SUGGESTED_VALUES])
            return {"type": "array", "items": {"type": "string", "examples": examples}}

        own = {"tag": one_of(pd.Series(tags.names.array[tags.rows.values]))} if len(tags.names) else {}
        for name, rows in values.groupby("column"):
            own.setdefault(str(name), bounds if rows["number"].notna().any() else one_of(rows["text"]))
        return object_of(own | {"item_id": {"type": "array", "items": {"type": "string", "x-search": "inputs"}}})

    def _index(self, name: str) -> ValueIndex:
        items, tags, in_stock = (
            np.arange(len(self.store.items)),
            self.catalogue.tags,
            self.catalogue.availability.in_stock,
        )
        if name == "available":
            return ValueIndex(items, pd.Series(in_stock).astype(str), in_stock * 1.0)
        if name in ("item_id", "title"):
            texts = self.store.titles if name == "title" else self.store.items.array
            return ValueIndex(items, pd.Series(texts, dtype=str), np.full(len(items), np.nan))
        own = self.catalogue.columns.values[self.catalogue.columns.values["column"] == name]
        if name == "tag":
            own = pd.concat([own, pd.DataFrame({"item": tags.rows.owners, "text": tags.names.array[tags.rows.values]})])
        return ValueIndex(own["item"].to_numpy(), own["text"], own["number"].to_numpy())

    def restriction(self, filter_: Mapping[str, Any] | None, at: Any) -> Restriction:
        """Raises RequestError. The mask is made when it is first wanted."""
        availability, time, unmatched = self.catalogue.availability, self.time_of(at), list[str]()
        rules = [rule for name, own in (filter_ or {}).items() for rule in self.rules(name, own, unmatched)]

        @cache
        def barred() -> Bools:
            mask = ~availability.holds(slice(None), time)
            for lists, is_wanted in rules:
                own = np.ones_like(mask) if is_wanted else mask
                for items in lists:
                    own[items] = not is_wanted
                mask |= own
            return mask

        return Restriction(barred if rules or availability.is_limited else None, unmatched)

    def time_of(self, at: Any) -> float:
        availability = self.catalogue.availability
        if at is None:
            return availability.now(self.store.period)
        time, is_date = moment_at(at, bool(availability.are_dates))
        if availability.has_times and is_date != availability.are_dates:
            raise RequestError("/at", f"This model's times are {'dates' if availability.are_dates else 'numbers'}.")
        return time

    def rules(self, name: str, condition: Any, unmatched: list[str]) -> Iterator[Rule]:
        pointer = f"/filter/{escaped(name)}"
        if column_key(name) not in self.names:
            raise RequestError(pointer, f"Items have no such column. Filter by: {', '.join(self.names)}.")
        index = self.index(column_key(name))

        def having(pointer: str, given: Any) -> list[Ints]:
            values: Sequence[Any] = given if isinstance(given, list) else [given]
            found = {value: index.having(value) for value in dict.fromkeys(values)}
            places = (n for n, value in enumerate(values) if not len(found[value]))
            unmatched.extend(f"{pointer}/{n}" if values is given else pointer for n in places)
            return list(found.values())

        if not isinstance(condition, dict):
            yield Rule(having(pointer, condition), True)
            return
        if "all" in condition:
            yield from (Rule([items], True) for items in having(f"{pointer}/all", condition["all"]))
        if "not" in condition:
            yield Rule(having(f"{pointer}/not", condition["not"]), False)
        if any(condition.get(end) is not None for end in ("min", "max")):
            if not len(index.numbers):
                raise RequestError(pointer, "This column holds no numbers or dates, so it has no `min` or `max`.")
            yield Rule([index.between(*(bound_of(condition, end, pointer) for end in ("min", "max")))], True)


def bound_of(condition: Mapping[str, Any], end: str, pointer: str) -> float:
    if condition.get(end) is None:
        return -np.inf if end == "min" else np.inf
    if not (moment := moment_of(condition[end])):
        raise RequestError(f"{pointer}/{end}", "A bound is a number, or a date like 2024-03-01.")
    value, is_date = moment
    return value + REST_OF_THE_DAY * (end == "max" and is_date and value % 86_400 == 0)
