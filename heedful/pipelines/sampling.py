"""Requests for a sample of a data set's people, made as `heedful score` makes them."""

from collections.abc import Iterator

import numpy as np

from heedful.explain.messages import RawRequest
from heedful.ragged import sorted_set
from heedful.tables.dataset import Dataset
from heedful.tables.summary import Summary
from heedful.tables.table import content_hash
from heedful.tables.times import check_time_style
from heedful.tasks.rows import Rows, of_people, styles_of
from heedful.tasks.settings import Settings
from heedful.tasks.task import AnyTask


def sampled_requests(dataset: Dataset, task: AnyTask, settings: Settings, n_people: int) -> Iterator[RawRequest]:
    """The people are chosen by their ids' hashes."""
    spec = task.scoring_table(settings)
    table = of_people(dataset.tables[spec.name], task.PERSON, Summary())
    styles, hashes = styles_of(table, spec), content_hash(table[task.PERSON])
    check_time_style(styles["time"], settings.dates, f"{table.origin}: 'time'")
    rows = Rows(table.where(np.isin(hashes, sorted_set(hashes)[:n_people])), styles, settings)
    return task.requests(rows) if len(rows.table) else iter(())
