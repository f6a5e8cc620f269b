"""One request for each patient of a `visits` table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from heedful.explain.messages import MAX_HISTORY
from heedful.features.icd import system_prefix
from heedful.features.table import TableSpec
from heedful.tasks.diagnoses.codebook import split_prefix
from heedful.tasks.diagnoses.coding import check_codes_are_text
from heedful.tasks.diagnoses.cohort import VISITS
from heedful.tasks.diagnoses.settings import DiagnosisSettings
from heedful.tasks.tabular import Rows, Tabulator, runs_of


class DiagnosisTabulator(Tabulator):
    PERSON = "patient_id"

    @staticmethod
    def spec(settings: DiagnosisSettings) -> TableSpec:
        return VISITS

    def requests(self, rows: Rows) -> Iterator[dict[str, Any]]:
        check_codes_are_text(rows.table, self.scorer.codebook.systems)
        (people, ids), (times, shown), codes = (
            rows.table.distinct(self.PERSON),
            rows.times(self.settings.dates),
            self.codes(rows),
        )
        named = rows.cells("visit_id")
        keys = np.where(named != "", pd.factorize(named)[0], -1 - pd.factorize(times.values)[0])
        visits: list[list[tuple[float, list[str], Any]]] = [[] for _ in ids]
        whose, moments = people.tolist(), times.values.tolist()
        for run in runs_of(np.lexsort((times.values, keys, people)), people, keys):
            visits[whose[run[0]]].append((moments[run[-1]], sorted({codes[row] for row in run}), shown[run[-1]]))
        for id_, own in zip(ids.tolist(), visits, strict=True):
            own.sort(key=lambda visit: visit[:2])
            yield {"id": id_, "history": [{"time": time, "codes": codes} for _, codes, time in own[-MAX_HISTORY:]]}

    def codes(self, rows: Rows) -> list[str]:
        """Each carries its own system, since one visit may hold several."""
        pairs = list(zip(rows.cells("system").tolist(), rows.table["code"].tolist(), strict=True))
        carrying = {pair: self.carrying(pair[0] or self.settings.system, pair[1]) for pair in set(pairs)}
        return [carrying[pair] for pair in pairs]

    def carrying(self, system: str | None, code: str) -> str:
        is_bare = system and not split_prefix(code, self.scorer.codebook.systems)[0]
        return f"{system_prefix(str(system))}:{code}" if is_bare else code
