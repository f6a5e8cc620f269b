"""Histories as arrays, and what a network needs of them besides their items: links, repeats and attributes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch

from heedful.models.next_item import Context, Terms
from heedful.ragged import Floats, Ints, Ragged, offsets_of, sorted_set
from heedful.tasks.recommendations.links import Links
from heedful.tasks.recommendations.new_items import NewItems

LINKED_ENTRIES = 10  # the newest, which have most of the attention
NO_TERMS = Terms(*torch.zeros(3, 0, dtype=torch.long))


class Histories(NamedTuple):
    """The same in training and in scoring. Histories that overlap point at the same entries."""

    users: Ints  # for each history; -1 for a new user
    positions: Ragged  # in `items`, oldest first
    items: Ints
    weights: Floats
    new_items: NewItems | None = None

    def log_weights(self, entries: Ints) -> Floats:
        return np.log(self.weights[entries], dtype=np.float32)


def context_of(
    histories: Histories, attributes: Ragged, pool: Ints | None, n_items: int, links: Links | None, repeats: bool
) -> Context:
    """For scores over the sorted pool, or else over the catalogue."""
    positions, lengths = histories.positions, histories.positions.lengths
    owners, places, width = positions.owners, positions.places, n_items if pool is None else len(pool)
    sources, column_of = owners * lengths.max(initial=1) + places, None
    if pool is not None:
        column_of, held = np.full(n_items, -1), pool[pool < n_items]
        column_of[held] = np.arange(len(held))
    linking = repeating = NO_TERMS
    if links:
        newest = (lengths[owners] - places <= LINKED_ENTRIES).nonzero()[0]
        entries = sorted_set(positions.values[newest])
        rows, users = entries.searchsorted(positions.values[newest]), np.zeros_like(entries)
        users[rows] = histories.users[owners[newest]]
        linked, strengths = links.of(histories.items[entries], users)
        if column_of is not None:
            is_in_pool = (columns := column_of[linked.values]) >= 0
            linked, strengths = (
                Ragged(columns[is_in_pool], offsets_of(is_in_pool)[linked.offsets]),
                strengths[is_in_pool],
            )
        own = linked.positions(rows)
        targets = (owners[newest] * width).repeat(own.lengths) + linked.values[own.values]
        linking = Terms(*map(torch.from_numpy, (sources[newest].repeat(own.lengths), targets, strengths[own.values])))
    if repeats:
        items = histories.items[positions.values]
        columns = np.where(items < n_items, items if column_of is None else column_of[items % n_items], -1)
        repeating = Terms(
            *(torch.from_numpy(part[columns >= 0]) for part in (sources, owners * width + columns, items))
        )
    fading = ((1 + lengths) ** -0.5).astype(np.float32)[attributes.owners]
    return Context(linking, repeating, *map(torch.from_numpy, (attributes.values, attributes.offsets[:-1], fading)))
