"""Show, attend and tell: Xu et al., Neural image caption generation with visual attention, ICML 2015.

The decoder's previous state s attends to the features r_i of a frozen image model's regions, through a gate:

    a_i = softmax(v' tanh(W s + U r_i))    soft: c = sigmoid(w' s) sum a_i r_i    hard: c = sigmoid(w' s) r_k

Soft attention is trained with the doubly stochastic penalty, sum_i (1 - sum_t a_ti)^2, which asks that a text look at
every region. Hard attention draws k from a, and learns by REINFORCE with a bonus for entropy. For half the pictures it
trains as soft attention does. Outside training k is the likeliest region, so that one request always has one answer.

Departures, which `preset=paper` undoes:
- A region has a vector for its place, and the penalty is weaker.
- Training hides the whole picture from a few texts, so that removing it gives what is said of any picture.
In every preset REINFORCE's baseline is the step's own mean, where the paper's is a moving average.
"""

from typing import Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from heedful.models.attention import AdditiveScore
from heedful.models.decoder import Context, DecoderShape, Encoder, Scored, weighted

REWARD, ENTROPY = 0.1, 0.01


class SatShape(DecoderShape):
    attention: Literal["soft", "hard", "uniform"] = Field(
        "soft", description="A mix of the regions, one region for each word, or all regions alike."
    )
    penalty: float = Field(0.01, ge=0, description="Weight of soft attention's doubly stochastic penalty.")
    places: bool = Field(True, description="Add a position embedding to each region of the picture.")
    source_dropout: float = Field(0.03, ge=0, lt=1, description="Share of the pictures that training hides.")


class Regions(NamedTuple):
    features: Tensor  # [B, R, features]
    is_shown: Tensor  # [B, R]


class RegionMemory(NamedTuple):
    values: Tensor
    mask: Tensor
    keys: Tensor
    is_hard: Tensor  # [B, 1]


class Sat(Encoder):
    def __init__(self, shape: SatShape, n_regions: int, n_features: int) -> None:
        super().__init__(shape)
        self.features, self.places = nn.Linear(n_features, shape.width), nn.Embedding(n_regions, shape.width)
        nn.init.normal_(self.places.weight, std=0.1)
        self.score, self.gate = AdditiveScore(shape.width, shape.width, shape.width // 2), nn.Linear(shape.width, 1)

    def forward(self, sources: Regions) -> RegionMemory:
        values, mask = self.features(sources.features), sources.is_shown
        values = self.dropout((values + 3 * self.shape.places * self.places.weight).relu())
        is_hard = torch.full_like(mask[:, :1], self.shape.attention == "hard")
        if self.training:
            hidden, hard = torch.rand(2, len(mask), 1, device=mask.device)
            mask, is_hard = mask & (hidden >= self.shape.source_dropout), is_hard & (hard < 0.5)
        return RegionMemory(values, mask, self.score.key(values), is_hard)

    def attend(self, memory: RegionMemory, query: Tensor, step: int) -> Context:
        scores = self.score.of_projected(self.score.query(query)[:, None], memory.keys)
        weights = chances = self.softmax(scores, memory.mask)
        if self.shape.attention == "hard":
            drawn = chances / torch.empty_like(chances).exponential_() if self.training else chances
            weights = torch.where(memory.is_hard, F.one_hot(drawn.argmax(1), chances.shape[1]) * memory.mask, chances)
        vector = 2 * self.gate(query).sigmoid() * weighted(memory.values, weights)
        return Context(vector, weights, chances * memory.is_hard)

    def penalty(self, scored: Scored, is_word: Tensor) -> Tensor:
        if self.shape.attention != "hard":
            totals = (scored.weights * is_word[..., None]).sum(1)
            # Less its least value, which no attention can change.
            return self.shape.penalty * (totals - totals.mean(1, keepdim=True)).square().sum(1)
        logs, terms = scored.inner.clamp(min=1e-9).log(), scored.terms.detach()
        is_drawn = is_word & scored.inner.any(2)
        rewards = ((terms - terms[is_drawn].mean().nan_to_num()) * is_word).flip(1).cumsum(1).flip(1)
        gains = REWARD * rewards * (logs * scored.weights.detach()).sum(2) - ENTROPY * (scored.inner * logs).sum(2)
        return ((gains.detach() - gains) * is_drawn).sum(1)
