"""Removal effects: the score, minus the score under a mask that leaves one input out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from heedful.errors import RequestError
from heedful.explain.messages import MAX_EFFECTS, Evidence
from heedful.explain.nodes import Node
from heedful.explain.scorer import AnyScorer, Inputs, Trial
from heedful.ragged import Bools

MASK_CELLS_A_PASS = 500_000
MIN_MASKS_A_PASS = 16


def keep_mask(inputs: Inputs, without: Sequence[str]) -> Bools:
    keep = np.ones((1, len(inputs.pointers)), dtype=bool)
    if without:
        columns = columns_of(inputs)
        ignored = {entry["input"] for entry in inputs.ignored}
        for position, pointer in enumerate(without):
            if pointer in columns:
                keep[0, columns[pointer]] = False
            elif pointer not in ignored:
                raise RequestError(f"/without/{position}", "This is not the `input` of any evidence for this request.")
    return keep


def columns_of(inputs: Inputs) -> dict[str, int]:
    return {pointer: column for column, pointer in enumerate(inputs.pointers)}


def walk(evidence: Sequence[Evidence]) -> Iterator[Evidence]:
    for node in evidence:
        yield node
        yield from walk(node.parts or [])


def with_effects(scorer: AnyScorer, trial: Trial[Any], trees: list[list[Node]]) -> Iterator[list[Node]]:
    """Each label's evidence, with an effect on every node that has an input."""
    pointers: dict[str, int] = {}
    for tree in {id(tree): tree for tree in trees}.values():
        gather(tree, pointers)
    if len(pointers) > MAX_EFFECTS:
        message = f"Effects are measured for at most {MAX_EFFECTS:,} inputs. Send fewer, or ask for 'attention'."
        raise RequestError("/explain", message)
    columns = columns_of(trial.reading.inputs)
    removed, step = (
        [columns[pointer] for pointer in pointers],
        max(MIN_MASKS_A_PASS, MASK_CELLS_A_PASS // max(1, len(columns))),
    )
    effects = np.vstack([scorer.effects(trial, removed[n : n + step]) for n in range(0, len(removed) or 1, step)])
    return (filled(tree, pointers, row.tolist()) for tree, row in zip(trees, finite(effects).T, strict=True))


def gather(nodes: list[Node], pointers: dict[str, int]) -> None:
    """Numbers the inputs, and gives each node a place for its effect, ahead of its parts."""
    for node in nodes:
        pointers.setdefault(node["input"], len(pointers))
        node["effect"] = None
        if "parts" in node:
            node["parts"] = parts = node.pop("parts")
            if type(parts) is list:
                gather(parts, pointers)


def filled(nodes: list[Node], pointers: Mapping[str, int], effects: list[float]) -> list[Node]:
    copies = [{**node, "effect": effects[pointers[node["input"]]]} for node in nodes]
    for node in copies:
        if type(parts := node.get("parts")) is list:
            node["parts"] = filled(parts, pointers, effects)
    return copies


def finite(scores: np.ndarray) -> np.ndarray:
    """JSON would carry NaN as null, under a status that says all is well."""
    if not np.isfinite(scores).all():
        raise FloatingPointError("The model gave a score that is not a finite number.")
    return scores
