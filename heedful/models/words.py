"""What the two text models share: word embeddings, and convolutions over texts laid end to end."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

PRETRAINED_SCALE = 0.2


class Texts(NamedTuple):
    """S texts of N words in all, with no padding. Each has at least one word."""

    words: Tensor  # [N]
    owners: Tensor  # [N], which text
    lengths: Tensor  # [S]


class WordEmbedding(nn.Module):
    """A learned vector for each of the first `n_learned` words, added to a frozen pretrained one if there is any."""

    pretrained: Tensor | None

    def __init__(self, n_words: int, n_learned: int, width: int, pretrained: bool, gain: float = 1.0) -> None:
        super().__init__()
        self.gain = gain
        self.learned = nn.Embedding(n_learned, width, padding_idx=0)
        nn.init.normal_(self.learned.weight[1:], std=0.02)
        self.register_buffer("pretrained", torch.zeros(n_words, width) if pretrained else None)

    def forward(self, words: Tensor) -> Tensor:
        vectors = self.gain * self.learned(words * (words < self.learned.num_embeddings))
        return vectors if self.pretrained is None else vectors + PRETRAINED_SCALE * self.pretrained[words]


class ShiftedSum(torch.autograd.Function):
    """Sums blocks of columns, each read `by` words later in its own text. `taps` has each block's `by` and width.

    Written with slices, this would copy and zero every block several times over in the backward pass.
    """

    @staticmethod
    def forward(ctx: Any, blocks: Tensor, owners: Tensor, taps: list[tuple[int, int]]) -> Tensor:
        total, ctx.moves, ctx.shape = blocks.new_zeros(len(blocks), taps[0][1]), [], blocks.shape
        start, n = 0, len(blocks)
        for by, width in taps:
            here, there = slice(max(0, -by), max(0, n - max(0, by))), slice(max(0, by), max(0, n + min(0, by)))
            same_text = (owners[here] == owners[there]).to(blocks.dtype)[:, None]
            ctx.moves.append(((here, slice(width)), (there, slice(start, start + width)), same_text))
            total[here, :width].addcmul_(blocks[there, start : start + width], same_text)
            start += width
        return total

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        gradient = upstream.new_zeros(ctx.shape)
        for here, there, same_text in ctx.moves:
            torch.mul(upstream[here], same_text, out=gradient[there])
        return gradient, None, None


class Convolutions(nn.Module):
    """For each width, filters over the window that starts at each word, with zeros past the end of the text."""

    def __init__(self, channels: int, filters: int, widths: Sequence[int]) -> None:
        super().__init__()
        # Tap j serves every window that is wider than j, so each shift is done once.
        self.taps = nn.ModuleList(
            nn.Linear(channels, filters * sum(width > j for width in widths), bias=j == 0) for j in range(max(widths))
        )

    def forward(self, values: Tensor, owners: Tensor) -> Tensor:
        """[N, channels] to [N, filters x widths], the widest windows first."""
        taps = cast(list[nn.Linear], list(self.taps))
        blocks = F.linear(values, torch.cat([tap.weight for tap in taps]))
        return ShiftedSum.apply(blocks, owners, [(j, tap.out_features) for j, tap in enumerate(taps)]) + taps[0].bias


def max_over_words(values: Tensor, texts: Texts) -> Tensor:
    """[N, D] to [S, D]. A bag remembers where each maximum was. `torch.segment_reduce` has a wrong gradient at ties."""
    rows, starts = torch.arange(len(values), device=values.device), texts.lengths.cumsum(0) - texts.lengths
    return F.embedding_bag(rows, values.float(), starts, mode="max")
