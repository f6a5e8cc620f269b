"""GRAM: each code is a weighted sum of itself and its ancestors in an ontology."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from heedful.models.attention import AdditiveScore
from heedful.models.visits import (
    NO_ATTRIBUTES,
    AttributeLayout,
    CodeVectors,
    Lineages,
    VisitBatch,
    VisitNetwork,
    VisitShape,
)


class GramShape(VisitShape):
    attention: Literal["learned", "uniform"] = Field("learned", description="`uniform` is a mean of the ancestors.")


class Gram(VisitNetwork):
    """Choi et al., "GRAM: Graph-based Attention Model for Healthcare Representation Learning", KDD 2017.

        a_ij = softmax_j(u' tanh(W [e_i; e_j] + b))      over code i and all its ancestors j
        g_i = sum_j a_ij e_j      v_t = tanh(G x_t)      state = GRU(v_1..v_t)

    The GRU is causal, so one pass gives every prefix. A code with no embedding of its own takes its nearest
    ancestor's as e_i, so a code that training never saw is still understood.

    Departures, which `preset=paper` undoes: codes seen only once have no embedding of their own; outputs are
    sigmoids, with the recurrence term; the gap since the previous visit is an input.
    """

    def __init__(
        self, shape: GramShape, n_nodes: int, n_labels: int, attributes: AttributeLayout = NO_ATTRIBUTES
    ) -> None:
        super().__init__(shape, n_labels, attributes)
        self.nodes = nn.Embedding(n_nodes, shape.width)
        nn.init.normal_(self.nodes.weight, std=0.1)
        self.score = (
            AdditiveScore(shape.width, shape.width, shape.width // 2 + 1) if shape.attention == "learned" else None
        )
        self.gru = nn.GRU(shape.width, shape.width, batch_first=True)

    def embed(self, lineages: Lineages) -> CodeVectors:
        # Importing torch-geometric takes seconds, which only the models that use it should pay.
        from torch_geometric.utils import scatter, softmax

        nodes, owners, offsets = lineages
        n_codes = len(offsets) - 1
        ancestors, own = self.nodes(nodes), self.nodes(nodes[offsets[owners]])
        scores = self.score(own, ancestors).float() if self.score else ancestors.new_zeros(len(nodes))
        attention = softmax(scores, owners, num_nodes=n_codes)
        return CodeVectors(scatter(attention[:, None] * ancestors, owners, dim_size=n_codes), attention)

    def summarise(self, visit_sums: Tensor, batch: VisitBatch) -> tuple[Tensor, None]:
        states, _ = self.gru(self.visit_dropout(torch.tanh(visit_sums)))
        return states.flatten(0, 1).index_select(0, batch.sequences * states.shape[1] + batch.lengths - 1), None
