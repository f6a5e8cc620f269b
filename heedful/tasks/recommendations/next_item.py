"""The base of models that score an item by its product with a profile of the history.

A subclass makes tensors of histories and of items. Sampling, losses, ranking and evidence are here.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from heedful.bundle import Contents
from heedful.explain.cases import Targets
from heedful.explain.masks import Masks
from heedful.explain.nodes import Node, node
from heedful.explain.reasons import Topic
from heedful.features.splits import Part
from heedful.features.timeline import item_histories
from heedful.ragged import Bools, Floats, Ints, Ragged, padded_spans, sorted_set
from heedful.tables.dataset import Dataset
from heedful.tables.table import Table
from heedful.tasks.model import Model, N, to_device
from heedful.tasks.recommendations.settings import RecommendationSettings
from heedful.tasks.recommendations.tags import Tags, component_rows
from heedful.tasks.recommendations.task import RecommendationCases, RecommendationTask
from heedful.tasks.recommendations.topics import Topics
from heedful.tasks.recommenders.topics import check_unmentioned

MAX_VALIDATION_STEPS = 40
MAX_STEPS_AN_EPOCH = 1_000
SAMPLING_ROUNDS = 4
EXCLUDED = -1e4
ITEMS_A_PASS = 16_384
ENTRIES_A_PASS = 16_384


class NextItemSettings(RecommendationSettings):
    loss: Literal["softmax", "bpr"] = Field("softmax", description="`bpr` compares each item with one unseen item.")
    softmax_items: int = Field(4096, ge=1, description="With more items than this, the softmax is over a sample.")
    components: bool = Field(True, description="Read the items' tags, and any vectors and images that the model uses.")
    tag_separator: str | None = Field(
        None, min_length=1, description="What parts several tags in a cell, `space` or `none`. Default: from the data."
    )


class Histories(NamedTuple):
    """The same in training and in scoring. Histories that overlap point at the same entries."""

    users: Ints  # for each history; -1 for a new user
    positions: Ragged  # in `items`, oldest first
    items: Ints


class Encoded(NamedTuple):
    cases: RecommendationCases
    shared: Any = None  # what a model makes of the entries before any mask


class Step(NamedTuple):
    histories: Any
    pool: Any  # the items that are scored
    offsets: Tensor  # [E, pool], added to the scores: seen items are out, and sampled ones are corrected
    targets: Tensor  # [E, horizon], columns of the pool
    target_mask: Tensor
    rivals: Tensor  # [E, horizon], for BPR


class NextItemModel(Model[RecommendationTask, N, Encoded]):
    """Its network's `candidates(items)` gives their vectors and biases, and calling it scores histories x items."""

    TASK = RecommendationTask
    CONTRASTS = True
    NEIGHBOURS_TOGETHER: ClassVar[int]  # examples that follow each other, and so share most of their history
    network: Any

    @abstractmethod
    def history_tensors(self, histories: Histories) -> Any: ...

    @abstractmethod
    def item_tensors(self, items: Ints) -> Any: ...

    @abstractmethod
    def profiles(self, batch: Encoded, cases: Ints, positions: Ragged) -> tuple[Tensor, Tensor]:
        """For these cases, with these of their entries: [E, D], and the attention [E, W] on each, oldest first."""

    def parts_of(self, batch: Encoded, positions: Ints) -> list[Any]:
        """What the network attended to within each of these entries."""
        return [None] * len(positions)

    def history_starts(self, firsts: Ints, examples: Ints) -> Ints:
        """In training, from each user's first event. A later start may let examples share more."""
        return firsts

    def read_components(self, dataset: Dataset, parts: Table) -> None:
        """What a model takes from them besides the tags, which serve reasons."""

    def read_tables(self, dataset: Dataset) -> None:
        parts, items = component_rows(dataset, self.settings.components), self.task.store.items
        self.tags = Tags.read(parts, items, self.settings.tag_separator, dataset.summary)
        check_unmentioned(self.settings.not_in_reasons, items.ids, self.tags.names.ids)
        self.read_components(dataset, parts)

    def save(self, contents: Contents, network: N) -> None:
        self.tags.save(contents)

    def load(self, contents: Contents) -> None:
        self.tags = Tags.load(contents)

    def fit_encoders(self) -> None:
        events = self.split.examples.timeline.events
        self.items, self.users, self.user_offsets = events.values, events.owners, events.offsets
        self.part_of = np.zeros(len(self.items), dtype=np.int64)
        for part, rows in self.split.parts.items():
            self.part_of[rows] = part
        stored = self.task.store.histories
        self.counts = np.bincount(stored.values, minlength=len(self.task.store.items))
        self.trained_items = np.flatnonzero(self.counts)
        self.seen_pairs = np.sort(stored.owners * len(self.counts) + stored.values)

    def plan(self, part: Part, rng: np.random.Generator) -> list[Ints]:
        steps = self.steps_of_runs(self.split.parts[part], self.NEIGHBOURS_TOGETHER, rng)
        return steps if part == Part.TRAINING else steps[:MAX_VALIDATION_STEPS]

    def step_size(self, n_examples: int) -> int:
        """Every step updates whole tables, so large data takes larger steps."""
        return max(super().step_size(n_examples), min(4 * self.settings.batch_size, n_examples // MAX_STEPS_AN_EPOCH))

    def training_histories(self, examples: Ints) -> Histories:
        users = self.users[examples]
        starts = self.history_starts(self.user_offsets[users], examples)
        return Histories(users, item_histories(self.items, starts, examples, self.settings.window), self.items)

    def collate(self, examples: Ints, rng: np.random.Generator) -> Step:
        settings, items, histories = self.settings, self.items, self.training_histories(examples)
        ends = np.minimum(self.user_offsets[histories.users + 1], examples + settings.horizon)
        ahead, is_target = padded_spans(examples, ends)
        is_target &= self.part_of[ahead] == self.part_of[examples][:, None]
        rivals = targets = np.where(is_target, items[ahead], items[examples][:, None])
        corrections: Floats = np.zeros(1)
        if settings.loss == "bpr" and self.part_of[examples[0]] == Part.TRAINING:
            rivals = self.unseen_items(histories.users, targets, rng)
            pool = sorted_set(targets, rivals)
        else:
            pool, corrections = self.softmax_pool(targets, is_target, rng)
        offsets, seen = np.empty((len(examples), len(pool)), dtype=np.float32), histories.positions.mapped(items)
        offsets[:] = corrections
        columns = np.searchsorted(pool, seen.values).clip(max=len(pool) - 1)
        in_pool = pool[columns] == seen.values
        offsets[seen.owners[in_pool], columns[in_pool]] = EXCLUDED
        arrays = (offsets, np.searchsorted(pool, targets), is_target, np.searchsorted(pool, rivals))
        return Step(self.history_tensors(histories), self.item_tensors(pool), *map(torch.from_numpy, arrays))

    def softmax_pool(self, targets: Ints, is_target: Bools, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Every trained item, or else the step's targets and a uniform sample, less the log of each one's chance."""
        n_trained, n_drawn = len(self.trained_items), self.settings.softmax_items // 2
        if n_trained <= self.settings.softmax_items:
            return sorted_set(self.trained_items, targets), np.zeros(1)
        pool = sorted_set(rng.choice(self.trained_items, n_drawn), targets)
        n_targets = len(sorted_set(targets[is_target]))
        expected = n_drawn / n_trained + n_targets * self.counts[pool] / len(self.seen_pairs)
        return pool, -np.log(-np.expm1(-expected))

    def unseen_items(self, users: Ints, targets: Ints, rng: np.random.Generator) -> Ints:
        """Where none is found, as for a user who has seen everything, the target stands in and teaches nothing."""
        rivals = targets
        for _ in range(SAMPLING_ROUNDS):
            drawn = rng.choice(self.trained_items, targets.shape)
            pairs = users[:, None] * len(self.counts) + drawn
            seen = self.seen_pairs[np.searchsorted(self.seen_pairs, pairs).clip(max=len(self.seen_pairs) - 1)] == pairs
            rivals = np.where(seen, rivals, drawn)
        return rivals

    def loss(self, network: N, step: Step) -> Tensor:
        scores = network(step.histories, step.pool).float() + step.offsets
        if self.settings.loss == "bpr":
            return mean_over_targets(F.softplus(scores.gather(1, step.rivals) - scores.gather(1, step.targets)), step)
        return mean_over_targets(-scores.log_softmax(-1).gather(1, step.targets), step)

    def validation_loss(self, network: N, step: Step) -> Tensor:
        """1 - 1 / log2(1 + rank). A log loss would be ruled by the few items that training never saw."""
        scores = network(step.histories, step.pool).float() + step.offsets.masked_fill(step.offsets > EXCLUDED, 0)
        ranks = torch.stack([(scores >= own[:, None]).sum(-1) for own in scores.gather(1, step.targets).T], 1)
        return mean_over_targets(1 - 1 / torch.log2(1 + ranks), step)

    @cached_property
    def catalogue(self) -> tuple[Tensor, Tensor]:
        """Every item's vector as a column, by which one profile is multiplied faster, and its bias."""
        n_items = len(self.task.store.items)
        passes = np.array_split(np.arange(n_items), 1 + n_items // ITEMS_A_PASS)
        parts = [self.network.candidates(to_device(self.item_tensors(items), self.device)) for items in passes]
        vectors, biases = (torch.cat(column) for column in zip(*parts, strict=True))
        return vectors.T.contiguous(), biases

    def encode(self, cases: RecommendationCases) -> Encoded:
        return Encoded(cases)

    def work(self, batch: Encoded, masks: Masks, n_targets: Ints) -> Floats:
        offsets = batch.cases.history.offsets
        return (1 + offsets[masks.cases + 1] - offsets[masks.cases] + n_targets) / ENTRIES_A_PASS

    def score_every_label(self, batch: Encoded, masks: Masks) -> Floats:
        (columns, biases), kept = self.catalogue, masks.kept(batch.cases.history)
        return torch.addmm(biases, self.profiles(batch, masks.cases, kept)[0], columns).cpu().numpy()

    def score(self, batch: Encoded, masks: Masks, targets: Targets) -> Floats:
        (columns, biases), kept = self.catalogue, masks.kept(batch.cases.history)
        profiles = self.profiles(batch, masks.cases, kept)[0].index_select(0, self.tensor(targets.rows.owners))
        items = self.tensor(targets.rows.values)
        return ((profiles * columns.index_select(1, items).T).sum(-1) + biases[items]).cpu().numpy()

    def evidence(self, batch: Encoded, mask: Masks, targets: Targets) -> list[list[Node]]:
        history, store = batch.cases.history, self.task.store
        items = batch.cases.items[(kept := mask.kept(history)).values]
        columns = (history.pointers.written(kept.values), store.items.array[items], store.titles[items])
        attention = self.profiles(batch, mask.cases, kept)[1][0].tolist()
        tree = [
            node("item", input=pointer, id=id_, name=title, attention=weight, parts=parts)
            for pointer, id_, title, weight, parts in zip(
                *columns, attention, self.parts_of(batch, kept.values), strict=False
            )
        ]
        return [tree] * len(targets.rows.values)

    @cached_property
    def _topics(self) -> Topics:
        return Topics(self.task.store, self.tags, self.settings)

    def topics(self, evidence: list[Node], labels: list[str]) -> Iterator[Topic]:
        return self._topics.of(evidence, labels)


def mean_over_targets(values: Tensor, step: Step) -> Tensor:
    return (values * step.target_mask).sum(-1) / step.target_mask.sum(-1)
