"""DKN: titles read together with their entities, and attention over a reader's clicks for each candidate."""

from typing import Literal, NamedTuple

import torch
from pydantic import BaseModel, Field
from torch import Tensor, nn
from torch.nn import functional as F

from heedful.features.limits import MAX_WIDTH
from heedful.models.attention import AdditiveScore, Recency, masked_softmax
from heedful.models.hiding import Dropout, HideRows
from heedful.models.words import Convolutions, Texts, WordEmbedding, max_over_words

WINDOW_WIDTHS = (1, 2, 3, 4)
STARTING_LOG_ODDS = -1.5
SMOOTHING = 0.25
NEIGHBOUR_GAIN, NEIGHBOUR_DROPOUT = 3.0, 0.2


class DknShape(BaseModel):
    width: int = Field(64, ge=1, le=MAX_WIDTH, description="Size of word vectors and of each entity channel.")
    filters: int = Field(48, ge=1, le=MAX_WIDTH, description="Filters for each window width, from 1 to 4 words.")
    heads: Literal["dot", "mlp"] = Field("dot", description="How attention and the score compare two titles.")
    attention: Literal["contrast", "learned", "uniform"] = Field(
        "contrast",
        description="With dot heads, `contrast` attends to very like and unlike clicks, and `learned` to like ones.",
    )
    recency: bool = Field(True, description="Learn how much more the newer clicks matter.")
    entities: bool = Field(True, description="Use the entity channel.")
    context: bool = Field(True, description="Use the channel of each entity's neighbours.")
    neighbours: bool = Field(True, description="With `context`, also learn a vector for each shared neighbour.")
    word_dropout: float = Field(0.3, ge=0, lt=1, description="Share of words that training hides.")
    entity_dropout: float = Field(0.3, ge=0, lt=1, description="Share of entities that training hides.")


class Neighbours(NamedTuple):
    """Those of each title's entities, title after title."""

    rows: Tensor
    starts: Tensor
    weights: Tensor


class Titles(NamedTuple):
    """Texts, and Q links from one of their words to an entity."""

    texts: Texts
    linked_words: Tensor  # [Q]
    linked_entities: Tensor  # [Q]
    neighbours: Neighbours | None = None


class ClickOutput(NamedTuple):
    logits: Tensor  # [B, C]
    attention: Tensor  # [B, C, H]


class EntityChannel(nn.Module):
    """tanh(M e + b) at each linked word: the mean where there are several, and zero where e is."""

    vectors: Tensor

    def __init__(self, vectors: Tensor, width: int, dropout: float) -> None:
        super().__init__()
        self.register_buffer("vectors", vectors, persistent=False)
        self.transform = nn.Linear(vectors.shape[1], width)
        self.dropout = HideRows(dropout)

    def forward(self, titles: Titles) -> Tensor:
        entities, links = titles.linked_entities.unique(return_inverse=True)
        vectors, n_words = self.vectors[entities].float(), len(titles.texts.words)
        aligned = torch.tanh(self.transform(vectors)) * vectors.any(-1, keepdim=True)
        aligned = F.embedding(links, self.dropout(aligned))
        sums = aligned.new_zeros(n_words, aligned.shape[1]).index_add(0, titles.linked_words, aligned)
        return sums / titles.linked_words.bincount(minlength=n_words).clamp(min=1)[:, None]


