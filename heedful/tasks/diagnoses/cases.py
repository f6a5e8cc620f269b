"""A batch of diagnosis requests: the visits, codes, attributes and dates in use, under masks and as evidence."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise
from typing import Any

import numpy as np

from heedful.explain.cases import Cases
from heedful.explain.inputs import InputGroup
from heedful.explain.masks import Masks
from heedful.explain.nodes import Node, node
from heedful.ragged import Floats, Ints, Objects, Ragged
from heedful.tasks.diagnoses.attributes import gaps_of
from heedful.tasks.diagnoses.encoder import Encoder
from heedful.tasks.diagnoses.histories import Histories
from heedful.tasks.diagnoses.measurements.cases import MeasuredCases


@dataclass(frozen=True)
class VisitCases(Cases):
    """The visits in use, case after case and oldest first."""

    encoder: Encoder
    codes: list[str]
    visits: Ragged  # rows of `codes`, one for each of `code_inputs`
    values: Floats  # visits x (attributes, and then the date); NaN where missing
    value_positions: Ints  # the same shape: in `attribute_inputs`, and then in `time_inputs`, or -1
    entries: Objects  # the visits as they were given
    measured: MeasuredCases
    visit_inputs: InputGroup
    code_inputs: InputGroup
    attribute_inputs: InputGroup
    time_inputs: InputGroup

    def under(self, masks: Masks) -> Histories:
        """One for each mask. Its codes are positions in `code_inputs`, and its sources in `visit_inputs`."""
        kept = masks.kept(self.visit_inputs)
        codes, values = self.visits.positions(kept.values), self.values[kept.values]
        if masks.removes:
            owners, positions = kept.owners, self.value_positions[kept.values]
            codes = codes.where(masks.keeps(self.code_inputs, owners[codes.owners], codes.values))
            for group, own in ((self.attribute_inputs, slice(-1)), (self.time_inputs, slice(-1, None))):
                visits, slots = (positions[:, own] >= 0).nonzero()
                is_removed = ~masks.keeps(group, owners[visits], positions[:, own][visits, slots])
                values[:, own][visits[is_removed], slots[is_removed]] = np.nan
        histories = Histories.of(codes, values, kept.offsets[:-1], kept.offsets[1:], self.encoder.settings)
        return replace(histories, sources=kept.values[histories.sources])

    def evidence(self, history: Histories, code_fields: Callable[[int], dict[str, Any]]) -> list[Node]:
        """For one mask's history, with what the model says of each of `codes`."""
        positions, offsets, sources = history.visits.values, history.visits.offsets.tolist(), history.sources
        codes = [
            node("code", input=pointer, **code_fields(row))
            for pointer, row in zip(
                self.code_inputs.pointers.written(positions), self.visits.values[positions].tolist(), strict=True
            )
        ]
        numbers = sources + 1 - self.visit_inputs.offsets[self.visit_inputs.pointers.cases[sources]]
        columns = (
            self.visit_inputs.pointers.written(sources),
            self.entries[sources],
            numbers,
            pairwise(offsets),
        )
        return [
            node(
                "visit",
                input=pointer,
                name=name_of(visit.get("time"), number),
                parts=codes[start:end] + others,
            )
            for pointer, visit, number, (start, end), others in zip(*columns, self.value_nodes(history), strict=True)
        ]

    def value_nodes(self, history: Histories) -> list[list[Node]]:
        """Each visit's attributes, and its date where that gives a gap before or after it."""
        nodes: list[list[Node]] = [[] for _ in history.sources]
        positions, (visits, slots) = (
            self.value_positions[history.sources],
            (~np.isnan(history.values[:, :-1])).nonzero(),
        )
        for visit, slot, pointer in zip(
            visits, slots, self.attribute_inputs.pointers.written(positions[visits, slots]), strict=True
        ):
            attribute = self.encoder.attributes.named[slot]
            nodes[visit].append(
                node("attribute", input=pointer, id=attribute.name, name=attribute.shown(history.values[visit, slot]))
            )
        gaps = gaps_of(np.append(history.values[:, -1], np.nan), np.zeros(1, dtype=np.int64))
        dated = np.flatnonzero(~(np.isnan(gaps[:-1]) & np.isnan(gaps[1:])))
        for visit, gap, pointer in zip(
            dated, gaps[dated].tolist(), self.time_inputs.pointers.written(positions[dated, -1]), strict=True
        ):
            name = (
                "The date from which the next gap counts"
                if math.isnan(gap)
                else f"{round(gap):,} day{'s' * (round(gap) != 1)} after the previous visit"
            )
            nodes[visit].append(node("gap", input=pointer, name=name))
        return nodes


def name_of(time: Any, number: int) -> str:
    return time.isoformat() if isinstance(time, date) else str(number if time is None else time)
