"""SASRec as a recommendations model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field

from heedful.models.sasrec import SasRec, SasRecShape, Sequences, TaggedItems
from heedful.ragged import Ints, Ragged, offsets_of, sorted_set
from heedful.tables.dataset import Dataset
from heedful.tasks.recommendations.context import Histories
from heedful.tasks.recommendations.new_items import NewItems, own_ids, tags_of
from heedful.tasks.recommendations.next_item import NextItemModel, NextItemSettings
from heedful.tasks.settings import Range, Settings, Space

MAX_WINDOW = 1_000  # attention's memory grows with its square


class SasRecSettings(NextItemSettings, SasRecShape):
    PAPER: ClassVar[Mapping[str, Any]] = {
        **NextItemSettings.PAPER,
        "positions": "absolute",
        "blocks": 2,
        "score_bound": 0.0,
        "components": False,
        "item_dropout": 0.0,
    }

    window: int = Field(50, ge=1, le=MAX_WINDOW, description=NextItemSettings.model_fields["window"].description)
    epochs: int = Settings.with_default("epochs", 12)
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

    def read_tables(self, dataset: Dataset) -> None:
        super().read_tables(dataset)
        if self.task.store.period is None:
            dataset.summary.notes.append(
                "SASRec learns from the order of events, and these have no times. ACF needs no order."
            )
        if any(table.has("vector") or table.has("image") for table in dataset.tables.values()):
            dataset.summary.notes.append("SASRec does not use vectors or images. ACF does.")

    def build(self) -> SasRec:
        sizes = (len(self.task.store.items), len(self.tags.names), len(self.task.attributes.values))
        return SasRec(self.settings, *sizes, self.settings.window)

    def new_network(self, rng: np.random.Generator) -> SasRec:
        network, trained = self.build(), self.examples.trained_items
        network.items.data[trained] = 0.02 * torch.randn(len(trained), self.settings.width)
        return network

    def history_starts(self, firsts: Ints, ends: Ints) -> Ints:
        """A long history starts at a multiple of half the window, so that its neighbours start there too."""
        stride = -(-self.settings.window // 2)
        return firsts + -(-np.maximum(0, ends - firsts - self.settings.window) // stride) * stride

    def history_tensors(self, histories: Histories) -> Sequences:
        """A history that is the beginning of the next one shares its sequence."""
        (padded, is_real), lengths = histories.positions.padded(), histories.positions.lengths
        begins_next = ((padded[:-1] == padded[1:]) | ~is_real[:-1]).all(1) & (lengths[:-1] <= lengths[1:])
        whole = histories.positions.take(np.flatnonzero(np.append(~begins_next, True)))
        entries = histories.items[whole.values]
        items = sorted_set(entries, np.zeros(1, dtype=np.int64))  # with one for padding to point at
        rows, log_weights = (
            Ragged(values, whole.offsets).padded()[0]  # type: ignore[arg-type]
            for values in (items.searchsorted(entries), histories.log_weights(whole.values))
        )
        arrays = (rows, log_weights, offsets_of(~begins_next), lengths)
        return Sequences(self.item_tensors(items, histories.new_items), *map(torch.from_numpy, arrays))

    def item_tensors(self, items: Ints, new_items: NewItems | None = None) -> TaggedItems:
        tags = tags_of(items, self.tags, new_items)
        return TaggedItems(
            *map(torch.from_numpy, (own_ids(items, len(self.task.store.items)), tags.values, tags.offsets[:-1]))
        )


MODEL = SasRecModel
