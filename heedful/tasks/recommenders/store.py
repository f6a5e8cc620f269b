"""The users, items and histories that a recommender's bundle holds."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from heedful.bundle import Contents
from heedful.errors import NothingUnseen, UserError
from heedful.features.vocabulary import Ids
from heedful.ragged import Bools, Ints, Objects, Ragged, objects
from heedful.ranking import best_first
from heedful.tables.cells import plain_id
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tables.times import Times


class Period(NamedTuple):
    stored_until: float  # the last time in the stored histories
    trained_until: float  # the last that bore on the model at all, if only by choosing its epoch
    times_are_dates: bool

    def later(self, times: Times, summary: Summary, what: str) -> Bools:
        if times.are_dates != self.times_are_dates:
            raise UserError(
                "`time` must hold dates if the training data's did, and numbers if its did. See --set dates."
            )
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

    def save(self, contents: Contents) -> None:
        """All but the histories, which each task keeps in its own way."""
        contents.store.put_people("users", self.users)
        contents.store.put_vocabulary("items", self.items, title=self.titles.tolist())
        if self.validated_on:
            contents.store.put_ragged("validated_on", self.validated_on)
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
        )

    def with_all(self, histories: Ragged, until: float) -> UserStore:
        """For a model that is trained again on every row."""
        period = self.period and Period(float(until), float(until), self.period.times_are_dates)
        return replace(self, histories=histories, period=period, validated_on=None)

    def item_rows(self, ids: list[str], unknown: dict[str, int]) -> Ints:
        """An item that the store lacks gets a row after its own, which `unknown` keeps for the rest of a batch."""
        rows = self.items.rows(ids)
        for place in (rows < 0).nonzero()[0].tolist():
            rows[place] = unknown.setdefault(plain_id(ids[place]), len(self.items) + len(unknown))
        return rows

    def popular(self, count: int) -> list[str]:
        return self.items.array[
            best_first(np.bincount(self.histories.values, minlength=len(self.items)), count)
        ].tolist()

    def directory(self) -> dict[str, str]:
        return dict(zip(self.items, self.titles, strict=True))


def read_items(table: Table, summary: Summary) -> pd.DataFrame:
    """One row for each item, indexed by its id."""
    return summary.drop_incomplete(table, "items", "item_id").indexed_by("item_id").sort_index()
