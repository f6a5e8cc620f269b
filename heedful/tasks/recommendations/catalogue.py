"""The items that can be recommended, with their tags, vectors and image regions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import torch

from heedful.bundle import Contents
from heedful.explain.nodes import Node, node
from heedful.features.images import GRID, REGIONS, box_of, check_images, image_paths, read_images
from heedful.features.reduction import principal_axes
from heedful.features.vocabulary import Vocabulary
from heedful.models.acf import Items, Sizes
from heedful.ragged import Floats, Ints, Ragged, offsets_of
from heedful.tables.dataset import Dataset
from heedful.tables.table import Table
from heedful.tasks.recommendations.settings import AcfSettings
from heedful.tasks.recommendations.tags import one_tag_a_row
from heedful.tasks.recommenders.settings import read_items

LEADING_REGIONS = 5
MAX_VECTOR_WIDTH = 128
VECTORS_FOR_AXES = 20_000
NO_ROWS = Ragged.from_lists([])


@dataclass(frozen=True)
class Features:
    """Components that are numbers. `rows` gives each item's rows of `table`."""

    rows: Ragged
    table: Floats

    @classmethod
    def none(cls, n_items: int) -> Features:
        return cls(Ragged.from_lists([[]] * n_items), np.zeros((0, 1), dtype=np.float16))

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
class Catalogue:
    items: Vocabulary
    titles: list[str]
    tag_names: Vocabulary
    tags: Ragged
    vector_names: list[str]
    vectors: Features
    regions: Features
    thumbnails: pd.DataFrame  # id, jpeg

    def sizes(self, n_users: int) -> Sizes:
        return Sizes(
            n_users, len(self.items), len(self.tag_names), self.vectors.table.shape[1], self.regions.table.shape[1]
        )

    def tensors(self, items: Ints, pooled: bool = False) -> Items:
        """`pooled` gives each item's mean vector and mean region, which is all that a candidate needs."""
        features = [kind.means if pooled else kind for kind in (self.vectors, self.regions)]
        tags, *rows = (
            r.take(items) if len(r.values) else NO_ROWS for r in (self.tags, *(kind.rows for kind in features))
        )
        vectors, regions = (
            np.asarray(kind.table[r.values], np.float32) for kind, r in zip(features, rows, strict=True)
        )
        owners = np.concatenate([ragged.owners for ragged in (tags, *rows)])
        return Items(*map(torch.from_numpy, (items, tags.values, vectors, regions, owners)))

    def components_of(self, item: int, weights: list[float]) -> list[Node]:
        """`weights` are in the order of `tensors`."""
        names = [
            *(self.tag_names[row] for row in self.tags[item].tolist()),
            *(self.vector_names[row] for row in self.vectors.rows[item]),
        ]
        named = [node("component", id=name, name=name, attention=w) for name, w in zip(names, weights, strict=False)]
        regions = weights[len(names) :]
        return named + [
            node("component", name=f"row {n // GRID + 1}, column {n % GRID + 1}", attention=regions[n], box=box_of(n))
            for n in sorted(range(len(regions)), key=regions.__getitem__, reverse=True)[:LEADING_REGIONS]
        ]

    def save(self, contents: Contents) -> None:
        contents.put_vocabulary("items", self.items, title=self.titles)
        contents.put_vocabulary("tags", self.tag_names)
        contents.put_vocabulary("vectors", self.vector_names)
        contents.tables["thumbnails"] = self.thumbnails
        contents.put_ragged("tags", self.tags)
        for name, features in (("vectors", self.vectors), ("regions", self.regions)):
            contents.put_ragged(name, features.rows)
            contents.arrays[name] = features.table

    @classmethod
    def load(cls, contents: Contents) -> Catalogue:
        vectors, regions = (Features(contents.ragged(name), contents.arrays[name]) for name in ("vectors", "regions"))
        titles, vector_names = contents.tables["items"]["title"].tolist(), contents.vocabulary("vectors").ids
        tags = (contents.vocabulary("tags"), contents.ragged("tags"))
        return cls(contents.ids("items"), titles, *tags, vector_names, vectors, regions, contents.tables["thumbnails"])


def read_catalogue(dataset: Dataset, interacted: Vocabulary, settings: AcfSettings) -> Catalogue:
    """Every item that any table names."""
    summary = dataset.summary
    described = pd.DataFrame(index=pd.Index([], dtype=str))
    if table := dataset.tables.get("items"):
        described = read_items(table, summary)
    parts = Table(pd.DataFrame(columns=["item_id", "component"], dtype=str), "")
    if table := dataset.tables.get("components"):
        parts = summary.drop_incomplete(table, "components", "item_id", "component")
    for name, ids in (("items", described.index), ("components", parts["item_id"])):
        if len(ids) and not any(item in interacted for item in ids.unique()):
            problem = "never matches an item in interactions. Write the ids alike in both."
            dataset.tables[name].refuse(np.ones(len(dataset.tables[name]), dtype=bool), "item_id", problem)
    items = Vocabulary.of([*interacted, *described.index, *parts["item_id"].unique()])
    titles = described["title"].to_dict() if "title" in described else {}
    parts = parts.where(np.full(len(parts), settings.components))
    has_vector = parts["vector"] != "" if "vector" in parts.frame else np.zeros(len(parts), dtype=bool)
    tagged = one_tag_a_row(parts.where(~has_vector), settings.tag_separator, summary)
    tag_names, tag_rows = Vocabulary.with_rows(tagged["component"])
    tags = Ragged.from_pairs(items.rows(tagged["item_id"]), tag_rows, len(items))
    vector_names, vectors = read_vectors(parts.where(has_vector), items)
    regions, thumbnails = read_regions(dataset, items, settings)
    counts = {"items": len(items), "tags": len(tag_names), "vectors": len(vector_names)}
    for what, number in counts.items():
        summary.count(what, number)
    names = [titles.get(item) or item for item in items]
    return Catalogue(items, names, tag_names, tags, vector_names, vectors, regions, thumbnails)


def read_vectors(table: Table, items: Vocabulary) -> tuple[list[str], Features]:
    if not len(table):
        return [], Features.none(len(items))
    table = Table(table.frame.drop_duplicates().sort_values(["item_id", "component", "vector"]), table.origin)
    vectors = table.vectors("vector")
    mean, axes = principal_axes(
        vectors[:: 1 + len(vectors) // VECTORS_FOR_AXES], min(MAX_VECTOR_WIDTH, vectors.shape[1])
    )
    rows = Ragged.from_pairs(items.rows(table["item_id"]), np.arange(len(table)), len(items))
    return table["component"].tolist(), Features(rows, ((vectors - mean) @ axes).astype(np.float16))


def read_regions(dataset: Dataset, items: Vocabulary, settings: AcfSettings) -> tuple[Features, pd.DataFrame]:
    table, none = (
        dataset.tables.get("items"),
        (Features.none(len(items)), pd.DataFrame(columns=["id", "jpeg"], dtype=str)),
    )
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
    return Features(rows, images.regions), pd.DataFrame({"id": pictured["item_id"].tolist(), "jpeg": images.thumbnails})
