"""Reads a click request, and scores its candidates under masks over clicks and the candidates' entities."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from heedful.bundle import Contents
from heedful.errors import RequestError
from heedful.explain.bare import BareScores, Fields, distinct_rows, regular
from heedful.explain.cancellation import stop_if_unwanted
from heedful.explain.nodes import Node, node
from heedful.explain.scorer import Inputs, Reading, Scorer, Trial
from heedful.features.text import words_of
from heedful.models.dkn import ClickOutput, Dkn
from heedful.ragged import Bools, Floats, Ragged
from heedful.ranking import best_first
from heedful.tasks.clicks.catalogue import Catalogue
from heedful.tasks.clicks.knowledge import Knowledge
from heedful.tasks.clicks.request import MAX_MENTIONS_IN_ALL, Article, ClickRequest
from heedful.tasks.clicks.settings import DknSettings
from heedful.tasks.clicks.titles import Title, TitleSet, places_of
from heedful.tasks.history import bare_history, escaped, history_of, is_known_item, latest_of_each, within_window
from heedful.tasks.task import to_device, with_weights
from heedful.tasks.words import ignore_unread_words, load_lexicon

TITLES_A_PASS = 64
PAIRS_A_PASS = 200_000
PAIRS_A_CANDIDATE = 8  # what its own vector costs, in pairs
MAX_BARE_CANDIDATES = 500


@dataclass
class Link:
    """One mention of an entity in a candidate's title, which can be removed."""

    column: int
    entity: int
    places: list[int]


@dataclass
class Shown:
    id: str
    text: str
    title: Title
    row: int | None  # in the catalogue, if it is exactly the catalogue's article
    links: list[Link] = field(default_factory=list)
    vector: Tensor | None = None  # of any other, once it has been encoded

    def title_under(self, keep: np.ndarray) -> Title:
        places: dict[int, list[int]] = {}
        for link in self.links:
            if keep[link.column]:
                places[link.entity] = sorted({*places.get(link.entity, []), *link.places})
        return Title(self.title.words, places)


@dataclass(frozen=True)
class Impression:
    """The clicks take the first columns of a keep-mask."""

    clicks: list[Shown]
    candidates: list[Shown]


