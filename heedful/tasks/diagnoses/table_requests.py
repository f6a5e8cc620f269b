"""One request for each patient of a `visits` table that is to be scored."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from heedful.explain.messages import MAX_HISTORY, RawRequest
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Ragged, offsets_of
from heedful.tables.limits import MAX_ID
from heedful.tasks.diagnoses.attribute_columns import by_visit, read_column
from heedful.tasks.diagnoses.cohort import Visits, group_visits, has_any, in_visit_with
from heedful.tasks.diagnoses.request import DiagnosisRequest
from heedful.tasks.diagnoses.spelling import Spelling
from heedful.tasks.diagnoses.system_checks import check_codes_are_text
from heedful.tasks.rows import Rows, untimed


def table_requests(rows: Rows, systems: list[str]) -> Iterator[RawRequest]:
    """Nothing is left out here, so that each answer lists what the model could not use."""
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
    for person, id_ in enumerate(ids.tolist()):
        *earlier, latest = entries[firsts[person] : firsts[person + 1]]
        # An empty latest visit stays, so that the answer says that the score does not rest on it.
        history = [*(visit for visit in earlier if visit["codes"] or "attributes" in visit), latest][-MAX_HISTORY:]
        yield untimed(id_, lost[person]) if person in lost else DiagnosisRequest.unchecked(id=id_, history=history)


def codes_with_systems(rows: Rows, systems: list[str]) -> pd.Series:
    """Each carries its own system, since one visit may hold several. Missing where a row has none."""
    spelling = Spelling(rows.settings, systems)

    def carrying(system: str | None, code: str) -> str:
        return f"{spelling.prefix(system)}:{code}" if code and system and not spelling.split_prefix(code)[0] else code

    pairs = list(zip(rows.cells("system").tolist(), rows.cells("code").tolist(), strict=True))
    ids = {pair: carrying(pair[0] or rows.settings.system, pair[1]) or None for pair in set(pairs)}
    return pd.Series([ids[pair] for pair in pairs], dtype="str")
