"""What an event says of an item: how much it weighs, whether it is a dislike, and whether a repeat is news."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from heedful.features.text import fold
from heedful.ragged import Bools, Floats, Ints, Ragged, is_repeat
from heedful.tables.numbers import number_style, numbers_of
from heedful.tables.table import Table

DISLIKE = -1.0
DISLIKES = re.compile(r"(dis|un)liked?|thumbs?.?down|return(ed)?|refund(ed)?|not.?interested|hid(e|den)")


def kind_of(event: str) -> str:
    return fold(event.strip())


def ratings_in(table: Table) -> Floats:
    """NaN where a row has none."""
    if "rating" not in table.frame:
        return np.full(len(table), np.nan)
    rows, cells = table.distinct("rating")
    return numbers_of(cells, number_style(cells))[rows]


@dataclass(frozen=True)
class Feedback:
    """A weight is negative for a dislike, and 0 for an event that is left out."""

    kinds: Mapping[str, float] = field(default_factory=dict)
    liked_from: float | None = None
    repeats: bool = False

    @cached_property
    def heaviest(self) -> float:
        return max(self.kinds.values(), default=1.0)

    def weight_of(self, event: str | None) -> float:
        if not event:
            return 1.0
        return self.kinds.get(kind := kind_of(event), DISLIKE if DISLIKES.fullmatch(kind) else float(not self.kinds))

    def rated(self, weights: Floats, ratings: Floats) -> Floats:
        return weights if self.liked_from is None else np.where(ratings < self.liked_from, DISLIKE, weights)

    def weights(self, table: Table) -> Floats:
        weights: Floats = np.ones(len(table))
        if "event" in table.frame:
            rows, events = table.distinct("event")
            weights = np.array(list(map(self.weight_of, events)), dtype=float)[rows]
        ratings = ratings_in(table)
        if self.liked_from is not None and "rating" in table.frame:
            weights = np.where(np.isnan(ratings) & (table["rating"] != ""), 0, weights)
        return self.rated(weights, ratings)

    def is_verdict(self, weights: Floats) -> Bools:
        """Only a kind of event that outweighs all others undoes a dislike: buying again does, and looking does not."""
        return (weights < 0) | ((weights >= self.heaviest) & (list(self.kinds.values()).count(self.heaviest) == 1))

    def disliked(self, histories: Ragged, weights: Floats) -> Ragged:
        """The items of each history whose latest verdict is a dislike."""
        if not (weights < 0).any():
            return Ragged.empty(len(histories))
        verdicts = histories.where(is_verdict := self.is_verdict(weights))
        is_latest = ~is_repeat(verdicts.owners[::-1], verdicts.values[::-1])[::-1]
        return verdicts.where(is_latest & (weights[is_verdict] < 0))

    def is_news(self, users: Ints, items: Ints, times: Floats, weights: Floats) -> Bools:
        """Of events in order. Without `repeats`, an item's later ones count only if they outweigh or reverse."""
        news = ~is_repeat(users, items)
        if news.all() or not (self.repeats or np.ptp(weights)):
            return news
        rows = pd.DataFrame({"pair": users * (1 + items.max()) + items, "time": times, "weight": weights})
        if self.repeats:
            return ~rows.duplicated().to_numpy()

        def before(values: pd.Series) -> pd.Series:
            return values.groupby(rows["pair"]).shift()

        verdicts = pd.Series(np.where(self.is_verdict(weights), np.sign(weights), np.nan))
        reverses = verdicts == -before(verdicts.groupby(rows["pair"]).ffill()).fillna(1)
        return news | (reverses | (rows["weight"] > before(rows.groupby("pair")["weight"].cummax()))).to_numpy()

    def worth(self, events: Ragged, weights: Floats, parts: Ints | Bools) -> Floats:
        """Of each event as an answer. Without `repeats`, an item's first has all that followed it in the same part."""
        if self.repeats or not (is_later := is_repeat(events.owners, events.values)).any():
            return weights.clip(0)
        groups = np.unique(events.owners * 3 + parts, return_inverse=True)[1]
        order = groups.argsort(kind="stable")
        disliked = self.disliked(
            Ragged.from_owners(groups[order], events.values[order], 1 + groups.max()), weights[order]
        )
        heaviest = pd.Series(weights).groupby([groups, events.values]).transform("max").to_numpy()
        return np.where(is_later | (weights < 0) | disliked.holds(groups, events.values), 0, heaviest)
