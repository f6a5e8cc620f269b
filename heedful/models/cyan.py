"""CYAN-RNN: Wang, Shen, Liu, Gao and Cheng, Cascade dynamics modeling with attention-based recurrent neural network,
IJCAI 2017.

A GRU reads a cascade's events, each a user and a time. Its latest state attends to all of them. Coverage is the
attention that an event had at earlier times, so that one need not be used again and again:

    h_i  = GRU(h_i-1, x_i)
    a_ti = softmax_i(q(h_t)' k(x_i) - w1 log(1 + later events) - w2 log(1 + age) - w3 sum_{s<t} a_si)
    c_t  = tanh(W [h_t; sum_i a_ti h_i])

Each event then pulls on every user v, through the counted links of its own user and through learnt communities:

    rate(v) = sum_i a_ti (pull(x_i, v) + background(c_t, v))
    p(v)    = rate(v) / the rate of all who have not joined

Every term is a weight times a distribution over users. So the denominator needs only those who have joined, and
training is exact without a softmax over all users. An event's share of rate(v) is the attention that v pays it.

Departures, which `preset=paper` undoes:
- The paper has p = softmax(W c_t), and no counts.
- Its delay has the intensity exp(u' c_t + w t), which cannot span seconds and years. Ours are deciles of its logarithm.
In every preset coverage is a sum, where the paper keeps it in a GRU, and there is no second recurrent layer.
"""

from typing import Literal, NamedTuple

import torch
from pydantic import BaseModel, Field
from torch import Tensor, nn
from torch.nn import functional as F

from heedful.features.limits import MAX_WIDTH
from heedful.models.attention import FAST_GAIN, masked_softmax, zeroed
from heedful.models.recurrent import Pack, run_gru

FEATURES = 6  # of an event, besides its user's vector
SHARPNESS = 6.0  # of communities, which would otherwise take many epochs to part
GAIN, MAX_LOG_WEIGHT = 2.0, 10.0
HALF_TRUSTED = 20  # cascades
DECILES = torch.arange(1, 10) / 10


class CyanShape(BaseModel):
    width: int = Field(
        32, ge=1, le=MAX_WIDTH, description="Size of user vectors and states, and the number of latent communities."
    )
    attention: Literal["learned", "uniform", "none"] = Field(
        "learned",
        description="`uniform` shows what attention adds. `none` is a plain recurrent network, with no counts.",
    )
    coverage: bool = Field(
        False, description="Attention to an event depends on how much attention it has already received."
    )
    output: Literal["pulls", "softmax"] = Field(
        "pulls",
        description="`pulls`: each event raises the rates of its user's followers. `softmax` is the paper's output.",
    )
    delay: Literal["deciles", "intensity"] = Field("deciles", description="The form of the delay's distribution.")
    dropout: float = Field(0.2, ge=0, lt=1, description="Share of each user's vector that a step hides.")


class Histories(NamedTuple):
    """B cascades of at most T events, and E moments of them."""

    users: Tensor  # [B, T], or -1
    features: Tensor  # [B, T, FEATURES]
    times: Tensor  # [B, T], in double precision
    ends: Tensor  # [B, T]: how many events are no later than this one
    pack: Pack
    cascades: Tensor  # [E]
    lengths: Tensor  # [E]


class Counted(NamedTuple):
    """What each counted distribution gives to some users, or the weights of those distributions."""

    links: Tensor  # [E, T, R]
    background: Tensor  # [E, S]. The last is for a user whom the model does not know


class Answers(NamedTuple):
    users: Tensor  # [E], or -1
    to_user: Counted
    to_anyone: Counted  # who has not joined
    members: Tensor  # [M], of the cascades
    has_joined: Tensor  # [E, M]
    log_delays: Tensor  # [E]
    is_timed: Tensor  # [E]. Events at one time share one delay


class Reading(NamedTuple):
    vectors: Tensor  # [B, T, D]
    events: Tensor  # [B, T, D + FEATURES]
    cascades: Tensor  # [E]
    attention: Tensor  # [E, T]
    summary: Tensor  # [E, D + FEATURES]


def trust_in(activity: Tensor) -> Tensor:
    """How much a user's own vector counts. One with a single cascade is a newcomer in it, so theirs learns nothing."""
    return ((activity - 1) / (activity - 1 + HALF_TRUSTED))[..., None]


def weight_of(scores: Tensor) -> Tensor:
    return (MAX_LOG_WEIGHT * torch.tanh(GAIN * scores.float() / MAX_LOG_WEIGHT)).exp()


