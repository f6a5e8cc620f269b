"""Which rows of `visits` make one visit. Training and table scoring both come here."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from heedful.ragged import Bools, Floats, Ints
from heedful.tables.table import MISSING, Table
from heedful.tasks.diagnoses.histories import visit_order


def is_coded(table: Table) -> Bools:
    return (table["code"] != "").to_numpy() if "code" in table.frame else np.zeros(len(table), dtype=bool)


def has_any(table: Table, columns: Iterable[str | None]) -> Bools:
    found = np.zeros(len(table), dtype=bool)
    for name in columns:
        if name in table.frame and not found.all():
            found |= ~table[str(name)].str.lower().isin(MISSING).to_numpy()
    return found


def group_visits(table: Table, patients: Ints, times: Floats) -> tuple[Ints, Ints, Floats]:
    """Each row's visit, and in order each visit's patient and time. Its codes were all known only at its last row's."""
    keys, ids = pd.factorize(times)[0], pd.Series([], dtype=str)
    n_times = keys.max(initial=0) + 1
    if table.has("visit_id"):
        id_rows, ids = table.distinct("visit_id")
        keys = np.where(table["visit_id"] != "", n_times + id_rows, keys)
    rows, pairs = pd.factorize(patients * (width := n_times + len(ids)) + keys)
    when = np.full(len(pairs), -np.inf)
    np.maximum.at(when, rows, times)
    order = visit_order(pairs // width, when, lambda tied: ids.reindex(pairs[tied] % width - n_times, fill_value=""))
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places[rows], (pairs // width)[order], when[order]


def in_visit_with(table: Table, times: Floats, chosen: Bools) -> Bools:
    """The rows whose visit has a chosen one."""
    if chosen.all():
        return chosen
    visits = group_visits(table, table.distinct("patient_id")[0], times)[0]
    return np.bincount(visits, chosen)[visits] > 0
