"""ACF as a recommendations model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from heedful.bundle import Contents
from heedful.explain.nodes import serialised
from heedful.features.images import PIXELS
from heedful.models.acf import Acf, AcfShape, Items, Past, Sizes
from heedful.ragged import Ints, Ragged, is_among, sorted_set
from heedful.tables.dataset import Dataset
from heedful.tasks.model import to_device
from heedful.tasks.recommendations.cases import RecommendationCases
from heedful.tasks.recommendations.components import Components, ImageSettings
from heedful.tasks.recommendations.context import Histories
from heedful.tasks.recommendations.new_items import NewItems
from heedful.tasks.recommendations.next_item import Encoded, NextItemModel, NextItemSettings
from heedful.tasks.settings import Range, Settings, Space


class AcfSettings(NextItemSettings, AcfShape, ImageSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {
        **NextItemSettings.PAPER,
        "recency": False,
        "content": False,
        "dropout": 0.0,
        "user_dropout": 0.0,
        "item_dropout": 0.0,
        "equal_lengths": False,
    }
    FORMER: ClassVar[Mapping[str, Any]] = {
        "links": False,
        "least_recency": 0.0,
        "equal_lengths": False,
        "repeats": False,
    }

    epochs: int = Settings.with_default("epochs", 12)
    batch_size: int = Settings.with_default("batch_size", 512)
    learning_rate: float = Settings.with_default("learning_rate", 0.015)
    weight_decay: float = Settings.with_default("weight_decay", 0.45)
    averaging: float = Settings.with_default("averaging", 1.0)

    def search(self) -> Space:
        return super().search() | {
            "width": (32, 64, 128),
            "dropout": Range(0, 0.6),
            "user_dropout": Range(0.3, 0.95),
            "item_dropout": Range(0, 0.4),
        }


class AcfModel(NextItemModel[Acf]):
    SETTINGS = AcfSettings
    SAMPLE_SETTINGS: ClassVar[Mapping[str, Any]] = {"image_model": PIXELS}
    NEIGHBOURS_TOGETHER = 8
    USER_WEIGHTS = ("users.weight",)

    def read_tables(self, dataset: Dataset) -> None:
        super().read_tables(dataset)
        store = self.task.store
        self.settings = self.settings.model_copy(update={"recency": self.settings.recency and store.period is not None})
        self.components = Components.none().updated(dataset, store.items, self.settings, may_fit=True)

    def read_update(self, dataset: Dataset) -> None:
        self.components = self.components.updated(dataset, self.task.store.items, self.settings, may_fit=False)

    def save(self, contents: Contents, network: Acf) -> None:
        super().save(contents, network)
        self.components.save(contents)

    def load(self, contents: Contents) -> None:
        super().load(contents)
        self.components = Components.load(contents)

    def build(self) -> Acf:
        store, parts = self.task.store, self.components
        counts = (len(store.users), len(store.items), len(self.tags.names))
        widths = (parts.vectors.table.shape[1], parts.regions.table.shape[1])
        return Acf(self.settings, Sizes(*counts, *widths, len(self.task.attributes.values)))

    def new_network(self, rng: np.random.Generator) -> Acf:
        network, trained = self.build(), self.examples.trained_items
        for table in (network.v, network.p):
            table.weight.data[trained] = 0.01 * torch.randn(len(trained), self.settings.width)
        return network

    def history_tensors(self, histories: Histories) -> Past:
        """Each entry is read once, however many histories hold it."""
        positions = histories.positions
        users, who = np.unique(histories.users % (len(self.task.store.users) + 1), return_inverse=True)
        entries = sorted_set(positions.values)
        rows = np.searchsorted(entries, positions.values)
        items = histories.items[entries] if len(entries) else np.zeros(1, dtype=np.int64)  # for padding to point at
        entry_users = np.zeros_like(items)
        entry_users[rows] = who[positions.owners]
        log_weights = histories.log_weights(entries) if len(entries) else np.zeros(1, dtype=np.float32)
        arrays = (log_weights, users, entry_users, who, *Ragged(rows, positions.offsets).padded())
        return Past(self.components.tensors(items, self.tags, histories.new_items), *map(torch.from_numpy, arrays))

    def item_tensors(self, items: Ints, new_items: NewItems | None = None) -> Items:
        return self.components.tensors(items, self.tags, new_items, pooled=True)

    def encode(self, cases: RecommendationCases) -> Encoded:
        batch = Encoded(cases, NewItems.of(cases, self.tags, self.components.vectors.projection))
        every_entry = Ragged(np.arange(len(cases.items)), cases.history.offsets)
        past = self.history_tensors(batch.histories(np.arange(len(every_entry)), every_entry))
        return batch._replace(shared=(*self.network.read(to_device(past, self.device)), past.items.owners.numpy()))

    def profiles(self, batch: Encoded, cases: Ints, positions: Ragged) -> tuple[Tensor, Tensor]:
        users, entries, _ = batch.shared
        return self.network.profiles(users[self.tensor(cases)], entries, *map(self.tensor, positions.padded()))

    def parts_of(self, batch: Encoded, positions: Ints) -> list[Any]:
        (_, entries, owners), items = batch.shared, batch.cases.items[positions].tolist()
        is_own, weights = is_among(owners, positions), defaultdict(list)
        for owner, weight in zip(
            owners[is_own].tolist(), entries.component_attention[self.tensor(is_own)].tolist(), strict=True
        ):
            weights[owner].append(weight)
        return [
            serialised(self.components.components_of(item, self.tags, batch.new_items, weights[n]))
            for n, item in zip(positions.tolist(), items, strict=True)
        ]

    def pictures(self, ids: Iterable[str]) -> dict[str, bytes]:
        return {item: self.components.thumbnails[item] for item in ids if item in self.components.thumbnails}


MODEL = AcfModel
