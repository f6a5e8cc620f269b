"""Items' vectors and image regions, which with their tags are their components."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from pydantic import BaseModel, Field

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.explain.nodes import Node, node
from heedful.features.images import GRID, REGIONS, box_of, check_images, image_paths, read_images
from heedful.features.reduction import Projection, principal_axes
from heedful.features.vocabulary import Vocabulary
from heedful.models.acf import Items
from heedful.ragged import Floats, Ints, Ragged, offsets_of
from heedful.tables.dataset import Dataset
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tasks.recommendations.new_items import NewItems, own_ids, placed, tags_of
from heedful.tasks.recommendations.tags import Tags, component_rows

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
    def none(cls) -> Features:
        return cls(NO_ROWS, np.zeros((0, 1), dtype=np.float16))

    def with_added(self, items: Ints, table: Floats, projection: Projection) -> Features:
        """`items` has one for each row of the table."""
        added = Ragged.from_pairs(items, len(self.table) + np.arange(len(table)), len(self.rows))
        whole = np.concatenate([self.table, table]) if len(self.table) else table
        return Features(self.rows.followed_by(added), whole, projection)

    def still_to_place(self, table: Table, items: Vocabulary, column: str, may_fit: bool, summary: Summary) -> Table:
        """The rows that have this column, for items that have no such component yet."""
        table = table.where((table[column] != "") & (table["item_id"] != ""))
        if len(table) and not (may_fit or len(self.table)):
            summary.notes.append(f"The model was trained without `{column}`, so that is not used.")
            return table.where(np.zeros(len(table), dtype=bool))
        has_one = self.rows.lengths[items.rows(table["item_id"])] > 0
        summary.leave_out(f"{column}s of items that have theirs, which only training replaces", has_one.sum())
        if not (may_fit or self.projection or has_one.all()):
            cure = (
                "leave out the rows with a `vector`"
                if column == "vector"
                else "give --column image= and nothing after it"
            )
            raise UserError(f"This bundle is too old to place a new {column}. Train the model again, or {cure}.")
        return table.where(~has_one)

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

    def of(self, items: Ints, pooled: bool) -> tuple[Ints, Floats]:
        """Which of these items each component is of, and the components. An item of -1 has none."""
        kind = self.means if pooled else self
        rows = kind.rows.take_known(items) if len(kind.table) else NO_ROWS
        return rows.owners, np.asarray(kind.table[rows.values], np.float32)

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
    vector_names: list[str]
    vectors: Features
    regions: Features
    thumbnails: dict[str, bytes]
    image_encoder: str | None  # identifies the frozen network whose features the regions are

    @classmethod
    def none(cls) -> Components:
        return cls([], Features.none(), Features.none(), {}, None)

    def updated(self, dataset: Dataset, items: Vocabulary, settings: ImageSettings, may_fit: bool) -> Components:
        """Only training `may_fit` the projections."""
        vectors, regions = (replace(kind, rows=kind.rows.resized(len(items))) for kind in (self.vectors, self.regions))
        later, summary = replace(self, vectors=vectors, regions=regions), dataset.summary
        if not settings.components:
            return later
        if len(table := vectors.still_to_place(component_rows(dataset, Summary()), items, "vector", may_fit, summary)):
            later = later.with_vectors(table, items)
            summary.count("vectors", len(later.vector_names) - len(self.vector_names))
        if (pictured := dataset.tables.get("items")) and pictured.has("image"):
            pictured = Table(pictured.frame[["item_id", "image"]].drop_duplicates(), pictured.origin)
            if len(table := regions.still_to_place(pictured, items, "image", may_fit, summary)):
                later = later.with_images(table, items, dataset, settings.image_model)
        return later

    def with_vectors(self, table: Table, items: Vocabulary) -> Components:
        table = Table(table.frame.drop_duplicates().sort_values(["item_id", "component", "vector"]), table.origin)
        vectors = table.vectors("vector")
        projection = self.vectors.projection or principal_axes(
            vectors[:: 1 + len(vectors) // VECTORS_FOR_AXES], min(MAX_VECTOR_WIDTH, vectors.shape[1])
        )
        if vectors.shape[1] != len(projection.mean):
            raise UserError(f"{table.origin}: each 'vector' must hold {len(projection.mean)} numbers, as in training.")
        features = self.vectors.with_added(items.rows(table["item_id"]), placed(vectors, projection), projection)
        return replace(self, vector_names=self.vector_names + table["component"].tolist(), vectors=features)

    def with_images(self, table: Table, items: Vocabulary, dataset: Dataset, image_model: str) -> Components:
        table.indexed_by("item_id")  # refuses an item with two
        paths = image_paths(table := Table(table.frame.sort_values("item_id"), table.origin), dataset.folder)
        dataset.summary.count("images", len(paths))
        if dataset.is_only_checked:
            check_images(paths)
            return self
        images = read_images(paths, image_model, dataset.device, self.regions.projection)
        if self.image_encoder not in (None, images.encoder):
            raise UserError(
                f"image_model={image_model} no longer has the weights that it had in training. Train again."
            )
        dataset.file_digests["images"] = images.digest
        regions = self.regions.with_added(
            items.rows(table["item_id"]).repeat(REGIONS), images.regions, images.projection
        )
        thumbnails = self.thumbnails | dict(zip(table["item_id"].tolist(), images.thumbnails, strict=True))
        return replace(self, regions=regions, thumbnails=thumbnails, image_encoder=images.encoder)

    def tensors(self, items: Ints, tags: Tags, new_items: NewItems | None, pooled: bool = False) -> Items:
        """`pooled` gives each item's mean vector and mean region, which is all that a candidate needs."""
        ids, own_tags = own_ids(items, n_items := len(tags.rows)), tags_of(items, tags, new_items)
        vectors, regions = self.vectors.of(ids, pooled), self.regions.of(ids, pooled)
        if new_items and len(new_items.vectors):
            sent = Features(new_items.vector_rows, new_items.vectors).of((items - n_items).clip(-1), pooled)
            vectors = np.concatenate([vectors[0], sent[0]]), np.concatenate([vectors[1], sent[1]])
        owners = np.concatenate([own_tags.owners, vectors[0], regions[0]])
        return Items(*map(torch.from_numpy, (ids, own_tags.values, vectors[1], regions[1], owners)))

    def components_of(self, item: int, tags: Tags, new_items: NewItems | None, weights: list[float]) -> list[Node]:
        """`weights` are in the order of `tensors`."""
        if new_items and (new := item - len(tags.rows)) >= 0:
            names = tags.names.array[new_items.tags[new]].tolist()
            names += [f"vector {n + 1}" for n in range(len(new_items.vector_rows[new]))]
        else:
            names = [*tags.of(item), *(self.vector_names[row] for row in self.vectors.rows[item])]
        named = [node("component", id=name, name=name, attention=w) for name, w in zip(names, weights, strict=False)]
        regions = weights[len(names) :]
        return named + [
            node("component", name=f"row {n // GRID + 1}, column {n % GRID + 1}", attention=regions[n], box=box_of(n))
            for n in sorted(range(len(regions)), key=regions.__getitem__, reverse=True)[:LEADING_REGIONS]
        ]

    def save(self, contents: Contents) -> None:
        store = contents.store
        contents.facts["image_encoder"] = self.image_encoder
        store.put_vocabulary("vectors", self.vector_names)
        store.put_vocabulary("thumbnails", self.thumbnails, jpeg=list(self.thumbnails.values()))
        self.vectors.save(contents, "vectors")
        self.regions.save(contents, "regions")

    @classmethod
    def load(cls, contents: Contents) -> Components:
        store = contents.store
        return cls(
            store.vocabulary("vectors").ids,
            Features.load(contents, "vectors"),
            Features.load(contents, "regions"),
            dict(store.tables["thumbnails"].to_numpy().tolist()),
            contents.facts.get("image_encoder"),
        )
