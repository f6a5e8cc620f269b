"""The articles that a model knows, and how it reads a new one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from heedful.bundle import Contents
from heedful.features.text import words_of
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Ragged
from heedful.tables.dataset import Dataset
from heedful.tasks.clicks.request import MAX_MENTIONS, MAX_TITLE_CHARACTERS
from heedful.tasks.clicks.titles import Linker, Title, places_of
from heedful.tasks.recommenders.store import read_titles

MENTION_COLUMNS = ["item_id", "entity_id", "text"]


@dataclass(frozen=True)
class Articles:
    """The `items` and `mentions` tables, checked."""

    titles: pd.Series
    mentions: pd.DataFrame

    @classmethod
    def read(cls, dataset: Dataset, titles: pd.Series | None = None) -> Articles:
        """`titles` take the place of the items table."""
        summary = dataset.summary
        if titles is None:
            titles = read_titles(dataset.require("items", "Clicks need an items table: item_id and title."), summary)
        mentions = pd.DataFrame(columns=MENTION_COLUMNS, dtype=str)
        if len(dataset.tables.get("mentions", ())):
            table = summary.drop_incomplete(dataset.tables["mentions"], "mentions", "item_id", "entity_id")
            unknown = titles.index.get_indexer(table["item_id"]) < 0
            table = summary.drop(table, unknown, "mentions of articles that are not in items")
            mentions = table.frame.reindex(columns=MENTION_COLUMNS, fill_value="").drop_duplicates()
        return cls(titles, mentions.sort_values(MENTION_COLUMNS))

    def mentions_by_item(self) -> dict[str, list[tuple[str, str]]]:
        grouped: dict[str, list[tuple[str, str]]] = {}
        for item, entity, text in zip(*(self.mentions[column].tolist() for column in MENTION_COLUMNS), strict=True):
            grouped.setdefault(item, []).append((entity, text))
        return grouped

    def entries_beyond(self, items: Vocabulary) -> dict[str, dict[str, Any]]:
        """The articles that a model does not hold, in full, as a request gives them."""
        mentions = {
            item: [{"entity_id": entity, "text": text} for entity, text in pairs[:MAX_MENTIONS]]
            for item, pairs in self.mentions_by_item().items()
        }
        return {
            item: {"item_id": item, "title": text[:MAX_TITLE_CHARACTERS], "mentions": mentions.get(item)}
            for item, text in self.titles.items()
            if item not in items
        }


@dataclass
class Catalogue:
    """The title of each of a store's items."""

    titles: list[Title]
    entities: Vocabulary
    entity_names: list[str]
    linker: Linker
    title_words: int

    @classmethod
    def of(cls, articles: Articles, entities: Vocabulary, labels: list[tuple[str, str]], title_words: int) -> Catalogue:
        """`labels` are (entity, name) pairs from the graph."""
        named = articles.mentions[articles.mentions["text"] != ""]
        commonest = named.groupby(["entity_id", "text"]).size().sort_values(kind="stable").index
        names = dict(labels[::-1]) | dict(commonest.tolist())
        catalogue = cls([], entities, [names.get(id_, id_) for id_ in entities], Linker({}), title_words)
        texts, given = articles.titles.to_dict(), articles.mentions_by_item()
        annotated = {item: catalogue.read(texts[item], mentions) for item, mentions in given.items()}
        catalogue.linker = Linker.learn(
            zip(named["text"].tolist(), entities.rows(named["entity_id"]).tolist(), strict=True),
            list(annotated.values()),
            [(name, entities.row(entity)) for entity, name in labels if entity in entities],
        )
        catalogue.titles = [annotated.get(item) or catalogue.read(text) for item, text in texts.items()]
        return catalogue

    def updated(self, articles: Articles, entities: Vocabulary, labels: list[tuple[str, str]]) -> Catalogue:
        """`articles` has every title, with this catalogue's first, and `entities` has its entities first."""
        given, new = articles.mentions_by_item(), Catalogue.of(articles, entities, labels, self.title_words)
        names = [
            new_name if old == id_ else old
            for id_, old, new_name in zip(entities, self.entity_names, new.entity_names, strict=False)
        ]
        is_new = {name: row for name, row in new.linker.names.items() if row >= len(self.entities)}
        later = Catalogue(
            [],
            entities,
            names + new.entity_names[len(names) :],
            Linker(is_new | dict(self.linker.names)),
            self.title_words,
        )
        for row, (item, text) in enumerate(articles.titles.items()):
            if item in given:
                later.titles.append(new.titles[row])
            elif row < len(self.titles) and self.titles[row].words == new.titles[row].words:
                later.titles.append(self.titles[row])
            else:
                kept = (
                    [(entities[entity], names[entity]) for entity in self.titles[row].entities]
                    if row < len(self.titles)
                    else []
                )
                later.titles.append(later.read(text, kept or None))
        return later

    def read(self, text: str, mentions: Iterable[tuple[str, str | None]] | None = None) -> Title:
        """With no (entity, text) pairs given, the title is linked by name. Unknown entities are left out."""
        words = words_of(text, self.title_words)
        if mentions is None:
            return self.linker.link(words)
        places: dict[int, set[int]] = {}
        for entity, mention in mentions:
            if entity in self.entities:
                places.setdefault(self.entities.row(entity), set()).update(places_of(mention, words))
        return Title(words, {entity: sorted(found) for entity, found in places.items()})

    def read_article(self, article: Mapping[str, Any]) -> Title:
        """As a request gives it in full."""
        mentions = article.get("mentions")
        return self.read(article["title"], mentions and [(m["entity_id"], m.get("text")) for m in mentions])

    @cached_property
    def mentions(self) -> Ragged:
        return Ragged.from_lists(list(title.entities) for title in self.titles)

    def save(self, contents: Contents) -> None:
        names = self.linker.names
        contents.store.put_vocabulary("entities", self.entities, name=self.entity_names)
        contents.store.put_vocabulary("names", map(" ".join, names), entity=list(names.values()))
        contents.store.put_ragged("mentions", self.mentions)
        contents.store.put_ragged(
            "places", Ragged.from_lists(p for title in self.titles for p in title.entities.values())
        )

    @classmethod
    def load(cls, contents: Contents, texts: Iterable[str], title_words: int) -> Catalogue:
        store = contents.store
        mentions, places, names = store.ragged("mentions"), store.ragged("places"), store.tables["names"]
        titles = [
            Title(
                words_of(text, title_words),
                {e: places[n].tolist() for n, e in enumerate(mentions[row].tolist(), start)},
            )
            for row, (text, start) in enumerate(zip(texts, mentions.offsets.tolist(), strict=False))
        ]
        linker = Linker({tuple(name.split(" ")): row for name, row in zip(names["id"], names["entity"], strict=True)})
        return cls(titles, store.ids("entities"), store.tables["entities"]["name"].tolist(), linker, title_words)
