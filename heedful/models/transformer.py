"""A Transformer over a patient's visits and measured series."""

from typing import Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from heedful.models.odds import AddsOdds
from heedful.models.series import SeriesLayout
from heedful.models.visits import (
    NO_ATTRIBUTES,
    NO_SERIES,
    AttributeLayout,
    PatientBatch,
    States,
    VisitBatch,
    VisitOutput,
    VisitShape,
    feed_forward,
)

PLACES = 12  # embeddings for how far back a visit is, on a logarithmic scale


class TransformerShape(VisitShape):
    layers: int = Field(1, ge=1, le=24, description="Blocks of self-attention.")
    heads: int = Field(4, ge=1, le=64, description="Attention heads. Each has width / heads dimensions, rounded up.")
    attention: Literal["learned", "uniform"] = Field(
        "learned", description="`uniform` replaces self-attention by a mean of the inputs, and weighs visits equally."
    )


class Block(nn.Module):
    def __init__(self, shape: TransformerShape) -> None:
        super().__init__()
        width, self.heads, self.is_uniform = shape.width, shape.heads, shape.attention == "uniform"
        inner = -(-width // shape.heads) * shape.heads
        self.norm, self.project = nn.LayerNorm(width), nn.Linear(width, 2 * inner)
        self.values, self.merge = nn.Linear(width, inner, bias=False), nn.Linear(inner, width, bias=False)
        nn.init.zeros_(self.merge.weight)
        self.feed_forward = feed_forward(width, width, shape.dropout)

    def forward(self, tokens: Tensor, places: Tensor, sees: Tensor) -> Tensor:
        """[N, D], each token's place among A examples padded to M, and [A, 1, M, M]. Only attention is padded."""
        n_places = len(sees) * sees.shape[-1]
        queries, keys, values = (
            part.new_zeros(n_places, part.shape[1])
            .index_copy_(0, places, part)
            .view(len(sees), sees.shape[-1], self.heads, -1)
            .transpose(1, 2)
            for part in (*self.project(self.norm(tokens)).chunk(2, -1), self.values(tokens))
        )
        met = F.scaled_dot_product_attention(0 * queries if self.is_uniform else queries, keys, values, sees)
        tokens = tokens + self.merge(met.transpose(1, 2).reshape(n_places, -1).index_select(0, places))
        return tokens + self.feed_forward(tokens)


class VisitStates(NamedTuple):
    own: Tensor  # [V, D]
    in_context: Tensor  # [N, D]: after self-attention, for each step of `backwards`


class Transformer(AddsOdds):
    """Vaswani et al., "Attention Is All You Need", NeurIPS 2017, for clinical events as in Tipirneni and Reddy,
    "Self-Supervised Transformer for Sparse and Irregularly Sampled Multivariate Clinical Time-Series", TKDD 2022.

        x_i = a visit's vector + its place from the latest      x_j = a series' vector, which holds its course and age
        z = x + SelfAttention(x);  z = z + FFN(z)               over one patient's visits and series together
        logit = log sum_i (odds of visit i) + sum_j votes(z_j)

    A visit's attention is its share of the odds, as in `AddsOdds`, with a score from z_i. A series' attention is its
    share of the votes, up or down. The weights inside the blocks are not reported, since they do not say which way
    an input moved the score. A visit's z_i reaches the output only through that score: any other way round the
    pooling makes its attention say little about its effect.

    Departures: a token is a whole series and not one value, so that the cost does not grow with the square of the
    values, and every series' effect can be measured. Only queries and keys are normalised, so that a typical value
    keeps a small vector, and a small vote. There is no pretraining.
    """

    ATTENDS_TO_SERIES = True

    def __init__(
        self,
        shape: TransformerShape,
        n_nodes: int,
        n_labels: int,
        attributes: AttributeLayout = NO_ATTRIBUTES,
        series: SeriesLayout = NO_SERIES,
    ) -> None:
        super().__init__(shape, n_labels, attributes, series)
        width, self.series_dropout = shape.width, shape.series_dropout
        self.nodes, self.places = nn.Embedding(n_nodes, width), nn.Embedding(PLACES, width)
        for table in (self.nodes, self.places):
            nn.init.normal_(table.weight, std=0.02)
        self.visit_bias = nn.Parameter(torch.zeros(width))
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.layers))
        self.score = nn.Linear(width, 1)
        self.add_decay(n_labels, shape.attention == "uniform")

    def series_width(self, shape: VisitShape) -> int:
        return shape.width

    def in_context(self, visit_sums: Tensor | None, series: Tensor | None, batch: PatientBatch) -> States:
        parts, owners, own = [], [], None
        if visit_sums is not None and batch.visits and (pack := batch.visits.backwards):
            own = self.visit_dropout(torch.relu(visit_sums + self.visit_bias))
            places = (2 * (1 + pack.steps).log2()).long().clamp(max=PLACES - 1)
            parts.append(own.index_select(0, pack.rows) + self.places(places))
            owners.append(batch.visited[pack.sequences])
        n_visits = sum(map(len, parts))
        if series is not None and batch.series:
            parts.append(series)
            owners.append(batch.series.examples)
        tokens, examples = torch.cat(parts), torch.cat(owners)
        is_shown = torch.ones_like(examples, dtype=torch.bool)
        weights = F.dropout(
            torch.ones(len(examples) - n_visits, 1, device=tokens.device), self.series_dropout, self.training
        )
        is_shown[n_visits:] = weights[:, 0] > 0
        states = self.attend(tokens, examples, is_shown, batch.size)
        visits = None if own is None else VisitStates(own, states[:n_visits])
        return States(visits, None if series is None else weights * states[n_visits:])

    def attend(self, tokens: Tensor, examples: Tensor, is_shown: Tensor, size: int) -> Tensor:
        """Within each example. [N, D] in any order, to the same."""
        counts, order = torch.bincount(examples, minlength=size), examples.argsort(stable=True)
        places, longest = torch.empty_like(order), int(counts.max())
        places[order] = torch.arange(len(order), device=order.device)
        places += (longest * torch.arange(size, device=order.device) - counts.cumsum(0) + counts)[examples]
        is_real = is_shown.new_zeros(size * longest).index_copy_(0, places, is_shown).view(size, 1, 1, longest)
        # Every token sees itself, so that one whose companions are all hidden has something to attend to.
        sees = is_real | torch.eye(longest, dtype=torch.bool, device=tokens.device)
        for block in self.blocks:
            tokens = block(tokens, places, sees)
        return tokens

    def read(self, visit_sums: VisitStates, attributes: Tensor, batch: VisitBatch) -> VisitOutput:
        (own, in_context), pack = visit_sums, batch.backwards
        assert pack is not None
        scores = self.score(in_context).squeeze(-1).float().tanh() * (not self.is_uniform)
        return self.pool_visits(self.logits(own, attributes, batch.recurrence), scores, pack, len(batch.latest))
