"""One request for each patient of a `visits` table."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from heedful.explain.messages import MAX_HISTORY, RawRequest
from heedful.ragged import Floats, Ints
from heedful.tables.limits import MAX_ID
from heedful.tables.table import TableSpec
from heedful.tasks.diagnoses.attribute_columns import by_visit, read_column
from heedful.tasks.diagnoses.cohort import group_visits, has_any
from heedful.tasks.diagnoses.layout import visits_spec
from heedful.tasks.diagnoses.settings import DiagnosisSettings
from heedful.tasks.diagnoses.spelling import Spelling
from heedful.tasks.diagnoses.system_checks import check_codes_are_text
from heedful.tasks.tabular import Rows, Tabulator, runs_of, untimed


class DiagnosisTabulator(Tabulator):
    PERSON = "patient_id"

    @staticmethod
    def spec(settings: DiagnosisSettings) -> TableSpec:
        return visits_spec(settings.for_scoring())

    def requests(self, rows: Rows) -> Iterator[RawRequest]:
        table, kinds = rows.table, self.settings.attribute_kinds
        check_codes_are_text(table, self.scorer.codebook.systems)
        (people, ids), (times, shown) = table.distinct(self.PERSON), rows.times(self.settings.dates)
        is_untimed = np.isnan(times.values)
        # A row with neither a time nor any content only says that its patient exists.
        is_lost = is_untimed & ((rows.cells("code") != "").to_numpy() | has_any(table, kinds))
        lost = dict(zip(people[is_lost].tolist(), table.frame.index[is_lost].tolist(), strict=True))
        moments = np.nan_to_num(times.values, nan=-np.inf)
        visit_of, patients, when = group_visits(table, people, moments)
        attributes = {name: self.values(rows, name, kind, visit_of, moments) for name, kind in kinds.items()}
        codes, visits = self.codes(rows), [list[tuple[Any, ...]]() for _ in ids]
        for number, run in enumerate(runs_of(np.lexsort((moments, visit_of)), visit_of)):
            visit = {"time": shown[run[-1]], "codes": sorted({codes[row] for row in run} - {""})}
            if given := {name: values[number] for name, values in attributes.items() if values[number] is not None}:
                visit["attributes"] = given
            visits[patients[number]].append((when[number], visit["codes"], str(given), number, visit))
        for person, (id_, own) in enumerate(zip(ids.tolist(), visits, strict=True)):
            *earlier, latest = (entry[-1] for entry in sorted(own))
            # An empty latest visit stays, so that the answer says that the score does not rest on it.
            history = [*(visit for visit in earlier if visit["codes"] or "attributes" in visit), latest][-MAX_HISTORY:]
            yield untimed(id_, lost[person]) if person in lost else {"id": id_, "history": history}

    def values(self, rows: Rows, name: str, kind: str | None, visits: Ints, times: Floats) -> list[Any]:
        """Each visit's. Text where a number should be stays as it is, so that the answer lists it as ignored."""
        words = read_column(rows.table, name, "category") if kind == "category" else None
        column = words or read_column(rows.table, name, kind, rows.styles[name])
        chosen, _ = by_visit(column.values, visits, times, visits.max() + 1)
        if words:
            return [None if math.isnan(row) else (words.categories or [])[int(row)] for row in chosen.tolist()]
        values: list[Any] = [None if math.isnan(number) else number for number in chosen.tolist()]
        is_text = np.isnan(column.values) & has_any(rows.table, [name]) & np.isnan(chosen)[visits]
        for visit, text in zip(visits[is_text].tolist(), rows.cells(name)[is_text].tolist(), strict=True):
            values[visit] = text[:MAX_ID]
        return values

    def codes(self, rows: Rows) -> list[str]:
        """Each carries its own system, since one visit may hold several."""
        spelling = Spelling(self.settings, self.scorer.codebook.systems)

        def carrying(system: str | None, code: str) -> str:
            return (
                f"{spelling.prefix(system)}:{code}" if code and system and not spelling.split_prefix(code)[0] else code
            )

        pairs = list(zip(rows.cells("system").tolist(), rows.cells("code").tolist(), strict=True))
        ids = {pair: carrying(pair[0] or self.settings.system, pair[1]) for pair in set(pairs)}
        return [ids[pair] for pair in pairs]
