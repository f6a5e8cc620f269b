"""One request for each patient or visit of a `visits` table that is to be scored."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from heedful.explain.messages import MAX_HISTORY, RawRequest
from heedful.features.timeline import search_by_person
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Floats, Ints, Ragged, offsets_of
from heedful.tables.limits import MAX_ID
from heedful.tasks.diagnoses.attribute_columns import by_visit, read_column
from heedful.tasks.diagnoses.cohort import Visits, group_visits, has_any, in_visit_with
from heedful.tasks.diagnoses.request import DiagnosisRequest
from heedful.tasks.diagnoses.spelling import Spelling
from heedful.tasks.diagnoses.system_checks import check_codes_are_text
from heedful.tasks.rows import Rows, untimed


def table_requests(
    rows: Rows, systems: list[str], details: tuple[str, ...] = (), per_visit: bool = False
) -> Iterator[tuple[RawRequest, dict[str, Any]]]:
    """Each with these cells of its visit's latest row. Nothing is left out, so that answers list what is not used."""
    check_codes_are_text(rows.table, systems)
    kinds, times, (people, ids) = rows.settings.attribute_kinds, rows.times(), rows.table.distinct("patient_id")
    # A row with no content only says that its patient or its visit exists.
    has_content = (rows.cells("code") != "").to_numpy() | has_any(rows.table, kinds)
    is_lost, moments = np.isnan(times.values) & has_content, np.nan_to_num(times.values, nan=-np.inf)
    lost = dict(zip(people[is_lost].tolist(), rows.table.frame.index[is_lost].tolist(), strict=True))
    is_kept = has_content | ~in_visit_with(rows.table, moments, has_content)
    rows, people, moments = replace(rows, table=rows.table.where(is_kept)), people[is_kept], moments[is_kept]
    visit_of, patients, when = group_visits(rows.table, people, moments)
    columns, unreadable = {}, []
    for name, kind in kinds.items():
        column = read_column(rows.table, name, kind, rows.styles[name])
        columns[name] = replace(column, values=by_visit(column.values, visit_of, moments, len(patients))[0])
        is_text = np.isnan(column.values) & has_any(rows.table, [name]) & np.isnan(columns[name].values)[visit_of]
        unreadable += [
            (visit, name, text) for visit, text in zip(visit_of[is_text], rows.cells(name)[is_text], strict=True)
        ]
    codes, code_rows = Vocabulary.with_rows(codes_with_systems(rows, systems))
    visits = Visits(
        codes, Ragged.from_pairs(visit_of, code_rows, len(patients)), patients, when, times.are_dates, columns
    )
    entries, firsts = visits.entries(0, len(patients)), offsets_of(np.bincount(patients)).tolist()
    for visit, name, text in unreadable:
        entries[visit]["attributes"] = (entries[visit].get("attributes") or {}) | {name: text[:MAX_ID]}
    cells = latest_cells(rows, details, visit_of, moments) if details else [{}] * len(entries)
    ends = search_by_person(patients, when, patients, when, "right").tolist()  # with the visits at the same time
    for person, id_ in enumerate(ids.tolist()):
        first, last = firsts[person : person + 2]
        for visit in range(first if per_visit else last - 1, last):
            *earlier, latest = entries[max(first, ends[visit] - MAX_HISTORY) : ends[visit]]
            # An empty latest visit stays, so that the answer says that the score does not rest on it.
            history = [*(own for own in earlier if own["codes"] or "attributes" in own), latest]
            request = DiagnosisRequest.unchecked(id=id_, history=history)
            yield untimed(id_, lost[person]) if person in lost else request, cells[visit]


def latest_cells(rows: Rows, columns: tuple[str, ...], visit_of: Ints, times: Floats) -> list[dict[str, Any]]:
    order = np.lexsort((times, visit_of))
    latest = rows.table.frame.reindex(columns=columns, fill_value="").iloc[order[np.bincount(visit_of).cumsum() - 1]]
    return [{name: cell or None for name, cell in row.items()} for row in latest.to_dict("records")]


def codes_with_systems(rows: Rows, systems: list[str]) -> pd.Series:
    """Each carries its own system, since one visit may hold several. Missing where a row has none."""
    spelling = Spelling(rows.settings, systems)

    def carrying(system: str | None, code: str) -> str:
        return f"{spelling.prefix(system)}:{code}" if code and system and not spelling.split_prefix(code)[0] else code

    pairs = list(zip(rows.cells("system").tolist(), rows.cells("code").tolist(), strict=True))
    ids = {pair: carrying(pair[0] or rows.settings.system, pair[1]) or None for pair in set(pairs)}
    return pd.Series([ids[pair] for pair in pairs], dtype="str")
