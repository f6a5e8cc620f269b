"""Items' components: their tags, vectors and image regions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from pydantic import BaseModel, Field

from heedful.bundle import Contents
from heedful.explain.nodes import Node, node
from heedful.features.images import GRID, REGIONS, box_of, check_images, image_paths, read_images
from heedful.features.reduction import Projection, principal_axes
from heedful.features.vocabulary import Vocabulary
from heedful.models.acf import Items
from heedful.ragged import Floats, Ints, Ragged, offsets_of
from heedful.tables.dataset import Dataset
from heedful.tables.table import Table
from heedful.tasks.recommendations.tags import Tags

LEADING_REGIONS = 5
MAX_VECTOR_WIDTH = 128
VECTORS_FOR_AXES = 20_000
NO_ROWS = Ragged.from_lists([])


class ImageSettings(BaseModel):
    components: bool
    image_model: str = Field(
        "microsoft/resnet-50", description="A Hugging Face model's name or folder, or `pixels` for plain colours."
    )


@dataclass(frozen=True)
class Features:
    """Components that are numbers. `rows` gives each item's rows of `table`."""

    rows: Ragged
    table: Floats
    projection: Projection | None = None  # which made the table, and can place a new item. Kept since format 4

    @classmethod
    def none(cls, n_items: int) -> Features:
        return cls(Ragged.from_lists([[]] * n_items), np.zeros((0, 1), dtype=np.float16))

    def save(self, contents: Contents, name: str) -> None:
        contents.store.put_ragged(name, self.rows)
        contents.store.arrays[name] = self.table
        if self.projection:
            contents.encoders.arrays |= {f"{name}.mean": self.projection.mean, f"{name}.axes": self.projection.axes}

    @classmethod
    def load(cls, contents: Contents, name: str) -> Features:
        fitted = contents.encoders.arrays
        projection = Projection(fitted[f"{name}.mean"], fitted[f"{name}.axes"]) if f"{name}.axes" in fitted else None
        return cls(contents.store.ragged(name), contents.store.arrays[name], projection)

    @cached_property
    def means(self) -> Features:
        """One component for each item that has any."""
        has_any = self.rows.lengths > 0
        means = [self.table[self.rows[item]].mean(0, dtype=np.float32) for item in np.flatnonzero(has_any)]
        return (
            Features(Ragged(np.arange(len(means)), offsets_of(has_any.astype(np.int64))), np.array(means))
            if means
            else self
        )


@dataclass(frozen=True)
class Components:
    tags: Tags
    vector_names: list[str]
    vectors: Features
    regions: Features
    thumbnails: dict[str, bytes]
    image_encoder: str | None  # identifies the frozen network whose features the regions are

    def tensors(self, items: Ints, pooled: bool = False) -> Items:
        """`pooled` gives each item's mean vector and mean region, which is all that a candidate needs."""
        features = [kind.means if pooled else kind for kind in (self.vectors, self.regions)]
        tags, *rows = (
            r.take(items) if len(r.values) else NO_ROWS for r in (self.tags.rows, *(kind.rows for kind in features))
        )
        vectors, regions = (
            np.asarray(kind.table[r.values], np.float32) for kind, r in zip(features, rows, strict=True)
        )
        owners = np.concatenate([ragged.owners for ragged in (tags, *rows)])
        return Items(*map(torch.from_numpy, (items, tags.values, vectors, regions, owners)))

    def components_of(self, item: int, weights: list[float]) -> list[Node]:
        """`weights` are in the order of `tensors`."""
        names = [
            *self.tags.of(item),
            *(self.vector_names[row] for row in self.vectors.rows[item]),
        ]
        named = [node("component", id=name, name=name, attention=w) for name, w in zip(names, weights, strict=False)]
        regions = weights[len(names) :]
        return named + [
            node("component", name=f"row {n // GRID + 1}, column {n % GRID + 1}", attention=regions[n], box=box_of(n))
            for n in sorted(range(len(regions)), key=regions.__getitem__, reverse=True)[:LEADING_REGIONS]
        ]

    def save(self, contents: Contents) -> None:
        """All but the tags, which every model keeps."""
        store = contents.store
        contents.facts["image_encoder"] = self.image_encoder
        store.put_vocabulary("vectors", self.vector_names)
        store.put_vocabulary("thumbnails", self.thumbnails, jpeg=list(self.thumbnails.values()))
        self.vectors.save(contents, "vectors")
        self.regions.save(contents, "regions")

    @classmethod
    def load(cls, contents: Contents, tags: Tags) -> Components:
        store = contents.store
        return cls(
            tags,
            store.vocabulary("vectors").ids,
            Features.load(contents, "vectors"),
            Features.load(contents, "regions"),
            dict(store.tables["thumbnails"].to_numpy().tolist()),
            contents.facts.get("image_encoder"),
        )


def read_components(
    dataset: Dataset, parts: Table, tags: Tags, items: Vocabulary, settings: ImageSettings
) -> Components:
    vector_names, vectors = read_vectors(parts.where(parts["vector"] != ""), items)
    dataset.summary.count("vectors", len(vector_names))
    return Components(tags, vector_names, vectors, *read_regions(dataset, items, settings))


def read_vectors(table: Table, items: Vocabulary) -> tuple[list[str], Features]:
    if not len(table):
        return [], Features.none(len(items))
    table = Table(table.frame.drop_duplicates().sort_values(["item_id", "component", "vector"]), table.origin)
    vectors = table.vectors("vector")
    projection = principal_axes(
        vectors[:: 1 + len(vectors) // VECTORS_FOR_AXES], min(MAX_VECTOR_WIDTH, vectors.shape[1])
    )
    rows = Ragged.from_pairs(items.rows(table["item_id"]), np.arange(len(table)), len(items))
    return table["component"].tolist(), Features(rows, projection(vectors).astype(np.float16), projection)


def read_regions(
    dataset: Dataset, items: Vocabulary, settings: ImageSettings
) -> tuple[Features, dict[str, bytes], str | None]:
    table, none = dataset.tables.get("items"), (Features.none(len(items)), dict[str, bytes](), None)
    if not (settings.components and table and table.has("image")):
        return none
    pictured = table.frame[(table["image"] != "") & (table["item_id"] != "")].drop_duplicates().sort_values("item_id")
    paths = image_paths(Table(pictured, table.origin), dataset.folder)
    dataset.summary.count("images", len(paths))
    if dataset.is_only_checked:
        check_images(paths)
        return none
    images = read_images(paths, settings.image_model, dataset.device)
    dataset.file_digests["images"] = images.digest
    rows = Ragged.from_pairs(
        items.rows(pictured["item_id"]).repeat(REGIONS), np.arange(len(images.regions)), len(items)
    )
    thumbnails = dict(zip(pictured["item_id"].tolist(), images.thumbnails, strict=True))
    return Features(rows, images.regions, images.projection), thumbnails, images.encoder
