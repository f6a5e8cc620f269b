"""DKN as a clicks model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from scipy.special import expit
from torch import Tensor
from torch.nn import functional as F

from heedful.bundle import Contents
from heedful.evaluation.calibration import LEAST_SLOPE, platt_scaling
from heedful.explain.cancellation import stop_if_unwanted
from heedful.explain.cases import Targets
from heedful.explain.masks import Masks
from heedful.explain.nodes import Node
from heedful.features.lexicon import Lexicon
from heedful.features.splits import Part
from heedful.features.text import words_of
from heedful.models.dkn import ClickOutput, Dkn, DknShape, Titles
from heedful.progress import say
from heedful.ragged import Bools, Floats, Ints, Ragged, sorted_set
from heedful.tables.dataset import Dataset
from heedful.tasks.clicks.cases import ClickCases
from heedful.tasks.clicks.entity_vectors import EntityVectors, GraphSettings, given_vectors
from heedful.tasks.clicks.neighbourhoods import Neighbourhoods
from heedful.tasks.clicks.settings import ClickSettings
from heedful.tasks.clicks.task import ClickTask
from heedful.tasks.clicks.title_tensors import TitleSet
from heedful.tasks.clicks.titles import Title
from heedful.tasks.model import Model, to_device
from heedful.tasks.settings import Range, Settings, Space
from heedful.tasks.words import WordSettings, ignore_unread_words, load_lexicon, save_lexicon

TITLES_A_PASS = 64
PAIRS_A_PASS = 400_000
PAIRS_A_CANDIDATE = 8  # what its own vector costs, in pairs of a click and a candidate
FLAT_SCORES = (
    "Higher scores did not mean more clicks where the model was calibrated, so its probabilities are all near the "
    "base rate and its effects are tiny."
)


class DknSettings(DknShape, GraphSettings, WordSettings, ClickSettings):
    PAPER: ClassVar[Mapping[str, Any]] = {
        "heads": "mlp",
        "attention": "learned",
        "loss": "logistic",
        "graph_model": "transd",
        "width": 100,
        "graph_width": 100,
        "filters": 100,
        "word_dropout": 0.0,
        "entity_dropout": 0.0,
        "hops": 1,
        "recency": False,
        "averaging": 0.0,
        "neighbours": False,
    }
    FORMER: ClassVar[Mapping[str, Any]] = {"neighbours": False}

    epochs: int = Settings.with_default("epochs", 10)
    batch_size: int = Settings.with_default("batch_size", 256)
    learning_rate: float = Settings.with_default("learning_rate", 0.001)
    loss: Literal["ranking", "logistic"] = Field(
        "ranking", description="`ranking` adds a softmax over each impression to the logistic loss."
    )

    def search(self) -> Space:
        return super().search() | {
            "filters": (24, 48, 96),
            "word_dropout": Range(0, 0.6),
            "entity_dropout": Range(0, 0.6),
            "heads": ("dot", "mlp"),
        }


class Step(NamedTuple):
    titles: Titles
    clicks: Tensor  # [B, H], rows of the titles
    click_mask: Tensor
    candidates: Tensor  # [B, C]
    candidate_mask: Tensor
    clicked: Tensor  # [B, C]


class Encoded(NamedTuple):
    cases: ClickCases
    sent: Tensor  # the vectors of the articles that came with them


class DknModel(Model[ClickTask, Dkn, Encoded]):
    TASK, SETTINGS = ClickTask, DknSettings
    CONTRASTS = True
    entities: EntityVectors | None = None
    neighbourhoods: Neighbourhoods | None = None

    def read_tables(self, dataset: Dataset) -> None:
        self.summary, self.given_vectors = dataset.summary, given_vectors(dataset, self.task.catalogue.entities)
        self.pretrained = self.settings.read_word_vectors(
            (title.words for title in self.task.catalogue.titles), dataset
        )
        if self.settings.neighbours and self.settings.context:
            self.neighbourhoods = Neighbourhoods.fit(self.task.catalogue.mentions, self.task.baselines.neighbours)

    def read_update(self, dataset: Dataset) -> None:
        assert self.entities
        neighbours = self.task.baselines.neighbours
        self.entities = self.entities.with_placed(neighbours, self.task.relinked)
        if known := self.neighbourhoods:
            self.neighbourhoods = Neighbourhoods.of(known.counts, known.n_titles, neighbours)

    def fit_encoders(self) -> None:
        log, training, titles = self.split.examples, self.split.parts[Part.TRAINING], self.task.catalogue.titles
        seen = sorted_set(log.shown.take(training).values, log.clicks.timeline.until(log.times[training[-1]]).values)
        self.lexicon = Lexicon.fit((titles[item].words for item in seen), self.settings.min_count, self.pretrained)
        self.titles = TitleSet.of(titles, self.lexicon)

    def save(self, contents: Contents, network: Dkn) -> None:
        assert self.entities
        save_lexicon(self.lexicon, contents)
        self.entities.save(contents)
        if self.neighbourhoods:
            self.neighbourhoods.save(contents)
        if self.split.parts:
            self.slope, self.intercept = self.calibration(network).tolist()
            if self.slope <= LEAST_SLOPE and FLAT_SCORES not in self.summary.notes:
                self.summary.notes.append(FLAT_SCORES)
                say(FLAT_SCORES)
        contents.calibration.arrays["calibration"] = np.array([self.slope, self.intercept])

    def load(self, contents: Contents) -> None:
        self.lexicon, self.pretrained = load_lexicon(contents), None
        self.entities = EntityVectors.load(contents)
        if self.settings.neighbours and self.settings.context:
            self.neighbourhoods = Neighbourhoods.load(contents, self.task.baselines.neighbours)
        self.slope, self.intercept = contents.calibration.arrays["calibration"].tolist()

    def build(self) -> Dkn:
        assert self.entities
        words = self.settings.word_embedding(self.lexicon, self.pretrained)
        entities, context = torch.tensor(self.entities.entities), torch.tensor(self.entities.context)
        return Dkn(self.settings, words, entities, context, self.neighbourhoods.n_learnt if self.neighbourhoods else 0)

    def new_network(self, rng: np.random.Generator) -> Dkn:
        assert self.task.graph
        with torch.random.fork_rng(devices=[]):  # the starting weights are the same whether or not this has been done
            self.entities = self.entities or EntityVectors.learn(
                self.task.graph, self.given_vectors, self.settings, rng
            )
        return self.build()

    def figures(self) -> dict[str, float]:
        return self.entities.figures if self.entities else {}

    def collate(self, examples: Ints, rng: np.random.Generator) -> Step:
        """Of a long impression, every click and a few of the rest."""
        shown, clicked = self.split.examples.offered(examples)
        order = np.lexsort((rng.random(len(clicked)), ~clicked, shown.owners))
        n_clicks = np.bincount(shown.owners, clicked)
        kept = shown.places < (n_clicks + self.settings.negatives * np.maximum(1, n_clicks))[shown.owners]
        return self.step(examples, Ragged(shown.values[order], shown.offsets).where(kept), clicked[order][kept])

    def step(self, examples: Ints, shown: Ragged, clicked: Bools) -> Step:
        (clicks, click_mask), (candidates, mask) = (
            self.split.examples.histories(examples, self.settings.window).padded(),
            shown.padded(),
        )
        items, truth = sorted_set(clicks, candidates), np.zeros(mask.shape, dtype=np.float32)
        truth[mask] = clicked
        arrays = (np.searchsorted(items, clicks), click_mask, np.searchsorted(items, candidates), mask, truth)
        return Step(self.titles.tensors(items, self.neighbourhoods), *map(torch.from_numpy, arrays))

    def loss(self, network: Dkn, step: Step) -> Tensor:
        logits, mask = network(*step[:4]).logits, step.candidate_mask
        logistic = (F.binary_cross_entropy_with_logits(logits, step.clicked, reduction="none") * mask).sum(-1)
        if self.settings.loss == "logistic":
            return logistic
        log_shares = logits.masked_fill(~mask, -1e4).log_softmax(-1)
        return logistic / (1 + self.settings.negatives) - (log_shares * step.clicked).sum(-1)

    @torch.no_grad()
    def calibration(self, network: Dkn) -> Floats:
        """On whole validation impressions, since training saw only some of the unclicked articles."""
        logits, truth = [], []
        for examples in self.plan(Part.VALIDATION, np.random.default_rng(0)):
            step = self.step(examples, *self.split.examples.offered(examples))
            logits.append(network(*step[:4]).logits[step.candidate_mask])
            truth.append(step.clicked[step.candidate_mask])
        return platt_scaling(torch.cat(logits).double().numpy(), torch.cat(truth).numpy())

    def encode_titles(self, titles: Sequence[Title]) -> Tensor:
        vectors = []
        for start in range(0, len(titles), TITLES_A_PASS):
            stop_if_unwanted()
            some = titles[start : start + TITLES_A_PASS]
            tensors = TitleSet.of(some, self.lexicon).tensors(np.arange(len(some)), self.neighbourhoods)
            vectors.append(self.network.encode(to_device(tensors, self.device)))
        return torch.cat(vectors) if vectors else torch.zeros(0)

    @cached_property
    def catalogue(self) -> Tensor:
        return self.encode_titles(self.task.catalogue.titles)

    def encode(self, cases: ClickCases) -> Encoded:
        for case, pointer, text, (words, _) in cases.sent:
            if pointer:
                is_cut = len(words) == self.settings.title_words < len(words_of(text))
                ignore_unread_words(cases.inputs, case, pointer, text, self.lexicon.words.rows_or_zero(words), is_cut)
        return Encoded(cases, self.encode_titles([article.title for article in cases.sent]))

    def vectors_of(self, batch: Encoded, articles: Ragged) -> tuple[Tensor, Bools]:
        (rows, is_real), n_stored = articles.padded(), len(self.catalogue)
        vectors = F.embedding(self.tensor(rows % n_stored), self.catalogue)
        if len(batch.sent):
            vectors[self.tensor(rows >= n_stored)] = batch.sent[self.tensor(rows[rows >= n_stored] - n_stored)]
        return vectors, is_real

    def compare(self, batch: Encoded, masks: Masks, targets: Targets) -> tuple[ClickOutput, Bools]:
        cases = batch.cases
        clicks, is_click = self.vectors_of(batch, masks.kept(cases.clicks).mapped(cases.click_articles))
        candidates, is_target = self.vectors_of(batch, targets.rows.mapped(cases.candidate_articles))
        if masks.removes and (unlinked := list(cases.unlinked(masks, targets))):
            places = Ragged.from_lists(own for own, _ in unlinked)
            vectors = self.encode_titles([title for _, title in unlinked])[self.tensor(places.owners)]
            candidates.flatten(0, 1)[self.tensor(np.flatnonzero(is_target)[places.values])] = vectors
        return self.network.compare(clicks, self.tensor(is_click), candidates), is_target

    def work(self, batch: Encoded, masks: Masks, n_targets: Ints) -> Floats:
        longest = np.diff(batch.cases.clicks.offsets)[masks.cases].max(initial=0)
        return (PAIRS_A_CANDIDATE + n_targets) * (PAIRS_A_CANDIDATE + longest) / PAIRS_A_PASS

    def score(self, batch: Encoded, masks: Masks, targets: Targets) -> Floats:
        output, is_target = self.compare(batch, masks, targets)
        slope, intercept = self.recalibration.lines[-1] if self.recalibration else (1, 0)
        return expit(
            slope * (self.slope * output.logits.double().cpu().numpy()[is_target] + self.intercept) + intercept
        )

    def evidence(self, batch: Encoded, mask: Masks, targets: Targets) -> list[list[Node]]:
        return batch.cases.evidence(mask, targets, self.compare(batch, mask, targets)[0].attention[0].tolist())


MODEL = DknModel
