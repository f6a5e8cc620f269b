"""Requests for a sample of a data set's people, made as `heedful score` makes them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from heedful.explain.messages import RawRequest
from heedful.ragged import sorted_set
from heedful.tables.dataset import Dataset
from heedful.tables.numbers import Style
from heedful.tables.summary import Summary
from heedful.tables.table import Table, TableSpec, content_hash
from heedful.tasks.rows import Rows, check_table_present, check_time_styles, of_people, styles_of, with_row_ids
from heedful.tasks.settings import Settings
from heedful.tasks.task import AnyTask


def sampled_requests(dataset: Dataset, task: AnyTask, settings: Settings, n_people: int) -> Iterator[RawRequest]:
    """The people are chosen by their ids' hashes."""
    first, *others = specs = (task.scoring_table(settings), *task.person_tables(settings))
    dataset.check_has(first.name, f"The training data had a {first.name} table.")
    for spec in others:
        check_table_present(spec.name, spec.name in dataset.heads, settings.allow_missing)

    def chunks(spec: TableSpec) -> Iterator[tuple[Table, NDArray[np.uint64]]]:
        for chunk in with_row_ids(dataset.chunks(spec.name), spec.row_id):
            table = of_people(chunk, task.PERSON, Summary(), True)
            yield table, content_hash(table[task.PERSON])

    present, chosen, rows = [spec for spec in specs if spec.name in dataset.heads], np.zeros(0, np.uint64), {}
    for _, hashes in chain.from_iterable(map(chunks, present)):
        chosen = sorted_set(chosen, hashes)[:n_people]
    for spec in present:
        styles, parts = defaultdict[str, Style](Style), []
        for table, hashes in chunks(spec):
            for column, style in styles_of(table, spec).items():
                styles[column] += style
            parts.append(table.where(hashes <= chosen.max(initial=0)))
        check_time_styles(styles, spec, parts[0].origin, settings.dates)
        rows[spec.name] = Rows(Table.joined(parts), styles, settings)
    return task.requests(replace(rows.pop(first.name), others=rows)) if len(chosen) else iter(())
