"""The ratings task."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.evaluation.metrics import Evaluation
from heedful.explain.messages import RawRequest, Searched
from heedful.explain.nodes import Node
from heedful.explain.predictor import AnyPredictor
from heedful.explain.reasons import Topic
from heedful.features.search import Directory
from heedful.features.splits import Part, rows_by_part
from heedful.features.vocabulary import Ids, Vocabulary
from heedful.ragged import Ints, objects
from heedful.tables.dataset import Dataset, Layout
from heedful.tables.table import TableSpec
from heedful.tasks.ratings import evaluation, sample
from heedful.tasks.ratings.cases import RatingCases, RatingReader
from heedful.tasks.ratings.evaluation import Penalties, request_for, tuned_penalties
from heedful.tasks.ratings.formats import read_amazon, read_yelp
from heedful.tasks.ratings.request import RatingRequest
from heedful.tasks.ratings.reviews import Reviews, Scale, StoredReviews
from heedful.tasks.ratings.settings import RatingSettings
from heedful.tasks.ratings.topics import rating_topics
from heedful.tasks.recommenders.columns import recommender_table
from heedful.tasks.recommenders.events import read_events
from heedful.tasks.recommenders.store import UserStore, read_titles
from heedful.tasks.recommenders.topics import check_unmentioned
from heedful.tasks.rows import Rows, refusal
from heedful.tasks.task import Split, Task

REVIEWS = "reviews"
MADE_UP_REVIEWS = (
    "Poor quality, and it broke after a week. I sent it back.",
    "Works great and is easy to use. I love it.",
)


@dataclass(frozen=True)
class RatingTask(Task[Reviews]):
    """An example is a review, which is predicted from all the other stored reviews of its user and its item."""

    request_type = RatingRequest
    PERSON, MAY_BE_NEW = "user_id", ("user_id",)
    write_sample = staticmethod(sample.write_sample)

    settings: RatingSettings
    store: UserStore
    stored: StoredReviews  # the oldest examples, so that each has the same row in both
    penalties: Penalties  # of the baseline
    last_time: float = np.nan  # in training, of all the examples

    @staticmethod
    def layout(settings: Any) -> Layout:
        tables = (
            settings.with_split_column(
                recommender_table(REVIEWS, ("user_id", "item_id", "rating", "text"), ("time",), decisive=("time",))
            ),
            recommender_table("items", ("item_id", "title")),
        )
        return Layout(tables, {"amazon": read_amazon, "yelp": read_yelp})

    @classmethod
    def scoring_table(cls, settings: Any) -> TableSpec:
        return recommender_table(REVIEWS, ("user_id", "item_id"))

    @classmethod
    def fit(cls, dataset: Dataset, settings: RatingSettings, seed: int) -> tuple[Self, Split[Reviews]]:
        summary, events = (
            dataset.summary,
            read_events(dataset, REVIEWS, settings, seed, "rating", split_column=settings.split_column),
        )
        titles = read_titles(table, summary).to_dict() if (table := dataset.tables.get("items")) else {}
        items = Ids.of([*events.table["item_id"].unique(), *titles])
        summary.count("items", len(items))
        check_unmentioned(settings.not_in_reasons, items.ids)
        reviews, order = Reviews.of(events, events.user_ids, items, part_of := events.split(settings, summary))
        parts = rows_by_part(part_of[order])
        stored = stored_for_training(reviews.take(parts[Part.TRAINING]), settings)
        if stored.scale.spread == 0:
            raise UserError(
                f"{events.table.origin}: every training 'rating' is the same, so there is nothing to learn."
            )
        is_copy = stored.reviews.copies_in(reviews.users, reviews.items, reviews.keys)
        for part in (Part.VALIDATION, Part.TEST):
            summary.leave_out(
                "held-out reviews that copy a training review, from measuring", is_copy[parts[part]].sum()
            )
            parts[part] = parts[part][~is_copy[parts[part]]]
            if not len(parts[part]):
                raise UserError(
                    f"Every {part.name.lower()} review copies a training review's text. Is `text` the right column?"
                )
        store = events.store(items, objects(titles.get(item) or item for item in items), part_of)
        penalties = tuned_penalties(stored.reviews, reviews.take(parts[Part.VALIDATION]))
        return cls(settings, store, stored, penalties, events.times.max()), Split(
            reviews, parts, settings.split_sentence
        )

    def refit(self, split: Split[Reviews]) -> tuple[Self, Split[Reviews]] | None:
        if not self.settings.refit:
            return None
        stored, parts = (
            stored_for_training(split.examples, self.settings),
            np.full(len(split.examples.keys), Part.TRAINING),
        )
        task = replace(
            self, store=replace(self.store.emptied(), histories=stored.histories).through(self.last_time), stored=stored
        )
        return task, replace(split, parts=rows_by_part(parts))

    def updated(self, dataset: Dataset, settings: RatingSettings) -> Self:
        titles = read_titles(table, dataset.summary).to_dict() if (table := dataset.tables.get("items")) else {}
        store = self.store.with_items(titles, titles)
        reviews = replace(self.stored.reviews, item_ids=store.items)
        if REVIEWS in dataset.tables:
            (events := read_events(dataset, REVIEWS, settings, 0, "rating")).check_follow(store)
            problem = f"is far outside the model's scale, which is {self.stored.scale}."
            events.table.refuse(~self.stored.scale.allows(events.table.numbers("rating")), "rating", problem)
            store = store.with_items(events.table["item_id"], {}).with_users(events.user_ids).through(events.times)
            later = Reviews.of(events, store.users, store.items)[0]
            is_held = store.histories.holds(later.users, later.items)
            dataset.summary.leave_out(f"{REVIEWS} of an item that their user has already reviewed", is_held.sum())
            reviews = reviews.followed_by(later.take(np.flatnonzero(~is_held)))
        stored = replace(self.stored, reviews=reviews)
        return replace(self, store=replace(store, histories=stored.histories), stored=stored)

    def held(self) -> dict[str, int]:
        return self.store.sizes(REVIEWS)

    def stored_users(self) -> Vocabulary:
        return self.store.users

    def only(self, users: Ints) -> Self:
        return replace(self, store=self.store.only(users), stored=self.stored.only(users))

    def save(self, contents: Contents, split: Split[Reviews]) -> None:
        self.store.save(contents)
        self.stored.save(contents)
        contents.facts["baselines"] = list(self.penalties)

    @classmethod
    def load(cls, contents: Contents, settings: RatingSettings) -> Self:
        stored, (for_users, for_items) = StoredReviews.load(contents, settings.window), contents.facts["baselines"]
        return cls(settings, UserStore.load(contents, stored.histories), stored, (for_users, for_items))

    def read(self, requests: Sequence[RatingRequest]) -> RatingCases:
        return RatingReader(requests, self.store, self.stored, self.settings).cases()

    def requests(self, rows: Rows) -> Iterator[RawRequest]:
        """One for each user and item."""
        by_user = np.argsort(rows.table.distinct(self.PERSON)[0], kind="stable")
        pairs = rows.table.frame[["user_id", "item_id"]].iloc[by_user].drop_duplicates()
        for row, user, item in zip(pairs.index, pairs["user_id"].tolist(), pairs["item_id"].tolist(), strict=True):
            yield request_for(user, item, id=user) if item else refusal(user, row, "has no item_id.")

    def held_out(self, dataset: Dataset, settings: RatingSettings) -> tuple[Reviews, Ints]:
        """Users and items that the model lacks follow its own."""
        events, store, scale = read_events(dataset, REVIEWS, settings, 0, "rating"), self.store, self.stored.scale
        asked, order = Reviews.of(
            events, store.users.extended(events.user_ids), store.items.extended(events.table["item_id"])
        )
        places = np.argsort(order)
        are_copies = self.stored.reviews.copies_in(asked.users, asked.items, asked.keys)[places]
        rows = places[events.unseen_by(store, dataset.summary, are_copies)]
        if ((asked.ratings < scale.low) | (asked.ratings > scale.high)).mean() > 0.5:
            raise UserError(f"{events.table.origin}: most ratings are outside the model's scale, which is {scale}.")
        return asked, rows

    def identify(self, examples: Reviews) -> pd.DataFrame:
        return pd.DataFrame(
            {"id": examples.user_ids.array[examples.users], "item": examples.item_ids.array[examples.items]}
        )

    def unseen(self, examples: Any, rows: Ints) -> Ints:
        return rows

    def evaluate(self, predictor: AnyPredictor, examples: Reviews, rows: Ints) -> Evaluation:
        return evaluation.evaluate(predictor, self.stored.reviews, examples.take(rows), self.penalties)

    def topics(self, evidence: list[Node], labels: list[str]) -> Iterator[Topic]:
        return rating_topics(evidence, labels[0], self.stored.scale, self.settings.not_in_reasons)

    def example(self, texts: Sequence[str] = MADE_UP_REVIEWS) -> dict[str, Any]:
        popular, scale = self.store.popular(5), self.stored.scale
        opinions = zip(popular[3:], (scale.low, scale.high), texts, strict=False)
        history = [{"item_id": item, "rating": rating, "text": text} for item, rating, text in opinions]
        return {"history": history, "candidates": popular[:3]}

    def directory(self, among: Searched) -> Directory:
        return self.store.directory()

    def shared_effects(self, effects: pd.DataFrame) -> pd.DataFrame:
        """A review counts by its rating."""
        whose = effects["kind"].map({"user_review": "One of the user's reviews", "item_review": "A review of the item"})
        names = whose + ", rated " + effects["input_name"].str.extract(r"[Rr]ated (\S+)$")[0]
        return effects.assign(input=names, input_name=names)


def stored_for_training(reviews: Reviews, settings: RatingSettings) -> StoredReviews:
    return StoredReviews(reviews, Scale.fit(reviews.ratings), settings.window, len(reviews.keys))


TASK = RatingTask
