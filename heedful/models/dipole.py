"""Dipole: attention over the states of a bidirectional GRU."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from heedful.models.attention import AdditiveScore, grouped_softmax, grouped_sum
from heedful.models.odds import AddsOdds
from heedful.models.recurrent import run_gru
from heedful.models.series import SeriesLayout
from heedful.models.visits import (
    NO_ATTRIBUTES,
    NO_SERIES,
    AttributeLayout,
    VisitBatch,
    VisitOutput,
    VisitShape,
)


class DipoleShape(VisitShape):
    attention: Literal["location", "general", "concat", "uniform"] = Field(
        "concat", description="How the GRU's states score each visit. `uniform` weighs the visits alike."
    )
    pooling: Literal["visits", "states"] = Field(
        "visits", description="Add up each visit's odds of a label, or average the GRU's states, as the paper does."
    )
    attend_to_latest: bool = Field(True, description="Attend to the latest visit's state too. Implies pooling=states.")


class Dipole(AddsOdds):
    """Ma et al., "Dipole: Diagnosis Prediction in Healthcare via Attention-based Bidirectional RNNs", KDD 2017.

        v_t = ReLU(W x_t + b)                    h_t = [forward GRU; backward GRU]
        location: w'h_i + b      general: h_t' W h_i      concat: v' tanh(W [h_t; h_i])
        c = sum_i softmax(score)_i h_i           state = tanh(W_c [c; h_t])

    The backward GRU runs once for each prefix, because one pass over a whole history would show it the answer.

    That is `pooling=states`. Every state holds every visit, so its attention says little about which visit mattered.
    By default the visits' own odds are added up in their place, as `AddsOdds` has it, and the GRU gives the scores.

    Other departures, which `preset=paper` also undoes: the latest visit is attended to, since many histories have no
    other; x_t also counts each code's category and CCS group; outputs are sigmoids, with the recurrence term; the gap
    since the previous visit is an input.
    """

    def __init__(
        self,
        shape: DipoleShape,
        n_nodes: int,
        n_labels: int,
        attributes: AttributeLayout = NO_ATTRIBUTES,
        series: SeriesLayout = NO_SERIES,
    ) -> None:
        super().__init__(shape, n_labels, attributes, series)
        width = shape.width
        self.kind, self.attend_to_latest = shape.attention, shape.attend_to_latest
        self.nodes = nn.Embedding(n_nodes, width)
        nn.init.normal_(self.nodes.weight, std=0.02)
        self.visit_bias = nn.Parameter(torch.zeros(width))
        self.forward_gru = nn.GRU(width, width, batch_first=True)
        self.backward_gru = nn.GRU(width, width, batch_first=True)
        self.pools_visits = shape.pooling == "visits"
        if self.pools_visits:
            self.add_decay(n_labels, self.kind == "uniform")
        else:
            self.combine = nn.Linear(4 * width, width)
        if self.kind == "location":
            self.location = nn.Linear(2 * width, 1)
        elif self.kind == "general":
            self.general = nn.Linear(2 * width, 2 * width, bias=False)
        elif self.kind == "concat":
            self.concat = AdditiveScore(2 * width, 2 * width, width // 2 + 1)

    def read(self, visit_sums: Tensor, attributes: Tensor, batch: VisitBatch) -> VisitOutput:
        visits, pack, n = (
            self.visit_dropout(torch.relu(visit_sums + self.visit_bias)),
            batch.backwards,
            len(batch.latest),
        )
        assert pack is not None
        forward = run_gru(self.forward_gru, visits, batch.forwards).index_select(0, batch.places[pack.rows])
        states = torch.cat([forward, run_gru(self.backward_gru, visits, pack)], -1)
        latest = states[:n].index_select(0, pack.sequences[:n].argsort())
        if self.pools_visits:
            scores = self.scores(latest, states, pack.sequences).float().tanh()
            return self.pool_visits(self.logits(visits, attributes, batch.recurrence), scores, pack, n)
        first = 0 if self.attend_to_latest else n
        states, examples = states[first:], pack.sequences[first:]
        attention = grouped_softmax(self.scores(latest, states, examples), examples, n)
        state = torch.tanh(self.combine(torch.cat([grouped_sum(attention[:, None] * states, examples, n), latest], -1)))
        logits = self.logits(state, attributes.index_select(0, batch.latest), batch.recurrence)
        return VisitOutput(logits, lambda labels: F.pad(attention, (first, 0))[:, None].expand(-1, len(labels)))

    def scores(self, latest: Tensor, states: Tensor, examples: Tensor) -> Tensor:
        """[E, 2D], and [N, 2D] with the example of each, to [N]."""
        if self.kind == "location":
            return self.location(states).squeeze(-1)
        if self.kind == "general":
            return (self.general(latest).index_select(0, examples) * states).sum(-1)
        if self.kind == "concat":
            return self.concat.of_projected(
                self.concat.query(latest).index_select(0, examples), self.concat.key(states)
            )
        return states.new_zeros(len(states))
