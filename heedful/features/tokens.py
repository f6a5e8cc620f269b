"""A text as words and marks from which it can be written again, with its case, punctuation and spacing."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import regex

from heedful.features.caching import text_cache
from heedful.features.privacy import enough_patients
from heedful.features.text import LETTER, UNSPACED, folded
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Ints, Ragged, sorted_set

SPACED_WORD = regex.compile(rf"{LETTER}+", regex.VERSION1)
# A mark takes the spaces round it, so that a word is one token wherever it stands. One space between words is no token.
# A number such as 2.5 or 120/80 is one word, which is copied whole or not at all.
TOKEN = regex.compile(
    rf"({LETTER}+(?:(?<=\d)[.,:/-](?=\d){LETTER}+)*)(?:[^\S\n]++(?={LETTER}))?|([{UNSPACED}]\p{{M}}*)|\s*+((?![{UNSPACED}]|{LETTER})\X)\s*+|(\s+)",
    regex.VERSION1,
)
SPACES = re.compile(r"\s+")
RUN = 4  # characters

Span = tuple[int, int]


def spelling(token: str) -> str:
    return SPACES.sub(lambda run: "\n" if "\n" in run[0] else " ", unicodedata.normalize("NFC", token))


spelt = text_cache(spelling, 100_000)


def tokens_of(text: str) -> tuple[list[str], list[Span]]:
    """Each token's spelling, and where it stands without its spaces."""
    found = list(TOKEN.finditer(text, len(text) - len(text.lstrip()), len(text.rstrip())))
    return [spelt(own[1] or own[0]) for own in found], [own.span(own.lastindex or 0) for own in found]


def joined(tokens: Sequence[str]) -> str:
    spaces = (" " * all(map(SPACED_WORD.match, pair)) for pair in pairwise(tokens))
    return "".join(chain.from_iterable(zip(("", *spaces), tokens, strict=False))).strip()


def whole_word(token: str) -> str:
    return f"<{folded(token.strip())}>"


def subwords_of(token: str) -> list[str]:
    """Its runs of characters, with its ends marked, and whether it has capitals or digits."""
    word = whole_word(token)
    kinds = {"A": token[0].isupper(), "AA": token.isupper(), "9": any(map(str.isdigit, token))}
    runs = (word[start : start + RUN] for start in range(len(word) - RUN + 1) if len(word) > RUN)
    return [*dict.fromkeys(runs), *filter(kinds.get, kinds)]


def characters_of(token: str) -> list[str]:
    return list(token.strip() or " ")


@dataclass(frozen=True)
class Tokens:
    """Of several texts."""

    spellings: Vocabulary
    rows: Ragged  # each text's, of `spellings`
    spans: Ints  # a start and an end for each of `rows.values`

    @classmethod
    def of(cls, texts: Iterable[str]) -> Tokens:
        numbers, rows, places = dict[str, int](), [], [np.zeros(0, dtype=np.int64)]
        for tokens, spans in map(tokens_of, texts):
            rows.append([numbers.setdefault(token, len(numbers)) for token in tokens])
            places.append(np.fromiter(chain.from_iterable(spans), np.int64))
        return cls(Vocabulary(numbers), Ragged.from_lists(rows), np.concatenate(places).reshape(-1, 2))

    def common(self, pieces: Iterable[Sequence[str]], texts: Ints, groups: Ints, most: int) -> Vocabulary:
        """Those of the spellings' `pieces` that enough of these texts' groups use to be stored, commonest first."""
        every = Vocabulary.of(chain.from_iterable(pieces := list(pieces)))
        of_spellings, used = Ragged.from_lists(map(every.known_rows, pieces)), self.rows.take(texts)
        of_groups = Ragged.from_pairs(groups[used.owners], used.values, groups.max() + 1).matrix(len(pieces))
        counts = np.bincount((of_groups @ of_spellings.matrix(len(every))).indices, minlength=len(every))
        order = np.argsort(-counts, kind="stable")[:most]
        return Vocabulary(every.array[order[counts[order] >= max(1, enough_patients(len(sorted_set(groups))))]])
