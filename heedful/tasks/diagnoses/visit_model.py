"""The base of models that embed codes, sum them by visit, and read the visits in order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from heedful.errors import UserError
from heedful.explain.cancellation import stop_if_unwanted
from heedful.explain.cases import Targets
from heedful.explain.masks import Masks
from heedful.explain.nodes import Node, node, serialised
from heedful.explain.predictor import Predictor
from heedful.explain.scorer import SCORES_A_PASS
from heedful.features.caching import text_cache
from heedful.features.splits import Part
from heedful.models.visits import Lineages, VisitBatch, VisitNetwork, VisitOutput, VisitShape
from heedful.ragged import Floats, Ints
from heedful.tables.dataset import Dataset
from heedful.tasks.diagnoses.baselines import base_rates
from heedful.tasks.diagnoses.batches import attribute_layout, group_by_length, lineage_tensors, visit_batch
from heedful.tasks.diagnoses.cases import VisitCases
from heedful.tasks.diagnoses.histories import Histories
from heedful.tasks.diagnoses.meanings import CACHED_CODES
from heedful.tasks.diagnoses.settings import DiagnosisSettings
from heedful.tasks.diagnoses.task import DiagnosisTask
from heedful.tasks.model import Model, to_device
from heedful.tasks.settings import Range, Space

VISITS_A_PASS = 8_192
SCORES_A_STEP = 32_000_000
CODES_A_VISIT = 32  # how many cost as much as one
PAPERS = {
    "recurrence": False,
    "output": "softmax",
    "min_count": 1,
    "visit_dropout": 0.0,
    "averaging": 0.0,
    "gaps": False,
}


class VisitSettings(DiagnosisSettings, VisitShape):
    def search(self) -> Space:
        return super().search() | {
            "width": (32, 64, 128, 256),
            "dropout": Range(0, 0.6),
            "visit_dropout": Range(0, 0.6),
        }


class Step(NamedTuple):
    lineages: Lineages
    visits: VisitBatch
    truth: Tensor  # [E, labels], NaN where an outcome is not known


class Code(NamedTuple):
    vector: Tensor
    label: int  # the row of the label whose recurrence term it feeds, or -1
    ancestors: dict[str, float]  # the attention on each
    fields: dict[str, Any]  # of its evidence


class Encoded(NamedTuple):
    cases: VisitCases
    codes: list[Code]
    vectors: Tensor
    labels: Ints


class VisitModel(Model[DiagnosisTask, VisitNetwork, Encoded]):
    TASK = DiagnosisTask
    NETWORK: ClassVar[Any]

    @property
    def scores_each_visit(self) -> bool:
        """Then memory grows with the visits times the labels."""
        return False

    def read_tables(self, dataset: Dataset) -> None:
        if self.settings.predicts_outcomes:
            self.settings = self.settings.model_copy(update={"output": "sigmoid"})

    def fit_encoders(self) -> None:
        (cohort, self.examples, _), encoder = self.split.examples, self.task.encoder
        self.label_columns = encoder.labels.rows(self.examples.labels)
        self.lineages, self.histories = encoder.lineages(cohort.codes), encoder.histories(cohort, self.examples)
        self.code_labels = np.fromiter(map(self.recurring_label, cohort.codes), np.int64)
        if not len(self.usable(Part.VALIDATION)):
            raise UserError(
                "The validation patients share no code or attribute with the training patients. Check --column."
            )

    def recurring_label(self, code: str) -> int:
        return self.task.encoder.labels.row(self.task.encoder.label_of(code) if self.settings.recurrence else None)

    def usable(self, part: Part) -> Ints:
        rows = self.split.parts[part]
        return rows[self.histories.ends[rows] > self.histories.starts[rows]]

    def build(self) -> VisitNetwork:
        encoder = self.task.encoder
        layout = attribute_layout(encoder.attributes, self.settings.uncoded_visits)
        return self.NETWORK(self.settings, max(1, len(encoder.nodes)), len(encoder.labels), layout)

    def new_network(self, rng: np.random.Generator) -> VisitNetwork:
        network, training = self.build(), self.examples.take(self.split.parts[Part.TRAINING])
        network.base_log_odds = torch.logit(torch.tensor(base_rates(training, self.task.encoder.labels))).float()
        return network

    def plan(self, part: Part, rng: np.random.Generator) -> list[Ints]:
        rows = self.usable(part)
        steps = group_by_length(self.histories.starts[rows], self.histories.ends[rows], self.step_size(len(rows)), rng)
        return [part for step in steps for part in np.array_split(rows[step], self.parts_needed(rows[step]))]

    def parts_needed(self, examples: Ints) -> int:
        """For a step whose scores would not fit in memory. Examples that start together share their visits."""
        _, firsts = np.unique(self.histories.starts[examples[::-1]], return_index=True)
        n_visits = (self.histories.ends[examples] - self.histories.starts[examples])[::-1][firsts].sum()
        n_scores = self.scores_each_visit * n_visits * len(self.task.encoder.labels)
        return min(len(examples), 1 + n_scores // SCORES_A_STEP)

    def collate(self, examples: Ints, rng: np.random.Generator) -> Step:
        visits = self.visit_tensors(self.histories.take(examples), self.code_labels)
        codes, rows = np.unique(visits.codes.numpy(), return_inverse=True)
        truth = self.examples.take(examples).truth_in(self.label_columns, len(self.task.encoder.labels))
        return Step(
            lineage_tensors(self.lineages.take(codes)),
            visits._replace(codes=torch.from_numpy(rows)),
            torch.from_numpy(truth),
        )

    def visit_tensors(self, histories: Histories, code_labels: Ints) -> VisitBatch:
        return visit_batch(
            histories, code_labels, self.task.encoder.attributes, self.NETWORK.READS_BACKWARDS, self.scores_each_visit
        )

    def loss(self, network: VisitNetwork, step: Step) -> Tensor:
        log_odds, truth = network(step.lineages, step.visits).log_odds, step.truth
        truth, known = (truth, None) if self.examples.asked is None else (truth.nan_to_num(), ~truth.isnan())
        return F.binary_cross_entropy_with_logits(log_odds, truth, known, reduction="none").sum(-1)

    @cached_property
    def code(self) -> Callable[[str], Code]:
        return text_cache(self._embed, CACHED_CODES)

    def _embed(self, code: str) -> Code:
        stop_if_unwanted()
        encoder, name = self.task.encoder, self.task.encoder.codebook.name
        vectors, attention = self.network.embed(to_device(lineage_tensors(encoder.lineages([code])), self.device))
        weights = (
            {} if attention is None else {code: 0.0} | dict(zip(encoder.lineage(code), attention.tolist(), strict=True))
        )
        parts = serialised([node("ancestor", id=id_, name=name(id_) or id_, attention=w) for id_, w in weights.items()])
        return Code(
            vectors[0], self.recurring_label(code), weights, {"id": code, "name": name(code) or code, "parts": parts}
        )

    def encode(self, cases: VisitCases) -> Encoded:
        codes = list(map(self.code, cases.codes))
        vectors = torch.stack([code.vector for code in codes]) if codes else self.network.nodes.weight[:1]
        return Encoded(cases, codes, vectors, np.array([code.label for code in codes], dtype=np.int64))

    def predict(self, batch: Encoded, histories: Histories) -> VisitOutput:
        """Every history must have a visit."""
        coded = replace(histories, visits=histories.visits.mapped(batch.cases.visits.values))
        return self.network.predict(batch.vectors, to_device(self.visit_tensors(coded, batch.labels), self.device))

    def work(self, batch: Encoded, masks: Masks, n_targets: Ints) -> Floats:
        visits, codes = (
            np.diff(group.offsets)[masks.cases] for group in (batch.cases.visit_inputs, batch.cases.code_inputs)
        )
        n_scores = len(self.task.encoder.labels) * (1 + visits * self.scores_each_visit)
        return np.maximum(visits, codes / CODES_A_VISIT) / VISITS_A_PASS + n_scores / SCORES_A_PASS

    def score_every_label(self, batch: Encoded, masks: Masks) -> Floats:
        """An empty history gets the base rates."""
        histories, log_odds = batch.cases.under(masks), self.network.base_log_odds.repeat(len(masks), 1)
        if len(live := (histories.ends > histories.starts).nonzero()[0]):
            log_odds[self.tensor(live)] = self.predict(batch, histories.take(live)).log_odds
        if self.recalibration:
            log_odds = torch.addcmul(self.lines[1], self.lines[0], log_odds)
        return log_odds.sigmoid_().cpu().numpy()

    @cached_property
    def lines(self) -> Tensor:
        assert self.recalibration
        rows = self.recalibration.labels.rows(self.task.encoder.labels)
        return self.tensor(self.recalibration.lines[rows].T.astype(np.float32))

    def score(self, batch: Encoded, masks: Masks, targets: Targets) -> Floats:
        return self.score_every_label(batch, masks)[targets.rows.owners, targets.rows.values]

    def evidence(self, batch: Encoded, mask: Masks, targets: Targets) -> list[list[Node]]:
        history = batch.cases.under(mask)
        tree, labels = batch.cases.evidence(history, lambda row: batch.codes[row].fields), targets.rows.values
        attention_for = self.predict(batch, history).attention if tree and self.NETWORK.READS_BACKWARDS else None
        if not attention_for or not (attention := attention_for(self.tensor(labels))).any():
            return [tree] * len(labels)
        return [
            [visit | {"attention": weight} for visit, weight in zip(tree, weights, strict=True)]
            for weights in attention.flip(0).T.tolist()
        ]

    def example(self) -> dict[str, Any]:
        def lifts(codes: list[str]) -> Floats:
            histories = [[], *([{"codes": [code]}] for code in codes)]
            base, *others = Predictor(self, "").scores(
                {"history": own, "k": len(self.task.encoder.labels)} for own in histories
            )
            return np.array([max(score - base[label] for label, score in scores.items()) for scores in others])

        return self.task.example(lifts)

    def learnt_tables(self) -> dict[str, pd.DataFrame]:
        """Every code and group that has an embedding of its own, as the network reads it."""
        encoder = self.task.encoder
        codes = {id_: self.code(id_) for id_ in encoder.nodes if encoder.lineage(id_)}
        embeddings = [(id_, code.fields["name"], code.vector.cpu().numpy()) for id_, code in codes.items()]
        weights = [
            (id_, ancestor, encoder.codebook.name(ancestor) or ancestor, weight)
            for id_, code in codes.items()
            for ancestor, weight in code.ancestors.items()
        ]
        tables = {
            "code_embeddings": pd.DataFrame(embeddings, columns=["code", "name", "embedding"]),
            "ancestor_weights": pd.DataFrame(weights, columns=["code", "ancestor", "name", "attention"]),
        }
        return {name: table for name, table in tables.items() if len(table)}
