"""ACF: attention over a user's past items, and over each item's components."""

from typing import Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from heedful.features.limits import MAX_WIDTH
from heedful.models.attention import Recency, grouped_softmax, grouped_sum, masked_softmax
from heedful.models.hiding import Dropout, HideRows
from heedful.models.next_item import NextItemNetwork, NextItemShape, rows_of

STARTING_LENGTH, LENGTH_GAIN = 2.0, 3.0


class AcfShape(NextItemShape):
    width: int = Field(64, ge=1, le=MAX_WIDTH, description="Size of user, item and component vectors.")
    attention: Literal["learned", "uniform"] = Field(
        "learned", description="`uniform` replaces attention by a mean, over both items and components."
    )
    recency: bool = Field(True, description="Learn how much more the newer items matter, where there are times.")
    content: bool = Field(True, description="Let an item's vectors draw on its components, and give it a bias.")
    equal_lengths: bool = Field(True, description="Give past items' vectors one length, so only attention weighs them.")
    dropout: float = Field(0.3, ge=0, lt=1, description="Share of a user's vector that training drops.")
    user_dropout: float = Field(0.9, ge=0, lt=1, description="Share of users that training treats as new.")
    item_dropout: float = Field(0.1, ge=0, lt=1, description="Share of items that training treats as new.")


class Sizes(NamedTuple):
    users: int
    items: int
    tags: int
    vector_width: int
    region_width: int
    attributes: int = 0


class Items(NamedTuple):
    """N items, with their tags, then their vectors, then their image regions."""

    ids: Tensor  # [N], or -1
    tags: Tensor
    vectors: Tensor
    regions: Tensor
    owners: Tensor  # for each of those components, which of the N


class Past(NamedTuple):
    """E histories, which share N past items."""

    items: Items
    log_weights: Tensor  # [N], of their events
    users: Tensor  # the distinct ones
    item_users: Tensor  # [N], rows of `users`
    who: Tensor  # [E], the same
    rows: Tensor  # [E, W], of the items, oldest first
    mask: Tensor


class Entries(NamedTuple):
    """N past items, each as its own user sees it."""

    scores: Tensor  # [N], for attention over items
    values: Tensor  # [N, D]
    component_attention: Tensor


