"""Removal effects: the score, minus the score under a mask that leaves one input out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from heedful.explain.cases import Targets
from heedful.explain.masks import Masks
from heedful.explain.messages import Evidence
from heedful.explain.nodes import Node
from heedful.explain.scorer import Scorer
from heedful.ragged import Bools, Floats, Ints, Ragged

REMOVALS_A_PASS = 500_000
MIN_MASKS_A_PASS = 16


def effects_of(
    scorer: Scorer[Any], batch: Any, mask: Masks, targets: Targets, inputs: Ints, bears: Bools | None = None
) -> Floats:
    """Inputs x targets x terms, for one mask. Only where `bears` holds is a pair of an input and a target scored."""
    rows = targets.rows.values
    bears = np.ones((len(inputs), len(rows)), dtype=bool) if bears is None else bears
    step, parts = max(MIN_MASKS_A_PASS, REMOVALS_A_PASS // (1 + len(mask.removed.values))), []
    for start in range(0, len(inputs) or 1, step):
        some = inputs[start : start + step]
        masks = mask.varied(Ragged(some, np.append(0, np.arange(len(some) + 1))))  # the first removes nothing more
        owners, places = np.vstack([np.ones(len(rows), dtype=bool), bears[start : start + step]]).nonzero()
        terms = scorer.terms(batch, masks, targets.with_rows(Ragged.from_owners(owners, rows[places], len(masks))))
        effects = np.zeros((len(masks), len(rows), terms.shape[1]))
        effects[owners, places] = terms[places] - terms
        parts.append(effects[1:])
    return np.concatenate(parts)


def inputs_in(nodes: list[Node], columns: dict[str, int]) -> list[int]:
    """Gives each new input the next column, and each node a place for its effect, ahead of its parts."""
    found = []
    for node in nodes:
        found.append(columns.setdefault(node["input"], len(columns)))
        node["effect"] = None
        if "parts" in node:
            node["parts"] = parts = node.pop("parts")
            if type(parts) is list:
                found += inputs_in(parts, columns)
    return found


def with_effects(nodes: list[Node], columns: Mapping[str, int], effects: list[float]) -> list[Node]:
    copies = [{**node, "effect": effects[columns[node["input"]]]} for node in nodes]
    for node in copies:
        if type(parts := node.get("parts")) is list:
            node["parts"] = with_effects(parts, columns, effects)
    return copies


def walk(evidence: Sequence[Evidence]) -> Iterator[Evidence]:
    for node in evidence:
        yield node
        yield from walk(node.parts or [])
