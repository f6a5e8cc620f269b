"""Users' items in order of time. Training, evaluation and table scoring all cut their histories from this."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heedful.features.timeline import Timeline
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Bools, Floats, Ints, Ragged
from heedful.tables.table import content_hash
from heedful.tasks.recommenders.store import UserStore

STORED = -1
WEIGHT = "weight"  # in the entries that are made from a table


def tie_key(users: Any, items: Any, seed: int = 0) -> NDArray:
    """Orders one user's items at one time. Unlike the order of ids, it gives a model no pattern to learn."""
    return content_hash(
        pd.DataFrame({"user_id": pd.array(users, dtype="str"), "item_id": pd.array(items, dtype="str")}), seed
    )


@dataclass(frozen=True)
class UserLog:
    user_ids: Vocabulary
    item_ids: Vocabulary  # a store's items come first
    timeline: Timeline
    sources: Ints  # each event's row in the log as it was read, or STORED
    weights: Floats
    n_stored: Ints | None = None  # for each user, if the log follows a store

    @classmethod
    def of(
        cls, user_ids: Vocabulary, item_ids: Vocabulary, timeline: Timeline, weights: Floats | None = None
    ) -> UserLog:
        count = len(timeline.times)
        return cls(user_ids, item_ids, timeline, np.arange(count), np.ones(count) if weights is None else weights)

    def where(self, keep: Bools) -> UserLog:
        return replace(self, timeline=self.timeline.where(keep), sources=self.sources[keep], weights=self.weights[keep])

    def following(self, store: UserStore, until: Floats | float, is_complete: bool = False) -> UserLog:
        """Each user's stored items and then their others, so that new rows and the whole table give one history.

        An event after `until`, which may be one for each user, is new even if they have a stored one like it. An
        earlier one is new if they have none, unless a stored history `is_complete` up to then.
        """
        (stored, stored_weights), events = store.events_of(store.users.rows(self.user_ids)), self.timeline.events
        weights = np.concatenate([stored_weights, self.weights])
        kinds, kind_of = np.unique(weights, return_inverse=True)
        held, given = np.split(
            np.concatenate([stored.values, events.values]) * len(kinds) + kind_of, [len(stored.values)]
        )
        is_covered = (
            stored.lengths[events.owners] > 0
            if is_complete
            else Ragged(held, stored.offsets).holds(events.owners, given)
        )
        if (stored_weights < 0).any():  # which only a later event undoes
            is_covered |= stored.where(stored_weights < 0).holds(events.owners, events.values)
        is_new = ~is_covered | (self.timeline.times > np.broadcast_to(until, len(events))[events.owners])
        timeline, order = self.timeline.where(is_new).after(stored.owners, stored.values)
        sources = np.concatenate([np.full(len(stored.values), STORED), self.sources[is_new]])[order]
        weights = np.concatenate([stored_weights, self.weights[is_new]])[order]
        return replace(self, timeline=timeline, sources=sources, weights=weights, n_stored=stored.lengths)

    def stored_in(self, store: UserStore) -> UserStore:
        """With the events that it lacks after each user's stored ones. Its items must be this log's."""
        new, store = self.where(self.sources != STORED), store.with_users(self.user_ids)
        users, n_held = store.users.rows(self.user_ids), len(store.histories.values)
        owners = users[new.timeline.events.owners]
        added = Ragged.from_pairs(owners, n_held + np.arange(len(owners)), len(store.users))
        order = Ragged(np.arange(n_held), store.histories.offsets).followed_by(added)
        last_times = store.last_times.copy()
        last_times[users] = np.maximum(last_times[users], new.timeline.last_times())
        return replace(
            store,
            histories=order.mapped(np.concatenate([store.histories.values, new.timeline.events.values])),
            own_weights=np.concatenate([store.weights, new.weights])[order.values],
            own_last_times=last_times,
        )

    def history(self, user: int, end: int, start: int = 0) -> dict[str, Any]:
        """A request's fields for the user's events before `end`. Those that are stored need not be sent."""
        first = self.timeline.events.offsets[user] + (0 if self.n_stored is None else self.n_stored[user])
        own = slice(max(first, start), end)
        ids, weights = self.item_ids.array[self.timeline.events.values[own]].tolist(), self.weights[own].tolist()
        entries = [
            id_ if weight == 1 else {"item_id": id_, WEIGHT: weight} for id_, weight in zip(ids, weights, strict=True)
        ]
        return {"user_id": self.user_ids[user], "history" if self.n_stored is None else "recent": entries}
