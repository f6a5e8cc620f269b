"""SASRec: causal self-attention over a user's past items."""

from typing import Literal, NamedTuple

import torch
from pydantic import BaseModel, Field
from torch import Tensor, nn

from heedful.features.limits import MAX_WIDTH
from heedful.models.attention import FAST_GAIN
from heedful.models.hiding import Dropout


class SasRecShape(BaseModel):
    width: int = Field(64, ge=1, le=MAX_WIDTH, description="Size of item vectors and hidden states.")
    blocks: int = Field(2, ge=1, le=16, description="Layers of self-attention.")
    positions: Literal["relative", "absolute"] = Field(
        "relative", description="Learn how attention falls with distance, or a vector for each place in the window."
    )
    dropout: float = Field(0.3, ge=0, lt=1, description="Share of each hidden state that training drops.")


class Sequences(NamedTuple):
    """E histories, each of which is the beginning of one of S sequences."""

    items: Tensor  # [S, W], oldest first, with padding at the end
    which: Tensor  # [E], rows of `items`
    lengths: Tensor  # [E]


class SasRec(nn.Module):
    """Kang and McAuley, "Self-Attentive Sequential Recommendation", ICDM 2018.

        x_t = M[s_t] + P_t
        each block:  x = x + Attention(LayerNorm(x));  x = x + FeedForward(LayerNorm(x))
        score(s_1..t, j) = LayerNorm(x_t)' M[j]

    A position attends only to itself and to earlier ones, so one pass scores every beginning of a sequence. There is
    one head, as in the paper. The attention that is reported is the last block's, from the newest item.

    Departures, which `preset=paper` undoes: each block has a learned term for distance in place of P, and the loss is
    a softmax in place of one negative. Either way, items have a bias, and an empty history has a learned state.
    """

    def __init__(self, shape: SasRecShape, n_items: int, window: int) -> None:
        super().__init__()
        width, is_absolute = shape.width, shape.positions == "absolute"
        # Rows start at zero, so an item that training never sees adds nothing, and scores 0.
        self.items, self.bias = (nn.Parameter(torch.zeros(n_items, size)) for size in (width, 1))
        self.positions = nn.Parameter(0.02 * torch.randn(window, width)) if is_absolute else None
        self.empty = nn.Parameter(torch.randn(width))
        self.blocks = nn.ModuleList(Block(width, shape.dropout, not is_absolute) for _ in range(shape.blocks))
        self.norm, self.dropout, self.scale = nn.LayerNorm(width), Dropout(shape.dropout), width**0.5

    def candidates(self, items: Tensor) -> tuple[Tensor, Tensor]:
        """M [N, D] and the bias [N]."""
        return self.items.index_select(0, items), self.bias.index_select(0, items).squeeze(-1)

    def profiles(self, sequences: Sequences) -> tuple[Tensor, Tensor]:
        """Each history's last state [E, D], and its attention [E, W]."""
        items, which, lengths = sequences
        x = self.scale * nn.functional.embedding(items, self.items)
        x = self.dropout(x if self.positions is None else x + self.positions[: items.shape[1]])
        places = torch.arange(items.shape[1], device=items.device)
        for block in self.blocks:
            x, attention = block(x, places[:, None] - places)
        last = which * items.shape[1] + (lengths - 1).clamp(min=0)
        states = torch.where(lengths[:, None] > 0, x.flatten(0, 1).index_select(0, last), self.empty)
        return self.norm(states), attention.flatten(0, 1).index_select(0, last)

    def forward(self, sequences: Sequences, pool: Tensor) -> Tensor:
        """Scores [E, pool]."""
        vectors, bias = self.candidates(pool)
        return torch.addmm(bias, self.profiles(sequences)[0], vectors.T)


class Block(nn.Module):
    def __init__(self, width: int, dropout: float, learns_distance: bool) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width, bias=False))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)
        )
        self.decay = nn.Parameter(torch.zeros(()), requires_grad=learns_distance)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, distances: Tensor) -> tuple[Tensor, Tensor]:
        """`distances` [W, W] is how many places each key lies before each query."""
        queries, keys, values = self.project(x).chunk(3, -1)
        bias = (-FAST_GAIN * self.decay * distances.abs().log1p()).masked_fill(distances < 0, -torch.inf)
        attention = (queries @ keys.mT / x.shape[-1] ** 0.5 + bias).softmax(-1)
        x = x + self.dropout(attention @ values)
        return x + self.dropout(self.feed_forward(x)), attention
