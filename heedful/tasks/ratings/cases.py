"""A batch of rating requests: each user's reviews, and for each candidate the reviews that it may see."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from heedful.explain.cancellation import stop_if_unwanted
from heedful.explain.cases import Cases, Choices, Targets
from heedful.explain.inputs import InputGroup, Pointers
from heedful.explain.masks import Masks
from heedful.features.text import words_of
from heedful.ragged import Bools, Floats, Ints, Objects, Ragged, is_among, objects, positions_in, sorted_set
from heedful.tasks.ratings.request import RatingRequest
from heedful.tasks.ratings.review_index import NO_KEY, ReviewIndex, ReviewSets, visible
from heedful.tasks.ratings.reviews import StoredReviews, key_of
from heedful.tasks.ratings.settings import RatingSettings
from heedful.tasks.recommenders.entries import Entries, EntryReader
from heedful.tasks.recommenders.store import UserStore


class UserReviews(NamedTuple):
    """Stored or sent, case after case."""

    item_ids: Objects
    titles: Objects
    ratings: Floats
    residuals: Floats
    keys: Ints
    rows: Ints  # among the stored reviews, or -1
    texts: Objects  # of those that were sent
    words: Objects  # the same, as far as they are read, and one more

    def take(self, positions: Ints) -> UserReviews:
        return UserReviews(*(column[positions] for column in self))  # type: ignore[arg-type]


class OlderReviews(NamedTuple):
    """The reviews beyond a window are one input."""

    group: InputGroup
    positions: Ints  # for each candidate, in the group, or -1
    totals: Floats  # [candidates, 2]

    def under(self, masks: Masks, owners: Ints, candidates: Ints) -> Floats:
        return self.totals[candidates] * masks.keeps(self.group, owners, self.positions[candidates])[:, None]


@dataclass(frozen=True)
class RatingCases(Cases):
    """A target is a position among the candidates. Each method takes pairs of a mask and a candidate."""

    items: Ints  # each candidate's, or -1
    hidden_keys: Ints  # [candidates, 2]: the review being predicted, stored or sent. It and its copies are never seen
    user_reviews: UserReviews
    user_inputs: InputGroup
    user_older: OlderReviews
    item_reviews: Ragged  # for each candidate, rows of the stored reviews
    item_inputs: InputGroup
    item_older: OlderReviews

    def user_sets(self, masks: Masks, owners: Ints, candidates: Ints) -> ReviewSets:
        """Of positions in `user_reviews`."""
        newest = visible(
            masks.kept(self.user_inputs).take(owners), self.user_reviews.keys, self.hidden_keys[candidates]
        )
        return ReviewSets(newest, self.user_older.under(masks, owners, candidates))

    def item_sets(self, masks: Masks, owners: Ints, candidates: Ints) -> ReviewSets:
        """Of positions in `item_reviews`."""
        newest = self.item_reviews.positions(candidates)
        newest = newest.where(masks.keeps(self.item_inputs, owners[newest.owners], newest.values))
        return ReviewSets(newest, self.item_older.under(masks, owners, candidates))

    def set_keys(self, masks: Masks, owners: Ints, candidates: Ints) -> tuple[Ints, Ints]:
        """For the user's side and the item's, a number that is equal where pairs have the same set, as most do."""
        hides, own_keys = (self.hidden_keys[candidates] != NO_KEY).any(1), -2 - np.arange(len(owners))
        (of_reviews, reviews), (of_older, older) = map(masks.removed_from, (self.item_inputs, self.item_older.group))
        changed = np.concatenate(
            [
                of_reviews * len(self.items) + np.searchsorted(self.item_reviews.offsets, reviews, side="right") - 1,
                of_older * len(self.items) + np.flatnonzero(self.item_older.positions >= 0)[older],
            ]
        )
        is_changed = is_among(owners * len(self.items) + candidates, changed)
        return np.where(hides, own_keys, owners), np.where(hides | is_changed, own_keys, self.items[candidates])


class RatingReader(EntryReader):
    def __init__(
        self, requests: Sequence[RatingRequest], store: UserStore, stored: StoredReviews, settings: RatingSettings
    ) -> None:
        super().__init__(requests, store, settings.window)
        self.stored, self.review_words = stored, settings.review_words

    def cases(self) -> RatingCases:
        inputs, stored, offered, history = self.inputs, self.stored, self.distinct_candidates(), self.history()
        reviews, items = self.reviews_in(history), self.known(offered.items)
        # Of several entries for one item, the latest counts.
        latest = Ragged.from_owners(history.cases, history.items, inputs.n_cases).find(offered.cases, offered.items)
        hidden = np.column_stack(
            [stored.keys_of(self.users, offered.cases, items), np.append(reviews.keys, NO_KEY)[latest]]
        )
        used = self.used(history, np.ones(len(history), dtype=bool))
        history, reviews = history.take(used), reviews.take(used)
        self.ignore_parts(history, reviews, offered, hidden)
        newest, item_totals = stored.by_item.sets(items, hidden)
        item_pointers = Pointers.under("/stored/items", offered.cases, offered.ids)
        has_older = np.flatnonzero(item_totals[:, 1])
        item_older = inputs.use(item_pointers.below(has_older, "", objects(["older_reviews"]).repeat(len(has_older))))
        rows = Ragged.from_owners(offered.cases, np.arange(len(offered)), inputs.n_cases)
        return RatingCases(
            inputs,
            Choices.of(self.requests, Targets(rows, offered.ids, self.titles_of(offered))),
            items,
            hidden,
            reviews,
            inputs.use(history.pointers),
            self.user_older(stored.by_user, offered, hidden),
            newest,
            inputs.use(item_pointers.below(newest.owners, "/reviews", newest.values)),
            OlderReviews(item_older, positions_in(has_older, np.arange(len(offered))), item_totals),
        )

    def known(self, items: Ints) -> Ints:
        return np.where(items < len(self.store.items), items, -1)

    def titles_of(self, entries: Entries) -> Objects:
        return np.where((items := self.known(entries.items)) >= 0, self.store.titles[items], entries.ids)

    def distinct_candidates(self) -> Entries:
        offered = self.candidates()
        is_repeated, is_known = self.repeated(offered), self.known(offered.items) >= 0
        self.tally_items(offered, is_known)
        unknown = "not an item that this model knows, so it is rated from the user alone"
        self.inputs.ignore(offered.pointers, {"repeated": is_repeated, unknown: ~is_known})
        return offered.take(np.flatnonzero(~is_repeated))

    def reviews_in(self, history: Entries) -> UserReviews:
        stored, sent = self.stored, np.flatnonzero(history.stored < 0)
        rows = np.where(history.stored < 0, -1, stored.by_user.reviews.values[history.stored])
        ratings, residuals, keys = (
            stored.reviews.ratings[rows],
            stored.by_user.residuals[rows],
            stored.reviews.keys[rows],
        )
        texts, words = np.empty((2, len(rows)), dtype=object)
        if len(sent):
            for position, review in zip(sent.tolist(), history.details[sent], strict=True):
                stop_if_unwanted()
                texts[position], ratings[position] = review.get("text") or "", review["rating"]
                keys[position] = key_of(own := words_of(texts[position]), None, review["item_id"])
                words[position] = own[: self.review_words + 1]
            is_wrong = ~stored.scale.allows(ratings) & (rows < 0)
            self.inputs.refuse(
                history.pointers,
                is_wrong,
                f"This is far outside the model's scale, which is {stored.scale}.",
                "/rating",
            )
            ratings[is_wrong] = stored.scale.mean
            residuals[sent] = stored.residuals_of_sent(self.known(history.items[sent]), ratings[sent], keys[sent])
        return UserReviews(history.ids, self.titles_of(history), ratings, residuals, keys, rows, texts, words)

    def ignore_parts(self, history: Entries, reviews: UserReviews, offered: Entries, hidden: Ints) -> None:
        unknown = np.flatnonzero(self.known(history.items) < 0)
        for case, pointer in zip(history.cases[unknown].tolist(), history.pointers.written(unknown), strict=True):
            self.inputs.ignore_one(
                case, f"{pointer}/item_id", "not an item that this model knows, so only the review counts"
            )
        if len(hiding := np.flatnonzero((hidden != NO_KEY).any(1))):
            pairs = zip(offered.cases[hiding].tolist(), hidden[hiding].tolist(), strict=True)
            n_hiding = Counter((case, key) for case, keys in pairs for key in set(keys))
            counts = np.array(
                [n_hiding[pair] for pair in zip(history.cases.tolist(), reviews.keys.tolist(), strict=True)]
            )
            never_seen: Bools = counts == np.bincount(offered.cases, minlength=self.inputs.n_cases)[history.cases]
            self.inputs.ignore(
                history.pointers, {"the review being predicted, or a copy of it": never_seen & (counts > 0)}
            )

    def user_older(self, index: ReviewIndex, offered: Entries, hidden: Ints) -> OlderReviews:
        totals = index.older.without(self.stored_users[offered.cases] % len(index.reviews), hidden)
        cases = sorted_set(offered.cases[totals[:, 1] > 0])
        group = self.inputs.use(Pointers.under("/stored", cases, objects(["older_reviews"]).repeat(len(cases))))
        return OlderReviews(group, positions_in(cases, offered.cases), totals)
