"""SASRec: causal self-attention over a user's past items."""

from typing import Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from heedful.features.limits import MAX_WIDTH
from heedful.models.attention import Recency
from heedful.models.hiding import Dropout, HideRows
from heedful.models.next_item import NextItemNetwork, NextItemShape, rows_of


class SasRecShape(NextItemShape):
    width: int = Field(64, ge=1, le=MAX_WIDTH, description="Size of item vectors and hidden states.")
    blocks: int = Field(1, ge=1, le=16, description="Layers of self-attention.")
    positions: Literal["relative", "absolute"] = Field(
        "relative", description="Learn how attention falls with distance, or a vector for each place in the window."
    )
    score_bound: float = Field(
        0.5, ge=0, description="Bounds the part of an attention score that compares two items. 0 is no bound."
    )
    dropout: float = Field(0.3, ge=0, lt=1, description="Share of each hidden state that training drops.")
    item_dropout: float = Field(0.1, ge=0, lt=1, description="Share of items that training treats as new.")


class TaggedItems(NamedTuple):
    ids: Tensor  # [N], or -1
    tags: Tensor  # item after item
    starts: Tensor  # [N]


class Sequences(NamedTuple):
    """E histories, each of which is the beginning of one of S sequences."""

    items: TaggedItems
    rows: Tensor  # [S, W], of the items, oldest first, with padding at the end
    log_weights: Tensor  # [S, W], of their events
    which: Tensor  # [E], sequences
    lengths: Tensor  # [E]


class SasRec(NextItemNetwork):
    """Kang and McAuley, "Self-Attentive Sequential Recommendation", ICDM 2018.

        x_t = M[s_t] + P_t
        each block:  x = x + Attention(LayerNorm(x));  x = x + FeedForward(LayerNorm(x))
        score(s_1..t, j) = LayerNorm(x_t)' M[j]

    A position attends only to itself and to earlier ones, so one pass scores every beginning of a sequence. There is
    one head, as in the paper. The attention that is reported is the last block's, from the newest item.

    Departures, which `preset=paper` undoes: M[j] includes the mean of j's tags, and items are hidden at random in
    training, so that new ones work; a term for distance takes the place of P; there is one block, with bounded
    attention scores, so that attention says which items matter; the score has links; the loss is a softmax in place
    of one negative. Either way, items have a bias, an empty history has a learned state, and attention is in
    proportion to an event's weight.
    """

    def __init__(self, shape: SasRecShape, n_items: int, n_tags: int, n_attributes: int, window: int) -> None:
        super().__init__(shape, n_items, n_attributes, width := shape.width)
        # Rows start at zero, so an item that training never sees is exactly a new one.
        self.items, self.bias = (nn.Parameter(torch.zeros(n_items, size)) for size in (width, 1))
        self.tags = nn.Parameter(0.02 * torch.randn(n_tags, width)) if n_tags else None
        self.positions = nn.Parameter(0.02 * torch.randn(window, width)) if shape.positions == "absolute" else None
        self.empty = nn.Parameter(torch.randn(width))
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.blocks))
        self.norm, self.dropout, self.scale = nn.LayerNorm(width), Dropout(shape.dropout), width**0.5
        self.hide_items = HideRows(shape.item_dropout)

    def candidates(self, items: TaggedItems) -> tuple[Tensor, Tensor]:
        vectors = self.hide_items(rows_of(self.items, items.ids))
        if self.tags is not None:
            vectors = vectors + F.embedding_bag(items.tags, self.tags, items.starts)
        return vectors, rows_of(self.bias, items.ids)[:, 0]

    def attend(self, histories: Sequences) -> tuple[Tensor, Tensor]:
        items, rows, log_weights, which, lengths = histories
        x = self.scale * F.embedding(rows, self.candidates(items)[0])
        x = self.dropout(x if self.positions is None else x + self.positions[: rows.shape[1]])
        places = torch.arange(rows.shape[1], device=rows.device)
        for block in self.blocks:
            x, attention = block(x, places[:, None] - places, log_weights)
        last = which * rows.shape[1] + (lengths - 1).clamp(min=0)
        states = torch.where(lengths[:, None] > 0, x.flatten(0, 1).index_select(0, last), self.empty)
        return self.norm(states), attention.flatten(0, 1).index_select(0, last)


class Block(nn.Module):
    def __init__(self, shape: SasRecShape) -> None:
        super().__init__()
        width, self.bound = shape.width, shape.score_bound
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width, bias=False))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)
        )
        self.recency = Recency(shape.least_recency) if shape.positions == "relative" else None
        self.dropout = Dropout(shape.dropout)

    def forward(self, x: Tensor, distances: Tensor, log_weights: Tensor) -> tuple[Tensor, Tensor]:
        """`distances` [W, W] is how many places each key lies before each query."""
        queries, keys, values = self.project(x).chunk(3, -1)
        scores = queries @ keys.mT / x.shape[-1] ** 0.5
        scores = self.bound * (scores / self.bound).tanh() if self.bound else scores
        bias = self.recency.after(distances.abs()) if self.recency else torch.zeros_like(distances, dtype=torch.float32)
        attention = (scores + log_weights[:, None] + bias.masked_fill(distances < 0, -torch.inf)).softmax(-1)
        x = x + self.dropout(attention @ values)
        return x + self.dropout(self.feed_forward(x)), attention
