"""Users' interactions or reviews: one for each user and item, in order of user and time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.features.limits import MAX_EVENTS_A_USER, check_histories
from heedful.features.splits import Part, split_by_time
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Bools, Floats, Ints, offsets_of, sorted_set
from heedful.tables.dataset import Dataset
from heedful.tables.summary import Summary
from heedful.tables.table import Table, content_hash
from heedful.tables.times import Times
from heedful.tasks.recommenders.settings import later_than_training, record_end
from heedful.tasks.settings import Settings

MIN_EVENTS = 20


@dataclass(frozen=True)
class Events:
    """Without a `time` column, `times` are drawn from the seed and each row's content."""

    name: str
    table: Table
    user_ids: Vocabulary
    users: Ints
    times: Floats
    has_times: bool
    times_are_dates: bool

    @property
    def offsets(self) -> Ints:
        return offsets_of(np.bincount(self.users, minlength=len(self.user_ids)))

    def split(self, settings: Settings, summary: Summary) -> Ints:
        if len(self.times) < MIN_EVENTS:
            raise UserError(
                f"{self.table.origin} has {len(self.times)} usable {self.name}. At least {MIN_EVENTS} are needed."
            )
        if len(sorted_set(self.times)) < len(Part):
            raise UserError(
                f"{self.table.origin}: a split by time needs three or more different times. Fix or remove `time`."
            )
        if not self.has_times:
            summary.notes.append(
                "There is no `time` column, so the split is drawn from the seed and order means nothing. "
                "If you have one, name it with --column time=NAME."
            )
        parts = split_by_time(self.times, settings.validation_share, settings.test_share)
        for part in Part:
            summary.count(f"{part.name.lower()} {self.name}", np.sum(parts == part))
        return parts

    def save(self, contents: Contents, trained_on: Bools) -> None:
        contents.put_people("users", self.user_ids)
        if self.has_times:
            record_end(contents, self.times[trained_on].max(), self.times_are_dates)

    def unseen_by(self, contents: Contents, stored_pairs: Bools, summary: Summary) -> Bools:
        """Which events a model can fairly be measured on: later than its training, and not among those it stores."""
        later = np.ones(len(self.times), dtype=bool)
        if self.has_times and "trained_until" in contents.facts:
            later = later_than_training(contents, Times(self.times, self.times_are_dates), summary, self.name)
        summary.leave_out(f"{self.name} that repeat what the model was trained on", np.sum(later & stored_pairs))
        if not (later & ~stored_pairs).any():
            raise UserError(f"All these {self.name} repeat what the model was trained on. Give it new ones.")
        return later & ~stored_pairs


def read_events(dataset: Dataset, name: str, settings: Settings, seed: int, *required: str) -> Events:
    """Of a user's repeats of one item, the first is kept, so that none is in both training and test."""
    summary, table = dataset.summary, dataset.tables[name]
    has_times = table.has("time")
    table = summary.drop_incomplete(table, name, "user_id", "item_id", *required)
    if has_times:
        table, times = summary.timed(table, name, settings.dates)
        summary.note_times(times)
    pairs = content_hash(table.frame[["user_id", "item_id"]], seed)
    times = times if has_times else Times(pairs / 2.0**64, False)
    user_ids, users = Vocabulary.with_rows(table["user_id"])
    check_histories(table, "user_id", users, MAX_EVENTS_A_USER, name)
    others = [content_hash(table.frame.drop(columns="time", errors="ignore"))] if required else []
    order = np.lexsort((*others, pairs, times.values, users))
    order = order[~pd.DataFrame({"user": users[order], "item": pd.factorize(table["item_id"])[0][order]}).duplicated()]
    summary.count("users", len(user_ids))
    summary.leave_out(f"{name} that repeat a user's earlier one for the same item", len(table) - len(order))
    ordered = Table(table.frame.iloc[order], table.origin)
    return Events(name, ordered, user_ids, users[order], times.values[order], has_times, times.are_dates)