class ClickScorer(Scorer[ClickRequest, Impression]):
    request_type = ClickRequest
    BARE_FIELDS = frozenset({"user_id", "history", "recent", "candidates"})

    def __init__(self, contents: Contents, settings: DknSettings, device: torch.device) -> None:
        self.settings, self.device = settings, device
        self.catalogue, self.lexicon = Catalogue.load(contents, settings.title_words), load_lexicon(contents)
        self.users, self.stored = contents.ids("users"), contents.ragged("clicks")
        network = Dkn(settings, settings.word_embedding(self.lexicon), *Knowledge.load(contents).tensors())
        self.network = with_weights(network, contents, device)
        self.trained_until, self.times_are_dates = contents.facts["trained_until"], contents.facts["times_are_dates"]
        self.slope, self.intercept = contents.arrays["calibration"].tolist()
        self.vectors = self._encode(self.catalogue.titles)

    def _encode(self, titles: Sequence[Title]) -> Tensor:
        vectors = []
        for start in range(0, len(titles) or 1, TITLES_A_PASS):
            stop_if_unwanted()
            some = titles[start : start + TITLES_A_PASS]
            tensors = TitleSet.of(some, self.lexicon).tensors(np.arange(len(some)))
            vectors.append(self.network.encode(to_device(tensors, self.device)))
        return torch.cat(vectors)

    def read(self, request: ClickRequest) -> Reading[Impression]:
        inputs, articles = Inputs(), (*(request.history or ()), *request.recent, *request.candidates)
        if sum(len(article.mentions or ()) for article in articles) > MAX_MENTIONS_IN_ALL:
            raise RequestError("/candidates", f"A request may hold {MAX_MENTIONS_IN_ALL:,} mentions.")
        entries = history_of(request, self.users, self._stored_clicks, inputs)
        known = [(pointer, article) for pointer, article in entries if self._is_known(pointer, article, inputs)]
        clicks = []
        for pointer, article in latest_of_each(within_window(known, self.settings.window, inputs), inputs):
            inputs.use(pointer)
            clicks.append(self._read_article(pointer, article, inputs))
        candidates: dict[str, Shown] = {}
        excluded = set(request.exclude)
        for position, article in enumerate(request.candidates):
            pointer = f"/candidates/{position}"
            if article.item_id in candidates:
                inputs.ignore(pointer, "repeated")
            elif article.item_id not in excluded and self._is_known(pointer, article, inputs):
                candidates[article.item_id] = shown = self._read_article(pointer, article, inputs)
                shown.links = self._links(pointer, article, shown, inputs)
        return Reading(
            inputs, np.arange(len(candidates)), len(candidates), Impression(clicks, list(candidates.values()))
        )

    def _stored_clicks(self, user: int) -> list[Article]:
        return [Article(item_id=self.catalogue.items[row]) for row in self.stored[user][-self.settings.window :]]

    def _is_known(self, pointer: str, article: Article, inputs: Inputs) -> bool:
        is_known = article.title is not None or article.item_id in self.catalogue.items
        return is_known_item(pointer, is_known, "not in the catalogue, and given without a title", inputs)

    def _read_article(self, pointer: str, article: Article, inputs: Inputs) -> Shown:
        stop_if_unwanted()
        catalogue, row = self.catalogue, self.catalogue.items.row(article.item_id)
        text = catalogue.texts[row] if article.title is None else article.title
        if article.mentions is None and row >= 0 and text == catalogue.texts[row]:
            return Shown(article.item_id, text, catalogue.titles[row], row)
        if article.title is not None:
            ignore_unread_words(
                f"{pointer}/title", text, words_of(text), self.lexicon, self.settings.title_words, inputs
            )
        for position, mention in enumerate(article.mentions or []):
            if mention.entity_id not in catalogue.entities:
                inputs.ignore(f"{pointer}/mentions/{position}", "not an entity that this model knows")
        mentions = None if article.mentions is None else [(m.entity_id, m.text) for m in article.mentions]
        return Shown(article.item_id, text, catalogue.read(text, mentions), None)

    def _links(self, pointer: str, article: Article, shown: Shown, inputs: Inputs) -> list[Link]:
        entities = self.catalogue.entities
        if article.mentions is None:
            stem = f"/stored/items/{escaped(shown.id)}/entities"
            return [
                Link(inputs.use(f"{stem}/{escaped(entities[e])}"), e, places)
                for e, places in shown.title.entities.items()
            ]
        links: list[Link] = []
        for position, mention in enumerate(article.mentions):
            entity, places = entities.row(mention.entity_id), places_of(mention.text, shown.title.words)
            if any((link.entity, link.places) == (entity, places) for link in links):
                inputs.ignore(f"{pointer}/mentions/{position}", "repeated")
            elif mention.entity_id in entities:
                links.append(Link(inputs.use(f"{pointer}/mentions/{position}"), entity, places))
        return links

    def _vectors_of(self, articles: Sequence[Shown]) -> Tensor:
        vectors = self.vectors[[article.row or 0 for article in articles]]
        if unread := [article for article in articles if article.row is None and article.vector is None]:
            for article, vector in zip(unread, self._encode([article.title for article in unread]), strict=True):
                article.vector = vector
        if new := {n: article.vector for n, article in enumerate(articles) if article.vector is not None}:
            vectors[list(new)] = torch.stack(list(new.values()))
        return vectors

    def _run(self, trial: Trial[Impression]) -> ClickOutput:
        stop_if_unwanted()
        impression, keep = trial.reading.content, trial.keep
        chosen = [impression.candidates[row] for row in trial.labels]
        vectors = self._vectors_of([*impression.clicks, *chosen])
        clicks, candidates = (
            vectors[: len(impression.clicks)],
            vectors[len(impression.clicks) :].repeat(len(keep), 1, 1),
        )
        if not keep.all():
            self._unlink(candidates, chosen, keep)
        mask = torch.from_numpy(keep[:, : len(clicks)]).to(self.device)
        return self.network.compare(clicks.expand(len(keep), -1, -1), mask, candidates)

    def _unlink(self, candidates: Tensor, chosen: Sequence[Shown], keep: Bools) -> None:
        """Encodes again, once for each distinct case, the titles that a mask takes an entity from."""
        owners = np.arange(len(chosen)).repeat([len(shown.links) for shown in chosen])
        masks, links = np.nonzero(~keep[:, [link.column for shown in chosen for link in shown.links]])
        removed: dict[tuple[int, int], list[int]] = defaultdict(list)
        for mask, place, link in zip(masks.tolist(), owners[links].tolist(), links.tolist(), strict=True):
            removed[mask, place].append(link)
        cases = {tuple(own): pair for pair, own in removed.items()}
        if cases:
            vectors = self._encode([chosen[place].title_under(keep[mask]) for mask, place in cases.values()])
            rows = {case: row for row, case in enumerate(cases)}
            candidates[tuple(map(list, zip(*removed, strict=True)))] = vectors[
                [rows[tuple(r)] for r in removed.values()]
            ]

    def score(self, trials: Sequence[Trial[Impression]]) -> list[Floats]:
        return [self._score(trial) if len(trial.labels) else np.zeros((len(trial.keep), 0)) for trial in trials]

    def _score(self, trial: Trial[Impression]) -> Floats:
        step = max(1, PAIRS_A_PASS // (len(trial.labels) * (PAIRS_A_CANDIDATE + len(trial.reading.content.clicks))))
        parts = (Trial(trial.reading, trial.keep[n : n + step], trial.labels) for n in range(0, len(trial.keep), step))
        logits = torch.cat([self._run(part).logits for part in parts]).double().cpu().numpy()
        return expit(self.slope * logits + self.intercept)

    def score_bare(self, requests: Sequence[Fields]) -> BareScores | None:
        if not (found := regular(requests, self._read_bare)):
            return None
        (clicks, mask), (candidates, asked) = (
            Ragged.from_lists(lists).padded() for lists in zip(*found.values(), strict=True)
        )
        arguments = (torch.from_numpy(array).to(self.device) for array in (clicks, mask, candidates))
        logits = self.network.compare_rows(self.vectors, *arguments).logits.double().cpu().numpy()
        scores = np.where(asked, expit(self.slope * logits + self.intercept), -np.inf)
        return BareScores(list(found), scores, candidates, self.catalogue.items.ids, self.catalogue.texts)

    def _read_bare(self, request: Fields) -> tuple[list[int], list[int]]:
        items = self.catalogue.items
        clicks = bare_history(request, self.users, self.stored, items, self.settings.window)[1]
        return clicks, distinct_rows(request["candidates"], items.lookup, MAX_BARE_CANDIDATES)

    def evidence(self, trial: Trial[Impression]) -> list[list[Node]]:
        impression, pointers, keep = trial.reading.content, trial.reading.inputs.pointers, trial.keep[0]
        entities, names = self.catalogue.entities, self.catalogue.entity_names
        return [
            [
                node("click", input=pointers[n], id=click.id, name=click.text, attention=weights[n])
                for n, click in enumerate(impression.clicks)
                if keep[n]
            ]
            + [
                node("entity", input=pointers[link.column], id=entities[link.entity], name=names[link.entity])
                for link in impression.candidates[row].links
                if keep[link.column]
            ]
            for row, weights in zip(trial.labels, self._run(trial).attention[0].tolist(), strict=True)
        ]

    def label(self, reading: Reading[Impression], row: int) -> tuple[str, str | None]:
        return reading.content.candidates[row].id, reading.content.candidates[row].text

    def example(self) -> dict[str, Any]:
        counts = np.bincount(self.stored.values, minlength=len(self.catalogue.items))
        popular = [self.catalogue.items[row] for row in best_first(counts, 10)]
        return {"history": popular[::2], "candidates": popular[1::2]}

    def directory(self) -> dict[str, str]:
        return dict(zip(self.catalogue.items, self.catalogue.texts, strict=True))
