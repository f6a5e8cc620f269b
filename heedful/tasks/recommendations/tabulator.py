"""One request for each user of an `interactions` table."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from heedful.explain.messages import MAX_HISTORY
from heedful.features.splits import content_hash
from heedful.features.table import TableSpec
from heedful.tasks.recommendations.settings import AcfSettings
from heedful.tasks.tabular import UNREADABLE, Rows, Tabulator, runs_of

INTERACTIONS = TableSpec("interactions", ("user_id", "item_id"), ("time",))


class RecommendationTabulator(Tabulator):
    """What the model does not store follows what it does, so today's rows and the whole table give the same answer."""

    @staticmethod
    def spec(settings: AcfSettings) -> TableSpec:
        return INTERACTIONS

    def requests(self, rows: Rows) -> Iterator[dict[str, Any]]:
        table = rows.table
        (people, ids), items = table.distinct(self.PERSON), table["item_id"].tolist()
        times, shown = rows.times(self.settings.dates)
        ties = content_hash(table.frame[["user_id", "item_id"]])
        order = np.lexsort((ties, times.values, people))
        for user, run in zip(ids.tolist(), runs_of(order, people), strict=True):
            stored = set(self.scorer.stored_ids(user))
            firsts = {items[row]: row for row in reversed(run)}
            new = [row for row in run if firsts[items[row]] == row and items[row] not in stored]
            request: dict[str, Any] = {
                "id": user,
                "user_id": user,
                "recent": [items[row] for row in new[-MAX_HISTORY:]],
            }
            if any(shown[row] is UNREADABLE for row in new):
                request["recent"] = [{"item_id": items[new[0]], "time": UNREADABLE}]
            yield request | ({"exclude": [items[row] for row in new[:-MAX_HISTORY]]} if len(new) > MAX_HISTORY else {})
