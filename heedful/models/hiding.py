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
    """On a CPU, drawing takes most of the time, so each 64 random bits decide four values."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.p):
            return values
        bits = torch.empty(-(-values.numel() // 4), dtype=torch.int64, device=values.device).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: values.numel()].view(values.shape).float()
        return values * draws.ge_(2**16 * (self.p - 0.5)).div_(1 - self.p).to(values.dtype)
