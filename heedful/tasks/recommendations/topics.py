"""The reasons for a recommendation: a past item, those of one series or tag, or one of the user's attributes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from heedful.explain.nodes import Node
from heedful.explain.reasons import Topic
from heedful.features.caching import text_cache
from heedful.tables.columns import column_key
from heedful.tasks.recommendations.settings import RecommendationSettings
from heedful.tasks.recommendations.tags import Tags
from heedful.tasks.recommenders.store import UserStore
from heedful.tasks.recommenders.topics import Trait, past_item_topics, title_of

MAX_SERIES = 20  # more items of one name are a kind of thing, with serial numbers
CACHED_ITEMS = 50_000
SEQUEL = re.compile(r"( \(|: | - | and the |,? (part|vol\.?|volume|book|episode) \w+\b| (\d\d?|[IVX]{1,4})\b).*", re.I)


def series_of(title: str) -> str:
    """`Toy Story 2 (1999)` is of the series `Toy Story`."""
    return SEQUEL.sub("", title, count=1)


class Topics:
    def __init__(self, store: UserStore, tags: Tags, settings: RecommendationSettings) -> None:
        self.store, self.tags, self.verb = store, tags, settings.verb
        self.unmentioned = {Trait("tag", name) for name in settings.not_in_reasons}
        self.unmentioned_items = set(store.items.known_rows(settings.not_in_reasons))
        self.unmentioned_columns = set(map(column_key, settings.not_in_reasons))
        sizes = Counter(series_of(title) for id_, title in store.titles_by_id().items() if title != id_)
        self.series = {name for name, size in sizes.items() if 1 < size <= MAX_SERIES and len(name) > 3}
        self.traits_of = text_cache(self._traits_of, CACHED_ITEMS)

    def _traits_of(self, item: str) -> frozenset[Trait]:
        if (row := self.store.items.row(item)) < 0:
            return frozenset()
        traits = [Trait("tag", tag) for tag in self.tags.of(row)]
        return frozenset(traits + [Trait("series", name) for name in self.series & {series_of(self.store.titles[row])}])

    def of(self, evidence: list[Node], labels: list[str]) -> Iterator[Topic]:
        items = []
        for node in filter(self.may_mention, evidence):
            name, inputs = node["input"][1:], [node["input"]]
            if node["kind"] == "attribute":
                value = node["name"].removeprefix(f"{node['id']}: ")
                yield Topic(name, f"Because your {node['id'].replace('_', ' ')} is {value}", inputs)
            elif name.startswith("similar_to"):
                yield Topic(name, f"Similar to {title_of(node)}", inputs)
            else:
                items.append(node)
        yield from past_item_topics(items, labels, self.traits_of, self.sentence)

    def may_mention(self, node: Node) -> bool:
        if node["kind"] == "attribute":
            return node["id"] not in self.unmentioned_columns
        return not self.unmentioned or (
            self.unmentioned.isdisjoint(self.traits_of(node["id"]))
            and self.store.items.row(node["id"]) not in self.unmentioned_items
        )

    def sentence(self, trait: Trait | None, count: int, title: str) -> str:
        if trait is None:
            return f"Because you {self.verb} {title}" + f" {count} times" * (count > 1)
        shared = f"with {trait.name} in the title" if trait.kind == "series" else f"tagged {trait.name}"
        return f"Because you {self.verb} {title} and {count - 1} more {shared}"
