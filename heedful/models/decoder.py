"""The recurrent decoder that every text generator shares. A model adds its encoder, and its attention over that.

For each word y_t, with the state s and the context c that attention gives:

    attention first (Bahdanau, Xu):  c_t = attend(s_t-1)           s_t = RNN([y_t-1; c_t], s_t-1)
    state first (Luong):             s_t = RNN([y_t-1; o_t-1], s_t-1)    c_t = attend(s_t)
    o_t = tanh(W [s_t; c_t; y_t-1])    p(y_t) = softmax(E o_t + b)

Only words that several groups use have a row of E. One more row stands for all the rare ones, which share its
probability equally and are never written. Where a source has words, a gate g moves some probability to those that
attention rests on (See, Liu and Manning, ACL 2017), so a name or a number can be copied:

    p'(y_t) = (1 - g) p(y_t) + g (the attention on the source's words that are y_t)

In every preset E holds the input vectors too, and the output layer is the tanh above, where papers have their own.
"""

from abc import abstractmethod
from typing import Any, Literal, NamedTuple, TypeVar

import torch
from pydantic import BaseModel, Field
from torch import Tensor, nn
from torch.nn import functional as F

from heedful.models.activations import tanh
from heedful.models.attention import masked_softmax
from heedful.models.hiding import Dropout

END, RARE, FIRST_WORD = 0, 1, 2  # END also stands before a text
NEVER = -1e4  # a log-odds, which unlike -inf has a gradient
WORDS_A_PASS = 2_048
M = TypeVar("M", bound=tuple)


class DecoderShape(BaseModel):
    width: int = Field(128, ge=4, le=2_048, description="Size of word vectors and states.")
    dropout: float = Field(0.35, ge=0, lt=1, description="Share of the vectors' values that training hides.")
    cell: Literal["gru", "lstm"] = Field("gru", description="The decoder's recurrent unit.")


class Memory(NamedTuple):
    """B encoded sources. An encoder may have a tuple of its own that begins with these."""

    values: Tensor  # [B, S, width]
    mask: Tensor  # [B, S]
    keys: Tensor  # [B, S, ...]


class Context(NamedTuple):
    vector: Tensor  # [B, width]
    weights: Tensor  # [B, S]
    inner: Tensor  # [B, ...]: a second level's weights, or whatever else the encoder keeps


class State(NamedTuple):
    hidden: Tensor
    cell: Tensor  # of an LSTM
    output: Tensor


class Written(NamedTuple):
    """E texts of at most T words, each then END. A word past the vocabulary's rows is one of its source's."""

    owners: Tensor  # [E], each one's source
    words: Tensor  # [E, T], or -1
    copies: Tensor  # [B, S], the number of each source's words, or -1. S is 0 where none can be copied


class Scored(NamedTuple):
    terms: Tensor  # [E, T] log-probabilities
    weights: Tensor  # [E, T, S]
    inner: Tensor  # [E, T, ...]
    penalty: Tensor | float = 0.0  # what training adds to each text's loss


def rows_of(parts: M, rows: Tensor) -> M:
    return type(parts)(*(part.index_select(0, rows) for part in parts))


def weighted(values: Tensor, weights: Tensor) -> Tensor:
    """[..., S, D] by [..., S]."""
    return (weights.unsqueeze(-2).to(values.dtype) @ values).squeeze(-2)


class Encoder(nn.Module):
    follows_state = False  # whether attention comes after the recurrent unit
    feeds_output = True  # and then, whether that unit reads the last output

    def __init__(self, shape: Any) -> None:
        super().__init__()
        self.shape, self.dropout = shape, Dropout(shape.dropout)

    @abstractmethod
    def forward(self, sources: Any) -> Any:
        """Its memory."""

    @abstractmethod
    def attend(self, memory: Any, query: Tensor, step: int) -> Context: ...

    def penalty(self, scored: Scored, is_word: Tensor) -> Tensor | float:
        return 0.0

    def softmax(self, scores: Tensor, mask: Tensor) -> Tensor:
        return masked_softmax(0 * scores if self.shape.attention == "uniform" else scores, mask)


