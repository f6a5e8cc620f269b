"""ANL: Ye, Zhao, Li, Chen, Xiao and Zhuang, Video question answering via attribute-augmented attention network
learning, SIGIR 2017.

Each frame's features f_t are augmented with the attributes that a frozen model detects in it, with chances c_tk. A
bidirectional GRU reads the frames, and the question attends to them in several steps:

    b_tk = softmax_k(log c_tk / 2 + q' W e_tk)    x_t = W f_t + sum_k b_tk e_tk    h = BiGRU(x)
    a_t  = softmax_t(v' tanh(W [z; x_t; h_t]))    z  <- z + sum_t a_t x_t          from z = q

Departures, which `preset=paper` undoes:
- The paper multiplies a frame by the plain mean of its attributes. Ours are attended to by the question, and added.
- It pools the GRU's states. Those hold other frames too, so attention on them would say little of where the answer lay.
In every preset the recurrent network is a GRU, where the paper's is an LSTM.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from heedful.models.answer_scores import AnswerScores, Offered
from heedful.models.attention import masked_softmax, padded, zeroed
from heedful.models.sentence_encoder import SentenceEncoder, TextShape, Words, read_both_ways

GAIN = 3.0


class AnlShape(TextShape):
    steps: int = Field(2, ge=1, le=10, description="How many times the frames are attended to.")
    attributes: Literal["attended", "multiplied", "none"] = Field(
        "attended", description="How a frame's detected attributes are combined with its features."
    )
    pools: Literal["frames", "states"] = Field("frames", description="Attention pools frames, or a GRU's states.")


class Clips(NamedTuple):
    """E questions, each about at most T frames, of which there are N in all, clip after clip."""

    frames: Tensor  # [E, T], or -1
    features: Tensor  # [N, features]
    attributes: Tensor  # [N, K], or -1
    chances: Tensor  # [N, K]


class Answered(NamedTuple):
    logits: Tensor
    on_frames: Tensor  # [E, T]: the steps' mean
    on_attributes: Tensor  # [E, T, K]


class Anl(nn.Module):
    def __init__(
        self,
        shape: AnlShape,
        n_learnt: int,
        source_widths: Sequence[int],
        n_targets: int,
        n_labels: int,
        frames: tuple[int, int],
    ) -> None:
        """`frames` is the number of possible attributes, and the width of a frame's features."""
        super().__init__()
        self.shape, width = shape, shape.width
        self.encoder, self.dropout = SentenceEncoder(shape, n_learnt, source_widths), nn.Dropout(shape.dropout)
        self.frames, self.attributes = nn.Linear(frames[1], width), nn.Parameter(0.1 * torch.randn(frames[0], width))
        self.attribute_query, self.gru = zeroed(nn.Linear(width, width)), nn.GRU(width, width, bidirectional=True)
        self.keys, self.queries = nn.Linear(3 * width, width), nn.Linear(width, width)
        self.score, self.mix = nn.Linear(width, 1, bias=False), nn.Linear(2 * width, width)
        self.labels = AnswerScores(shape, width, n_targets, n_labels)

    def forward(self, words: Words, clips: Clips, offered: Offered) -> Tensor:
        return self.labels.with_options(self.answer(words, clips).logits, offered)

    def answer(self, words: Words, clips: Clips) -> Answered:
        question, is_shown, is_learnt = (
            self.encoder(words).sentences,
            clips.frames >= 0,
            self.shape.attention == "learned",
        )
        state, owners = GAIN * question.states, is_shown.nonzero()[:, 0]
        attributes, frames = GAIN * padded(self.attributes, clips.attributes), self.frames(self.dropout(clips.features))
        scores = (attributes * self.attribute_query(state)[owners, None]).sum(-1) + clips.chances.clamp(
            min=1e-6
        ).log() / 2
        is_used = (clips.attributes >= 0) & (self.shape.attributes != "none")
        on_attributes = masked_softmax(scores * (is_learnt and self.shape.attributes == "attended"), is_used)
        detected = (on_attributes[..., None] * attributes).sum(1)
        frames = frames * (1 + detected) if self.shape.attributes == "multiplied" else frames + detected
        states = read_both_ways(self.gru, frames, is_shown.sum(1)).float()
        values = padded(frames if self.shape.pools == "frames" else states.unflatten(1, (2, -1)).sum(1), clips.frames)
        keys, steps = padded(self.keys(torch.cat([frames, states], 1)), clips.frames), []
        for _ in range(self.shape.steps):
            scores = GAIN * self.score(torch.tanh(self.queries(state)[:, None] + keys))[..., 0]
            steps.append(masked_softmax(scores * is_learnt, is_shown))
            state = state + (steps[-1][..., None] * values).sum(1)
        state = state + torch.tanh(self.mix(torch.cat([state, question.states * state], 1)))
        return Answered(
            self.labels.logits(state, question.linear), torch.stack(steps).mean(0), padded(on_attributes, clips.frames)
        )
