"""Titles as a network reads them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from heedful.features.lexicon import Lexicon
from heedful.models.dkn import Titles
from heedful.ragged import Ints, Ragged, spans
from heedful.tasks.clicks.neighbourhoods import Neighbourhoods
from heedful.tasks.clicks.titles import Title
from heedful.tasks.words import text_tensors


@dataclass(frozen=True)
class TitleSet:
    words: Ragged  # title -> word rows
    entities: Ragged  # title -> entity rows
    places: Ragged  # each of `entities.values` -> places in its title

    @classmethod
    def of(cls, titles: Sequence[Title], lexicon: Lexicon) -> TitleSet:
        return cls(
            Ragged.from_lists(lexicon.rows(title.words) for title in titles),
            Ragged.from_lists(list(title.entities) for title in titles),
            Ragged.from_lists(places for title in titles for places in title.entities.values()),
        )

    def tensors(self, rows: Ints, neighbourhoods: Neighbourhoods | None) -> Titles:
        words = self.words.take(rows)
        titles, mentions = spans(self.entities.offsets[rows], self.entities.offsets[rows + 1])
        places = self.places.take(mentions)
        linked_words = words.offsets[titles[places.owners]] + places.values
        linked_entities = self.entities.values[mentions[places.owners]]
        neighbours = neighbourhoods.tensors(self.entities.take(rows)) if neighbourhoods else None
        return Titles(
            text_tensors(words), torch.from_numpy(linked_words), torch.from_numpy(linked_entities), neighbours
        )
