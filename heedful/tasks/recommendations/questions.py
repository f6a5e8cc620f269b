"""What a recommender is asked, and what the right answers are."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from heedful.features.timeline import Timeline
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Bools, Ints, Ragged, offsets_of, run_starts

MAX_QUESTIONS = 5_000


@dataclass(frozen=True)
class Questions:
    """Each is a user's next few items, to be found from all their strictly earlier ones."""

    user_ids: list[str]
    users: Ints
    items: Ints  # everyone's, in order
    starts: Ints
    cuts: Ints
    answers: Ragged

    @classmethod
    def of(cls, user_ids: Vocabulary, timeline: Timeline, held_out: Bools, horizon: int) -> Questions:
        items, places = timeline.events, np.flatnonzero(held_out)
        users, same_time = items.owners[places], run_starts(items.owners, timeline.times)[places]
        turns = (same_time - same_time[run_starts(users)]) // horizon
        firsts, questions = np.unique(run_starts(users, turns), return_inverse=True)
        answers = Ragged(items.values[places], offsets_of(np.bincount(questions)))
        chosen = np.sort(np.random.default_rng(0).permutation(len(firsts))[:MAX_QUESTIONS])
        asked = users[firsts[chosen]]
        ids = [user_ids[user] for user in asked]
        return cls(ids, asked, items.values, items.offsets[asked], same_time[firsts[chosen]], answers.take(chosen))

    def __len__(self) -> int:
        return len(self.users)

    def histories(self, rows: Ints) -> Ragged:
        return Ragged.from_slices(self.items, self.starts[rows], self.cuts[rows])

    def hits(self, rows: Ints, top: Ints) -> Bools:
        """Which of each row's recommended items, where -1 is none, are right."""
        return np.array([np.isin(items, self.answers[row]) for row, items in zip(rows, top, strict=True)])
