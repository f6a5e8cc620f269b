"""What the diagnosis models share: a batch of histories, and the layers that turn states into log-odds."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

import torch
from pydantic import BaseModel, Field
from torch import Tensor, nn
from torch.nn import functional as F

from heedful.features.limits import MAX_WIDTH
from heedful.models.attention import FAST_GAIN, grouped_sum
from heedful.models.hiding import Dropout, HideRows
from heedful.models.recurrent import Pack
from heedful.models.series import SeriesBatch, SeriesEmbedding, SeriesLayout

RECURRENCE_FEATURES = 4
HIDDEN_SHARE = 0.05
EARLIER_VISITS = (1, 2, 3, 5, 8, 13)
MAX_SERIES_WIDTH, VOTE_SCALE = 64, 0.1

Attention = Callable[[Tensor], Tensor]  # from K labels to [inputs, K]


class VisitShape(BaseModel):
    width: int = Field(128, ge=1, le=MAX_WIDTH, description="Size of embeddings and recurrent states.")
    dropout: float = Field(0.3, ge=0, lt=1, description="Share of the final state that training drops.")
    visit_dropout: float = Field(0.2, ge=0, lt=1, description="Share of each visit vector that training drops.")
    recurrence: bool = Field(True, description="Learn a term for labels that are already in the history.")
    output: Literal["sigmoid", "softmax", "cumulative"] = Field(
        "sigmoid", description="The output layer. `softmax` makes diagnoses compete. For outcomes it is chosen for you."
    )
    interactions: int = Field(
        0,
        ge=0,
        le=MAX_WIDTH,
        description="Size of the factorisation machine over pairs of attributes. 0 turns it off.",
    )
    series_dropout: float = Field(
        0.15, ge=0, lt=1, description="Share of a patient's measurements that training hides."
    )


class Lineages(NamedTuple):
    """For each of C codes, the P embedding rows that stand for it, nearest first."""

    nodes: Tensor  # [P]
    owners: Tensor  # [P], which code
    offsets: Tensor  # [C + 1]


class Recurrence(NamedTuple):
    """The R pairs of a history and a label that is in it. For a network that scores each visit, that is a history."""

    histories: Tensor  # [R]
    labels: Tensor  # [R]
    features: Tensor  # [R, RECURRENCE_FEATURES]


class VisitBatch(NamedTuple):
    """V visits in sequences, and E examples that have any. An example is a prefix of one sequence."""

    codes: Tensor  # [N], rows of the table of code vectors, visit after visit
    visit_offsets: Tensor  # [V + 1]
    forwards: Pack  # each sequence
    places: Tensor  # [V], in `forwards`
    latest: Tensor  # [E], each example's last visit
    backwards: Pack | None  # each example, from its last visit to its first
    attributes: Tensor  # [V, F]
    recurrence: Recurrence


class PatientBatch(NamedTuple):
    """A examples, which may have visits, measurements or both."""

    size: int
    visited: Tensor  # [E], of the A
    visits: VisitBatch | None
    series: SeriesBatch | None


class AttributeLayout(NamedTuple):
    """F features that stand for A attributes."""

    owners: Tensor  # [F], which attribute
    missing: Tensor  # [F], their values where it is missing
    hidden: Tensor  # [A], whether training hides it now and then
    hides_codes: bool = False  # of a visit now and then, where its attributes alone may have to stand for it


NO_ATTRIBUTES = AttributeLayout(torch.zeros(0, dtype=torch.long), torch.zeros(0), torch.zeros(0))
NO_SERIES = SeriesLayout()


class AttributeTerms(nn.Module):
    """A visit's attributes join the sum of its codes, and reach the log-odds directly and in pairs."""

    owners: Tensor
    missing: Tensor
    shares: Tensor
    counts: Tensor

    def __init__(self, layout: AttributeLayout, shape: VisitShape, n_labels: int) -> None:
        super().__init__()
        for name, values in (
            ("owners", layout.owners),
            ("missing", layout.missing),
            ("shares", HIDDEN_SHARE * layout.hidden),
            ("counts", torch.tensor(EARLIER_VISITS)),
        ):
            self.register_buffer(name, values, persistent=False)
        self.visit = nn.Linear(n_features := len(layout.owners), shape.width, bias=False)
        self.direct = nn.Linear(n_features + shape.interactions, n_labels, bias=False)
        self.factors, self.sizes = None, [*layout.owners.bincount().tolist(), len(EARLIER_VISITS)]
        if shape.interactions:
            self.factors = nn.Parameter(0.1 * torch.randn(n_features + len(EARLIER_VISITS), shape.interactions))
        nn.init.normal_(self.visit.weight, std=0.02)
        nn.init.zeros_(self.direct.weight)

    def forward(self, features: Tensor) -> Tensor:
        """[V, F], with some hidden in training."""
        if self.training:
            hidden = torch.rand(len(features), len(self.shares), device=features.device) < self.shares
            features = torch.where(hidden[:, self.owners], self.missing, features)
        return features

    def with_interactions(self, features: Tensor, earlier_visits: Tensor) -> Tensor:
        """What `direct` takes: also the sum of v_a v_b over pairs of attributes, as in a factorisation machine.

        No attribute meets itself, so one of pure noise still has no effect on average.
        """
        if self.factors is None:
            return features
        inputs = torch.cat([features, (earlier_visits[:, None] >= self.counts).float()], 1)
        blocks = zip(inputs.split(self.sizes, 1), self.factors.split(self.sizes), strict=True)
        squares = sum((own @ factors).float().square() for own, factors in blocks)
        return torch.cat([features, ((inputs @ self.factors).float().square() - squares) / 2], 1)


