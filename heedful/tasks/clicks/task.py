"""The clicks task."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.evaluation.metrics import Evaluation
from heedful.explain.messages import RawRequest, Requests, Searched
from heedful.explain.nodes import Node
from heedful.explain.predictor import AnyPredictor
from heedful.explain.reasons import Topic
from heedful.features.limits import MAX_TRIPLES
from heedful.features.search import Directory
from heedful.features.splits import Part, rows_by_part, split_by_time
from heedful.features.vocabulary import Ids, Vocabulary
from heedful.graph.knowledge import KnowledgeGraph
from heedful.ragged import Ints, Ragged, objects, offsets_of, sorted_set
from heedful.tables.dataset import Dataset, Layout
from heedful.tables.table import Table, TableSpec, content_hash
from heedful.tables.times import Moment, Times
from heedful.tasks.clicks import evaluation, sample
from heedful.tasks.clicks.cases import ClickCases, ClickReader
from heedful.tasks.clicks.catalogue import Articles, Catalogue
from heedful.tasks.clicks.evaluation import Baselines
from heedful.tasks.clicks.formats.dkn import read_dkn
from heedful.tasks.clicks.formats.mind import read_mind
from heedful.tasks.clicks.formats.ntriples import read_triples
from heedful.tasks.clicks.knowledge import read_graph, with_links
from heedful.tasks.clicks.log import ClickLog, read_impressions, read_log
from heedful.tasks.clicks.request import ClickRequest
from heedful.tasks.clicks.settings import ClickSettings
from heedful.tasks.clicks.topics import Topics
from heedful.tasks.recommenders import availability
from heedful.tasks.recommenders.columns import recommender_table
from heedful.tasks.recommenders.log import STORED
from heedful.tasks.recommenders.recbole import read_recbole_clicks
from heedful.tasks.recommenders.store import Period, UserStore, read_titles
from heedful.tasks.recommenders.topics import check_unmentioned
from heedful.tasks.rows import Rows, refusal, untimed
from heedful.tasks.task import Split, Task

IMPRESSIONS = "impressions"


@dataclass(frozen=True)
class ClickTask(Task[ClickLog]):
    """An example is an impression. Its history never holds its own clicks, or later ones."""

    request_type = ClickRequest
    PERSON, MAY_BE_NEW, SIDE_TABLES = "user_id", ("user_id",), ("items", "mentions", "earlier_clicks")
    CALIBRATES = "all labels"
    write_sample = staticmethod(sample.write_sample)

    settings: ClickSettings
    store: UserStore
    catalogue: Catalogue
    baselines: Baselines
    graph: KnowledgeGraph | None = None  # in training
    new_articles: dict[str, dict[str, Any]] = field(default_factory=dict)  # of other data, as a request gives them
    earlier_clicks: Table | None = None
    relinked: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))  # the entities that an update linked
    n_embedded: int = 0  # the entities that training knew, which come first

    @staticmethod
    def layout(settings: Any) -> Layout:
        tables = (
            settings.with_split_column(
                recommender_table(
                    IMPRESSIONS, ("user_id", "item_id", "time"), ("clicked", "impression_id"), decisive=("clicked",)
                )
            ),
            recommender_table("items", ("item_id", "title"), availability.COLUMNS),
            recommender_table("mentions", ("item_id", "entity_id"), ("text",)),
            recommender_table("triples", ("head", "relation", "tail"), max_rows=MAX_TRIPLES),
        )
        return Layout(
            tables, {"mind": read_mind, "dkn": read_dkn, "recbole": read_recbole_clicks}, {"triples": read_triples}
        )

    @classmethod
    def scoring_table(cls, settings: Any) -> TableSpec:
        optional = ("time", "clicked", "impression_id")
        return recommender_table(IMPRESSIONS, ("user_id", "item_id"), optional, decisive=("time", "clicked"))

    @classmethod
    def fit(cls, dataset: Dataset, settings: ClickSettings, seed: int) -> tuple[Self, Split[ClickLog]]:
        summary, articles = dataset.summary, Articles.read(dataset)
        summary.count("articles", len(articles.titles))
        graph, labels = read_graph(dataset, articles, settings.hops)
        summary.count("entities", len(graph.entities))
        summary.count("entities in triples", len(sorted_set(graph.triples[:, ::2])))
        catalogue = Catalogue.of(articles, graph.entities, labels, settings.title_words)
        summary.count("articles with entities", with_entities := np.count_nonzero(catalogue.mentions.lengths))
        if linked := with_entities - articles.mentions["item_id"].nunique():
            summary.notes.append(f"{linked:,} titles without mentions were linked by the entity names already known.")
        items = Ids(articles.titles.index.tolist())
        check_unmentioned(settings.not_in_reasons, items.ids, graph.entities.ids)
        log = read_log(dataset, items, settings, seed, settings.split_column)
        if len(sorted_set(log.times)) < len(Part):
            raise UserError("A split by time needs impressions at three or more different times. Check `time`.")
        by_time = split_by_time(log.times, settings.validation_share, settings.test_share)
        parts = rows_by_part(by_time if log.given_parts is None else log.given_parts)
        for part, rows in parts.items():
            summary.count(f"{part.name.lower()} impressions", len(rows))
            if not has_both_kinds(log, rows):
                raise UserError(
                    f"The {part.name.lower()} part lacks clicks or unclicked articles. The log is too small."
                )
        stored_until, trained_until = (float(log.times[parts[part]].max()) for part in (Part.TRAINING, Part.VALIDATION))
        store = UserStore(
            Ids(log.clicks.user_ids),
            items,
            objects(articles.titles.tolist()),
            Ragged.empty(len(log.clicks.user_ids)),
            Period(stored_until, trained_until, log.times_are_dates),
        )
        store = log.clicks.where(log.clicks.timeline.times <= stored_until).stored_in(store)
        baselines = Baselines.fit(log, parts[Part.TRAINING], graph.neighbours())
        return cls(settings, store, catalogue, baselines, graph, n_embedded=len(graph.entities)), Split(
            log, parts, settings.split_sentence
        )

    def refit(self, split: Split[ClickLog]) -> tuple[Self, Split[ClickLog]] | None:
        """Everything trains but the newest impressions, which calibrate."""
        if not self.settings.refit:
            return None
        log, test = split.examples, split.parts[Part.TEST]
        parts, newest, clicks = np.full(len(log.times), Part.TRAINING), test[len(test) // 2 :], log.clicks.timeline
        parts[newest if has_both_kinds(log, newest) else test] = Part.VALIDATION
        again = replace(split, parts=rows_by_part(parts))
        store = log.clicks.stored_in(self.store.emptied()).through(log.times, clicks.times)
        baselines = Baselines.fit(log, again.parts[Part.TRAINING], self.baselines.neighbours)
        return replace(self, store=store, baselines=baselines), again

    def updated(self, dataset: Dataset, settings: ClickSettings) -> Self:
        summary, known = dataset.summary, self.catalogue.entities
        titles = read_titles(table, summary).to_dict() if (table := dataset.tables.get("items")) else {}
        store = self.store.with_items(titles, titles)
        articles = Articles.read(
            dataset, pd.Series(store.titles, index=pd.Index(store.items.ids, dtype=str), dtype=str)
        )
        graph, labels = read_graph(dataset, articles, 1, known)
        entities = Ids(known).extended(graph.entities)
        neighbours, relinked = with_links(self.baselines.neighbours, self.n_embedded, graph, entities)
        if IMPRESSIONS in dataset.tables:
            rows, times, clicked = read_impressions(dataset, store.items, settings)
            self.period.check_follow(rows, times)
            clicks = ClickLog.of(rows, times, clicked, store.items, dataset.tables.get("earlier_clicks")).clicks
            later = clicks.following(store, store.last_times_of(clicks.user_ids))
            summary.leave_out(
                "clicks that the model already holds", len(clicks.sources) - np.sum(later.sources != STORED)
            )
            store = later.stored_in(store).through(times.values)
        catalogue, baselines = (
            self.catalogue.updated(articles, entities, labels),
            self.baselines.extended(len(store.items), neighbours),
        )
        return replace(self, store=store, catalogue=catalogue, baselines=baselines, relinked=relinked)

    def held(self) -> dict[str, int]:
        return self.store.sizes("clicks") | {"entities": len(self.catalogue.entities)}

    def stored_users(self) -> Vocabulary:
        return self.store.users

    def only(self, users: Ints) -> Self:
        return replace(self, store=self.store.only(users))

    def save(self, contents: Contents, split: Split[ClickLog]) -> None:
        contents.facts["embedded_entities"] = self.n_embedded
        self.store.save(contents, "clicks")
        for part in (self.catalogue, self.baselines):
            part.save(contents)

    @classmethod
    def load(cls, contents: Contents, settings: ClickSettings) -> Self:
        store = UserStore.load(contents, contents.store.ragged("clicks"))
        catalogue = Catalogue.load(contents, store.titles, settings.title_words)
        n_embedded = contents.facts.get("embedded_entities", len(catalogue.entities))
        return cls(settings, store, catalogue, Baselines.load(contents), n_embedded=n_embedded)

    @property
    def period(self) -> Period:
        assert self.store.period
        return self.store.period

    def read(self, requests: Sequence[ClickRequest]) -> ClickCases:
        return ClickReader(requests, self.store, self.settings.window, self.catalogue).cases()

    def with_side_tables(self, dataset: Dataset) -> Self:
        new = Articles.read(dataset).entries_beyond(self.store.items) if "items" in dataset.tables else {}
        return replace(self, new_articles=new, earlier_clicks=dataset.tables.get("earlier_clicks"))

    def after_store(self, log: ClickLog, until: float) -> ClickLog:
        """For impressions after `until`, where the stored histories end."""
        is_complete = self.settings.refit or not self.store.is_old
        return replace(log, clicks=log.clicks.following(self.store, until, is_complete))

    def request_maker(self, log: ClickLog) -> Callable[..., ClickRequest]:
        """From an impression to its request, in which new articles are sent in full."""
        ids, window, new = log.clicks.item_ids.array, self.settings.window, self.new_articles
        is_known = np.array([row < len(self.store.items) or id_ in new for row, id_ in enumerate(ids)])
        n_known = offsets_of(is_known[log.clicks.timeline.events.values].astype(np.int64))
        starts = np.searchsorted(n_known, n_known[log.history_ends] - window, side="right") - 1  # of the window

        def request(impression: int, **fields: Any) -> ClickRequest:
            given = log.clicks.history(log.users[impression], log.history_ends[impression], starts[impression])
            given["candidates"] = sorted(ids[log.shown[impression]])
            in_full = {key: [new.get(id_, id_) for id_ in own] for key, own in given.items() if key != "user_id"}
            return ClickRequest.unchecked(**given | in_full, **fields)

        return request

    def requests(self, rows: Rows) -> Iterator[RawRequest]:
        """One for each impression. The stored history of one in the training period would hold its own clicks."""
        table, times, has_label = rows.table, rows.times(), (rows.cells("clicked") != "").to_numpy()
        clicked = np.zeros(len(table), dtype=bool)
        clicked[has_label] = table.where(has_label).flags("clicked") if has_label.any() else []
        if earlier := self.earlier_clicks:
            earlier = earlier.where(earlier["user_id"].isin(table["user_id"].unique()))
        named = [*table["item_id"].unique(), *(earlier["item_id"].unique() if earlier else ())]
        moments = times._replace(values=np.nan_to_num(times.values))
        log = ClickLog.of(table, moments, clicked, self.store.items.extended(filter(None, named)), earlier)
        is_comparable = rows.has_times and times.are_dates == self.period.times_are_dates
        until = self.period.stored_until if is_comparable else -np.inf
        alone, following = self.request_maker(log), self.request_maker(self.after_store(log, until))
        lost = table.frame[np.isnan(times.values) & rows.has_times].drop_duplicates("user_id")
        lost_rows = dict(zip(lost["user_id"], lost.index, strict=True))
        heads = table.frame.iloc[log.sources].reindex(columns=["user_id", "impression_id", "time"], fill_value="")
        users, names, written = (heads[column].tolist() for column in heads)
        for n in np.lexsort((log.times, table.distinct("user_id")[0][log.sources])).tolist():
            user, time = users[n], times.values[log.sources[n]]
            when = written[n] if times.unit else Moment(float(time), times.are_dates)
            id_ = names[n] or (user if np.isnan(time) else f"{user}@{when}")
            if user in lost_rows:
                yield untimed(id_, lost_rows[user])
            elif not len(log.shown[n]):
                yield refusal(id_, heads.index[n], "has no item_id.")
            else:
                yield (following if user in self.store.users and log.times[n] > until else alone)(n, id=id_)

    def held_out(self, dataset: Dataset, settings: ClickSettings) -> tuple[ClickLog, Ints]:
        log = read_log(dataset, self.store.items.extended(self.new_articles), settings, seed=0)
        return log, np.flatnonzero(
            self.period.later(Times(log.times, log.times_are_dates), dataset.summary, IMPRESSIONS)
        )

    def identify(self, examples: ClickLog) -> pd.DataFrame:
        articles = content_hash(pd.Series(examples.clicks.item_ids.ids, dtype=str))[examples.shown.values]
        shown = np.add.reduceat(articles + examples.clicked, examples.shown.offsets[:-1])
        return pd.DataFrame(
            {"id": examples.clicks.user_ids.array[examples.users], "time": examples.times, "shown": shown}
        )

    def unseen(self, examples: Any, rows: Ints) -> Ints:
        return rows

    def evaluate(self, predictor: AnyPredictor, examples: ClickLog, rows: Ints) -> Evaluation:
        log = self.after_store(examples, self.period.stored_until)
        new = (self.new_articles[id_] for id_ in log.clicks.item_ids.ids[len(self.store.items) :])
        titles, request = [*self.catalogue.titles, *map(self.catalogue.read_article, new)], self.request_maker(log)
        histories, shown = log.histories(rows, self.settings.window), log.shown.take(rows)
        baselines = self.baselines.scores(titles, self.store.histories, histories, shown)
        return evaluation.evaluate(predictor, Requests(len(rows), lambda n: request(rows[n])), log, rows, *baselines)

    @cached_property
    def _topics(self) -> Topics:
        return Topics(self.store, self.catalogue, self.settings)

    def topics(self, evidence: list[Node], labels: list[str]) -> Iterator[Topic]:
        return self._topics.of(evidence, labels)

    def example(self) -> dict[str, Any]:
        popular = self.store.popular(10)
        return {"history": popular[::2], "candidates": popular[1::2]}

    def directory(self, among: Searched) -> Directory:
        return self.store.directory()

    def shared_effects(self, effects: pd.DataFrame) -> pd.DataFrame:
        return effects


def has_both_kinds(log: ClickLog, impressions: Ints) -> bool:
    return len(sorted_set(log.offered(impressions)[1])) == 2


TASK = ClickTask
