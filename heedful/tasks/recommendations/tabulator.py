"""One request for each user of an `interactions` table, or of a list of users."""

from collections.abc import Iterator

import numpy as np

from heedful.errors import UserError
from heedful.explain.messages import MAX_HISTORY, RawRequest
from heedful.tables.table import TableSpec, content_hash
from heedful.tasks.recommendations.settings import AcfSettings
from heedful.tasks.recommenders.columns import recommender_table
from heedful.tasks.tabular import Rows, Tabulator, runs_of, untimed


class RecommendationTabulator(Tabulator):
    """What the model does not store follows what it does, so today's rows and the whole table give the same answer."""

    @staticmethod
    def spec(settings: AcfSettings) -> TableSpec:
        return recommender_table("interactions", ("user_id",), ("item_id", "time"), decisive=("item_id", "time"))

    def requests(self, rows: Rows) -> Iterator[RawRequest]:
        table = rows.table
        (people, ids), items = table.distinct(self.PERSON), rows.cells("item_id").tolist()
        if "item_id" not in table.frame and (rows.has_times or len(table) > 2 * len(ids)):
            raise UserError(
                f"{table.origin} has no column 'item_id', and is no list of users: it has times, or repeats them. "
                "Name the items' column with --column item_id=NAME, or keep only user_id."
            )
        times, shown = rows.times(self.settings.dates)
        ties = content_hash(table.frame[["user_id"]].assign(item_id=rows.cells("item_id")))
        order, item_rows = (
            np.lexsort((ties, times.values, people)),
            self.scorer.items.rows(rows.cells("item_id")).tolist(),
        )
        for user, run in zip(ids.tolist(), runs_of(order, people), strict=True):
            stored = set(self.scorer.stored_rows(user))
            firsts = {items[row]: row for row in reversed(run) if items[row]}
            new = [row for row in run if firsts.get(items[row]) == row and item_rows[row] not in stored]
            if rows.has_times and (lost := [row for row in new if shown[row] is None]):
                yield untimed(user, table.frame.index[lost[0]])
                continue
            request = {"id": user, "user_id": user, "recent": [items[row] for row in new[-MAX_HISTORY:]]}
            yield request | ({"exclude": [items[row] for row in new[:-MAX_HISTORY]]} if len(new) > MAX_HISTORY else {})
