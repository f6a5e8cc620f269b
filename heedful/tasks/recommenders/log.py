"""Users' items in order of time. Training, evaluation and table scoring all cut their histories from this."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heedful.features.timeline import Timeline
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Ints
from heedful.tables.table import content_hash
from heedful.tasks.recommenders.store import UserStore

STORED = -1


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
    n_stored: Ints | None = None  # for each user, if the log follows a store

    @classmethod
    def of(cls, user_ids: Vocabulary, item_ids: Vocabulary, timeline: Timeline) -> UserLog:
        return cls(user_ids, item_ids, timeline, np.arange(len(timeline.times)))

    def following(self, store: UserStore, until: float = np.inf, is_complete: bool = False) -> UserLog:
        """Each user's stored items and then their others, so that new rows and the whole table give one history.

        An event after `until` is new, even if its user has a stored one for that item. An earlier one is new if
        they have none, unless a stored history `is_complete` up to then.
        """
        stored, events = store.histories.take_known(store.users.rows(self.user_ids)), self.timeline.events
        is_covered = stored.lengths[events.owners] > 0 if is_complete else stored.holds(events.owners, events.values)
        is_new = ~is_covered | (self.timeline.times > until)
        timeline, order = self.timeline.where(is_new).after(stored.owners, stored.values)
        sources = np.concatenate([np.full(len(stored.values), STORED), self.sources[is_new]])[order]
        return replace(self, timeline=timeline, sources=sources, n_stored=stored.lengths)

    def history(self, user: int, end: int, start: int = 0) -> dict[str, Any]:
        """A request's fields for the user's events before `end`. Those that are stored need not be sent."""
        first = self.timeline.events.offsets[user] + (0 if self.n_stored is None else self.n_stored[user])
        ids = self.item_ids.array[self.timeline.events.values[max(first, start) : end]].tolist()
        return {"user_id": self.user_ids[user], "history" if self.n_stored is None else "recent": ids}
