"""Finds codes and items by name or id, and says when a match is beyond doubt."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from heedful.features.word_index import ABSENT, BEGUN, COMPOUNDS, WHOLE, Rewrites, WordIndex, searchable
from heedful.ragged import Bools, Floats, Ints, Objects, objects
from heedful.ranking import best_first

MAX_WORDS, MAX_PHRASINGS = 16, 12
MAX_CHECKED = 300  # of the leading matches, for whether the model can use them
# What a match's rank gains. Each step up in how well the words fit outweighs the others together.
FIT, SEEN, POPULARITY, EXACT, IN_ESSENCE, EXTRA_WORD = 20, 2, 4, 3, 3, -0.25
MAX_EXTRA_WORDS = 8
ID_BEGINS = 1.5 * FIT


class Phrasing(NamedTuple):
    text: str
    means_the_same: bool = True  # and is not merely related


@dataclass(frozen=True)
class Terminology:
    """How the names of one field are worded. The patterns are RE2's, for text in lower case."""

    asides: str = r"\([^()]*\)"  # the parts of a name that a person who means it need not type
    spellings: Rewrites = ()
    phrasings: Mapping[str, Sequence[Phrasing]] = field(default_factory=dict)  # of what people type
    namesakes_differ: bool = True  # two films of one title do, and a category and its unspecified code do not


class Status(NamedTuple):
    is_usable: bool = True
    note: str | None = None


class Matches(NamedTuple):
    ids: list[str]
    more: int
    certain: str | None
    are_guesses: bool = False  # at a typing slip


class Directory:
    def __init__(
        self,
        ids: Sequence[str] | Objects,
        names: Sequence[str] | Objects,
        uses: Floats | Ints,
        read: Callable[[str], list[str]],
        terminology: Terminology | None = None,
        status: Callable[[str], Status] = lambda _: Status(),
        name_of_unlisted: Callable[[str], str | None] = lambda _: None,
    ) -> None:
        """`uses` orders the ids by how often training saw them, from 1. Below that, it saw at most a relative.

        `read` gives the ids that a request may mean by a text.
        """
        self.ids, self.names, self.is_seen = pd.Index(ids, dtype=str), objects(names), uses >= 1
        self.read, self.status, self.name_of_unlisted = read, status, name_of_unlisted
        self.terminology = terminology or Terminology()
        popularity = 1 - np.log(pd.Series(-uses).rank().to_numpy()) / np.log(2 + self.is_seen.sum())
        self.merits = np.where(self.is_seen, SEEN + POPULARITY * popularity, SEEN * uses)

    def name(self, id_: str) -> str:
        return self.names[self.ids.get_loc(id_)] if id_ in self.ids else self.name_of_unlisted(id_) or id_

    @cached_property
    def whole(self) -> WordIndex:
        return WordIndex(self.names, self.terminology.spellings, of_names=COMPOUNDS)

    @cached_property
    def essence(self) -> WordIndex:
        return WordIndex(self.names, (*self.terminology.spellings, (self.terminology.asides, " ")))

    @cached_property
    def bare_ids(self) -> pd.Index:
        return self.ids.str.lower().str.replace(r"^[a-z][^:]*:", "", regex=True)

    @cached_property
    def phrasings(self) -> dict[tuple[str, ...], Sequence[Phrasing]]:
        terms = self.terminology.phrasings
        return dict(zip(map(tuple, searchable(list(terms), self.terminology.spellings)), terms.values(), strict=True))

    def search(self, text: str, count: int) -> Matches:
        """The best first, and those that the model cannot use last."""
        if not (text := text.strip()):
            return Matches([], 0, None)
        (ranks, is_exact), typed = self.by_name(text), self.read(text)
        is_also_a_name = (
            self.is_seen & (ranks >= (WHOLE - 0.5) * FIT) & ~self.ids.isin(typed)
        ).any()  # as 300 is a film's id, and another film
        are_guesses = not typed and 0 < ranks.max(initial=0) < (BEGUN - 0.5) * FIT
        begins = self.ids.str.startswith(tuple(typed)) if typed else self.bare_ids.str.startswith(text.lower())
        ranks = np.maximum(ranks, begins * ID_BEGINS)
        ranks = np.where((ranks > 0) & ~self.ids.isin(typed), ranks + self.merits, 0)
        leaders = best_first(ranks, min(MAX_CHECKED, total := int(np.count_nonzero(ranks))))
        usable = list(islice((id_ for id_ in self.ids[leaders] if self.status(id_).is_usable), count))
        namesakes = self.ids[leaders[is_exact[leaders] & bool(typed)]]
        shown = list(dict.fromkeys([*namesakes, *typed, *usable, *self.ids[leaders]]))[:count]
        if typed:
            is_certain = len(typed) == 1 and not is_also_a_name and not len(namesakes)
        else:
            is_certain = bool(usable) and self.stands_out(self.ids.get_loc(shown[0]), is_exact, leaders)
        certain = shown[0] if is_certain and self.status(shown[0]).is_usable else None
        return Matches(shown, total + len(typed) - len(shown), certain, are_guesses)

    def stands_out(self, row: int, is_exact: Bools, leaders: Ints) -> bool:
        """A cartoon that is called just "The Lord of the Rings" does not, beside the better known films."""
        is_alone = is_exact.sum() == 1 and self.merits[row] >= self.merits[leaders].max()
        return bool(is_exact[row] and (is_alone or not self.terminology.namesakes_differ))

    def by_name(self, text: str) -> tuple[Floats, Bools]:
        """Each name's rank, or 0, and whether it says just what the text says. Slips are forgiven if nothing fits."""
        ranks, is_exact = np.zeros(len(self.ids)), np.zeros(len(self.ids), dtype=bool)
        for forgiving in (False, True):
            for phrasing in self.reworded(text):
                own, exact = self.fitting(phrasing, forgiving)
                ranks, is_exact = np.maximum(ranks, own), is_exact | exact
            if ranks.any():
                break
        return ranks, is_exact

    def fitting(self, phrasing: Phrasing, forgiving: bool) -> tuple[Floats, Bools]:
        words, essential = (index.words_of(phrasing.text)[:MAX_WORDS] for index in (self.whole, self.essence))
        fit, essential_fit = self.whole.fit(words, forgiving), self.essence.fit(essential or words, forgiving)
        if essential != words:  # a name may lack an aside, such as "the"
            fit = np.maximum(fit, np.minimum(self.whole.fit(essential, forgiving), BEGUN))
        extra = (self.essence.lengths - len(set(essential))).clip(0, MAX_EXTRA_WORDS)
        is_exact = (fit == WHOLE) & (essential_fit == WHOLE) & (extra == 0) & phrasing.means_the_same
        ranks = FIT * fit + IN_ESSENCE * (essential_fit > ABSENT) + EXACT * is_exact + EXTRA_WORD * extra
        return np.where(fit > ABSENT, ranks, 0), is_exact

    def reworded(self, text: str) -> Iterator[Phrasing]:
        """The text itself, and then with each term in it, the longest first, put in its other ways."""
        words, choices = tuple(self.whole.words_of(text)[:MAX_WORDS]), []
        yield Phrasing(text)
        while words:
            end = next((end for end in range(len(words), 0, -1) if words[:end] in self.phrasings), 1)
            choices.append([*self.phrasings.get(words[:end], ()), Phrasing(" ".join(words[:end]))])
            words = words[end:]
        for parts in list(islice(product(*choices), MAX_PHRASINGS + 1))[:-1]:
            yield Phrasing(" ".join(part.text for part in parts), all(part.means_the_same for part in parts))
