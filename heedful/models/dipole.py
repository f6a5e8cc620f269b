"""Dipole: attention over the states of a bidirectional GRU."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from heedful.models.attention import AdditiveScore, masked_softmax, weighted_sum
from heedful.models.visits import (
    NO_ATTRIBUTES,
    AttributeLayout,
    CodeVectors,
    Lineages,
    VisitBatch,
    VisitNetwork,
    VisitShape,
)


class DipoleShape(VisitShape):
    attention: Literal["location", "general", "concat", "uniform"] = Field(
        "concat", description="How visits are scored. `uniform` is a plain mean."
    )
    attend_to_latest: bool = Field(True, description="Attend to the latest visit as well as the earlier ones.")


class Dipole(VisitNetwork):
    """Ma et al., "Dipole: Diagnosis Prediction in Healthcare via Attention-based Bidirectional RNNs", KDD 2017.

        v_t = ReLU(W x_t + b)                    h_t = [forward GRU; backward GRU]
        location: w'h_i + b      general: h_t' W h_i      concat: v' tanh(W [h_t; h_i])
        c = sum_i softmax(score)_i h_i           state = tanh(W_c [c; h_t])

    The backward GRU runs once for each prefix, because one pass over a whole history would show it the answer.

    Departures, which `preset=paper` undoes: the latest visit is attended to, since many histories have no other;
    x_t also counts each code's category and CCS group; outputs are sigmoids, with the recurrence term; the
    gap since the previous visit is an input.
    """

    def __init__(
        self, shape: DipoleShape, n_nodes: int, n_labels: int, attributes: AttributeLayout = NO_ATTRIBUTES
    ) -> None:
        super().__init__(shape, n_labels, attributes)
        width = shape.width
        self.kind, self.attend_to_latest = shape.attention, shape.attend_to_latest
        self.nodes = nn.Embedding(n_nodes, width)
        nn.init.normal_(self.nodes.weight, std=0.02)
        self.visit_bias = nn.Parameter(torch.zeros(width))
        self.forward_gru = nn.GRU(width, width, batch_first=True)
        self.backward_gru = nn.GRU(width, width, batch_first=True)
        self.combine = nn.Linear(4 * width, width)
        if self.kind == "location":
            self.location = nn.Linear(2 * width, 1)
        elif self.kind == "general":
            self.general = nn.Linear(2 * width, 2 * width, bias=False)
        elif self.kind == "concat":
            self.concat = AdditiveScore(2 * width, 2 * width, width // 2 + 1)

    def embed(self, lineages: Lineages) -> CodeVectors:
        nodes, _, offsets = lineages
        return CodeVectors(
            F.embedding_bag(nodes, self.nodes.weight, offsets, mode="sum", include_last_offset=True), None
        )

    def summarise(self, visit_sums: Tensor, batch: VisitBatch) -> tuple[Tensor, Tensor]:
        visits = self.visit_dropout(torch.relu(visit_sums + self.visit_bias))
        steps, lengths = torch.arange(visits.shape[1], device=visits.device), batch.lengths[:, None]
        mirrored = (lengths - 1 - steps).clamp(min=0)
        forward = self.forward_gru(visits)[0].index_select(0, batch.sequences)
        backward = at_steps(self.backward_gru(at_steps(visits.index_select(0, batch.sequences), mirrored))[0], mirrored)
        states = torch.cat([forward, backward], -1)
        latest = at_steps(states, lengths - 1)
        attention = masked_softmax(self.scores(latest, states), steps < lengths - int(not self.attend_to_latest))
        return torch.tanh(self.combine(torch.cat([weighted_sum(attention, states), latest[:, 0]], -1))), attention

    def scores(self, latest: Tensor, states: Tensor) -> Tensor:
        """[E, 1, 2D] and [E, T, 2D] to [E, T]."""
        if self.kind == "location":
            return self.location(states).squeeze(-1)
        if self.kind == "general":
            return (self.general(latest) * states).sum(-1)
        if self.kind == "concat":
            return self.concat(latest, states)
        return states.new_zeros(states.shape[:2])


def at_steps(sequences: Tensor, steps: Tensor) -> Tensor:
    """[E, T, D] read at [E, S] steps."""
    return sequences.gather(1, steps[..., None].expand(-1, -1, sequences.shape[-1]))
