"""What a recommender is asked, and what the right answers are."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from heedful.explain.messages import MAX_HISTORY
from heedful.ragged import Bools, Ints, Ragged, is_among, offsets_of, run_starts
from heedful.tasks.recommendations.request import RecommendationRequest
from heedful.tasks.recommenders.log import UserLog

MAX_QUESTIONS = 5_000


def request_at(log: UserLog, user: int, end: int, **fields: object) -> RecommendationRequest:
    """For the user's next items after `end`. Of a very long history, the oldest items are only excluded."""
    history = log.history(user, end)
    ids = history["recent"]
    return RecommendationRequest.unchecked(
        **history | {"recent": ids[-MAX_HISTORY:], "exclude": ids[:-MAX_HISTORY]}, **fields
    )


@dataclass(frozen=True)
class Questions:
    """Each is a user's next few items, to be found from all their strictly earlier ones."""

    log: UserLog
    users: Ints
    ends: Ints  # of their histories in the log
    answers: Ragged

    @classmethod
    def of(cls, log: UserLog, held_out: Ints, horizon: int) -> Questions:
        items, places = log.timeline.events, np.flatnonzero(is_among(log.sources, held_out))
        users, same_time = items.owners[places], run_starts(items.owners, log.timeline.times)[places]
        turns = (same_time - same_time[run_starts(users)]) // horizon
        firsts, questions = np.unique(run_starts(users, turns), return_inverse=True)
        answers = Ragged(items.values[places], offsets_of(np.bincount(questions)))
        chosen = np.sort(np.random.default_rng(0).permutation(len(firsts))[:MAX_QUESTIONS])
        return cls(log, users[firsts[chosen]], same_time[firsts[chosen]], answers.take(chosen))

    def __len__(self) -> int:
        return len(self.users)

    def histories(self, rows: Ints) -> Ragged:
        items = self.log.timeline.events
        return Ragged.from_slices(items.values, items.offsets[self.users[rows]], self.ends[rows])

    def hits(self, rows: Ints, top: Ints) -> Bools:
        """Which of each row's recommended items, where -1 is none, are right."""
        return np.array([np.isin(items, self.answers[row]) for row, items in zip(rows, top, strict=True)])
