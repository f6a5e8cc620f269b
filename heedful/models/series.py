"""A vector for each measured series, from the figures that sum it up."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

STEPS = 8
NOISE = 0.1


class SeriesLayout(NamedTuple):
    n_names: int = 0
    n_figures: int = 0
    n_texts: int = 0


class SeriesBatch(NamedTuple):
    """T series, example after example."""

    examples: Tensor  # [T]
    names: Tensor  # [T]
    figures: Tensor  # [T, S], from 0 to 1, and NaN where there is none
    texts: Tensor  # [T, C]


class SeriesEmbedding(nn.Module):
    """e = b_name + sum_s f_name,s(figure_s) + T_name texts, where each f is a line that may bend, and is 0 at 1/2.

    The weights are the slopes between the bends, and training adds noise to the figures. Both keep each f smooth.
    """

    ramps: Tensor

    def __init__(self, layout: SeriesLayout, width: int) -> None:
        super().__init__()
        n_names, n_figures, n_texts = layout
        self.slopes = nn.Parameter(0.01 * torch.randn(n_names, n_figures, STEPS, width))
        self.flags = nn.Parameter(0.02 * torch.randn(n_names, 1 + n_texts, width))
        points, steps = torch.arange(STEPS + 1)[:, None], torch.arange(STEPS)
        self.register_buffer("ramps", (points > steps).float() - (steps < STEPS // 2).float(), persistent=False)

    def forward(self, batch: SeriesBatch) -> Tensor:
        """[T, D]."""
        names, own = batch.names.unique(return_inverse=True)
        lines = (self.ramps @ self.slopes.index_select(0, names)).float()
        table = torch.cat([lines.flatten(1, 2), self.flags.index_select(0, names)], 1)
        figures = batch.figures + NOISE * torch.randn_like(batch.figures) if self.training else batch.figures
        places = STEPS * figures.nan_to_num(0.5).clamp(0, 1)
        below = places.floor().clamp(max=STEPS - 1)
        lower = below.long() + (STEPS + 1) * torch.arange(places.shape[1], device=places.device)
        flags = torch.arange(table.shape[1] - self.flags.shape[1], table.shape[1], device=places.device)
        rows = torch.cat([lower, lower + 1, flags.expand(len(own), -1)], 1) + table.shape[1] * own[:, None]
        weights = torch.cat([1 + below - places, places - below, F.pad(batch.texts, (1, 0), value=1)], 1)
        return F.embedding_bag(rows, table.flatten(0, 1), mode="sum", per_sample_weights=weights)
