"""The base of models that score an item by its product with a profile of the history.

A subclass makes tensors of histories and of items. Losses, ranking and evidence are here.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from heedful.bundle import Contents
from heedful.explain.cases import Choices, Outputs, Targets
from heedful.explain.masks import Masks
from heedful.explain.nodes import Node, node
from heedful.explain.reasons import Topic
from heedful.features.splits import Part
from heedful.models.next_item import NextItemShape
from heedful.ragged import Floats, Ints, Ragged, sorted_set
from heedful.tables.dataset import Dataset
from heedful.tasks.model import Model, N, to_device
from heedful.tasks.recommendations.cases import RecommendationCases
from heedful.tasks.recommendations.context import Histories, context_of
from heedful.tasks.recommendations.examples import Examples
from heedful.tasks.recommendations.links import Links, TrainingLinks
from heedful.tasks.recommendations.new_items import NewItems
from heedful.tasks.recommendations.settings import RecommendationSettings
from heedful.tasks.recommendations.similarity import CONTENDERS, diversified, likeness
from heedful.tasks.recommendations.tags import Tags
from heedful.tasks.recommendations.task import RecommendationTask
from heedful.tasks.recommendations.topics import Topics

MAX_VALIDATION_STEPS = 40
MAX_STEPS_AN_EPOCH = 1_000
EXCLUDED = -1e4
ITEMS_A_PASS = 16_384
ENTRIES_A_PASS = 16_384


class NextItemSettings(RecommendationSettings, NextItemShape):
    PAPER: ClassVar[Mapping[str, Any]] = {"loss": "bpr", "links": False, "least_recency": 0.0, "averaging": 0.0}

    loss: Literal["softmax", "bpr"] = Field("softmax", description="`bpr` compares each item with one unseen item.")
    softmax_items: int = Field(4096, ge=1, description="With more items than this, the softmax is over a sample.")
    components: bool = Field(True, description="Read the items' tags, and any vectors and images that the model uses.")


class Encoded(NamedTuple):
    cases: RecommendationCases
    new_items: NewItems | None
    shared: Any = None  # what a model makes of the entries before any mask

    def histories(self, cases: Ints, positions: Ragged) -> Histories:
        return Histories(self.cases.users[cases], positions, self.cases.items, self.cases.weights, self.new_items)


class Step(NamedTuple):
    histories: Any
    context: Any
    pool: Any  # the items that are scored
    offsets: (
        Tensor  # [E, pool], added to the scores: seen and unavailable items are out, and sampled ones are corrected
    )
    targets: Tensor  # [E, horizon], columns of the pool
    weights: Tensor
    rivals: Tensor  # [E, horizon], for BPR


class NextItemModel(Model[RecommendationTask, N, Encoded]):
    """Its network is a `NextItemNetwork`."""

    TASK = RecommendationTask
    CONTRASTS = True
    NEIGHBOURS_TOGETHER: ClassVar[int]  # examples that follow each other, and so share most of their history
    network: Any
    links: Links | None = None

    @abstractmethod
    def history_tensors(self, histories: Histories) -> Any: ...

    @abstractmethod
    def item_tensors(self, items: Ints, new_items: NewItems | None = None) -> Any: ...

    def profiles(self, batch: Encoded, cases: Ints, positions: Ragged) -> tuple[Tensor, Tensor]:
        """For these cases, with these of their entries: [E, D], and the attention [E, W] on each, oldest first."""
        return self.network.attend(to_device(self.history_tensors(batch.histories(cases, positions)), self.device))

    def parts_of(self, batch: Encoded, positions: Ints) -> list[Any]:
        """What the network attended to within each of these entries."""
        return [None] * len(positions)

    def history_starts(self, firsts: Ints, ends: Ints) -> Ints:
        """In training, from each user's first event. A later start may let examples share more."""
        return firsts

    @property
    def tags(self) -> Tags:
        """Those that the network reads."""
        return self.task.catalogue.tags.learnt if self.settings.components else Tags.none(len(self.task.store.items))

    def read_tables(self, dataset: Dataset) -> None:
        if self.task.store.period is None:
            self.settings = self.settings.model_copy(update={"links": False, "least_recency": 0.0})
        if self.settings.repeats and "least_recency" not in self.settings.model_fields_set:
            # How often an item was bought shows only if older purchases count too.
            self.settings = self.settings.model_copy(update={"least_recency": 0.0})

    def save(self, contents: Contents, network: N) -> None:
        if self.links:
            self.links.save(contents)

    def load(self, contents: Contents) -> None:
        self.links = Links.load(contents) if self.settings.links else None

    def fit_encoders(self) -> None:
        self.examples, store = Examples(self.task, self.split), self.task.store
        self.links = TrainingLinks.fit(store.liked, len(store.items)) if self.settings.links else None

    def plan(self, part: Part, rng: np.random.Generator) -> list[Ints]:
        steps = self.steps_of_runs(self.examples.parts[part], self.NEIGHBOURS_TOGETHER, rng)
        return steps if part == Part.TRAINING else steps[:MAX_VALIDATION_STEPS]

    def step_size(self, n_examples: int) -> int:
        """Every step updates whole tables, so large data takes larger steps."""
        return max(super().step_size(n_examples), min(4 * self.settings.batch_size, n_examples // MAX_STEPS_AN_EPOCH))

    def training_histories(self, examples: Ints) -> Histories:
        log = self.examples
        positions = log.histories(self.history_starts(log.firsts[examples], log.ends[examples]), examples)
        return Histories(log.users[examples], positions, log.items, log.weights)

    def collate(self, examples: Ints, rng: np.random.Generator) -> Step:
        log, histories = self.examples, self.training_histories(examples)
        answers = log.answers_of(examples)
        corrections: Floats = np.zeros(1)
        if self.settings.loss == "bpr" and log.part_of[examples[0]] == Part.TRAINING:
            rivals = log.rivals(examples, answers, rng)
            pool = sorted_set(answers.items, rivals)
        else:
            rivals, (pool, corrections) = answers.items, log.softmax_pool(answers, self.settings.softmax_items, rng)
        offsets, seen = np.empty((len(examples), len(pool)), dtype=np.float32), histories.positions.mapped(log.items)
        offsets[:] = corrections
        if log.availability.is_limited:
            offsets[~log.is_available(examples, pool)] = EXCLUDED
        if not self.settings.repeats:
            columns = np.searchsorted(pool, seen.values).clip(max=len(pool) - 1)
            in_pool = pool[columns] == seen.values
            offsets[seen.owners[in_pool], columns[in_pool]] = EXCLUDED
        arrays = (offsets, np.searchsorted(pool, answers.items), answers.weights, np.searchsorted(pool, rivals))
        context = self.context(histories, self.task.attributes.rows.take(histories.users), pool)
        return Step(self.history_tensors(histories), context, self.item_tensors(pool), *map(torch.from_numpy, arrays))

    def context(self, histories: Histories, attributes: Ragged, pool: Ints | None) -> Any:
        return context_of(histories, attributes, pool, len(self.task.store.items), self.links, self.settings.repeats)

    def loss(self, network: N, step: Step) -> Tensor:
        scores = network(*step[:3]) + step.offsets
        if self.settings.loss == "bpr":
            return weighted_sum(F.softplus(scores.gather(1, step.rivals) - scores.gather(1, step.targets)), step)
        return weighted_sum(-scores.log_softmax(-1).gather(1, step.targets), step)

    def validation_loss(self, network: N, step: Step) -> Tensor:
        """1 - 1 / log2(1 + rank). A log loss would be ruled by the few items that training never saw."""
        scores = network(*step[:3]) + step.offsets.masked_fill(step.offsets > EXCLUDED, 0)
        ranks = torch.stack([(scores >= own[:, None]).sum(-1) for own in scores.gather(1, step.targets).T], 1)
        return weighted_sum(1 - 1 / torch.log2(1 + ranks), step)

    @cached_property
    def catalogue(self) -> tuple[Tensor, Tensor]:
        """Every item's vector as a column, by which one profile is multiplied faster, and its bias."""
        n_items = len(self.task.store.items)
        passes = np.array_split(np.arange(n_items), 1 + n_items // ITEMS_A_PASS)
        parts = [self.network.candidates(to_device(self.item_tensors(items), self.device)) for items in passes]
        vectors, biases = (torch.cat(column) for column in zip(*parts, strict=True))
        return vectors.T.contiguous(), biases

    def columns_of(self, batch: Encoded, items: Ints) -> tuple[Tensor, Tensor]:
        (columns, biases), rows = self.catalogue, self.tensor(items % len(self.task.store.items))
        columns, biases, is_new = columns.index_select(1, rows), biases[rows], items >= len(self.task.store.items)
        if is_new.any():
            new = self.network.candidates(to_device(self.item_tensors(items[is_new], batch.new_items), self.device))
            columns[:, self.tensor(is_new)], biases[self.tensor(is_new)] = new[0].T, new[1]
        return columns, biases

    def vectors_of(self, batch: Encoded, items: Ints) -> Tensor:
        return self.columns_of(batch, items)[0].T

    def encode(self, cases: RecommendationCases) -> Encoded:
        return Encoded(cases, NewItems.of(cases, self.tags, None))

    def work(self, batch: Encoded, masks: Masks, n_targets: Ints) -> Floats:
        offsets = batch.cases.history.offsets
        return (1 + offsets[masks.cases + 1] - offsets[masks.cases] + n_targets) / ENTRIES_A_PASS

    def scores(self, batch: Encoded, masks: Masks, pool: Ints | None) -> Floats:
        """Masks x the sorted pool, or else the catalogue."""
        cases, (columns, biases) = batch.cases, self.catalogue if pool is None else self.columns_of(batch, pool)
        kept, attributes = masks.kept(cases.history), masks.kept(cases.attributes.group).mapped(cases.attributes.rows)
        context = to_device(self.context(batch.histories(masks.cases, kept), attributes, pool), self.device)
        scores = self.network.scores(*self.profiles(batch, masks.cases, kept), context, columns, biases)
        if len(cases.similar_to.rows) and len(own := np.diff(cases.similar_to.group.offsets)[masks.cases].nonzero()[0]):
            given = masks.take(own).kept(cases.similar_to.group).mapped(cases.similar_to.rows)
            scores[self.tensor(own)] = likeness(given, self.vectors_of(batch, given.values), columns)
        return scores.cpu().numpy()

    def score_every_label(self, batch: Encoded, masks: Masks) -> Floats:
        return self.scores(batch, masks, None)

    def score(self, batch: Encoded, masks: Masks, targets: Targets) -> Floats:
        pool = sorted_set(targets.rows.values)
        return self.scores(batch, masks, pool)[targets.rows.owners, pool.searchsorted(targets.rows.values)]

    def decode(self, batch: Encoded, masks: Masks, choices: Choices) -> Outputs:
        if not (diversity := batch.cases.diversity[masks.cases]).any():
            return super().decode(batch, masks, choices)
        contenders = replace(choices, k=np.maximum(choices.k, CONTENDERS * (diversity > 0)))
        return diversified(
            super().decode(batch, masks, contenders), diversity, choices.k, partial(self.vectors_of, batch)
        )

    def evidence(self, batch: Encoded, mask: Masks, targets: Targets) -> list[list[Node]]:
        cases, kept = batch.cases, mask.kept(batch.cases.history)
        similar, attributes = (mask.kept(own.group).values for own in (cases.similar_to, cases.attributes))
        items = np.concatenate([cases.items[kept.values], cases.similar_to.rows[similar]])
        columns = (
            cases.history.pointers.written(kept.values) + cases.similar_to.group.pointers.written(similar),
            targets.labels[items],
            targets.names[items],
            [1 / len(similar)] * len(similar)
            if len(similar)
            else self.profiles(batch, mask.cases, kept)[1][0].tolist(),
            self.parts_of(batch, kept.values) + [None] * len(similar),
        )
        tree = [
            node("item", input=pointer, id=id_, name=title, attention=weight, parts=parts)
            for pointer, id_, title, weight, parts in zip(*columns, strict=False)
        ]
        values = (self.task.attributes.listed[row] for row in cases.attributes.rows[attributes].tolist())
        for pointer, (column, value) in zip(cases.attributes.group.pointers.written(attributes), values, strict=True):
            tree.append(node("attribute", input=pointer, id=column, name=f"{column}: {value}"))
        return [tree] * len(targets.rows.values)

    @cached_property
    def _topics(self) -> Topics:
        return Topics(self.task.store, self.task.catalogue.tags, self.settings)

    def topics(self, evidence: list[Node], labels: list[str]) -> Iterator[Topic]:
        return self._topics.of(evidence, labels)


def weighted_sum(values: Tensor, step: Step) -> Tensor:
    return (values * step.weights).sum(-1)
