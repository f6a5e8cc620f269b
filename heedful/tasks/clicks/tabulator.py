"""One request for each impression of an `impressions` table."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from heedful.explain.messages import RawRequest
from heedful.tables.table import TableSpec
from heedful.tasks.clicks.catalogue import Articles
from heedful.tasks.clicks.log import impression_keys
from heedful.tasks.clicks.settings import DknSettings
from heedful.tasks.recommenders.columns import recommender_table
from heedful.tasks.tabular import Rows, Tabulator, refusal, runs_of, untimed


class ClickTabulator(Tabulator):
    """An impression never has its own clicks, or later ones, in its history."""

    SIDE_TABLES = ("items", "mentions", "earlier_clicks")

    @staticmethod
    def spec(settings: DknSettings) -> TableSpec:
        optional = ("time", "clicked", "impression_id")
        return recommender_table("impressions", ("user_id", "item_id"), optional, decisive=("time", "clicked"))

    @cached_property
    def new_articles(self) -> dict[str, dict[str, Any]]:
        return Articles.read(self.side).entries_beyond(self.scorer.catalogue) if "items" in self.side.tables else {}

    @cached_property
    def earlier_clicks(self) -> dict[str, list[str]]:
        if not (table := self.side.tables.get("earlier_clicks")):
            return {}
        ordered = table.frame.iloc[np.argsort(table.numbers("position"), kind="stable")]
        return ordered.groupby("user_id")["item_id"].agg(list).to_dict()

    def requests(self, rows: Rows) -> Iterator[RawRequest]:
        table, labels, window = rows.table, rows.cells("clicked") != "", self.settings.window
        times, shown = rows.times(self.settings.dates)
        clicked, when = np.zeros(len(table), dtype=bool), np.nan_to_num(times.values)
        clicked[labels.to_numpy()] = table.where(labels).flags("clicked") if labels.any() else []
        (people, ids), keys = table.distinct(self.PERSON), impression_keys(table, when)
        items, names, moments = table["item_id"].tolist(), rows.cells("impression_id").tolist(), when.tolist()
        written = rows.cells("time").tolist() if times.unit else shown
        is_comparable = rows.has_times and times.are_dates == self.scorer.times_are_dates
        stored_until = self.scorer.trained_until if is_comparable else -np.inf
        impressions = runs_of(np.lexsort((when, keys, people)), people, keys)
        for user, (_, runs) in zip(ids.tolist(), groupby(impressions, lambda run: people[run[0]]), strict=True):
            own = sorted(runs, key=lambda run: (moments[run[0]], names[run[0]]))
            clicks = sorted((moments[row], items[row]) for run in own for row in run if clicked[row] and items[row])
            click_times, clicked_items = [time for time, _ in clicks], [item for _, item in clicks]
            lost = [row for run in own for row in run if rows.has_times and shown[row] is None]
            for run in own:
                first, candidates = run[0], sorted({items[row] for row in run} - {""})
                id_ = names[first] or (user if shown[first] is None else f"{user}@{written[first]}")
                if lost or not candidates:
                    number = table.frame.index[lost[0] if lost else first]
                    yield untimed(id_, number) if lost else refusal(id_, number, "has no item_id.")
                    continue
                # The stored history holds an impression of the training period, and what came after it.
                is_stored = user in self.scorer.users and moments[first] > stored_until
                end = bisect_left(click_times, moments[first])
                before = clicked_items[max(end - window, bisect_right(click_times, stored_until) * is_stored) : end]
                past = before if is_stored else [*self.earlier_clicks.get(user, [])[-window:], *before][-window:]
                yield {
                    "id": id_,
                    "user_id": user,
                    "recent" if is_stored else "history": self.entries(past),
                    "candidates": self.entries(candidates),
                }

    def entries(self, items: list[str]) -> list[Any]:
        return [self.new_articles.get(item, item) for item in items]
