"""ROUGE's F scores, over lower-case words in any script, without stemming."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from rapidfuzz.distance import LCSseq


class Passage:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = words
        self.counts: list[Counter[Any]] = [Counter(words), Counter(pairwise(words))]

    def overlaps(self, other: "Passage") -> list[float]:
        """ROUGE-1 and ROUGE-2."""
        return [
            2
            * sum(min(ours[key], theirs[key]) for key in ours.keys() & theirs.keys())
            / max(1, ours.total() + theirs.total())
            for ours, theirs in zip(self.counts, other.counts, strict=True)
        ]

    def rouge(self, references: Sequence["Passage"]) -> list[float]:
        """ROUGE-1, ROUGE-2 and ROUGE-L, each against the closest reference."""
        each = [
            [*self.overlaps(own), 2 * LCSseq.similarity(self.words, own.words) / (len(self.words) + len(own.words))]
            for own in references
        ]
        return list(map(max, zip(*each, strict=True)))

    def worth(self, references: Sequence["Passage"]) -> float:
        """The mean of ROUGE-1 and ROUGE-2, against the closest reference."""
        return max(sum(self.overlaps(own)) / 2 for own in references)
