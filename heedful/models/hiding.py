"""Hiding inputs in training, so that a model copes with new words, entities, users and items."""

import torch
from torch import Tensor, nn


class HideRows(nn.Module):
    """Zeroes whole rows in training. Unlike dropout it does not scale up the rest, which a maximum would not undo."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share

    def forward(self, values: Tensor) -> Tensor:
        return values * (torch.rand_like(values[..., :1]) >= self.share) if self.training and self.share else values


class Dropout(nn.Dropout):
    """On a CPU, uniform draws take a third of the time of Bernoulli ones."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.p):
            return values
        return values * torch.rand_like(values, dtype=torch.float32).ge_(self.p).div_(1 - self.p).to(values.dtype)
