"""The text encoder of HAN, DADM and CRSum: from words to their states, and by word attention to sentences.

A word has a vector from each of K sources: a learnt table, tables of pretrained vectors, and a frozen language model.
Attention over the sources mixes them, as in the dynamic meta-embeddings of Kiela, Wang and Cho, EMNLP 2018:

    e_w = sum_k a_wk P_k x_wk        a_w = softmax_k(u' P_k x_wk + c_k)
    h_w = context(e)_w               a convolution or a bidirectional GRU, within the sentence
    b_w = softmax_w(v' tanh(W h_w) + r log rarity_w + s log |l_w|)

l_w is the linear term: what a ridge regression makes of the word, for each of R targets. It comes in with the inputs,
is mixed by the same attention over sources, and is scaled by a gate on h_w, by which "no" can turn "fever" round.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from pydantic import BaseModel, Field
from torch import Tensor, nn

from heedful.features.limits import MAX_WIDTH
from heedful.models.attention import FAST_GAIN, grouped_softmax, grouped_sum, zeroed
from heedful.models.words import ShiftedSum
from heedful.ragged import Floats

NEIGHBOURS = (-3, -2, -1, 0, 1)
MAX_LOGIT = 8.0
EVERY = slice(None)  # of the labels


class TextShape(BaseModel):
    width: int = Field(32, ge=2, le=MAX_WIDTH, description="Size of word vectors and states.")
    context: Literal["convolution", "gru", "none"] = Field(
        "convolution", description="The layer that combines each word with its neighbours."
    )
    linear_term: bool = Field(
        True, description="Add each word's weight from a ridge regression, weighted by its attention."
    )
    attention: Literal["learned", "uniform"] = Field(
        "learned", description="`uniform` replaces attention by a mean, to show what attention adds."
    )
    dropout: float = Field(0.3, ge=0, lt=1, description="Share of the word states that a step hides.")


class Words(NamedTuple):
    """S sentences of N words in all. A sentence may have none."""

    rows: Tensor  # [N], in the learnt table, where 0 is any other word
    pretrained: Tensor  # [N, the widths of the other sources together]
    linear: Tensor  # [N, K, R]
    rarity: Tensor  # [N]
    owners: Tensor  # [N]
    lengths: Tensor  # [S]


class Sentences(NamedTuple):
    states: Tensor  # [S, width]
    linear: Tensor  # [S, R]
    mass: Tensor  # [S], the sum that the word attention was divided by


class WordStates(NamedTuple):
    sentences: Sentences
    states: Tensor  # [N, width]
    linear: Tensor  # [N, R]
    attention: Tensor  # [N]
    sources: Tensor  # [N, K]


def bounded(logits: Tensor) -> Tensor:
    """So that they can be exponentiated as they are."""
    return MAX_LOGIT * torch.tanh(logits.float() / MAX_LOGIT)


def read_both_ways(gru: nn.GRU, values: Tensor, lengths: Tensor) -> Tensor:
    """Sequences that lie end to end, and their states in the same order."""
    if not len(values):
        return values.new_zeros(0, 2 * gru.hidden_size)
    lengths = lengths[lengths > 0]
    is_real = torch.arange(int(lengths.max()), device=values.device) < lengths[:, None]
    places = torch.zeros_like(is_real, dtype=torch.long).masked_scatter_(is_real, torch.arange(len(values)).to(lengths))
    packed = nn.utils.rnn.pack_padded_sequence(places, lengths.cpu(), batch_first=True, enforce_sorted=False)
    states = gru(packed._replace(data=values[packed.data]))[0].data
    return states[packed.data.argsort()]


class SentenceEncoder(nn.Module):
    def __init__(self, shape: TextShape, n_learnt: int, source_widths: Sequence[int]) -> None:
        super().__init__()
        self.shape, self.source_widths, width = shape, list(source_widths), shape.width
        self.learnt = nn.Embedding(n_learnt, width)
        nn.init.normal_(self.learnt.weight, std=0.1)
        self.projections = nn.ModuleList(nn.Linear(own, width) for own in source_widths)
        if source_widths:
            self.source_query = zeroed(nn.Linear(width, 1, bias=False))
            self.source_bias = nn.Parameter(torch.zeros(1 + len(source_widths)))
        if shape.context == "convolution":
            self.convolution = nn.Linear(width, width * len(NEIGHBOURS))
        elif shape.context == "gru":
            self.gru = nn.GRU(width, -(-width // 2), bidirectional=True)
        self.dropout = nn.Dropout(shape.dropout)
        if shape.attention == "learned":
            self.score = nn.Sequential(nn.Linear(width, width), nn.Tanh(), zeroed(nn.Linear(width, 1, bias=False)))
        if shape.linear_term:
            self.gate = zeroed(nn.Linear(width, 1, bias=False))
        if shape.linear_term and shape.attention == "learned":
            self.priors = nn.Parameter(torch.tensor([1.0, 0.0]) / FAST_GAIN)  # r and s

    def mixed(self, words: Words) -> tuple[Tensor, Tensor]:
        """Each word's vector, and its attention over the sources."""
        learnt = self.learnt(words.rows)
        if not self.source_widths:
            return learnt, learnt.new_ones(len(learnt), 1)
        given = zip(self.projections, words.pretrained.split(self.source_widths, 1), strict=True)
        vectors = torch.stack([learnt, *(0.3 * projection(own).to(learnt) for projection, own in given)], 1)
        weights = (self.source_query(vectors)[..., 0] + FAST_GAIN * self.source_bias).float().softmax(1)
        return (weights[..., None] * vectors).sum(1), weights

    def in_context(self, vectors: Tensor, words: Words) -> Tensor:
        if self.shape.context == "gru":
            return read_both_ways(self.gru, vectors, words.lengths)[:, : self.shape.width]
        if self.shape.context == "none":
            return vectors
        taps = [(by, self.shape.width) for by in NEIGHBOURS]
        return vectors + torch.tanh(ShiftedSum.apply(self.convolution(vectors), words.owners, taps))

    def forward(self, words: Words) -> WordStates:
        vectors, sources = self.mixed(words)
        states = self.dropout(self.in_context(vectors, words)).float()
        linear, logits = sources.shape[1] * (sources[..., None] * words.linear).sum(1), torch.zeros_like(words.rarity)
        if self.shape.attention == "learned":
            logits = self.score(states)[:, 0]
            if self.shape.linear_term:
                sizes = torch.stack([words.rarity, (linear.square().sum(1) + 0.1).log() / 2], 1)
                logits = logits + (FAST_GAIN * self.priors * sizes).sum(1)
        if self.shape.linear_term:
            linear = linear * (1 + self.gate(states))
        logits, n = bounded(logits), len(words.lengths)
        attention = grouped_softmax(logits, words.owners, n)
        pooled = (grouped_sum(attention[:, None] * own, words.owners, n) for own in (states, linear))
        sentences = Sentences(*pooled, grouped_sum(logits.exp(), words.owners, n))  # type: ignore[call-arg]
        return WordStates(sentences, states, linear, attention, sources)