class Pulls(nn.Module):
    def __init__(self, width: int, n_users: int, n_links: int, n_backgrounds: int) -> None:
        super().__init__()
        self.users = nn.Parameter(torch.zeros(n_users, width))
        self.by_event = zeroed(nn.Linear(width + FEATURES, n_links + 1))
        self.background = zeroed(nn.Linear(width + FEATURES, n_backgrounds))

    def weights(self, read: Reading) -> tuple[Counted, Tensor]:
        """Also the communities', [E, T, D]."""
        own, attention = weight_of(self.by_event(read.events)), read.attention[..., None]
        communities = own[..., -1:] * (SHARPNESS * read.vectors.float()).softmax(-1)
        counted = Counted(attention * own[read.cascades, :, :-1], weight_of(self.background(read.summary) - 1 / GAIN))
        return counted, attention * communities[read.cascades]

    def communities(self, activity: Tensor) -> Tensor:
        """Each is a distribution over users, [V, D]."""
        return (SHARPNESS * self.users * trust_in(activity) + activity.log()[:, None]).softmax(0)

    def rates(self, read: Reading, activity: Tensor) -> tuple[Counted, Tensor]:
        """The counted distributions' weights, and the learnt part of each user's rate, [E, V]."""
        counted, weights = self.weights(read)
        return counted, weights.sum(1) @ self.communities(activity).T

    def shares(self, read: Reading, activity: Tensor, users: Tensor, to_user: Counted) -> Tensor:
        """Each event's pull as a share of these users' rates, [E, T]. The rest is the background's."""
        to_each = self.communities(activity)[users] * (users >= 0)[:, None]
        pulls, whole = pulled(*self.weights(read), to_user, to_each)
        return pulls / whole[:, None]

    def losses(self, read: Reading, activity: Tensor, answers: Answers) -> Tensor:
        weights, users = self.weights(read), torch.cat([answers.users, answers.members])
        to_user, to_members = (self.communities(activity)[users] * (users >= 0)[:, None]).tensor_split(
            [len(answers.users)]
        )
        to_anyone = (1 - answers.has_joined.double() @ to_members.double()).float().maximum(to_user)
        return (
            pulled(*weights, answers.to_anyone, to_anyone)[1].log()
            - pulled(*weights, answers.to_user, to_user)[1].log()
        )


def pulled(weights: Counted, of_communities: Tensor, counted: Counted, by_communities: Tensor) -> tuple[Tensor, Tensor]:
    """Each event's pull, [E, T], and the whole rate."""
    pulls = (weights.links * counted.links).sum(-1) + (of_communities * by_communities[:, None]).sum(-1)
    return pulls, pulls.sum(-1) + (weights.background * counted.background).sum(-1)


class Softmax(nn.Module):
    """As `Pulls`. Of the counts it reads only each user's number of cascades."""

    def __init__(self, width: int, n_users: int, n_links: int, n_backgrounds: int) -> None:
        super().__init__()
        self.users, self.sizes = nn.Parameter(torch.zeros(n_users, width)), (n_links, n_backgrounds)
        self.newcomer = zeroed(nn.Linear(width + FEATURES, 1))

    def scores(self, read: Reading, activity: Tensor) -> Tensor:
        """[E, V + 1], with the newcomer's last."""
        learnt = read.summary[:, :-FEATURES] @ (self.users * (activity > 1)[:, None]).T
        return torch.cat([learnt.float() + (activity / activity.sum()).log(), self.newcomer(read.summary) - 2], 1)

    def rates(self, read: Reading, activity: Tensor) -> tuple[Counted, Tensor]:
        rates, (n_links, n_backgrounds) = self.scores(read, activity).softmax(1), self.sizes
        links = rates.new_zeros(*read.attention.shape, n_links)
        return Counted(links, F.pad(rates[:, -1:], (n_backgrounds - 1, 0))), rates[:, :-1]

    def shares(self, read: Reading, activity: Tensor, users: Tensor, to_user: Counted) -> Tensor:
        return read.attention

    def losses(self, read: Reading, activity: Tensor, answers: Answers) -> Tensor:
        scores, members = self.scores(read, activity), answers.members
        joined = (answers.has_joined & (members >= 0)).float()
        is_barred = torch.zeros_like(scores).index_add_(1, members.clamp(min=0), joined) > 0
        return F.cross_entropy(
            scores.masked_fill(is_barred, -torch.inf), answers.users % scores.shape[1], reduction="none"
        )


class Deciles(nn.Module):
    """Quantile regression. `usual` are the training delays' own deciles, as logarithms."""

    usual: Tensor

    def __init__(self, width: int, usual: Tensor) -> None:
        super().__init__()
        self.change = zeroed(nn.Linear(width, len(DECILES)))
        self.register_buffer("usual", usual, persistent=False)

    def forward(self, summary: Tensor) -> Tensor:
        return (self.usual + self.change(summary)).sort(-1)[0]

    def losses(self, summary: Tensor, log_delays: Tensor) -> Tensor:
        misses, levels = log_delays[:, None] - self(summary), DECILES.to(summary.device)
        return torch.maximum(levels * misses, (levels - 1) * misses).mean(-1)


