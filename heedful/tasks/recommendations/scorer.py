"""Reads a request for recommendations, and scores the catalogue under masks over its past items."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from heedful.bundle import Contents
from heedful.explain.bare import BareScores, Fields, regular
from heedful.explain.messages import DEFAULT_K
from heedful.explain.nodes import Node, node, settled
from heedful.explain.scorer import Inputs, Reading, Scorer, Trial, choose_labels
from heedful.models.acf import Acf, Entries, Items
from heedful.ragged import Bools, Floats, Ints, Ragged, offsets_of, padded_spans
from heedful.ranking import best_first
from heedful.tasks.history import ItemEntry, bare_history, history_of, is_known_item, latest_of_each, within_window
from heedful.tasks.recommendations.catalogue import Catalogue
from heedful.tasks.recommendations.request import RecommendationRequest
from heedful.tasks.recommendations.settings import AcfSettings
from heedful.tasks.task import to_device, with_weights

ITEMS_A_PASS = 16_384
TRIALS_A_PASS = 32


@dataclass(frozen=True)
class Past:
    user: int  # the row after the last stands for any new user
    items: Ints
    read: list[Any] = field(default_factory=list)  # what the network made of them, kept for the evidence and effects


class RecommendationScorer(Scorer[RecommendationRequest, Past]):
    request_type = RecommendationRequest
    BARE_FIELDS = frozenset({"user_id", "history", "recent"})

    def __init__(self, contents: Contents, settings: AcfSettings, device: torch.device) -> None:
        self.settings, self.device, self.catalogue = settings, device, Catalogue.load(contents)
        self.items, self.users = self.catalogue.items, contents.ids("users")
        self.thumbnails = dict(self.catalogue.thumbnails.to_numpy().tolist())
        self.stored = contents.ragged("histories")
        self.network = with_weights(Acf(settings, self.catalogue.sizes(len(self.users))), contents, device)
        passes = np.array_split(np.arange(len(self.items)), 1 + len(self.items) // ITEMS_A_PASS)
        parts = [
            self.network.candidates(to_device(self.catalogue.tensors(rows, pooled=True), device)) for rows in passes
        ]
        vectors, self.biases = (torch.cat(column) for column in zip(*parts, strict=True))
        self.columns = vectors.T.contiguous()  # one profile is multiplied faster by this layout
        self.every_item = np.arange(len(self.items))

    def read(self, request: RecommendationRequest) -> Reading[Past]:
        inputs, user = Inputs(), self.users.row(request.user_id)
        known = []
        for pointer, entry in history_of(request, self.users, self._stored_window, inputs):
            if is_known_item(pointer, entry.item_id in self.items, "not in the catalogue", inputs):
                known.append((pointer, entry))
        used = latest_of_each(within_window(known, self.settings.window, inputs), inputs)
        for pointer, _ in used:
            inputs.use(pointer)
        past = Past(user if user >= 0 else len(self.users), self.items.rows(entry.item_id for _, entry in used))
        if request.candidates is not None:
            inputs.tally("item_id", len(request.candidates), len(self.items.known_rows(request.candidates)))
            chosen = choose_labels(
                len(self.items), lambda _, id_: self.items.row(id_), request.candidates, request.exclude, inputs
            )
            return Reading(inputs, *chosen, past)
        left_out = self.items.known_rows([*(entry.item_id for _, entry in known), *request.exclude])
        left_out += self.stored[user].tolist() if request.history is None and user >= 0 else []
        return Reading(inputs, self.every_item, DEFAULT_K, past, left_out)

    def stored_rows(self, user_id: str) -> list[int]:
        return self.stored[self.users.row(user_id)].tolist() if user_id in self.users else []

    def _stored_window(self, user: int) -> list[ItemEntry]:
        return [ItemEntry(item_id=self.items[row]) for row in self.stored[user][-self.settings.window :]]

    def _read_pasts(self, users: Ints, pasts: Ragged) -> tuple[Tensor, Items, Entries]:
        """Each past item is read once, however many masks it is under. Padding points at the first."""
        values, owners = (pasts.values, pasts.owners) if len(pasts.values) else (np.zeros(1, dtype=np.int64),) * 2
        u = self.network.user_vectors(torch.from_numpy(users).to(self.device))
        items = to_device(self.catalogue.tensors(values), self.device)
        return u, items, self.network.entries(u[torch.from_numpy(owners)], items)

    def _profiles(self, u: Tensor, entries: Entries, history: Ints, mask: Bools) -> tuple[Tensor, Tensor]:
        return self.network.profiles(
            u, entries, *(torch.from_numpy(array).to(self.device) for array in (history, mask))
        )

    def _run(self, trials: Sequence[Trial[Past]]) -> tuple[Tensor, Tensor, Items, Entries]:
        """A profile and its attention for every mask of every trial."""
        pasts, counts = [trial.reading.content for trial in trials], [len(trial.keep) for trial in trials]
        offsets, owners = offsets_of([len(past.items) for past in pasts]), np.arange(len(trials)).repeat(counts)
        history, mask = padded_spans(offsets[owners], offsets[owners + 1])
        for trial, first in zip(trials, offsets_of(counts), strict=False):
            mask[first : first + len(trial.keep), : trial.keep.shape[1]] = trial.keep
        items = Ragged(np.concatenate([past.items for past in pasts]), offsets)
        read = pasts[0].read if len(pasts) == 1 else []
        if not read:
            read += self._read_pasts(np.array([past.user for past in pasts]), items)
        u, parts, entries = read
        return *self._profiles(u[torch.from_numpy(owners)], entries, history, mask), parts, entries

    def against_catalogue(self, profiles: Tensor) -> Floats:
        return torch.addmm(self.biases, profiles, self.columns).cpu().numpy()

    def score(self, trials: Sequence[Trial[Past]]) -> list[Floats]:
        scores = []
        for start in range(0, len(trials), TRIALS_A_PASS):
            some = trials[start : start + TRIALS_A_PASS]
            profiles, bounds = self._run(some)[0], offsets_of([len(trial.keep) for trial in some]).tolist()
            whole = self.against_catalogue(profiles) if any(t.labels is self.every_item for t in some) else None
            for trial, first, last in zip(some, bounds, bounds[1:], strict=False):
                if whole is not None and trial.labels is self.every_item:
                    scores.append(whole[first:last])
                else:
                    labels = torch.from_numpy(trial.labels)
                    scores.append(
                        torch.addmm(self.biases[labels], profiles[first:last], self.columns[:, labels]).cpu().numpy()
                    )
        return scores

    def score_bare(self, requests: Sequence[Fields]) -> BareScores | None:
        if not (found := regular(requests, self._read_bare)):
            return None
        users, histories, seen = zip(*found.values(), strict=True)
        pasts, left_out = Ragged.from_lists(histories), Ragged.from_lists(seen)
        u, _, entries = self._read_pasts(np.array(users) % (len(self.users) + 1), pasts)
        scores = self.against_catalogue(
            self._profiles(u, entries, *padded_spans(pasts.offsets[:-1], pasts.offsets[1:]))[0]
        )
        scores[left_out.owners, left_out.values] = -np.inf
        return BareScores(list(found), scores, None, self.items.ids, self.catalogue.titles)

    def _read_bare(self, request: Fields) -> tuple[int, list[int], list[int]]:
        user, rows = bare_history(request, self.users, self.stored, self.items, self.settings.window)
        return user, rows, rows if user < 0 or "history" in request else rows + self.stored[user].tolist()

    def evidence(self, trial: Trial[Past]) -> list[list[Node]]:
        _, attention, items, entries = self._run([trial])
        past, pointers = trial.reading.content.items.tolist(), trial.reading.inputs.pointers
        weights: list[list[float]] = [[] for _ in range(len(past) + 1)]
        for owner, weight in zip(items.owners.tolist(), entries.component_attention.tolist(), strict=True):
            weights[owner].append(weight)
        tree = [
            node(
                "item",
                input=pointers[n],
                id=self.items[item],
                name=self.catalogue.titles[item],
                attention=alpha,
                parts=settled(self.catalogue.components_of(item, weights[n])),
            )
            for n, (item, alpha, is_kept) in enumerate(
                zip(past, attention[0].tolist(), trial.keep[0].tolist(), strict=False)
            )
            if is_kept
        ]
        return [tree] * len(trial.labels)

    def label(self, reading: Reading[Past], row: int) -> tuple[str, str | None]:
        return self.items[row], self.catalogue.titles[row]

    def example(self) -> dict[str, Any]:
        counts = np.bincount(self.stored.values, minlength=len(self.items))
        return {"history": [self.items[row] for row in best_first(counts, min(5, len(counts) // 2))]}

    def directory(self) -> dict[str, str]:
        return dict(zip(self.items, self.catalogue.titles, strict=True))

    def pictures(self, ids: Iterable[str]) -> dict[str, bytes]:
        return {item: self.thumbnails[item] for item in ids if item in self.thumbnails}
