"""A batch of recommendation requests: each one's history and attributes, and the items that it chooses among."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from heedful.errors import RequestError
from heedful.explain.cases import Cases, Choices, Targets, choose_labels
from heedful.explain.inputs import InputGroup, Pointers, escaped
from heedful.ragged import Bools, Floats, Ints, Ragged, objects
from heedful.tables.cells import plain_id
from heedful.tables.columns import column_key
from heedful.tasks.recommendations.filters import Filters, Restriction
from heedful.tasks.recommendations.request import RecommendationRequest
from heedful.tasks.recommendations.user_attributes import UserAttributes
from heedful.tasks.recommenders.entries import Entries, EntryReader, ids_and_details
from heedful.tasks.recommenders.feedback import Feedback
from heedful.tasks.recommenders.log import WEIGHT

DESCRIBING = ("title", "tags", "vectors")
UNKNOWN = "not in the catalogue"


class NewItem(NamedTuple):
    """One that the catalogue lacks, as a request describes it."""

    case: int
    pointer: str
    entry: dict[str, Any]


class Valued(NamedTuple):
    """Inputs that each stand for a row of something."""

    group: InputGroup
    rows: Ints


@dataclass(frozen=True)
class RecommendationCases(Cases):
    """An item is a row of the catalogue's, or of `new_items` after them."""

    users: Ints  # -1 for a new one
    history: InputGroup
    items: Ints  # for each input of the history
    weights: Floats
    attributes: Valued
    similar_to: Valued
    new_items: list[NewItem]
    diversity: Floats