class Dkn(nn.Module):
    """Wang et al., "DKN: Deep Knowledge-Aware Network for News Recommendation", WWW 2018.

        each title word: three aligned channels [word, tanh(M entity + b), tanh(M context + b)]
        title = max over positions of ReLU(convolutions of widths 1 to 4)
        user = sum_k softmax_k(H(click_k, candidate)) click_k          logit = G(user, candidate)

    With `heads=mlp`, H and G are networks with one hidden layer, as in the paper. By default G is a dot product, as in
    the authors' code. Ours is taken after a linear layer, and adds a term for the candidate alone, which ranks
    articles for a reader with no clicks. With p_k = click_k' candidate, and m their mean by recency,

        H_k = log((p_k - m)^2 + 1/4) / 4 - w log(1 + the number of later clicks)

    A click that is far less like the candidate than the others matters as much as one that is far more so, and
    attention by p_k alone (`attention=learned`) would pass it over. Words and entities are hidden at random in
    training, so that a title is understood from whatever a new article shares with the old. A title also gets a
    TF-IDF sum of learned vectors for its entities and their neighbours, since a mean of frozen embeddings loses the one
    director whom two films share. `preset=paper` undoes these departures.
    """

    def __init__(
        self, shape: DknShape, words: WordEmbedding, entities: Tensor, context: Tensor, n_neighbours: int = 0
    ) -> None:
        super().__init__()
        self.heads, self.uniform = shape.heads, shape.attention == "uniform"
        self.contrast = shape.attention == "contrast"
        self.words, self.word_dropout = words, HideRows(shape.word_dropout)
        self.recency = Recency() if shape.recency and not self.uniform else None
        self.channels = nn.ModuleList()
        if shape.entities:
            self.channels.append(EntityChannel(entities, shape.width, shape.entity_dropout))
        if shape.context:
            self.channels.append(EntityChannel(context, shape.width, 0.0))
        self.convolutions = Convolutions(shape.width * (1 + len(self.channels)), shape.filters, WINDOW_WIDTHS)
        size = shape.filters * len(WINDOW_WIDTHS)
        if self.heads == "dot":
            self.projection = nn.Linear(size, size // 2)
            self.prior = nn.Linear(size // 2, 1)
            nn.init.constant_(self.prior.bias, STARTING_LOG_ODDS)
        else:
            self.attend = None if self.uniform else AdditiveScore(size, size, size // 4)
            self.predict = nn.Sequential(nn.Linear(2 * size, size), nn.ReLU(), nn.Linear(size, 1))
        size = size // 2 if self.heads == "dot" else size
        self.neighbours = nn.Parameter(0.02 * torch.randn(n_neighbours, size)) if n_neighbours else None
        self.neighbour_dropout = Dropout(NEIGHBOUR_DROPOUT)

    def encode(self, titles: Titles) -> Tensor:
        words = self.word_dropout(self.words(titles.texts.words))
        aligned = torch.cat([words, *(channel(titles) for channel in self.channels)], -1)
        features = max_over_words(self.convolutions(aligned, titles.texts.owners), titles.texts).relu()
        vectors = self.projection(features) if self.heads == "dot" else features
        if self.neighbours is None or not titles.neighbours:
            return vectors
        rows, starts, weights = titles.neighbours
        weights = self.neighbour_dropout(NEIGHBOUR_GAIN * weights)
        return vectors + F.embedding_bag(rows, self.neighbours, starts, mode="sum", per_sample_weights=weights)

    def compare(self, clicks: Tensor, mask: Tensor, candidates: Tensor) -> ClickOutput:
        """Title vectors: [B, H, D] with a mask [B, H], and [B, C, D]."""
        products = candidates @ clicks.mT
        recency = (self.recency(mask) if self.recency else torch.zeros_like(mask, dtype=products.dtype))[:, None]
        if self.uniform:
            scores = torch.zeros_like(products)
        elif self.heads == "dot" and self.contrast:
            usual = (masked_softmax(recency, mask[:, None]) * products).sum(-1, keepdim=True)
            scores = ((products - usual).square() + SMOOTHING).log() / 4
        elif self.heads == "dot":
            scores = products / clicks.shape[-1] ** 0.5
        else:
            assert self.attend is not None
            scores = self.attend(candidates[:, :, None], clicks[:, None])
        attention = masked_softmax(scores + recency, mask[:, None])
        if self.heads == "dot":  # user . candidate is the attended mean of click . candidate
            return ClickOutput((attention * products).sum(-1) + self.prior(candidates).squeeze(-1), attention)
        return ClickOutput(self.predict(torch.cat([attention @ clicks, candidates], -1)).squeeze(-1), attention)

    def forward(self, titles: Titles, clicks: Tensor, mask: Tensor, candidates: Tensor) -> ClickOutput:
        """`clicks` and `candidates` are rows of `titles`, so each distinct title is encoded once."""
        vectors = self.encode(titles)
        return self.compare(F.embedding(clicks, vectors), mask, F.embedding(candidates, vectors))
