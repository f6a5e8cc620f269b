"""Attention pieces that the models share."""

import torch
from torch import Tensor, nn

from heedful.models.activations import tanh

# Adam moves every weight at about the same pace, so a lone weight that has far to go is multiplied by this.
FAST_GAIN = 10.0


def zeroed(layer: nn.Linear) -> nn.Linear:
    for weights in layer.parameters():
        nn.init.zeros_(weights)
    return layer


def padded(values: Tensor, places: Tensor) -> Tensor:
    """The rows at these places, and zeros where a place is -1."""
    return torch.cat([values, values.new_zeros(1, *values.shape[1:])])[places]


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Softmax over the last axis in which padding gets exactly zero, as does a row that is all padding."""
    return scores.float().masked_fill(~mask, torch.finfo(torch.float32).min).softmax(-1) * mask


def grouped_softmax(scores: Tensor, groups: Tensor, n_groups: int) -> Tensor:
    """Softmax among the [N] scores of each group."""
    scores = scores.float()
    highest = scores.new_full((n_groups,), -torch.inf).scatter_reduce_(0, groups, scores.detach(), "amax")
    weights = (scores - highest.index_select(0, groups)).exp()
    return weights / grouped_sum(weights, groups, n_groups).index_select(0, groups)


def grouped_sum(values: Tensor, groups: Tensor, n_groups: int) -> Tensor:
    return values.new_zeros(n_groups, *values.shape[1:]).index_add_(0, groups, values)


class AdditiveScore(nn.Module):
    """v' tanh(W [query; key] + b), with W split so that a query is projected once for all its keys."""

    def __init__(self, query_width: int, key_width: int, hidden: int) -> None:
        super().__init__()
        self.query = nn.Linear(query_width, hidden)
        self.key = nn.Linear(key_width, hidden, bias=False)
        self.v = nn.Linear(hidden, 1, bias=False)

    def forward(self, query: Tensor, keys: Tensor) -> Tensor:
        return self.of_projected(self.query(query), self.key(keys))

    def of_projected(self, query: Tensor, keys: Tensor) -> Tensor:
        return self.v(tanh(query + keys)).squeeze(-1)


class Recency(nn.Module):
    """A learned term of the attention score: -w log(1 + the number of later entries), where w may have a least."""

    def __init__(self, least: float = 0.0) -> None:
        super().__init__()
        self.least, self.weight = least, nn.Parameter(torch.tensor(0.001 * bool(least)))  # abs has no slope at 0

    def forward(self, mask: Tensor) -> Tensor:
        return self.after(mask.sum(-1, keepdim=True) - mask.cumsum(-1))

    def after(self, later: Tensor) -> Tensor:
        return -(self.least + FAST_GAIN * (self.weight.abs() if self.least else self.weight)) * later.log1p()
