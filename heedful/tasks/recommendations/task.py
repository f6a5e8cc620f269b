"""The recommendations task."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.evaluation.metrics import Evaluation
from heedful.explain.messages import RawRequest, Searched
from heedful.explain.predictor import AnyPredictor
from heedful.explain.schema import Schema
from heedful.features.search import Directory
from heedful.features.splits import Part, rows_by_part
from heedful.features.vocabulary import Ids, Vocabulary
from heedful.ragged import Ints, objects
from heedful.tables.columns import column_key
from heedful.tables.dataset import Dataset, Layout
from heedful.tables.summary import Summary
from heedful.tables.table import Table, TableSpec
from heedful.tables.times import Times
from heedful.tasks.recommendations import evaluation, sample
from heedful.tasks.recommendations.baselines import Baselines, Tuning
from heedful.tasks.recommendations.cases import RecommendationCases, RecommendationReader
from heedful.tasks.recommendations.catalogue import Catalogue, described_items
from heedful.tasks.recommendations.feedback_choice import with_feedback
from heedful.tasks.recommendations.filters import Filters
from heedful.tasks.recommendations.movielens import read_movielens
from heedful.tasks.recommendations.questions import Questions, request_at
from heedful.tasks.recommendations.request import RecommendationRequest
from heedful.tasks.recommendations.settings import RecommendationSettings
from heedful.tasks.recommendations.user_attributes import UserAttributes
from heedful.tasks.recommenders import availability
from heedful.tasks.recommenders.columns import recommender_table
from heedful.tasks.recommenders.events import Events, read_events
from heedful.tasks.recommenders.feedback import Feedback, ratings_in
from heedful.tasks.recommenders.log import STORED, UserLog
from heedful.tasks.recommenders.recbole import read_recbole
from heedful.tasks.recommenders.store import UserStore
from heedful.tasks.recommenders.topics import check_unmentioned
from heedful.tasks.rows import Rows, check_present, untimed
from heedful.tasks.task import Split, Task

INTERACTIONS = "interactions"


@dataclass
class RecommendationTask(Task[UserLog]):
    """An example is an event of the log: the user's items before it are the history, and the next few the answer."""

    request_type = RecommendationRequest
    PERSON, MAY_BE_NEW = "user_id", ("user_id",)
    write_sample = staticmethod(sample.write_sample)

    settings: RecommendationSettings
    store: UserStore
    catalogue: Catalogue
    attributes: UserAttributes
    tuning: Tuning | None = None  # of the baselines

    @staticmethod
    def layout(settings: Any) -> Layout:
        tables = (
            settings.with_split_column(
                recommender_table(INTERACTIONS, ("user_id", "item_id"), ("time", "event", "rating"), decisive=("time",))
            ),
            recommender_table("items", ("item_id",), ("title", "image", *availability.COLUMNS), keeps_others=True),
            recommender_table("components", ("item_id", "component"), ("vector",), decisive=("vector",)),
            recommender_table("users", ("user_id",), keeps_others=True, may_be_other=True),
        )
        return Layout(tables, {"movielens": read_movielens, "recbole": read_recbole})

    @classmethod
    def scoring_table(cls, settings: Any) -> TableSpec:
        optional = ("item_id", "time", "event", "rating")
        return recommender_table(INTERACTIONS, ("user_id",), optional, decisive=("item_id", "time"))

    @classmethod
    def fit(cls, dataset: Dataset, settings: RecommendationSettings, seed: int) -> tuple[Self, Split[UserLog]]:
        def feedback_for(table: Table, times: Times | None) -> Feedback:
            nonlocal settings
            settings = with_feedback(settings, table, times, dataset.summary)
            return settings.feedback

        events = read_events(
            dataset, INTERACTIONS, settings, seed, split_column=settings.split_column, feedback_for=feedback_for
        )
        (named, titles), interacted = described_items(dataset), Ids.of(events.table["item_id"])
        users = users_in(dataset)
        for name, ids in named.items():
            check_shared(dataset.tables[name], "item_id", ids, interacted)
        if users:
            check_shared(dataset.tables["users"], "user_id", users, events.user_ids)
        items = Ids.of([*interacted, *(item for ids in named.values() for item in ids)])
        dataset.summary.count("items", len(items))
        parts = events.split(settings, dataset.summary)
        store = events.store(items, objects(titles.get(item) or item for item in items), parts).with_users(users)
        catalogue = Catalogue.empty(store, settings).updated(dataset, items, settings)
        attributes = UserAttributes.fit(dataset.tables.get("users"), store.users, dataset.summary)
        unmentioned = (name for name in settings.not_in_reasons if column_key(name) not in attributes.columns)
        check_unmentioned(unmentioned, items.ids, catalogue.tags.names.ids)
        split = Split(events.log(items), rows_by_part(parts), settings.split_sentence)
        return cls(settings, store, catalogue, attributes), split

    def refit(self, split: Split[UserLog]) -> tuple[Self, Split[UserLog]] | None:
        if not self.settings.refit:
            return None
        times = split.examples.timeline.times
        store = split.examples.stored_in(self.store.emptied()).through(times)
        parts = rows_by_part(np.full(len(times), Part.TRAINING))
        return replace(self, store=store, tuning=self.tuned(split)), replace(split, parts=parts)

    def updated(self, dataset: Dataset, settings: RecommendationSettings) -> Self:
        (named, titles), events = (
            described_items(dataset),
            self.events_in(dataset, settings) if INTERACTIONS in dataset.tables else None,
        )
        ids = [*(events.table["item_id"].unique() if events else ()), *(item for own in named.values() for item in own)]
        store = self.store.with_items(ids, titles).with_users(users_in(dataset))
        if events:
            events.check_follow(store)
            if self.feedback.liked_from is None and np.isfinite(ratings_in(events.table)).any():
                raise UserError(
                    f"{events.table.origin} has ratings, and the model was trained without. Train it again, or count "
                    "every row as a liking with --column rating= and nothing after it."
                )
            log = self.after_store(events.log(store.items), events)
            n_new = np.sum(log.sources != STORED)
            dataset.summary.leave_out(f"{INTERACTIONS} that the model already holds", len(events.users) - n_new)
            store = log.stored_in(store).through(events.times)
        return replace(
            self,
            store=store,
            catalogue=self.catalogue.updated(dataset, store.items, settings),
            attributes=self.attributes.updated(dataset.tables.get("users"), store.users),
        )

    def held(self) -> dict[str, int]:
        return self.store.sizes(INTERACTIONS)

    def stored_users(self) -> Vocabulary:
        return self.store.users

    def only(self, users: Ints) -> Self:
        return replace(self, store=self.store.only(users), attributes=self.attributes.only(users))

    def baselines(self) -> Baselines:
        return Baselines(self.store.liked, len(self.store.items))

    def questions(self, log: UserLog, rows: Ints) -> Questions:
        has_times = self.store.period is not None
        return Questions.of(log, rows, self.settings.horizon, self.feedback, self.catalogue.availability, has_times)

    def tuned(self, split: Split[UserLog]) -> Tuning:
        self.tuning = self.tuning or self.baselines().tune(self.questions(split.examples, split.parts[Part.VALIDATION]))
        return self.tuning

    def save(self, contents: Contents, split: Split[UserLog]) -> None:
        self.store.save(contents, "histories")
        self.catalogue.save(contents)
        self.attributes.save(contents)
        contents.facts["baselines"] = self.tuned(split)._asdict()

    @classmethod
    def load(cls, contents: Contents, settings: RecommendationSettings) -> Self:
        store = UserStore.load(contents, contents.store.ragged("histories"))
        catalogue, attributes = (
            Catalogue.load(contents, store, settings),
            UserAttributes.load(contents, len(store.users)),
        )
        return cls(settings, store, catalogue, attributes, Tuning(**contents.facts["baselines"]))

    @cached_property
    def feedback(self) -> Feedback:
        return self.settings.feedback

    @cached_property
    def filters(self) -> Filters:
        return Filters(self.store, self.catalogue)

    def read(self, requests: Sequence[RecommendationRequest]) -> RecommendationCases:
        return RecommendationReader(
            requests, self.filters, self.attributes, self.feedback, self.settings.window
        ).cases()

    def after_store(self, log: UserLog, events: Events | None = None) -> UserLog:
        """Each user's stored events, and then those of the log that say something new."""
        period = self.store.period
        is_timed = period and (
            events is None or (events.has_times and events.times_are_dates == period.times_are_dates)
        )
        log = log.following(self.store, self.store.last_times_of(log.user_ids) if is_timed else np.inf)
        items = log.timeline.events
        return log.where(
            (log.sources == STORED) | self.feedback.is_news(items.owners, items.values, log.timeline.times, log.weights)
        )

    def requests(self, rows: Rows) -> Iterator[RawRequest]:
        """One for each user, or each id of a list of users."""
        table, ids, times = rows.table, rows.table["user_id"].unique().tolist(), rows.times()
        if "item_id" not in table.frame and (rows.has_times or len(table) > 2 * len(ids)):
            raise UserError(
                f"{table.origin} has no column 'item_id', and is no list of users: it has times, or repeats them. "
                "Name the items' column with --column item_id=NAME, or keep only user_id."
            )
        if "item_id" in table.frame:
            self.check_feedback(table, rows.settings)
        has_item = (rows.cells("item_id") != "").to_numpy()
        table = Table(table.frame.assign(item_id=rows.cells("item_id"))[has_item], table.origin)
        events = Events.of(
            INTERACTIONS,
            table,
            times._replace(values=times.values[has_item]) if rows.has_times else None,
            self.feedback,
        )
        log = self.after_store(events.log(self.store.items.extended(table["item_id"])), events)
        lost = log.sources[np.isnan(log.timeline.times)][::-1]
        lost_rows = dict(zip(events.users[lost].tolist(), events.table.frame.index[lost], strict=True))
        for id_, user in zip(ids, log.user_ids.rows(ids).tolist(), strict=True):
            if user in lost_rows:
                yield untimed(id_, lost_rows[user])
            elif user < 0:
                yield RecommendationRequest.unchecked(id=id_, user_id=id_)
            else:
                yield request_at(log, user, log.timeline.events.offsets[user + 1], self.feedback.repeats, id=id_)

    def check_feedback(self, table: Table, settings: RecommendationSettings) -> None:
        """A dislike must not pass for a liking because its column is missing or misnamed."""
        for column, is_used in (("event", self.feedback.kinds), ("rating", self.feedback.liked_from is not None)):
            if is_used:
                check_present(table, column, settings.allow_missing)

    def events_in(self, dataset: Dataset, settings: RecommendationSettings) -> Events:
        self.check_feedback(dataset.tables[INTERACTIONS], settings)
        return read_events(dataset, INTERACTIONS, settings, seed=0, feedback_for=lambda *_: self.feedback)

    def held_out(self, dataset: Dataset, settings: RecommendationSettings) -> tuple[UserLog, Ints]:
        """An item that the model lacks is a miss."""
        events = self.events_in(dataset, settings)
        log = events.log(self.store.items.extended(events.table["item_id"]))
        return log, events.unseen_by(self.store, dataset.summary)

    def identify(self, examples: UserLog) -> pd.DataFrame:
        events = examples.timeline.events
        return pd.DataFrame(
            {"id": examples.user_ids.array[events.owners], "item": examples.item_ids.array[events.values]}
        )

    def unseen(self, examples: Any, rows: Ints) -> Ints:
        return rows

    def evaluate(self, predictor: AnyPredictor, examples: UserLog, rows: Ints) -> Evaluation:
        assert self.tuning
        return evaluation.evaluate(
            predictor, self.questions(self.after_store(examples), rows), self.baselines(), self.tuning
        )

    def example(self) -> dict[str, Any]:
        return {"history": self.store.popular(min(5, len(self.store.items) // 2))}

    def directory(self, among: Searched) -> Directory:
        return self.store.directory()

    def shared_effects(self, effects: pd.DataFrame) -> pd.DataFrame:
        return self.regroup(effects)

    def described(self) -> dict[str, Any]:
        return {"filters": self.filters.names, "user_attributes": self.attributes.described()}

    def field_schemas(self) -> dict[str, Schema | None]:
        return {"filter": self.filters.schema(), "attributes": self.attributes.schema()}

    def regroup(self, effects: pd.DataFrame) -> pd.DataFrame:
        """Each value of an attribute is an input of its own."""
        return effects.assign(input=effects["input"].mask(effects["kind"] == "attribute", effects["input_name"]))


def users_in(dataset: Dataset) -> list[str]:
    if not (table := dataset.tables.get("users")):
        return []
    return Summary().drop_incomplete(table, "users", "user_id")["user_id"].unique().tolist()


def check_shared(table: Table, column: str, ids: list[str], interacting: Ids) -> None:
    if not any(id_ in interacting for id_ in ids):
        one = "an item" if column == "item_id" else "a user"
        problem = f"never matches {one} in interactions. Write the ids alike in both."
        table.refuse(np.ones(len(table), dtype=bool), column, problem)


TASK = RecommendationTask
