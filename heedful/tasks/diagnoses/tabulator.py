"""One request for each patient of a `visits` table."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from heedful.explain.messages import MAX_HISTORY
from heedful.features.numbers import check_number_style
from heedful.features.ragged import Floats, Ints
from heedful.features.table import TableSpec
from heedful.tasks.diagnoses.attribute_columns import by_visit, categories_in, numbers_in
from heedful.tasks.diagnoses.coding import check_codes_are_text
from heedful.tasks.diagnoses.cohort import group_visits
from heedful.tasks.diagnoses.layout import VISITS
from heedful.tasks.diagnoses.settings import DiagnosisSettings
from heedful.tasks.tabular import Rows, Tabulator, runs_of


class DiagnosisTabulator(Tabulator):
    PERSON = "patient_id"

    @staticmethod
    def spec(settings: DiagnosisSettings) -> TableSpec:
        return replace(VISITS, extra=tuple(settings.attribute_kinds))

    def requests(self, rows: Rows) -> Iterator[dict[str, Any]]:
        check_codes_are_text(rows.table, self.scorer.codebook.systems)
        (people, ids), (times, shown) = rows.table.distinct(self.PERSON), rows.times(self.settings.dates)
        visit_of, patients, when = group_visits(rows.table, people, times.values)
        attributes = {
            name: self.values(rows, name, kind, visit_of, times.values)
            for name, kind in self.settings.attribute_kinds.items()
        }
        codes, visits = self.codes(rows), [list[tuple[Any, ...]]() for _ in ids]
        for number, run in enumerate(runs_of(np.lexsort((times.values, visit_of)), visit_of)):
            visit = {"time": shown[run[-1]], "codes": sorted({codes[row] for row in run})}
            if given := {name: values[number] for name, values in attributes.items() if values[number] is not None}:
                visit["attributes"] = given
            visits[patients[number]].append((when[number], visit["codes"], str(given), number, visit))
        for id_, own in zip(ids.tolist(), visits, strict=True):
            yield {"id": id_, "history": [entry[-1] for entry in sorted(own)[-MAX_HISTORY:]]}

    def values(self, rows: Rows, name: str, kind: str | None, visits: Ints, times: Floats) -> list[Any]:
        """Each visit's. Text where a number should be stays as it is, so that only its request is refused."""
        places, cells = rows.table.distinct(name)
        column = categories_in(cells)
        meanings = [column.value(n) for n in range(len(cells))]
        if kind == "number":
            check_number_style(rows.styles[name], f"{rows.table.origin}: '{name}'")
            numbers = numbers_in(cells, rows.styles[name]).tolist()
            meanings = [text if math.isnan(number) else number for text, number in zip(meanings, numbers, strict=True)]
        keys, distinct = pd.factorize(np.array(meanings, dtype=object))
        chosen, _ = by_visit(np.where(keys < 0, np.nan, keys)[places], visits, times, visits.max() + 1)
        return [None if math.isnan(key) else distinct[int(key)] for key in chosen.tolist()]

    def codes(self, rows: Rows) -> list[str]:
        """Each carries its own system, since one visit may hold several."""
        pairs = list(zip(rows.cells("system").tolist(), rows.table["code"].tolist(), strict=True))
        carrying = {pair: self.carrying(pair[0] or self.settings.system, pair[1]) for pair in set(pairs)}
        return [carrying[pair] for pair in pairs]

    def carrying(self, system: str | None, code: str) -> str:
        is_bare = system and not self.scorer.codebook.split_prefix(code, self.scorer.codebook.systems)[0]
        return f"{self.scorer.codebook.prefix(system)}:{code}" if is_bare else code
