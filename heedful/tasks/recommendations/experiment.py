"""Training ACF on one set of interactions, split by time."""

from __future__ import annotations

import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from heedful.bundle import Contents
from heedful.evaluation.metrics import Evaluation
from heedful.explain.predictor import Predictor
from heedful.features.splits import Part
from heedful.features.timeline import Timeline
from heedful.features.vocabulary import Vocabulary
from heedful.models.acf import Acf, Items
from heedful.ragged import Bools, Floats, Ints, Ragged, padded_spans, sorted_set
from heedful.tables.dataset import Dataset
from heedful.tasks.recommendations.baselines import Baselines, Tuning
from heedful.tasks.recommendations.catalogue import read_catalogue
from heedful.tasks.recommendations.contest import hold_contest
from heedful.tasks.recommendations.questions import Questions
from heedful.tasks.recommendations.settings import AcfSettings
from heedful.tasks.recommenders.events import read_events
from heedful.tasks.recommenders.settings import BY_TIME
from heedful.tasks.task import Experiment, weights_of

NEIGHBOURS_TOGETHER = 8
MAX_VALIDATION_STEPS = 40
MAX_STEPS_AN_EPOCH = 1_000
SAMPLING_ROUNDS = 4
EXCLUDED = -1e4


class Step(NamedTuple):
    """The first seven fields are the network's arguments."""

    users: Tensor
    past: Items
    past_users: Tensor
    who: Tensor
    history: Tensor
    mask: Tensor
    pool: Items
    offsets: Tensor  # [E, pool], added to the scores: seen items are out, and sampled ones are corrected
    targets: Tensor  # [E, horizon], columns of the pool
    target_mask: Tensor
    rivals: Tensor  # [E, horizon], for BPR