class Intensity(nn.Module):
    """A Gompertz distribution, of the delay as a share of the ninth usual decile."""

    def __init__(self, width: int, usual: Tensor) -> None:
        super().__init__()
        self.level, self.log_unit = zeroed(nn.Linear(width, 1)), float(usual[-1])
        self.log_growth = nn.Parameter(torch.tensor(-6.0))

    def forward(self, summary: Tensor) -> Tensor:
        growth, waits = self.log_growth.exp(), -(-DECILES.to(summary.device)).log1p()
        return ((growth * waits / weight_of(self.level(summary))).log1p() / growth).log() + self.log_unit

    def losses(self, summary: Tensor, log_delays: Tensor) -> Tensor:
        level, growth = weight_of(self.level(summary))[:, 0], self.log_growth.exp()
        grown = (growth * (log_delays - self.log_unit).exp()).clamp(max=MAX_LOG_WEIGHT)
        return level * grown.expm1() / growth - level.log() - grown


class Cyan(nn.Module):
    activity: Tensor

    def __init__(self, shape: CyanShape, activity: Tensor, usual_delays: Tensor, n_counted: tuple[int, int]) -> None:
        """`activity` is each user's number of cascades, and `n_counted` the numbers of links and backgrounds."""
        super().__init__()
        self.shape, width = shape, shape.width
        self.register_buffer("activity", activity, persistent=False)
        self.users = nn.Parameter(0.1 * torch.randn(len(activity), width) * (activity > 1)[:, None])
        self.gru = nn.GRU(width + FEATURES, width)
        self.query, self.key = zeroed(nn.Linear(width, width)), nn.Linear(width + FEATURES, width)
        self.discounts = nn.Parameter(torch.tensor([0.5, 0.3, 0.0]) / FAST_GAIN)
        self.summary = nn.Linear(2 * width, width)
        pulls = shape.output == "pulls" and shape.attention != "none"
        self.output: Pulls | Softmax = (Pulls if pulls else Softmax)(width, len(activity), *n_counted)
        self.delay: Deciles | Intensity = (Deciles if shape.delay == "deciles" else Intensity)(
            width + FEATURES, usual_delays
        )

    def forward(self, histories: Histories, answers: Answers) -> Tensor:
        """Each moment's loss."""
        read = self.read(histories)
        when = self.delay.losses(read.summary, answers.log_delays) * answers.is_timed
        return self.output.losses(read, self.activity, answers) + when

    def read(self, histories: Histories) -> Reading:
        users, pack, cascades = histories.users, histories.pack, histories.cascades
        vectors = self.users[users] * trust_in(self.activity[users]) * (users >= 0)[..., None]
        vectors = F.dropout(vectors, self.shape.dropout, self.training)
        events, states = torch.cat([vectors, histories.features], -1), torch.zeros_like(vectors)
        if pack.sizes:
            states[pack.sequences, pack.steps] = run_gru(self.gru, events.flatten(0, 1), pack)
        last = (histories.lengths - 1).clamp(min=0)
        attention = self.attention(histories, events, states, last) * (histories.lengths > 0)[:, None]
        context = (attention[..., None] * states[cascades]).sum(1)
        summary = torch.tanh(self.summary(torch.cat([states[cascades, last], context], -1)))
        return Reading(
            vectors, events, cascades, attention, torch.cat([summary, histories.features[cascades, last]], -1)
        )

    def attention(self, histories: Histories, events: Tensor, states: Tensor, last: Tensor) -> Tensor:
        cascades, places = histories.cascades, torch.arange(states.shape[1], device=states.device)
        is_earlier = places <= last[:, None]
        if self.shape.attention != "learned":
            return masked_softmax(0 * is_earlier, is_earlier) * (self.shape.attention == "uniform")
        matches = self.query(states) @ self.key(events).mT / self.shape.width**0.5
        by_later, by_age, by_coverage = FAST_GAIN * self.discounts

        def scores_at(cascades: Tensor, last: Tensor) -> Tensor:
            later = (last[..., None] + 1 - histories.ends[cascades]).clamp(min=0)
            ages = (histories.times[cascades, last][..., None] - histories.times[cascades]).clamp(min=0)
            return matches[cascades, last] - by_later * later.log1p() - by_age * ages.log1p().float()

        if not self.shape.coverage:
            return masked_softmax(scores_at(cascades, last), is_earlier)
        every = scores_at(torch.arange(len(states), device=states.device)[:, None], places[None])
        coverage, earlier = torch.zeros_like(every[:, 0]), []
        for place, scores in enumerate(every.unbind(1)):
            earlier.append(coverage)
            attention = masked_softmax(scores - by_coverage * coverage, places <= place)
            coverage = coverage + attention * (histories.ends[:, place, None] == place + 1)
        return masked_softmax((every - by_coverage * torch.stack(earlier, 1))[cascades, last], is_earlier)
