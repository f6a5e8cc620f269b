"""The reasons for a click: an earlier one, those about one entity, or an entity of the article itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from heedful.explain.nodes import Node
from heedful.explain.reasons import Topic
from heedful.features.caching import text_cache
from heedful.tasks.clicks.catalogue import Catalogue
from heedful.tasks.clicks.settings import ClickSettings
from heedful.tasks.recommenders.store import UserStore
from heedful.tasks.recommenders.topics import Trait, past_item_topics

CACHED_ARTICLES = 50_000
OWN_ENTITY = 0.25  # the weight of what says nothing about this reader


class Topics:
    def __init__(self, store: UserStore, catalogue: Catalogue, settings: ClickSettings) -> None:
        self.store, self.catalogue, self.verb = store, catalogue, settings.verb
        self.unmentioned = set(settings.not_in_reasons)
        self.traits_of = text_cache(self._traits_of, CACHED_ARTICLES)

    def _traits_of(self, article: str) -> frozenset[Trait]:
        entities = self.catalogue.titles[row].entities if (row := self.store.items.row(article)) >= 0 else ()
        return frozenset(Trait("entity", self.catalogue.entities[entity]) for entity in entities)

    def of(self, evidence: list[Node], labels: list[str]) -> Iterator[Topic]:
        clicks, mentions = list[Node](), defaultdict[str, list[Node]](list)
        for node in filter(self.may_mention, evidence):
            (clicks if node["kind"] == "click" else mentions[node["id"]]).append(node)
        own = frozenset(Trait("entity", entity) for entity in mentions)
        yield from past_item_topics(
            clicks, labels, lambda id_: own if id_ in labels else self.traits_of(id_), self.sentence
        )
        for entity, nodes in mentions.items():
            text, inputs = f"It is about {nodes[0]['name']}", [node["input"] for node in nodes]
            yield Topic(f"items/{labels[0]}/entities/{entity}", text, inputs, [OWN_ENTITY])

    def may_mention(self, node: Node) -> bool:
        return not self.unmentioned or self.unmentioned.isdisjoint(
            [node["id"], *(trait.name for trait in self.traits_of(node["id"]))]
        )

    def sentence(self, trait: Trait | None, count: int, title: str) -> str:
        if trait is None:
            return f"Because you {self.verb} {title}"
        name = self.catalogue.entity_names[self.catalogue.entities.row(trait.name)]
        return f"Because you {self.verb} {title} and {count - 1} more about {name}"
