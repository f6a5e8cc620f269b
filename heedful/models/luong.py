"""Global and local attention: Luong, Pham and Manning, Effective approaches to attention-based neural machine
translation, EMNLP 2015.

The decoder's current state s scores the state h_j of each of the source's S words:

    dot: s' h_j    general: s' W h_j    concat: v' tanh(W [s; h_j])

Global attention is the softmax over all of them. Local attention takes it over the words within D of a place p, which
is the written word's own (monotonic) or S sigmoid(v' tanh(W s)) (predictive). Predictive weights are then multiplied
by exp(-(j - p)^2 / 2 (D / 2)^2), so they sum to less than 1. With input feeding, the decoder reads its last output.

The departures that `preset=paper` undoes are those of `bahdanau`. In every preset the encoder is that model's, where
the paper has stacked LSTMs, and dot and general scores are divided by the square root of the width.
"""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from heedful.models.attention import AdditiveScore, padded
from heedful.models.bahdanau import SourceWords, WordEncoder, WordShape
from heedful.models.decoder import Context, Memory, weighted


class LuongShape(WordShape):
    attention: Literal["global", "monotonic", "predictive", "uniform"] = Field(
        "global", description="Over the whole source, near the written word's place, or near a predicted place."
    )
    score: Literal["dot", "general", "concat"] = Field("general", description="How a state scores a source's word.")
    reach: int = Field(5, ge=1, description="How many words on either side local attention sees.")
    input_feeding: bool = Field(True, description="The decoder reads its last output, and so what it attended to.")


class Luong(WordEncoder):
    follows_state = True

    def __init__(self, shape: LuongShape, n_words: int, n_pieces: int) -> None:
        super().__init__(shape, n_words, n_pieces)
        width, self.feeds_output = shape.width, shape.input_feeding
        self.concat = AdditiveScore(width, width, width // 2) if shape.score == "concat" else None
        self.general = nn.Linear(width, width, bias=False) if shape.score == "general" else nn.Identity()
        if shape.attention == "predictive":
            self.place = nn.Sequential(nn.Linear(width, width // 2), nn.Tanh(), nn.Linear(width // 2, 1))

    def forward(self, sources: SourceWords) -> Memory:
        states, places = self.states(sources, self.subwords(sources)), sources.places
        keys = self.concat.key(states) if self.concat else self.general(states) * self.shape.width**-0.5
        return Memory(padded(states, places), places >= 0, padded(keys, places))

    def attend(self, memory: Memory, query: Tensor, step: int) -> Context:
        if self.concat:
            scores = self.concat.of_projected(self.concat.query(query)[:, None], memory.keys)
        else:
            scores = weighted(memory.keys.mT, query)
        mask, kind, reach = memory.mask, self.shape.attention, self.shape.reach
        if kind in ("monotonic", "predictive"):
            last = mask.sum(1, keepdim=True) - 1
            place = last.clamp(max=step) if kind == "monotonic" else last * self.place(query).float().sigmoid()
            distances = torch.arange(mask.shape[1], device=mask.device) - place
            mask = mask & (distances.abs() <= reach)
        weights = self.softmax(scores, mask)
        if kind == "predictive":
            weights = weights * (-2 * (distances / reach).square()).exp()
        return Context(weighted(memory.values, weights), weights, torch.zeros_like(weights[:, :0]))
