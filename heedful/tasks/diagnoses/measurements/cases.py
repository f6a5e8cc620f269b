"""The measurements of a batch of requests: which are used, what is left of them under masks, and their evidence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from heedful.errors import RequestError
from heedful.explain.inputs import InputGroup, Inputs, Pointers, escaped, flattened
from heedful.explain.masks import Masks
from heedful.explain.nodes import Node, node
from heedful.features.timeline import chronological, window_starts
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Floats, Ints, Objects, Ragged, is_repeat, objects, offsets_of
from heedful.tasks.diagnoses.measurements.course import course_of, leading, value_text
from heedful.tasks.diagnoses.measurements.measures import Column, Measures, Values, cutoffs_of
from heedful.tasks.diagnoses.measurements.results import numbers_in, result_order
from heedful.tasks.diagnoses.measurements.summaries import Series
from heedful.tasks.diagnoses.request import AFTER, MAX_VALUES, DiagnosisRequest, time_of
from heedful.tasks.moments import moments_of

Timed = tuple[dict[str, Any], Sequence[float], float]  # a request's series, all their values' times, and its `at`
UNMEASURED: Timed = ({}, (), np.inf)


@dataclass(frozen=True)
class MeasuredCases:
    measures: Measures
    slots: Ints  # one for each of `series_inputs`
    positions: Ragged  # each series' values, oldest first, among `value_inputs`
    values: Values
    times: Floats
    entries: Objects  # the values as they were given
    series_inputs: InputGroup
    value_inputs: InputGroup

    def under(self, masks: Masks) -> Series:
        """Each mask is an example."""
        kept = masks.kept(self.series_inputs)
        positions = self.positions.take(kept.values)
        if len(masks.removed_from(self.value_inputs)[0]):
            positions = positions.where(masks.keeps(self.value_inputs, kept.owners[positions.owners], positions.values))
        return Series.of(kept.owners, self.slots[kept.values], positions, self.values, self.times)

    def evidence(self, series: Series) -> list[Node]:
        """For one mask's series."""
        owners = (
            self.positions.offsets.searchsorted(series.positions.values[series.positions.offsets[:-1]], "right") - 1
        )
        nodes = []
        for number, pointer in enumerate(self.series_inputs.pointers.written(owners)):
            own, measure = series.positions[number], self.measures.every[series.slots[number]]
            values, results = self.values.take(own), [entry["value"] for entry in self.entries[own]]
            text = partial(value_text, measure, values, results)
            roles = leading(values)
            parts = [
                node("value", input=part, name=f"{text(place)}, at {self.entries[own[place]]['time']}{role}")
                for (place, role), part in zip(
                    roles.items(), self.value_inputs.pointers.written(own[list(roles)]), strict=True
                )
            ]
            name = measure.name + course_of(values, text)
            nodes.append(node("measurement", input=pointer, id=measure.name, name=name, parts=parts))
        return nodes


def read_measurements(
    requests: Sequence[DiagnosisRequest], measures: Measures, window: int, inputs: Inputs
) -> MeasuredCases:
    given = inputs.each(partial(timed, measures), requests, UNMEASURED)
    names, by_case = flattened([list(series) for series, _, _ in given])
    series, slots = Pointers.under("/measurements", by_case.owners, objects(names)), measures.slots(names)
    members, lists = flattened([own for series, _, _ in given for own in series.values()])
    is_unknown, is_repeated = slots < 0, is_repeat(series.cases, slots)
    read = np.flatnonzero(~(is_unknown | is_repeated)[lists.owners])
    owners, times = lists.owners[read], np.fromiter(chain.from_iterable(times for _, times, _ in given), float)[read]
    entries = objects(members)[read]
    order = chronological(owners, times, lambda tied: [result_order([entry["value"] for entry in entries[tied]])])
    times, entries, pointers = times[order], entries[order], series.below(owners, "", lists.places[read][order])
    results, units = ([entry.get(field) for entry in entries] for field in ("value", "unit"))
    distinct = Vocabulary(dict.fromkeys(unit or "" for unit in units))
    values, faults = measures.read(
        slots[owners],
        numbers_in(results),
        Column(np.arange(len(read)), results),
        Column(distinct.rows([u or "" for u in units]), distinct.ids),
    )
    cutoffs = cutoffs_of(np.array([at for _, _, at in given]))
    is_later = times > cutoffs[pointers.cases, measures.is_dated[slots[owners]]]
    starts = offsets_of(np.bincount(owners, minlength=len(names)))[:-1]
    ends = starts + np.bincount(owners[~is_later], minlength=len(names))
    is_old = np.arange(len(read)) < window_starts(starts, ends, window)[owners]
    is_missing = np.array([result in (None, "") for result in results], dtype=bool)
    used = inputs.ignore(
        pointers, {AFTER: is_later, f"beyond the window of {window} values": is_old, "missing": is_missing} | faults
    )
    counts = np.bincount(owners[used], minlength=len(names))
    kept = inputs.ignore(
        series, {"not a measurement of this model": is_unknown, "repeated": is_repeated, "no usable value": counts == 0}
    )
    if len(measures):
        inputs.tally("measurements", np.arange(len(requests)), np.unique(series.cases[kept]))
    positions = Ragged(np.arange(len(used)), offsets_of(counts[kept]))
    groups = inputs.use(series.take(kept)), inputs.use(pointers.take(used))
    return MeasuredCases(measures, slots[kept], positions, values.take(used), times[used], entries[used], *groups)


def timed(measures: Measures, request: DiagnosisRequest) -> Timed:
    series = request.measurements or {}
    if not (times := [entry["time"] for own in series.values() for entry in own]):
        return series, [], np.inf
    if len(times) > MAX_VALUES:
        raise RequestError("/measurements", f"A request may hold {MAX_VALUES:,} values.")

    def place(position: int) -> str:
        ends = np.cumsum(list(map(len, series.values())))
        name = list(series)[number := int(ends.searchsorted(position, "right"))]
        return f"{escaped(name)}/{position - ends[number] + len(series[name])}"

    if not len(measures):
        return series, [0.0] * len(times), np.inf
    moments, are_dates = moments_of("measurements", times, place, measures.are_dates)
    if are_dates != measures.are_dates:
        kind = "dates" if measures.are_dates else "numbers"
        raise RequestError(f"/measurements/{place(0)}/time", f"Give the times as {kind}, as the training data did.")
    return series, moments, time_of(request, are_dates, are_dates)
