"""Reasons: the few groups of inputs that best account for a prediction, each in a short sentence."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from heedful.explain.nodes import Node
from heedful.features.text import words_of
from heedful.ragged import Floats
from heedful.ranking import leading

ALL = "/all/"  # begins a pointer that stands for all of a topic's inputs
MAX_TEXT_BYTES, MAX_POINTER_BYTES, MAX_NAME_BYTES = 200, 350, 100
LOWERS = " (lowers the score)"
LEAST_EFFECT, LEAST_SHARE = 1e-5, 0.05
WORDS_NAMED, WORD_BYTES, LEAST_WORD_SHARE = 2, 40, 0.15
REPEATED = 0.3  # a topic's weight, for each time that it has been given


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

    def as_reason(self, effect: float, ending: str = "") -> dict[str, Any]:
        ending += LOWERS * (effect < 0)
        is_short = len('","'.join(self.inputs).encode()) <= MAX_POINTER_BYTES
        return {
            "text": shortened(self.text, MAX_TEXT_BYTES - len(ending.encode())) + ending,
            "effect": effect,
            "inputs": self.inputs if is_short else [self.pointer],
        }


def shortened(text: str, most_bytes: int) -> str:
    encoded = " ".join(text.split()).encode()
    return (encoded if len(encoded) <= most_bytes else encoded[: most_bytes - 3] + b"...").decode(errors="ignore")


def for_words(words: Sequence[str], effects: Floats) -> str:
    """The end of a reason for a written text: the words that bear most of its effect."""
    if not words:
        return ""
    shares = effects[: len(words)] * np.sign(effects.sum()) * [bool(words_of(word)) for word in words]
    places = [place for place in leading(shares, WORDS_NAMED) if shares[place] > LEAST_WORD_SHARE * abs(effects.sum())]
    quoted = dict.fromkeys(f'"{shortened(words[place], WORD_BYTES)}"' for place in places)
    return f", for {' and '.join(quoted)}" * bool(quoted)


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


class Chooser:
    """The reasons for one response's predictions, best prediction first.

    With `contrast`, it prefers what raises a prediction more than it raises the others, and what has not been said yet.
    """

    def __init__(self, count: int, contrast: bool) -> None:
        self.count, self.contrast, self.said = count, contrast, Counter[str]()

    def reasons(
        self, topics: Sequence[Topic], terms: Floats, targets: list[int], words: Sequence[Sequence[str]]
    ) -> Iterator[list[dict[str, Any]]]:
        """For some targets, from the effects of topics x all targets x terms. A written text has `words`."""
        priorities = np.abs(effects := terms.sum(2))
        if self.contrast:
            others = (effects.sum(1, keepdims=True) - effects) / max(1, effects.shape[1] - 1)
            priorities = np.where(effects > 0, effects - others, -np.inf)
        weights = np.array([topic.weights or [1.0] * len(targets) for topic in topics]).reshape(-1, len(targets))
        priorities = np.multiply(
            priorities[:, targets], weights, out=np.full(weights.shape, -np.inf), where=weights > 0
        )
        for target, own, priority in zip(targets, effects.T[targets].tolist(), priorities.T.tolist(), strict=True):
            if self.said:
                priority = [value * REPEATED ** self.said[t.name] for value, t in zip(priority, topics, strict=True)]
            rows = sorted(self.chosen(topics, own, priority), key=lambda row: -abs(own[row]))
            self.said.update(topics[row].name for row in rows if self.contrast)
            yield [topics[row].as_reason(own[row], for_words(words[target], terms[row, target])) for row in rows]

    def chosen(self, topics: Sequence[Topic], effects: list[float], priority: list[float]) -> list[int]:
        """No two share an input, and none is a mere trace beside the first."""
        rows: list[int] = []
        taken: set[str] = set()
        for row in sorted(range(len(topics)), key=priority.__getitem__, reverse=True):
            if len(rows) == self.count or priority[row] <= (0 if rows else -np.inf):
                break
            least = LEAST_SHARE * abs(effects[rows[0]]) if rows else LEAST_EFFECT
            if abs(effects[row]) >= least and taken.isdisjoint(topics[row].inputs):
                rows.append(row)
                taken.update(topics[row].inputs)
        return rows
