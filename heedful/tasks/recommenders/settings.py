"""What the tasks that split by time share: settings, the catalogue, and where training ended."""

from __future__ import annotations

import numpy as np
import pandas as pd
from pydantic import Field

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.ragged import Bools
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tables.times import Times
from heedful.tasks.settings import Settings

BY_TIME = "By time, or at random without times: the oldest rows train, the next validate and the newest test."


class RecommenderSettings(Settings):
    test_share: float = Settings.with_default("test_share", 0.1)
    patience: int = Settings.with_default("patience", 2)
    refit: bool = Field(True, description="After measuring, train again with the held-out rows too.")


def read_items(table: Table, summary: Summary) -> pd.DataFrame:
    """One row for each item, indexed by its id."""
    return summary.drop_incomplete(table, "items", "item_id").indexed_by("item_id").sort_index()


def record_end(contents: Contents, time: float, is_date: bool) -> None:
    contents.facts |= {"trained_until": float(time), "times_are_dates": is_date}


def later_than_training(contents: Contents, times: Times, summary: Summary, what: str) -> Bools:
    if times.are_dates != contents.facts["times_are_dates"]:
        raise UserError("`time` must hold dates if the training data's did, and numbers if its did. See --set dates.")
    later = times.values > contents.facts["trained_until"]
    if not later.any():
        raise UserError(
            f"The model was trained on {what} as late as all of these. Give it later ones to be measured on."
        )
    summary.leave_out(f"{what} from the training period, which serve only as history", np.sum(~later))
    return later