class CodeVectors(NamedTuple):
    vectors: Tensor  # [C, D]
    attention: Tensor | None  # [P]


class VisitOutput(NamedTuple):
    log_odds: Tensor  # [examples, labels]
    attention: Attention | None = None  # on the steps of `backwards`
    series_attention: Attention | None = None
    members: Tensor | None = None  # of an ensemble: [M, examples, labels]


class States(NamedTuple):
    visits: Any  # as the network's `read` takes them
    series: Tensor | None  # [T, D]


def feed_forward(width_in: int, width: int, dropout: float) -> nn.Module:
    """For a residual connection. It starts at zero."""
    last = nn.Linear(2 * width, width, bias=False)
    nn.init.zeros_(last.weight)
    return nn.Sequential(nn.Linear(width_in, 2 * width), nn.GELU(), Dropout(dropout), last)


class VisitNetwork(nn.Module, ABC):
    """y = output(state) + direct(attributes) + r' (w + w_label) + sum_j votes(z_j).

    r says how often and how lately the label is in the history, and z_j is the state of a measured series. Only the
    first term is in the papers. Without r, a narrow state has to carry every chronic diagnosis.

    With `cumulative` outputs, each label is a later horizon, and adds its odds to those of the label before it.
    """

    READS_BACKWARDS = ATTENDS_TO_SERIES = False
    nodes: nn.Embedding
    base_log_odds: Tensor

    def __init__(self, shape: VisitShape, n_labels: int, attributes: AttributeLayout, series: SeriesLayout) -> None:
        super().__init__()
        self.link = shape.output
        self.dropout = Dropout(shape.dropout)
        self.visit_dropout = Dropout(shape.visit_dropout)
        self.output = nn.Linear(shape.width, n_labels)
        self.shared_recurrence = nn.Parameter(torch.zeros(RECURRENCE_FEATURES))
        self.label_recurrence = nn.Parameter(torch.zeros(n_labels, RECURRENCE_FEATURES))
        self.attributes = AttributeTerms(attributes, shape, n_labels) if len(attributes.owners) else None
        self.hide_codes = HideRows(HIDDEN_SHARE * attributes.hides_codes)
        self.register_buffer("base_log_odds", torch.zeros(n_labels))
        self.series = SeriesEmbedding(series, width := self.series_width(shape)) if series.n_names else None
        if self.series:
            self.hide_series, self.votes = nn.Dropout1d(shape.series_dropout), nn.Linear(width, n_labels, bias=False)
            self.unvisited = nn.Parameter(torch.zeros(n_labels))
            self.mix_series = None if self.ATTENDS_TO_SERIES else feed_forward(2 * width, width, shape.dropout)

    @property
    def members(self) -> list[VisitNetwork]:
        return [self]

    def series_width(self, shape: VisitShape) -> int:
        return min(shape.width, MAX_SERIES_WIDTH)

    def embed(self, lineages: Lineages) -> CodeVectors:
        """By default a code is the sum of its nodes."""
        nodes, _, offsets = lineages
        return CodeVectors(
            F.embedding_bag(nodes, self.nodes.weight, offsets, mode="sum", include_last_offset=True), None
        )

    @abstractmethod
    def read(self, visit_sums: Any, attributes: Any, batch: VisitBatch) -> VisitOutput:
        """From [V, D] sums of code vectors and [V, F] attributes, to each example's logits, less the base rates."""

    def in_context(self, visit_sums: Tensor | None, series: Tensor | None, batch: PatientBatch) -> States:
        """By default each series meets the sum of its patient's others, and visits meet none."""
        if series is not None and batch.series and self.mix_series:
            series, examples = self.hide_series(series), batch.series.examples
            totals = VOTE_SCALE * grouped_sum(series, examples, batch.size).index_select(0, examples)
            series = series + self.mix_series(torch.cat([series, totals], -1))
        return States(visit_sums, series)

    def forward(self, lineages: Lineages, batch: PatientBatch) -> VisitOutput:
        return self.predict(self.embed(lineages).vectors if batch.visits else None, batch)

    def predict(self, code_vectors: Tensor | None, batch: PatientBatch) -> VisitOutput:
        sums = attributes = attention = series_attention = None
        if visits := batch.visits:
            assert code_vectors is not None
            sums = F.embedding_bag(
                visits.codes, code_vectors, visits.visit_offsets, mode="sum", include_last_offset=True
            )
            attributes = visits.attributes
            if self.attributes:
                attributes = self.attributes(attributes)
                sums = self.hide_codes(sums) + self.attributes.visit(attributes)
                attributes = self.attributes.with_interactions(attributes, visits.forwards.steps[visits.places])
        states = self.in_context(sums, self.series(batch.series) if self.series and batch.series else None, batch)
        logits = self.unvisited.expand(batch.size, -1) if self.series else None
        if visits:
            own, attention, *_ = self.read(states.visits, attributes, visits)
            logits = own if logits is None else logits.index_copy(0, batch.visited, own.float())
        assert logits is not None
        if (series := states.series) is not None and batch.series:
            series = VOTE_SCALE * self.dropout(series).float()
            logits = logits + self.votes(grouped_sum(series, batch.series.examples, batch.size)).float()
            series_attention = partial(self.shares_of_votes, series) if self.ATTENDS_TO_SERIES else None
        return self.linked(logits, attention, series_attention)

    def shares_of_votes(self, series: Tensor, labels: Tensor) -> Tensor:
        """For one example. With these a_j, the votes add up to (sum_j |v_j|) sum_j a_j sign(v_j)."""
        sizes = (series @ self.votes.weight[labels].T).abs() + 1e-12
        return sizes / sizes.sum(0)

    def linked(self, logits: Tensor, *attentions: Attention | None) -> VisitOutput:
        if self.link != "cumulative":
            logits = logits + self.base_log_odds
            log_odds = torch.logit(logits.softmax(-1), eps=1e-7) if self.link == "softmax" else logits
            return VisitOutput(log_odds, attentions[0], attentions[1])
        base_odds = self.base_log_odds.exp()
        added = logits + base_odds.diff(prepend=base_odds.new_zeros(1)).clamp(min=1e-3 * base_odds).log()
        log_odds = added.logcumsumexp(-1)

        def mixed(attention: Attention, labels: Tensor) -> Tensor:
            shares = (added[0, :, None] - log_odds[0]).exp().triu()
            return (attention(torch.arange(len(shares), device=labels.device)) @ shares[:, labels]).clamp(max=1)

        first, second = (own and partial(mixed, own) for own in attentions)
        return VisitOutput(log_odds, first, second)

    def logits(self, states: Tensor, attributes: Tensor, recurrence: Recurrence) -> Tensor:
        """For each history, from its state and its latest visit's attributes."""
        logits, (histories, labels, features) = self.output(self.dropout(states)).float(), recurrence
        if self.attributes:
            logits = logits + self.attributes.direct(attributes)
        weights = FAST_GAIN * self.shared_recurrence + self.label_recurrence.index_select(0, labels)
        places, terms = histories * logits.shape[1] + labels, (features * weights).sum(-1)
        return logits.flatten().index_add(0, places, terms).view_as(logits)
