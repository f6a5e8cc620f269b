"""Reasons: the few groups of inputs that best account for a prediction, each in a short sentence."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from heedful.explain.nodes import Node
from heedful.ragged import Floats

ALL = "/all/"  # begins a pointer that stands for all of a topic's inputs
MAX_TEXT_BYTES, MAX_POINTER_BYTES, MAX_NAME_BYTES = 200, 350, 100
LOWERS = " (lowers the score)"
LEAST_EFFECT, LEAST_SHARE = 1e-5, 0.05


class Topic(NamedTuple):
    """Inputs that say the same thing. Its effect is that of removing them all."""

    name: str
    text: str
    inputs: list[str]
    weights: Sequence[float] = ()  # how well it suits each label, where 0 is not at all

    @property
    def pointer(self) -> str:
        name = self.name.encode()
        return ALL + (self.name if len(name) <= MAX_NAME_BYTES else hashlib.blake2b(name, digest_size=16).hexdigest())

    def as_reason(self, effect: float) -> dict[str, Any]:
        ending = LOWERS * (effect < 0)
        is_short = len('","'.join(self.inputs).encode()) <= MAX_POINTER_BYTES
        return {
            "text": shortened(self.text, MAX_TEXT_BYTES - len(ending)) + ending,
            "effect": effect,
            "inputs": self.inputs if is_short else [self.pointer],
        }


def shortened(text: str, most_bytes: int) -> str:
    encoded = " ".join(text.split()).encode()
    return (encoded if len(encoded) <= most_bytes else encoded[: most_bytes - 3] + b"...").decode(errors="ignore")


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def each_input(evidence: list[Node], unmentioned: Collection[str]) -> Iterator[Topic]:
    """The topics of a task that has none of its own: each input, with its repeats."""
    pointers = defaultdict(list)
    for node in evidence:
        if "input" in node and node.get("id") not in unmentioned:
            pointers[node["kind"], node["name"] or node.get("id")].append(node["input"])
    for (kind, name), inputs in pointers.items():
        yield Topic(f"{kind}/{name}", f'The {kind} "{name}"' + f", {len(inputs)} times" * (len(inputs) > 1), inputs)


def reasons_for(
    topics: Sequence[Topic], effects: Floats, targets: list[int], count: int, contrast: bool
) -> Iterator[list[dict[str, Any]]]:
    """For some targets, from topics x all targets. `contrast` prefers what raises one more than it does the others."""
    priorities = np.abs(effects)
    if contrast:
        others = (effects.sum(1, keepdims=True) - effects) / max(1, effects.shape[1] - 1)
        priorities = np.where(effects > 0, effects - others, -np.inf)
    weights = np.array([topic.weights or [1.0] * len(targets) for topic in topics]).reshape(-1, len(targets))
    priorities = np.multiply(priorities[:, targets], weights, out=np.full(weights.shape, -np.inf), where=weights > 0)
    return (chosen(topics, effects[:, target], priorities[:, n], count) for n, target in enumerate(targets))


def chosen(topics: Sequence[Topic], effects: Floats, priority: Floats, count: int) -> list[dict[str, Any]]:
    """For one target. No two reasons share an input, and none is a mere trace beside the first."""
    found: list[tuple[float, Topic]] = []
    taken: set[str] = set()
    for row in (-priority).argsort(kind="stable").tolist():
        if len(found) == count or priority[row] <= (0 if found else -np.inf):
            break
        effect, topic = float(effects[row]), topics[row]
        if abs(effect) >= (LEAST_SHARE * abs(found[0][0]) if found else LEAST_EFFECT) and taken.isdisjoint(
            topic.inputs
        ):
            found.append((effect, topic))
            taken.update(topic.inputs)
    return [topic.as_reason(effect) for effect, topic in sorted(found, key=lambda pair: -abs(pair[0]))]
