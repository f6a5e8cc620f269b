"""POA: Chen, Hu, Huang, He and An, Enhancing recurrent neural networks with positional attention for question
answering, SIGIR 2017.

Each word of the answer that is also in the question spreads an influence over its neighbours, which steers attention:

    p_j   = sum_i match_i exp(-(i - j)^2 / 2 s^2)        for each of three widths s
    a_j   = softmax_j(v' tanh(W [h_j; p_j]) + u' match_j)
    logit = sum_j a_j (f([h_j * q; p_j; match_j]) + l_j) + w' coverage + b

q is the question's pooled state, and l_j the sentence encoder's linear term. Coverage is how much of the question is
matched at all, which no one word can say.

Departures, which `preset=paper` undoes:
- The paper's score is exp(-|q - sum_j a_j h_j|), by the L1 distance, with no coverage or linear term.
- It matches equal words only. Here a shared stem, or a near pretrained vector, counts too.
- It reads words with a recurrent network, and we with a convolution. That network is a GRU here, and an LSTM there.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from heedful.models.attention import FAST_GAIN, masked_softmax, padded, zeroed
from heedful.models.sentence_encoder import SentenceEncoder, TextShape, Words

WIDTHS, REACH = (1.0, 3.0, 9.0), 25  # of the influence, in words
MATCHES = 4  # equal, of one stem, by the nearest vector, and by the whole question's vector
TYPICAL_IDF = 5.0


class PoaShape(TextShape):
    positional: bool = Field(True, description="The question's words steer attention to their neighbours.")
    score: Literal["matches", "distance"] = Field(
        "matches", description="`distance` compares only the pooled states of the question and the answer."
    )


class Pairs(NamedTuple):
    """P pairs of a question and an answer, among N words."""

    questions: Tensor  # [P], of the sentences
    question_words: Tensor  # [P, Q], or -1
    answer_words: Tensor  # [P, A], or -1
    spellings: Tensor  # [N]
    stems: Tensor  # [N]
    idf: Tensor  # [N]


class Scores(NamedTuple):
    logits: Tensor  # [P]
    attention: Tensor  # [P, A]


class Poa(nn.Module):
    kernels: Tensor

    def __init__(self, shape: PoaShape, n_learnt: int, source_widths: Sequence[int]) -> None:
        super().__init__()
        self.shape, width, n_influences = shape, shape.width, 2 * len(WIDTHS)
        self.encoder = SentenceEncoder(shape, n_learnt, source_widths)
        gaps = torch.arange(-REACH, REACH + 1) / torch.tensor(WIDTHS)[:, None, None]
        self.register_buffer("kernels", (-gaps.square() / 2).exp().repeat(2, 1, 1), persistent=False)
        self.attend = nn.Sequential(
            nn.Linear(width + n_influences, width), nn.Tanh(), zeroed(nn.Linear(width, 1, False))
        )
        self.value = nn.Sequential(
            nn.Linear(width + n_influences + MATCHES, width), nn.Tanh(), zeroed(nn.Linear(width, 1, False))
        )
        self.of_matches, self.of_coverage = zeroed(nn.Linear(MATCHES, 1, False)), zeroed(nn.Linear(MATCHES + 1, 1))
        self.priors = nn.Parameter(torch.tensor([0.0, 1.0, 1.0, 2.0]) / FAST_GAIN)
        self.scale = nn.Parameter(torch.tensor(0.3 / FAST_GAIN))

    def forward(self, words: Words, pairs: Pairs) -> Tensor:
        return self.scores(words, pairs).logits

    def matches(self, words: Words, pairs: Pairs) -> tuple[Tensor, Tensor]:
        """Of each word of the answer with the question, [P, A, MATCHES], and of the whole question with the answer."""
        asked, given = pairs.question_words, pairs.answer_words
        is_pair, of_asked = (given >= 0)[:, :, None] & (asked >= 0)[:, None], padded(pairs.idf, asked)
        same = [padded(own, given)[:, :, None] == padded(own, asked)[:, None] for own in (pairs.spellings, pairs.stems)]
        vectors = F.normalize(words.pretrained * (self.shape.score == "matches"))
        answers, questions = padded(vectors, given), padded(vectors, asked)
        near = (answers @ questions.mT).float().clamp(min=0)
        each = torch.stack([same[0], same[self.shape.score == "matches"], near], -1) * is_pair[..., None]
        whole = F.normalize(questions.sum(1))
        by_word = each.amax(2) * padded(pairs.idf, given)[..., None] / TYPICAL_IDF
        coverage = (each.amax(1) * of_asked[..., None]).sum(1) / of_asked.sum(1, keepdim=True).clamp(min=1)
        cosine = (F.normalize(answers.sum(1)) * whole).sum(1, keepdim=True)
        lengths = (given >= 0).sum(1, keepdim=True).log1p() / 3
        by_word = torch.cat([by_word, (answers * whole[:, None]).sum(-1, keepdim=True)], -1)
        return by_word, torch.cat([coverage - 0.4, cosine - 0.4, lengths - 1], 1)

    def scores(self, words: Words, pairs: Pairs) -> Scores:
        read, (matches, coverage) = self.encoder(words), self.matches(words, pairs)
        states, question = padded(read.states, pairs.answer_words), read.sentences.states[pairs.questions]
        influence = (
            F.conv1d(matches[..., 1:3].mT, self.kernels, padding=REACH, groups=2).mT.log1p() * self.shape.positional
        )
        steered = self.attend(torch.cat([states, influence], -1))[..., 0]
        steered = steered + (FAST_GAIN * self.priors * matches).sum(-1) * (self.shape.score == "matches")
        attention = masked_softmax(steered * (self.shape.attention == "learned"), pairs.answer_words >= 0)
        if self.shape.score == "distance":
            distance = (question - (attention[..., None] * states).sum(1)).abs().sum(1)
            return Scores(
                FAST_GAIN * (self.of_coverage.bias - self.scale * distance / self.shape.width**0.5), attention
            )
        values = self.value(torch.cat([states * question[:, None], influence, matches], -1)) + self.of_matches(matches)
        values = values[..., 0] + FAST_GAIN * self.scale * padded(read.linear.sum(1), pairs.answer_words)
        return Scores((attention * values).sum(1) + FAST_GAIN * self.of_coverage(coverage)[:, 0] - 2, attention)
