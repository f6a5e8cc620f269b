"""One case's explanation: the evidence for each of its leading predictions, and for each of their tokens."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from heedful.errors import RequestError
from heedful.explain.cases import Targets
from heedful.explain.effects import effects_of, inputs_in, with_effects
from heedful.explain.inputs import Inputs
from heedful.explain.masks import Masks
from heedful.explain.messages import MAX_ANSWER_BYTES, MAX_EFFECTS
from heedful.explain.nodes import Node, dumped, serialised
from heedful.explain.scorer import Scorer


def check_room(room: int, field: str, cure: str) -> None:
    if room < 0:
        raise RequestError(field, f"The answer would be larger than the limit of {MAX_ANSWER_BYTES >> 20} MiB. {cure}")


class Explanation:
    def __init__(self, scorer: Scorer[Any], batch: Any, mask: Masks, targets: Targets, room: int) -> None:
        """Its size is checked against `room`, in bytes, before effects are measured, which is most of the work."""
        self.scorer, self.batch, self.mask, self.targets = scorer, batch, mask, targets
        self.trees = scorer.evidence(batch, mask, targets)
        self.tokens = scorer.tokens(batch, mask, targets) or [[] for _ in self.trees]
        sizes: dict[int, int] = {}
        for tree in (tree for target in range(len(self.trees)) for tree in self.trees_of(target)):
            if id(tree) not in sizes:  # several targets may share one
                sizes[id(tree)] = len(dumped(tree))
            room -= sizes[id(tree)]
            check_room(room, "/explain_top", "Lower `explain_top`, or send a shorter history.")

    def trees_of(self, target: int) -> list[list[Node]]:
        return [self.trees[target], *(token.evidence for token in self.tokens[target])]

    def with_effects(self, inputs: Inputs) -> list[dict[str, Any]]:
        columns: dict[str, int] = {}
        held: dict[int, list[int]] = {}
        trees = [self.trees_of(target) for target in range(len(self.trees))]
        for tree in (tree for own in trees for tree in own if id(tree) not in held):
            held[id(tree)] = inputs_in(tree, columns)
        if len(columns) > MAX_EFFECTS:
            message = f"Effects are measured for at most {MAX_EFFECTS:,} inputs. Send fewer, or ask for 'attention'."
            raise RequestError("/explain", message)
        bears = np.zeros((len(columns), len(trees)), dtype=bool)
        for target, own in enumerate(trees):
            for tree in own:
                bears[held[id(tree)], target] = True
        case = int(self.mask.cases[0])
        numbers = np.fromiter(map(inputs.numbers({case: columns})[case].__getitem__, columns), np.int64)
        effects = effects_of(self.scorer, self.batch, self.mask, self.targets, numbers, bears).transpose(1, 2, 0)
        return self.fields(
            [
                serialised(with_effects(tree, columns, row.tolist()))
                for tree, row in zip(own, [terms.sum(0), *terms], strict=False)
            ]
            for own, terms in zip(trees, effects, strict=True)
        )

    def with_attention(self) -> list[dict[str, Any]]:
        return self.fields(list(map(serialised, self.trees_of(target))) for target in range(len(self.trees)))

    def fields(self, trees: Iterable[list[Any]]) -> list[dict[str, Any]]:
        """What each prediction gains, from its own tree and then its tokens'."""
        labels, fields = self.targets.labels[self.targets.rows.values], []
        terms = self.scorer.terms(self.batch, self.mask, self.targets).tolist() if any(self.tokens) else []
        for target, (whole, *others) in enumerate(trees):
            tokens = [
                {"text": labels[target][slice(*span)], "span": span, "score": terms[target][n], "evidence": tree or []}
                for n, ((span, _), tree) in enumerate(zip(self.tokens[target], others, strict=True))
            ]
            fields.append({"evidence": whole or []} | ({"tokens": tokens} if tokens else {}))
        return fields
