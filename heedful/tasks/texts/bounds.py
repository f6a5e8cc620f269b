"""How long a written text may be, and how far it may repeat itself."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from heedful.bundle import Contents
from heedful.features.privacy import MIN_PATIENTS
from heedful.ragged import Ints, Ragged
from heedful.tasks.texts.request import MAX_TOKENS

PHRASE = 4  # tokens. Fewer may come twice in a row, and more may not
SAMPLE = 50_000


def repeats_in(texts: Ragged) -> Ints:
    """Texts x distances: the longest run of tokens that each equal the token 1, 2, 3 and so on places before them."""
    grid = texts.grid()
    runs, longest = (np.zeros((len(texts), MAX_TOKENS), dtype=np.int16) for _ in range(2))
    for place in range(1, grid.shape[1]):
        is_equal = (grid[:, place - 1 :: -1] == grid[:, place, None]) & (grid[:, place, None] >= 0)
        runs[:, :place] = (runs[:, :place] + 1) * is_equal
        np.maximum(longest[:, :place], runs[:, :place], out=longest[:, :place])
    return longest.astype(np.int64)


def usual_most(values: np.ndarray) -> np.ndarray:
    """The most that several texts reach, so that one odd text changes nothing."""
    return np.sort(values, axis=0)[-min(MIN_PATIENTS, len(values))]


@dataclass(frozen=True)
class Bounds:
    longest: int  # in tokens
    repeats: Ints  # for each distance, as in `repeats_in`

    @classmethod
    def fit(cls, texts: Ragged) -> Bounds:
        """A repeat is no loop if the training texts have its like."""
        seen = repeats_in(texts.take(np.arange(len(texts))[:: 1 + len(texts) // SAMPLE]))
        distances, passage = 1 + np.arange(MAX_TOKENS), max(PHRASE, int(usual_most(seen[:, PHRASE:].max(1))))
        always = np.where(distances < PHRASE, 2 * distances - 1, np.minimum(distances - 1, passage))
        longest = min(20 * (1 + int(texts.lengths.max()) // 10), MAX_TOKENS)
        return cls(longest, np.maximum(always, usual_most(seen)))

    def save(self, contents: Contents) -> None:
        contents.facts["longest"], contents.encoders.arrays["repeats"] = self.longest, self.repeats

    @classmethod
    def load(cls, contents: Contents) -> Bounds:
        return cls(contents.facts["longest"], contents.encoders.arrays["repeats"])
