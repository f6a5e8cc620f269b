"""Pooling visits by adding up their odds, so that a visit's attention is its share of them."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from heedful.models.attention import FAST_GAIN, grouped_softmax, grouped_sum
from heedful.models.recurrent import Pack
from heedful.models.visits import VisitNetwork, VisitOutput

MAX_LOGIT = 30.0
STARTING_DECAY, STARTING_FLOOR = 2.0, -2.5


class AddsOdds(VisitNetwork):
    """Each visit gives its own logits y_i and has a score, and each label l has its own attention:

        r_i = (1 + the number of later visits)^-w        g_i = c exp(tanh(score_i)), with c such that sum g r = sum r
        s_il = y_il + log g_i + log(r_i + floor_l)       alpha_il = softmax_i(s_il)
        logit_l = log sum_i exp(s_il) = sum_i alpha_il (s_il - log alpha_il)

    The scores only move weight between visits, or they would learn to make up for a missing one. The floor lets a
    label depend on visits long past.
    """

    READS_BACKWARDS = True

    def add_decay(self, n_labels: int, is_uniform: bool) -> None:
        self.is_uniform = is_uniform
        self.decay, self.floor, self.label_floors = (
            nn.Parameter(torch.zeros(size), requires_grad=not is_uniform) for size in ((), (), n_labels)
        )

    def pool_visits(self, logits: Tensor, scores: Tensor, pack: Pack, n: int) -> VisitOutput:
        """[V, labels] and [N], without ever holding [N, labels]."""
        examples, order = pack.sequences.sort()
        starts = torch.searchsorted(examples, torch.arange(n, device=examples.device))
        if self.is_uniform:
            means = F.embedding_bag(pack.rows[order], logits, starts, mode="mean")
            shares = grouped_softmax(scores, pack.sequences, n)
            return VisitOutput(means, lambda labels: shares[:, None].expand(-1, len(labels)))
        odds, decays = (
            logits.clamp(-MAX_LOGIT, MAX_LOGIT).exp(),
            (1 + pack.steps) ** -(STARTING_DECAY + FAST_GAIN * self.decay),
        )
        shares = grouped_softmax(scores + decays.log(), pack.sequences, n)
        fading = shares * grouped_sum(decays, pack.sequences, n)[pack.sequences]
        lasting = fading / decays
        floors = (STARTING_FLOOR + FAST_GAIN * (self.floor + self.label_floors)).exp()
        recent, every = (
            F.embedding_bag(pack.rows[order], odds, starts, mode="sum", per_sample_weights=weights[order])
            for weights in (fading, lasting)
        )
        totals = torch.addcmul(recent, floors, every)

        def attention(labels: Tensor) -> Tensor:
            weights = fading[:, None] + floors[labels] * lasting[:, None]
            return (weights * odds[:, labels][pack.rows] / totals[:, labels][pack.sequences]).clamp(max=1)

        return VisitOutput(totals.log(), attention)
