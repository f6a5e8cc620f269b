"""What a recommender is asked, and what the right answers are."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from heedful.errors import NothingUnseen
from heedful.explain.messages import MAX_HISTORY
from heedful.ragged import Bools, Floats, Ints, Ragged, is_among, is_repeat, offsets_of, run_starts
from heedful.tables.times import Moment
from heedful.tasks.recommendations.request import RecommendationRequest
from heedful.tasks.recommenders.availability import Availability
from heedful.tasks.recommenders.feedback import Feedback
from heedful.tasks.recommenders.log import UserLog

MAX_QUESTIONS = 5_000


def request_at(log: UserLog, user: int, end: int, repeats: bool, **fields: object) -> RecommendationRequest:
    """For the user's next items after `end`. Of a very long history, the oldest items are at most excluded."""
    history = log.history(user, end)
    entries = history["recent"]
    oldest = np.arange(end - len(entries), end - MAX_HISTORY)
    excluded = log.item_ids.array[log.timeline.events.values[oldest[(log.weights[oldest] < 0) | (not repeats)]]]
    return RecommendationRequest.unchecked(
        **history | {"recent": entries[-MAX_HISTORY:], "exclude": excluded.tolist()}, **fields
    )


@dataclass(frozen=True)
class Questions:
    """Each is a user's next few items, to be found from all their strictly earlier ones."""

    log: UserLog
    users: Ints
    ends: Ints  # of their histories in the log
    times: Floats | None
    answers: Ragged
    feedback: Feedback
    availability: Availability

    @classmethod
    def of(
        cls, log: UserLog, held_out: Ints, horizon: int, feedback: Feedback, availability: Availability, has_times: bool
    ) -> Questions:
        """An answer is liked, and was available when the question was asked."""
        items, times, is_held_out = log.timeline.events, log.timeline.times, is_among(log.sources, held_out)
        every = availability.updated(None, log.item_ids, None)
        is_answer = (feedback.worth(items, log.weights, is_held_out) > 0) & every.holds(
            items.values, times if has_times else None
        )
        places = np.flatnonzero(is_held_out & is_answer)
        if not len(places):
            raise NothingUnseen("No row that could be measured is a new liking for an item that was available.")
        users, ends = items.owners[places], run_starts(items.owners, times)[places]
        same_time = run_starts(ends)
        firsts, questions = np.unique(
            run_starts(users, (same_time - run_starts(users)) // horizon), return_inverse=True
        )
        asked_at = times[places[firsts]] if has_times else None
        answers = Ragged(items.values[places], offsets_of(np.bincount(questions)))
        is_there = every.holds(answers.values, None if asked_at is None else asked_at[answers.owners])
        answers = answers.where(is_there & ~is_repeat(answers.owners, answers.values))
        chosen = np.sort(np.random.default_rng(0).permutation(len(firsts))[:MAX_QUESTIONS])
        asked_at = None if asked_at is None else asked_at[chosen]
        return cls(
            log, users[firsts[chosen]], ends[firsts[chosen]], asked_at, answers.take(chosen), feedback, availability
        )

    def __len__(self) -> int:
        return len(self.users)

    def request(self, row: int, k: int) -> RecommendationRequest:
        at = (
            None
            if self.times is None or not self.availability.has_times
            else Moment(self.times[row], bool(self.availability.are_dates))
        )
        return request_at(self.log, self.users[row], self.ends[row], self.feedback.repeats, k=k, at=at)

    def histories(self, rows: Ints) -> tuple[Ragged, Ragged]:
        """The liked items, and those that may not be recommended."""
        items = self.log.timeline.events
        positions = Ragged.from_ranges(items.offsets[self.users[rows]], self.ends[rows])
        every, weights = positions.mapped(items.values), self.log.weights[positions.values]
        disliked = self.feedback.disliked(every, weights)
        liked = every.where((weights > 0) & ~disliked.holds(every.owners, every.values))
        return liked, disliked if self.feedback.repeats else every

    def is_available(self, row: int) -> Bools:
        return self.availability.holds(
            slice(None), self.availability.now(None) if self.times is None else self.times[row]
        )

    def hits(self, rows: Ints, top: Ints) -> Bools:
        """Which of each row's recommended items, where -1 is none, are right."""
        return np.array([np.isin(items, self.answers[row]) for row, items in zip(rows, top, strict=True)])
