"""What a model knows of its items besides their ids and titles."""

from __future__ import annotations

from dataclasses import dataclass

from heedful.bundle import Contents
from heedful.features.vocabulary import Ids
from heedful.ragged import grown
from heedful.tables.dataset import Dataset
from heedful.tables.summary import Summary
from heedful.tasks.recommendations.item_columns import ItemColumns
from heedful.tasks.recommendations.settings import RecommendationSettings
from heedful.tasks.recommendations.tags import Tags, component_rows
from heedful.tasks.recommenders.availability import Availability
from heedful.tasks.recommenders.store import UserStore, read_titles


@dataclass(frozen=True)
class Catalogue:
    tags: Tags
    columns: ItemColumns
    availability: Availability

    @classmethod
    def empty(cls, store: UserStore, settings: RecommendationSettings) -> Catalogue:
        availability = Availability.always(0, store.period.times_are_dates if store.period else None)
        return cls(Tags.none(0, settings.tag_separator), ItemColumns.none(), availability)

    def updated(self, dataset: Dataset, items: Ids, settings: RecommendationSettings) -> Catalogue:
        table, summary = dataset.tables.get("items"), dataset.summary
        availability = self.availability.updated(table, items, settings.dates)
        before = grown(self.availability.in_stock, len(items), True)
        for what, rows in (("out of", before > availability.in_stock), ("back in", before < availability.in_stock)):
            if rows.any():
                summary.count(f"{what} stock", rows.sum())
        return Catalogue(
            self.tags.updated(component_rows(dataset, summary), items, summary),
            self.columns.updated(table, items, settings.dates, summary),
            availability,
        )

    def save(self, contents: Contents) -> None:
        for part in (self.tags, self.columns, self.availability):
            part.save(contents)

    @classmethod
    def load(cls, contents: Contents, store: UserStore, settings: RecommendationSettings) -> Catalogue:
        availability = Availability.load(contents, len(store.items), store.period)
        return cls(Tags.load(contents, settings.tag_separator), ItemColumns.load(contents), availability)


def described_items(dataset: Dataset) -> tuple[dict[str, list[str]], dict[str, str]]:
    """The ids that `items` and `components` each name, and the titles."""
    named, titles = {}, {}
    if table := dataset.tables.get("items"):
        titles = read_titles(table, dataset.summary).to_dict()
        named["items"] = list(titles)
    if "components" in dataset.tables and len(parts := component_rows(dataset, Summary())):
        named["components"] = parts["item_id"].unique().tolist()
    return named, titles
