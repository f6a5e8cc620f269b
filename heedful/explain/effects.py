"""Removal effects: the score, minus the score under a mask that leaves some inputs out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from heedful.errors import RequestError
from heedful.explain.cases import Targets
from heedful.explain.inputs import Inputs, flattened
from heedful.explain.masks import Masks
from heedful.explain.messages import Evidence
from heedful.explain.nodes import Node
from heedful.explain.scorer import Scorer
from heedful.ragged import Bools, Floats, Ragged

REMOVALS_A_PASS = 500_000
MIN_MASKS_A_PASS = 16


def effects_of(
    scorer: Scorer[Any], batch: Any, mask: Masks, targets: Targets, removals: Ragged, bears: Bools | None = None
) -> Floats:
    """Removals x targets x terms, for one mask. Only where `bears` holds is a pair of the first two scored."""
    rows = targets.rows.values
    bears = np.ones((len(removals), len(rows)), dtype=bool) if bears is None else bears
    step, parts = max(MIN_MASKS_A_PASS, REMOVALS_A_PASS // (1 + len(mask.removed.values))), []
    for start in range(0, len(removals) or 1, step):
        offsets = removals.offsets[start : start + step + 1]
        some = Ragged(removals.values[offsets[0] : offsets[-1]], np.append(0, offsets - offsets[0]))
        masks = mask.varied(some)  # the first removes nothing more
        owners, places = np.vstack([np.ones(len(rows), dtype=bool), bears[start : start + step]]).nonzero()
        terms = scorer.terms(batch, masks, targets.with_rows(Ragged.from_owners(owners, rows[places], len(masks))))
        effects = np.zeros((len(masks), len(rows), terms.shape[1]))
        effects[owners, places] = terms[places] - terms
        parts.append(effects[1:])
    return np.concatenate(parts)


class Removals:
    """Sets of one case's inputs, each of which is to be removed for some of the targets."""

    def __init__(self, scorer: Scorer[Any], batch: Any, mask: Masks, targets: Targets) -> None:
        self.scorer, self.batch, self.mask, self.targets = scorer, batch, mask, targets
        self.rows: dict[tuple[str, ...], int] = {}
        self.wanted: list[tuple[list[int], list[int] | None]] = []

    def add(self, sets: list[list[str]], targets: list[int] | None) -> list[int]:
        """The row of each set of pointers. None stands for every target."""
        rows = [self.rows.setdefault(pointers, len(self.rows)) for pointers in map(tuple, sets)]
        self.wanted.append((rows, targets))
        return rows

    def effects(self, inputs: Inputs) -> Floats:
        if sum(len(pointers) == 1 for pointers in self.rows) > (most := self.scorer.most_effects(self.targets)):
            cure = "Send fewer, explain fewer predictions, or ask for 'attention'."
            message = f"Effects are measured for at most {most:,} inputs here. {cure}"
            raise RequestError("/explain", message)
        bears = np.zeros((len(self.rows), len(self.targets.rows.values)), dtype=bool)
        for rows, targets in self.wanted:
            bears[np.array(rows, dtype=np.int64)[:, None], targets or range(bears.shape[1])] = True
        case, (pointers, positions) = int(self.mask.cases[0]), flattened(list(self.rows))
        numbers = np.fromiter(map(inputs.numbers({case: set(pointers)})[case].__getitem__, pointers), np.int64)
        return effects_of(self.scorer, self.batch, self.mask, self.targets, positions.mapped(numbers), bears)


def inputs_in(nodes: list[Node]) -> Iterator[str]:
    """Also gives each node a place for its effect, ahead of its parts."""
    for node in (node for node in nodes if "input" in node):
        yield node["input"]
        node["effect"] = None
        if "parts" in node:
            node["parts"] = parts = node.pop("parts")
            if type(parts) is list:
                yield from inputs_in(parts)


def with_effects(nodes: list[Node], rows: Mapping[tuple[str, ...], int], effects: list[float]) -> list[Node]:
    copies = [{**node, "effect": effects[rows[node["input"],]]} if "input" in node else node for node in nodes]
    for node in copies:
        if type(parts := node.get("parts")) is list:
            node["parts"] = with_effects(parts, rows, effects)
    return copies


def walk(evidence: Sequence[Evidence]) -> Iterator[Evidence]:
    for node in evidence:
        yield node
        yield from walk(node.parts or [])
