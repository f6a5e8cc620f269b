"""Requests for a sample of a data set's people, made as `heedful score` makes them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from heedful.explain.messages import RawRequest
from heedful.ragged import sorted_set
from heedful.tables.dataset import Dataset
from heedful.tables.summary import Summary
from heedful.tables.table import content_hash
from heedful.tasks.rows import Rows, check_table_present, check_time_styles, of_people, styles_of, with_row_ids
from heedful.tasks.settings import Settings
from heedful.tasks.task import AnyTask


def sampled_requests(dataset: Dataset, task: AnyTask, settings: Settings, n_people: int) -> Iterator[RawRequest]:
    """The people are chosen by their ids' hashes."""
    first, *others = specs = (task.scoring_table(settings), *task.person_tables(settings))
    dataset.require(first.name, f"The training data had a {first.name} table.")
    for spec in others:
        check_table_present(spec.name, spec.name in dataset.tables, settings.allow_missing)
    tables = {
        spec: of_people(next(with_row_ids([dataset.tables[spec.name]], spec.row_id)), task.PERSON, Summary(), True)
        for spec in specs
        if spec.name in dataset.tables
    }
    hashes = {spec: content_hash(table[task.PERSON]) for spec, table in tables.items()}
    chosen, rows = sorted_set(*hashes.values())[:n_people], {}
    for spec, table in tables.items():
        check_time_styles(styles := styles_of(table, spec), spec, table.origin, settings.dates)
        rows[spec.name] = Rows(table.where(np.isin(hashes[spec], chosen)), styles, settings)
    return task.requests(replace(rows.pop(first.name), others=rows)) if len(chosen) else iter(())
