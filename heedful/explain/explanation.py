"""One case's explanation: the reasons and evidence for each of its leading predictions, and for their tokens."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from heedful.errors import RequestError
from heedful.explain.cases import Targets
from heedful.explain.effects import Removals, inputs_in, with_effects
from heedful.explain.inputs import Inputs
from heedful.explain.masks import Masks
from heedful.explain.messages import MAX_ANSWER_BYTES
from heedful.explain.nodes import Node, dumped, serialised
from heedful.explain.reasons import Chooser, Topic
from heedful.explain.scorer import Scorer, TokenEvidence
from heedful.ragged import Floats

Fields = list[dict[str, Any]]  # what each prediction gains


def check_room(room: int, field: str, cure: str) -> None:
    if room < 0:
        raise RequestError(field, f"The answer would be larger than the limit of {MAX_ANSWER_BYTES >> 20} MiB. {cure}")


class Explanation:
    def __init__(self, scorer: Scorer[Any], batch: Any, mask: Masks, leaders: Targets, count: int) -> None:
        """Of the first `count` leaders. The others are only compared with them."""
        self.scorer, self.batch, self.mask, self.targets = scorer, batch, mask, leaders.first(count)
        self.labels = leaders.labels[self.targets.rows.values]
        self.trees = scorer.evidence(batch, mask, self.targets)
        self.removals = Removals(scorer, batch, mask, leaders if scorer.CONTRASTS else self.targets)

    @cached_property
    def tokens(self) -> list[list[TokenEvidence]]:
        return self.scorer.tokens(self.batch, self.mask, self.targets) or [[] for _ in self.trees]

    def trees_of(self, target: int) -> list[list[Node]]:
        return [self.trees[target], *(token.evidence for token in self.tokens[target])]

    def distinct_trees(self) -> Iterable[tuple[list[Node], list[int]]]:
        """Each with the targets that share it."""
        trees, targets = {}, defaultdict(list)
        for target in range(len(self.trees)):
            for tree in self.trees_of(target):
                trees[id(tree)] = tree
                targets[id(tree)].append(target)
        return zip(trees.values(), targets.values(), strict=True)

    def check_size(self, room: int) -> None:
        """In bytes, before effects are measured, which is most of the work."""
        for tree, targets in self.distinct_trees():
            room -= len(dumped(tree)) * len(targets)
            check_room(room, "/explain_top", "Lower `explain_top`, or send a shorter history.")

    def topics(self) -> Iterator[tuple[list[Topic], list[int]]]:
        """Once for all the targets that rest on the same inputs."""
        sharing = defaultdict(list)
        for target, tree in enumerate(self.trees):
            sharing[tuple([node.get("input") for node in tree])].append(target)
        for targets in sharing.values():
            topics = list(self.scorer.topics(self.trees[targets[0]], self.labels[targets].tolist()))
            for target in targets:
                of_tokens = self.scorer.token_topics(self.labels[target], self.tokens[target])
                for topic, weight in (*self.scorer.own_topics(self.trees[target]), *of_tokens):
                    topics.append(topic._replace(weights=[weight * (own == target) for own in targets]))
            yield topics, targets

    def with_attention(self) -> Fields:
        return self.evidence(list(map(serialised, self.trees_of(target))) for target in range(len(self.trees)))

    def with_reasons(self, inputs: Inputs, count: int) -> tuple[Fields, Floats]:
        """Also the effects of all the removals, which are measured together."""
        offered = [
            (topics, targets, self.removals.add([t.inputs for t in topics], None if self.scorer.CONTRASTS else targets))
            for topics, targets in (self.topics() if count else ())
        ]
        effects, fields = self.removals.effects(inputs), [{"reasons": list[Any]()} for _ in self.trees]
        chooser = Chooser(count, self.scorer.CONTRASTS)
        words = [
            [label[slice(*token.span)] for token in own] for label, own in zip(self.labels, self.tokens, strict=True)
        ]
        for topics, targets, rows in offered:
            for target, reasons in zip(targets, chooser.reasons(topics, effects[rows], targets, words), strict=True):
                fields[target]["reasons"] = reasons
        return fields, effects

    def with_effects(self, inputs: Inputs, n_reasons: int) -> Fields:
        for tree, targets in self.distinct_trees():
            self.removals.add([[pointer] for pointer in inputs_in(tree)], targets)
        (reasons, effects), rows = self.with_reasons(inputs, n_reasons), self.removals.rows
        evidence = self.evidence(
            [
                serialised(with_effects(tree, rows, row.tolist()))
                for tree, row in zip(self.trees_of(target), [terms.sum(0), *terms], strict=False)
            ]
            for target, terms in enumerate(effects.transpose(1, 2, 0)[: len(self.trees)])
        )
        return [first | second for first, second in zip(reasons, evidence, strict=True)]

    def evidence(self, trees: Iterable[list[Any]]) -> Fields:
        """From each target's own tree and then its tokens'."""
        fields = []
        terms = self.scorer.terms(self.batch, self.mask, self.targets).tolist() if any(self.tokens) else []
        for target, (whole, *others) in enumerate(trees):
            label = self.labels[target]
            tokens = [
                {"text": label[slice(*span)], "span": span, "score": terms[target][n], "evidence": tree or []}
                for n, ((span, _), tree) in enumerate(zip(self.tokens[target], others, strict=True))
            ]
            fields.append({"evidence": whole or []} | ({"tokens": tokens} if tokens else {}))
        return fields
