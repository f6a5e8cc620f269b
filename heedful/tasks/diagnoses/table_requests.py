"""One request for each patient, visit or stay of the tables that are to be scored."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from heedful.errors import UserError
from heedful.explain.messages import MAX_HISTORY, RawRequest
from heedful.features.timeline import search_by_person
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Bools, Floats, Ints, Ragged, offsets_of
from heedful.tables.limits import MAX_ID
from heedful.tables.times import Times, written
from heedful.tasks.diagnoses.attribute_columns import by_visit, read_column
from heedful.tasks.diagnoses.cohort import Visits
from heedful.tasks.diagnoses.encoder import Encoder
from heedful.tasks.diagnoses.measurements.measures import cutoffs_of
from heedful.tasks.diagnoses.measurements.table import Measurements, are_chosen
from heedful.tasks.diagnoses.request import DiagnosisRequest
from heedful.tasks.diagnoses.spelling import Spelling
from heedful.tasks.diagnoses.stays import episodes_of, prediction_times, visits_before
from heedful.tasks.diagnoses.system_checks import check_codes_are_text
from heedful.tasks.diagnoses.visit_rows import group_visits, has_any, in_visit_with, is_coded
from heedful.tasks.rows import Rows, untimed


class Ask(NamedTuple):
    """One request of a person."""

    end: int  # of its visits
    known_by: float
    details: dict[str, Any]


class TableRequests:
    """Nothing is left out but what came too late or lies far back, so that answers list what is not used."""

    def __init__(self, rows: Rows, encoder: Encoder) -> None:
        self.encoder, self.lost = encoder, dict[int, int]()
        tables = {"visits" if encoder.settings.visits else "measurements": rows, **rows.others}
        self.ids = Vocabulary(pd.concat([own.table["patient_id"] for own in tables.values()]).unique().tolist())
        empty = replace(rows, table=rows.table.where(np.zeros(len(rows.table), dtype=bool)))
        self.read_visits(tables.get("visits", empty))
        self.measurements = (
            self.read_measurements(tables["measurements"]) if "measurements" in tables else Measurements.none()
        )
        self.stays = tables.get("stays")

    def timed(self, rows: Rows, column: str, matters: Bools) -> tuple[Ints, Times]:
        """Each row's person and time. A person is refused if a row that matters has none."""
        people, times = self.ids.rows(rows.table["patient_id"]), rows.times(column)
        is_lost = np.isnan(times.values) & matters
        self.lost = (
            dict(zip(people[is_lost].tolist(), rows.table.frame.index[is_lost].tolist(), strict=True)) | self.lost
        )
        return people, times

    def read_visits(self, rows: Rows) -> None:
        check_codes_are_text(rows.table, systems := self.encoder.codebook.systems)
        kinds = rows.settings.attribute_kinds
        # A row with no content only says that its patient or its visit exists.
        has_content = is_coded(rows.table) | has_any(rows.table, kinds)
        people, times = self.timed(rows, "time", has_content)
        moments = np.nan_to_num(times.values, nan=-np.inf)
        is_kept = has_content | ~in_visit_with(rows.table, moments, has_content)
        rows, people, moments = replace(rows, table=rows.table.where(is_kept)), people[is_kept], moments[is_kept]
        visit_of, patients, when = group_visits(rows.table, people, moments)
        columns, unreadable = {}, []
        for name, kind in kinds.items():
            column = read_column(rows.table, name, kind, rows.styles[name])
            columns[name] = replace(column, values=by_visit(column.values, visit_of, moments, len(patients))[0])
            is_text = np.isnan(column.values) & has_any(rows.table, [name]) & np.isnan(columns[name].values)[visit_of]
            texts = rows.cells(name)[is_text]
            unreadable += [(visit, name, text) for visit, text in zip(visit_of[is_text], texts, strict=True)]
        codes, code_rows = Vocabulary.with_rows(codes_with_systems(rows, systems))
        self.visits = Visits(
            codes, Ragged.from_pairs(visit_of, code_rows, len(patients)), patients, when, times.are_dates, columns
        )
        self.entries, self.firsts = (
            self.visits.entries(0, len(patients)),
            offsets_of(np.bincount(patients, minlength=len(self.ids))),
        )
        for visit, name, text in unreadable:
            self.entries[visit]["attributes"] = (self.entries[visit].get("attributes") or {}) | {name: text[:MAX_ID]}
        self.details = partial(latest_cells, rows, visit_of, moments)

    def read_measurements(self, rows: Rows) -> Measurements:
        table = rows.table
        is_whole = ((table["name"] != "") & (table["value"] != "")).to_numpy() & are_chosen(
            table["name"], rows.settings.measurements
        )
        name_rows, names = table.distinct("name")
        people, times = self.timed(
            rows, "time", is_whole & (self.encoder.measures.slots(names.tolist())[name_rows] >= 0)
        )
        kept = is_whole & ~np.isnan(times.values)
        return Measurements.of(
            table.where(kept), people[kept], times._replace(values=times.values[kept]), rows.styles["value"]
        )

    def asks(self, columns: tuple[str, ...]) -> dict[int, list[Ask]]:
        """Every time at which a person could be scored, oldest first: in each stay, or else at each visit."""
        visits, asks = self.visits, defaultdict(list)
        if self.stays:
            people, admitted = self.timed(self.stays, "admitted", np.ones(len(self.stays.table), dtype=bool))
            if len(people) and not admitted.are_dates:
                raise UserError(f"{self.stays.table.origin}: 'admitted' must hold dates.")
            known = ~np.isnan(admitted.values)
            episodes = episodes_of(people[known], admitted.values[known], self.stays.times("discharged").values[known])
            people, starts, delay = (
                episodes["patient"].to_numpy(),
                episodes["admitted"].to_numpy(),
                self.encoder.settings.after_admission or 0,
            )
            ends, times = visits_before(visits, people, starts), prediction_times(starts, delay)
            details = [{"time": time} if columns else {} for time in written(Times(starts + delay, True))]
        else:
            people, times = visits.patients, visits.times
            ends = search_by_person(people, times, people, times, "right")  # with the visits at the same time
            details = self.details(columns) if columns else [{}] * len(people)
        for person, ask in zip(people.tolist(), map(Ask, ends.tolist(), times.tolist(), details), strict=True):
            asks[person].append(ask)
        return asks

    def each(
        self, columns: tuple[str, ...] = (), per_visit: bool = False
    ) -> Iterator[tuple[RawRequest, dict[str, Any]]]:
        """Each with these cells of its visit's latest row."""
        asks, chosen = self.asks(columns), []
        for person, last in enumerate(self.firsts[1:].tolist()):
            own = asks.get(person) or [Ask(last, np.inf, {})]
            # A patient's score of today also rests on what was measured after their last visit.
            chosen += (
                [(person, ask) for ask in own]
                if per_visit
                else [(person, own[-1] if self.stays else own[-1]._replace(known_by=np.inf))]
            )
        people, times = np.array([person for person, _ in chosen]), np.array([ask.known_by for _, ask in chosen])
        measures, table = self.encoder.measures, self.measurements
        windows = table.windows(
            people,
            cutoffs_of(times),
            measures.is_dated[slots := measures.slots(table.names)],
            self.encoder.settings.values_window,
        )
        # One value of an unknown name is enough for the answer to list it.
        starts = np.where(slots[windows.name_rows] < 0, windows.ends - 1, windows.starts)
        bounds = windows.examples.searchsorted(np.arange(len(chosen) + 1)).tolist()
        for (person, ask), span in zip(chosen, map(slice, bounds, bounds[1:]), strict=True):
            visits = self.entries[max(self.firsts[person], ask.end - MAX_HISTORY) : ask.end]
            # An empty latest visit stays, so that the answer says that the score does not rest on it.
            history = [visit for visit in visits[:-1] if visit["codes"] or "attributes" in visit] + visits[-1:]
            series = (windows.name_rows[span], starts[span], windows.ends[span])
            measured = table.entries(*series) if span.start < span.stop else None
            request = DiagnosisRequest.unchecked(id=self.ids[person], history=history, measurements=measured)
            yield untimed(self.ids[person], self.lost[person]) if person in self.lost else request, ask.details


def latest_cells(rows: Rows, visit_of: Ints, times: Floats, columns: tuple[str, ...]) -> list[dict[str, Any]]:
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
