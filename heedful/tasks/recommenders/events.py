"""Users' interactions or reviews, in order of user and time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from heedful.errors import NothingUnseen, UserError
from heedful.features.limits import MAX_EVENTS_A_USER, check_histories
from heedful.features.splits import Part, parts_in, split_by_time, with_validation
from heedful.features.timeline import Timeline, chronological
from heedful.features.vocabulary import Ids, Vocabulary
from heedful.ragged import Bools, Floats, Ints, Objects, Ragged, sorted_set
from heedful.tables.dataset import Dataset
from heedful.tables.summary import Summary
from heedful.tables.table import Table, content_hash
from heedful.tables.times import Times
from heedful.tasks.recommenders.feedback import Feedback
from heedful.tasks.recommenders.log import UserLog, tie_key
from heedful.tasks.recommenders.store import Period, UserStore
from heedful.tasks.settings import Settings

MIN_EVENTS = 20


@dataclass(frozen=True)
class Events:
    """Without a `time` column, `times` are drawn from the seed and each row's content."""

    name: str
    table: Table
    user_ids: Ids
    users: Ints
    times: Floats
    weights: Floats
    feedback: Feedback
    has_times: bool
    times_are_dates: bool
    given_parts: Ints | None = None  # from the user's own column

    @classmethod
    def of(
        cls, name: str, table: Table, times: Times | None, feedback: Feedback, seed: int = 0, parts: Ints | None = None
    ) -> Events:
        """Without the rows that weigh nothing, or say nothing new."""
        moments = times.values if times else tie_key(table["user_id"], table["item_id"], seed) / 2.0**64
        moments = moments if times or parts is None else moments + parts
        (user_ids, users), weights = Ids.with_rows(table["user_id"]), feedback.weights(table)

        def tie_keys(rows: Ints) -> list[NDArray]:
            tied = table.frame.iloc[rows].drop(columns="time", errors="ignore")
            return [
                content_hash(tied),
                np.where(weights[rows] < 0, np.inf, weights[rows]),
                tie_key(tied["user_id"], tied["item_id"]),
                *([] if parts is None else [parts[rows]]),
            ]

        order = chronological(users, moments, tie_keys)
        order = order[weights[order] != 0]
        order = order[
            feedback.is_news(*(column[order] for column in (users, table.distinct("item_id")[0], moments, weights)))
        ]
        ordered = Table(table.frame.iloc[order], table.origin)
        return cls(
            name,
            ordered,
            user_ids,
            users[order],
            moments[order],
            weights[order],
            feedback,
            bool(times),
            bool(times and times.are_dates),
            None if parts is None else parts[order],
        )

    def log(self, items: Vocabulary) -> UserLog:
        rows = Ragged.from_owners(self.users, items.rows(self.table["item_id"]), len(self.user_ids))
        return UserLog.of(self.user_ids, items, Timeline(rows, self.times), self.weights)

    def split(self, settings: Settings, summary: Summary) -> Ints:
        if len(self.times) < MIN_EVENTS:
            raise UserError(
                f"{self.table.origin} has {len(self.times)} usable {self.name}. At least {MIN_EVENTS} are needed."
            )
        if len(sorted_set(self.times)) < len(Part):
            raise UserError(
                f"{self.table.origin}: a split by time needs three or more different times. Fix or remove `time`."
            )
        if not self.has_times and self.given_parts is None:
            summary.notes.append(
                "There is no `time` column, so the split is drawn from the seed and order means nothing. "
                "If you have one, name it with --column time=NAME."
            )
        if self.given_parts is None:
            parts = split_by_time(self.times, settings.validation_share, settings.test_share)
        else:
            parts, column = (
                with_validation(self.given_parts, self.times, settings.validation_share),
                settings.split_column,
            )
            goes_back = np.append(False, (np.diff(self.given_parts) < 0) & (np.diff(self.users) == 0))
            problem = "is an earlier part than on one of that user's older rows, whose answer this row would give away."
            self.table.refuse(goes_back, str(column), problem)
        for part in Part:
            summary.count(f"{part.name.lower()} {self.name}", np.sum(parts == part))
        return parts

    def store(self, items: Ids, titles: Objects, parts: Ints) -> UserStore:
        """Of a model that is trained on the training part."""
        log, period = self.log(items), None
        if self.has_times:
            ends = (float(self.times[parts <= part].max()) for part in (Part.TRAINING, Part.VALIDATION))
            period = Period(next(ends), next(ends), self.times_are_dates)
        validated_on = log.timeline.events.where(parts == Part.VALIDATION)
        empty = UserStore(self.user_ids, items, titles, Ragged.empty(len(self.user_ids)), period, validated_on)
        return log.where(parts == Part.TRAINING).stored_in(empty)

    def check_follow(self, store: UserStore) -> None:
        if store.period:
            if not self.has_times:
                raise UserError(
                    f"{self.table.origin} has no `time`, and the training data had. See --column time=NAME."
                )
            store.period.check_follow(self.table, Times(self.times, self.times_are_dates))

    def unseen_by(self, store: UserStore, summary: Summary, are_copies: Bools | bool = False) -> Ints:
        """The events that a model can fairly be measured on: later than its training, and no part of it."""
        later = np.ones(len(self.times), dtype=bool)
        if self.has_times and store.period:
            later = store.period.later(Times(self.times, self.times_are_dates), summary, self.name)
        users, items = store.users.rows(self.user_ids)[self.users], store.items.rows(self.table["item_id"])
        are_seen = store.histories.holds(users, items) | are_copies
        are_seen |= store.validated_on.holds(users, items) if store.validated_on else False
        are_seen &= not (self.feedback.repeats and self.has_times)
        summary.leave_out(f"{self.name} that repeat what the model was trained on", np.sum(later & are_seen))
        if not (later & ~are_seen).any():
            raise NothingUnseen(f"All these {self.name} repeat what the model was trained on. Give it new ones.")
        return np.flatnonzero(later & ~are_seen)


def read_events(
    dataset: Dataset,
    name: str,
    settings: Settings,
    seed: int,
    *required: str,
    split_column: str | None = None,
    feedback_for: Callable[[Table, Times | None], Feedback] = lambda table, times: Feedback(),
) -> Events:
    """Rows that cannot be used are left out, and counted."""
    summary, table, times = dataset.summary, dataset.tables[name], None
    has_times = table.has("time")
    table = summary.drop_incomplete(table, name, "user_id", "item_id", *required)
    if has_times:
        table, times = summary.timed(table, name, settings.dates)
        summary.note_times(times)
    check_histories(table, "user_id", table.distinct("user_id")[0], MAX_EVENTS_A_USER, name)
    feedback = feedback_for(table, times)
    events = Events.of(name, table, times, feedback, seed, parts_in(table, split_column) if split_column else None)
    summary.count("users", len(events.user_ids))
    summary.leave_out(
        f"{name} whose `event` has no weight, or `rating` is no number",
        n_weightless := np.sum(feedback.weights(table) == 0),
    )
    n_repeats = len(table) - n_weightless - len(events.users)
    summary.leave_out(f"{name} that repeat a user's earlier one for the same item", n_repeats)
    if n_dislikes := np.sum(events.weights < 0):
        summary.count("dislikes", n_dislikes)
    return events