class RecommendationExperiment(Experiment[Acf, Step]):
    """An example is a place in a user's events: the items before it are the history, and the next few the answer."""

    settings: AcfSettings
    split = BY_TIME

    def __init__(self, dataset: Dataset, settings: AcfSettings, seed: int) -> None:
        self.events = events = read_events(dataset, "interactions", settings, seed)
        self.settings = settings.model_copy(update={"recency": settings.recency and events.has_times})
        self.catalogue = read_catalogue(dataset, Vocabulary.of(events.table["item_id"]), settings)
        self.items = Ragged(self.catalogue.items.rows(events.table["item_id"]), events.offsets)
        self.use_parts(events.split(settings, dataset.summary))

    def use_parts(self, parts: Ints) -> None:
        self.part_of, self.parts = parts, {part: np.flatnonzero(parts == part) for part in Part}
        self.stored = self.items.where(parts == Part.TRAINING)
        self.counts = np.bincount(self.stored.values, minlength=len(self.catalogue.items))
        self.trained_items = np.flatnonzero(self.counts)
        self.seen_pairs = np.sort(self.stored.owners * len(self.counts) + self.stored.values)

    def refitting(self) -> RecommendationExperiment | None:
        if not self.settings.refit:
            return None
        again = copy.copy(self)
        again.tuning = self.tuning
        again.use_parts(np.full(len(self.part_of), Part.TRAINING))
        return again

    def new_network(self, rng: np.random.Generator) -> Acf:
        network = Acf(self.settings, self.catalogue.sizes(len(self.events.user_ids)))
        for table in (network.v, network.p):
            table.weight.data[self.trained_items] = 0.01 * torch.randn(len(self.trained_items), self.settings.width)
        return network

    def plan(self, part: Part, rng: np.random.Generator) -> list[Ints]:
        """Neighbouring places share most of their history, so a step takes them in runs."""
        steps = self.steps_of_runs(self.parts[part], NEIGHBOURS_TOGETHER, rng)
        return steps if part == Part.TRAINING else steps[:MAX_VALIDATION_STEPS]

    def step_size(self, n_examples: int) -> int:
        """Every step updates whole tables, so large data takes larger steps."""
        return max(super().step_size(n_examples), min(4 * self.settings.batch_size, n_examples // MAX_STEPS_AN_EPOCH))

    def batch(self, examples: Ints, rng: np.random.Generator) -> Step:
        settings, items, owners = self.settings, self.items.values, self.events.users
        starts, ends = self.items.offsets[owners[examples]], self.items.offsets[owners[examples] + 1]
        history, mask = padded_spans(np.maximum(starts, examples - settings.window), examples)
        ahead, is_target = padded_spans(examples, np.minimum(ends, examples + settings.horizon))
        is_target &= self.part_of[ahead] == self.part_of[examples][:, None]
        targets = np.where(is_target, items[ahead], items[examples][:, None])
        rivals = targets
        corrections: Floats = np.zeros(1)
        if settings.loss == "bpr" and self.part_of[examples[0]] == Part.TRAINING:
            rivals = self.unseen_items(owners[examples], targets, rng)
            pool = sorted_set(targets, rivals)
        else:
            pool, corrections = self.softmax_pool(targets, is_target, rng)
        offsets = np.empty((len(examples), len(pool)), dtype=np.float32)
        offsets[:] = corrections
        columns = np.searchsorted(pool, items[history]).clip(max=len(pool) - 1)
        in_pool = mask & (pool[columns] == items[history])
        offsets[in_pool.nonzero()[0], columns[in_pool]] = EXCLUDED
        past = sorted_set(history[mask], examples[:1])
        users, who = np.unique(owners[examples], return_inverse=True)
        return Step(
            users=torch.from_numpy(users),
            past=self.catalogue.tensors(items[past]),
            past_users=torch.from_numpy(np.searchsorted(users, owners[past])),
            who=torch.from_numpy(who),
            history=torch.from_numpy(np.searchsorted(past, history) * mask),
            mask=torch.from_numpy(mask),
            pool=self.catalogue.tensors(pool, pooled=True),
            offsets=torch.from_numpy(offsets),
            targets=torch.from_numpy(np.searchsorted(pool, targets)),
            target_mask=torch.from_numpy(is_target),
            rivals=torch.from_numpy(np.searchsorted(pool, rivals)),
        )

    def softmax_pool(self, targets: Ints, is_target: Bools, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Every trained item, or else the step's targets and a uniform sample, less the log of each one's chance."""
        n_trained, n_drawn = len(self.trained_items), self.settings.softmax_items // 2
        if n_trained <= self.settings.softmax_items:
            return sorted_set(self.trained_items, targets), np.zeros(1)
        pool = sorted_set(rng.choice(self.trained_items, n_drawn), targets)
        n_targets = len(sorted_set(targets[is_target]))
        expected = n_drawn / n_trained + n_targets * self.counts[pool] / len(self.stored.values)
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

    def loss(self, network: Acf, batch: Step) -> Tensor:
        scores = network(*batch[:7]).float() + batch.offsets
        if self.settings.loss == "bpr":
            return mean_over_targets(
                F.softplus(scores.gather(1, batch.rivals) - scores.gather(1, batch.targets)), batch
            )
        return mean_over_targets(-scores.log_softmax(-1).gather(1, batch.targets), batch)

    def validation_loss(self, network: Acf, batch: Step) -> Tensor:
        """1 - 1 / log2(1 + rank). A log loss would be ruled by the few items that training never saw."""
        scores = network(*batch[:7]).float() + batch.offsets.masked_fill(batch.offsets > EXCLUDED, 0)
        ranks = torch.stack([(scores >= own[:, None]).sum(-1) for own in scores.gather(1, batch.targets).T], 1)
        return mean_over_targets(1 - 1 / torch.log2(1 + ranks), batch)

    def questions(self, part: Part) -> Questions:
        timeline = Timeline(self.items, self.events.times)
        return Questions.of(self.events.user_ids, timeline, self.part_of == part, self.settings.horizon)

    @cached_property
    def tuning(self) -> Tuning:
        return Baselines(self.stored, len(self.counts)).tune(self.questions(Part.VALIDATION), self.events.has_times)

    def contents(self, network: Acf) -> Contents:
        contents = Contents(weights_of(network), facts={"baselines": self.tuning._asdict()})
        self.catalogue.save(contents)
        self.events.save(contents, self.part_of == Part.TRAINING)
        contents.put_ragged("histories", self.stored)
        return contents

    def contest(self, predictor: Predictor, contents: Contents) -> Evaluation:
        baselines = Baselines(self.stored, len(self.counts))
        return hold_contest(predictor, self.questions(Part.TEST), self.catalogue.items, baselines, self.tuning)


def mean_over_targets(values: Tensor, batch: Step) -> Tensor:
    return (values * batch.target_mask).sum(-1) / batch.target_mask.sum(-1)
