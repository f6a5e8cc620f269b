"""Hierarchical co-attention: Lu, Yang, Batra and Parikh, Hierarchical question-image co-attention for visual question
answering, NIPS 2016.

The question is read at three levels: words, phrases of up to three words, and the whole by a recurrent network. At
each, its states Q and the image's regions V attend to each other, in parallel through an affinity matrix or by turns:

    parallel:     C = tanh(Q' W V)
                  a_v = softmax(w' tanh(W_v V + W_q Q C))    a_q = softmax(w' tanh(W_q Q + W_v V C'))
    alternating:  s = attend(Q, 0)    v = attend(V, s)    q = attend(Q, v)
    h_level = tanh(W [q + v; h_below])

Departures, which `preset=paper` undoes:
- The sentence encoder's linear term passes through the attention on words.
- The answer also reads the product of q and v, and the regions directly, and a region has a vector for its place.
In every preset the recurrent network is a GRU, where the paper's is an LSTM.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from heedful.models.answer_scores import AnswerScores, Offered
from heedful.models.attention import AdditiveScore, masked_softmax, padded
from heedful.models.sentence_encoder import SentenceEncoder, TextShape, Words

PHRASES, LEVELS = (1, 2, 3), 3
GAIN = 3.0


class CoattentionShape(TextShape):
    coattention: Literal["parallel", "alternating"] = Field(
        "alternating", description="How the question's words and the image's regions attend to each other."
    )
    products: bool = Field(
        True, description="Give the output layer products of question and image vectors, and embed regions' positions."
    )


class Pictured(NamedTuple):
    """E questions of at most L words, each about R regions."""

    words: Tensor  # [E, L], or -1
    regions: Tensor  # [E, R, features]
    is_shown: Tensor  # [E, R]


class Answered(NamedTuple):
    logits: Tensor
    on_words: Tensor  # [E, L]: the three levels' mean
    on_regions: Tensor  # [E, R]


def pooled(attention: Tensor, values: Tensor) -> Tensor:
    return (attention[..., None] * values).sum(1)


class Parallel(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.affinity, self.of_words, self.of_regions = (nn.Linear(width, width) for _ in range(3))
        self.word_score, self.region_score = nn.Linear(width, 1, bias=False), nn.Linear(width, 1, bias=False)

    def forward(self, words: Tensor, is_word: Tensor, regions: Tensor, is_shown: Tensor) -> tuple[Tensor, Tensor]:
        """The scores of words and of regions."""
        affinity = torch.tanh(self.affinity(words) @ regions.mT) * is_word[..., None] * is_shown[:, None]
        words, regions = self.of_words(words), self.of_regions(regions)
        of_words = self.word_score(torch.tanh(words + affinity @ regions / regions.shape[1] ** 0.5))
        return of_words[..., 0], self.region_score(torch.tanh(regions + affinity.mT @ words))[..., 0]


class Alternating(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1, bias=False))
        self.region_score, self.word_score = AdditiveScore(width, width, width), AdditiveScore(width, width, width)

    def forward(self, words: Tensor, is_word: Tensor, regions: Tensor, is_shown: Tensor) -> tuple[Tensor, Tensor]:
        gist = pooled(masked_softmax(self.first(words)[..., 0], is_word), words)
        of_regions = self.region_score(gist[:, None], regions)
        return self.word_score(pooled(masked_softmax(of_regions, is_shown), regions)[:, None], words), of_regions


class Coattention(nn.Module):
    def __init__(
        self,
        shape: CoattentionShape,
        n_learnt: int,
        source_widths: Sequence[int],
        n_targets: int,
        n_labels: int,
        regions: tuple[int, int],
    ) -> None:
        """`regions` is their number and their width."""
        super().__init__()
        self.shape, width = shape, shape.width
        self.encoder, self.dropout = SentenceEncoder(shape, n_learnt, source_widths), nn.Dropout(shape.dropout)
        self.phrases = nn.ModuleList(nn.Conv1d(width, width, size) for size in PHRASES)
        self.gru = nn.GRU(width, width, batch_first=True)
        self.regions, self.places = nn.Linear(regions[1], width), nn.Parameter(0.3 * torch.randn(regions[0], width))
        self.levels = nn.ModuleList(
            (Parallel if shape.coattention == "parallel" else Alternating)(width) for _ in range(LEVELS)
        )
        self.layers = nn.ModuleList(nn.Linear(3 * width, width) for _ in range(LEVELS))
        self.labels = AnswerScores(shape, width, n_targets, n_labels)

    def forward(self, words: Words, pictured: Pictured, offered: Offered) -> Tensor:
        return self.labels.with_options(self.answer(words, pictured).logits, offered)

    def answer(self, words: Words, pictured: Pictured) -> Answered:
        read, is_word, is_shown = self.encoder(words), pictured.words >= 0, pictured.is_shown
        vectors, is_learnt = padded(read.states, pictured.words), self.shape.attention == "learned"
        grams = [layer(F.pad(vectors.mT, (0, size - 1))) for size, layer in zip(PHRASES, self.phrases, strict=True)]
        phrases = torch.tanh(torch.stack(grams).amax(0)).mT.float()
        regions = torch.tanh(self.regions(self.dropout(pictured.regions))).float()
        keys, prior = regions + self.places * self.shape.products, (padded(read.attention, pictured.words) + 1e-9).log()
        state, on_words, on_regions = torch.zeros_like(vectors[:, 0]), [], []
        for states, level, layer in zip(
            (vectors, phrases, self.gru(phrases)[0]), self.levels, self.layers, strict=True
        ):
            of_words, of_regions = level(states, is_word, keys, is_shown)
            on_words.append(masked_softmax((of_words + prior) * is_learnt, is_word))
            on_regions.append(masked_softmax(GAIN * of_regions * is_learnt, is_shown))
            q, v = pooled(on_words[-1], states), pooled(on_regions[-1], regions)
            state = torch.tanh(layer(self.dropout(torch.cat([q + v, GAIN * q * v * self.shape.products, state], 1))))
        to_words, to_regions = torch.stack(on_words).mean(0), torch.stack(on_regions).mean(0)
        state = state + pooled(to_regions, regions) * self.shape.products
        return Answered(
            self.labels.logits(state, pooled(to_words, padded(read.linear, pictured.words))), to_words, to_regions
        )