class Acf(NextItemNetwork):
    """Chen et al., "Attentive Collaborative Filtering", SIGIR 2017.

        beta_lm = softmax_m(w2' ReLU(W u_i + W x_lm + b))                 x_l = sum_m beta_lm x_lm
        alpha_l = softmax_l(w1' ReLU(W u_i + W v_l + W p_l + W x_l + b))
        score(i, j) = (u_i + sum_l alpha_l p_l)' v_j

    Neither attention depends on the candidate, so only effects say why one item was chosen. The item to predict is
    never in its own history, as it is in the paper.

    Departures, which `preset=paper` undoes: p_l includes v_l and x_l, and v_j includes the mean of j's components and
    a bias, so that an item with no interactions can be scored; users and items are hidden at random in training, so
    that new ones work; alpha has a term for recency; every p_l has one learned length; the score has links;
    the loss is a softmax in place of BPR. Either way, alpha is in proportion to an event's weight.
    """

    def __init__(self, shape: AcfShape, sizes: Sizes) -> None:
        super().__init__(shape, sizes.items, sizes.attributes, shape.width)
        width, hidden = shape.width, shape.width // 2 + 1
        self.content, self.uniform = shape.content, shape.attention == "uniform"
        # Rows start at zero, so a user or item that training never sees is exactly a new one.
        self.users, self.v, self.p = (zeros(rows, width) for rows in (sizes.users + 1, sizes.items, sizes.items))
        self.bias = zeros(sizes.items, 1)
        self.new_user = nn.Parameter(0.1 * torch.randn(width))
        self.tags = nn.Embedding.from_pretrained(0.05 * torch.randn(sizes.tags, width), freeze=False)
        self.vectors, self.regions = (
            small_projection(size, width) for size in (sizes.vector_width, sizes.region_width)
        )
        self.component_score = ReluScore(2 * width, hidden)
        self.item_score = ReluScore(4 * width, hidden)
        self.recency = Recency(shape.least_recency) if shape.recency and not self.uniform else None
        self.log_length = nn.Parameter(torch.zeros(())) if shape.equal_lengths else None
        self.hide_users, self.hide_items = HideRows(shape.user_dropout), HideRows(shape.item_dropout)
        self.dropout = Dropout(shape.dropout)

    def components(self, items: Items) -> Tensor:
        others = [
            project(rows)
            for project, rows in ((self.vectors, items.vectors), (self.regions, items.regions))
            if len(rows)
        ]
        tags = self.tags.weight.index_select(0, items.tags)
        return torch.cat([tags, *others]) if others else tags

    def user_vectors(self, users: Tensor) -> Tensor:
        return self.new_user + self.hide_users(self.users(users))

    def candidates(self, items: Items) -> tuple[Tensor, Tensor]:
        own = self.hide_items(
            torch.cat([rows_of(self.v.weight, items.ids), rows_of(self.bias.weight, items.ids) * self.content], -1)
        )
        content = grouped_sum(self.components(items), items.owners, len(items.ids))
        content = content / items.owners.bincount(minlength=len(items.ids)).clamp(min=1)[:, None]
        return own[:, :-1] + content * self.content, own[:, -1]

    def entries(self, u: Tensor, items: Items, log_weights: Tensor) -> Entries:
        """`u` [N, D] is the user of each past item."""
        parts, n = self.components(items), len(items.ids)
        part_scores = self.component_score.of_parts(u, items, parts, self.tags.weight) * (not self.uniform)
        beta = grouped_softmax(part_scores, items.owners, n)
        x = grouped_sum(beta[:, None] * parts, items.owners, n)
        v, p = self.hide_items(torch.cat([rows_of(table.weight, items.ids) for table in (self.v, self.p)], -1)).chunk(
            2, -1
        )
        values = p + (v + x) * self.content
        if self.log_length is not None:
            values = F.normalize(values, dim=-1, eps=0.01) * STARTING_LENGTH * (LENGTH_GAIN * self.log_length).exp()
        return Entries(self.item_score(u, v, p, x) * (not self.uniform) + log_weights, values, beta)

    def read(self, past: Past) -> tuple[Tensor, Entries]:
        """Each history's user, and the past items."""
        u = self.user_vectors(past.users)
        return u.index_select(0, past.who), self.entries(
            u.index_select(0, past.item_users), past.items, past.log_weights
        )

    def profiles(self, u: Tensor, entries: Entries, rows: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """u + sum alpha p, and alpha."""
        scores = F.embedding(rows, entries.scores[:, None]).squeeze(-1)
        alpha = masked_softmax(scores + self.recency(mask) if self.recency else scores, mask)
        return self.dropout(u + F.embedding_bag(rows, entries.values, per_sample_weights=alpha, mode="sum")), alpha

    def attend(self, histories: Past) -> tuple[Tensor, Tensor]:
        return self.profiles(*self.read(histories), histories.rows, histories.mask)


class ReluScore(nn.Module):
    """w' ReLU(W [inputs] + b)."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.hidden, self.w = nn.Linear(width, hidden), nn.Linear(hidden, 1, bias=False)

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.w(self.hidden(torch.cat(inputs, -1)).relu_()).squeeze(-1)

    def of_parts(self, u: Tensor, items: Items, parts: Tensor, tags: Tensor) -> Tensor:
        """The same for [u; part], with each item's user projected once, and each tag too if that is fewer."""
        of_user, of_part = self.hidden.weight.chunk(2, 1)
        if len(tags) < (n := len(items.tags)):
            hidden = torch.cat([F.linear(tags, of_part).index_select(0, items.tags), F.linear(parts[n:], of_part)])
        else:
            hidden = F.linear(parts, of_part)
        return self.w((hidden + F.linear(u, of_user, self.hidden.bias).index_select(0, items.owners)).relu_()).squeeze(
            -1
        )


def zeros(rows: int, width: int) -> nn.Embedding:
    return nn.Embedding.from_pretrained(torch.zeros(rows, width), freeze=False)


def small_projection(size: int, width: int) -> nn.Linear:
    projection = nn.Linear(size, width, bias=False)
    nn.init.normal_(projection.weight, std=0.05 / size**0.5)
    return projection
