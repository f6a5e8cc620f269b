"""D-Attn: a user tower and an item tower over review text, each with local and global attention on words."""

from typing import Literal, NamedTuple

import torch
from pydantic import BaseModel, Field
from torch import Tensor, nn
from torch.nn import functional as F

from heedful.features.limits import MAX_WIDTH
from heedful.models.attention import FAST_GAIN, grouped_sum
from heedful.models.hiding import Dropout, HideRows
from heedful.models.words import Convolutions, ShiftedSum, Texts, WordEmbedding, max_over_words

LOCAL_WINDOW = (-2, -1, 0, 1, 2)
GLOBAL_WIDTHS = (2, 3, 4)
STARTING_SHRINKAGE = 6.0


class DattnShape(BaseModel):
    width: int = Field(24, ge=1, le=MAX_WIDTH, description="Size of word vectors and of a tower's output.")
    filters: int = Field(
        8, ge=1, le=MAX_WIDTH, description="Filters for each global width. The local path has three times as many."
    )
    attention: Literal["learned", "uniform"] = Field("learned", description="`uniform` opens every gate.")
    pooling: Literal["mean", "max"] = Field("mean", description="How the reviews of a user, or of an item, are pooled.")
    biases: bool = Field(True, description="Predict the residual over user and item biases.")
    text: bool = Field(True, description="Read the reviews' words. Without them, only their ratings count.")
    word_dropout: float = Field(0.1, ge=0, lt=1, description="Share of words that training hides.")
    dropout: float = Field(0.2, ge=0, lt=1, description="Share of a tower's features that training drops.")


class Encoded(NamedTuple):
    vectors: Tensor  # [S, F], one for each review
    local_gates: Tensor  # [N], one for each word
    global_gates: Tensor


class Side(NamedTuple):
    """The reviews of E users or items."""

    rows: Tensor  # [E, W], of the encoded reviews
    mask: Tensor
    residuals: Tensor  # [E], the sum of their standardised ratings, less what the other side explains
    counts: Tensor  # [E]


class RatingOutput(NamedTuple):
    ratings: Tensor  # [E], standardised
    openness: Tensor  # the mean gate
    readings: Tensor  # [user texts + item texts, 2]: each review's own rating, as each path reads it from its words


class Tower(nn.Module):
    def __init__(self, shape: DattnShape) -> None:
        super().__init__()
        self.shape, width, features = shape, shape.width, shape.filters * len(GLOBAL_WIDTHS)
        self.local_gate, self.local = nn.Linear(width, len(LOCAL_WINDOW)), nn.Linear(width, features)
        self.global_key, self.global_query = nn.Parameter(torch.zeros(width)), nn.Linear(width, width, bias=False)
        self.convolutions = Convolutions(width, shape.filters, GLOBAL_WIDTHS)
        self.readers = nn.Conv1d(2, 2, features, groups=2)
        self.log_shrinkage = nn.Parameter(torch.zeros(()))
        self.dropout = Dropout(shape.dropout)
        self.hidden, self.output = nn.Linear(2 * features + 1, 2 * width), nn.Linear(2 * width, width + 1)
        self.output.weight.data *= 0.3
        nn.init.zeros_(self.output.bias)

    def encode(self, words: Tensor, texts: Texts) -> Encoded:
        owners = texts.owners
        local = ShiftedSum.apply(self.local_gate(words), owners, [(by, 1) for by in LOCAL_WINDOW]).sigmoid()
        means = grouped_sum(words, owners, len(texts.lengths)) / texts.lengths[:, None]
        queries = (FAST_GAIN * self.global_key + self.global_query(means)).index_select(0, owners)
        wide = (queries * words).sum(-1, keepdim=True).sigmoid()
        if self.shape.attention == "uniform":
            local = wide = torch.ones_like(local)
        paths = (self.local(local * words), self.convolutions(wide * words, owners))
        return Encoded(torch.cat([max_over_words(path, texts) for path in paths], -1).tanh(), local[:, 0], wide[:, 0])

    def read_ratings(self, vectors: Tensor) -> Tensor:
        """[S, F] to [S, 2], from the local features alone and from the global ones alone."""
        return self.readers(vectors.unflatten(-1, (2, -1))).squeeze(-1)

    def forward(self, vectors: Tensor, side: Side) -> tuple[Tensor, Tensor]:
        """The tower's vector [E, D] and its own term [E]."""
        if self.shape.pooling == "max":
            pooled = F.embedding(side.rows, vectors).masked_fill(~side.mask[..., None], -1).amax(1)
        else:
            shares = side.mask / (1 + side.mask.sum(-1, keepdim=True))
            pooled = F.embedding_bag(side.rows, vectors, per_sample_weights=shares.to(vectors.dtype), mode="sum")
        shrinkage = STARTING_SHRINKAGE * (FAST_GAIN * self.log_shrinkage).exp()
        bias = side.residuals / (side.counts + shrinkage) * self.shape.biases
        output = self.output(self.hidden(torch.cat([self.dropout(pooled) * self.shape.text, bias[:, None]], -1)).relu())
        return output[:, 1:], bias + output[:, 0]


class Dattn(nn.Module):
    """Seo et al., "Interpretable Convolutional Neural Networks with Dual Local and Global Attention", RecSys 2017.

        local:   s_t = sigmoid(convolution over 5 words)          max_t tanh(conv_1(s_t x_t))
        global:  g_t = sigmoid((q + W mean(x))' x_t)              max_t tanh(conv_2,3,4(g_t x_t))
        tower = two dense layers over both          rating = user tower . item tower + each tower's own term

    Each review is encoded by itself and the reviews are then pooled, so leaving one out is cheap. The global gate
    is therefore over a review, where the paper's is over all of a user's or item's text.

    Departures, which `preset=paper` undoes: the towers predict the residual over biases, which are the shrunken means
    of the visible ratings; reviews are pooled by a mean, not a maximum; each path also learns to read a review's own
    rating from its words, and a small penalty closes the gates that do not help, so that an open gate means something.
    """

    def __init__(self, shape: DattnShape, words: WordEmbedding) -> None:
        super().__init__()
        self.words, self.hide_words = words, HideRows(shape.word_dropout)
        self.user, self.item = Tower(shape), Tower(shape)

    def encode(self, tower: Tower, texts: Texts) -> Encoded:
        return tower.encode(self.hide_words(self.words(texts.words)), texts)

    def rate(self, user_vectors: Tensor, users: Side, item_vectors: Tensor, items: Side) -> Tensor:
        return self.meet(self.user(user_vectors, users), self.item(item_vectors, items))

    @staticmethod
    def meet(user: tuple[Tensor, Tensor], item: tuple[Tensor, Tensor]) -> Tensor:
        """Each tower's vector and own term."""
        return (user[0] * item[0]).sum(-1) + user[1] + item[1]

    def forward(self, user_texts: Texts, users: Side, item_texts: Texts, items: Side) -> RatingOutput:
        by_users, of_items = self.encode(self.user, user_texts), self.encode(self.item, item_texts)
        gates = torch.cat([*by_users[1:], *of_items[1:]])
        readings = torch.cat([self.user.read_ratings(by_users.vectors), self.item.read_ratings(of_items.vectors)])
        return RatingOutput(self.rate(by_users.vectors, users, of_items.vectors, items), gates.mean(), readings)
