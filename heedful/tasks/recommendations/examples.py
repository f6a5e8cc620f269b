"""A log as training examples: each answer's history, the answers after it, and the items that they compete with."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from heedful.errors import UserError
from heedful.features.splits import Part
from heedful.features.timeline import item_histories
from heedful.ragged import Bools, Floats, Ints, Ragged, padded_spans, run_starts, sorted_set
from heedful.tasks.recommendations.task import RecommendationTask
from heedful.tasks.recommenders.log import UserLog
from heedful.tasks.task import Split

SAMPLING_ROUNDS = 4


class Answers(NamedTuple):
    items: Ints  # [E, horizon], padded with each example's own
    weights: Floats  # 0 for padding. Over all the examples, a row's sum is about 1


class Examples:
    """An example is the position of an event that is worth predicting."""

    def __init__(self, task: RecommendationTask, split: Split[UserLog]) -> None:
        self.settings, self.feedback, stored = task.settings, task.settings.feedback, task.store.histories
        events, self.times = split.examples.timeline.events, split.examples.timeline.times
        self.items, self.users, self.weights = events.values, events.owners, split.examples.weights
        self.firsts, self.has_dislikes = events.offsets[self.users], (self.weights < 0).any()
        # With the rest of its basket in view, a model would learn that what was just bought is not bought again.
        self.ends = run_starts(self.users, self.times) if self.feedback.repeats else np.arange(len(self.items))
        self.part_of = np.zeros(len(self.items), dtype=np.int64)
        for part, rows in split.parts.items():
            self.part_of[rows] = part
        self.availability = task.catalogue.availability.in_the_past(
            self.items, self.times if task.store.period else None
        )
        self.worth = self.feedback.worth(events, self.weights, self.part_of) * self.availability.holds(
            self.items, self.times
        )
        self.answers = np.flatnonzero(self.worth)
        self.parts = {part: rows[self.worth[rows] > 0] for part, rows in split.parts.items()}
        for part in (part for part in Part if len(split.parts[part]) and not len(self.parts[part])):
            raise UserError(f"No row of the {part.name.lower()} part is a new liking for an item that was available.")
        self.worth /= self.worth[self.parts[Part.TRAINING]].mean()
        groups = run_starts(self.users[self.answers], self.part_of[self.answers])
        self.group_ends = groups.searchsorted(groups, side="right")
        self.counts = np.bincount(stored.values, minlength=len(task.store.items))
        self.trained_items = np.flatnonzero(self.counts)
        self.seen_pairs = np.sort(stored.owners * len(self.counts) + stored.values)

    def histories(self, starts: Ints, examples: Ints) -> Ragged:
        ends, window = self.ends[examples], self.settings.window
        positions = item_histories(self.items, starts, ends, window, self.feedback.repeats)
        if not self.has_dislikes:
            return positions
        every = item_histories(self.items, starts, ends, window, repeats=True)
        disliked = self.feedback.disliked(every.mapped(self.items), self.weights[every.values])
        return positions.where(
            (self.weights[positions.values] > 0) & ~disliked.holds(positions.owners, self.items[positions.values])
        )

    def answers_of(self, examples: Ints) -> Answers:
        firsts = self.answers.searchsorted(examples)
        ahead, is_answer = padded_spans(firsts, np.minimum(self.group_ends[firsts], firsts + self.settings.horizon))
        events = self.answers[ahead]
        is_answer &= self.is_available(examples, self.items[events])
        weights = (self.worth[events] * is_answer / is_answer.sum(1, keepdims=True)).astype(np.float32)
        return Answers(np.where(is_answer, self.items[events], self.items[examples, None]), weights)

    def is_available(self, examples: Ints, items: Ints) -> Bools:
        """Examples x items."""
        return self.availability.holds(items, self.times[examples, None])

    def softmax_pool(self, answers: Answers, most: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Every trained item, or else the step's answers and a uniform sample, less the log of each one's chance."""
        n_trained, n_drawn = len(self.trained_items), most // 2
        if n_trained <= most:
            return sorted_set(self.trained_items, answers.items), np.zeros(1)
        pool = sorted_set(rng.choice(self.trained_items, n_drawn), answers.items)
        n_answers = len(sorted_set(answers.items[answers.weights > 0]))
        expected = n_drawn / n_trained + n_answers * self.counts[pool] / len(self.seen_pairs)
        return pool, -np.log(-np.expm1(-expected))

    def rivals(self, examples: Ints, answers: Answers, rng: np.random.Generator) -> Ints:
        """An unseen, available item for each answer. Where none is found, the answer stands in and teaches nothing."""
        rivals = answers.items
        for _ in range(SAMPLING_ROUNDS):
            drawn = rng.choice(self.trained_items, rivals.shape)
            pairs = self.users[examples, None] * len(self.counts) + drawn
            seen = self.seen_pairs[np.searchsorted(self.seen_pairs, pairs).clip(max=len(self.seen_pairs) - 1)] == pairs
            rivals = np.where(seen | ~self.is_available(examples, drawn), rivals, drawn)
        return rivals
