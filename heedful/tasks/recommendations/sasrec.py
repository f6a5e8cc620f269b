"""SASRec as a recommendations model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from heedful.models.sasrec import SasRec, SasRecShape, Sequences
from heedful.ragged import Ints, Ragged
from heedful.tables.dataset import Dataset
from heedful.tables.table import Table
from heedful.tasks.model import to_device
from heedful.tasks.recommendations.next_item import Encoded, Histories, NextItemModel, NextItemSettings
from heedful.tasks.settings import Range, Settings, Space

MAX_WINDOW = 1_000  # attention's memory grows with its square


class SasRecSettings(SasRecShape, NextItemSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {"loss": "bpr", "positions": "absolute", "averaging": 0.0}

    window: int = Field(50, ge=1, le=MAX_WINDOW, description=NextItemSettings.model_fields["window"].description)
    epochs: int = Settings.with_default("epochs", 30)
    batch_size: int = Settings.with_default("batch_size", 512)
    learning_rate: float = Settings.with_default("learning_rate", 0.005)
    warm_up: float = Settings.with_default("warm_up", 1.0)
    weight_decay: float = Settings.with_default("weight_decay", 0.1)
    averaging: float = Settings.with_default("averaging", 1.0)

    def search(self) -> Space:
        return super().search() | {"width": (32, 64, 128), "blocks": (1, 2, 3), "dropout": Range(0, 0.6)}


class SasRecModel(NextItemModel[SasRec]):
    SETTINGS = SasRecSettings
    NEIGHBOURS_TOGETHER = 32

    def read_components(self, dataset: Dataset, parts: Table) -> None:
        notes, items = dataset.summary.notes, dataset.tables.get("items")
        if self.task.store.period is None:
            notes.append("SASRec learns from the order of events, and these have no times. ACF needs no order.")
        if len(parts) or (items and "image" in items.frame):
            notes.append("SASRec does not use tags, vectors or images, except that tags word its reasons. ACF does.")

    def build(self) -> SasRec:
        return SasRec(self.settings, len(self.task.store.items), self.settings.window)

    def new_network(self, rng: np.random.Generator) -> SasRec:
        network = self.build()
        network.items.data[self.trained_items] = 0.02 * torch.randn(len(self.trained_items), self.settings.width)
        return network

    def history_starts(self, firsts: Ints, examples: Ints) -> Ints:
        """A long history starts at a multiple of half the window, so that its neighbours start there too."""
        stride = -(-self.settings.window // 2)
        return firsts + -(-np.maximum(0, examples - firsts - self.settings.window) // stride) * stride

    def history_tensors(self, histories: Histories) -> Sequences:
        """Histories that run without a gap from one entry are all beginnings of the longest of them."""
        positions, lengths = histories.positions, histories.positions.lengths
        entries = np.append(positions.values, 0)
        firsts, lasts = entries[positions.offsets[:-1]], entries[positions.offsets[1:] - 1]
        keys = np.where(lasts - firsts == lengths - 1, firsts, -2 - np.arange(len(lengths)))
        keys[lengths == 0] = keys.max()  # any sequence begins with nothing
        longest_first = np.argsort(-lengths, kind="stable")
        distinct, longest = np.unique(keys[longest_first], return_index=True)
        items = positions.take(longest_first[longest]).mapped(histories.items).padded()[0]
        return Sequences(*map(torch.from_numpy, (items, distinct.searchsorted(keys), lengths)))

    def item_tensors(self, items: Ints) -> Tensor:
        return torch.from_numpy(items)

    def profiles(self, batch: Encoded, cases: Ints, positions: Ragged) -> tuple[Tensor, Tensor]:
        histories = Histories(batch.cases.users[cases], positions, batch.cases.items)
        return self.network.profiles(to_device(self.history_tensors(histories), self.device))


MODEL = SasRecModel
