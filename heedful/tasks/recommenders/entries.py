"""The histories and candidates of a batch of requests, as columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heedful.errors import RequestError
from heedful.explain.inputs import Inputs, Pointers, flattened, members_of
from heedful.features.timeline import chronological, item_histories, window_starts
from heedful.ragged import Bools, Floats, Ints, Objects, Ragged, is_repeat, objects
from heedful.tables.cells import plain_id
from heedful.tasks.moments import moments_of
from heedful.tasks.recommenders.log import tie_key
from heedful.tasks.recommenders.request import UserRequest
from heedful.tasks.recommenders.store import UserStore

FIELDS = ("stored/history", "history", "recent")
STEMS = objects(f"/{field}" for field in FIELDS)
Details = dict[int, dict[str, Any]]  # the entries that are more than an id, by position


@dataclass(frozen=True)
class Entries:
    """Items, case after case."""

    pointers: Pointers
    items: Ints  # rows of the store's items, and of others after them
    ids: Objects  # as they were spelt
    details: Objects  # the entry where it is more than an id, and otherwise None
    is_detailed: Bools
    stored: Ints  # its position among the stored histories, or -1 if it was sent

    def __len__(self) -> int:
        return len(self.items)

    @property
    def cases(self) -> Ints:
        return self.pointers.cases

    def take(self, rows: Ints) -> Entries:
        columns = (self.items[rows], self.ids[rows], self.details[rows], self.is_detailed[rows], self.stored[rows])
        return Entries(self.pointers.take(rows), *columns)

    def detailed(self) -> list[tuple[int, int, str, dict[str, Any]]]:
        """The position, case, pointer and content of each entry that is more than an id."""
        rows = self.is_detailed.nonzero()[0]
        if not len(rows):
            return []
        return list(
            zip(rows.tolist(), self.cases[rows].tolist(), self.pointers.written(rows), self.details[rows], strict=True)
        )


class EntryReader:
    def __init__(self, requests: Sequence[UserRequest], store: UserStore, window: int) -> None:
        self.requests, self.store, self.window, self.inputs = requests, store, window, Inputs(len(requests))
        self.unknown_items: dict[str, int] = {}
        self.users = store.users.rows([request.user_id for request in requests])
        # The user whose stored history a case has, or -1.
        self.stored_users = np.where([request.history is None for request in requests], self.users, -1)
        named = [case for case, request in enumerate(requests) if request.user_id is not None]
        for case in (case for case in named if self.users[case] < 0):
            self.inputs.ignore_one(case, "/user_id", "not a user that this model knows")
        by_id_alone = np.array(
            [n for n in named if requests[n].history is None and not requests[n].recent], dtype=np.int64
        )
        self.inputs.tally("user_id", by_id_alone, by_id_alone[self.users[by_id_alone] >= 0])

    def history(self) -> Entries:
        """The given history or else the newest stored items, and then the recent entries, oldest first."""
        store, users = self.store, self.stored_users
        ends = store.histories.offsets[users + 1]
        stored = Ragged.from_ranges(
            window_starts(store.histories.offsets[users] * (users >= 0), ends, self.window), ends
        )
        members, sent = flattened([own for request in self.requests for own in (request.history or (), request.recent)])
        ids, details = ids_and_details(members)
        stored_items, owners = store.histories.values[stored.values], sent.owners
        lists = np.concatenate([3 * stored.owners, 3 * (owners // 2) + 1 + owners % 2])  # three for each case
        places = np.concatenate([stored.places, sent.places])
        entries = Entries(
            Pointers(lists // 3, places, lambda rows: STEMS[lists[rows] % 3].tolist()),
            np.concatenate([stored_items, store.item_rows(ids, self.unknown_items)]),
            np.concatenate([store.items.array[stored_items], objects(ids)]),
            *as_columns(details, len(lists), len(stored_items)),
            np.concatenate([stored.values, np.full(len(ids), -1)]),
        )

        def tie_keys(rows: Ints) -> list[NDArray]:
            user_ids = [plain_id(self.requests[case].user_id or "") for case in entries.cases[rows].tolist()]
            return [] if store.is_old else [tie_key(user_ids, list(map(plain_id, entries.ids[rows])))]

        times = np.concatenate([stored.places, self.times_of(details, sent)], dtype=float)
        return entries.take(chronological(lists, times, tie_keys))

    def times_of(self, details: Details, lists: Ragged) -> Floats:
        """The entries of a list without times are in order already."""
        times, owners = lists.places.astype(float), lists.owners
        wants_dates = bool(self.store.period and self.store.period.times_are_dates)
        timed = [position for position, entry in details.items() if entry.get("time") is not None]
        for number, positions in groupby(timed, owners.tolist().__getitem__) if timed else ():
            (start, end), own, field = (
                lists.offsets[number : number + 2].tolist(),
                list(positions),
                FIELDS[1 + number % 2],
            )
            try:
                if len(own) < end - start:
                    first = min(set(range(start, end)).difference(own)) - start
                    raise RequestError(f"/{field}/{first}/time", "Give a time for every entry or for none.")
                times[start:end] = moments_of(field, [details[n]["time"] for n in own], str, wants_dates)[0]
            except RequestError as error:
                self.inputs.refusals.setdefault(number // 2, error.with_traceback(None))
        return times

    def used(self, history: Entries, is_known: Bools, otherwise: str = "", repeats: bool = False) -> Ints:
        """The positions of the known entries that training would use. The others are listed as ignored."""
        known = Ragged.from_owners(history.cases[is_known], is_known.nonzero()[0], len(self.requests))
        starts, ends = known.offsets[:-1], known.offsets[1:]
        is_old, is_unused = np.zeros(len(history), dtype=bool), np.ones(len(history), dtype=bool)
        is_old[known.values[Ragged.from_ranges(starts, window_starts(starts, ends, self.window)).values]] = True
        is_unused[
            known.values[item_histories(history.items[known.values], starts, ends, self.window, repeats).values]
        ] = False
        reasons = {
            otherwise: ~is_known,
            f"beyond the history window of {self.window}": is_old,
            "repeated later": is_unused,
        }
        return self.inputs.ignore(history.pointers, reasons)

    def candidates(self) -> Entries:
        """Less those that are excluded."""
        members, pointers = members_of("candidates", [request.candidates or () for request in self.requests])
        ids, details = ids_and_details(members)
        items = self.store.item_rows(ids, self.unknown_items)
        entries = Entries(pointers, items, objects(ids), *as_columns(details, len(ids)), np.full(len(ids), -1))
        if not any(excludes := [request.exclude for request in self.requests]):
            return entries
        unwanted, lists = flattened(excludes)
        excluded = lists.mapped(self.store.item_rows(unwanted, self.unknown_items))
        return entries.take((~excluded.holds(entries.cases, items)).nonzero()[0])

    def repeated(self, candidates: Entries, is_usable: Bools | bool = True) -> Bools:
        return is_repeat(candidates.cases, np.where(is_usable, candidates.items, -1))

    def tally_items(self, entries: Entries, is_known: Bools) -> None:
        was_sent = entries.stored < 0
        self.inputs.tally("item_id", entries.cases[was_sent], entries.cases[was_sent & is_known])


def ids_and_details(members: list[Any]) -> tuple[list[str], Details]:
    has_details = dict in set(map(type, members))
    details = (
        {position: member for position, member in enumerate(members) if type(member) is dict} if has_details else {}
    )
    for position, member in details.items():
        members[position] = member["item_id"]
    return members, details


def as_columns(details: Details, length: int, first: int = 0) -> tuple[Objects, Bools]:
    column, is_detailed = np.empty(length, dtype=object), np.zeros(length, dtype=bool)
    if details:
        positions = first + np.fromiter(details, np.int64)
        column[positions], is_detailed[positions] = objects(details.values()), True
    return column, is_detailed
