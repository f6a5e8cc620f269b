"""Masks: each is one case of a batch, less some of its inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from heedful.errors import RequestError
from heedful.explain.inputs import InputGroup, Inputs
from heedful.explain.messages import Request
from heedful.explain.reasons import ALL, Topic
from heedful.ragged import Bools, Ints, Ragged, is_among


@dataclass(frozen=True)
class Masks:
    cases: Ints
    removed: Ragged  # the numbers of each mask's missing inputs

    @classmethod
    def of(cls, requests: Sequence[Request], inputs: Inputs, topics: Callable[[Masks], Iterable[Topic]]) -> Masks:
        """One for each request, from its `without`, which may name some of the `topics` that a mask leaves."""
        named = {case: request.without for case, request in enumerate(requests) if request.without}
        if not named:
            return cls(np.arange(len(requests)), Ragged.empty(len(requests)))
        removed: list[Sequence[int]] = [()] * len(requests)
        for case, numbers in inputs.numbers(named).items():
            removed[case] = [numbers[pointer] for pointer in named[case] if pointer in numbers]
            unknown = set(named[case]).difference(numbers, (entry["input"] for entry in inputs.ignored[case]))
            if any(pointer.startswith(ALL) for pointer in unknown):
                found = [
                    t for t in topics(cls(np.array([case]), Ragged.from_lists([removed[case]]))) if t.pointer in unknown
                ]
                members = {pointer for topic in found for pointer in topic.inputs}
                removed[case] = [*removed[case], *map(inputs.numbers({case: members})[case].__getitem__, members)]
                unknown -= {topic.pointer for topic in found}
            if unknown:
                first = next(n for n, pointer in enumerate(named[case]) if pointer in unknown)
                message = "This is not the `input` of any evidence or reason for this request."
                inputs.refusals.setdefault(case, RequestError(f"/without/{first}", message))
        return cls(np.arange(len(requests)), Ragged.from_lists(removed))

    def __len__(self) -> int:
        return len(self.cases)

    def take(self, masks: Ints) -> Masks:
        return Masks(self.cases[masks], self.removed.take(masks) if self.removes else Ragged.empty(len(masks)))

    def varied(self, also_removed: Ragged) -> Masks:
        """A copy of this one mask for each row."""
        copies = self.take(np.zeros(len(also_removed), dtype=np.int64))
        owners = np.concatenate([copies.removed.owners, also_removed.owners])
        numbers = np.concatenate([copies.removed.values, also_removed.values])
        return Masks(copies.cases, Ragged.from_pairs(owners, numbers, len(copies)))

    def removed_from(self, group: InputGroup) -> tuple[Ints, Ints]:
        """Each pair of a mask and a position in the group that it removes."""
        positions = self.removed.values - group.first
        is_own = (positions >= 0) & (positions < len(group.pointers))
        return self.removed.owners[is_own], positions[is_own]

    def keeps(self, group: InputGroup, masks: Ints, positions: Ints) -> Bools:
        """For pairs of a mask and a position in the group, where -1 is no input and is kept."""
        if not self.removes:
            return np.ones(len(masks), dtype=bool)
        (owners, removed), width = self.removed_from(group), len(group.pointers) + 1
        return ~is_among(masks * width + positions, owners * width + removed)

    def kept(self, group: InputGroup) -> Ragged:
        """For each mask, the positions in the group of its case's inputs that it keeps."""
        positions = Ragged.from_ranges(group.offsets[self.cases], group.offsets[self.cases + 1])
        return positions.where(self.keeps(group, positions.owners, positions.values)) if self.removes else positions

    @property
    def removes(self) -> bool:
        return bool(len(self.removed.values))
