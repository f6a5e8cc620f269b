"""Reads a diagnosis request: the visits, codes, attributes and dates in use, and the reasons for the rest."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from heedful.errors import RequestError
from heedful.explain.cancellation import stop_if_unwanted
from heedful.explain.scorer import Inputs
from heedful.ragged import Bools, Floats, Ints
from heedful.tables.columns import column_key
from heedful.tasks.diagnoses.attributes import Attributes
from heedful.tasks.diagnoses.encoder import Encoder, counts_as_visit
from heedful.tasks.diagnoses.request import MAX_CODES, MAX_DISTINCT_CODES, DiagnosisRequest, Visit
from heedful.tasks.history import escaped, moments_of, within_window

AMBIGUOUS = "This code is valid in more than one system. Give the visit's `system`."
NO_COLUMN = -1


@dataclass(frozen=True, eq=False)
class Code:
    id: str
    name: str | None
    vector: Tensor
    recurring_label: int
    ancestors: dict[str, float]  # the attention on each
    parts: Any  # the ancestors, settled


@dataclass(frozen=True)
class History:
    """The V visits in use, oldest first. Each input has its column in a keep-mask."""

    visits: list[Visit]
    visit_columns: Ints
    codes: list[Code]
    code_columns: Ints
    code_visits: Ints
    values: Floats  # V x (attributes, and then the time); NaN where missing
    value_columns: Ints
    uncoded_visits: bool

    def kept_visits(self, keep: Bools) -> Bools:
        has_code, (masks, codes) = np.zeros((len(keep), len(self.visits)), dtype=bool), self.kept_codes(keep).nonzero()
        has_code[masks, self.code_visits[codes]] = True
        return counts_as_visit(has_code, self.kept_values(keep), self.uncoded_visits) & keep[:, self.visit_columns]

    def kept_codes(self, keep: Bools) -> Bools:
        return keep[:, self.code_columns] & keep[:, self.visit_columns[self.code_visits]]

    def kept_values(self, keep: Bools) -> Floats:
        """Masks x V x (attributes, and then the time). What has no column is NaN already."""
        return np.where(keep[:, self.value_columns], self.values, np.nan)


Meaning = Callable[[str, str | None], Code | str]


def read_history(request: DiagnosisRequest, meaning: Meaning, encoder: Encoder, inputs: Inputs) -> History:
    attributes, uncoded_visits, usable = encoder.attributes, encoder.settings.uncoded_visits, []
    visits = [*in_order("history", request.history), *in_order("recent", request.recent)]
    check_codes([visit for _, visit, _ in visits])
    for pointer, visit, date in visits:
        stop_if_unwanted()
        codes, given = read_codes(pointer, visit, meaning, inputs), read_attributes(pointer, visit, attributes, inputs)
        if codes or (given and uncoded_visits):
            usable.append((pointer, (visit, date, codes, given)))
        else:
            inputs.ignore(pointer, "no usable code" + " or attribute" * (uncoded_visits and bool(attributes.named)))
    if len(encoder.nodes):
        n_codes = sum(len(set(visit.codes)) or bool(visit.attributes) for _, visit, _ in visits) or bool(visits)
        inputs.tally("code", n_codes, sum(len(codes) for _, (_, _, codes, _) in usable))
    for slot, attribute in enumerate(attributes.named):
        own = [given[slot][1] for _, (*_, given) in usable if slot in given]
        inputs.tally(attribute.name, len(visits), len(own) - sum(map(attribute.is_out_of_range, own)))
    if attributes.gap:
        inputs.tally("time", len(visits), sum(date is not None for _, _, date in visits))
    used = within_window(usable, encoder.settings.window, inputs)
    values = np.full((len(used), len(attributes.named) + 1), np.nan)
    value_columns = np.full(values.shape, NO_COLUMN)
    visit_columns, all_codes, code_columns, code_visits = [], [], [], []
    latest = -np.inf
    for place, (pointer, (_, date, codes, given)) in enumerate(used):
        visit_columns.append(inputs.use(pointer))
        for code_pointer, code in codes.values():
            all_codes.append(code)
            code_columns.append(inputs.use(code_pointer))
            code_visits.append(place)
        for slot, (value_pointer, value) in given.items():
            values[place, slot], value_columns[place, slot] = value, inputs.use(value_pointer)
        if attributes.gap and date is not None:
            if date < latest:
                raise RequestError(
                    f"{pointer}/time", "A visit in `recent` must not be earlier than those in `history`."
                )
            values[place, -1], value_columns[place, -1], latest = date, inputs.use(f"{pointer}/time"), date
    columns = (np.array(column, dtype=np.int64) for column in (visit_columns, code_columns, code_visits))
    return History(
        [visit for _, (visit, *_) in used],
        next(columns),
        all_codes,
        next(columns),
        next(columns),
        values,
        value_columns,
        uncoded_visits,
    )


def check_codes(visits: list[Visit]) -> None:
    n_codes = sum(len(visit.codes) for visit in visits)
    if n_codes > MAX_DISTINCT_CODES and (
        n_codes > MAX_CODES or len({(code, v.system) for v in visits for code in v.codes}) > MAX_DISTINCT_CODES
    ):
        message = f"A request may hold {MAX_CODES:,} codes, of which {MAX_DISTINCT_CODES:,} are different."
        raise RequestError("/history", message)


def in_order(field: str, visits: list[Visit]) -> list[tuple[str, Visit, float | None]]:
    """Oldest first, each with its pointer and date. A time may be deleted, to check its effect."""
    timed = {n: visit.time for n, visit in enumerate(visits) if visit.time is not None}
    moments, are_dates = moments_of(field, timed)
    order = sorted(moments, key=moments.__getitem__)
    if len(timed) < len(visits):
        if order != list(timed):
            first = next(n for n in range(len(visits)) if n not in timed)
            raise RequestError(
                f"/{field}/{first}/time", "Give a time for every visit, or give the visits oldest first."
            )
        order = list(range(len(visits)))
    return [(f"/{field}/{n}", visits[n], moments.get(n) if are_dates else None) for n in order]


def read_codes(visit_pointer: str, visit: Visit, meaning: Meaning, inputs: Inputs) -> dict[str, tuple[str, Code]]:
    codes: dict[str, tuple[str, Code]] = {}
    for position, text in enumerate(visit.codes):
        pointer, code = f"{visit_pointer}/codes/{position}", meaning(text, visit.system)
        if isinstance(code, str):
            if code == AMBIGUOUS:
                raise RequestError(pointer, AMBIGUOUS)
            inputs.ignore(pointer, code)
        elif code.id in codes:
            inputs.ignore(pointer, "repeated")
        else:
            codes[code.id] = (pointer, code)
    return codes


def read_attributes(
    visit_pointer: str, visit: Visit, attributes: Attributes, inputs: Inputs
) -> dict[int, tuple[str, float]]:
    found: dict[int, tuple[str, float]] = {}
    for name, given in (visit.attributes or {}).items():
        pointer, slot = f"{visit_pointer}/attributes/{escaped(name)}", attributes.places.get(column_key(name))
        if slot is None or slot in found:
            inputs.ignore(pointer, "not an attribute of this model" if slot is None else "repeated")
        elif isinstance(value := attributes.named[slot].read(given), str):
            inputs.ignore(pointer, value)
        else:
            found[slot] = (pointer, value)
    return found
