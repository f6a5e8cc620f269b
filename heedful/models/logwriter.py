"""Describing several series: Tong et al., Learning to generate rock descriptions from multivariate well logs with
hierarchical attention, KDD 2017.

A bidirectional GRU gives a state h_ct for each value of each channel. For each word, the decoder's previous state s
attends within every channel, and then among the channels:

    a_ct = softmax over t of v' tanh(W s + U h_ct)     m_c = sum a_ct h_ct
    b_c = softmax(v' tanh(W s + U m_c))                context = sum b_c m_c

Departures, which `preset=paper` undoes:
- A value is also given relative to its own channel and to its neighbour, and with its place.
- Attention starts out on the values that stand out, high or low, by a term that each word learns to weigh. Without
  it, attention finds a peak and misses a trough.
- Training hides some channels, so that the model can do without them.
In every preset the channels share one GRU, and each has a vector of its own.
"""

from typing import Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from heedful.models.attention import AdditiveScore, padded, zeroed
from heedful.models.decoder import Context, DecoderShape, Encoder, weighted
from heedful.models.recurrent import BidirectionalGru, BothWays


class LogwriterShape(DecoderShape):
    attention: Literal["additive", "uniform"] = Field(
        "additive", description="`uniform` weighs all values alike, and all channels."
    )
    shapes: bool = Field(
        True, description="Also give each value relative to the rest of its channel, and its position."
    )
    source_dropout: float = Field(0.05, ge=0, lt=1, description="Share of the channels that training hides.")


class SourceValues(NamedTuple):
    """B series of N values in all. Each has at most C channels, of at most W values."""

    packs: BothWays  # of the channels
    levels: Tensor  # [N, ...]
    shapes: Tensor  # [N, ...], of which the first is the distance from the channel's mean, in its deviations
    channels: Tensor  # [N]
    places: Tensor  # [B, C, W], of the N, or -1


class ValueMemory(NamedTuple):
    values: Tensor  # [B, C, W, width]
    mask: Tensor
    keys: Tensor
    unusual: Tensor  # [B, C, W]


class Logwriter(Encoder):
    def __init__(self, shape: LogwriterShape, n_channels: int, n_levels: int, n_shapes: int) -> None:
        super().__init__(shape)
        width, hidden = shape.width, shape.width // 2
        self.figures, self.channels = nn.Linear(n_levels + n_shapes, width), nn.Embedding(n_channels, 2 * width)
        nn.init.normal_(self.channels.weight, std=0.3)
        self.extremes = zeroed(nn.Linear(width, 1))
        self.gru = BidirectionalGru(width, width)
        self.value_score, self.channel_score = (AdditiveScore(width, width, hidden) for _ in range(2))

    def forward(self, sources: SourceValues) -> ValueMemory:
        scale, shift = self.channels(sources.channels).chunk(2, 1)
        figures = self.figures(torch.cat([sources.levels, sources.shapes * self.shape.shapes], 1))
        values = (figures * (1 + scale) + shift).relu()
        states, mask = self.dropout(values + self.gru(values, sources.packs)), sources.places >= 0
        if self.training:
            mask = mask & (torch.rand(*mask.shape[:2], 1, device=mask.device) >= self.shape.source_dropout)
        parts = (states, self.value_score.key(states), sources.shapes[:, 0] * self.shape.shapes)
        states, keys, unusual = (padded(own, sources.places) for own in parts)
        return ValueMemory(states, mask, keys, unusual)

    def attend(self, memory: ValueMemory, query: Tensor, step: int) -> Context:
        scores = self.value_score.of_projected(self.value_score.query(query)[:, None, None], memory.keys)
        scores = scores + (1 + self.extremes(query))[..., None] * memory.unusual
        channels = weighted(memory.values, on_values := self.softmax(scores, memory.mask))
        weights = self.softmax(self.channel_score(query[:, None], channels), memory.mask.any(2))
        return Context(weighted(channels, weights), weights, on_values)
