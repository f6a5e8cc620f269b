"""Links between items: how often one was chosen soon before or after another."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from heedful.bundle import Contents
from heedful.ragged import Floats, Ints, Ragged, is_repeat

REACH, FADE, BACKWARD = 5, 0.7, 0.5
GAPS = np.r_[-REACH:0, 1 : REACH + 1]
WORTH = (FADE ** (np.abs(GAPS) - 1.0) * np.where(GAPS < 0, BACKWARD, 1)).astype(np.float32)
LINKS_AN_ITEM = 50
ROUNDING = 1e-4


def first_choices(histories: Ragged) -> Ragged:
    """So that one user counts once for a pair of items."""
    return histories.where(~is_repeat(histories.owners, histories.values))


def nearness(choices: Ragged, n_items: int) -> sparse.csr_array:
    """From each item to each other, summed over users. A pair is worth less the further apart it was."""
    owners, items, later = (
        choices.owners,
        choices.values.astype(np.int32),
        sparse.csr_array((n_items, n_items), dtype=np.float32),
    )
    for gap, worth in zip(GAPS[REACH:].tolist(), WORTH[REACH:], strict=True):
        is_pair = owners[gap:] == owners[:-gap]
        later += sparse.csr_array(
            (np.full(is_pair.sum(), worth), (items[:-gap][is_pair], items[gap:][is_pair])), later.shape
        )
    return (later + BACKWARD * later.T).tocsr()


@dataclass(frozen=True)
class Links:
    """Each item's nearest others. A link's strength is their nearness, over the geometric mean of their counts."""

    rows: Ragged
    strengths: Floats

    def of(self, items: Ints, users: Ints) -> tuple[Ragged, Floats]:
        """For these entries of histories. An item that came after training has none."""
        is_known = items < len(self.rows)
        starts, ends = (self.rows.offsets[(items + step) * is_known] for step in (0, 1))
        positions = Ragged.from_ranges(starts, ends)
        return positions.mapped(self.rows.values), self.strengths[positions.values]

    def save(self, contents: Contents) -> None:
        contents.encoders.put_ragged("links", self.rows)
        contents.encoders.arrays["links"] = self.strengths

    @staticmethod
    def load(contents: Contents) -> Links:
        return Links(contents.encoders.ragged("links"), contents.encoders.arrays["links"])


@dataclass(frozen=True)
class TrainingLinks(Links):
    """Gives each user the links that the others make. Their own would hold the answer."""

    choices: Ragged
    nearness: Floats  # of each link
    least: Floats  # for each item, that of the best link that it does not keep

    @classmethod
    def fit(cls, histories: Ragged, n_items: int) -> TrainingLinks:
        near = nearness(choices := first_choices(histories), n_items)
        rows, least = Ragged(near.indices.astype(np.int64), near.indptr.astype(np.int64)), np.zeros(n_items, np.float32)
        for item in np.flatnonzero(rows.lengths > LINKS_AN_ITEM).tolist():
            own = near.data[near.indptr[item] : near.indptr[item + 1]]
            least[item] = np.partition(own, -LINKS_AN_ITEM - 1)[-LINKS_AN_ITEM - 1]
        is_kept = near.data > least[rows.owners] + ROUNDING
        rows, values, counts = rows.where(is_kept), near.data[is_kept], np.bincount(choices.values, minlength=n_items)
        strengths = values / np.sqrt(counts[rows.owners] * counts[rows.values])
        return cls(rows, strengths.astype(np.float32), choices, values, least)

    def of(self, items: Ints, users: Ints) -> tuple[Ragged, Floats]:
        positions = self.rows.positions(items)
        linked, values = positions.mapped(self.rows.values), self.nearness[positions.values]
        distinct, who = np.unique(users, return_inverse=True)
        own = self.choices.take(distinct)
        places = own.find(who, items)[:, None]
        entries, gaps = (
            (places >= 0) & (places + GAPS >= own.offsets[who, None]) & (places + GAPS < own.offsets[who + 1, None])
        ).nonzero()
        found, others = linked.find(entries, own.values[places[entries, 0] + GAPS[gaps]]), values.copy()
        others[found[found >= 0]] -= WORTH[gaps[found >= 0]]
        is_kept = others > self.least[items][linked.owners] + ROUNDING
        return linked.where(is_kept), (self.strengths[positions.values] * others / values)[is_kept]