class Decoder(nn.Module):
    n_rare: Tensor

    def __init__(self, encoder: Encoder, n_words: int, can_copy: bool = False) -> None:
        super().__init__()
        self.encoder, self.n_words, width = encoder, FIRST_WORD + n_words, encoder.shape.width
        self.words = nn.Linear(width, self.n_words)
        nn.init.normal_(self.words.weight, std=width**-0.5)
        self.first, self.readout = nn.Linear(width, width), nn.Linear(3 * width, width)
        self.unit = {"gru": nn.GRUCell, "lstm": nn.LSTMCell}[encoder.shape.cell](2 * width, width)
        self.gate = nn.Linear(width, 1) if can_copy else None
        self.register_buffer("n_rare", torch.tensor(1.0))

    @torch.no_grad()
    def start_from(self, counts: Tensor, n_rare: int) -> None:
        """How often each row occurs. It is rounded, so that the stored weights keep no count."""
        self.words.bias.copy_(((counts + 1) / (counts + 1).sum()).log().round())
        self.n_rare.fill_(max(1, float(f"{n_rare:.1g}")))

    def forward(self, sources: Any, written: Written) -> Scored:
        memory, words, is_word = rows_of(self.encoder(sources), written.owners), written.words, written.words >= 0
        state, outputs, contexts = self.start(memory), [], []
        for step, before in enumerate(self.vectors(F.pad(words[:, :-1], (1, 0), value=END)).unbind(1)):
            state, context = self.step(memory, state, before, step)
            outputs.append(state.output)
            contexts.append(context[1:])
        weights, inner = (torch.stack(own, 1) for own in zip(*contexts, strict=True))
        output, wanted = self.encoder.dropout(torch.stack(outputs, 1)[is_word]), words[is_word]
        parts = zip(output.split(WORDS_A_PASS), (rows := self.rows(wanted)).split(WORDS_A_PASS), strict=True)
        terms = -torch.cat([F.cross_entropy(self.words(some).float(), own, reduction="none") for some, own in parts])
        terms = terms - (rows == RARE) * self.n_rare.log()
        if self.gate:
            copies = written.copies[written.owners[is_word.nonzero()[:, 0]]]
            is_copy = (copies == wanted[:, None])[..., None]
            terms = self.with_copies(terms[:, None], output, weights[is_word], is_copy)[:, 0]
        scored = Scored(terms.new_zeros(words.shape).masked_scatter(is_word, terms), weights, inner)
        return scored._replace(penalty=self.encoder.penalty(scored, is_word)) if self.training else scored

    def rows(self, words: Tensor) -> Tensor:
        return words.clamp(min=END).masked_fill(words >= self.n_words, RARE)

    def vectors(self, words: Tensor) -> Tensor:
        return self.encoder.dropout(F.embedding(self.rows(words), self.words.weight) * self.words.in_features**0.5)

    def start(self, memory: Memory) -> State:
        values, mask = memory.values.flatten(1, -2), memory.mask.flatten(1)
        hidden = self.first(weighted(values, mask / mask.sum(1, keepdim=True).clamp(min=1))).tanh().float()
        return State(hidden, 0 * hidden, 0 * hidden)

    def step(self, memory: Memory, state: State, word: Tensor, step: int) -> tuple[State, Context]:
        if self.encoder.follows_state:
            state = self.advanced(state, word, state.output * self.encoder.feeds_output)
            context = self.encoder.attend(memory, state.hidden, step)
        else:
            context = self.encoder.attend(memory, state.hidden, step)
            state = self.advanced(state, word, context.vector)
        output = tanh(self.readout(torch.cat([state.hidden, context.vector, word], 1)))
        return state._replace(output=output), context

    def advanced(self, state: State, word: Tensor, other: Tensor) -> State:
        inputs = torch.cat([word, other], 1)
        if isinstance(self.unit, nn.GRUCell):
            return state._replace(hidden=self.unit(inputs, state.hidden))
        hidden, cell = self.unit(inputs, state[:2])
        return State(hidden, cell, state.output)

    def with_copies(self, terms: Tensor, output: Tensor, weights: Tensor, is_copy: Tensor) -> Tensor:
        """`terms` are [N, W] log-probabilities, and `is_copy` [N, S, W] says which source words are each of those."""
        assert self.gate
        total = weights.sum(1, keepdim=True)
        with torch.autocast(output.device.type, enabled=False):
            gate = (self.gate(output.float()) - 2).masked_fill(total == 0, NEVER)
            copied = weighted(is_copy.float(), weights / total.clamp(min=1e-9))
        copied = copied.clamp(min=1e-30).log().masked_fill(copied == 0, NEVER)
        return torch.logaddexp(terms + F.logsigmoid(-gate), copied + F.logsigmoid(gate))

    def next_words(self, output: Tensor, weights: Tensor, copies: Tensor) -> tuple[Tensor, Tensor]:
        """The log-probability of every word that can be written, and its number: the vocabulary's, then the source's.

        A word that is among the source's counts only at its first place there.
        """
        terms = self.words(output).log_softmax(1)
        terms[:, RARE] -= self.n_rare.log()
        if self.gate:
            is_same, rows = copies[:, :, None] == copies[:, None], self.rows(copies)
            own = self.with_copies(terms.gather(1, rows), output, weights, is_same)
            own.masked_fill_((copies < 0) | is_same.triu(1).any(1), -torch.inf)
            terms += self.with_copies(terms.new_zeros(len(terms), 1), output, weights, is_same[..., :1] & False)
            terms = torch.cat([terms.scatter_(1, rows.masked_fill(copies < 0, RARE), -torch.inf), own], 1)
        terms[:, RARE] = -torch.inf
        return terms, torch.cat([torch.arange(self.n_words, device=copies.device).expand(len(copies), -1), copies], 1)
