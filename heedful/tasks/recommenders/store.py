"""The users, items and histories that a recommender's bundle holds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from time import time
from typing import NamedTuple

import numpy as np
import pandas as pd

from heedful.bundle import Contents
from heedful.errors import NothingUnseen, UserError
from heedful.features.search import Directory, Terminology
from heedful.features.vocabulary import Ids
from heedful.ragged import Bools, Floats, Ints, Objects, Ragged, grown, objects
from heedful.ranking import best_first
from heedful.tables.cells import plain_id
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tables.times import Times

ASIDES_OF_TITLES = r"\([^()]*\)|^(the|an?) |, (the|an?)\b"


class Period(NamedTuple):
    stored_until: float  # the last time in the stored histories
    trained_until: float  # the last that bore on the model at all, if only by choosing its epoch
    times_are_dates: bool

    def check_like(self, times_are_dates: bool) -> None:
        if times_are_dates != self.times_are_dates:
            raise UserError(
                "`time` must hold dates if the training data's did, and numbers if its did. See --set dates."
            )

    def check_follow(self, table: Table, times: Times) -> None:
        """For rows that are to be stored. After one mistyped year, every true row would seem to be an old one."""
        self.check_like(times.are_dates)
        is_ahead = times.values > (soon := time() + 2 * 86_400)
        if times.are_dates and self.stored_until < soon and 2 * is_ahead.sum() <= len(is_ahead):
            table.refuse(is_ahead, "time", "is in the future.")

    def through(self, latest: float) -> Period:
        """Once the histories hold events as late as this."""
        return Period(max(self.stored_until, latest), max(self.trained_until, latest), self.times_are_dates)

    def later(self, times: Times, summary: Summary, what: str) -> Bools:
        self.check_like(times.are_dates)
        later = times.values > self.trained_until
        if not later.any():
            raise NothingUnseen(
                f"The model was trained on {what} as late as all of these. Give it later ones to be measured on."
            )
        summary.leave_out(f"{what} from the training period, which serve only as history", np.sum(~later))
        return later


@dataclass(frozen=True)
class UserStore:
    users: Ids
    items: Ids
    titles: Objects
    histories: Ragged  # each user's items, oldest first
    period: Period | None
    validated_on: Ragged | None = None  # each user's other items, which chose the epoch
    # From before format 4. It takes a request's tied entries as they are given, and its `stored_until` is a bound.
    is_old: bool = False
    own_weights: Floats | None = None
    own_last_times: Floats | None = None  # since format 4

    @property
    def weights(self) -> Floats:
        """Of each stored event."""
        return np.broadcast_to(1.0, len(self.histories.values)) if self.own_weights is None else self.own_weights

    @property
    def last_times(self) -> Floats:
        """Of each user's stored events."""
        if self.own_last_times is not None:
            return self.own_last_times
        until = self.period.stored_until if self.period else np.inf
        return np.where(self.histories.lengths > 0, until, -np.inf)

    def last_times_of(self, users: Iterable[str]) -> Floats:
        return np.append(self.last_times, -np.inf)[self.users.rows(users)]

    def events_of(self, users: Ints) -> tuple[Ragged, Floats]:
        """Their items, and each one's weight. A user of -1 has none."""
        offsets = self.histories.offsets
        positions = Ragged.from_ranges(offsets[users] * (users >= 0), offsets[users + 1])
        return positions.mapped(self.histories.values), self.weights[positions.values]

    def save(self, contents: Contents, histories: str | None = None) -> None:
        """With the histories under that name, unless a task keeps them in its own way."""
        if histories:
            contents.store.put_ragged(histories, self.histories)
        if histories and self.period:
            contents.store.arrays["last_times"] = self.last_times
        contents.store.put_people("users", self.users)
        contents.store.put_vocabulary("items", self.items, title=self.titles.tolist())
        if self.validated_on:
            contents.store.put_ragged("validated_on", self.validated_on)
        if histories and (self.weights != 1).any():
            contents.store.arrays["event_weights"] = self.weights
        contents.facts |= {"orders_ties": not self.is_old} | (self.period._asdict() if self.period else {})

    @classmethod
    def load(cls, contents: Contents, histories: Ragged) -> UserStore:
        store, facts, period = contents.store, contents.facts, None
        if (until := facts.get("trained_until")) is not None:
            period = Period(facts.get("stored_until", until), until, facts["times_are_dates"])
        validated_on = store.ragged("validated_on") if "validated_on.values" in store.arrays else None
        titles = objects(store.tables["items"]["title"].tolist())
        return cls(
            store.ids("users"),
            store.ids("items"),
            titles,
            histories,
            period,
            validated_on,
            not facts.get("orders_ties"),
            store.arrays.get("event_weights"),
            store.arrays.get("last_times"),
        )

    @property
    def liked(self) -> Ragged:
        return self.histories.where(self.weights > 0)

    def through(self, *times: Floats | float) -> UserStore:
        latest = float(max(np.max(own, initial=-np.inf) for own in times))
        return replace(self, period=self.period and self.period.through(latest))

    def emptied(self) -> UserStore:
        """For a model that is trained again, on every row."""
        return replace(
            self, histories=Ragged.empty(len(self.users)), validated_on=None, own_weights=None, own_last_times=None
        )

    def with_items(self, ids: Iterable[str], titles: Mapping[str, str]) -> UserStore:
        """Those that it lacks follow its own. An item's title is its id until it is given one."""
        items = self.items.extended(ids)
        written, given = (
            np.append(self.titles, items.array[len(self.items) :]),
            {id_: title for id_, title in titles.items() if title},
        )
        written[items.rows(given)] = objects(given.values())
        return replace(self, items=items, titles=written)

    def with_users(self, ids: Iterable[str]) -> UserStore:
        """Those that it lacks follow its own."""
        count = len(users := self.users.extended(ids))
        return replace(
            self,
            users=users,
            histories=self.histories.resized(count),
            validated_on=self.validated_on and self.validated_on.resized(count),
            own_last_times=grown(self.last_times, count, -np.inf),
        )

    def only(self, users: Ints) -> UserStore:
        histories, weights = self.events_of(users)
        return replace(
            self,
            users=Ids(self.users.array[users]),
            histories=histories,
            validated_on=self.validated_on and self.validated_on.take(users),
            own_weights=weights,
            own_last_times=self.last_times[users],
        )

    def item_rows(self, ids: list[str], unknown: dict[str, int]) -> Ints:
        """An item that the store lacks gets a row after its own, which `unknown` keeps for the rest of a batch."""
        rows = self.items.rows(ids)
        for place in (rows < 0).nonzero()[0].tolist():
            rows[place] = unknown.setdefault(plain_id(ids[place]), len(self.items) + len(unknown))
        return rows

    def popular(self, count: int) -> list[str]:
        return self.items.array[best_first(np.bincount(self.liked.values, minlength=len(self.items)), count)].tolist()

    def sizes(self, events: str) -> dict[str, int]:
        return {"users": len(self.users), "items": len(self.items), events: len(self.histories.values)}

    def titles_by_id(self) -> dict[str, str]:
        return dict(zip(self.items, self.titles, strict=True))

    def directory(self) -> Directory:
        def read(text: str) -> list[str]:
            return [self.items[row] for row in self.items.known_rows([text])]

        uses = np.bincount(self.histories.values, minlength=len(self.items))
        return Directory(self.items.array, self.titles, uses, read, Terminology(ASIDES_OF_TITLES))


def read_titles(table: Table, summary: Summary) -> pd.Series:
    """One for each item, by its id, and empty where it has none."""
    table = summary.drop_incomplete(table, "items", "item_id")
    named = replace(table, frame=table.frame.reindex(columns=["item_id", "title"], fill_value=""))
    return named.indexed_by("item_id")["title"].sort_index()
