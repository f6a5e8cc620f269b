"""One request for each user and item of a table."""

from collections.abc import Iterator

import numpy as np

from heedful.explain.messages import RawRequest
from heedful.tables.table import TableSpec
from heedful.tasks.ratings.settings import DattnSettings
from heedful.tasks.recommenders.columns import recommender_table
from heedful.tasks.tabular import Rows, Tabulator, refusal


class RatingTabulator(Tabulator):
    @staticmethod
    def spec(settings: DattnSettings) -> TableSpec:
        return recommender_table("reviews", ("user_id", "item_id"))

    def requests(self, rows: Rows) -> Iterator[RawRequest]:
        by_user = np.argsort(rows.table.distinct(self.PERSON)[0], kind="stable")
        pairs = rows.table.frame[["user_id", "item_id"]].iloc[by_user].drop_duplicates()
        for row, user, item in zip(pairs.index, pairs["user_id"].tolist(), pairs["item_id"].tolist(), strict=True):
            yield {"id": user, "user_id": user, "candidates": [item]} if item else refusal(user, row, "has no item_id.")
