"""GRAM: each code is a weighted sum of itself and its ancestors in an ontology."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from heedful.models.activations import tanh
from heedful.models.attention import AdditiveScore, grouped_softmax
from heedful.models.recurrent import run_gru
from heedful.models.series import SeriesLayout
from heedful.models.visits import (
    NO_ATTRIBUTES,
    NO_SERIES,
    AttributeLayout,
    CodeVectors,
    Lineages,
    VisitBatch,
    VisitNetwork,
    VisitOutput,
    VisitShape,
)


class GramShape(VisitShape):
    attention: Literal["learned", "uniform"] = Field("learned", description="`uniform` is a mean of the ancestors.")
    score_bound: float = Field(1.5, ge=0, description="The largest size of an ancestor's score. 0 is no bound.")


class Gram(VisitNetwork):
    """Choi et al., "GRAM: Graph-based Attention Model for Healthcare Representation Learning", KDD 2017.

        a_ij = softmax_j(u' tanh(W [e_i; e_j] + b))      over code i and all its ancestors j
        g_i = sum_j a_ij e_j      v_t = tanh(G x_t)      state = GRU(v_1..v_t)

    The GRU is causal, so one pass gives every prefix. A code with no embedding of its own takes its nearest
    ancestor's as e_i, so a code that training never saw is still understood.

    Departures, which `preset=paper` undoes: scores are bounded by a tanh, or one ancestor would take all the
    attention; codes seen only once have no embedding of their own; outputs are sigmoids, with the recurrence term;
    the gap since the previous visit is an input.
    """

    def __init__(
        self,
        shape: GramShape,
        n_nodes: int,
        n_labels: int,
        attributes: AttributeLayout = NO_ATTRIBUTES,
        series: SeriesLayout = NO_SERIES,
    ) -> None:
        super().__init__(shape, n_labels, attributes, series)
        self.nodes = nn.Embedding(n_nodes, shape.width)
        nn.init.normal_(self.nodes.weight, std=0.1)
        self.score = (
            AdditiveScore(shape.width, shape.width, shape.width // 2 + 1) if shape.attention == "learned" else None
        )
        self.bound = shape.score_bound
        self.gru = nn.GRU(shape.width, shape.width, batch_first=True)

    def embed(self, lineages: Lineages) -> CodeVectors:
        nodes, owners, offsets = lineages
        table, scores = self.nodes.weight, torch.zeros(len(nodes), device=nodes.device)
        if self.score:
            # Many codes share an ancestor, which is projected once.
            distinct, rows = nodes.unique(return_inverse=True)
            table, nodes = table.index_select(0, distinct), rows
            queries = self.score.query(table.index_select(0, nodes[offsets[:-1]]))
            scores = self.score.of_projected(
                queries.index_select(0, owners), self.score.key(table).index_select(0, nodes)
            )
        attention = grouped_softmax(self.bound * scores.tanh() if self.bound else scores, owners, len(offsets) - 1)
        vectors = F.embedding_bag(
            nodes, table, offsets, mode="sum", per_sample_weights=attention, include_last_offset=True
        )
        return CodeVectors(vectors, attention)

    def read(self, visit_sums: Tensor, attributes: Tensor, batch: VisitBatch) -> VisitOutput:
        states = run_gru(self.gru, self.visit_dropout(tanh(visit_sums)), batch.forwards)
        latest = states.index_select(0, batch.places[batch.latest])
        return VisitOutput(self.logits(latest, attributes.index_select(0, batch.latest), batch.recurrence))
