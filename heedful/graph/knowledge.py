"""A knowledge graph as arrays: the part around some entities, and each entity's neighbours."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Floats, Ints, Ragged


@dataclass(frozen=True)
class KnowledgeGraph:
    entities: Vocabulary
    relations: Vocabulary
    triples: Ints  # [n, 3], sorted and distinct

    @classmethod
    def around(cls, mentioned: Iterable[str], table: pd.DataFrame, hops: int) -> KnowledgeGraph:
        """The mentioned entities, those within `hops` of them, and every triple among all these."""
        everything = Vocabulary.of([*(mentioned := list(mentioned)), *table["head"].unique(), *table["tail"].unique()])
        heads, tails = everything.rows(table["head"]), everything.rows(table["tail"])
        near = np.isin(np.arange(len(everything)), everything.rows(mentioned))
        for _ in range(hops):
            touching = near[heads] | near[tails]
            near[heads[touching]] = near[tails[touching]] = True
        kept, renumbered = near[heads] & near[tails], np.cumsum(near) - 1
        relations, relation_rows = Vocabulary.with_rows(table["relation"][kept])
        columns = [renumbered[heads[kept]], relation_rows, renumbered[tails[kept]]]
        entities = Vocabulary(everything[row] for row in np.flatnonzero(near))
        return cls(entities, relations, np.unique(np.column_stack(columns), axis=0))

    def neighbours(self) -> Ragged:
        """In both directions."""
        heads, _, tails = self.triples.T
        return Ragged.from_pairs(np.concatenate([heads, tails]), np.concatenate([tails, heads]), len(self.entities))


def context_of(neighbours: Ragged, vectors: Floats) -> Floats:
    """The mean of each entity's neighbours, and zero where it has none."""
    return (neighbours.matrix(len(vectors)) @ vectors / np.maximum(1, neighbours.lengths)[:, None]).astype(np.float32)
