"""Additive attention: Bahdanau, Cho and Bengio, Neural machine translation by jointly learning to align and translate,
ICLR 2015.

A bidirectional GRU gives a state h_j for each word of the source, and the decoder's previous state s chooses:

    a_j = softmax(v' tanh(W s + U h_j))    c = sum a_j h_j

Departures, which `preset=paper` undoes:
- A word's vector adds those of its runs of characters, so that a word that training never saw still says something.
- That vector is added to h_j, so that attention weighs the word itself and not only its surroundings.
- A word can be copied from the source.
"""

from typing import Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from heedful.models.attention import AdditiveScore, padded
from heedful.models.decoder import Context, DecoderShape, Encoder, Memory, weighted
from heedful.models.recurrent import BidirectionalGru, BothWays

GAIN = 10.0  # a rare word's vector gets few steps


class WordShape(DecoderShape):
    width: int = Field(192, ge=4, le=2_048, description=DecoderShape.model_fields["width"].description)
    reads: Literal["words", "spelling", "both"] = Field(
        "both", description="Whether a source's word is known as a whole, by its characters, or both."
    )
    residual: bool = Field(True, description="Attention weighs each word's own vector as well as its state.")
    copies: bool = Field(True, description="A word of the source, such as a name, can be copied into the text.")


class BahdanauShape(WordShape):
    attention: Literal["additive", "uniform"] = Field("additive", description="`uniform` weighs every word alike.")


class SourceWords(NamedTuple):
    """B sentences of N words in all, which have U different spellings of P pieces in all."""

    packs: BothWays  # of the sentences
    wholes: Tensor  # [U], each one's row, or 0
    pieces: Tensor  # [P], their runs of characters, or their characters
    offsets: Tensor  # [U + 1]
    words: Tensor  # [N], of the U
    places: Tensor  # [B, S], of the N, or -1


class WordEncoder(Encoder):
    """A subclass has the attention."""

    def __init__(self, shape: WordShape, n_words: int, n_pieces: int, piece_width: int | None = None) -> None:
        super().__init__(shape)
        self.wholes = nn.Embedding(1 + n_words, shape.width)
        self.pieces = nn.Embedding(1 + n_pieces, piece_width or shape.width)
        for table in (self.wholes, self.pieces):
            nn.init.normal_(table.weight, std=0.3 / GAIN)
        self.gru = BidirectionalGru(shape.width, shape.width)

    def subwords(self, sources: SourceWords) -> Tensor:
        sums = nn.functional.embedding_bag(sources.pieces, self.pieces.weight, sources.offsets[:-1], mode="sum")
        return GAIN * sums * sources.offsets.diff().clamp(min=1).rsqrt()[:, None]

    def states(self, sources: SourceWords, spelling: Tensor) -> Tensor:
        """[N, width], from a vector for the spelling of each of the U."""
        words = self.dropout((GAIN * self.wholes(sources.wholes) + spelling).index_select(0, sources.words))
        return self.dropout(self.gru(words, sources.packs)) + words * self.shape.residual


class Bahdanau(WordEncoder):
    def __init__(self, shape: WordShape, n_words: int, n_pieces: int, piece_width: int | None = None) -> None:
        super().__init__(shape, n_words, n_pieces, piece_width)
        self.score = AdditiveScore(shape.width, shape.width, shape.width // 2)

    def forward(self, sources: SourceWords) -> Memory:
        return self.memory(self.states(sources, self.subwords(sources)), sources)

    def memory(self, states: Tensor, sources: SourceWords) -> Memory:
        places = sources.places
        return Memory(padded(states, places), places >= 0, padded(self.score.key(states), places))

    def attend(self, memory: Memory, query: Tensor, step: int) -> Context:
        weights = self.softmax(self.score.of_projected(self.score.query(query)[:, None], memory.keys), memory.mask)
        return Context(weighted(memory.values, weights), weights, torch.zeros_like(weights[:, :0]))
