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
from heedful.tables.table import Table
from heedful.tasks.model import to_device
from heedful.tasks.recommendations.components import Components, ImageSettings, read_components
from heedful.tasks.recommendations.next_item import Encoded, Histories, NextItemModel, NextItemSettings
from heedful.tasks.recommendations.task import RecommendationCases
from heedful.tasks.settings import Range, Settings, Space


class AcfSettings(AcfShape, NextItemSettings, ImageSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {
        "loss": "bpr",
        "recency": False,
        "content": False,
        "dropout": 0.0,
        "user_dropout": 0.0,
        "item_dropout": 0.0,
        "averaging": 0.0,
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

    def read_components(self, dataset: Dataset, parts: Table) -> None:
        store = self.task.store
        self.settings = self.settings.model_copy(update={"recency": self.settings.recency and store.period is not None})
        self.components = read_components(dataset, parts, self.tags, store.items, self.settings)

    def save(self, contents: Contents, network: Acf) -> None:
        super().save(contents, network)
        self.components.save(contents)

    def load(self, contents: Contents) -> None:
        super().load(contents)
        self.components = Components.load(contents, self.tags)

    def build(self) -> Acf:
        store, parts = self.task.store, self.components
        widths = (features.table.shape[1] for features in (parts.vectors, parts.regions))
        return Acf(self.settings, Sizes(len(store.users), len(store.items), len(self.tags.names), *widths))

    def new_network(self, rng: np.random.Generator) -> Acf:
        network = self.build()
        for table in (network.v, network.p):
            table.weight.data[self.trained_items] = 0.01 * torch.randn(len(self.trained_items), self.settings.width)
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
        arrays = (users, entry_users, who, *Ragged(rows, positions.offsets).padded())
        return Past(self.components.tensors(items), *map(torch.from_numpy, arrays))

    def item_tensors(self, items: Ints) -> Items:
        return self.components.tensors(items, pooled=True)

    def encode(self, cases: RecommendationCases) -> Encoded:
        every_entry = Ragged(np.arange(len(cases.items)), cases.history.offsets)
        past = self.history_tensors(Histories(cases.users, every_entry, cases.items))
        return Encoded(cases, (*self.network.read(to_device(past, self.device)), past.items.owners.numpy()))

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
            serialised(self.components.components_of(item, weights[n]))
            for n, item in zip(positions.tolist(), items, strict=True)
        ]

    def pictures(self, ids: Iterable[str]) -> dict[str, bytes]:
        return {item: self.components.thumbnails[item] for item in ids if item in self.components.thumbnails}


MODEL = AcfModel
