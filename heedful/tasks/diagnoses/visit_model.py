"""The base of models that sum a visit's codes, summarise each measured series, and predict from both."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.explain.cancellation import stop_if_unwanted
from heedful.explain.cases import Targets
from heedful.explain.masks import Masks
from heedful.explain.nodes import Node, node, serialised
from heedful.explain.predictor import Predictor
from heedful.explain.scorer import HAS_SPREADS, SCORES_A_PASS, passes
from heedful.features.caching import text_cache
from heedful.features.splits import Part
from heedful.models.ensemble import Ensemble
from heedful.models.series import SeriesLayout
from heedful.models.visits import Lineages, PatientBatch, VisitNetwork, VisitOutput, VisitShape
from heedful.ragged import Floats, Ints
from heedful.tables.dataset import Dataset
from heedful.tables.mapped import blocks, release, stacked, taken
from heedful.tasks.diagnoses.baselines import base_rates
from heedful.tasks.diagnoses.batches import (
    attribute_layout,
    group_by_length,
    lineage_tensors,
    patient_batch,
    visit_batch,
)
from heedful.tasks.diagnoses.cases import VisitCases
from heedful.tasks.diagnoses.histories import Histories
from heedful.tasks.diagnoses.meanings import CACHED_CODES
from heedful.tasks.diagnoses.measurements.summaries import FIGURES, MAX_CATEGORIES, Series
from heedful.tasks.diagnoses.settings import DiagnosisSettings
from heedful.tasks.diagnoses.task import DiagnosisTask
from heedful.tasks.model import Model, to_device
from heedful.tasks.settings import Range, Space

VISITS_A_PASS, VISITS_A_STEP = 8_192, 250_000
VALUES_A_PASS = 500_000
SCORES_A_STEP = 32_000_000
DECAY_A_STEP = 0.001
CODES_A_VISIT = 32  # how many cost as much as one
PAPERS = {
    "recurrence": False,
    "output": "softmax",
    "min_count": 1,
    "visit_dropout": 0.0,
    "averaging": 0.0,
    "gaps": False,
    "interactions": 0,
}


class VisitSettings(DiagnosisSettings, VisitShape):
    FOR_OUTCOMES: ClassVar[Mapping[str, Any]] = {
        **DiagnosisSettings.FOR_OUTCOMES,
        "width": 64,
        "interactions": 16,
        "averaging": 2,
    }
    FORMER: ClassVar[Mapping[str, Any]] = {**DiagnosisSettings.FORMER, "interactions": 0}

    ensemble: int = Field(
        1, ge=1, le=32, description="Networks whose risks are averaged. Several give each a `spread`."
    )

    @property
    def link(self) -> str:
        if self.predicts_outcomes:
            return "softmax" if self.classes else "cumulative" if len(self.horizons) > 1 else "sigmoid"
        if self.output == "cumulative":
            raise UserError("output=cumulative is for an outcome with several horizon_days.")
        return self.output

    def search(self) -> Space:
        return super().search() | {
            "width": (32, 64, 128, 256),
            "dropout": Range(0, 0.6),
            "visit_dropout": Range(0, 0.6),
        }


class Step(NamedTuple):
    lineages: Lineages
    patients: PatientBatch
    truth: Tensor  # [A, labels], NaN where an outcome is not known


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
    rows_of: Callable[[Ints], Ints]  # from positions in `cases.code_inputs` to rows of those two


Network = VisitNetwork | Ensemble


class VisitModel(Model[DiagnosisTask, Network, Encoded]):
    TASK = DiagnosisTask
    NETWORK: ClassVar[Any]

    @property
    def scores_each_visit(self) -> bool:
        """Then memory grows with the visits times the labels."""
        return False

    def cost_of(self, n_inputs: Ints) -> Floats:
        """The memory for an example with this many visits and series, in that of one."""
        return n_inputs * 1.0

    def read_tables(self, dataset: Dataset) -> None:
        """An outcome's weights decay by the step, since an epoch of large data gives noise more time to be learnt."""
        settings, changes = self.settings, dict[str, Any](output=self.settings.link)
        if settings.predicts_outcomes and "weight_decay" not in settings.model_fields_set:
            steps = len(self.split.parts[Part.TRAINING]) / settings.batch_size
            changes["weight_decay"] = round(min(1, max(settings.weight_decay, DECAY_A_STEP * steps)), 2)
        self.settings = settings.model_copy(update=changes)

    def fit_encoders(self) -> None:
        (cohort, self.examples, _), encoder = self.split.examples, self.task.encoder
        self.label_columns = encoder.labels.rows(self.examples.labels)
        self.lineages, self.histories = encoder.lineages(cohort.codes), encoder.histories(cohort, self.examples)
        self.series = encoder.series(cohort, self.examples)
        starts, ends, offsets = self.histories.starts, self.histories.ends, self.series.by_example.offsets
        self.n_inputs = stacked(
            (ends[own] - starts[own] + np.diff(offsets[own.start : own.stop + 1])).astype(np.int32)
            for own in blocks(len(starts))
        )
        self.code_labels = np.fromiter(map(self.recurring_label, cohort.codes), np.int64)
        if len(self.split.parts[Part.VALIDATION]) and not len(self.usable(Part.VALIDATION)):
            raise UserError(
                "The validation patients share no code, attribute or measurement with the training patients. "
                "Check --column."
            )

    def save(self, contents: Contents, network: Network) -> None:
        contents.facts[HAS_SPREADS] = self.settings.ensemble > 1

    def recurring_label(self, code: str) -> int:
        return self.task.encoder.labels.row(self.task.encoder.label_of(code) if self.settings.recurrence else None)

    def usable(self, part: Part) -> Ints:
        rows = self.split.parts[part]
        return rows[taken(self.n_inputs, rows) > 0]

    def build(self) -> Network:
        encoder = self.task.encoder
        sizes = max(1, len(encoder.nodes)), len(encoder.labels)
        attributes = attribute_layout(encoder.attributes, self.settings.uncoded_visits)
        series = SeriesLayout(len(encoder.measures), len(FIGURES), 2 * MAX_CATEGORIES)
        networks = [self.NETWORK(self.settings, *sizes, attributes, series) for _ in range(self.settings.ensemble)]
        return Ensemble(networks) if len(networks) > 1 else networks[0]

    def new_network(self, rng: np.random.Generator) -> Network:
        network, training = self.build(), self.examples.take(self.split.parts[Part.TRAINING])
        rates = self.in_order(torch.tensor(base_rates(training, self.task.encoder.labels)))
        for member in network.members:
            member.base_log_odds = torch.logit(rates).float()
        return network

    def in_order(self, risks: Tensor) -> Tensor:
        """A risk never falls as the horizon grows, even where each has been fitted by itself."""
        return risks.cummax(-1).values if self.settings.output == "cumulative" else risks

    def plan(self, part: Part, rng: np.random.Generator) -> list[Ints]:
        rows = self.usable(part)
        starts, ends = taken(self.histories.starts, rows), taken(self.histories.ends, rows)
        steps = group_by_length(starts, ends, self.step_size(len(rows)), rng)
        steps = [part for step in steps for part in np.array_split(rows[step], self.parts_needed(rows[step]))]
        release()
        return steps

    def parts_needed(self, examples: Ints) -> int:
        """For a step whose scores would not fit in memory. Examples that start together share their visits."""
        _, firsts = np.unique(self.histories.starts[examples[::-1]], return_index=True)
        n_visits = (self.histories.ends[examples] - self.histories.starts[examples])[::-1][firsts].sum()
        n_scores = self.scores_each_visit * n_visits * len(self.task.encoder.labels)
        padded = len(examples) * self.cost_of(self.n_inputs[examples]).max()
        return min(
            len(examples), 1 + int(self.settings.ensemble * max(n_scores / SCORES_A_STEP, padded / VISITS_A_STEP))
        )

    def collate(self, examples: Ints, rng: np.random.Generator) -> Step:
        batch, codes = (
            self.tensors(self.histories.take(examples), self.series.of(examples), self.code_labels),
            examples[:0],
        )
        if batch.visits:
            codes, rows = np.unique(batch.visits.codes.numpy(), return_inverse=True)
            batch = batch._replace(visits=batch.visits._replace(codes=torch.from_numpy(rows)))
        truth = self.examples.truth_in(examples, self.label_columns, len(self.task.encoder.labels))
        return Step(lineage_tensors(self.lineages.take(codes)), batch, torch.from_numpy(truth))

    def tensors(self, histories: Histories, series: Series, code_labels: Ints) -> PatientBatch:
        visits = partial(
            visit_batch,
            code_labels=code_labels,
            attributes=self.task.encoder.attributes,
            backwards=self.NETWORK.READS_BACKWARDS,
            by_visit=self.scores_each_visit,
        )
        return patient_batch(visits, histories, self.task.encoder.summaries(series, histories))

    def loss(self, network: Network, step: Step) -> Tensor:
        """An ensemble's members each learn by themselves."""
        output = network(step.lineages, step.patients)
        return self.log_loss(output.log_odds[None] if output.members is None else output.members, step.truth).mean(0)

    def validation_loss(self, network: Network, step: Step) -> Tensor:
        return self.log_loss(network(step.lineages, step.patients).log_odds, step.truth)

    def log_loss(self, log_odds: Tensor, truth: Tensor) -> Tensor:
        truth, known = (truth, None) if self.examples.asked is None else (truth.nan_to_num(), ~truth.isnan())
        return F.binary_cross_entropy_with_logits(log_odds, truth.expand_as(log_odds), known, reduction="none").sum(-1)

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
        unused = torch.zeros(1, self.settings.ensemble * self.settings.width, device=self.device)
        vectors = torch.stack([code.vector for code in codes]) if codes else unused
        labels = np.array([code.label for code in codes], dtype=np.int64)
        return Encoded(cases, codes, vectors, labels, cases.visits.values.__getitem__)

    def predict(self, batch: Encoded, histories: Histories, series: Series) -> VisitOutput:
        """Every example must have a visit or a series."""
        coded = replace(histories, visits=replace(histories.visits, values=batch.rows_of(histories.visits.values)))
        return self.network.predict(batch.vectors, to_device(self.tensors(coded, series, batch.labels), self.device))

    def work(self, batch: Encoded, masks: Masks, n_targets: Ints) -> Floats:
        cases = batch.cases
        groups = (cases.visit_inputs, cases.code_inputs, cases.measured.series_inputs, cases.measured.value_inputs)
        visits, codes, series, values = (np.diff(group.offsets)[masks.cases] for group in groups)
        n_scores = len(self.task.encoder.labels) * (1 + visits * self.scores_each_visit) * self.settings.ensemble
        inputs = np.maximum(self.cost_of(visits + series), codes / CODES_A_VISIT)
        return inputs / VISITS_A_PASS + values / VALUES_A_PASS + n_scores / SCORES_A_PASS

    def risks(self, batch: Encoded, masks: Masks, of_members: bool = False) -> Tensor:
        """Masks x labels, or that for each member. An example with no input gets the base rates."""
        histories, series = batch.cases.under(masks), batch.cases.measured.under(masks)
        log_odds = self.network.members[0].base_log_odds.repeat(*[self.settings.ensemble] * of_members, len(masks), 1)
        is_live = histories.ends > histories.starts
        is_live[series.examples] = True
        if len(live := is_live.nonzero()[0]):
            output = self.predict(
                batch, histories.take(live), replace(series, examples=live.searchsorted(series.examples))
            )
            log_odds[..., self.tensor(live), :] = output.members if of_members else output.log_odds  # type: ignore[assignment]
        if self.recalibration:
            log_odds = torch.addcmul(self.lines[1], self.lines[0], log_odds)
        return self.in_order(log_odds.sigmoid_())

    def score_every_label(self, batch: Encoded, masks: Masks) -> Floats:
        return self.risks(batch, masks).cpu().numpy()

    def spreads(self, batch: Encoded, masks: Masks, targets: Targets) -> Floats | None:
        """The standard deviation of the members' risks."""
        if self.settings.ensemble == 1:
            return None
        spreads = np.zeros(len(targets.rows.values))
        for some in passes(np.arange(len(masks)), self.work(batch, masks, targets.rows.lengths)):
            own, every = targets.rows.positions(some), self.risks(batch, masks.take(some), of_members=True).std(0)
            spreads[own.values] = every.cpu().numpy()[own.owners, targets.rows.values[own.values]]
        return spreads

    @cached_property
    def lines(self) -> Tensor:
        assert self.recalibration
        return self.tensor(self.recalibration.lines_of(self.task.encoder.labels).T.astype(np.float32))

    def score(self, batch: Encoded, masks: Masks, targets: Targets) -> Floats:
        return self.score_every_label(batch, masks)[targets.rows.owners, targets.rows.values]

    def evidence(self, batch: Encoded, mask: Masks, targets: Targets) -> list[list[Node]]:
        history, series, labels = batch.cases.under(mask), batch.cases.measured.under(mask), targets.rows.values
        visits, measured = (
            batch.cases.evidence(history, lambda row: batch.codes[row].fields),
            batch.cases.measured.evidence(series),
        )
        tree, parts = visits + measured, []
        if tree and self.NETWORK.READS_BACKWARDS:
            _, on_visits, on_series, _ = self.predict(batch, history, series)
            parts = [on_visits(self.tensor(labels)).flip(0)] if on_visits else []
            parts += [on_series(self.tensor(labels))] if on_series else []
        if not (parts and (attention := torch.cat(parts)).any()):
            return [tree] * len(labels)
        return [
            [node | {"attention": weight} for node, weight in zip(tree, weights, strict=False)] + tree[len(weights) :]
            for weights in attention.T.tolist()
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
