"""Each entity as a TF-IDF vector over itself and its neighbours, of which those that titles share are learnt."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch

from heedful.bundle import Contents
from heedful.models.dkn import Neighbours
from heedful.ragged import Floats, Ints, Ragged, grown
from heedful.ranking import best_first

MIN_TITLES, MAX_LEARNT, MAX_AN_ENTITY = 2, 50_000, 200


@dataclass(frozen=True)
class Neighbourhoods:
    counts: Ints  # for each entity, the training catalogue's mentions of it or of a neighbour
    n_titles: int
    n_learnt: int
    rows: Ragged  # for each entity, of the learnt ones
    weights: Floats

    @classmethod
    def fit(cls, mentions: Ragged, neighbours: Ragged) -> Neighbourhoods:
        own = np.bincount(mentions.values, minlength=len(neighbours))
        counts = own + np.bincount(neighbours.values, own[neighbours.owners], len(own)).astype(np.int64)
        return cls.of(counts, len(mentions), neighbours)

    @classmethod
    def of(cls, counts: Ints, n_titles: int, neighbours: Ragged) -> Neighbourhoods:
        """The graph may have grown since the counts were made."""
        learnt = best_first(counts, min(MAX_LEARNT, int(np.sum(counts >= MIN_TITLES))))
        row_of = np.full(len(neighbours), -1)
        row_of[learnt] = np.arange(len(learnt))
        idf = 1 + np.log((1 + n_titles) / (1 + grown(counts, len(neighbours)).clip(max=n_titles)))
        near = neighbours.followed_by(Ragged.singly(np.arange(len(neighbours))))
        rows = Ragged.from_pairs(near.owners, row_of[near.values], len(near))
        rows = rows.where(rows.places < MAX_AN_ENTITY)
        unlearnt = near.where(row_of[near.values] < 0)
        unlearnt = unlearnt.where(unlearnt.places < MAX_AN_ENTITY)
        owners, entities = np.append(rows.owners, unlearnt.owners), np.append(learnt[rows.values], unlearnt.values)
        squares = np.bincount(owners, idf[entities] ** 2, len(near))
        weights = idf[learnt[rows.values]] / np.sqrt(squares[rows.owners])
        return cls(counts, n_titles, len(learnt), rows, weights.astype(np.float32))

    def tensors(self, entities: Ragged) -> Neighbours:
        """From each title's entities."""
        own = self.rows.positions(entities.values)
        shares = (entities.lengths[entities.owners] ** -0.5).astype(np.float32).repeat(own.lengths)
        arrays = (self.rows.values[own.values], own.offsets[entities.offsets[:-1]], self.weights[own.values] * shares)
        return Neighbours(*map(torch.from_numpy, arrays))

    def save(self, contents: Contents) -> None:
        contents.encoders.arrays["entity_counts"], contents.facts["counted_titles"] = self.counts, self.n_titles

    @classmethod
    def load(cls, contents: Contents, neighbours: Ragged) -> Neighbourhoods:
        return cls.of(contents.encoders.arrays["entity_counts"], contents.facts["counted_titles"], neighbours)
