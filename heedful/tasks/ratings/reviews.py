"""The reviews that a model holds, by user and by item."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from heedful.bundle import Contents
from heedful.features.text import words_of
from heedful.features.timeline import chronological
from heedful.features.vocabulary import Ids, Vocabulary
from heedful.ragged import Bools, Floats, Ints, Ragged, offsets_of, positions_in
from heedful.tasks.ratings.review_index import NO_KEY, ReviewIndex, Totals
from heedful.tasks.recommenders.events import Events
from heedful.tasks.recommenders.log import tie_key

OTHER_SIDE_SHRINKAGE = 10


def key_of(words: Sequence[str], user: str | None, item: str) -> int:
    """Equal for copies of a text, whatever their case and punctuation. A review with no words copies no other."""
    content = " ".join(words) or f"\0{user}\0{item}"
    return int.from_bytes(hashlib.blake2b(content.encode(), digest_size=8).digest(), signed=True)


class Scale(NamedTuple):
    """Of the ratings that a network was trained on."""

    mean: float
    spread: float
    low: float
    high: float

    @classmethod
    def fit(cls, ratings: Floats) -> Scale:
        return cls(*map(float, (ratings.mean(), ratings.std(), ratings.min(), ratings.max())))

    def standardised(self, ratings: Floats) -> Floats:
        return (ratings - self.mean) / self.spread

    def restored(self, standardised: Floats) -> Floats:
        return np.clip(standardised * self.spread + self.mean, self.low, self.high)

    def allows(self, ratings: Floats) -> Bools:
        return (2 * self.low - self.high <= ratings) & (ratings <= 2 * self.high - self.low)

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"


@dataclass(frozen=True)
class Reviews:
    """In order of part, and then of time."""

    user_ids: Vocabulary
    item_ids: Vocabulary
    users: Ints
    items: Ints
    ratings: Floats
    keys: Ints
    texts: list[str]

    @classmethod
    def of(
        cls, events: Events, user_ids: Vocabulary, item_ids: Vocabulary, parts: Ints | int = 0
    ) -> tuple[Reviews, Ints]:
        """Also the event that each is."""
        users, items, texts = (events.table[column] for column in ("user_id", "item_id", "text"))
        keys = np.fromiter(map(key_of, map(words_of, texts.tolist()), users.tolist(), items.tolist()), np.int64)
        rows = (user_ids.rows(users), item_ids.rows(items))
        reviews = cls(user_ids, item_ids, *rows, events.table.numbers("rating"), keys, texts.tolist())
        order = chronological(
            np.zeros_like(keys) + parts, events.times, lambda tied: [tie_key(users.iloc[tied], items.iloc[tied])]
        )
        return reviews.take(order), order

    def take(self, rows: Ints) -> Reviews:
        columns = {name: getattr(self, name)[rows] for name in ("users", "items", "ratings", "keys")}
        return replace(self, texts=[self.texts[row] for row in rows], **columns)

    def followed_by(self, later: Reviews) -> Reviews:
        """Whose vocabularies begin with these."""
        columns: dict[str, Any] = {
            name: np.append(getattr(self, name), getattr(later, name)) for name in ("users", "items", "ratings", "keys")
        }
        return replace(later, texts=self.texts + later.texts, **columns)

    def copies_in(self, users: Ints, items: Ints, keys: Ints) -> Bools:
        """Which of these other reviews have a text that their user or their item has here."""
        sides = ((self.users, users), (self.items, items))
        found = (
            pd.MultiIndex.from_arrays([new, keys]).isin(pd.MultiIndex.from_arrays([held, self.keys]))
            for held, new in sides
        )
        return np.logical_or(*found)


@dataclass(frozen=True)
class StoredReviews:
    reviews: Reviews
    scale: Scale
    window: int
    n_trained: int  # the first reviews, which alone make the biases, so that an update moves no other score

    @property
    def is_trained(self) -> Bools:
        return np.arange(len(self.reviews.keys)) < self.n_trained

    def only(self, users: Ints) -> StoredReviews:
        rows, kept = positions_in(users, self.reviews.users), Ids(self.reviews.user_ids.array[users])
        reviews = replace(self.reviews, user_ids=kept, users=rows).take(np.flatnonzero(rows >= 0))
        return replace(self, reviews=reviews, n_trained=int(np.sum(rows[: self.n_trained] >= 0)))

    @cached_property
    def by_user(self) -> ReviewIndex:
        return self._index(self.reviews.users, len(self.reviews.user_ids), self.reviews.items)

    @cached_property
    def by_item(self) -> ReviewIndex:
        return self._index(self.reviews.items, len(self.reviews.item_ids), self.reviews.users)

    def _index(self, owners: Ints, n_owners: int, others: Ints) -> ReviewIndex:
        """A residual is a rating less the other side's bias, which leaves out this owner's rating and its copies."""
        values, keys = pd.Series(self.scale.standardised(self.reviews.ratings)), self.reviews.keys
        sums, counts = (
            own.groupby(others).transform("sum") - own.groupby([others, keys]).transform("sum")
            for own in (values * self.is_trained, pd.Series(self.is_trained))
        )
        reviews = Ragged(np.argsort(owners, kind="stable"), offsets_of(np.bincount(owners, minlength=n_owners + 1)))
        return ReviewIndex(reviews, keys, (values - sums / (counts + OTHER_SIDE_SHRINKAGE)).to_numpy(), self.window)

    @cached_property
    def histories(self) -> Ragged:
        """Without the index's extra row."""
        return Ragged(self.reviews.items[self.by_user.reviews.values], self.by_user.reviews.offsets[:-1])

    @cached_property
    def _item_totals(self) -> Totals:
        trained = self.reviews.take(np.arange(self.n_trained))
        ratings = self.scale.standardised(trained.ratings)
        return Totals(trained.items, trained.keys, ratings, len(trained.item_ids) + 1)

    def residuals_of_sent(self, items: Ints, ratings: Floats, keys: Ints) -> Floats:
        """What `by_user` would give reviews that came with a request. An unknown item is -1."""
        sums, counts = self._item_totals.without(items % (len(self.reviews.item_ids) + 1), keys[:, None]).T
        return self.scale.standardised(ratings) - sums / (counts + OTHER_SIDE_SHRINKAGE)

    def keys_of(self, users: Ints, cases: Ints, items: Ints) -> Ints:
        """For pairs of a case and an item, the key of the stored review by that case's user, if there is one."""
        own = self.by_user.reviews.take(users % len(self.by_user.reviews))
        return np.append(self.reviews.keys[own.values], NO_KEY)[own.mapped(self.reviews.items).find(cases, items)]

    def save(self, contents: Contents) -> None:
        """Only the texts that a prediction can read."""
        reviews, readable = self.reviews, np.zeros(len(self.reviews.texts), dtype=bool)
        readable[self.by_user.in_windows] = readable[self.by_item.in_windows] = True
        columns = {"user": reviews.users, "item": reviews.items, "rating": reviews.ratings, "key": reviews.keys}
        contents.store.tables["reviews"] = pd.DataFrame(
            columns | {"text": pd.Series(reviews.texts).where(readable, "")}
        )
        contents.encoders.arrays["rating_scale"] = np.array(self.scale)
        contents.facts["trained_reviews"] = self.n_trained

    @classmethod
    def load(cls, contents: Contents, window: int) -> StoredReviews:
        table, ids = contents.store.tables["reviews"], (contents.store.ids("users"), contents.store.ids("items"))
        users, items, ratings, keys = (table[name].to_numpy() for name in ("user", "item", "rating", "key"))
        kept = contents.encoders.arrays.get("rating_scale")  # since format 4
        scale = Scale.fit(ratings) if kept is None else Scale(*kept.tolist())
        reviews = Reviews(*ids, users, items, ratings, keys, table["text"].tolist())
        return cls(reviews, scale, window, contents.facts.get("trained_reviews", len(table)))
