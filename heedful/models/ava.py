"""Attention via attention: Zhao and Zhang, Attention-via-attention neural machine translation, AAAI 2018.

A bidirectional GRU reads each word's characters, and gives a state e_i for each. Its last states in the two directions
make the word's vector, and a second GRU gives each word's state h_j. Attention on the words comes first, and its
context guides that on the characters:

    a_j = softmax(v' tanh(W s + U h_j))              c = sum a_j h_j
    b_i = softmax(v' tanh(W [s; c] + U e_i))         context = c + V sum b_i e_i

Departures, which `preset=paper` undoes:
- A common word also has a vector of its own, and a word's vector is added to h_j.
- b_i is multiplied by its word's a_j, so that the characters cannot carry a word that word attention passed over.
- A word can be copied from the source.
In every preset the decoder writes words, where the paper's writes characters. The character GRU reads one word at a
time, so a character's key also holds its word's state.
"""

from typing import Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from heedful.models.attention import AdditiveScore, padded
from heedful.models.bahdanau import GAIN, Bahdanau, BahdanauShape, SourceWords
from heedful.models.decoder import Context, Memory, weighted
from heedful.models.recurrent import BidirectionalGru, BothWays


class AvaShape(BahdanauShape):
    reads: Literal["spelling", "both"] = Field(
        "both", description="Words are read by their characters. With `both`, common words also get an embedding."
    )
    nested: bool = Field(True, description="Scale each character's attention by the attention on its word.")


class SourceCharacters(NamedTuple):
    """The words' pieces are their characters, of which a sentence has at most C."""

    words: SourceWords
    packs: BothWays  # of the U spellings
    characters: Tensor  # [B, C], of the P, or -1
    owners: Tensor  # [B, C], each one's word among the N, or -1


class CharacterMemory(NamedTuple):
    values: Tensor
    mask: Tensor
    keys: Tensor
    characters: Tensor  # [B, C, width / 2]
    owners: Tensor  # [B, C], each one's word among the S, or -1
    character_keys: Tensor


class Ava(Bahdanau):
    def __init__(self, shape: AvaShape, n_words: int, n_characters: int) -> None:
        width, half, hidden = shape.width, shape.width // 2, max(2, shape.width // 6)
        super().__init__(shape, n_words, n_characters, hidden)
        self.character_gru, self.to_word = BidirectionalGru(hidden, half), nn.Linear(half, width)
        self.character_score, self.word_key = AdditiveScore(2 * width, half, hidden), nn.Linear(width, hidden)
        self.to_context = nn.Linear(half, width, bias=False)

    def forward(self, sources: SourceCharacters) -> CharacterMemory:  # type: ignore[override]
        words, middle = sources.words, self.character_gru.forwards.hidden_size
        characters = self.character_gru(3 * GAIN * self.pieces(words.pieces), sources.packs)
        ends = torch.cat([characters[words.offsets[1:] - 1, :middle], characters[words.offsets[:-1], middle:]], 1)
        states = self.states(words, self.to_word(ends))
        keys = padded(self.character_score.key(characters), sources.characters)
        keys = keys + padded(self.word_key(states), sources.owners)
        owners = (sources.owners - sources.owners[:, :1].clamp(min=0)).clamp(min=-1)
        return CharacterMemory(*self.memory(states, words), padded(characters, sources.characters), owners, keys)

    def attend(self, memory: CharacterMemory, query: Tensor, step: int) -> Context:  # type: ignore[override]
        words, score = super().attend(Memory(*memory[:3]), query, step), self.character_score
        guide = score.query(torch.cat([query, words.vector], 1))[:, None]
        of_words = words.weights.gather(1, memory.owners.clamp(min=0)).clamp(min=1e-9).log() * self.shape.nested
        weights = self.softmax(score.of_projected(guide, memory.character_keys) + of_words, memory.owners >= 0)
        return Context(words.vector + self.to_context(weighted(memory.characters, weights)), words.weights, weights)
