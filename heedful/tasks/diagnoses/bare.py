"""Reads many regular diagnosis requests straight into flat arrays."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from itertools import chain, compress
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from heedful.explain.bare import Fields, Irregular
from heedful.ragged import Ragged, offsets_of
from heedful.tables.columns import column_key
from heedful.tables.limits import MAX_ID
from heedful.tables.times import read_time
from heedful.tasks.diagnoses.encoder import Encoder, Histories, counts_as_visit
from heedful.tasks.diagnoses.reading import Code, Meaning
from heedful.tasks.diagnoses.request import MAX_CODES_A_VISIT, Visit
from heedful.tasks.history import FAR_APART

VISIT_FIELDS = frozenset(Visit.model_fields)
CODES, TIME = itemgetter("codes"), itemgetter("time")
key_of = lru_cache(1_000)(column_key)


class Read(NamedTuple):
    rows: list[int]
    sizes: list[int]
    times: list[float]
    values: list[list[float]]


class Spellings(dict[str, int]):
    """One system's codes as they are written, and their rows in the batch's table."""

    def __init__(self, system: str | None, meaning: Meaning, table: dict[Code, int]) -> None:
        self.system, self.meaning, self.table = system if system is None else short_text(system), meaning, table

    def __missing__(self, text: str) -> int:
        if isinstance(code := self.meaning(short_text(text), self.system), str):
            raise Irregular
        self[text] = row = self.table.setdefault(code, len(self.table))
        return row


def short_text(value: Any) -> str:
    if type(value) is not str or len(value) > MAX_ID:
        raise Irregular
    return value


@lru_cache(100_000)
def date_of(text: str) -> float:
    seconds, is_date = read_time(short_text(text))
    if not is_date:
        raise Irregular
    return seconds


class BareReader:
    def __init__(self, meaning: Meaning, encoder: Encoder) -> None:
        self.meaning, self.attributes, self.settings = meaning, encoder.attributes, encoder.settings
        self.table: dict[Code, int] = {}
        self.systems: dict[str | None, Spellings] = {}

    def histories(self, found: dict[int, Read]) -> tuple[list[int], Histories | None]:
        """Less any request with a visit that repeats a code, or has too many or nothing usable."""
        if not found:
            return [], None
        rows, sizes, times, values = (list(chain.from_iterable(part)) for part in zip(*found.values(), strict=True))
        visits, bounds = (
            Ragged(np.array(rows, dtype=np.int64), offsets_of(sizes)),
            offsets_of([len(one.sizes) for one in found.values()]),
        )
        columns = np.column_stack([np.array(values).reshape(len(visits), -1), np.array(times, dtype=float)])
        keys = np.sort(visits.owners << 32 | visits.values)
        is_odd = ~counts_as_visit(visits.lengths > 0, columns, self.settings.uncoded_visits)
        is_odd |= visits.lengths > MAX_CODES_A_VISIT
        is_odd[keys[1:][keys[1:] == keys[:-1]] >> 32] = True
        if is_odd.any():
            return self.histories(dict(compress(found.items(), ~np.logical_or.reduceat(is_odd, bounds[:-1]))))
        return list(found), Histories(visits, bounds[:-1], bounds[1:], columns)

    def read(self, request: Fields) -> Read:
        visits = request["history"]
        lists, fields = list(map(CODES, visits)), set().union(*visits)
        if (
            {type(visits), *map(type, lists)} != {list}
            or not 0 < len(visits) <= self.settings.window
            or not fields <= VISIT_FIELDS
        ):
            raise Irregular
        if "system" in fields:
            rows = [row for visit in visits for row in map(self.rows_in(visit.get("system")), visit["codes"])]
        else:
            rows = list(map(self.rows_in(None), chain.from_iterable(lists)))
        values = [self.values(visit) for visit in visits] if self.attributes.named or "attributes" in fields else []
        return Read(
            rows, list(map(len, lists)), self.dates(visits) if "time" in fields else [np.nan] * len(visits), values
        )

    def rows_in(self, system: str | None) -> Callable[[str], int]:
        if system not in self.systems:
            self.systems[system] = Spellings(system, self.meaning, self.table)
        return self.systems[system].__getitem__

    def dates(self, visits: list[Fields]) -> list[float]:
        times = list(map(TIME, visits))
        are_numbers = not self.attributes.gap and all(type(time) is int and abs(time) < 2**53 for time in times)
        moments = times if are_numbers else list(map(date_of, times))
        if moments != sorted(moments) or moments[-1] - moments[0] > FAR_APART:
            raise Irregular
        return moments

    def values(self, visit: Fields) -> list[float]:
        values = [np.nan] * len(self.attributes.named)
        for name, given in visit.get("attributes", {}).items():
            slot = self.attributes.places[key_of(short_text(name))]
            value = self.attributes.named[slot].read(given if type(given) in (int, float, bool) else short_text(given))
            if isinstance(value, str) or values[slot] == values[slot]:
                raise Irregular
            values[slot] = value
        return values
