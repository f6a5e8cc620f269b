"""One of D-Attn's towers when scoring: a stored review is encoded the first time that it is needed, and kept."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from heedful.explain.cancellation import stop_if_unwanted
from heedful.explain.nodes import serialised
from heedful.features.lexicon import Lexicon
from heedful.features.text import spans_of, words_of
from heedful.models.dattn import Dattn, Encoded, Tower
from heedful.ragged import Floats, Ints, Ragged, sorted_set
from heedful.ranking import best_first
from heedful.tasks.model import to_device
from heedful.tasks.words import text_tensors

LEADING_WORDS = 5
COMMON_WORDS = 300
REVIEWS_A_PASS = 128  # few enough to stay in the processor's cache
CACHED_EXPLANATIONS = 20_000
SHOWN_CHARACTERS = 1_000


class ReviewEncoder:
    def __init__(self, network: Dattn, tower: Tower, lexicon: Lexicon, texts: Sequence[str], limit: int) -> None:
        self.network, self.tower, self.lexicon, self.texts, self.limit = network, tower, lexicon, texts, limit
        self.device = tower.global_key.device
        self.vectors = torch.zeros(len(texts), self.encode(self.rows_of([""])).vectors.shape[1], device=self.device)
        self.is_encoded = np.zeros(len(texts), dtype=bool)
        self.explained: OrderedDict[int, Any] = OrderedDict()

    def rows_of(self, texts: Sequence[str]) -> Ragged:
        return Ragged.from_lists(self.lexicon.rows(words_of(text, self.limit)) for text in texts)

    def encode(self, texts: Ragged) -> Encoded:
        parts = []
        for start in range(0, len(texts), REVIEWS_A_PASS):
            stop_if_unwanted()
            some = texts.take(np.arange(start, min(len(texts), start + REVIEWS_A_PASS)))
            parts.append(self.network.encode(self.tower, to_device(text_tensors(some), self.device)))
        return Encoded(*map(torch.cat, zip(*parts, strict=True)))

    def holding(self, rows: Ints) -> Tensor:
        """All the stored reviews' vectors, of which at least these have been encoded."""
        if not self.is_encoded[rows].all():
            missing = sorted_set(rows[~self.is_encoded[rows]])
            for part in np.array_split(missing, 1 + len(missing) // (8 * REVIEWS_A_PASS)):
                self.vectors[part] = self.encode(self.rows_of([self.texts[row] for row in part])).vectors
                self.is_encoded[part] = True
        return self.vectors

    def shown(self, text: str) -> str:
        """Every prediction repeats a review, so a long one ends soon after the last word that was read."""
        if len(text) <= SHOWN_CHARACTERS:
            return text
        end = max([SHOWN_CHARACTERS, *(last for _, last in spans_of(text, self.limit)[-1:])])
        return text[:end] + "\u2026" * (end < len(text))

    def telling_words(self, count: int) -> list[str]:
        """Of the commonest words, those on which the local gate opens most."""
        common = self.lexicon.words.ids[1 : min(self.lexicon.n_learned, COMMON_WORDS)]
        gates = gates_of(self.encode(self.rows_of(common)))[0] if common else np.zeros(0)
        return [common[n] for n in best_first(gates, count)]

    def stored_words(self, rows: Sequence[int]) -> list[Any]:
        if missing := [row for row in dict.fromkeys(rows) if row not in self.explained]:
            words = self.rows_of(texts := [self.texts[row] for row in missing])
            self.explained.update(zip(missing, leading_words(texts, words, gates_of(self.encode(words))), strict=True))
        found = [self.explained[row] for row in rows]
        while len(self.explained) > CACHED_EXPLANATIONS:
            self.explained.popitem(last=False)
        return found


def gates_of(encoded: Encoded) -> Floats:
    return torch.stack(encoded[1:]).cpu().numpy()


def leading_words(texts: Sequence[str], rows: Ragged, gates: Floats) -> list[Any]:
    """For each text, the known words with the highest local gates, and then those with the highest global ones."""
    places, mask = Ragged(np.arange(len(rows.values)), rows.offsets).padded()
    gates = np.where(mask & (rows.values[places] > 0), gates[:, places], -1)
    leaders = np.argsort(-gates, axis=2, kind="stable")[:, :, :LEADING_WORDS].transpose(1, 0, 2).reshape(len(texts), -1)
    local, wide = np.take_along_axis(gates, leaders[None], 2).tolist()
    found = []
    for text, count, *columns in zip(texts, rows.lengths.tolist(), leaders.tolist(), local, wide, strict=True):
        spans = spans_of(text, count)
        nodes = {
            n: {
                "kind": "word",
                "name": text[spans[n][0] : spans[n][1]],
                "attention": a,
                "global_attention": g,
                "span": spans[n],
            }
            for n, a, g in zip(*columns, strict=True)
            if a >= 0
        }
        found.append(serialised(list(nodes.values())))
    return found
