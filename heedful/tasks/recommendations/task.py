"""The recommendations task."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.evaluation.metrics import Evaluation
from heedful.explain.cases import Cases, choose_labels
from heedful.explain.inputs import InputGroup
from heedful.explain.messages import RawRequest
from heedful.explain.predictor import AnyPredictor
from heedful.features.splits import Part, rows_by_part
from heedful.features.vocabulary import Ids
from heedful.ragged import Ints, Objects, Ragged, objects
from heedful.tables.dataset import Dataset, Layout
from heedful.tables.summary import Summary
from heedful.tables.table import Table, TableSpec
from heedful.tasks.recommendations import evaluation, sample
from heedful.tasks.recommendations.baselines import Baselines, Tuning
from heedful.tasks.recommendations.movielens import read_movielens
from heedful.tasks.recommendations.questions import Questions, request_at
from heedful.tasks.recommendations.request import RecommendationRequest
from heedful.tasks.recommendations.settings import RecommendationSettings
from heedful.tasks.recommenders.columns import recommender_table
from heedful.tasks.recommenders.entries import EntryReader
from heedful.tasks.recommenders.events import Events, read_events
from heedful.tasks.recommenders.log import UserLog
from heedful.tasks.recommenders.recbole import read_recbole
from heedful.tasks.recommenders.store import UserStore, read_items
from heedful.tasks.rows import Rows, untimed
from heedful.tasks.task import Split, Task

INTERACTIONS = "interactions"


@dataclass(frozen=True)
class RecommendationCases(Cases):
    users: Ints  # -1 for a new one
    history: InputGroup
    items: Ints  # for each input of the history


@dataclass
class RecommendationTask(Task[UserLog]):
    """An example is an event of the log: the user's items before it are the history, and the next few the answer."""

    request_type = RecommendationRequest
    PERSON, MAY_BE_NEW = "user_id", ("user_id",)
    write_sample = staticmethod(sample.write_sample)

    settings: RecommendationSettings
    store: UserStore
    tuning: Tuning | None = None  # of the baselines

    @staticmethod
    def layout(settings: Any) -> Layout:
        tables = (
            settings.with_split_column(
                recommender_table(INTERACTIONS, ("user_id", "item_id"), ("time",), decisive=("time",))
            ),
            recommender_table("items", ("item_id",), ("title", "image")),
            recommender_table("components", ("item_id", "component"), ("vector",), decisive=("vector",)),
        )
        return Layout(tables, {"movielens": read_movielens, "recbole": read_recbole})

    @classmethod
    def scoring_table(cls, settings: Any) -> TableSpec:
        return recommender_table(INTERACTIONS, ("user_id",), ("item_id", "time"), decisive=("item_id", "time"))

    @classmethod
    def fit(cls, dataset: Dataset, settings: RecommendationSettings, seed: int) -> tuple[Self, Split[UserLog]]:
        events = read_events(dataset, INTERACTIONS, settings, seed, split_column=settings.split_column)
        items, titles = read_catalogue(dataset, Ids.of(events.table["item_id"]))
        parts = events.split(settings, dataset.summary)
        return cls(settings, events.store(items, titles, parts)), Split(
            events.log(items), rows_by_part(parts), settings.split_sentence
        )

    def refit(self, split: Split[UserLog]) -> tuple[Self, Split[UserLog]] | None:
        if not self.settings.refit:
            return None
        timeline = split.examples.timeline
        store = self.store.with_all(timeline.events, timeline.times.max())
        parts = rows_by_part(np.full(len(timeline.times), Part.TRAINING))
        return replace(self, store=store, tuning=self.tuned(split)), replace(split, parts=parts)

    def baselines(self) -> Baselines:
        return Baselines(self.store.histories, len(self.store.items))

    def tuned(self, split: Split[UserLog]) -> Tuning:
        if not self.tuning:
            questions = Questions.of(split.examples, split.parts[Part.VALIDATION], self.settings.horizon)
            self.tuning = self.baselines().tune(questions, has_times=self.store.period is not None)
        return self.tuning

    def save(self, contents: Contents, split: Split[UserLog]) -> None:
        self.store.save(contents)
        contents.store.put_ragged("histories", self.store.histories)
        contents.facts["baselines"] = self.tuned(split)._asdict()

    @classmethod
    def load(cls, contents: Contents, settings: RecommendationSettings) -> Self:
        store = UserStore.load(contents, contents.store.ragged("histories"))
        return cls(settings, store, Tuning(**contents.facts["baselines"]))

    def read(self, requests: Sequence[RecommendationRequest]) -> RecommendationCases:
        store, reader = self.store, EntryReader(requests, self.store, self.settings.window)
        inputs, history = reader.inputs, reader.history()
        reader.tally_items(history, is_known := history.items < len(store.items))
        used = history.take(reader.used(history, is_known, "not in the catalogue"))
        choices = choose_labels(requests, store.items.array, store.titles, lambda ids, _: store.items.rows(ids), inputs)
        asked = np.arange(len(requests)).repeat([len(request.candidates or ()) for request in requests])
        inputs.tally("item_id", asked, choices.candidates.rows.owners)
        stored = store.histories.take_known(reader.stored_users)
        seen = Ragged.from_pairs(
            np.concatenate([choices.excluded.owners, stored.owners, history.cases[is_known]]),
            np.concatenate([choices.excluded.values, stored.values, history.items[is_known]]),
            len(requests),
        )
        return RecommendationCases(
            inputs, replace(choices, excluded=seen), reader.users, inputs.use(used.pointers), used.items
        )

    def requests(self, rows: Rows) -> Iterator[RawRequest]:
        """One for each user, or each id of a list of users."""
        table, ids, times = rows.table, rows.table["user_id"].unique().tolist(), rows.times()
        if "item_id" not in table.frame and (rows.has_times or len(table) > 2 * len(ids)):
            raise UserError(
                f"{table.origin} has no column 'item_id', and is no list of users: it has times, or repeats them. "
                "Name the items' column with --column item_id=NAME, or keep only user_id."
            )
        has_item = (rows.cells("item_id") != "").to_numpy()
        table = Table(table.frame.assign(item_id=rows.cells("item_id"))[has_item], table.origin)
        events = Events.of(
            INTERACTIONS, table, times._replace(values=times.values[has_item]) if rows.has_times else None
        )
        log = events.log(self.store.items.extended(table["item_id"])).following(self.store)
        lost = log.sources[np.isnan(log.timeline.times)][::-1]
        lost_rows = dict(zip(events.users[lost].tolist(), events.table.frame.index[lost], strict=True))
        for id_, user in zip(ids, log.user_ids.rows(ids).tolist(), strict=True):
            if user in lost_rows:
                yield untimed(id_, lost_rows[user])
            elif user < 0:
                yield RecommendationRequest.unchecked(id=id_, user_id=id_)
            else:
                yield request_at(log, user, log.timeline.events.offsets[user + 1], id=id_)

    def held_out(self, dataset: Dataset, settings: RecommendationSettings) -> tuple[UserLog, Ints]:
        """An item that the model lacks is a miss."""
        events = read_events(dataset, INTERACTIONS, settings, seed=0)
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
        questions = Questions.of(examples.following(self.store), rows, self.settings.horizon)
        return evaluation.evaluate(predictor, questions, self.baselines(), self.tuning)

    def example(self) -> dict[str, Any]:
        return {"history": self.store.popular(min(5, len(self.store.items) // 2))}

    def directory(self) -> dict[str, str]:
        return self.store.directory()


def read_catalogue(dataset: Dataset, interacted: Ids) -> tuple[Ids, Objects]:
    """Every item that any table names, and its title."""
    named, titles = {}, dict[str, str]()
    if table := dataset.tables.get("items"):
        described = read_items(table, dataset.summary)
        named["items"], titles = described.index, described["title"].to_dict() if "title" in described else {}
    if table := dataset.tables.get("components"):
        named["components"] = Summary().drop_incomplete(table, "components", "item_id", "component")["item_id"].unique()
    for name, ids in named.items():
        if not any(item in interacted for item in ids):
            problem = "never matches an item in interactions. Write the ids alike in both."
            dataset.tables[name].refuse(np.ones(len(dataset.tables[name]), dtype=bool), "item_id", problem)
    items = Ids.of([*interacted, *(item for ids in named.values() for item in ids)])
    dataset.summary.count("items", len(items))
    return items, objects(titles.get(item) or item for item in items)


TASK = RecommendationTask