class RecommendationReader(EntryReader):
    def __init__(
        self,
        requests: Sequence[RecommendationRequest],
        filters: Filters,
        attributes: UserAttributes,
        feedback: Feedback,
        window: int,
    ) -> None:
        super().__init__(requests, filters.store, window)
        self.asked, self.filters, self.attributes, self.feedback = requests, filters, attributes, feedback
        self.n_items, self.new_items = len(self.store.items), list[NewItem]()
        self.new_rows: dict[tuple[int, str], int] = {}

    def cases(self) -> RecommendationCases:
        inputs, history, similar_to = self.inputs, self.history(), self.similar_to()
        weights = self.weights_of(history)
        history, weights = (
            history.take(
                counted := inputs.ignore(history.pointers, {"a kind of event that has no weight": weights == 0})
            ),
            weights[counted],
        )
        details = {position: entry for position, _, _, entry in history.detailed()}
        rows = self.with_new(history.items, history.ids, details, history.pointers)
        self.tally_items(history, rows >= 0)
        seen, disliked = self.seen_and_disliked(history, weights)
        used = self.used(history, rows >= 0, UNKNOWN, self.feedback.repeats)
        reasons = {
            "disliked, so it is only left out of the results": disliked.holds(history.cases[used], history.items[used])
            | (weights[used] < 0),
            "only left out of the results, since `similar_to` is given": np.diff(similar_to.group.offsets)[
                history.cases[used]
            ]
            > 0,
        }
        used = used[inputs.ignore(history.pointers.take(used), reasons)]
        likened = Ragged(similar_to.rows, similar_to.group.offsets)
        return RecommendationCases(
            inputs,
            self.choices([seen, disliked, likened]),
            self.users,
            inputs.use(history.pointers.take(used)),
            rows[used],
            weights[used],
            self.attributes_of(),
            similar_to,
            self.new_items,
            np.array([request.diversity for request in self.asked]),
        )

    def weights_of(self, history: Entries) -> Floats:
        feedback, weights, ratings = self.feedback, np.ones(len(history)), np.full(len(history), np.nan)
        is_stored = history.stored >= 0
        weights[is_stored] = self.store.weights[history.stored[is_stored]]
        for position, case, pointer, entry in history.detailed():
            weights[position] = entry.get(WEIGHT) or feedback.weight_of(entry.get("event"))
            ratings[position] = np.nan if entry.get("rating") is None else entry["rating"]
            for field, is_used in (
                ("event", feedback.kinds or weights[position] < 0),
                ("rating", feedback.liked_from is not None),
            ):
                if entry.get(field) is not None and not is_used:
                    self.inputs.ignore_one(case, f"{pointer}/{field}", f"this model was trained without `{field}`")
        return feedback.rated(weights, ratings)

    def seen_and_disliked(self, history: Entries, weights: Floats) -> tuple[Ragged, Ragged]:
        """However old. Only a request that leaves them out has seen items."""
        (stored, stored_weights), was_sent = self.store.events_of(self.stored_users), history.stored < 0
        sent = Ragged.from_owners(history.cases[was_sent], len(stored.values) + np.arange(was_sent.sum()), len(stored))
        order = Ragged(np.arange(len(stored.values)), stored.offsets).followed_by(sent)
        every = order.mapped(np.concatenate([stored.values, history.items[was_sent]]))
        disliked = self.feedback.disliked(every, np.concatenate([stored_weights, weights[was_sent]])[order.values])
        includes = np.array([self.feedback.repeats if r.include_seen is None else r.include_seen for r in self.asked])
        return every.where(~includes[every.owners]) if includes.any() else every, disliked

    def with_new(self, rows: Ints, ids: Any, details: dict[int, dict[str, Any]], pointers: Pointers) -> Ints:
        """An unknown item that its request describes gets a row after the catalogue's, and any other -1."""
        rows = np.where(rows < self.n_items, rows, -1)
        described = [n for n, entry in details.items() if any(entry.get(field) is not None for field in DESCRIBING)]
        for n, pointer in zip(described, pointers.written(np.array(described, dtype=np.int64)), strict=True):
            if rows[n] < 0 and (key := (int(pointers.cases[n]), plain_id(ids[n]))) not in self.new_rows:
                self.new_rows[key] = self.n_items + len(self.new_items)
                self.new_items.append(NewItem(key[0], pointer, details[n]))
            else:
                for field in (field for field in DESCRIBING if details[n].get(field) is not None):
                    self.inputs.ignore_one(int(pointers.cases[n]), f"{pointer}/{field}", "the item is known already")
        for n in (rows < 0).nonzero()[0].tolist() if self.new_rows else ():
            rows[n] = self.new_rows.get((int(pointers.cases[n]), plain_id(ids[n])), -1)
        return rows

    def choices(self, left_out: list[Ragged]) -> Choices:
        store, inputs, restrictions = self.store, self.inputs, self.restrictions()

        def find(members: list[Any], pointers: Pointers) -> Ints:
            ids, details = ids_and_details(members)
            return self.with_new(store.items.rows(ids), ids, details, pointers)

        def barred(cases: Ints, rows: Ints) -> dict[str, Bools]:
            """Candidates are scored as they are given, unless the request has a `filter` or an `at`."""
            is_barred = np.zeros(len(rows), dtype=bool)
            for case, request in enumerate(self.asked):
                if (
                    request.candidates
                    and (request.filter is not None or request.at is not None)
                    and (mask := restrictions[case].barred)
                ):
                    own = slice(*cases.searchsorted([case, case + 1]))
                    is_barred[own] = np.where(
                        rows[own] < self.n_items, mask()[rows[own] % self.n_items], bool(request.filter)
                    )
            return {"not available, or left out by the filter": is_barred}

        choices = choose_labels(self.asked, store.items.array, store.titles, find, inputs, barred)
        asked = np.arange(inputs.n_cases).repeat([len(request.candidates or ()) for request in self.asked])
        inputs.tally("item_id", asked, choices.candidates.rows.owners)
        owners, items = (
            np.concatenate([getattr(own, part) for own in (choices.excluded, *left_out)])
            for part in ("owners", "values")
        )
        excluded, candidates = (
            Ragged.from_pairs(owners, np.where(items < self.n_items, items, -1), inputs.n_cases),
            choices.candidates,
        )
        if entries := [item.entry for item in self.new_items]:
            ids, titles = (
                objects(e["item_id"] for e in entries),
                objects(e.get("title") or e["item_id"] for e in entries),
            )
            candidates = Targets(
                candidates.rows, np.append(candidates.labels, ids), np.append(candidates.names, titles)
            )
        return replace(choices, candidates=candidates, excluded=excluded, barred=[own.barred for own in restrictions])

    def restrictions(self) -> list[Restriction]:
        """Requests that ask alike share one."""
        made: dict[str, Restriction] = {}

        def of(request: RecommendationRequest) -> Restriction:
            key = "" if request.filter is None and request.at is None else repr((request.filter, request.at))
            return made.get(key) or made.setdefault(key, self.filters.restriction(request.filter, request.at))

        restrictions = self.inputs.each(of, self.asked, Restriction(None, []))
        for case, own in enumerate(restrictions):
            for pointer in own.unmatched:
                self.inputs.ignore_one(case, pointer, "no item has this value")
        return restrictions

    def similar_to(self) -> Valued:
        found: list[tuple[int, str, Any, int]] = []
        for case, request in enumerate(self.asked):
            if (given := request.similar_to) is None:
                continue
            stem, named = (
                ("", [("similar_to", given)]) if isinstance(given, str) else ("/similar_to", list(enumerate(given)))
            )
            own: dict[int, Any] = {}
            for step, id_ in named:
                if (row := self.store.items.row(id_)) < 0 or own.setdefault(row, step) != step:
                    self.inputs.ignore_one(case, f"{stem}/{step}", UNKNOWN if row < 0 else "repeated")
            if not own:
                self.inputs.refusals.setdefault(case, RequestError("/similar_to", "The catalogue has no such item."))
            found += [(case, stem, step, row) for row, step in own.items()]
        return self.valued(found)

    def attributes_of(self) -> Valued:
        attributes, found = self.attributes, list[tuple[int, str, Any, int]]()
        for case, (request, user) in enumerate(zip(self.asked, self.users.tolist(), strict=True)):
            if request.attributes is None:
                if user >= 0 and attributes.listed and request.similar_to is None:
                    rows = attributes.rows[user].tolist()
                    found += [(case, "/stored/attributes", attributes.listed[row][0], row) for row in rows]
                continue
            taken = set[str]()
            for name, value in request.attributes.items():
                if value is None:
                    continue
                if (column := column_key(name)) not in attributes.columns:
                    problem = "not an attribute that this model knows"
                elif (row := attributes.row_of(column, value)) < 0:
                    problem = "not a value that this model knows"
                elif column in taken or request.similar_to is not None:
                    problem = "repeated" if column in taken else "not used, since `similar_to` is given"
                else:
                    taken.add(column)
                    found.append((case, "/attributes", name, row))
                    continue
                self.inputs.ignore_one(case, f"/attributes/{escaped(name)}", problem)
        return self.valued(found)

    def valued(self, found: list[tuple[int, str, Any, int]]) -> Valued:
        """From each input's case, stem, step and row."""
        cases, stems, steps, rows = (objects(entry[n] for entry in found) for n in range(4))
        return Valued(
            self.inputs.use(Pointers(cases.astype(np.int64), steps, stems.__getitem__)), rows.astype(np.int64)
        )
