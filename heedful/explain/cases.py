"""What a task makes of a batch of requests, and what a model makes of that."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from heedful.explain.inputs import Inputs, Pointers, members_of
from heedful.explain.messages import DEFAULT_K
from heedful.ragged import Bools, Floats, Ints, Objects, Ragged, is_repeat


@dataclass(frozen=True)
class Targets:
    """For each mask, the outputs that are to be scored: labels, or whole texts."""

    rows: Ragged  # of `labels` and `names`
    labels: Objects
    names: Objects

    def with_rows(self, rows: Ragged) -> Targets:
        return Targets(rows, self.labels, self.names)

    def take(self, masks: Ints) -> Targets:
        return self.with_rows(self.rows.take(masks))

    def first(self, count: int) -> Targets:
        """Of one mask."""
        rows = self.rows.values[:count]
        return self.with_rows(Ragged(rows, np.array([0, len(rows)])))


class Outputs(NamedTuple):
    targets: Targets  # best first
    scores: Floats  # for each of `targets.rows.values`

    def where(self, keep: Bools) -> Outputs:
        return Outputs(self.targets.with_rows(self.targets.rows.where(keep)), self.scores[keep])


@dataclass(frozen=True)
class Choices:
    """What each case chooses from: its own candidates or, if it is open, anything that it does not exclude."""

    candidates: Targets
    is_open: Bools
    excluded: Ragged
    k: Ints
    barred: Sequence[Callable[[], Bools] | None] = ()  # for each case, a mask of the other labels that it rules out

    @classmethod
    def of(
        cls, requests: Sequence[Any], candidates: Targets, excluded: Ragged | None = None, default_k: int = DEFAULT_K
    ) -> Choices:
        is_open, counts = [request.candidates is None for request in requests], candidates.rows.lengths.tolist()
        k = [
            min(r.k or (default_k if r.candidates is None else n), 2**62) for r, n in zip(requests, counts, strict=True)
        ]
        return cls(candidates, np.array(is_open), excluded or Ragged.empty(len(requests)), np.array(k))

    def take(self, cases: Ints, k: int) -> Choices:
        return Choices(
            self.candidates.take(cases),
            self.is_open[cases],
            self.excluded.take(cases),
            np.full(len(cases), k),
            self.barred and [self.barred[case] for case in cases],
        )


@dataclass(frozen=True)
class Cases:
    """A task adds its own columns."""

    inputs: Inputs
    choices: Choices


def choose_labels(
    requests: Sequence[Any],
    labels: Objects,
    names: Objects,
    find: Callable[[list[Any], Pointers], Ints],
    inputs: Inputs,
    barred: Callable[[Ints, Ints], Mapping[str, Bools]] = lambda cases, rows: {},
) -> Choices:
    """Among labels that are known beforehand. `find` gives their rows, or -1, and `barred` why candidates are out."""

    def rows_in(field: str) -> Ragged:
        if not any(lists := [getattr(request, field) or () for request in requests]):
            return Ragged.empty(len(requests))
        texts, pointers = members_of(field, lists)
        rows = find(texts, pointers)
        reasons = {"not one that this model can predict": rows < 0}
        if field == "candidates":
            reasons |= {"repeated": is_repeat(pointers.cases, rows), **barred(pointers.cases, rows)}
        used = inputs.ignore(pointers, reasons)
        return Ragged.from_pairs(pointers.cases[used], rows[used], len(requests))

    asked, excluded = rows_in("candidates"), rows_in("exclude")
    if len(asked.values):
        asked = asked.where(~excluded.holds(asked.owners, asked.values))
    return Choices.of(requests, Targets(asked, labels, names), excluded)
