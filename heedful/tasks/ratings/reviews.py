"""The reviews that a model holds, by user and by item."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from heedful.bundle import Contents
from heedful.features.text import words_of
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Bools, Floats, Ints, Ragged, offsets_of
from heedful.tasks.ratings.shelf import Shelf

NO_KEY = 0
OTHER_SIDE_SHRINKAGE = 10


def key_of(text: str, user: str | None, item: str) -> int:
    """Equal for copies of a text, whatever their case and punctuation. A review with no words copies no other."""
    return key_of_words(words_of(text), user, item)


def key_of_words(words: Sequence[str], user: str | None, item: str) -> int:
    content = " ".join(words) or f"\0{user}\0{item}"
    return int.from_bytes(hashlib.blake2b(content.encode(), digest_size=8).digest(), signed=True)


class Written(NamedTuple):
    """One of a user's reviews. A stored one has its `row`, and one from a request its `words`."""

    item_id: str
    rating: float
    text: str
    key: int
    residual: float
    row: int | None
    words: Sequence[str] = ()


@dataclass(frozen=True)
class Reviews:
    """In order of time."""

    user_ids: Vocabulary
    item_ids: Vocabulary
    titles: list[str]
    users: Ints
    items: Ints
    ratings: Floats
    keys: Ints
    texts: list[str]
    window: int

    @cached_property
    def scale(self) -> tuple[float, float]:
        return float(self.ratings.mean()), float(self.ratings.std())

    def standardised(self, ratings: Floats) -> Floats:
        return (ratings - self.scale[0]) / self.scale[1]

    def on_scale(self, standardised: Floats) -> Floats:
        return np.clip(standardised * self.scale[1] + self.scale[0], *self.range)

    @cached_property
    def range(self) -> tuple[float, float]:
        return float(self.ratings.min()), float(self.ratings.max())

    @cached_property
    def by_user(self) -> Shelf:
        return self._shelf(self.users, len(self.user_ids), self.items)

    @cached_property
    def by_item(self) -> Shelf:
        return self._shelf(self.items, len(self.item_ids), self.users)

    def _shelf(self, owners: Ints, n_owners: int, others: Ints) -> Shelf:
        """A residual is a rating less the other side's bias, which leaves out this owner's rating and its copies."""
        values = pd.Series(self.standardised(self.ratings))
        every, copies = values.groupby(others), values.groupby([others, self.keys])
        sums, counts = (every.transform(how) - copies.transform(how) for how in ("sum", "size"))
        reviews = Ragged(np.argsort(owners, kind="stable"), offsets_of(np.bincount(owners, minlength=n_owners + 1)))
        return Shelf(reviews, self.keys, (values - sums / (counts + OTHER_SIDE_SHRINKAGE)).to_numpy(), self.window)

    @cached_property
    def item_biases(self) -> list[float]:
        """With one more for an unknown item."""
        size = len(self.item_ids) + 1
        sums = np.bincount(self.items, self.standardised(self.ratings), size)
        return (sums / (np.bincount(self.items, minlength=size) + OTHER_SIDE_SHRINKAGE)).tolist()

    @cached_property
    def distinct_keys(self) -> frozenset[int]:
        return frozenset(self.keys.tolist())

    def allows(self, rating: float) -> bool:
        low, high = self.range
        return 2 * low - high <= rating <= 2 * high - low

    def sent(self, item_id: str, rating: float, text: str) -> Written:
        """A review in a request, with the residual that `by_user` would give a stored one."""
        words, item = words_of(text), self.item_ids.row(item_id)
        key, bias = key_of_words(words, None, item_id), self.item_biases[item]
        if key in self.distinct_keys:
            rows = self.by_item.reviews[item % len(self.by_item.reviews)]
            others = self.standardised(self.ratings[rows[self.keys[rows] != key]])
            bias = others.sum() / (len(others) + OTHER_SIDE_SHRINKAGE)
        return Written(item_id, rating, text, key, (rating - self.scale[0]) / self.scale[1] - bias, None, words)

    def take(self, rows: Ints) -> Reviews:
        columns = {name: getattr(self, name)[rows] for name in ("users", "items", "ratings", "keys")}
        return replace(self, texts=[self.texts[row] for row in rows], **columns)

    def copies_in(self, users: Ints, items: Ints, keys: Ints) -> Bools:
        """Which of these other reviews have a text that their user or their item has here."""
        sides = ((self.users, users), (self.items, items))
        found = (
            pd.MultiIndex.from_arrays([new, keys]).isin(pd.MultiIndex.from_arrays([held, self.keys]))
            for held, new in sides
        )
        return np.logical_or(*found)

    def save(self, contents: Contents) -> None:
        """Only the texts that a prediction can read."""
        readable = np.zeros(len(self.texts), dtype=bool)
        readable[self.by_user.in_windows] = readable[self.by_item.in_windows] = True
        contents.put_vocabulary("users", self.user_ids)
        contents.put_vocabulary("items", self.item_ids, title=self.titles)
        texts = pd.Series(self.texts).where(readable, "")
        columns = {"user": self.users, "item": self.items, "rating": self.ratings, "key": self.keys, "text": texts}
        contents.tables["reviews"] = pd.DataFrame(columns)

    @classmethod
    def load(cls, contents: Contents, window: int) -> Reviews:
        table, titles = contents.tables["reviews"], contents.tables["items"]["title"].tolist()
        users, items, ratings, keys = (table[name].to_numpy() for name in ("user", "item", "rating", "key"))
        ids = (contents.ids("users"), contents.ids("items"))
        return cls(*ids, titles, users, items, ratings, keys, table["text"].tolist(), window)
