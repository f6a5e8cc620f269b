"""What the networks that rank items share: a product with a profile, and terms for links, repeats and attributes."""

from typing import Any, NamedTuple

import torch
from pydantic import BaseModel, Field
from torch import Tensor, nn
from torch.nn import functional as F

from heedful.models.attention import grouped_sum

STARTING_LOG_SCALE, GAIN = 4.0, 3.0


class NextItemShape(BaseModel):
    repeats: bool | None = None
    links: bool = Field(
        True, description="Raise the scores of items that users often chose soon before or after the attended items."
    )
    least_recency: float = Field(
        1.1, ge=0, le=10, description="Attention decays with an item's age by at least this power. 0 sets no minimum."
    )


class Terms(NamedTuple):
    """T ways in which a past item raises a candidate."""

    sources: Tensor  # [T], in the flattened attention
    targets: Tensor  # [T], in the flattened scores
    values: Tensor  # a link's strength, or a repeat's item


class Context(NamedTuple):
    """What E histories have besides their items."""

    links: Terms
    repeats: Terms
    attributes: Tensor  # rows, history after history
    attribute_starts: Tensor  # [E]
    attribute_weights: Tensor


class NextItemNetwork(nn.Module):
    """With a profile h and attention alpha over the past items l, which a subclass gives:

        score(j) = (h + sum_a A[a] / sqrt(1 + the number of past items))' v_j + b_j
                   + log(1 + sum_l alpha_l (s link(l, j) + r_j [l is j]))

    A product of short vectors cannot hold which few of many items follow one, and counted links can. A user's
    attributes a fade as their history grows. The term r is there only with `repeats`.
    """

    def __init__(self, shape: NextItemShape, n_items: int, n_attributes: int, width: int) -> None:
        super().__init__()
        self.link_scale = nn.Parameter(torch.zeros(())) if shape.links else None
        self.repeat_scale = nn.Parameter(torch.zeros(())) if shape.repeats else None
        self.item_repeats = nn.Parameter(torch.zeros(n_items, 1)) if shape.repeats else None
        self.attributes = nn.Parameter(torch.zeros(n_attributes, width)) if n_attributes else None

    def attend(self, histories: Any) -> tuple[Tensor, Tensor]:
        """h [E, D] and alpha [E, W], oldest first."""
        raise NotImplementedError

    def candidates(self, items: Any) -> tuple[Tensor, Tensor]:
        """v [N, D] and b [N]."""
        raise NotImplementedError

    def scores(self, profiles: Tensor, attention: Tensor, context: Context, columns: Tensor, biases: Tensor) -> Tensor:
        """[E, N], from each candidate's v as a column."""
        if self.attributes is not None:
            profiles = profiles + F.embedding_bag(
                context.attributes,
                self.attributes,
                context.attribute_starts,
                mode="sum",
                per_sample_weights=context.attribute_weights,
            )
        scores, raised = torch.addmm(biases, profiles, columns).float(), []
        if self.link_scale is not None:
            raised.append((context.links, context.links.values * (STARTING_LOG_SCALE + GAIN * self.link_scale).exp()))
        if self.repeat_scale is not None and self.item_repeats is not None:
            own = self.item_repeats.index_select(0, context.repeats.values)[:, 0]
            raised.append((context.repeats, (STARTING_LOG_SCALE + GAIN * (self.repeat_scale + own)).exp()))
        if not raised:
            return scores
        targets = torch.cat([terms.targets for terms, _ in raised])
        parts = torch.cat([attention.flatten().index_select(0, terms.sources) * values for terms, values in raised])
        # Each term adds its share of its candidate's logarithm, so no work is done for the many that have none.
        totals = grouped_sum(parts, targets, scores.numel()).index_select(0, targets).clamp(min=1e-6)
        return scores.flatten().index_add_(0, targets, parts * totals.log1p() / totals).view_as(scores)

    def forward(self, histories: Any, context: Context, pool: Any) -> Tensor:
        vectors, biases = self.candidates(pool)
        return self.scores(*self.attend(histories), context, vectors.T, biases)


def rows_of(table: Tensor, ids: Tensor) -> Tensor:
    """Zeros for an id of -1, which is an item that the model does not hold."""
    return table.index_select(0, ids.clamp(min=0)) * (ids >= 0)[:, None]
