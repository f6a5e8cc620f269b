"""One request for each impression of an `impressions` table."""

from collections.abc import Iterator
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from heedful.features.table import TableSpec
from heedful.tasks.clicks.catalogue import Articles
from heedful.tasks.clicks.log import impression_keys
from heedful.tasks.clicks.settings import DknSettings
from heedful.tasks.tabular import UNREADABLE, Rows, Tabulator, runs_of


class ClickTabulator(Tabulator):
    """An impression never has its own clicks, or later ones, in its history."""

    SIDE_TABLES = ("items", "mentions", "earlier_clicks")

    @staticmethod
    def spec(settings: DknSettings) -> TableSpec:
        return TableSpec("impressions", ("user_id", "item_id"), ("time", "clicked", "impression_id"))

    @cached_property
    def new_articles(self) -> dict[str, dict[str, Any]]:
        return Articles.read(self.side).entries_beyond(self.scorer.catalogue) if "items" in self.side.tables else {}

    @cached_property
    def earlier_clicks(self) -> dict[str, list[str]]:
        if not (table := self.side.tables.get("earlier_clicks")):
            return {}
        ordered = table.frame.iloc[np.argsort(table.numbers("position"), kind="stable")]
        return ordered.groupby("user_id")["item_id"].agg(list).to_dict()

    def requests(self, rows: Rows) -> Iterator[dict[str, Any]]:
        table, labels = rows.table, rows.cells("clicked") != ""
        times, shown = rows.times(self.settings.dates)
        clicked = np.zeros(len(table), dtype=bool)
        clicked[labels.to_numpy()] = table.where(labels).flags("clicked") if labels.any() else []
        (people, ids), keys = table.distinct(self.PERSON), impression_keys(table, times.values)
        items, names, moments = table["item_id"].tolist(), rows.cells("impression_id").tolist(), times.values.tolist()
        is_comparable = rows.has_times and times.are_dates == self.scorer.times_are_dates
        stored_until = self.scorer.trained_until if is_comparable else -np.inf
        impressions = runs_of(np.lexsort((times.values, keys, people)), people, keys)
        for user, (_, runs) in zip(ids.tolist(), groupby(impressions, lambda run: people[run[0]]), strict=True):
            own = sorted(runs, key=lambda run: (moments[run[0]], names[run[0]]))
            clicks = sorted((moments[row], items[row]) for run in own for row in run if clicked[row])
            is_unordered = any(shown[row] is UNREADABLE for run in own for row in run)
            for run in own:
                start = moments[run[0]]
                # The stored history holds an impression of the training period, and what came after it.
                is_stored = user in self.scorer.users and start > stored_until
                since = stored_until if is_stored else -np.inf
                before = [item for time, item in clicks if since < time < start]
                past = self.entries(
                    (before if is_stored else [*self.earlier_clicks.get(user, []), *before])[-self.settings.window :]
                )
                if is_unordered:
                    past = [{"item_id": items[run[0]], "time": UNREADABLE}]
                yield {
                    "id": names[run[0]] or (f"{user}@{shown[run[0]]}" if rows.has_times else user),
                    "user_id": user,
                    "recent" if is_stored else "history": past,
                    "candidates": self.entries(sorted({items[row] for row in run})),
                }

    def entries(self, items: list[str]) -> list[Any]:
        return [self.new_articles.get(item, item) for item in items]
