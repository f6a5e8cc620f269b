"""Several networks of one kind, each from its own random start, whose risks are averaged."""

from collections.abc import Iterable, Sequence
from typing import cast

import torch
from torch import Tensor, nn

from heedful.models.visits import Attention, CodeVectors, Lineages, PatientBatch, VisitNetwork, VisitOutput


class Ensemble(nn.Module):
    """A code's vector is all the members' side by side. Attention is their mean."""

    def __init__(self, networks: Iterable[VisitNetwork]) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)

    @property
    def members(self) -> list[VisitNetwork]:
        return cast(list[VisitNetwork], list(self.networks))

    def embed(self, lineages: Lineages) -> CodeVectors:
        vectors, attention = zip(*(member.embed(lineages) for member in self.members), strict=True)
        return CodeVectors(torch.cat(vectors, -1), None if attention[0] is None else torch.stack(attention).mean(0))

    def forward(self, lineages: Lineages, batch: PatientBatch) -> VisitOutput:
        return averaged([member(lineages, batch) for member in self.members])

    def predict(self, code_vectors: Tensor, batch: PatientBatch) -> VisitOutput:
        parts = code_vectors.chunk(len(self.members), -1)
        return averaged([member.predict(own, batch) for member, own in zip(self.members, parts, strict=True)])


def averaged(outputs: Sequence[VisitOutput]) -> VisitOutput:
    log_odds, on_visits, on_series, _ = zip(*outputs, strict=True)
    members = torch.stack(log_odds)
    risks, others = (torch.nn.functional.logsigmoid(side).logsumexp(0) for side in (members, -members))
    return VisitOutput(risks - others, mean_of(on_visits), mean_of(on_series), members)


def mean_of(attentions: Sequence[Attention | None]) -> Attention | None:
    given = list(filter(None, attentions))
    return (lambda labels: torch.stack([attention(labels) for attention in given]).mean(0)) if given else None
