"""Which names hold some words, whatever their accents and punctuation."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz import process
from rapidfuzz.distance import OSA

from heedful.features.text import UNSPACED
from heedful.ragged import Ints, Objects, Ragged

Rewrites = Sequence[tuple[str, str]]
ABSENT, MISSPELT, BEGUN, WHOLE = range(4)  # how well a word fits a name
LETTERS_FOR_A_SLIP = 5
UNACCENTED = (
    (r"[\x{300}-\x{36f}]", ""),
    ("ß", "ss"),
    ("æ", "ae"),
    ("œ", "oe"),
    ("ø", "o"),
    ("ł", "l"),
    ("[đð]", "d"),
    ("\u0131", "i"),
)
JOINED = ((r"['`\x{2019}]", ""), (r"(\d),(\d{3})", r"\1\2"), (r"\b(\pL)\.(\pL)\.", r"\1\2"), ("&", " and "))
NUMERALS = ((r"\bii\b", "2"), (r"\biii\b", "3"), (r"\biv\b", "4"))
COMPOUNDS = ((r"(\pL+)[-\x{b7}](\pL+)", r"\1 \2 \1\2"),)  # so that "spiderman" finds Spider-Man
BREAKS = ((rf"([{UNSPACED}])", r" \1 "), (r"[^\pL\pN\pM]+", " "))


def normalised(texts: Sequence[str] | Objects, rewrites: Rewrites) -> pa.Array:
    """Each text's words. Arrow does this for a million titles in seconds."""
    column = pc.utf8_lower(pc.utf8_normalize(pa.array(texts, pa.large_string()), "NFKD"))
    for pattern, replacement in (*UNACCENTED, *JOINED, *NUMERALS, *rewrites, *BREAKS):
        column = pc.replace_substring_regex(column, pattern, replacement)
    return pc.utf8_split_whitespace(pc.utf8_trim_whitespace(column))


def searchable(texts: Sequence[str], rewrites: Rewrites) -> list[list[str]]:
    return [list(filter(None, words)) for words in normalised(texts, rewrites).to_pylist()]


class WordIndex:
    def __init__(self, names: Objects, rewrites: Rewrites, of_names: Rewrites = ()) -> None:
        """`rewrites` are for the names and for what is typed."""
        self.rewrites, lists = rewrites, normalised(names, (*rewrites, *of_names))
        distinct = pc.unique(words := pc.list_flatten(lists)).sort()
        self.words: list[str] = distinct.to_pylist()
        rows, owners = pc.index_in(words, distinct).to_numpy(), pc.list_parent_indices(lists).to_numpy()
        self.holders = Ragged.from_pairs(rows.astype(np.int64), owners, len(self.words))
        self.lengths = np.bincount(self.holders.values, minlength=len(names))

    def words_of(self, text: str) -> list[str]:
        return searchable([text], self.rewrites)[0]

    def fit(self, words: list[str], forgiving: bool) -> Ints:
        """For each name, that of the word that fits it worst."""
        fit = np.full(len(self.lengths), WHOLE if words else ABSENT, dtype=np.int8)
        for word in words:
            own, (first, end) = np.zeros_like(fit), self.beginning(word)
            if forgiving:
                own[self.misspelt(word)] = MISSPELT
            own[self.holders.values[self.holders.offsets[first] : self.holders.offsets[end]]] = BEGUN
            own[self.holding(word)] = WHOLE
            np.minimum(fit, own, out=fit)
        return fit.astype(np.int64)

    def beginning(self, word: str) -> tuple[int, int]:
        """The range of the words that begin so. A number is only itself: 2 does not begin 2001."""
        return bisect_left(self.words, word), bisect_left(self.words, word + ("\0" if word.isdigit() else "\U0010ffff"))

    def holding(self, word: str) -> Ints:
        row = bisect_left(self.words, word)
        return self.holders[row] if self.words[row : row + 1] == [word] else self.holders.values[:0]

    def misspelt(self, word: str) -> Ints:
        """The names with a word that is one slip away. Two would turn hyperglycemia into hypoglycemia."""
        if len(word) < LETTERS_FOR_A_SLIP or not word.isalpha():
            return self.holders.values[:0]
        near = process.extract(word, self.words, scorer=OSA.distance, score_cutoff=1, limit=None)
        return self.holders.take(np.array([row for _, _, row in near], dtype=np.int64)).values
