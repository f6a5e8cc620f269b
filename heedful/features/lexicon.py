"""The words that a text model knows, and their pretrained vectors if it has any."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from heedful.features.vocabulary import Vocabulary
from heedful.features.word_vectors import WordVectors
from heedful.ragged import Floats

UNKNOWN_WORD = ""
MAX_LEARNED_WORDS = 50_000


@dataclass(frozen=True)
class Lexicon:
    """Row 0 is any unknown word. The first `n_learned` rows are trained; the rest have only a pretrained vector."""

    words: Vocabulary
    n_learned: int

    @classmethod
    def fit(cls, texts: Iterable[Sequence[str]], min_count: int, pretrained: WordVectors | None) -> Lexicon:
        counts = Counter(word for text in texts for word in set(text))
        common = sorted((word for word, n in counts.items() if n >= min_count), key=lambda word: (-counts[word], word))
        learned = [UNKNOWN_WORD, *common[:MAX_LEARNED_WORDS]]
        return cls(Vocabulary(dict.fromkeys([*learned, *(pretrained.words if pretrained else [])])), len(learned))

    def rows(self, words: Sequence[str]) -> list[int]:
        """A text with no word is one unknown word, so that it still has a place in a batch."""
        return self.words.rows_or_zero(words) or [0]

    def table_of(self, pretrained: WordVectors) -> Floats:
        rows = pretrained.words.rows(self.words)
        return np.where(rows[:, None] >= 0, pretrained.vectors[rows], 0).astype(np.float32)
