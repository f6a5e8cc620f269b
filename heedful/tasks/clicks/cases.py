"""A batch of click requests: each one's clicks and candidates as articles, and the candidates' entities."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from heedful.errors import RequestError
from heedful.explain.cancellation import stop_if_unwanted
from heedful.explain.cases import Cases, Choices, Targets
from heedful.explain.inputs import InputGroup, Pointers, escaped
from heedful.explain.masks import Masks
from heedful.explain.nodes import Node, node
from heedful.ragged import Bools, Ints, Objects, Ragged, is_among, objects
from heedful.tasks.clicks.catalogue import Catalogue
from heedful.tasks.clicks.request import MAX_MENTIONS_IN_ALL, ClickRequest
from heedful.tasks.clicks.titles import Title, places_of
from heedful.tasks.recommenders.entries import Entries, EntryReader
from heedful.tasks.recommenders.store import UserStore

UNKNOWN = "not in the catalogue, and given without a title"


class SentArticle(NamedTuple):
    """One that is not exactly as the catalogue has it."""

    case: int
    pointer: str | None  # of its title, if the request gave one
    text: str
    title: Title


@dataclass(frozen=True)
class Links:
    """Mentions of entities in candidates' titles, each of which can be removed."""

    group: InputGroup
    by_candidate: Ragged  # of their entities
    places: Callable[[int], list[int]]  # a link's words in its title


@dataclass(frozen=True)
class ClickCases(Cases):
    """An article is a row of the catalogue's, or of `sent` after them. A target is a position among the candidates."""

    clicks: InputGroup
    click_ids: Objects
    click_texts: Objects
    click_articles: Ints
    candidate_articles: Ints
    links: tuple[Links, ...]
    sent: list[SentArticle]
    catalogue: Catalogue

    def unlinked(self, masks: Masks, targets: Targets) -> Iterator[tuple[list[int], Title]]:
        """Each distinct title that masks take an entity from, with its positions among the targets."""
        for links in self.links:
            owners, positions = masks.removed_from(links.group)
            candidates = np.searchsorted(links.by_candidate.offsets, positions, side="right") - 1
            places = targets.rows.find(owners, candidates)
            removed, alike = defaultdict(set), defaultdict(list)
            for place, position in zip(places[places >= 0].tolist(), positions[places >= 0].tolist(), strict=True):
                removed[place].add(position)
            for place, own in removed.items():
                alike[frozenset(own)].append(place)
            for gone, own_places in alike.items():
                yield own_places, self.title_without(links, targets.rows.values[own_places[0]], gone)

    def evidence(self, mask: Masks, targets: Targets, attention: list[list[float]]) -> list[list[Node]]:
        """For one mask, with each target's attention on the clicks that it keeps."""
        kept, entities, names = mask.kept(self.clicks).values, self.catalogue.entities, self.catalogue.entity_names
        clicks = list(
            zip(self.clicks.pointers.written(kept), self.click_ids[kept], self.click_texts[kept], strict=True)
        )
        trees = [
            [
                node("click", input=pointer, id=id_, name=text, attention=weight)
                for (pointer, id_, text), weight in zip(clicks, weights, strict=False)
            ]
            for weights in attention
        ]
        for links in self.links:
            own = links.by_candidate.positions(targets.rows.values)
            own = own.where(mask.keeps(links.group, np.zeros_like(own.values), own.values))
            found = (
                own.owners.tolist(),
                links.group.pointers.written(own.values),
                links.by_candidate.values[own.values].tolist(),
            )
            for target, pointer, entity in zip(*found, strict=True):
                trees[target].append(node("entity", input=pointer, id=entities[entity], name=names[entity]))
        return trees

    def title_without(self, links: Links, candidate: int, gone: frozenset[int]) -> Title:
        article, titles = self.candidate_articles[candidate], self.catalogue.titles
        entities: dict[int, list[int]] = {}
        for link, entity in enumerate(links.by_candidate[candidate].tolist(), links.by_candidate.offsets[candidate]):
            if link not in gone:
                entities[entity] = sorted({*entities.get(entity, []), *links.places(link)})
        return Title(
            (titles[article] if article < len(titles) else self.sent[article - len(titles)].title).words, entities
        )


