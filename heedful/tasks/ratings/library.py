"""One tower's view of reviews when serving: a stored review is encoded the first time that it is needed, and kept."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from heedful.explain.cancellation import stop_if_unwanted
from heedful.explain.nodes import settled
from heedful.explain.scorer import Inputs
from heedful.features.lexicon import Lexicon
from heedful.features.text import spans_of, words_of
from heedful.models.dattn import Dattn, Encoded, Tower
from heedful.ragged import Bools, Ints, Ragged, offsets_of, sorted_set
from heedful.ranking import best_first
from heedful.tasks.ratings.settings import DattnSettings
from heedful.tasks.task import to_device
from heedful.tasks.words import ignore_unread_words, text_tensors

LEADING_WORDS = 5
COMMON_WORDS = 300
REVIEWS_A_PASS = 128  # few enough to stay in the processor's cache
CACHED_EXPLANATIONS = 20_000
SHOWN_CHARACTERS = 1_000
Words = Sequence[str]


class Library:
    def __init__(
        self, network: Dattn, tower: Tower, lexicon: Lexicon, texts: Sequence[str], settings: DattnSettings
    ) -> None:
        self.network, self.tower, self.lexicon, self.texts = network, tower, lexicon, texts
        self.limit, self.reads_text = settings.review_words, settings.text
        self.device = tower.global_key.device
        self.vectors = torch.zeros(len(texts), self.encode([[]]).vectors.shape[1], device=self.device)
        self.is_encoded = np.zeros(len(texts), dtype=bool)
        self.explained: OrderedDict[int, Any] = OrderedDict()

    def encode(self, texts: Sequence[Words]) -> Encoded:
        stop_if_unwanted()
        rows = Ragged.from_lists(self.lexicon.rows(words[: self.limit]) for words in texts)
        return self.network.encode(self.tower, to_device(text_tensors(rows), self.device))

    def vectors_of(self, texts: Sequence[Words]) -> Tensor:
        return torch.cat(
            [self.encode(texts[n : n + REVIEWS_A_PASS]).vectors for n in range(0, len(texts), REVIEWS_A_PASS)]
        )

    def stored(self, rows: Ints) -> Tensor:
        if not self.is_encoded[rows].all():
            missing = sorted_set(rows[~self.is_encoded[rows]])
            for part in np.array_split(missing, 1 + len(missing) // (8 * REVIEWS_A_PASS)):
                self.vectors[part] = self.vectors_of([words_of(self.texts[row]) for row in part])
                self.is_encoded[part] = True
        return self.vectors[torch.from_numpy(rows)]

    def without_words(self, text: str, masks: Bools) -> Tensor:
        """The review's vector with each mask's missing words read as unknown ones."""
        rows = masks * np.array(self.lexicon.rows(words_of(text, self.limit)))
        texts = text_tensors(Ragged(rows.ravel(), offsets_of([rows.shape[1]] * len(rows))))
        return self.network.encode(self.tower, to_device(texts, self.device)).vectors

    def ignore_unread(self, pointer: str, text: str, words: Words, inputs: Inputs) -> None:
        if self.reads_text:
            ignore_unread_words(f"{pointer}/text", text, words, self.lexicon, self.limit, inputs)

    def shown(self, text: str) -> str:
        """Every prediction repeats a review, so a long one ends soon after the last word that was read."""
        if len(text) <= SHOWN_CHARACTERS:
            return text
        end = max([SHOWN_CHARACTERS, *(last for _, last in spans_of(text, self.limit)[-1:])])
        return text[:end] + "\u2026" * (end < len(text))

    def telling_words(self, count: int) -> list[str]:
        """Of the commonest words, those on which the local gate opens most."""
        common = self.lexicon.words.ids[1 : min(self.lexicon.n_learned, COMMON_WORDS)]
        gates = self.encode([[word] for word in common]).local_gates.cpu().numpy() if common else np.zeros(0)
        return [common[n] for n in best_first(gates, count)]

    def stored_words(self, rows: Sequence[int]) -> list[Any]:
        if missing := [row for row in dict.fromkeys(rows) if row not in self.explained]:
            texts = [self.texts[row] for row in missing]
            words = [words_of(text) for text in texts]
            self.explained.update(zip(missing, self.leading_words(texts, words, self.encode(words)), strict=True))
        found = [self.explained[row] for row in rows]
        while len(self.explained) > CACHED_EXPLANATIONS:
            self.explained.popitem(last=False)
        return found

    def leading_words(self, texts: Sequence[str], words: Sequence[Words], encoded: Encoded) -> list[Any]:
        """For each text, the known words with the highest local gates, and then those with the highest global ones."""
        rows = Ragged.from_lists(self.lexicon.rows(own[: self.limit]) for own in words)
        places, mask = Ragged(np.arange(len(rows.values)), rows.offsets).padded()
        gates = np.where(mask & (rows.values[places] > 0), torch.stack(encoded[1:]).cpu().numpy()[:, places], -1)
        leaders = (
            np.argsort(-gates, axis=2, kind="stable")[:, :, :LEADING_WORDS].transpose(1, 0, 2).reshape(len(texts), -1)
        )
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
            found.append(settled(list(nodes.values())))
        return found
