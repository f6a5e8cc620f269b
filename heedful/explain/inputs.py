"""The inputs of a batch of requests: where each one is, which are in use, and why the others are not."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from heedful.errors import RequestError
from heedful.explain.messages import MAX_IGNORED
from heedful.ragged import Bools, Ints, Ragged, offsets_of

R = TypeVar("R")
T = TypeVar("T")


@dataclass(frozen=True)
class Pointers:
    """JSON Pointers as columns, case after case. Each is a stem and one more step, and is written only on demand."""

    cases: Ints
    steps: NDArray  # numbers or names
    stems: Callable[[Ints], Iterable[str]]  # from positions

    @classmethod
    def under(cls, stem: str, cases: Ints, steps: NDArray) -> Pointers:
        return cls(cases, steps, lambda positions: [stem] * len(positions))

    def __len__(self) -> int:
        return len(self.cases)

    def take(self, positions: Ints) -> Pointers:
        return Pointers(self.cases[positions], self.steps[positions], lambda some: self.stems(positions[some]))

    def below(self, parents: Ints, path: str, steps: NDArray) -> Pointers:
        """Each is a parent's pointer, then `path`, and then a step."""

        def stems(positions: Ints) -> list[str]:
            own = parents[positions].tolist()
            distinct = list(set(own))
            written = dict(zip(distinct, self.written(np.array(distinct, dtype=np.int64)), strict=True))
            return [written[parent] + path for parent in own]

        return Pointers(self.cases[parents], steps, stems)

    def written(self, positions: Ints) -> list[str]:
        if not len(positions):
            return []
        steps = self.steps[positions].tolist()
        steps = map(escaped, steps) if self.steps.dtype == object else steps
        return [f"{stem}/{step}" for stem, step in zip(self.stems(positions), steps, strict=True)]


@dataclass(frozen=True)
class Spans(Pointers):
    """Pieces of strings, as in `/text#120-187`. A step is a start. With an end of -1, it is the stem itself."""

    ends: Ints

    @classmethod
    def of(cls, cases: Ints, spans: Ints, stems: Callable[[Ints], Iterable[str]]) -> Spans:
        return cls(cases, spans[:, 0], stems, spans[:, 1])

    def take(self, positions: Ints) -> Spans:
        own = super().take(positions)
        return Spans(own.cases, own.steps, own.stems, self.ends[positions])

    def written(self, positions: Ints) -> list[str]:
        columns = (self.stems(positions), self.steps[positions].tolist(), self.ends[positions].tolist())
        return [stem if end < 0 else f"{stem}#{start}-{end}" for stem, start, end in zip(*columns, strict=True)]


def escaped(step: object) -> str:
    return str(step).replace("~", "~0").replace("/", "~1")


def flattened(lists: Sequence[Sequence[T]]) -> tuple[list[T], Ragged]:
    """All the lists' members, and each list's positions among them."""
    members = list(chain.from_iterable(lists))
    return members, Ragged(np.arange(len(members)), offsets_of(list(map(len, lists))))


def members_of(field: str, lists: Sequence[Sequence[T]]) -> tuple[list[T], Pointers]:
    """From each request's list in one field."""
    members, positions = flattened(lists)
    return members, Pointers.under(f"/{field}", positions.owners, positions.places)


@dataclass(frozen=True)
class InputGroup:
    """Inputs of one kind that can be removed. Among all the batch's inputs, they are numbered from `first`."""

    pointers: Pointers
    offsets: Ints  # where each case's begin
    first: int


class Inputs:
    def __init__(self, n_cases: int) -> None:
        self.n_cases, self.n_inputs = n_cases, 0
        self.groups: list[InputGroup] = []
        self.ignored: list[list[dict[str, str]]] = [[] for _ in range(n_cases)]
        self.refusals: dict[int, RequestError] = {}
        self.tallies: list[tuple[str, Ints, Ints]] = []

    def use(self, pointers: Pointers) -> InputGroup:
        group = InputGroup(pointers, pointers.cases.searchsorted(np.arange(self.n_cases + 1)), self.n_inputs)
        self.groups.append(group)
        self.n_inputs += len(pointers)
        return group

    def has_any(self, case: int) -> bool:
        return any(group.offsets[case] < group.offsets[case + 1] for group in self.groups)

    def ignore(self, pointers: Pointers, reasons: Mapping[str, Bools]) -> Ints:
        """Lists each input with the first reason that holds for it, and returns the positions of the others."""
        holds = np.array(list(reasons.values()))
        is_ignored = np.logical_or.reduce(holds)
        if len(positions := is_ignored.nonzero()[0]):
            texts, firsts = list(reasons), holds[:, positions].argmax(0).tolist()
            for case, pointer, first in zip(
                pointers.cases[positions].tolist(), pointers.written(positions), firsts, strict=True
            ):
                self.ignore_one(case, pointer, texts[first])
        return (~is_ignored).nonzero()[0]

    def ignore_one(self, case: int, pointer: str, reason: str) -> None:
        if len(self.ignored[case]) < MAX_IGNORED:
            self.ignored[case].append({"input": pointer, "reason": reason})
        elif case not in self.refusals:
            message = f"More than {MAX_IGNORED:,} inputs cannot be used. This one is {reason}."
            self.refusals[case] = RequestError(pointer, message)

    def refuse(self, pointers: Pointers, is_wrong: Bools, message: str, field: str = "") -> None:
        """Each request that has such an input. It is still read and scored with the others, and then not answered."""
        if len(positions := is_wrong.nonzero()[0]):
            for case, pointer in zip(pointers.cases[positions].tolist(), pointers.written(positions), strict=True):
                self.refusals.setdefault(case, RequestError(pointer + field, message))

    def each(self, read: Callable[[R], T], requests: Sequence[R], if_refused: T) -> list[T]:
        """What `read` makes of each request. It refuses one by raising RequestError."""
        results = []
        for case, request in enumerate(requests):
            try:
                results.append(read(request))
            except RequestError as error:
                self.refusals.setdefault(case, error.with_traceback(None))
                results.append(if_refused)
        return results

    def tally(self, column: str, given: Ints, usable: Ints) -> None:
        """For `Usage`: the case of each of a column's values, and of each that could be used."""
        self.tallies.append((column, given, usable))

    def numbers(self, wanted: Mapping[int, Iterable[str]]) -> dict[int, dict[str, int]]:
        """For each case, the numbers of the inputs that its pointers name, and of some others."""
        steps = {case: last_steps(pointers) for case, pointers in wanted.items()}
        numbers: dict[int, dict[str, int]] = {case: {} for case in wanted}
        for group in self.groups:
            offsets, own = group.offsets.tolist(), group.pointers.steps
            hits: list[int] = []
            for case, sought in steps.items():
                start, end = offsets[case : case + 2]
                hits += compress(range(start, end), map(sought.__contains__, own[start:end].tolist()))
            if hits:
                cases, pointers = group.pointers.cases[hits].tolist(), group.pointers.written(np.array(hits))
                for case, pointer, position in zip(cases, pointers, hits, strict=True):
                    numbers[case][pointer] = group.first + position
        return numbers


def last_steps(pointers: Iterable[str]) -> set[Any]:
    steps = {pointer.rpartition("/")[2].replace("~1", "/").replace("~0", "~") for pointer in pointers}
    numbers = (step.rpartition("#")[2].partition("-")[0] for step in steps)
    return steps | {int(number) for number in numbers if number.isdecimal() and len(number) < 20}
