"""Reads a request for recommendations, and scores the catalogue under masks over its past items."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from heedful.bundle import Contents
from heedful.explain.messages import Evidence
from heedful.explain.predictor import best_first
from heedful.explain.scorer import Inputs, Reading, Scorer, Trial, choose_labels
from heedful.features.ragged import Floats, Ints, Ragged, offsets_of, padded_spans
from heedful.models.acf import Acf, Entries, Items
from heedful.tasks.history import ItemEntry, history_of, latest_of_each, within_window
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


class RecommendationScorer(Scorer[RecommendationRequest, Past]):
    request_type = RecommendationRequest

    def __init__(self, contents: Contents, settings: AcfSettings, device: torch.device) -> None:
        self.settings, self.device, self.catalogue = settings, device, Catalogue.load(contents)
        self.items, self.users = self.catalogue.items, contents.vocabulary("users")
        self.thumbnails = dict(self.catalogue.thumbnails.to_numpy().tolist())
        self.stored = contents.ragged("histories")
        self.network = with_weights(Acf(settings, self.catalogue.sizes(len(self.users))), contents, device)
        passes = np.array_split(np.arange(len(self.items)), 1 + len(self.items) // ITEMS_A_PASS)
        parts = [
            self.network.candidates(to_device(self.catalogue.tensors(rows, pooled=True), device)) for rows in passes
        ]
        self.vectors, self.biases = (torch.cat(column) for column in zip(*parts, strict=True))

    def read(self, request: RecommendationRequest) -> Reading[Past]:
        inputs, user = Inputs(), self.users.row(request.user_id)
        known = []
        for pointer, entry in history_of(request, self.users, self._stored_window, inputs):
            if entry.item_id in self.items:
                known.append((pointer, entry))
            else:
                inputs.ignore(pointer, "not in the catalogue")
        used = latest_of_each(within_window(known, self.settings.window, inputs), inputs)
        for pointer, _ in used:
            inputs.use(pointer)
        labels, default_k = choose_labels(self.items, request.candidates, request.exclude, inputs)
        if request.candidates is None:
            seen = np.zeros(len(self.items), dtype=bool)
            seen[self.items.rows(entry.item_id for _, entry in known)] = True
            if request.history is None and user >= 0:
                seen[self.stored[user]] = True
            labels = labels[~seen[labels]]
        past = Past(user if user >= 0 else len(self.users), self.items.rows(entry.item_id for _, entry in used))
        return Reading(inputs, labels, default_k, past)

    def stored_ids(self, user_id: str) -> list[str]:
        return [self.items[row] for row in self.stored[self.users.row(user_id)]] if user_id in self.users else []

    def _stored_window(self, user: int) -> list[ItemEntry]:
        return [ItemEntry(item_id=self.items[row]) for row in self.stored[user][-self.settings.window :]]

    def _run(self, trials: Sequence[Trial[Past]]) -> tuple[Tensor, Tensor, Items, Entries]:
        """A profile and its attention for every mask of every trial. Each past item is read once."""
        pasts = [trial.reading.content for trial in trials]
        past = Ragged.from_lists([*(p.items.tolist() for p in pasts), [0]])  # the last is for padding to point at
        owners = np.repeat(np.arange(len(trials)), [len(trial.keep) for trial in trials])
        history, mask = padded_spans(past.offsets[owners], past.offsets[owners + 1])
        for trial, first in zip(trials, offsets_of([len(trial.keep) for trial in trials]), strict=False):
            mask[first : first + len(trial.keep), : trial.keep.shape[1]] = trial.keep
        u = self.network.user_vectors(torch.tensor([*(p.user for p in pasts), 0], device=self.device))
        items = to_device(self.catalogue.tensors(past.values), self.device)
        entries = self.network.entries(u[past.owners], items)
        arguments = (torch.from_numpy(array).to(self.device) for array in (history, mask))
        return *self.network.profiles(u[owners], entries, *arguments), items, entries

    def score(self, trials: Sequence[Trial[Past]]) -> list[Floats]:
        scores = []
        for start in range(0, len(trials), TRIALS_A_PASS):
            some = trials[start : start + TRIALS_A_PASS]
            profiles = self._run(some)[0]
            if sum(len(trial.labels) for trial in some) > len(self.items) // 4:
                whole = torch.addmm(self.biases, profiles, self.vectors.T).split([len(trial.keep) for trial in some])
                scores += [rows.cpu().numpy()[:, trial.labels] for trial, rows in zip(some, whole, strict=True)]
            else:
                for trial, rows in zip(some, profiles.split([len(trial.keep) for trial in some]), strict=True):
                    scores.append(
                        torch.addmm(self.biases[trial.labels], rows, self.vectors[trial.labels].T).cpu().numpy()
                    )
        return scores

    def evidence(self, trial: Trial[Past]) -> list[list[Evidence]]:
        _, attention, items, entries = self._run([trial])
        owners, weights = items.owners.cpu().numpy(), entries.component_attention.cpu().numpy()
        tree = [
            Evidence(
                kind="item",
                input=trial.reading.inputs.pointers[n],
                id=self.items[item],
                name=self.catalogue.titles[item],
                attention=attention[0, n].item(),
                parts=self.catalogue.components_of(item, weights[owners == n].tolist()) or None,
            )
            for n, item in enumerate(trial.reading.content.items.tolist())
            if trial.keep[0, n]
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
