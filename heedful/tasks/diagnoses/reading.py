"""Reads a batch of diagnosis requests into cases, and gives a reason for each input that is not used."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from heedful.errors import RequestError
from heedful.explain.cancellation import stop_if_unwanted
from heedful.explain.cases import choose_labels
from heedful.explain.inputs import Inputs, Pointers, flattened
from heedful.features.caching import text_cache
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Bools, Floats, Ints, Objects, Ragged, is_repeat, objects, spans
from heedful.tables.cells import plain_id
from heedful.tables.columns import column_key
from heedful.tasks.diagnoses.cases import VisitCases
from heedful.tasks.diagnoses.histories import Histories, visit_order
from heedful.tasks.diagnoses.meanings import AMBIGUOUS, Meanings
from heedful.tasks.diagnoses.measurements.cases import read_measurements
from heedful.tasks.diagnoses.request import AFTER, MAX_CODES, MAX_DISTINCT_CODES, DiagnosisRequest, Visit, time_of
from heedful.tasks.moments import moments_of

STEMS = objects(["/history", "/recent"])
attribute_key = text_cache(column_key, 1_000)


class TimedVisits(NamedTuple):
    visits: Sequence[Visit] = ()
    order: Sequence[float] = ()  # what sorts them
    dates: Sequence[float] = ()
    are_later: Sequence[bool] = ()  # than the request's `at`


NO_VISITS = TimedVisits()


class Parts(NamedTuple):
    """The usable codes or attributes of all the visits."""

    visits: Ints
    rows: Ints  # of the codes, or of the model's attributes
    pointers: Pointers

    def within(self, places: Ints) -> Parts:
        """Those of the visits that have a place, by that place."""
        kept = (places[self.visits] >= 0).nonzero()[0]
        return Parts(places[self.visits[kept]], self.rows[kept], self.pointers.take(kept))


class VisitReader:
    def __init__(self, requests: Sequence[DiagnosisRequest], meanings: Meanings) -> None:
        self.requests, self.meanings, self.encoder = requests, meanings, meanings.encoder
        self.inputs = Inputs(len(requests))
        lists = list(
            chain.from_iterable(
                self.inputs.each(
                    partial(timed_lists, bool(self.encoder.attributes.gap)), requests, (NO_VISITS, NO_VISITS)
                )
            )
        )
        given, positions = flattened([own.visits for own in lists])
        times, dates = (np.fromiter(chain.from_iterable(own[n] for own in lists), float) for n in (1, 2))
        is_later = np.fromiter(chain.from_iterable(own.are_later for own in lists), bool)
        numbers = positions.owners  # of the lists, which are two for each case
        order = visit_order(numbers, times, lambda tied: (visit_id_of(given[n]) for n in tied))
        pointers = Pointers(numbers // 2, positions.places[order], lambda rows: STEMS[numbers[rows] % 2].tolist())
        in_time = self.inputs.ignore(pointers, {AFTER: is_later[order]})
        self.pointers, order = pointers.take(in_time), order[in_time]
        self.entries: Objects = objects(given)[order]
        self.visits: list[Visit] = self.entries.tolist()
        self.dates = dates[order] if self.encoder.attributes.gap else np.full(len(order), np.nan)

    def cases(self) -> VisitCases:
        inputs, encoder, n_visits = self.inputs, self.encoder, len(self.visits)
        (table, codes), (attributes, numbers) = self.codes(), self.attributes()
        values = np.full((n_visits, len(encoder.attributes.named) + 1), np.nan)
        values[attributes.visits, attributes.rows], values[:, -1] = numbers, self.dates
        used = self.used(Ragged.from_owners(codes.visits, codes.rows, n_visits), values)
        places = np.full(n_visits, -1)
        places[used] = np.arange(len(used))
        pointers, values, codes, attributes = (
            self.pointers.take(used),
            values[used],
            codes.within(places),
            attributes.within(places),
        )
        dated, positions = (~np.isnan(values[:, -1])).nonzero()[0], np.full(values.shape, -1)
        positions[attributes.visits, attributes.rows], positions[dated, -1] = (
            np.arange(len(attributes.rows)),
            np.arange(len(dated)),
        )
        times = pointers.below(dated, "", objects(["time"]).repeat(len(dated)))
        goes_back = np.append(False, (np.diff(values[dated, -1]) < 0) & (np.diff(times.cases) == 0))
        inputs.refuse(times, goes_back, "A visit in `recent` must not be earlier than those in `history`.")
        find = partial(self.meanings.label_rows, inputs)
        return VisitCases(
            inputs,
            choose_labels(self.requests, encoder.labels.array, self.meanings.label_names, find, inputs),
            encoder,
            table,
            Ragged.from_owners(codes.visits, codes.rows, len(used)),
            values,
            positions,
            self.entries[used],
            read_measurements(self.requests, encoder.measures, encoder.settings.values_window, inputs),
            *map(inputs.use, (pointers, codes.pointers, attributes.pointers, times)),
        )

    def used(self, codes: Ragged, values: Floats) -> Ints:
        """The visits that training would use."""
        settings, named, cases = self.encoder.settings, self.encoder.attributes.named, self.pointers.cases
        offsets = np.searchsorted(cases, np.arange(self.inputs.n_cases + 1))
        histories = Histories.of(codes, values, offsets[:-1], offsets[1:], settings)
        is_empty, is_unused = np.ones((2, len(cases)), dtype=bool)
        is_empty[histories.sources] = is_unused[histories.sources[spans(histories.starts, histories.ends)[1]]] = False
        for slot, attribute in enumerate(named):
            is_usable = ~np.isnan(values[:, slot]) & ~attribute.is_out_of_range(values[:, slot]) & ~is_empty
            self.inputs.tally(attribute.name, cases, cases[is_usable])
        if self.encoder.attributes.gap:
            self.inputs.tally("time", cases, cases[~np.isnan(self.dates)])
        empty = "no usable code" + " or attribute" * (settings.uncoded_visits and bool(named))
        return self.inputs.ignore(
            self.pointers, {empty: is_empty, f"beyond the history window of {settings.window}": is_unused}
        )

    def code_lists(self) -> list[Sequence[str]]:
        """Each visit's, and none for a request that has too many."""
        lists: list[Sequence[str]] = [visit.get("codes", ()) for visit in self.visits]
        cases = self.pointers.cases
        totals = np.bincount(cases, np.fromiter(map(len, lists), float, len(lists)))
        for case in (totals > MAX_DISTINCT_CODES).nonzero()[0].tolist():
            own = (cases == case).nonzero()[0]
            spellings = ((code, self.visits[n].get("system")) for n in own for code in lists[n])
            if totals[case] > MAX_CODES or len(set(spellings)) > MAX_DISTINCT_CODES:
                message = f"A request may hold {MAX_CODES:,} codes, of which {MAX_DISTINCT_CODES:,} are different."
                self.inputs.refusals.setdefault(case, RequestError("/history", message))
                lists[own[0] : own[-1] + 1] = [()] * len(own)
        return lists

    def codes(self) -> tuple[list[str], Parts]:
        """The distinct codes, and where they are. Each distinct spelling is read once."""
        texts, positions = flattened(self.code_lists())
        named = [visit.get("system") or "" for visit in self.visits]
        visits, spellings, systems = (
            positions.owners,
            Vocabulary(dict.fromkeys(texts)),
            Vocabulary(dict.fromkeys(named)),
        )
        pairs, kinds = np.unique(
            spellings.rows(texts) * len(systems) + systems.rows(named)[visits], return_inverse=True
        )
        meanings = []
        for spelling, system in zip(
            spellings.array[pairs // max(1, len(systems))], systems.array[pairs % max(1, len(systems))], strict=True
        ):
            stop_if_unwanted()
            meanings.append(self.meanings.of_code(spelling, system or None))
        table = Vocabulary(dict.fromkeys(code for code, _ in meanings if code is not None))
        rows, pointers = (
            table.rows([code for code, _ in meanings])[kinds],
            self.pointers.below(visits, "/codes", positions.places),
        )
        reasons = {
            reason: np.array([other == reason for _, other in meanings])[kinds]
            for code, reason in dict.fromkeys(meanings)
            if code is None
        }
        if AMBIGUOUS in reasons:
            self.inputs.refuse(pointers, reasons[AMBIGUOUS], AMBIGUOUS)
        usable = self.inputs.ignore(pointers, reasons | {"repeated": (repeats := is_repeat(visits, rows))})
        if len(self.encoder.nodes):
            self.tally_codes(pointers.cases[~repeats], pointers.cases[usable], positions.lengths == 0)
        return table.ids, Parts(visits[usable], rows[usable], pointers.take(usable))

    def tally_codes(self, given: Ints, usable: Ints, is_uncoded: Bools) -> None:
        """A visit with attributes alone counts as one missing code, and so does a history with neither."""
        cases = self.pointers.cases
        described = [cases[visit] for visit in is_uncoded.nonzero()[0] if self.visits[visit].get("attributes")]
        given = np.concatenate([given, np.array(described, dtype=np.int64)])
        has_visits, has_any = (np.bincount(own, minlength=self.inputs.n_cases) > 0 for own in (cases, given))
        self.inputs.tally("code", np.concatenate([given, (has_visits & ~has_any).nonzero()[0]]), usable)

    def attributes(self) -> tuple[Parts, Floats]:
        known, found, faults = self.encoder.attributes, list[tuple[int, int, str, float]](), []
        for visit in [n for n, visit in enumerate(self.visits) if "attributes" in visit]:
            if given := self.visits[visit]["attributes"]:
                stop_if_unwanted()
                slots = set()
                for name, text in given.items():
                    if (slot := known.places.get(attribute_key(name))) is None or slot in slots:
                        faults.append((visit, name, "not an attribute of this model" if slot is None else "repeated"))
                    elif isinstance(value := known.named[slot].read(text), str):
                        faults.append((visit, name, value))
                    else:
                        slots.add(slot)
                        found.append((visit, slot, name, value))
        if faults:
            visits, names, reasons = map(objects, zip(*faults, strict=True))
            pointers = self.pointers.below(visits.astype(np.int64), "/attributes", names)
            self.inputs.ignore(pointers, {reason: reasons == reason for reason in dict.fromkeys(reasons)})
        visits, rows, names, values = (objects(entry[n] for entry in found) for n in range(4))
        owners = visits.astype(np.int64)
        return Parts(owners, rows.astype(np.int64), self.pointers.below(owners, "/attributes", names)), values.astype(
            float
        )


def visit_id_of(visit: Visit) -> str:
    return "" if visit.get("visit_id") is None else plain_id(str(visit["visit_id"]))


def timed_lists(wants_dates: bool, request: DiagnosisRequest) -> tuple[TimedVisits, TimedVisits]:
    if request.measurements is None and "history" not in request.model_fields_set:
        raise RequestError("/history", "Field required.")
    return timed(request, "history", wants_dates), timed(request, "recent", wants_dates)


def timed(request: DiagnosisRequest, field: str, wants_dates: bool) -> TimedVisits:
    """A time may be deleted, to check its effect. The visits must then be in order already."""
    if not (visits := getattr(request, field)):
        return NO_VISITS
    times: list[Any] = [visit.get("time") for visit in visits]
    places, undated = [place for place, time in enumerate(times) if time is not None], [np.nan] * len(visits)
    if not places:
        return TimedVisits(visits, range(len(visits)), undated, [False] * len(visits))
    moments, are_dates = moments_of(field, [times[place] for place in places], places.__getitem__, wants_dates)
    order, at = moments, time_of(request, wants_dates, are_dates)
    if len(places) < len(visits):
        if list(moments) != sorted(moments):
            message = "Give a time for every visit, or give the visits oldest first."
            raise RequestError(f"/{field}/{times.index(None)}/time", message)
        known = dict(zip(places, moments, strict=True))
        order = range(len(visits))
        moments = [known.get(place, np.nan) for place in order]
    return TimedVisits(visits, order, moments if are_dates else undated, [moment > at for moment in moments])