class ClickReader(EntryReader):
    def __init__(self, requests: Sequence[ClickRequest], store: UserStore, window: int, catalogue: Catalogue) -> None:
        super().__init__(requests, store, window)
        self.catalogue, self.sent = catalogue, list[SentArticle]()

    def cases(self) -> ClickCases:
        inputs, history, offered = self.inputs, self.history(), self.candidates()
        self.check_mentions(history, offered)
        clicks, is_known = history.take(self.used(history, self.known(history), UNKNOWN)), self.known(offered)
        offered = offered.take(
            inputs.ignore(offered.pointers, {UNKNOWN: ~is_known, "repeated": self.repeated(offered, is_known)})
        )
        (click_articles, click_texts), (articles, texts) = self.articles(clicks), self.articles(offered)
        rows = Ragged.from_owners(offered.cases, np.arange(len(offered)), len(self.requests))
        return ClickCases(
            inputs,
            Choices.of(self.requests, Targets(rows, offered.ids, texts)),
            inputs.use(clicks.pointers),
            clicks.ids,
            click_texts,
            click_articles,
            articles,
            (self.stored_links(offered, articles), self.sent_links(offered, articles)),
            self.sent,
            self.catalogue,
        )

    def check_mentions(self, *entries: Entries) -> None:
        counts: dict[int, int] = defaultdict(int)
        for _, case, _, article in (found for own in entries for found in own.detailed()):
            counts[case] += len(article.get("mentions") or ())
            if counts[case] > MAX_MENTIONS_IN_ALL:
                message = f"A request may hold {MAX_MENTIONS_IN_ALL:,} mentions."
                self.inputs.refusals.setdefault(case, RequestError("/candidates", message))

    def known(self, entries: Entries) -> Bools:
        is_known = entries.items < len(self.store.items)
        for position in entries.is_detailed.nonzero()[0].tolist():
            is_known[position] |= entries.details[position].get("title") is not None
        is_known &= ~is_among(entries.cases, np.fromiter(self.inputs.refusals, np.int64))  # which need no more work
        self.tally_items(entries, is_known)
        return is_known

    def articles(self, entries: Entries) -> tuple[Ints, Objects]:
        """Each entry's article, and its text."""
        catalogue, n_items = self.catalogue, len(self.store.items)
        articles, texts = entries.items.copy(), self.store.titles[entries.items % n_items]
        for position, case, pointer, article in entries.detailed():
            stop_if_unwanted()
            text, mentions = article.get("title"), article.get("mentions")
            if mentions is None and articles[position] < n_items and text in (None, texts[position]):
                continue
            for place, mention in enumerate(mentions or ()):
                if mention["entity_id"] not in catalogue.entities:
                    self.inputs.ignore_one(case, f"{pointer}/mentions/{place}", "not an entity that this model knows")
            articles[position], texts[position] = n_items + len(self.sent), texts[position] if text is None else text
            title = catalogue.read_article(article | {"title": texts[position]})
            self.sent.append(SentArticle(case, None if text is None else f"{pointer}/title", texts[position], title))
        return articles, texts

    def stored_links(self, offered: Entries, articles: Ints) -> Links:
        catalogue = self.catalogue
        entities = catalogue.mentions.take_known(np.where(articles < len(catalogue.titles), articles, -1))
        owners, items = entities.owners, Pointers.under("/stored/items", offered.cases, offered.ids)
        pointers = items.below(owners, "/entities", catalogue.entities.array[entities.values])
        return Links(
            self.inputs.use(pointers),
            entities,
            lambda link: catalogue.titles[articles[owners[link]]].entities[int(entities.values[link])],
        )

    def sent_links(self, offered: Entries, articles: Ints) -> Links:
        """A title that came without mentions was linked by name, and those links are named as stored ones are."""
        found: list[tuple[int, str, Any, int, list[int]]] = []  # the candidate, stem, step, entity and words of each
        known, n_items = self.catalogue.entities, len(self.catalogue.titles)
        for candidate, case, pointer, article in offered.detailed():
            if articles[candidate] < n_items:
                continue
            title, own = self.sent[articles[candidate] - n_items].title, []
            if article.get("mentions") is None:
                stem = f"/stored/items/{escaped(article['item_id'])}/entities"
                found += [(candidate, stem, known[entity], entity, words) for entity, words in title.entities.items()]
            for place, mention in enumerate(article.get("mentions") or ()):
                link = (known.row(mention["entity_id"]), places_of(mention.get("text"), title.words))
                if link in own:
                    self.inputs.ignore_one(case, f"{pointer}/mentions/{place}", "repeated")
                elif link[0] >= 0:
                    own.append(link)
                    found.append((candidate, f"{pointer}/mentions", place, *link))
        candidates, stems, steps, entities, places = (objects(link[n] for link in found) for n in range(5))
        owners = candidates.astype(np.int64)
        group = self.inputs.use(Pointers(offered.cases[owners], steps, stems.__getitem__))
        return Links(group, Ragged.from_owners(owners, entities.astype(np.int64), len(offered)), places.__getitem__)