class LabelScores(nn.Module):
    """From a state and a linear term to each label's log-odds, less its prior. With many labels R < L."""

    basis: Tensor  # [R, L]
    priors: Tensor  # [L], as log-odds or log-probabilities

    def __init__(self, shape: TextShape, width: int, n_targets: int, n_labels: int) -> None:
        super().__init__()
        self.own = nn.Linear(width, n_labels, bias=False)
        self.shift = nn.Parameter(torch.zeros(n_labels))
        self.register_buffer("basis", torch.eye(n_targets, n_labels))
        self.register_buffer("priors", torch.zeros(n_labels))
        self.has_linear_term = shape.linear_term
        if shape.linear_term:
            zeroed(self.own)
            # The linear term's scale: for all labels, by how rare a label is, and for each.
            self.shared = nn.Parameter(torch.tensor([1.5, 0.0]) / FAST_GAIN)
            self.scales = nn.Parameter(torch.zeros(n_labels))

    def start_from(self, priors: Floats, basis: Floats | None) -> None:
        self.priors.copy_(torch.from_numpy(priors))
        if basis is not None:
            self.basis.copy_(torch.from_numpy(basis))

    @property
    def bias(self) -> Tensor:
        return self.priors + self.shift

    def forward(self, states: Tensor, linear: Tensor, labels: Tensor | slice) -> Tensor:
        scores = (states @ self.own.weight[labels].T).float()
        if not self.has_linear_term:
            return scores
        overall, by_rarity = FAST_GAIN * self.shared
        scales = (overall - by_rarity * (self.priors - self.priors.mean()) + self.scales)[labels].exp()
        return scores + linear @ self.basis[:, labels] * scales
