"""Titles as words, with entities aligned to them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from heedful.features.text import words_of

MAX_NAME_WORDS = 8
MIN_LINKED_SHARE = 1 / 3

Name = tuple[str, ...]


class Title(NamedTuple):
    words: list[str]
    entities: dict[int, list[int]]  # an entity's row -> the places of its words


def places_of(text: str | None, words: Sequence[str]) -> list[int]:
    """Where the text is in the title. Failing that, where any of its words are. Failing that, everywhere."""
    wanted = words_of(text or "")
    starts = [start for start in range(len(words)) if wanted and words[start : start + len(wanted)] == wanted]
    whole = sorted({start + step for start in starts for step in range(len(wanted))})
    return whole or [place for place, word in enumerate(words) if word in wanted] or list(range(len(words) or 1))


class Linker:
    """Finds known names in a title, the longest first."""

    def __init__(self, names: Mapping[Name, int]) -> None:
        self.names = names

    @classmethod
    def learn(
        cls, mentions: Iterable[tuple[str, int]], annotated: Sequence[Title], labels: Iterable[tuple[str, int]]
    ) -> Linker:
        """A name means its commonest entity, unless annotated titles mostly hold it without that entity ("us")."""
        counts = Counter((tuple(words_of(text)), entity) for text, entity in mentions)
        counts.update({(tuple(words_of(text)), entity): 0 for text, entity in labels})
        ranked = sorted(counts, key=lambda pair: (counts[pair], -pair[1]))
        linker = cls({name: entity for name, entity in ranked if 0 < len(name) <= MAX_NAME_WORDS})
        found, confirmed = Counter[Name](), Counter[Name]()
        for title in annotated:
            for name, _ in linker.matches(title.words):
                found[name] += 1
                confirmed[name] += linker.names[name] in title.entities
        return cls(
            {name: row for name, row in linker.names.items() if confirmed[name] >= MIN_LINKED_SHARE * found[name]}
        )

    def matches(self, words: Sequence[str]) -> Iterator[tuple[Name, range]]:
        start = 0
        while self.names and start < len(words):
            ends = range(min(len(words), start + MAX_NAME_WORDS), start, -1)
            end = next((end for end in ends if tuple(words[start:end]) in self.names), None)
            if end:
                yield tuple(words[start:end]), range(start, end)
            start = end or start + 1

    def link(self, words: list[str]) -> Title:
        entities: dict[int, list[int]] = {}
        for name, places in self.matches(words):
            entities.setdefault(self.names[name], []).extend(places)
        return Title(words, entities)
